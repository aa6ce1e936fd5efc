//! The fields in which two objects differ, with no Secret's value among them.

use std::collections::BTreeSet;

use pintle_model::json;
use pintle_model::mask::{MASKED, Mask};
use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Debug, PartialEq, Serialize)]
pub struct Field {
    /// Such as `spec.containers[name=web].image`.
    pub path: String,
    /// Null where the field is absent.
    pub old: Value,
    pub new: Value,
}

pub(super) fn diff(old: &Value, new: &Value) -> Vec<Field> {
    let mut fields = Vec::new();
    walk("", old, new, &mut fields);
    fields
}

fn walk(path: &str, old: &Value, new: &Value, fields: &mut Vec<Field>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(a), Value::Object(b)) => {
            for key in a.keys().chain(b.keys()).collect::<BTreeSet<_>>() {
                let plain = !key.is_empty()
                    && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
                let path = match plain {
                    true if path.is_empty() => key.clone(),
                    true => format!("{path}.{key}"),
                    false => format!("{path}[{}]", Value::from(&**key)),
                };
                walk(&path, &old[key], &new[key], fields);
            }
        }
        (Value::Array(a), Value::Array(b)) => match (names(a), names(b)) {
            // Where the order changes, which restarts Pods too, the lists are shown by position.
            (Some(x), Some(y))
                if x.iter()
                    .filter(|it| y.contains(it))
                    .eq(y.iter().filter(|it| x.contains(it))) =>
            {
                for name in x.iter().chain(y.iter().filter(|name| !x.contains(name))) {
                    walk(
                        &format!("{path}[name={name}]"),
                        named(old, name),
                        named(new, name),
                        fields,
                    );
                }
            }
            _ if a.len() == b.len() => {
                (0..a.len()).for_each(|i| walk(&format!("{path}[{i}]"), &a[i], &b[i], fields))
            }
            _ => fields.push(Field { path: path.into(), old: old.clone(), new: new.clone() }),
        },
        _ => fields.push(Field { path: path.into(), old: old.clone(), new: new.clone() }),
    }
}

/// The names of a list's items, if each has one of its own.
fn names(items: &[Value]) -> Option<Vec<&str>> {
    let names: Vec<_> = items.iter().map(|item| item["name"].as_str()).collect::<Option<_>>()?;
    (names.iter().collect::<BTreeSet<_>>().len() == names.len()).then_some(names)
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    json::items(list).find(|item| item["name"] == name).unwrap_or(&Value::Null)
}

/// As much of `live` as `wanted` speaks of: without the server's defaults and others' fields.
pub(super) fn project(live: &Value, wanted: &Value) -> Value {
    match (live, wanted) {
        (Value::Null, _) if json::is_blank(wanted) => wanted.clone(),
        (Value::Object(_), Value::Object(map)) => {
            let members =
                map.iter().map(|(key, wanted)| (key.clone(), project(&live[key], wanted)));
            Value::Object(members.filter(|(_, value)| !value.is_null()).collect())
        }
        (Value::Array(a), Value::Array(b)) if names(a).is_some() && names(b).is_some() => {
            let items =
                b.iter().map(|wanted| project(named(live, json::text(&wanted["name"])), wanted));
            items.filter(|item| !item.is_null()).collect()
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).map(|(a, b)| project(a, b)).collect()
        }
        _ => live.clone(),
    }
}

impl Field {
    /// In a Secret, no value of the data is shown, whether or not the mask knows it. Nor is an
    /// annotation, as kubectl keeps a copy of the data in one.
    pub(super) fn masked(self, mask: &Mask, in_secret: bool) -> Self {
        let hidden = in_secret
            && ["data", "stringData", "metadata.annotations"]
                .iter()
                .any(|it| self.path.starts_with(it));
        let [old, new] = [self.old, self.new].map(|value| masked(value, mask, hidden));
        Self { path: mask.apply(&self.path), old, new }
    }
}

fn masked(value: Value, mask: &Mask, hidden: bool) -> Value {
    match value {
        Value::Null => value,
        Value::Array(items) => items.into_iter().map(|item| masked(item, mask, hidden)).collect(),
        Value::Object(map) => {
            let members =
                map.into_iter().map(|(key, value)| (mask.apply(&key), masked(value, mask, hidden)));
            members.collect::<Map<_, _>>().into()
        }
        _ if hidden => MASKED.into(),
        Value::String(text) => mask.apply(&text).into(),
        other if mask.apply(&other.to_string()).contains(MASKED) => MASKED.into(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_the_fields_that_differ() {
        let env = |names: &[&str]| json!({"env": names.iter().map(|name| json!({"name": name})).collect::<Vec<_>>()});
        for (old, new, paths) in [
            (
                json!({"a": {"b": 1, "c": 2}}),
                json!({"a": {"b": 1, "d.e": 2}}),
                &["a.c", "a[\"d.e\"]"][..],
            ),
            (env(&["A", "C"]), env(&["A", "B", "C"]), &["env[name=B]"]),
            (env(&["A", "B"]), env(&["B", "A"]), &["env[0].name", "env[1].name"]),
            (json!({"args": ["a"]}), json!({"args": ["a", "b"]}), &["args"]),
        ] {
            assert_eq!(diff(&old, &new).iter().map(|field| &field.path).collect::<Vec<_>>(), paths);
        }
    }

    #[test]
    fn defaults_are_no_difference() {
        let live = json!({"ports": [{"name": "other"}, {"name": "web", "port": 80, "protocol": "TCP"}], "type": "ClusterIP"});
        let wanted = json!({"ports": [{"name": "web", "port": 80}], "paused": false});
        assert_eq!(project(&live, &wanted), wanted);
    }

    #[test]
    fn shows_no_value_of_a_secret() {
        let mut mask = Mask::default();
        mask.add(json!({"stringData": {"a": "hunter22", "pin": "4711"}}).to_string().into());
        let shown =
            |new: Value, in_secret| diff(&json!({}), &new).remove(0).masked(&mask, in_secret).new;
        assert_eq!(shown(json!({"data": {"b": "dW5rbm93bg=="}}), true), json!({"b": MASKED}));
        assert_eq!(
            shown(json!({"data": {"url": "x:hunter22@y", "pin": 4711}}), false),
            json!({"url": "x:[masked]@y", "pin": MASKED})
        );
    }
}
