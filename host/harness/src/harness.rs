//! The plugin that cases run against.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Context;
use pintle_cluster::tasks::lock;
use pintle_manager::bundle;
use pintle_model::spec::Spec;
use pintle_sandbox::Sandbox;
use tokio::runtime::Builder;

use crate::case::Case;
use crate::cluster::{Cluster, runtime};
use crate::constant::Entry;
use crate::subject::Subject;

/// A plugin, ready for any number of cases on any number of threads.
///
/// Its methods block on runtimes of their own, so async code calls them in `spawn_blocking`.
pub struct Harness {
    pub(crate) subject: Arc<Subject>,
    pub(crate) spec: Spec,
    /// The entries of Secrets that have been seen to follow the seed.
    pub(crate) seeded: Mutex<BTreeSet<Entry>>,
    sandbox: Sandbox,
    /// The plugins that steps swap in.
    others: Mutex<HashMap<PathBuf, Arc<Subject>>>,
}

impl Harness {
    /// Loads a component, with the settings in the file beside it. Compiled code is kept in
    /// `PINTLE_CACHE_DIR`, if that is set.
    pub fn load(wasm: &Path) -> anyhow::Result<Self> {
        let cache = std::env::var_os("PINTLE_CACHE_DIR").map(PathBuf::from);
        Self::open(
            Sandbox::new(pintle_sandbox::Options {
                cache,
                starts_quickly: true,
                ..Default::default()
            })?,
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
        (spec.limits.workers, spec.limits.brake_parents) = (1, Some(u32::MAX));
        let subject = Arc::new(runtime.block_on(Subject::new(plugin.component.clone()))?);
        Ok(Self { subject, spec, seeded: Mutex::default(), sandbox, others: Mutex::default() })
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

    /// Loads the plugins that the steps of a case swap in.
    pub(crate) fn load_others(&self, case: &Case) -> anyhow::Result<()> {
        // Compiling waits for a process, which the clock of a run in memory would not do.
        for path in case.steps.iter().filter_map(|step| step.plugin.as_ref()) {
            if !lock(&self.others).contains_key(path) {
                let load =
                    async { Subject::new(bundle::component(&self.sandbox, path).await?).await };
                let subject = Arc::new(runtime()?.block_on(load)?);
                lock(&self.others).insert(path.clone(), subject);
            }
        }
        Ok(())
    }

    pub(crate) fn other(&self, path: &Path) -> anyhow::Result<Arc<Subject>> {
        lock(&self.others)
            .get(path)
            .cloned()
            .with_context(|| format!("{} is not loaded", path.display()))
    }
}
