//! Installs CustomResourceDefinitions.
//!
//! Invariant: one whose versions someone else has written is never changed.

use anyhow::Context;
use serde_json::Value;

use crate::api::Api;
use crate::json;
use crate::key::Kind;
use crate::marks::APPLIED_ANNOTATION;
use crate::plan::{hash_of, is_apply_by};

const MANAGER: &str = "pintle";

pub fn kind() -> Kind {
    Kind::cluster(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "customresourcedefinitions",
    )
}

/// Creates those that are missing, and updates those that a host installed.
pub async fn install(api: &Api, crds: Vec<Value>) -> anyhow::Result<()> {
    for mut crd in crds {
        let key = kind().key("", json::text(&crd["metadata"]["name"]));
        let hash = pintle_sandbox::hex(&hash_of(&crd));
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

pub(crate) fn is_ours(crd: &Value) -> bool {
    let entries = json::items(&crd["metadata"]["managedFields"]);
    let mut holders =
        entries.filter(|entry| !entry["fieldsV1"]["f:spec"]["f:versions"].is_null()).peekable();
    holders.peek().is_some() && holders.all(|entry| is_apply_by(entry, MANAGER))
}
