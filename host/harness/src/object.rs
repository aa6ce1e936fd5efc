//! Small readers and editors of objects as JSON. None of them minds a value of the wrong type.

use base64::prelude::*;
pub use pintle_model::json::{members, text};
pub use pintle_model::key::group_of as group;
use serde_json::{Map, Value};

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Removes a member and returns it.
pub fn take(value: &mut Value, name: &str) -> Value {
    value.as_object_mut().and_then(|map| map.remove(name)).unwrap_or_default()
}

/// The value at a path such as `spec.ports[0].name` or `data.tls.crt`.
pub fn field<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let path = path.strip_prefix('.').unwrap_or(path);
    match value {
        _ if path.is_empty() => Some(value).filter(|value| !value.is_null()),
        Value::Array(items) => {
            let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
            field(items.get(index.parse::<usize>().ok()?)?, rest)
        }
        _ => members(value).find_map(|(name, member)| {
            let rest = path.strip_prefix(name.as_str())?;
            (rest.is_empty() || rest.starts_with(['.', '['])).then(|| field(member, rest))?
        }),
    }
}

/// Whether this member of `metadata` is the API server's to set.
pub fn is_server_set(name: &str) -> bool {
    matches!(name, "uid" | "resourceVersion" | "generation" | "managedFields" | "selfLink")
        || matches!(name, "creationTimestamp" | "deletionTimestamp" | "deletionGracePeriodSeconds")
}

pub fn drop_server_set(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|name, _| !is_server_set(name));
    }
}

/// Removes the host's labels and annotations.
pub fn drop_marks(object: &mut Value) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else { return };
    metadata.retain(|name, member| match (name.as_str(), member) {
        ("labels" | "annotations", Value::Object(marks)) => {
            marks.retain(|key, _| !key.starts_with("pintle.dev/"));
            !marks.is_empty()
        }
        _ => true,
    });
}

pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, member| !member.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// An object is copied many times on its way through a run, and a small map takes 700 bytes. A CRD
/// that fills the 1.5 MiB that etcd allows an object has fewer.
const MAX_MAPS: usize = 60_000;

/// Refuses an object that would take memory out of all proportion to its text.
pub fn check_size(object: &Value) -> Result<(), String> {
    fn maps(value: &Value) -> usize {
        let parts = members(value).map(|(_, member)| member).chain(items(value));
        usize::from(members(value).next().is_some()) + parts.map(maps).sum::<usize>()
    }
    match maps(object) <= MAX_MAPS {
        true => Ok(()),
        false => Err(format!("more than {MAX_MAPS} maps in one object")),
    }
}

pub fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

pub fn is_ready(pod: &Value) -> bool {
    let mut conditions = items(&pod["status"]["conditions"]).iter();
    !is_terminating(pod) && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

/// An empty label selector takes every object, and an absent one takes none.
pub fn selects(selector: &Value, object: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    let holds = |it: &Value| {
        let label = &labels[text(&it["key"])];
        match text(&it["operator"]) {
            "In" => items(&it["values"]).contains(label),
            "NotIn" => !items(&it["values"]).contains(label),
            operator => label.is_string() == (operator == "Exists"),
        }
    };
    selector.is_object()
        && members(&selector["matchLabels"]).all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).iter().all(holds)
}

pub fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

/// Moves a Secret's `stringData` into its `data`.
pub fn fold_string_data(secret: &mut Value) {
    let Value::Object(strings) = take(secret, "stringData") else { return };
    let encode = |(key, value): (String, Value)| match value {
        Value::String(text) => (key, BASE64_STANDARD.encode(text).into()),
        other => (key, other),
    };
    let data: Value = strings.into_iter().map(encode).collect();
    if let Some(secret) = secret.as_object_mut() {
        let all = members(secret.get("data").unwrap_or(&Value::Null)).chain(members(&data));
        let all = all.map(|(key, value)| (key.clone(), value.clone())).collect();
        secret.insert("data".into(), all);
    }
}

/// Those of a Secret's values that are text, decoded.
pub fn string_data(secret: &Value) -> Map<String, Value> {
    let decode = |(key, value): (&String, &Value)| {
        let text = String::from_utf8(BASE64_STANDARD.decode(text(value)).ok()?).ok()?;
        Some((key.clone(), text.into()))
    };
    members(&secret["data"]).filter_map(decode).collect()
}

/// A Secret with `stringData` in place of those values that are text. Anything else stays as it is.
pub fn spell_out(object: &mut Value) {
    let strings = if is_secret(object) { string_data(object) } else { return };
    let Value::Object(mut binary) = take(object, "data") else { return };
    binary.retain(|key, _| !strings.contains_key(key));
    for (name, values) in [("data", binary), ("stringData", strings)] {
        if !values.is_empty() {
            object[name] = values.into();
        }
    }
}

/// The fields in which two values differ, with null for absence.
pub fn differences<'a>(old: &'a Value, new: &'a Value) -> Vec<(String, &'a Value, &'a Value)> {
    let below = |step: String, old, new| {
        differences(old, new)
            .into_iter()
            .map(move |(path, old, new)| (join(&step, &path), old, new))
    };
    match (old, new) {
        _ if old == new => Vec::new(),
        (Value::Object(a), Value::Object(b)) => {
            let names: std::collections::BTreeSet<&String> = a.keys().chain(b.keys()).collect();
            names.into_iter().flat_map(|name| below(name.clone(), &old[name], &new[name])).collect()
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => a
            .iter()
            .zip(b)
            .enumerate()
            .flat_map(|(i, (a, b))| below(format!("[{i}]"), a, b))
            .collect(),
        _ => vec![(String::new(), old, new)],
    }
}

pub fn join(path: &str, step: &str) -> String {
    let dot = if path.is_empty() || step.is_empty() || step.starts_with('[') { "" } else { "." };
    format!("{path}{dot}{step}")
}
