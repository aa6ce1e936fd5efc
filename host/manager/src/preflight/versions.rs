//! Lets a revision be tried on its parents before the cluster serves the version that it reads.

use pintle_cluster::cache::Health;
use pintle_engine::{Engine, Plugin, conversion};
use pintle_model::description::Controller;
use pintle_model::entry::Entry;
use pintle_model::json::Index;
use pintle_model::key::{Key, Kind};
use pintle_model::plan::Parent;
use pintle_model::received::Received;
use pintle_model::schema;

/// The controller, at a version of its parents that can be listed now.
pub(crate) async fn as_served(
    engine: &Engine,
    plugin: &Plugin,
    controller: &Controller,
) -> anyhow::Result<Controller> {
    let kind = &controller.parent;
    if plugin.description.converts(kind.group(), &kind.kind).is_none()
        || engine.cache().health(kind, "", None).await != Health::NotServed
    {
        return Ok(controller.clone());
    }
    let crd = engine.api().get_value(&Kind::crd().key("", &kind.resource()).path()).await?;
    let stored =
        crd.as_ref().and_then(schema::storage).map(|(version, _)| kind.at_version(version));
    Ok(Controller { parent: stored.unwrap_or_else(|| kind.clone()), ..controller.clone() })
}

/// The parent as the controller will read it. The entry must have its body.
pub(super) async fn parent_for(
    plugin: &Plugin,
    controller: &Controller,
    key: &Key,
    mut entry: Entry,
) -> anyhow::Result<Parent> {
    let kind = &controller.parent;
    if let Some(body) = entry.body.take_if(|_| key.kind != *kind) {
        let converted = conversion::convert(plugin, vec![body.whole()], &kind.api_version).await?;
        entry.body = Received::new(kind, Index::new(converted.concat())?.root(), true)?.body();
    }
    Parent::new(
        plugin.name(),
        controller,
        Key { kind: kind.clone(), name: key.name.clone() },
        entry,
    )
}
