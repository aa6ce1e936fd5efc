//! A real API server, lent to one case at a time and cleaned after each.
//!
//! CRDs and namespaces are slow to come and go, so they stay from case to case. The tap hides
//! those that a case has not asked for.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use http::Method;
use pintle_cluster::tasks::lock;
use pintle_model::json::merge_diff;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{APPLY, Backend, Cluster, MANAGER, MERGE, crd_path, unless_gone};
use crate::kind::Kind;
use crate::name::{Id, Objects};
use crate::object::{drop_server_set, group, is_terminating, items, take, text};

/// On the CRDs that a run installed, which alone it may change or delete.
const INSTALLED: &str = "pintle.dev/test";
const PATIENCE: Duration = Duration::from_secs(120);

/// A real API server for cases to run on. Dropping it removes the CRDs that they installed.
pub struct Server {
    runtime: Runtime,
    client: kube::Client,
    tenancy: Arc<Tenancy>,
    turn: Mutex<()>,
}

#[derive(Default)]
pub(super) struct Tenancy {
    crds: Mutex<BTreeMap<String, Arc<Value>>>,
    /// The labels and annotations that each of the case's namespaces had before it.
    namespaces: Mutex<BTreeMap<String, Value>>,
}

impl Server {
    /// Finds the server as kubectl would.
    pub fn connect(
        kubeconfig: Option<std::path::PathBuf>,
        context: Option<String>,
    ) -> anyhow::Result<Self> {
        pintle_cluster::connect::install_tls();
        let runtime = super::runtime()?;
        let client = runtime.block_on(async {
            let config = pintle_cluster::connect::config(kubeconfig, context).await?;
            let url = config.cluster_url.clone();
            let client = pintle_cluster::connect::client(config)?;
            let api = pintle_cluster::api::Api::new(client.clone(), Default::default());
            api.get("/api/v1").await.with_context(|| format!("cannot reach {url}"))?;
            anyhow::Ok(client)
        })?;
        Ok(Self { runtime, client, tenancy: Arc::default(), turn: Mutex::default() })
    }

    pub(crate) fn lend<T>(
        &self,
        work: impl AsyncFnOnce(Cluster) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let (_alone, cluster) = (lock(&self.turn), self.cluster());
        self.runtime.block_on(async {
            let result = Box::pin(work(cluster.clone())).await;
            let cleaned = self.tenancy.clean(&cluster).await.context("cleaning up after the case");
            result.and_then(|result| cleaned.map(|()| result))
        })
    }

    fn cluster(&self) -> Cluster {
        Cluster::new(self.client.clone(), Backend::Server(self.tenancy.clone()))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let (cluster, names) = (self.cluster(), std::mem::take(&mut *lock(&self.tenancy.crds)));
        let paths: Vec<String> = names.keys().map(|name| crd_path(name)).collect();
        // One that stays is marked, and the next run takes it over.
        self.runtime
            .block_on(futures::future::join_all(paths.iter().map(|path| cluster.delete(path))));
    }
}

