//! Installs CustomResourceDefinitions.
//!
//! Invariant: one whose versions someone else has written is never changed, and no update drops a
//! stored value unless the caller allows it.

use std::collections::BTreeMap;

use anyhow::Context;
use pintle_model::json::{self, text};
use pintle_model::key::{Key, Kind};
use pintle_model::marks::{APPLIED_ANNOTATION, hash_of};
use pintle_model::plan::is_apply_by;
use pintle_model::received::Received;
use pintle_model::schema;
use serde_json::Value;

use crate::api::Api;
use crate::list;

const MANAGER: &str = "pintle";

/// Which of those that a host installed may be replaced.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Update {
    None,
    Lossless,
    Any,
}

/// Creates those that are missing, and updates those that a host installed.
pub async fn install(api: &Api, crds: Vec<Value>, update: Update) -> anyhow::Result<()> {
    for mut crd in crds {
        let (key, hash) = (key_of(&crd), hex::encode(hash_of(&crd)));
        let version = match read(api, &crd).await? {
            // No live object has this version, so the apply can only create.
            None => "1".into(),
            Some(live) if update == Update::None || !is_replaced_by(&live, &crd) => continue,
            Some(live) => {
                if update == Update::Lossless
                    && let Some(loss) = losses(api, &live, &crd).await?.first()
                {
                    tracing::warn!("{key} stays as it is, as the plugin's would drop {loss}");
                    continue;
                }
                live["metadata"]["resourceVersion"].clone()
            }
        };
        let metadata = json::member(json::object(&mut crd), "metadata");
        metadata.insert("resourceVersion".into(), version);
        json::member(metadata, "annotations").insert(APPLIED_ANNOTATION.into(), hash.into());
        api.apply(&key, MANAGER, &crd).await.with_context(|| format!("installing {key}"))?;
        tracing::info!("installed {key}");
    }
    Ok(())
}

/// The cluster's one of the same name.
pub async fn read(api: &Api, crd: &Value) -> anyhow::Result<Option<Value>> {
    let key = key_of(crd);
    api.get_value(&key.path()).await.with_context(|| format!("reading {key}"))
}

pub fn is_ours(crd: &Value) -> bool {
    let entries = json::items(&crd["metadata"]["managedFields"]);
    let mut holders =
        entries.filter(|entry| !entry["fieldsV1"]["f:spec"]["f:versions"].is_null()).peekable();
    holders.peek().is_some() && holders.all(|entry| is_apply_by(entry, MANAGER))
}

/// Whether [`install`] would update it.
pub fn is_replaced_by(live: &Value, new: &Value) -> bool {
    is_ours(live)
        && live["metadata"]["annotations"][APPLIED_ANNOTATION] != hex::encode(hash_of(new))
}

/// The fields outside `status` that stored objects would lose under `new`, each with one such object.
pub async fn losses(api: &Api, live: &Value, new: &Value) -> anyhow::Result<Vec<String>> {
    let Some((version, old)) = schema::storage(live) else { return Ok(Vec::new()) };
    let (spec, name) = (&live["spec"], text(&live["metadata"]["name"]));
    // An object is pruned when it is read at its own version, and when it is stored at the new one.
    let same = schema::served(new).filter(|(other, _)| *other == version);
    let schemas: Vec<_> = same.chain(schema::storage(new)).map(|(_, schema)| schema).collect();
    let is_users = |field: &String| field != "status" && !field.starts_with("status.");

    let api_version = format!("{}/{version}", text(&spec["group"]));
    let make = if spec["scope"] == "Cluster" { Kind::cluster } else { Kind::namespaced };
    let kind = make(&api_version, text(&spec["names"]["kind"]), text(&spec["names"]["plural"]));
    let mut lost = BTreeMap::new();
    let take = |received: Received| {
        let object = received.body().and_then(|body| body.value().ok());
        let fields = match &object {
            Some(object) => schemas.iter().flat_map(|it| schema::pruned(object, it)).collect(),
            None => vec!["what is nested too deep to be read".into()],
        };
        for field in fields.into_iter().filter(is_users) {
            lost.entry(field).or_insert_with(|| received.key.clone());
        }
    };
    match list::list(api, &kind, "", take).await {
        Ok(_) => Ok(lost.iter().map(|(field, key)| format!("{field} of {key}")).collect()),
        // A host that sees only some namespaces must take it that any field is in use.
        Err(error) if matches!(error.code, 403 | 404) => {
            let fields = schemas.iter().flat_map(|new| schema::lacking(old, new)).filter(is_users);
            let mut fields: Vec<_> = fields.map(|field| format!("any {field} in {name}")).collect();
            fields.sort();
            fields.dedup();
            Ok(fields)
        }
        Err(error) => Err(error).with_context(|| format!("listing {kind}")),
    }
}

fn key_of(crd: &Value) -> Key {
    Kind::crd().key("", text(&crd["metadata"]["name"]))
}
