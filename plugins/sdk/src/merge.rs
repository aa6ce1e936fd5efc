//! JSON merge patches (RFC 7386): maps merge, null removes, and anything else replaces.

use serde_json::{Map, Value};

pub fn patch(target: &mut Value, changes: &Value) {
    let Value::Object(changes) = changes else {
        return target.clone_from(changes);
    };
    let mut members = match target.take() {
        Value::Object(members) => members,
        _ => Map::new(),
    };
    for (key, change) in changes {
        match change {
            Value::Null => drop(members.remove(key)),
            _ => patch(members.entry(key).or_insert(Value::Null), change),
        }
    }
    *target = Value::Object(members);
}

/// The patch that turns `old` into `new`, as for a status that must lose the fields it had.
pub fn diff(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else {
        return new.clone();
    };
    let gone =
        old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    let changed = changed
        .map(|(key, value)| (key.clone(), diff(old.get(key).unwrap_or(&Value::Null), value)));
    Value::Object(gone.chain(changed).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_diff_is_the_patch_that_makes_the_change() {
        for (mut old, changes, new) in [
            (json!({"a": 1, "b": 2}), json!({"a": null}), json!({"b": 2})),
            (json!({"a": {"b": 1}}), json!({"a": {"c": 2}}), json!({"a": {"b": 1, "c": 2}})),
            (json!({"a": [1, 2]}), json!({"a": [3]}), json!({"a": [3]})),
            (json!({"a": 1}), json!({"a": {"b": 2}}), json!({"a": {"b": 2}})),
        ] {
            assert_eq!(diff(&old, &new), changes);
            patch(&mut old, &changes);
            assert_eq!(old, new);
        }
    }
}
