//! Whether a case passes: its run, its file of whole objects, and its runs with faults.

use std::path::Path;

use crate::case::{Case, find};
use crate::cluster::Server;
use crate::harness::Harness;
use crate::run::{Mode, Run};
use crate::{constant, faults, snapshot};

/// Runs the cases in a file or under a folder, in memory, for `cargo test`.
///
/// # Panics
///
/// With every failure, or if there is no case.
#[track_caller]
pub fn assert_cases(wasm: impl AsRef<Path>, cases: impl AsRef<Path>) {
    let failures = || {
        let (harness, found) = (Harness::load(wasm.as_ref())?, find(cases.as_ref())?);
        anyhow::ensure!(!found.is_empty(), "there is no case in {}", cases.as_ref().display());
        let failures = found.into_iter().filter_map(|found| {
            let result = found.case.and_then(|case| harness.run(&case, &Options::default()));
            for warning in result.iter().flat_map(|passed| &passed.warnings) {
                eprintln!("{}: warning: {warning}", found.name);
            }
            result.err().map(|error| format!("{}: {error:#}\n", found.name))
        });
        Ok(failures.collect())
    };
    let failures: String = failures().unwrap_or_else(|error| format!("{error:#}"));
    assert!(failures.is_empty(), "{failures}");
}

/// How to run a case.
#[derive(Default)]
pub struct Options<'a> {
    /// Write the file of whole objects, rather than compare with it.
    pub update: bool,
    /// Also run it with crashes, late watch events and failed writes. Only in memory.
    pub faults: bool,
    /// Decides the plugin's randomness, the UIDs and the faults.
    pub seed: u64,
    /// A real API server in place of the in-memory cluster.
    pub server: Option<&'a Server>,
}

/// What a case that passed came to.
#[derive(Debug, Default)]
pub struct Passed {
    /// Whether its file of whole objects has changed.
    pub updated: bool,
    /// How many runs with faults ended as the undisturbed one did.
    pub disturbed_runs: usize,
    /// Each generated Secret that is the same under another seed.
    pub warnings: Vec<String>,
}

impl Harness {
    /// Runs a case. The error names the step, and has a line for each thing that is wrong.
    pub fn run(&self, case: &Case, options: &Options) -> anyhow::Result<Passed> {
        self.load_others(case)?;
        let mode = Mode { checked: true, ..Mode::plain(options.seed) };
        let stills = match options.server {
            Some(server) => {
                server.lend(async |cluster| Run::play(self, case, cluster, mode).await)?
            }
            None => self.play(case, mode)?,
        };
        let mut passed = Passed::default();
        if options.update {
            passed.updated = snapshot::update(self, case, options.seed, &stills)?;
        } else {
            snapshot::compare(case, &stills, options.server.is_some())?;
        }
        if options.server.is_none() {
            passed.warnings = constant::warnings(self, case, options.seed, &stills)?;
        }
        if options.faults && options.server.is_none() {
            passed.disturbed_runs = faults::check(self, case, options.seed, &stills)?;
        }
        Ok(passed)
    }
}
