//! The cluster of one run: which kinds it serves, and which objects are the run's own.
//!
//! Invariant: every object is claimed before it is first written. On a real server, nothing else
//! is shown to the plugin, changed or deleted.

mod server;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, ensure};
use http::Method;
use pintle_cluster::api::{Api, ApiError};
use pintle_cluster::gate::WriteGate;
use pintle_cluster::tasks::lock;
use serde_json::{Value, json};

pub use self::server::Server;
use self::server::Tenancy;
use crate::http::Route;
use crate::kind::Kind;
pub use crate::memory::MANAGER;
use crate::memory::Memory;
use crate::name::{Id, Objects};
use crate::object::{take, text};

pub const JSON: &str = "application/json";
pub const APPLY: &str = "application/apply-patch+yaml";
pub const MERGE: &str = "application/merge-patch+json";
pub const CRD: &str = "CustomResourceDefinition";

/// Clones are the same cluster.
#[derive(Clone)]
pub struct Cluster {
    pub client: kube::Client,
    backend: Backend,
    ledger: Arc<Mutex<Ledger>>,
}

#[derive(Clone)]
enum Backend {
    Memory(Memory),
    Server(Arc<Tenancy>),
}

#[derive(Default)]
struct Ledger {
    kinds: Vec<Kind>,
    crds: BTreeMap<String, Arc<Value>>,
    claimed: BTreeMap<Id, Kind>,
}

impl Cluster {
    /// `crds` are those that `memory` already has.
    pub fn in_memory(memory: Memory, crds: &[Arc<Value>]) -> Self {
        let cluster = Self::new(memory.client(), Backend::Memory(memory));
        crds.iter().for_each(|crd| cluster.list_kinds(crd));
        cluster
    }

    fn new(client: kube::Client, backend: Backend) -> Self {
        let ledger = Ledger { kinds: Memory::built_in_kinds().collect(), ..Ledger::default() };
        Self { client, backend, ledger: Arc::new(Mutex::new(ledger)) }
    }

    pub fn is_real(&self) -> bool {
        matches!(self.backend, Backend::Server(_))
    }

    /// A real server keeps its own time.
    pub fn set_time(&self, milliseconds: u64) {
        let now =
            milliseconds.try_into().ok().and_then(|it| jiff::Timestamp::from_millisecond(it).ok());
        if let (Backend::Memory(memory), Some(now)) = (&self.backend, now) {
            memory.set_time(now);
        }
    }

    /// The first served kind that is `wanted`.
    pub fn kind(&self, wanted: impl Fn(&Kind) -> bool) -> Option<Kind> {
        lock(&self.ledger).kinds.iter().find(|kind| wanted(kind)).cloned()
    }

    pub fn kind_of(&self, object: &Value) -> Option<Kind> {
        self.kind(|kind| object["kind"] == kind.name && object["apiVersion"] == kind.api_version)
    }

    pub fn kind_at(&self, route: &Route) -> Option<Kind> {
        self.kind(|kind| kind.plural == route.plural && kind.api_version == route.api_version)
    }

    pub async fn serve(&self, crd: &Arc<Value>) -> anyhow::Result<()> {
        let name = text(&crd["metadata"]["name"]);
        if lock(&self.ledger)
            .crds
            .get(name)
            .is_some_and(|served| Arc::ptr_eq(served, crd) || served == crd)
        {
            return Ok(());
        }
        self.list_kinds(crd);
        let served = match &self.backend {
            Backend::Memory(memory) => memory.install(crd).map_err(Into::into),
            Backend::Server(tenancy) => tenancy.install(self, crd).await,
        };
        served.with_context(|| format!("cannot serve {name}"))
    }

    pub async fn unserve(&self, kind: &Kind) -> anyhow::Result<()> {
        let name = kind.resource();
        ensure!(lock(&self.ledger).crds.contains_key(&name), "{} is built in", kind.name);
        match &self.backend {
            Backend::Memory(_) => self.delete(&crd_path(&name)).await?,
            Backend::Server(tenancy) => tenancy.uninstall(self, &name).await?,
        }
        let mut ledger = lock(&self.ledger);
        ledger.kinds.retain(|kind| kind.resource() != name);
        ledger.crds.remove(&name);
        Ok(())
    }

    fn list_kinds(&self, crd: &Arc<Value>) {
        let (name, mut ledger) = (text(&crd["metadata"]["name"]), lock(&self.ledger));
        ledger.kinds.retain(|kind| kind.resource() != name);
        ledger.kinds.extend(Kind::of_crd(crd).map(|(kind, _)| kind));
        ledger.crds.insert(name.into(), crd.clone());
    }

