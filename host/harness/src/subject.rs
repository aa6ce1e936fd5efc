//! A component under test, with all that its cases can share.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::Context;
use pintle_cluster::tasks::lock;
use pintle_engine::{Plugin, plugin};
use pintle_model::description::Description;
use pintle_model::spec::Spec;
use pintle_sandbox::Component;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::kind::{Kind, stand_in};
use crate::memory::Memory;
use crate::object::{take, text};

pub struct Subject {
    component: Component,
    /// Every kind that it declares, under any config.
    pub kinds: Vec<Kind>,
    /// Its own, and stand-ins for its other parents.
    pub crds: Vec<Arc<Value>>,
    /// An empty cluster that has those CRDs, as reading a large one takes longer than a case.
    memory: Memory,
    /// By their specs.
    plugins: Mutex<HashMap<String, Arc<Plugin>>>,
}

impl Subject {
    pub async fn new(component: Component) -> anyhow::Result<Self> {
        let Description { controllers, access, requests, conversions, .. } =
            pintle_engine::plugin::describe(&component).await?;
        let parents: Vec<Kind> = controllers.iter().map(|it| Kind::from(&it.parent)).collect();
        let mut kinds = Vec::new();
        let peers = requests.iter().filter_map(|it| it.to.kind()).map(|it| Kind::from(&it));
        for kind in
            parents.iter().cloned().chain(access.iter().map(|it| Kind::from(&it.kind))).chain(peers)
        {
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        let mut crds = plugin::crds(&component).await?;
        for kind in &conversions {
            let crd = crds.iter_mut().filter(|crd| crd["metadata"]["name"] == kind.resource());
            crd.for_each(|crd| store_at(crd, &kind.api_version));
        }
        let crds = crds.into_iter().map(Arc::new).collect();
        let mut subject =
            Self { component, kinds, crds, memory: Memory::default(), plugins: Mutex::default() };
        for parent in &parents {
            let new = subject.crd_for(parent).filter(|crd| !subject.crds.contains(crd));
            subject.crds.extend(new);
        }
        for crd in &subject.crds {
            let wrong = || format!("the plugin's CRD {} is wrong", text(&crd["metadata"]["name"]));
            subject.memory.install(crd).with_context(wrong)?;
        }
        Ok(subject)
    }

    /// The plugin's own CRD for a declared kind, or else a stand-in. None for a built-in kind.
    pub fn crd_for(&self, kind: &Kind) -> Option<Arc<Value>> {
        let resource = kind.resource();
        if Memory::built_in_kinds().any(|built_in| built_in.resource() == resource) {
            return None;
        }
        self.crds.iter().find(|crd| crd["metadata"]["name"] == resource).cloned().or_else(|| {
            let versions = self.kinds.iter().filter(|kind| kind.resource() == resource);
            stand_in(&versions.cloned().collect::<Vec<_>>()).map(Arc::new)
        })
    }

    /// The declared kind that is called `Kind` or `Kind.group`.
    pub fn declared(&self, called: &str) -> anyhow::Result<&Kind> {
        self.kinds.iter().find(|kind| kind.is_called(called)).with_context(|| {
            let known: BTreeSet<&str> = self.kinds.iter().map(|kind| &*kind.name).collect();
            format!("the plugin declares no {called}, only {}", Vec::from_iter(known).join(", "))
        })
    }

    pub fn cluster(&self, seed: u64) -> Cluster {
        Cluster::in_memory(self.memory.fork(seed), &self.crds)
    }

    /// Each run gets a component of its own. Were it to wait for another thread's turn, its
    /// runtime would look idle, and its clock would race ahead.
    pub async fn plugin(&self, spec: &Spec) -> anyhow::Result<Arc<Plugin>> {
        let key = serde_json::to_string(spec)?;
        let known = lock(&self.plugins).get(&key).cloned();
        let checked = match known {
            Some(plugin) => plugin,
            None => Plugin::new(self.component.fork(), spec.clone()).await?,
        };
        lock(&self.plugins).insert(key, checked.clone());
        Ok(checked.fork())
    }
}

/// No server can reach a harness, so the run converts, and the cluster holds one version alone.
fn store_at(crd: &mut Value, api_version: &str) {
    take(&mut crd["spec"], "conversion");
    for version in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
        version["storage"] = (api_version.rsplit('/').next() == version["name"].as_str()).into();
    }
}