impl Tenancy {
    pub async fn install(&self, cluster: &Cluster, crd: &Arc<Value>) -> anyhow::Result<()> {
        let name = text(&crd["metadata"]["name"]);
        let path = format!("{}?force=true&fieldManager={MANAGER}", crd_path(name));
        // A new value each time tells a running host to look for the kind.
        let stamp =
            json!({"metadata": {"annotations": {INSTALLED: jiff::Timestamp::now().to_string()}}});
        if lock(&self.crds).get(name) == Some(crd) {
            cluster.request(Method::PATCH, &crd_path(name), MERGE, &stamp).await?;
            return Ok(());
        }
        let mut live = once_not_terminating(cluster, &crd_path(name)).await?;
        if live.as_ref().is_some_and(|live| live["metadata"]["annotations"][INSTALLED].is_null()) {
            return Ok(());
        }
        // From here on it is unknown what the server has, until the new one is in.
        lock(&self.crds).insert(name.into(), Arc::default());
        let (group, kind) = (&crd["spec"]["group"], &crd["spec"]["names"]["kind"]);
        let in_use = !cluster.claimed(|id| *group == id.group && *kind == id.kind).is_empty();
        if live.is_some() && !in_use {
            // An update could not drop a version that an earlier case's CRD stored.
            cluster.delete(&crd_path(name)).await?;
            live = once_not_terminating(cluster, &crd_path(name)).await?;
        }
        let mut marked = Value::clone(crd);
        drop_server_set(&mut marked);
        take(&mut marked, "status");
        json_patch::merge(&mut marked, &stamp);
        cluster.request(Method::PATCH, &path, APPLY, &marked).await?;
        lock(&self.crds).insert(name.into(), crd.clone());
        if live.is_some() {
            // Nothing tells when the server has taken up a changed schema.
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        for (kind, _) in Kind::of_crd(crd) {
            let began = Instant::now();
            while !is_served(cluster, &kind).await? {
                pause(began, &format!("{name} to be served")).await?;
            }
        }
        Ok(())
    }

    pub async fn uninstall(&self, cluster: &Cluster, name: &str) -> anyhow::Result<()> {
        let ours = lock(&self.crds).remove(name).is_some();
        ensure!(ours, "the cluster had {name} before this run, so a case cannot remove it");
        cluster.delete(&crd_path(name)).await?;
        once_not_terminating(cluster, &crd_path(name)).await.map(drop)
    }

    pub async fn check_free(&self, cluster: &Cluster, kind: &Kind, id: &Id) -> anyhow::Result<()> {
        if kind.resource() == "namespaces" {
            let live = once_not_terminating(cluster, &kind.path("", &id.name)).await?;
            let blank =
                || json!({"metadata": {"labels": {"kubernetes.io/metadata.name": id.name}}});
            lock(&self.namespaces).insert(id.name.clone(), marks(&live.unwrap_or_else(blank)));
            return Ok(());
        }
        let free = cluster.get(kind, id).await?.is_none();
        ensure!(
            free,
            "the cluster already has {}; delete it, or use an empty cluster",
            id.label("")
        );
        Ok(())
    }

    async fn clean(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let namespaces = std::mem::take(&mut *lock(&self.namespaces));
        let tidy = async |id: Id, kind: Kind, object: &Value| {
            let path = kind.path(&id.namespace, &id.name);
            let patch = async |patch: Value| {
                unless_gone(cluster.request(Method::PATCH, &path, MERGE, &patch).await)
            };
            match namespaces.get(&id.name).filter(|_| kind.resource() == "namespaces") {
                Some(former) if *former == marks(object) => Ok(()),
                Some(former) => patch(merge_diff(&marks(object), former)).await,
                None if items(&object["metadata"]["finalizers"]).is_empty() => {
                    cluster.delete(&path).await
                }
                None => cluster
                    .delete(&path)
                    .await
                    .and(patch(json!({"metadata": {"finalizers": null}})).await),
            }
        };
        let objects = cluster.objects().await?;
        let live = cluster.claimed(|id| objects.contains_key(id)).into_iter();
        let work = live.map(|(id, kind)| tidy(id.clone(), kind, &objects[&id]));
        futures::future::try_join_all(work).await?;
        Ok(())
    }
}

impl Cluster {
    /// Brings a watch event for an object that was there all along, and hidden until now.
    pub(super) async fn announce(&self, path: &str) -> anyhow::Result<()> {
        for mark in [json!(""), Value::Null] {
            let patch = json!({"metadata": {"annotations": {INSTALLED: mark}}});
            unless_gone(self.request(Method::PATCH, path, MERGE, &patch).await)?;
        }
        Ok(())
    }

