//! Shows a record in its Plugin's status, and makes an entry for a plugin that has no Plugin.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use pintle_cluster::api::ApiError;
use pintle_cluster::cache::Health;
use pintle_model::json::{self, Index};
use pintle_model::key::{Key, Kind};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::host::Host;
use super::order::Order;
use super::overlap::{self, Contender};
use super::record::Record;
use super::resource::{self, ENTRY_LABEL, MANAGER, Resource, overlap};
use super::status::status;

/// How long a host that may not make an entry does without.
const REFUSED_FOR: Duration = Duration::from_secs(60);

/// More than a Plugin needs, with a few conflicts.
const WRITES_AT_ONCE: usize = 8;

pub(super) struct Publisher {
    host: Arc<Host>,
    /// Of the Plugin, whether or not there is one.
    pub key: Key,
    refused: Option<Instant>,
}

impl Publisher {
    pub fn new(host: Arc<Host>, name: &str) -> Self {
        Self { host, key: resource::kind().key("", name), refused: None }
    }

    pub fn resource(&self) -> anyhow::Result<Option<Resource>> {
        let entry = self.host.engine.cache().peek(&self.key);
        entry.map(Resource::parse).transpose().with_context(|| format!("reading {}", self.key))
    }

    /// Does nothing once the Plugin asks for something other than the order.
    pub async fn publish(&mut self, order: &Order, record: &Record) -> anyhow::Result<()> {
        for _ in 0..WRITES_AT_ONCE {
            let wrote = self.publish_once(order, record).await;
            if !wrote.with_context(|| format!("updating {}", self.key))? {
                return Ok(());
            }
        }
        anyhow::bail!("{} keeps changing, or does not keep its status", self.key)
    }

    /// Makes one of the writes that are needed, and returns whether there was one.
    async fn publish_once(&mut self, order: &Order, record: &Record) -> anyhow::Result<bool> {
        let Some(resource) = self.resource()? else { return self.create_entry(order).await };
        let is_second = !overlap::firsts(&resource, &self.host).is_empty();
        if resource.entry.terminating || is_second || !order.is_from(Some(&resource)) {
            return Ok(false);
        }
        // With a file to fall back on, deleting the resource removes no plugin.
        let has_served = record.stable.is_some() || record.served_kinds().next().is_some();
        let guarded = order.file.is_none() && has_served;
        let finalizer = resource.finalizer_patch(true).filter(|_| guarded);
        if let Some(patch) = finalizer.or_else(|| hand_over(&resource)) {
            return self.merge(&patch).await.map(|()| true);
        }
        let record = Record { observed_generation: resource.generation(), ..record.clone() };
        let own = resource.record_of(&self.host.installation);
        if own.is_none()
            && let Some(patch) = self.join_owners(&resource).await?
        {
            return self.merge(&patch).await.map(|()| true);
        }
        if own == Some(&record) {
            return Ok(false);
        }
        self.write_status(&resource, Some(&record)).await.map(|()| true)
    }

    /// Takes this host's record off a Plugin that is being deleted, or off an entry if `withdrawing`.
    /// The last host lets the Plugin go.
    pub async fn leave(&mut self, withdrawing: bool) -> anyhow::Result<()> {
        let engine = self.host.engine.clone();
        while engine.cache().peek(&self.key).is_some_and(|it| it.terminating || withdrawing)
            && let Some(resource) = self.resource()?
            && (resource.entry.terminating || resource.is_entry())
        {
            let others = self.others(&resource).count();
            let Resource { entry, records, .. } = &resource;
            if others == 0 && !entry.terminating {
                match engine.api().delete(&self.key, entry.uid(), entry.version()).await {
                    Ok(reply) => engine.cache().deleted(&self.key, entry.uid(), &reply, None),
                    Err(error) => self.take(Err(error)).await?,
                }
            } else if others < records.len() {
                self.write_status(&resource, None).await?;
            } else if let Some(patch) = resource.finalizer_patch(false).filter(|_| others == 0) {
                self.merge(&patch).await?;
            } else {
                break;
            }
        }
        Ok(())
    }

    async fn create_entry(&mut self, order: &Order) -> anyhow::Result<bool> {
        let cache = self.host.engine.cache();
        if order.resource.is_some()
            || cache.watch(&self.key.kind, "", None) != Health::Ready
            || self.refused.is_some_and(|when| when.elapsed() < REFUSED_FOR)
        {
            return Ok(false);
        }
        let create = async {
            let mut entry = self.key.stub();
            entry["metadata"]["labels"] = json!({ENTRY_LABEL: "true"});
            if let Some(owner) = self.owner().await? {
                entry["metadata"]["ownerReferences"] = json!([owner]);
            }
            let path = format!("{}?fieldManager={MANAGER}", self.key.kind.path(""));
            cache.api().create(&path, &entry).await
        };
        match create.await {
            Err(error) if matches!(error.code, 403 | 404 | 422) => {
                tracing::debug!("there is no entry for {}: {error}", self.key);
                self.refused = Some(Instant::now());
                Ok(false)
            }
            reply => self.take(reply).await.map(|()| true),
        }
    }

