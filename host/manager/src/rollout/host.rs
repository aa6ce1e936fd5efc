//! What the plugin controllers of one host share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use pintle_cluster::tasks::lock;
use pintle_engine::Engine;
use pintle_model::spec::Spec;
use pintle_sandbox::Component;

use super::loader::Sources;
use super::record::Phase;

pub(crate) struct Host {
    pub engine: Engine,
    pub sources: Sources,
    pub install_crds: bool,
    /// The bundle, by plugin.
    pub files: Mutex<BTreeMap<String, Arc<File>>>,
    pub phases: Arc<Mutex<BTreeMap<String, Phase>>>,
    /// Held from a check of claims until the engine knows of them.
    pub claiming: tokio::sync::Mutex<()>,
}

impl Host {
    pub fn file(&self, plugin: &str) -> Option<Arc<File>> {
        lock(&self.files).get(plugin).cloned()
    }

    /// Whether this process may write.
    pub fn leads(&self) -> bool {
        self.engine.options().gate.is_open()
    }
}

/// A plugin of the bundle.
pub(crate) struct File {
    /// Where its component is, unless that comes from a registry.
    pub path: PathBuf,
    pub component: Option<Component>,
    pub spec: Result<Spec, String>,
    /// Counts changes to the bundle. What was there at the start has zero.
    pub generation: u64,
}
