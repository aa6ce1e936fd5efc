//! Installs CustomResourceDefinitions.
//!
//! Invariant: one whose versions someone else has written is never changed, and no update drops a
//! stored value unless the caller allows it.

use std::collections::BTreeMap;

use anyhow::Context;
use pintle_model::json::{self, text};
use pintle_model::key::{Key, Kind};
use pintle_model::marks::{APPLIED_ANNOTATION, CONVERTER_ANNOTATION, hash_of};
use pintle_model::plan::is_apply_by;
use pintle_model::received::Received;
use pintle_model::schema;
use serde_json::{Value, json};

use crate::api::Api;
use crate::list;

const MANAGER: &str = "pintle";

/// Which of those that a host installed may be replaced.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Update {
    None,
    /// Only to take out the versions that the plugin cannot convert. All fields stay.
    Convertible,
    /// As `Lossless`, but objects go on being stored at the version that they are, so that the
    /// revision before can still read them.
    Staged,
    Lossless,
    /// As `Staged`, though it drops stored values.
    Any,
}

/// Creates those that are missing, and updates those that a host installed.
pub async fn install(api: &Api, crds: Vec<Value>, update: Update) -> anyhow::Result<()> {
    for crd in crds {
        let (key, live) = (key_of(&crd), read(api, &crd).await?);
        let crd = match &live {
            Some(live) => replacement(live, crd, update).filter(|crd| is_replaced_by(live, crd)),
            None => Some(crd),
        };
        let Some(mut crd) = crd else { continue };
        if let Some(live) = live.as_ref().filter(|_| update != Update::Any)
            && let Some(loss) = losses(api, live, &crd).await?.first()
        {
            tracing::warn!("{key} stays as it is, as the plugin's would drop {loss}");
            continue;
        }
        let (hash, live) = (hex::encode(hash_of(&crd)), live.unwrap_or_default());
        let ends_conversion = converter(&live).is_some() && !has_webhook(&crd);
        if converter(&live).is_some() && (converter(&crd).is_some() || ends_conversion) {
            // A host has put its address and its certificate there.
            crd["spec"]["conversion"] = live["spec"]["conversion"].clone();
        }
        let metadata = json::member(json::object(&mut crd), "metadata");
        // No live object has the version 1, so with that the apply can only create.
        let version = live["metadata"]["resourceVersion"].as_str().unwrap_or("1");
        metadata.insert("resourceVersion".into(), version.into());
        json::member(metadata, "annotations").insert(APPLIED_ANNOTATION.into(), hash.into());
        api.apply(&key, MANAGER, &crd).await.with_context(|| format!("installing {key}"))?;
        if ends_conversion {
            let patch = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
            api.merge(&key.path(), MANAGER, &patch)
                .await
                .with_context(|| format!("installing {key}"))?;
        }
        tracing::info!("installed {key}");
    }
    Ok(())
}

/// What is to take the place of the live one, if anything.
fn replacement(live: &Value, mut new: Value, update: Update) -> Option<Value> {
    let stored = schema::storage(live).map(|(version, _)| version);
    let is_stored_at = |version: &Value| version["name"].as_str() == stored;
    let keeps_storage = json::items(&new["spec"]["versions"]).any(is_stored_at);
    let is_known = |version: &Value| has_version(&new, text(&version["name"]));
    match update {
        Update::None => return None,
        Update::Convertible => {
            let versions = json::items(&live["spec"]["versions"]);
            if converter(live).is_none() || !keeps_storage || versions.clone().all(is_known) {
                return None;
            }
            new["spec"]["versions"] = versions.filter(|it| is_known(it)).cloned().collect();
        }
        Update::Staged | Update::Any if keeps_storage && converter(&new).is_some() => {
            for version in new["spec"]["versions"].as_array_mut()? {
                version["storage"] = is_stored_at(version).into();
            }
        }
        Update::Staged | Update::Lossless | Update::Any => {}
    }
    Some(new)
}

/// The plugin that converts between its versions, if one does.
pub fn converter(crd: &Value) -> Option<&str> {
    crd["metadata"]["annotations"][CONVERTER_ANNOTATION].as_str().filter(|_| has_webhook(crd))
}

fn has_webhook(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

fn has_version(crd: &Value, name: &str) -> bool {
    json::items(&crd["spec"]["versions"]).any(|version| version["name"] == name)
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
    let mut stored = json::strings(&live["status"]["storedVersions"]);
    if let Some(gone) = stored.find(|version| !has_version(new, version)) {
        return Ok(vec![format!("the version {gone} of {name}, at which objects are stored")]);
    }
    // An object is pruned when it is read at its own version, and unless it is converted, when it
    // is stored at the new one.
    let unconverted = schema::storage(new).filter(|_| converter(new).is_none());
    let same = schema::served(new).filter(|(other, _)| *other == version);
    let schemas: Vec<_> = same.chain(unconverted).map(|(_, schema)| schema).collect();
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
