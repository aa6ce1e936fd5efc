//! The kinds that a plugin has to itself, and what it leaves behind when it gives one up.
//!
//! Invariant: no child is touched.

use std::collections::BTreeSet;

use pintle_cluster::cache::Health;
use pintle_engine::{Engine, Plugin, finalizers};
use pintle_model::description::Verb;
use pintle_model::key::Kind;

use super::record::Record;
use super::resource::{self, Resource};

/// The kinds whose objects may bear a finalizer that only this plugin would remove.
#[derive(Default)]
pub(super) struct Claims {
    pub parents: BTreeSet<Kind>,
    /// Those that it may have contributed to.
    targets: BTreeSet<Kind>,
}

impl Claims {
    pub fn add(&mut self, plugin: &Plugin) {
        self.parents.extend(plugin.description.claims().cloned());
        self.targets.extend(plugin.access(Verb::Contribute).map(|access| access.kind.clone()));
    }

    /// Takes our finalizers off the parents of all kinds but those of the record.
    pub async fn release_parents(
        &mut self,
        engine: &Engine,
        name: &str,
        record: &Record,
    ) -> anyhow::Result<()> {
        let dropped = |kind: &&Kind| !record.claims().any(|kept| kept.is(kind.group(), &kind.kind));
        let kinds: Vec<_> = self.parents.iter().filter(dropped).cloned().collect();
        for key in finalizers::release_parents(engine.cache(), name, &kinds).await? {
            tracing::info!(plugin = name, "released {key}");
        }
        self.parents = record.claims().cloned().collect();
        Ok(())
    }

    /// Takes off the finalizers that a plugin which runs no more has contributed.
    pub async fn release_targets(&mut self, engine: &Engine, name: &str) -> anyhow::Result<()> {
        let mut kinds = Vec::new();
        for kind in &self.targets {
            // A right that is missing for good must not keep the Plugin from going.
            match engine.cache().health(kind, "", None).await {
                Health::Forbidden => tracing::warn!(
                    plugin = name,
                    "the host may not list {kind}; `pintle remove-finalizers` frees any that the plugin holds"
                ),
                _ => kinds.push(kind.clone()),
            }
        }
        for key in finalizers::release_targets(engine.cache(), name, &kinds).await? {
            tracing::info!(plugin = name, "released {key}");
        }
        self.targets.clear();
        Ok(())
    }
}

/// Fails if another plugin serves this one's parents, or is on record as doing so.
pub(super) fn check(engine: &Engine, plugin: &Plugin) -> anyhow::Result<()> {
    engine.check_claims(plugin)?;
    for (name, entry) in engine.cache().peek_all(&resource::kind()) {
        // One that cannot be read is not run by this host either.
        let other = Resource::parse(entry).ok();
        let other = other.filter(|other| name.name() != plugin.name() && !other.is_entry());
        let record = other.as_ref().and_then(|it| it.record(&engine.options().namespaces));
        if let Some(kind) =
            plugin.description.shared_claim(record.into_iter().flat_map(Record::claims))
        {
            anyhow::bail!("plugin {name} already serves {kind}; remove one of the two");
        }
    }
    Ok(())
}
