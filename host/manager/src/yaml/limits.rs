//! What input may cost. Its size alone does not tell: a map of six bytes takes 700 in memory.

/// The largest file.
pub const MAX_BYTES: usize = 32 << 20;
/// How deep maps and lists may nest.
pub(super) const MAX_DEPTH: usize = 100;
/// How much text a file's aliases may add to it.
pub(super) const MAX_ALIAS_BYTES: usize = 16 << 20;

/// What may still be read. Whatever an alias stands for counts each time.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub(super) bytes: Allowance,
    /// Those that are not empty.
    pub(super) maps: Allowance,
    /// Keys, scalars, lists and maps.
    pub(super) nodes: Allowance,
    /// Completes an error, as in `more than 10 maps in a Plugin file`.
    scope: &'static str,
}

impl Default for Budget {
    /// Lists of real objects reach the largest size before either count.
    fn default() -> Self {
        Self::new(400_000, 3_000_000, "; split it")
    }
}

impl Budget {
    /// For settings, which are copied for each revision and parsed in each call.
    pub(crate) fn of_plugin_file() -> Self {
        Self::new(20_000, 200_000, " in a Plugin file")
    }

    /// For a case, with all the files that it names.
    pub fn of_case() -> Self {
        Self { scope: " in a case and the files that it names", ..Self::default() }
    }

    fn new(maps: usize, nodes: usize, scope: &'static str) -> Self {
        let [bytes, maps, nodes] = [MAX_BYTES, maps, nodes].map(|all| Allowance { all, left: all });
        Self { bytes, maps, nodes, scope }
    }

    pub(super) fn too_many_bytes(&self) -> String {
        format!("larger than {} MiB{}", self.bytes.all >> 20, self.scope)
    }

    pub(super) fn too_many_maps(&self) -> String {
        format!("more than {} maps{}", self.maps.all, self.scope)
    }

    pub(super) fn too_many_nodes(&self) -> String {
        format!("more than {} keys and values{}", self.nodes.all, self.scope)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Allowance {
    all: usize,
    pub left: usize,
}

impl Allowance {
    /// Whether there was that much left.
    pub fn spend(&mut self, amount: usize) -> bool {
        self.left.checked_sub(amount).map(|left| self.left = left).is_some()
    }
}

pub(super) fn too_large() -> String {
    Budget::default().too_many_bytes()
}
