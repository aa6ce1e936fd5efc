//! A merge in the manner of Kubernetes' strategic one, for objects whose schema is not at hand.

use anyhow::ensure;
use serde_json::{Map, Value};

use crate::json;

pub(super) fn strategic(object: &mut Value, patch: &Map<String, Value>) {
    let object = json::object(object);
    for (field, value) in patch {
        match (object.entry(field).or_insert(Value::Null), value) {
            (_, Value::Null) => _ = object.remove(field),
            (old, Value::Object(patch)) => strategic(old, patch),
            (Value::Array(old), Value::Array(new)) => merge_list(field, old, new),
            (old, new) => *old = new.clone(),
        }
    }
}

/// Refuses the directives of a real strategic merge, which would be written as fields.
pub(super) fn check(patch: &Map<String, Value>) -> anyhow::Result<()> {
    for (field, value) in patch {
        ensure!(!field.starts_with('$'), "{field} is not supported; use jsonPatch");
        json::items(value).chain([value]).filter_map(Value::as_object).try_for_each(check)?;
    }
    Ok(())
}

fn merge_list(field: &str, old: &mut Vec<Value>, new: &[Value]) {
    // Kubernetes would replace them, and so drop those that a parent has asked for.
    if field == "tolerations" {
        old.retain(|toleration| !new.contains(toleration));
        return old.extend_from_slice(new);
    }
    let Some(key) = keys_of(field).iter().find(|key| new.iter().all(|it| !it[key].is_null()))
    else {
        return *old = new.to_vec();
    };
    for item in new {
        match (old.iter_mut().find(|old| old[key] == item[key]), item.as_object()) {
            (Some(old), Some(patch)) => strategic(old, patch),
            _ => old.push(item.clone()),
        }
    }
}

/// The fields by which the items of such a list can be told apart, the best first.
fn keys_of(list: &str) -> &'static [&'static str] {
    match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" => &["name"],
        "volumeMounts" => &["mountPath"],
        "ports" => &["containerPort", "port", "name"],
        "hostAliases" => &["ip"],
        "topologySpreadConstraints" => &["topologyKey"],
        _ => &[],
    }
}
