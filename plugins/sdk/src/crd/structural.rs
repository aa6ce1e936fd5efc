//! Rewrites a JSON Schema as the structural schema that a CRD needs: no references or unions, and a
//! type at every node. Where that loses precision the result accepts more, never less, and the
//! plugin's own types refuse the rest.

use serde_json::{Map, Value, json};

type Node = Map<String, Value>;

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const COPIED: [&str; 11] = [
    "required",
    "pattern",
    "minimum",
    "maximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
];

pub(super) fn convert(root: &Value) -> Value {
    Converter { root, open: vec!["#"] }.node(root)
}

struct Converter<'a> {
    root: &'a Value,
    /// The references being expanded, outermost first.
    open: Vec<&'a str>,
}

impl<'a> Converter<'a> {
    fn node(&mut self, schema: &'a Value) -> Value {
        let mut node = self.parts(schema);
        let closed = node.get("additionalProperties") == Some(&Value::Bool(false));
        // Named fields cannot stand beside a schema for the others.
        let mixed = node.contains_key("properties") && node.contains_key("additionalProperties");
        if closed || mixed {
            node.remove("additionalProperties");
        }
        let shaped = node.contains_key("properties") || node.contains_key("additionalProperties");
        let free = match node.get("type").and_then(Value::as_str) {
            Some("object") => !closed && (mixed || !shaped),
            Some("array") => {
                node.entry("items").or_insert_with(|| json!({PRESERVE: true}));
                false
            }
            Some(_) => false,
            None => !node.contains_key(INT_OR_STRING),
        };
        if free {
            node.insert(PRESERVE.into(), true.into());
        }
        node.into()
    }

    /// What the schema says, with references and unions resolved.
    fn parts(&mut self, schema: &'a Value) -> Node {
        let mut node = Node::new();
        if let Some(reference) = schema["$ref"].as_str().filter(|name| !self.open.contains(name)) {
            let target = self.root.pointer(reference.trim_start_matches('#'));
            self.open.push(reference);
            node = self.parts(target.unwrap_or(&Value::Null));
            self.open.pop();
        }
        for part in list(&schema["allOf"]) {
            absorb(&mut node, self.parts(part));
        }
        for key in ["anyOf", "oneOf"] {
            let variants = list(&schema[key]).iter().filter(|variant| variant["type"] != "null");
            let variants: Vec<Node> = variants.map(|variant| self.parts(variant)).collect();
            absorb(&mut node, variants.into_iter().reduce(either).unwrap_or_default());
        }
        absorb(&mut node, self.keywords(schema));
        node
    }

    fn keywords(&mut self, schema: &'a Value) -> Node {
        let built_in = self.open.iter().any(|reference| reference.contains("/io.k8s."));
        let mut node = Node::new();
        for (key, value) in schema.as_object().into_iter().flatten() {
            let (key, value) = match (key.as_str(), value) {
                ("type", Value::Array(types)) => {
                    let types = types.iter().filter(|name| *name != "null");
                    let types = types.map(|name| Node::from_iter([("type".into(), name.clone())]));
                    node.extend(types.reduce(either).unwrap_or_default());
                    continue;
                }
                ("type", name) if name != "null" => ("type", name.clone()),
                ("properties", Value::Object(fields)) => {
                    let fields =
                        fields.iter().map(|(name, field)| (name.clone(), self.node(field)));
                    ("properties", Value::Object(fields.collect()))
                }
                ("additionalProperties", Value::Bool(true)) => (PRESERVE, true.into()),
                ("additionalProperties", Value::Bool(false)) => (key.as_str(), false.into()),
                (key @ ("additionalProperties" | "items"), inner) => (key, self.node(inner)),
                ("const", only) => ("enum", json!([only])),
                ("enum", all) => {
                    ("enum", list(all).iter().filter(|v| !v.is_null()).cloned().collect())
                }
                ("format", Value::String(format))
                    if ["int32", "int64", "byte", "date", "date-time"]
                        .contains(&format.as_str()) =>
                {
                    ("format", value.clone())
                }
                ("description", text) if !built_in => ("description", text.clone()),
                ("x-server-default", default) => ("default", default.clone()),
                (key, value) if COPIED.contains(&key) || key.starts_with("x-kubernetes-") => {
                    (key, value.clone())
                }
                _ => continue,
            };
            node.insert(key.into(), value);
        }
        // A map with numbers as keys is closed but for a pattern, which a CRD cannot say.
        if schema.get("patternProperties").is_some() {
            node.remove("additionalProperties");
        }
        node
    }
}

