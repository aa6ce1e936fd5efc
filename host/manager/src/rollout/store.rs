//! Reads what is asked of a plugin, saves its record, and tells the log what has changed in that.
//!
//! A resource's record is in its status, which only the leader moves and a standby follows. A
//! file's record is in memory, and each host moves its own.

use std::sync::Arc;

use anyhow::Context;
use pintle_cluster::tasks::lock;
use pintle_model::json::Index;
use pintle_model::key::{Key, Kind};
use serde_json::json;

use super::host::{File, Host};
use super::order::Order;
use super::record::{Phase, Record};
use super::resource::{self, MANAGER, Resource};
use crate::bundle;

pub(super) struct RecordStore {
    host: Arc<Host>,
    /// Of the Plugin resource, whether or not there is one.
    pub key: Key,
    /// As last saved.
    pub record: Record,
    /// The UID of the resource that the record is of.
    origin: Option<String>,
}

impl RecordStore {
    pub fn new(host: Arc<Host>, name: &str) -> Self {
        Self { host, key: resource::kind().key("", name), record: Record::default(), origin: None }
    }

    pub fn name(&self) -> &str {
        self.key.name.name()
    }

    /// Finds what is asked for, and takes up the record that goes with it.
    pub fn read(&mut self) -> anyhow::Result<Option<Order>> {
        let (resource, file) = (self.resource()?, self.host.file(self.name()));
        let namespaces = &self.host.engine.options().namespaces;
        // A host that is new to a Plugin must not run what another one holds.
        let stored =
            resource.as_ref().and_then(|it| it.record(namespaces).or(it.records.first())).cloned();
        let resource = resource.filter(|resource| !resource.entry.terminating);
        let uid = resource.as_ref().map(|resource| resource.entry.uid().to_owned());
        if self.origin != uid && self.record.rolling().is_none() {
            self.record.candidate = None;
        }
        self.origin.clone_from(&uid);
        let Some(resource) = resource else {
            let order = |file: Arc<File>| Order {
                spec: file.spec.clone(),
                generation: file.generation,
                uid,
                file: Some(file),
            };
            return Ok(file.map(order));
        };
        if let Some(stored) = stored {
            self.record = stored;
        }
        Ok(Some(Order { spec: resource.spec(), generation: resource.generation(), uid, file }))
    }

    fn resource(&self) -> anyhow::Result<Option<Resource>> {
        let entry = self.host.engine.cache().peek(&self.key);
        entry.map(Resource::parse).transpose().with_context(|| format!("reading {}", self.key))
    }

    /// Makes this the record. Returns false if the order or the stored record has changed.
    pub async fn save(&mut self, order: &Order, record: Record) -> anyhow::Result<bool> {
        if order.uid.is_some()
            && !self
                .store(order, &record)
                .await
                .with_context(|| format!("updating {}", self.key))?
        {
            return Ok(false);
        }
        let before = self.record.phases();
        for (phase, message) in record.phases().into_iter().filter(|phase| !before.contains(phase))
        {
            let place = match (&order.uid, &order.file) {
                (None, Some(file)) => bundle::settings_of(&file.path).display().to_string(),
                _ => self.key.to_string(),
            };
            let (plugin, message) = (self.name(), message.replace(char::is_control, " "));
            match phase {
                Phase::Running | Phase::Preflight | Phase::Braked => {}
                Phase::RollingOut | Phase::RollingBack => tracing::info!(plugin, "{message}"),
                Phase::Held | Phase::RollbackHeld => tracing::warn!(plugin, "{message} in {place}"),
                Phase::RolledBack | Phase::Failed => tracing::error!(plugin, "{place}: {message}"),
            }
        }
        lock(&self.host.phases).insert(self.name().into(), record.phases()[0].0);
        self.record = record;
        Ok(true)
    }

    /// The kinds that this host's stored record has as parents, even if the resource is going.
    pub fn stored_claims(&self) -> anyhow::Result<Vec<Kind>> {
        let (resource, namespaces) = (self.resource()?, &self.host.engine.options().namespaces);
        let record = resource.as_ref().and_then(|resource| resource.record(namespaces));
        Ok(record.into_iter().flat_map(Record::claims).cloned().collect())
    }

    /// Takes this host's record off a resource that is being deleted. The last host lets it go.
    pub async fn leave(&self) -> anyhow::Result<()> {
        let engine = &self.host.engine;
        while engine.cache().peek(&self.key).is_some_and(|entry| entry.terminating)
            && let Some(resource) = self.resource()?
        {
            match (resource.record(&engine.options().namespaces), resource.finalizer_patch(false)) {
                (Some(_), _) => self.write_status(&resource, None).await?,
                (None, Some(patch)) if resource.records.is_empty() => self.patch(&patch).await?,
                (None, _) => break,
            };
        }
        Ok(())
    }

    async fn store(&self, order: &Order, record: &Record) -> anyhow::Result<bool> {
        let namespaces = &self.host.engine.options().namespaces;
        loop {
            let current = |it: &Resource| {
                (order.uid.as_deref(), order.generation) == (Some(it.entry.uid()), it.generation())
                    && !it.entry.terminating
                    && it.record(namespaces).is_none_or(|stored| *stored == self.record)
            };
            let Some(resource) = self.resource()?.filter(current) else { return Ok(false) };
            // With a file to fall back on, deleting the resource removes no plugin.
            let guarded = order.file.is_none() && record.stable.is_some();
            let stored = match resource.finalizer_patch(true).filter(|_| guarded) {
                Some(patch) => self.patch(&patch).await.map(|_| false),
                None if resource.record(namespaces) == Some(record) => Ok(true),
                None => self.write_status(&resource, Some(record)).await,
            };
            if stored? {
                return Ok(true);
            }
        }
    }

    /// Returns false if the resource has changed; the cache then has what it is now.
    async fn write_status(
        &self,
        resource: &Resource,
        record: Option<&Record>,
    ) -> anyhow::Result<bool> {
        let options = self.host.engine.options();
        let status = resource.status_with(&options.namespaces, record, &options.clock.timestamp());
        self.patch(&json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": resource.entry.version()},
            {"op": "add", "path": "/status", "value": status},
        ]))
        .await
    }

    /// A list is a JSON patch of the status, which keeps a config's nulls. Else it is a merge patch.
    async fn patch(&self, patch: &serde_json::Value) -> anyhow::Result<bool> {
        let (cache, path) = (self.host.engine.cache(), self.key.path());
        let reply = match patch.is_array() {
            true => cache.api().json_patch(&format!("{path}/status"), MANAGER, patch).await,
            false => cache.api().merge(&path, MANAGER, patch).await,
        };
        match reply {
            Ok(reply) => {
                cache.wrote(&self.key.kind, Index::new(&*reply)?.root(), None).map(|_| true)
            }
            Err(error) if error.code == 409 => cache.fetch(&self.key).await.map(|_| false),
            Err(error) if error.code == 404 && cache.fetch(&self.key).await?.is_none() => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}