    /// Makes an object the run's own. It fails if a real server had it before.
    pub async fn claim(&self, kind: &Kind, id: &Id) -> anyhow::Result<()> {
        if !self.has_claimed(id) {
            if let Backend::Server(tenancy) = &self.backend {
                tenancy.check_free(self, kind, id).await?;
            }
            lock(&self.ledger).claimed.insert(id.clone(), kind.clone());
            if self.is_real() && kind.resource() == "namespaces" {
                self.announce(&kind.path("", &id.name)).await?;
            }
        }
        Ok(())
    }

    pub fn has_claimed(&self, id: &Id) -> bool {
        let ledger = lock(&self.ledger);
        ledger.claimed.contains_key(id) || (id.kind == CRD && ledger.crds.contains_key(&id.name))
    }

    /// Those that are gone too.
    pub fn claimed(&self, wanted: impl Fn(&Id) -> bool) -> Vec<(Id, Kind)> {
        let ledger = lock(&self.ledger);
        let claimed = ledger.claimed.iter().filter(|(id, _)| wanted(id));
        claimed.map(|(id, kind)| (id.clone(), kind.clone())).collect()
    }

    pub async fn ensure_namespace(&self, name: &str) -> anyhow::Result<()> {
        let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let kind = self.kind_of(&object).context("namespaces are not served")?;
        let id = kind.id("", name);
        if self.has_claimed(&id) && self.get(&kind, &id).await?.is_some() {
            return Ok(());
        }
        self.claim(&kind, &id).await?;
        let path = format!("{}?fieldManager={MANAGER}", kind.path("", name));
        self.request(Method::PATCH, &path, APPLY, &object).await?;
        Ok(())
    }

    pub async fn get(&self, kind: &Kind, id: &Id) -> Result<Option<Arc<Value>>, ApiError> {
        match &self.backend {
            Backend::Memory(memory) => Ok(memory.get(kind, &id.namespace, &id.name)),
            Backend::Server(_) => {
                Ok(self.api().get_value(&kind.path(&id.namespace, &id.name)).await?.map(Arc::new))
            }
        }
    }

    /// All the claimed objects that exist.
    pub async fn objects(&self) -> Result<Objects, ApiError> {
        let claimed = self.claimed(|_| true);
        if let Backend::Memory(memory) = &self.backend {
            let live = |(id, kind): (Id, Kind)| {
                memory.get(&kind, &id.namespace, &id.name).map(|it| (id, it))
            };
            return Ok(claimed.into_iter().filter_map(live).collect());
        }
        let lists: BTreeMap<String, &Kind> =
            claimed.iter().map(|(id, kind)| (kind.path(&id.namespace, ""), kind)).collect();
        let api = self.api();
        let replies =
            futures::future::try_join_all(lists.keys().map(|path| api.get_value(path))).await?;
        let mut objects = Objects::new();
        for (kind, list) in lists.values().zip(replies) {
            let Value::Array(items) = take(&mut list.unwrap_or_default(), "items") else {
                continue;
            };
            for mut item in items {
                (item["apiVersion"], item["kind"]) =
                    (kind.api_version.as_str().into(), kind.name.as_str().into());
                let id = Id::of(&item);
                objects.extend(self.has_claimed(&id).then(|| (id, Arc::new(item))));
            }
        }
        Ok(objects)
    }

    /// Deletes in the background. It is no error if the object is gone.
    pub async fn delete(&self, path: &str) -> Result<(), ApiError> {
        let options = json!({"propagationPolicy": "Background", "gracePeriodSeconds": 0});
        unless_gone(self.request(Method::DELETE, path, JSON, &options).await)
    }

    pub async fn request(
        &self,
        method: Method,
        path: &str,
        media: &str,
        body: &Value,
    ) -> Result<Value, ApiError> {
        let reply =
            self.api().request(method, path, media, pintle_model::json::apply_body(body)).await?;
        Ok(serde_json::from_slice(&reply).unwrap_or_default())
    }

    fn api(&self) -> Api {
        Api::new(self.client.clone(), WriteGate::default())
    }
}

fn unless_gone(result: Result<Value, ApiError>) -> Result<(), ApiError> {
    match result {
        Err(error) if error.code != 404 => Err(error),
        _ => Ok(()),
    }
}

fn crd_path(name: &str) -> String {
    format!(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}",
        pintle_model::key::escape(name)
    )
}

/// For talking to a real cluster, or to the compiler's process, from code that blocks.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
