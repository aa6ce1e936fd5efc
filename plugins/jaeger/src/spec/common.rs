//! The Pod settings that the top of the spec and each component share, and how they merge.

use std::collections::{BTreeMap, BTreeSet};

use pintle_sdk::build::StringMap;
use pintle_sdk::crd::{free_form, free_form_list};
use pintle_sdk::k8s::api::core::v1::{
    Affinity, LocalObjectReference, PodSecurityContext, Probe, ResourceRequirements,
    SecurityContext, Toleration, Volume, VolumeMount,
};
use pintle_sdk::prelude::*;
use serde::Deserializer;
use serde::de::Error;
use serde_json::Map;

/// By these an instance's objects are found, so users cannot set them.
const RESERVED_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "app.kubernetes.io/managed-by"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Common {
    pub labels: StringMap,
    pub annotations: StringMap,
    #[schemars(schema_with = "free_form")]
    pub resources: ResourceRequirements,
    #[schemars(schema_with = "free_form_list")]
    pub volumes: Vec<Volume>,
    #[schemars(schema_with = "free_form_list")]
    pub volume_mounts: Vec<VolumeMount>,
    #[schemars(schema_with = "free_form")]
    pub affinity: Option<Affinity>,
    #[schemars(schema_with = "free_form_list")]
    pub tolerations: Vec<Toleration>,
    #[schemars(schema_with = "free_form")]
    pub security_context: Option<PodSecurityContext>,
    #[schemars(schema_with = "free_form")]
    pub container_security_context: Option<SecurityContext>,
    pub service_account: String,
    #[schemars(schema_with = "free_form")]
    pub liveness_probe: Option<Probe>,
    #[schemars(schema_with = "free_form_list")]
    pub image_pull_secrets: Vec<LocalObjectReference>,
    pub image_pull_policy: String,
}

impl Common {
    /// These settings, with those of `top` wherever these say nothing. The probe is not inherited.
    pub fn over(&self, top: &Self) -> Self {
        let mut merged = self.clone();
        inherit_keys(&mut merged.labels, &top.labels);
        merged.labels.retain(|key, _| !RESERVED_LABELS.contains(&key.as_str()));
        inherit_keys(&mut merged.annotations, &top.annotations);
        for (own, top) in [
            (&mut merged.resources.limits, &top.resources.limits),
            (&mut merged.resources.requests, &top.resources.requests),
        ] {
            if let Some(top) = top {
                inherit_keys(own.get_or_insert_default(), top);
            }
        }
        inherit_items(&mut merged.volumes, &top.volumes, |volume| &volume.name);
        inherit_items(&mut merged.volume_mounts, &top.volume_mounts, |mount| &mount.name);
        inherit_items(&mut merged.image_pull_secrets, &top.image_pull_secrets, |pull| &pull.name);
        keep_first(&mut merged.volumes, |volume| &volume.name);
        keep_first(&mut merged.image_pull_secrets, |pull| &pull.name);
        merged.tolerations.extend_from_slice(&top.tolerations);
        inherit(&mut merged.affinity, &top.affinity);
        inherit(&mut merged.security_context, &top.security_context);
        inherit(&mut merged.container_security_context, &top.container_security_context);
        inherit(&mut merged.service_account, &top.service_account);
        inherit(&mut merged.image_pull_policy, &top.image_pull_policy);
        merged
    }
}

fn inherit<T: Clone + Default + PartialEq>(own: &mut T, top: &T) {
    if *own == T::default() {
        own.clone_from(top);
    }
}

fn inherit_keys<V: Clone>(own: &mut BTreeMap<String, V>, top: &BTreeMap<String, V>) {
    for (key, value) in top {
        own.entry(key.clone()).or_insert_with(|| value.clone());
    }
}

/// One list may name a volume twice, as for mounts of two of its files.
fn inherit_items<T: Clone>(own: &mut Vec<T>, top: &[T], name: fn(&T) -> &String) {
    let inherited = top.iter().filter(|item| !own.iter().any(|own| name(own) == name(item)));
    own.append(&mut inherited.cloned().collect());
}

fn keep_first<T>(items: &mut Vec<T>, name: fn(&T) -> &String) {
    let mut seen = BTreeSet::new();
    items.retain(|item| seen.insert(name(item).clone()));
}

/// Reads the fields that a struct does not have itself. Unlike a plain `flatten`, this names the
/// field at fault and refuses one that is unknown.
pub(super) fn remainder<'de, D: Deserializer<'de>>(from: D) -> Result<Common, D::Error> {
    let mut fields = Map::deserialize(from)?;
    fields.retain(|_, value| !value.is_null());
    pintle_sdk::decode_value(&Value::Object(fields)).map_err(D::Error::custom)
}
