//! Cleans up after a plugin, or a controller, that runs no more.
//!
//! Invariant: no child is touched.

use std::time::Duration;

use super::slot::{Slot, TICK};
use crate::key::Kind;
use crate::lane::Routing;
use crate::tasks::lock;

impl Slot {
    /// Takes our finalizers off the parents of all kinds but these, and off a Plugin that is going.
    pub(super) async fn free_parents(&mut self, kept: Vec<Kind>) -> anyhow::Result<()> {
        let dropped = |kind: &&Kind| !kept.iter().any(|kept| kept.is(kind.group(), &kind.kind));
        let kinds: Vec<_> = self.claimed.iter().filter(dropped).cloned().collect();
        let engine = &self.host.engine;
        for key in engine.remove_finalizers(&self.name, &kinds).await? {
            tracing::info!(plugin = self.name, "released {key}");
        }
        self.untidy |= !kinds.is_empty();
        self.claimed = kept.into_iter().collect();
        while engine.shared.cache.peek(&self.key).is_some_and(|entry| entry.terminating)
            && let Some(resource) = self.resource()?
        {
            // The last host to be done lets it go.
            match (resource.record(&engine.options().namespaces), resource.finalizer_patch(false)) {
                (Some(_), _) => self.write_status(&resource, None).await?,
                (None, Some(patch)) if resource.records.is_empty() => self.patch(&patch).await?,
                (None, _) => break,
            };
        }
        Ok(())
    }

    pub(super) async fn retire(&mut self) -> anyhow::Result<Option<Duration>> {
        let host = self.host.clone();
        if host.engine.routing(&self.name).is_some() {
            host.engine.remove(&self.name).await;
            tracing::info!(plugin = self.name, "removed");
        }
        lock(&host.phases).remove(&self.name);
        (self.record, self.loader) = Default::default();
        if !host.engine.options().fence.is_open() {
            return Ok(Some(TICK));
        }
        self.free_parents(Vec::new()).await?;
        let Ok(_alone) = host.watching.try_write() else { return Ok(Some(TICK)) };
        self.release_watches();
        // Another host may still be at work on it.
        Ok(host.engine.shared.cache.peek(&self.key).map(|_| TICK))
    }

    pub(super) fn release_watches(&self) {
        let engine = &self.host.engine;
        let routings: Vec<_> =
            engine.plugins().iter().filter_map(|plugin| engine.routing(plugin.name())).collect();
        let access = routings
            .iter()
            .flat_map(Routing::plugins)
            .flat_map(|plugin| &plugin.description.access);
        engine.release_watches(access.map(|access| &access.kind));
    }
}
