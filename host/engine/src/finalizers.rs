//! Takes off the finalizers that only a running plugin would otherwise remove.
//!
//! Invariant: nothing but finalizers, and the note that goes with them, is changed.

use anyhow::Context;
use pintle_cluster::cache::{Cache, Fields};
use pintle_model::json::{self, Index};
use pintle_model::key::{Key, Kind};
use pintle_model::marks::{self, Note};
use pintle_model::selector::Selector;
use serde_json::{Value, json};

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
