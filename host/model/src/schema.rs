//! What the API server drops from an object under a CustomResourceDefinition's schema.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::json::{self, text};

/// The name and schema of each version that is served.
pub fn served(crd: &Value) -> impl Iterator<Item = (&str, &Value)> {
    versions(crd, "served")
}

/// The name and schema of the version in which objects are stored.
pub fn storage(crd: &Value) -> Option<(&str, &Value)> {
    versions(crd, "storage").next()
}

fn versions<'a>(crd: &'a Value, flag: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let versions = json::items(&crd["spec"]["versions"]).filter(move |it| it[flag] == true);
    versions.map(|version| (text(&version["name"]), &version["schema"]["openAPIV3Schema"]))
}

/// The fields of the schema `wanted` that `other` has no room for.
pub fn lacking(wanted: &Value, other: &Value) -> BTreeSet<String> {
    fn walk(path: &str, wanted: &Value, other: &Value, found: &mut BTreeSet<String>) {
        for (name, wanted) in json::members(&wanted["properties"]) {
            visit(path, name, other, found, |path, other, found| walk(path, wanted, other, found));
        }
        for inner in ["items", "additionalProperties"] {
            if wanted[inner].is_object() && other[inner].is_object() {
                walk(&format!("{path}[*]"), &wanted[inner], &other[inner], found);
            }
        }
    }

    let mut found = BTreeSet::new();
    walk("", wanted, other, &mut found);
    found
}

/// The fields of an object that a schema has no room for.
pub fn pruned(object: &Value, schema: &Value) -> BTreeSet<String> {
    fn walk(path: &str, value: &Value, schema: &Value, found: &mut BTreeSet<String>) {
        for (name, value) in json::members(value) {
            visit(path, name, schema, found, |path, schema, found| {
                walk(path, value, schema, found)
            });
        }
        for item in json::items(value).filter(|_| schema["items"].is_object()) {
            walk(&format!("{path}[*]"), item, &schema["items"], found);
        }
    }

    let mut found = BTreeSet::new();
    walk("", object, schema, &mut found);
    found
}

/// Notes a map's field if the schema would drop it, and else goes into it.
fn visit(
    path: &str,
    name: &str,
    schema: &Value,
    found: &mut BTreeSet<String>,
    enter: impl FnOnce(&str, &Value, &mut BTreeSet<String>),
) {
    let is_resource = path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
    if is_resource && ["apiVersion", "kind", "metadata"].contains(&name) {
        return;
    }
    let path = if path.is_empty() { name.into() } else { format!("{path}.{name}") };
    let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true
        || schema["additionalProperties"] == true;
    match [&schema["properties"][name], &schema["additionalProperties"]]
        .into_iter()
        .find(|it| it.is_object())
    {
        Some(schema) => enter(&path, schema, found),
        None if is_open => {}
        None => _ = found.insert(path),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_what_a_schema_has_no_room_for() {
        let spec = |spec: Value| json!({"properties": {"spec": spec}});
        let ports = |fields: Value| {
            spec(json!({"properties": {"ports": {"items": {"properties": fields}}}}))
        };
        let wanted = ports(json!({"name": {}, "tls": {}}));
        let object = json!({"kind": "Site", "metadata": {"name": "a"}, "spec": {"ports": [{"name": "a"}, {"tls": true}]}});
        for (schema, expected) in [
            (wanted.clone(), None),
            (spec(json!({"x-kubernetes-preserve-unknown-fields": true})), None),
            (ports(json!({"name": {}})), Some("spec.ports[*].tls")),
            (spec(json!({"type": "object"})), Some("spec.ports")),
        ] {
            assert_eq!(Vec::from_iter(lacking(&wanted, &schema)), Vec::from_iter(expected));
            assert_eq!(Vec::from_iter(pruned(&object, &schema)), Vec::from_iter(expected));
        }
    }
}