    /// An entry goes with the last of its installations.
    async fn join_owners(&self, resource: &Resource) -> anyhow::Result<Option<Value>> {
        let metadata = &resource.object["metadata"];
        let mut owners: Vec<_> = json::items(&metadata["ownerReferences"]).cloned().collect();
        let is_ours = |owner: &Value| owner["name"].as_str() == self.host.entry_owner.as_deref();
        if !resource.is_entry() || owners.iter().any(is_ours) {
            return Ok(None);
        }
        let Some(owner) = self.owner().await? else { return Ok(None) };
        owners.push(owner);
        let version = &metadata["resourceVersion"];
        Ok(Some(json!({"metadata": {"ownerReferences": owners, "resourceVersion": version}})))
    }

    async fn owner(&self) -> Result<Option<Value>, ApiError> {
        let Some(name) = &self.host.entry_owner else { return Ok(None) };
        let kind = Kind::cluster("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles");
        let role = self.host.engine.api().get_value(&kind.key("", name).path()).await?;
        Ok(role.map(|role| {
            json!({"apiVersion": kind.api_version, "kind": kind.kind, "name": name, "uid": role["metadata"]["uid"]})
        }))
    }

    /// The records of other hosts, but for those that this one has taken the place of.
    fn others<'a>(&self, resource: &'a Resource) -> impl Iterator<Item = &'a Record> {
        let Host { engine, installation, .. } = &*self.host;
        resource.records.iter().filter(move |record| {
            let is_replaced = (resource.entry.terminating || record.host.is_none())
                && overlap(&record.namespaces, &engine.options().namespaces);
            !record.is_of(installation) && !is_replaced
        })
    }

    async fn write_status(&self, resource: &Resource, own: Option<&Record>) -> anyhow::Result<()> {
        let records = self.others(resource).chain(own).collect();
        self.write(resource, records, &Contender::all_of(resource)).await.map(drop)
    }

    /// Replaces the whole status. Returns false if the Plugin has changed since it was read.
    pub async fn write(
        &self,
        resource: &Resource,
        mut records: Vec<&Record>,
        contenders: &[Contender],
    ) -> anyhow::Result<bool> {
        records.sort_by_key(|record| {
            (&record.namespaces, record.host.as_ref().map(|it| (&it.namespace, &it.name)))
        });
        let engine = &self.host.engine;
        let status = status(resource, &records, contenders, &engine.options().clock.timestamp());
        // Unlike a merge patch, this keeps a config's nulls.
        let patch = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": resource.entry.version()},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let reply =
            engine.api().json_patch(&format!("{}/status", self.key.path()), MANAGER, &patch).await;
        let is_written = reply.is_ok();
        self.take(reply).await.map(|()| is_written)
    }

    async fn merge(&self, patch: &Value) -> anyhow::Result<()> {
        self.take(self.host.engine.api().merge(&self.key.path(), MANAGER, patch).await).await
    }

    /// Has the cache hold the Plugin as it is now, whether it was written or had changed.
    async fn take(&self, reply: Result<Bytes, ApiError>) -> anyhow::Result<()> {
        let cache = self.host.engine.cache();
        match reply {
            Ok(reply) => cache.wrote(&self.key.kind, Index::new(&*reply)?.root(), None).map(drop),
            Err(error) if error.code == 409 => cache.fetch(&self.key).await.map(drop),
            Err(error) if error.code == 404 && cache.fetch(&self.key).await?.is_none() => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// The merge patch that leaves a former entry wholly to the user who has applied it.
fn hand_over(resource: &Resource) -> Option<Value> {
    resource.entry.label(ENTRY_LABEL).filter(|_| !resource.is_entry())?;
    let metadata = &resource.object["metadata"];
    let mut owners: Vec<_> = json::items(&metadata["ownerReferences"]).collect();
    owners.retain(|owner| owner["kind"] != "ClusterRole");
    let version = &metadata["resourceVersion"];
    Some(
        json!({"metadata": {"labels": {ENTRY_LABEL: null}, "ownerReferences": owners, "resourceVersion": version}}),
    )
}

/// Leaves the entries of the plugins that this installation ran before it was last started.
pub(crate) async fn withdraw_stale_entries(host: &Arc<Host>) -> anyhow::Result<()> {
    for (name, entry) in host.engine.cache().peek_all(&resource::kind()) {
        let is_ours = |it: Resource| it.is_entry() && it.record_of(&host.installation).is_some();
        if host.file(name.name()).is_none() && Resource::parse(entry).is_ok_and(is_ours) {
            Publisher::new(host.clone(), name.name()).leave(true).await?;
        }
    }
    Ok(())
}
