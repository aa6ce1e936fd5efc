//! Who owns which field, as the `fieldsV1` trees of `managedFields`.
//!
//! An applier owns what its last body held. An updater owns what it changed. Whoever changes a
//! value takes it from the others, and a field that its last owner lets go is removed.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::schema::Schema;

pub struct Writer<'a> {
    pub manager: &'a str,
    /// Whether the write is to the status subresource.
    pub status: bool,
}

/// `live` with `body` applied by force. Neither holds `managedFields`, which are `entries`.
pub fn apply(
    schema: &Schema,
    live: &Value,
    body: &Value,
    writer: &Writer,
    entries: &mut Vec<Value>,
) -> Value {
    let mine = ownable(changes(schema, &Value::Null, body));
    let position = entry(entries, writer, "Apply", &body["apiVersion"]);
    let former = std::mem::replace(&mut entries[position]["fieldsV1"], mine);
    let mut merged = live.clone();
    merge(schema, &mut merged, body);
    let owners: Vec<&Value> = entries.iter().map(|entry| &entry["fieldsV1"]).collect();
    release(schema, &mut merged, &former, &owners);
    for (_, entry) in entries.iter_mut().enumerate().filter(|(i, _)| *i != position) {
        keep_unchanged(schema, &mut entry["fieldsV1"], live, &merged);
    }
    entries.retain(owns_something);
    merged
}

/// Notes in `entries` that `writer` turned `before` into `after`.
pub fn update(
    schema: &Schema,
    before: &Value,
    after: &Value,
    writer: &Writer,
    entries: &mut Vec<Value>,
) {
    for fields in entries.iter_mut().filter_map(|entry| entry.get_mut("fieldsV1")) {
        keep_unchanged(schema, fields, before, after);
    }
    let position = entry(entries, writer, "Update", &after["apiVersion"]);
    json_patch::merge(&mut entries[position]["fieldsV1"], &ownable(changes(schema, before, after)));
    entries.retain(owns_something);
}

fn entry(entries: &mut Vec<Value>, writer: &Writer, operation: &str, version: &Value) -> usize {
    let found = entries.iter().position(|entry| {
        entry["manager"] == writer.manager
            && entry["operation"] == operation
            && (entry["subresource"] == "status") == writer.status
    });
    found.unwrap_or_else(|| {
        let mut entry = json!({
            "manager": writer.manager, "operation": operation, "apiVersion": version,
            "fieldsType": "FieldsV1", "fieldsV1": {},
        });
        if writer.status {
            entry["subresource"] = "status".into();
        }
        entries.push(entry);
        entries.len() - 1
    })
}

fn owns_something(entry: &Value) -> bool {
    entry["fieldsV1"].as_object().is_some_and(|fields| !fields.is_empty())
}

/// The parts of `value` that can have owners of their own, by their names in `fieldsV1`.
fn parts<'a>(schema: &'a Schema, value: &'a Value) -> BTreeMap<String, (&'a Schema, &'a Value)> {
    match value {
        _ if !schema.is_granular(value) => BTreeMap::new(),
        Value::Object(map) => {
            map.iter().map(|(k, v)| (format!("f:{k}"), (schema.field(k), v))).collect()
        }
        Value::Array(items) => {
            items.iter().map(|v| (schema.key_of(v), (schema.item(), v))).collect()
        }
        _ => BTreeMap::new(),
    }
}

/// The fields of `after` that are new or different.
fn changes(schema: &Schema, before: &Value, after: &Value) -> Value {
    let old = parts(schema, before);
    let mut fields = Map::new();
    for (name, (schema, new)) in parts(schema, after) {
        let old = old.get(&name).map(|(_, old)| *old);
        if old == Some(new) {
            continue;
        }
        let mut below = changes(schema, old.unwrap_or(&Value::Null), new);
        let leaf = below == json!({});
        if leaf && schema.is_granular(new) && (old.is_some() || new.is_array()) {
            continue;
        }
        if !leaf && old.is_none() && name.starts_with("k:") {
            below["."] = json!({});
        }
        fields.insert(name, below);
    }
    fields.into()
}

/// Without an object's identity and what the server sets.
fn ownable(mut fields: Value) -> Value {
    if let Some(top) = fields.as_object_mut() {
        if let Some(Value::Object(metadata)) = top.get_mut("f:metadata") {
            let owned = ["f:labels", "f:annotations", "f:finalizers", "f:ownerReferences"];
            metadata.retain(|name, _| owned.contains(&name.as_str()));
        }
        top.retain(|name, below| match name.as_str() {
            "f:metadata" => *below != json!({}),
            name => !matches!(name, "f:apiVersion" | "f:kind"),
        });
    }
    fields
}

fn merge(schema: &Schema, live: &mut Value, body: &Value) {
    match (live, body) {
        (live, _) if !schema.is_granular(body) => *live = body.clone(),
        (Value::Object(live), Value::Object(body)) => {
            for (name, member) in body {
                merge(schema.field(name), live.entry(name).or_insert(Value::Null), member);
            }
        }
        (Value::Array(live), Value::Array(body)) => {
            // The body's items take the places of their live forms, in the body's order.
            let keys: Vec<String> = live.iter().map(|item| schema.key_of(item)).collect();
            let (mut places, mut merged) = (Vec::new(), Vec::new());
            for item in body {
                let key = schema.key_of(item);
                let place = keys.iter().position(|live| *live == key).unwrap_or_else(|| {
                    live.push(Value::Null);
                    live.len() - 1
                });
                let mut value = live[place].take();
                merge(schema.item(), &mut value, item);
                places.push(place);
                merged.push(value);
            }
            places.sort_unstable();
            places.into_iter().zip(merged).for_each(|(place, value)| live[place] = value);
        }
        (live, _) => *live = body.clone(),
    }
}

/// Removes from `value` what is in `former` and has none of `owners`.
fn release(schema: &Schema, value: &mut Value, former: &Value, owners: &[&Value]) {
    let stays = |name: String, schema: &Schema, part: &mut Value| {
        let Some(former) = former.get(&name) else { return true };
        let owners: Vec<&Value> = owners.iter().filter_map(|fields| fields.get(&name)).collect();
        release(schema, part, former, &owners);
        let emptied = part.as_object().is_none_or(Map::is_empty)
            && part.as_array().is_none_or(|items| items.is_empty() || *former == json!({}));
        // An item goes with its last owner, whatever others have added within it.
        let item = former.get(".").is_some() && name.starts_with("k:");
        match item {
            true => owners.iter().any(|fields| fields.get(".").is_some()),
            false => !owners.is_empty() || (schema.is_granular(part) && !emptied),
        }
    };
    match value {
        _ if !schema.is_granular(value) => {}
        Value::Object(map) => map.retain(|k, v| stays(format!("f:{k}"), schema.field(k), v)),
        Value::Array(items) => items.retain_mut(|v| stays(schema.key_of(v), schema.item(), v)),
        _ => {}
    }
}

/// Takes from `fields` those that changed or went.
fn keep_unchanged(schema: &Schema, fields: &mut Value, before: &Value, after: &Value) {
    let Some(fields) = fields.as_object_mut().filter(|_| before != after) else { return };
    let (old, new) = (parts(schema, before), parts(schema, after));
    fields.retain(|name, below| match (old.get(name), new.get(name)) {
        (Some((_, old)), Some((_, new))) if old == new => true,
        (Some((_, old)), Some((schema, new))) if schema.is_granular(new) => {
            let leaf = *below == json!({});
            keep_unchanged(schema, below, old, new);
            leaf || *below != json!({})
        }
        _ => name == ".",
    });
}
