//! Installs CustomResourceDefinitions.
//!
//! Invariant: one whose versions someone else has written is never changed.

use anyhow::Context;
use pintle_model::json;
use pintle_model::key::Kind;
use pintle_model::marks::{APPLIED_ANNOTATION, hash_of};
use pintle_model::plan::is_apply_by;
use serde_json::Value;

use crate::api::Api;

const MANAGER: &str = "pintle";

/// Creates those that are missing, and updates those that a host installed.
pub async fn install(api: &Api, crds: Vec<Value>) -> anyhow::Result<()> {
    for mut crd in crds {
        let key = Kind::crd().key("", json::text(&crd["metadata"]["name"]));
        let hash = hex::encode(hash_of(&crd));
        let version =
            match api.get_value(&key.path()).await.with_context(|| format!("reading {key}"))? {
                // No live object has this version, so the apply can only create.
                None => "1".into(),
                Some(live) if !is_ours(&live) => {
                    tracing::debug!("{key} is someone else's, and is left as it is");
                    continue;
                }
                Some(live) if live["metadata"]["annotations"][APPLIED_ANNOTATION] == hash => {
                    continue;
                }
                Some(live) => live["metadata"]["resourceVersion"].clone(),
            };
        let metadata = json::member(json::object(&mut crd), "metadata");
        metadata.insert("resourceVersion".into(), version);
        json::member(metadata, "annotations").insert(APPLIED_ANNOTATION.into(), hash.into());
        api.apply(&key, MANAGER, &crd).await.with_context(|| format!("installing {key}"))?;
        tracing::info!("installed {key}");
    }
    Ok(())
}

pub fn is_ours(crd: &Value) -> bool {
    let entries = json::items(&crd["metadata"]["managedFields"]);
    let mut holders =
        entries.filter(|entry| !entry["fieldsV1"]["f:spec"]["f:versions"].is_null()).peekable();
    holders.peek().is_some() && holders.all(|entry| is_apply_by(entry, MANAGER))
}
