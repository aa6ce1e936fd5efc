//! Runs cases against one plugin.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Context;
use pintle_manager::bundle;
use pintle_model::spec::Spec;
use pintle_sandbox::Sandbox;
use tokio::runtime::{Builder, Runtime};

use crate::case::{Case, find};
use crate::cluster::{Cluster, Server};
use crate::run::{Mode, Run, Still};
use crate::subject::Subject;
use crate::{faults, lock, snapshot};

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
            result.err().map(|error| format!("{}: {error:#}\n", found.name))
        });
        Ok(failures.collect())
    };
    let failures: String = failures().unwrap_or_else(|error| format!("{error:#}"));
    assert!(failures.is_empty(), "{failures}");
}

/// A plugin, ready for any number of cases on any number of threads.
///
/// Its methods block on runtimes of their own, so async code calls them in `spawn_blocking`.
pub struct Harness {
    pub(crate) subject: Arc<Subject>,
    pub(crate) spec: Spec,
    sandbox: Sandbox,
    /// The plugins that steps swap in.
    others: Mutex<HashMap<PathBuf, Arc<Subject>>>,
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
}

impl Harness {
    /// Loads a component, with the settings in the file beside it. Compiled code is kept in
    /// `PINTLE_CACHE_DIR`, if that is set.
    pub fn load(wasm: &Path) -> anyhow::Result<Self> {
        let cache = std::env::var_os("PINTLE_CACHE_DIR").map(PathBuf::from);
        Self::open(
            Sandbox::new(pintle_sandbox::Options { cache, ..Default::default() })?,
            wasm,
            None,
        )
    }

    /// Loads a component, with the settings in `config` or else in the file beside it.
    pub fn open(sandbox: Sandbox, wasm: &Path, config: Option<&Path>) -> anyhow::Result<Self> {
        let runtime = runtime()?;
        let plugin = runtime.block_on(bundle::load(&sandbox, wasm, config))?;
        let mut spec = plugin.spec.clone();
        // One reconcile at a time keeps a run repeatable, and a case has no fleet to protect.
        (spec.limits.workers, spec.limits.brake_parents) = (1, u32::MAX);
        let subject = Arc::new(runtime.block_on(Subject::new(plugin.component.clone()))?);
        Ok(Self { subject, spec, sandbox, others: Mutex::default() })
    }

    /// Runs a case. The error names the step, and has a line for each thing that is wrong.
    pub fn run(&self, case: &Case, options: &Options) -> anyhow::Result<Passed> {
        // Compiling waits for a process, which the clock of a run in memory would not do.
        for path in case.steps.iter().filter_map(|step| step.plugin.as_ref()) {
            if !lock(&self.others).contains_key(path) {
                let load =
                    async { Subject::new(bundle::component(&self.sandbox, path).await?).await };
                let subject = Arc::new(runtime()?.block_on(load)?);
                lock(&self.others).insert(path.clone(), subject);
            }
        }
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
        if options.faults && options.server.is_none() {
            passed.disturbed_runs = faults::check(self, case, options.seed, &stills)?;
        }
        Ok(passed)
    }

    /// One run in memory.
    pub(crate) fn play(&self, case: &Case, mode: Mode) -> anyhow::Result<Vec<Still>> {
        self.in_memory(mode.seed, async |cluster| Run::play(self, case, cluster, mode).await)
    }

    /// Time there passes only while nothing can run, so no backoff is ever waited for.
    pub(crate) fn in_memory<T>(
        &self,
        seed: u64,
        work: impl AsyncFnOnce(Cluster) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build()?;
        runtime.block_on(async { Box::pin(work(self.subject.cluster(seed))).await })
    }

    pub(crate) fn other(&self, path: &Path) -> anyhow::Result<Arc<Subject>> {
        lock(&self.others)
            .get(path)
            .cloned()
            .with_context(|| format!("{} is not loaded", path.display()))
    }
}

pub(crate) fn runtime() -> std::io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}
