//! What is asked of a plugin: by a user's Plugin resource, or else by its file.

use std::sync::Arc;

use pintle_model::key::Key;
use pintle_model::spec::Spec;
use pintle_sandbox::Component;
use tokio::sync::Notify;

use super::host::{File, Host};
use super::record_map::Requests;
use super::resource::{Resource, YIELDS_TO};

pub(super) struct Order {
    pub spec: Result<Spec, String>,
    /// The UID and generation of the user's Plugin, if there is one.
    pub resource: Option<(String, u64)>,
    pub file: Option<Arc<File>>,
    /// None if the spec cannot be read.
    pub suspend: Option<bool>,
    /// It has the annotation that goes with a take-over's or a hand-back's suspension.
    pub yields: bool,
    /// From the spec, from an entry, and from `pintle rollout approve`.
    approvals: Vec<String>,
    pub undo: Option<String>,
}

impl Order {
    /// None if nothing is asked for.
    pub fn new(
        plugin: Option<&Resource>,
        file: Option<Arc<File>>,
        requests: Requests,
    ) -> Option<Self> {
        let plugin = plugin.filter(|plugin| !plugin.entry.terminating);
        let resource = identify(plugin);
        let spec = match (plugin, &resource) {
            (Some(plugin), Some(_)) => plugin.spec(),
            _ => file.as_ref()?.spec.clone(),
        };
        // These controls count even where the rest of the spec is wrong, and on an entry.
        let controls = plugin.map(|plugin| &plugin.object["spec"]);
        let suspend = match controls.is_some_and(|spec| spec["suspend"] == true) {
            true => Some(true),
            false => spec.as_ref().ok().map(|spec| spec.suspend),
        };
        let patched = controls.and_then(|spec| spec["approval"].as_str()).map(String::from);
        let given = spec.as_ref().ok().and_then(|spec| spec.approval.clone());
        let approvals = [given, patched, requests.approval].into_iter().flatten().collect();
        let yields =
            plugin.is_some_and(|it| it.object["metadata"]["annotations"][YIELDS_TO].is_string());
        Some(Self { spec, resource, file, suspend, yields, approvals, undo: requests.undo })
    }

    pub fn approvals(&self) -> &[String] {
        &self.approvals
    }

    pub fn approves(&self, approval: &str) -> bool {
        self.approvals.iter().any(|given| given == approval)
    }

    /// The component that the bundle has under the plugin's name.
    pub fn bundled(&self) -> Option<&Component> {
        self.file.as_ref()?.component.as_ref()
    }

    /// Whether the Plugin, as it is now, would still give this order's spec.
    pub fn is_from(&self, plugin: Option<&Resource>) -> bool {
        identify(plugin) == self.resource
    }

    /// Ends once something else is asked for, so that slow work on this order can be dropped.
    pub async fn superseded(&self, host: &Host, key: &Key, wake: &Notify) {
        let file = self.file.as_ref().map(|file| file.generation);
        loop {
            let live = host.engine.cache().peek(key).and_then(|entry| Resource::parse(entry).ok());
            if !self.is_from(live.as_ref())
                || host.file(key.name.name()).map(|file| file.generation) != file
            {
                return;
            }
            wake.notified().await;
        }
    }
}

fn identify(plugin: Option<&Resource>) -> Option<(String, u64)> {
    let users = plugin.filter(|plugin| !plugin.entry.terminating && !plugin.is_entry())?;
    Some((users.entry.uid().into(), users.generation()))
}
