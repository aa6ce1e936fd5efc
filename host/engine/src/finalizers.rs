//! Takes off the finalizers that only a running plugin would otherwise remove.
//!
//! Invariant: nothing but finalizers and the host's own marks is changed.

use anyhow::{Context, anyhow};
use pintle_cluster::cache::{Cache, Fields};
use pintle_model::contract::Outcome;
use pintle_model::description::{Controller, Verb};
use pintle_model::json::{self, Index};
use pintle_model::key::{Key, Kind};
use pintle_model::marks::{self, Note};
use pintle_model::plan::{Action, Intent, Parent, Plan, Proofs, Step};
use pintle_model::selector::Selector;
use serde_json::{Value, json};

use crate::{Engine, Plugin};

/// Does for every parent what a plugin's `give-up` does for one, and frees the targets of its
/// contributions. No host may be running the plugin.
pub async fn give_up(engine: &Engine, plugin: &Plugin) -> anyhow::Result<()> {
    let (cache, description) = (engine.cache(), &plugin.description);
    let (_hold, unlisted) = engine.evaluator().list_written(plugin).await;
    unlisted.into_iter().next().map_or(Ok(()), |problem| Err(anyhow!(problem)))?;
    for controller in description.controllers.iter().filter(|controller| !controller.guest) {
        for (key, _) in
            cache.list(&controller.parent, "", &Selector::default(), &Fields::identity()).await?
        {
            while !give_up_one(engine, plugin, controller, &key).await? {}
        }
    }
    let targets: Vec<_> =
        plugin.access(Verb::Contribute).map(|access| access.kind.clone()).collect();
    release_targets(cache, plugin.name(), &targets).await.map(drop)
}

/// Returns false if the parent has changed meanwhile.
async fn give_up_one(
    engine: &Engine,
    plugin: &Plugin,
    controller: &Controller,
    key: &Key,
) -> anyhow::Result<bool> {
    let (evaluator, manager) = (engine.evaluator(), marks::signature(plugin.name()));
    let Some(entry) = engine.cache().fetch(key).await? else { return Ok(true) };
    let parent = Parent::new(plugin.name(), controller, key.clone(), entry)?;
    let author = evaluator.author(plugin, controller, &parent);
    let intent = Intent { gives_up: true, ..Intent::default() };
    let state = evaluator.survey(author, &Outcome::Paused, &intent).await?;
    let plan = Plan::new(author, &intent, &Outcome::Paused, &state, &Proofs::new());
    for Step { key, action, .. } in plan.steps() {
        let Action::Disown(patch) = action else { continue };
        match engine.api().merge(&key.path(), &manager, patch).await {
            Err(error) if error.code == 404 => {}
            reply => _ = reply.with_context(|| format!("disowning {key}"))?,
        }
    }
    let Some(mut patch) = plan.release else { return Ok(true) };
    patch["metadata"]["resourceVersion"] = parent.entry.version().into();
    match engine.api().merge(&key.path(), &manager, &patch).await {
        Err(error) if matches!(error.code, 404 | 409) => Ok(false),
        reply => reply.map(|_| true).with_context(|| format!("releasing {key}")),
    }
}

/// Frees a plugin's parents of these kinds. Returns those that had a finalizer of the host's.
pub async fn release_parents(
    cache: &Cache,
    plugin: &str,
    kinds: &[Kind],
) -> anyhow::Result<Vec<Key>> {
    let mut freed = Vec::new();
    for kind in kinds {
        let parents = cache.list(kind, "", &Selector::default(), &Fields::ALL).await?;
        for (key, entry) in parents {
            let patch = |metadata: &Value| Note::default().patch(metadata, plugin);
            freed.extend(release(cache, plugin, key, entry, patch).await?);
        }
    }
    Ok(freed)
}

/// Frees the objects of these kinds to which the plugin has contributed a finalizer, and returns
/// them.
pub async fn release_targets(
    cache: &Cache,
    plugin: &str,
    kinds: &[Kind],
) -> anyhow::Result<Vec<Key>> {
    let mut freed = Vec::new();
    for kind in kinds {
        let all = cache.list(kind, "", &Selector::default(), &Fields::identity()).await?;
        for (key, entry) in all {
            if entry.ties.as_ref().is_some_and(|ties| !ties.contributors.is_empty()) {
                let patch = |metadata: &Value| without_contributed(metadata, plugin);
                freed.extend(release(cache, plugin, key, entry, patch).await?);
            }
        }
    }
    Ok(freed)
}

/// The merge patch that removes the finalizers which this plugin contributes and no other does.
fn without_contributed(metadata: &Value, plugin: &str) -> Option<Value> {
    let is_contributed = |finalizer: &&str| {
        let field = format!("v:{}", json!(finalizer));
        let holders = json::items(&metadata["managedFields"])
            .filter(|entry| !entry["fieldsV1"]["f:metadata"]["f:finalizers"][&field].is_null());
        let mut contributors = holders
            .filter_map(|it| {
                json::text(&it["manager"]).strip_prefix(marks::PREFIX)?.split_once('/')
            })
            .peekable();
        contributors.peek().is_some() && contributors.all(|(contributor, _)| contributor == plugin)
    };
    let (ours, kept): (Vec<_>, Vec<_>) =
        json::strings(&metadata["finalizers"]).partition(is_contributed);
    (!ours.is_empty()).then(|| json!({"metadata": {"finalizers": kept}}))
}

/// Writes the patch that the object's metadata calls for, again if the object changes under it.
/// Returns the key if there was one.
async fn release(
    cache: &Cache,
    plugin: &str,
    key: Key,
    entry: pintle_model::entry::Entry,
    patch_for: impl Fn(&Value) -> Option<Value>,
) -> anyhow::Result<Option<Key>> {
    /// The spec is not parsed, so no spec can get in the way.
    #[derive(serde::Deserialize)]
    struct Head {
        metadata: Value,
    }

    let mut body = entry.body;
    loop {
        if body.is_none() {
            body = cache.fetch(&key).await?.and_then(|entry| entry.body);
        }
        let Some(body) = body.take() else { return Ok(None) };
        let Head { metadata } = serde_json::from_slice(&body.whole())?;
        let Some(mut patch) = patch_for(&metadata) else { return Ok(None) };
        patch["metadata"]["resourceVersion"] = metadata["resourceVersion"].clone();
        match cache.api().merge(&key.path(), &marks::signature(plugin), &patch).await {
            Err(error) if matches!(error.code, 404 | 409) => {}
            reply => {
                let reply = reply.with_context(|| format!("releasing {key}"))?;
                cache.wrote(&key.kind, Index::new(&*reply)?.root(), None)?;
                return Ok(Some(key));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_this_plugin_alone_contributes_is_removed() {
        let holds = |manager: &str, names: &[&str]| {
            let fields: Value = names.iter().map(|it| (format!("v:\"{it}\""), json!({}))).collect();
            json!({"manager": manager, "fieldsV1": {"f:metadata": {"f:finalizers": fields}}})
        };
        let metadata = json!({
            "finalizers": ["ours", "theirs", "shared", "inherited"],
            "managedFields": [
                holds("pintle.dev/aks/01", &["ours", "shared", "inherited"]),
                holds("pintle.dev/aks-2/02", &["shared"]),
                holds("manager", &["theirs", "inherited"]),
            ],
        });
        let patch = without_contributed(&metadata, "aks").unwrap();
        assert_eq!(patch["metadata"]["finalizers"], json!(["theirs", "shared"]));
        assert_eq!(without_contributed(&metadata, "loki"), None);
    }
}
