//! What the plugin controllers of one host share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use http::Method;
use pintle_cluster::api::Api;
use pintle_cluster::list;
use pintle_cluster::tasks::lock;
use pintle_engine::{Engine, Plugin};
use pintle_model::key::{Key, Kind, escape};
use pintle_model::marks;
use pintle_model::spec::Spec;
use pintle_sandbox::Component;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;

use super::archive::Archive;
use super::loader::Sources;
use super::phase::Phase;
use super::record_watch::RecordWatch;

/// On each ConfigMap of an installation: see [`Installation::label`].
pub(super) const INSTALLATION_LABEL: &str = "pintle.dev/installation";

pub(crate) struct Host {
    pub engine: Engine,
    pub sources: Sources,
    pub installation: Installation,
    pub serves_webhooks: bool,
    /// The ClusterRole with which the bundle's entries are to be deleted.
    pub entry_owner: Option<String>,
    /// The bundle, by plugin.
    pub files: Mutex<BTreeMap<String, Arc<File>>>,
    pub phases: Arc<Mutex<BTreeMap<String, Vec<Phase>>>>,
    pub service: watch::Sender<Service>,
    pub records: RecordWatch,
    /// Held from a check of claims until the engine knows of them.
    pub claiming: tokio::sync::Mutex<()>,
    /// Held while a component is being archived, as that has it all in memory.
    pub archiving: tokio::sync::Mutex<()>,
}

impl Host {
    pub fn file(&self, plugin: &str) -> Option<Arc<File>> {
        lock(&self.files).get(plugin).cloned()
    }

    pub(super) fn archive<'a>(&'a self, plugin: &'a str) -> Archive<'a> {
        Archive { api: self.engine.api(), installation: &self.installation, plugin }
    }

    /// Whether this process may write.
    pub fn leads(&self) -> bool {
        self.engine.options().gate.is_open()
    }

    /// Offers these revisions of a plugin to the webhook that converts.
    pub fn set_converters<'a>(
        &self,
        plugin: &str,
        revisions: impl Iterator<Item = &'a Arc<Plugin>>,
    ) {
        let new: Vec<_> =
            revisions.filter(|it| !it.description.conversions.is_empty()).cloned().collect();
        self.service.send_if_modified(|Service { converters, .. }| {
            let old = converters.remove(plugin).unwrap_or_default();
            let differs = !old.iter().map(Arc::as_ptr).eq(new.iter().map(Arc::as_ptr));
            if differs && old.is_empty() && !self.serves_webhooks {
                tracing::warn!(plugin, "only the stored version of its CRDs works, as this host serves no webhooks; see --webhook-listen");
            }
            converters.extend((!new.is_empty()).then(|| (plugin.into(), new)));
            differs
        });
    }

    /// Says that a plugin runs, or else whether that keeps this host from being ready, and why.
    pub fn set_absence(&self, plugin: &str, absence: Option<Option<String>>) {
        self.service.send_if_modified(|Service { absent, .. }| {
            let before = match &absence {
                Some(absence) => absent.insert(plugin.into(), absence.clone()),
                None => absent.remove(plugin),
            };
            before != absence
        });
    }
}

/// All replicas of one host, with the settings that `pintle diff` and `pintle rollout` need.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Installation {
    pub namespace: String,
    pub name: String,
    pub installs_crds: bool,
    pub protects_namespace: bool,
    /// Its replicas take turns by a Lease.
    pub is_elected: bool,
    /// The chart's ConfigMap and the checksum that it had for the leader's Pod, as `NAME/CHECKSUM`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bundle: Option<String>,
}

impl std::fmt::Display for Installation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Installation {
    pub(super) fn is(&self, other: &Self) -> bool {
        (&self.namespace, &self.name) == (&other.namespace, &other.name)
    }

    /// A hash, as the name may be too long for a label.
    pub(super) fn label(&self) -> String {
        hex::encode(marks::hash::<8>(&[&self.name]))
    }

    pub(super) fn config_map(&self, suffix: &str) -> Key {
        Kind::config_map().key(&self.namespace, &format!("{}-{suffix}", self.name))
    }

    pub(super) fn record_key(&self, plugin: &str) -> Key {
        self.config_map(&format!("rollout-{plugin}"))
    }

    /// The metadata of its ConfigMaps that also match a selector, and the list's path.
    pub(super) async fn list(&self, api: &Api, selector: &str) -> anyhow::Result<(String, Value)> {
        let (kind, label) = (Kind::config_map(), self.label());
        let selector = escape(&format!("{INSTALLATION_LABEL}={label},{selector}"));
        let path = format!("{}?labelSelector={selector}", kind.path(&self.namespace));
        let reply =
            api.request(Method::GET, &path, &list::media(&kind, "List"), Vec::new()).await?;
        Ok((path, serde_json::from_slice(&reply)?))
    }
}

/// How far a host serves the plugins that it is asked for.
#[derive(Clone, Default)]
pub struct Service {
    /// Each plugin that was there at the start runs, or is known not to.
    pub loaded: bool,
    /// Those that do not run. One that has been served before has the cause.
    pub absent: BTreeMap<String, Option<String>>,
    /// The revisions of each plugin that convert some kind, the most proven first.
    pub converters: BTreeMap<String, Vec<Arc<Plugin>>>,
}

impl Service {
    /// Why this host must not take an earlier one's place.
    pub fn shortfall(&self) -> Option<String> {
        self.absent.iter().find_map(|(plugin, cause)| {
            Some(format!("plugin {plugin} cannot be served: {}", cause.as_ref()?))
        })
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
