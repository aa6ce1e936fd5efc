//! Takes unset members out of JSON, at every depth. An absent `Option` serialises as null.

use serde_json::Value;

/// Less the members of maps that are null. A list keeps all its items.
pub fn nulls(value: Value) -> Value {
    members(value, Value::is_null)
}

/// Less the members of maps that are `unset`. A list keeps all its items.
pub fn members(value: Value, unset: fn(&Value) -> bool) -> Value {
    match value {
        Value::Object(mut map) => {
            map.retain(|_, member| !unset(member));
            map.values_mut().for_each(|member| *member = members(member.take(), unset));
            Value::Object(map)
        }
        Value::Array(items) => items.into_iter().map(|item| members(item, unset)).collect(),
        scalar => scalar,
    }
}

/// Less nulls, and the lists and maps that are then empty, as a client in Go would omit them.
pub fn empties(mut value: Value) -> Value {
    fn is_kept(value: &mut Value) -> bool {
        match value {
            Value::Null => false,
            Value::Array(items) => {
                items.retain_mut(is_kept);
                !items.is_empty()
            }
            Value::Object(members) => {
                members.retain(|_, member| is_kept(member));
                !members.is_empty()
            }
            _ => true,
        }
    }
    is_kept(&mut value);
    value
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_takes_out_only_what_it_names() {
        let value = || json!({"a": null, "b": [null, {"c": null}], "d": "", "e": 0});
        assert_eq!(nulls(value()), json!({"b": [null, {}], "d": "", "e": 0}));
        assert_eq!(members(value(), |it| it == "" || it.is_array()), json!({"a": null, "e": 0}));
        assert_eq!(empties(value()), json!({"d": "", "e": 0}));
    }
}