/// Adds to `node` what another schema says about the same value.
fn absorb(node: &mut Node, other: Node) {
    for (key, value) in other {
        match (key.as_str(), node.get_mut(&key), value) {
            ("properties", Some(Value::Object(ours)), Value::Object(theirs)) => ours.extend(theirs),
            ("required", Some(Value::Array(ours)), Value::Array(theirs)) => ours.extend(theirs),
            (.., value) => drop(node.insert(key, value)),
        }
    }
}

/// A schema that accepts whatever either of two does.
fn either(one: Node, mut other: Node) -> Node {
    let scalar = |node: &Node| {
        node.contains_key(INT_OR_STRING)
            || node.get("type").is_some_and(|name| name == "integer" || name == "string")
    };
    if one.get("type") != other.get("type") {
        let key = if scalar(&one) && scalar(&other) { INT_OR_STRING } else { PRESERVE };
        return Node::from_iter([(key.into(), true.into())]);
    }
    let mut both = Node::new();
    for (key, ours) in one {
        let value = match (key.as_str(), ours, other.remove(&key)) {
            (_, ours, Some(theirs)) if ours == theirs => ours,
            ("enum", Value::Array(ours), Some(Value::Array(theirs))) => {
                [ours, theirs].concat().into()
            }
            ("properties", Value::Object(mut ours), Some(Value::Object(theirs))) => {
                for (name, field) in theirs {
                    let field = match (ours.remove(&name), field) {
                        (Some(Value::Object(ours)), Value::Object(theirs)) => {
                            either(ours, theirs).into()
                        }
                        (_, field) => field,
                    };
                    ours.insert(name, field);
                }
                ours.into()
            }
            ("items", ..) => json!({PRESERVE: true}),
            ("properties" | PRESERVE, ours, _) => ours,
            _ => continue,
        };
        both.insert(key, value);
    }
    both.extend(other.into_iter().filter(|(key, _)| key == "properties" || key == PRESERVE));
    both
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
#[allow(dead_code)]
mod tests {
    use std::collections::BTreeMap;

    use k8s_openapi::api::core::v1::LocalObjectReference;
    use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
    use schemars::JsonSchema;

    use super::*;

    fn of<T: JsonSchema>() -> Value {
        convert(schemars::schema_for!(T).as_value())
    }

    #[derive(JsonSchema)]
    enum Size {
        /// One replica.
        Small,
        Large,
    }

    #[derive(JsonSchema)]
    #[serde(untagged)]
    enum Port {
        Number(u16),
        Name(String),
    }

    #[derive(JsonSchema)]
    #[serde(tag = "type")]
    enum Store {
        Disk { size: i32 },
        Bucket { name: String },
    }

    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Tree {
        children: Vec<Tree>,
    }

    #[test]
    fn every_shape_becomes_structural() {
        let text = json!({"type": "string"});
        let free = json!({PRESERVE: true});
        for (schema, expected) in [
            (of::<Option<String>>(), text.clone()),
            (of::<Value>(), free.clone()),
            (of::<Option<Size>>(), json!({"type": "string", "enum": ["Large", "Small"]})),
            (of::<Option<IntOrString>>(), json!({INT_OR_STRING: true})),
            (of::<Port>(), json!({INT_OR_STRING: true})),
            (of::<BTreeMap<String, Value>>(), json!({"type": "object", PRESERVE: true})),
            (
                of::<BTreeMap<String, String>>(),
                json!({"type": "object", "additionalProperties": text}),
            ),
            (
                of::<Tree>()["properties"].take(),
                json!({"children": {"type": "array", "items": free}}),
            ),
            (
                of::<Vec<LocalObjectReference>>()["items"]["properties"].take(),
                json!({"name": text}),
            ),
            (
                of::<Store>(),
                json!({"type": "object", "properties": {
                    "type": {"type": "string", "enum": ["Disk", "Bucket"]},
                    "size": {"type": "integer", "format": "int32"},
                    "name": text,
                }}),
            ),
        ] {
            assert_eq!(schema, expected);
        }
    }
}