    /// Does the garbage collector's work, as a real one takes half a minute to notice a new kind,
    /// and a bare API server has none. Returns whether there was any.
    pub async fn collect(&self, objects: &Objects) -> anyhow::Result<bool> {
        let mut busy = false;
        for (id, kind) in self.claimed(|id| self.is_real() && objects.contains_key(id)) {
            let metadata = &objects[&id]["metadata"];
            if items(&metadata["finalizers"]).contains(&"orphan".into()) {
                self.orphan(&kind, &id, objects).await?;
                return Ok(true);
            }
            let is_gone = |owner: &Value| {
                let served = self.kind(|kind| {
                    owner["kind"] == kind.name && kind.group() == group(text(&owner["apiVersion"]))
                });
                served.filter(|owner| kind.namespaced || !owner.namespaced).is_some_and(|kind| {
                    let live = objects.get(&kind.id(&id.namespace, text(&owner["name"])));
                    live.is_none_or(|live| live["metadata"]["uid"] != owner["uid"])
                })
            };
            let owners = items(&metadata["ownerReferences"]);
            let living: Vec<&Value> = owners.iter().filter(|owner| !is_gone(owner)).collect();
            if living.len() == owners.len() || metadata["deletionTimestamp"].is_string() {
                continue;
            }
            let (path, patch) = (
                kind.path(&id.namespace, &id.name),
                json!({"metadata": {"ownerReferences": living}}),
            );
            match living.is_empty() {
                true => self.delete(&path).await?,
                false => unless_gone(self.request(Method::PATCH, &path, MERGE, &patch).await)?,
            }
            busy = true;
        }
        Ok(busy)
    }

    /// Lets an object go without what it owns.
    async fn orphan(&self, kind: &Kind, id: &Id, objects: &Objects) -> anyhow::Result<()> {
        let metadata = &objects[id]["metadata"];
        let patch = async |kind: &Kind, id: &Id, metadata: Value| {
            let (path, patch) = (kind.path(&id.namespace, &id.name), json!({"metadata": metadata}));
            unless_gone(self.request(Method::PATCH, &path, MERGE, &patch).await)
        };
        for (id, kind) in self.claimed(|id| objects.contains_key(id)) {
            let owners = items(&objects[&id]["metadata"]["ownerReferences"]);
            let others: Vec<_> = owners.iter().filter(|it| it["uid"] != metadata["uid"]).collect();
            if others.len() < owners.len() {
                patch(&kind, &id, json!({"ownerReferences": others})).await?;
            }
        }
        let others: Vec<_> =
            items(&metadata["finalizers"]).iter().filter(|it| *it != "orphan").collect();
        Ok(patch(kind, id, json!({"finalizers": others})).await?)
    }
}

fn marks(object: &Value) -> Value {
    let metadata = &object["metadata"];
    json!({"metadata": {"labels": metadata["labels"], "annotations": metadata["annotations"]}})
}

async fn is_served(cluster: &Cluster, kind: &Kind) -> anyhow::Result<bool> {
    let found =
        cluster.api().get_value(&format!("/apis/{}", kind.api_version)).await?.unwrap_or_default();
    let listed = items(&found["resources"]).iter().any(|it| it["name"] == kind.plural);
    Ok(listed && cluster.api().get(&kind.path("", "")).await.is_ok_and(|list| list.is_some()))
}

/// The object, if there is still one by then.
async fn once_not_terminating(cluster: &Cluster, path: &str) -> anyhow::Result<Option<Value>> {
    let began = Instant::now();
    loop {
        match cluster.api().get_value(path).await? {
            Some(live) if is_terminating(&live) => {
                pause(began, &format!("the deletion of {path}")).await?;
            }
            live => return Ok(live),
        }
    }
}

async fn pause(began: Instant, awaited: &str) -> anyhow::Result<()> {
    ensure!(began.elapsed() < PATIENCE, "waited {PATIENCE:?} for {awaited}");
    tokio::time::sleep(Duration::from_millis(20)).await;
    Ok(())
}
