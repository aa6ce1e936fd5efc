//! Saves a slot's record, and tells the log what has changed in it.

use anyhow::Context;
use serde_json::json;

use super::record::{Phase, Record};
use super::resource::{MANAGER, Resource};
use super::slot::{Order, Slot};
use crate::bundle;
use crate::json::Index;
use crate::tasks::lock;

impl Slot {
    /// Makes this the record. Returns false if the order or the stored record has changed.
    pub(super) async fn save(&mut self, order: &Order, record: Record) -> anyhow::Result<bool> {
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
            let (plugin, message) = (&self.name, message.replace(char::is_control, " "));
            match phase {
                Phase::Running | Phase::Preflight | Phase::Braked => {}
                Phase::RollingOut | Phase::RollingBack => tracing::info!(plugin, "{message}"),
                Phase::Held | Phase::RollbackHeld => tracing::warn!(plugin, "{message} in {place}"),
                Phase::RolledBack | Phase::Failed => tracing::error!(plugin, "{place}: {message}"),
            }
        }
        lock(&self.host.phases).insert(self.name.clone(), record.phases()[0].0);
        self.record = record;
        Ok(true)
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
    pub(super) async fn write_status(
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
    pub(super) async fn patch(&self, patch: &serde_json::Value) -> anyhow::Result<bool> {
        let (cache, path) = (&self.host.engine.shared.cache, self.key.path());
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
