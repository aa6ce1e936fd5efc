//! Small operations on JSON values.

mod index;

pub use index::{Index, Raw};
use serde::Serialize;
use serde_json::{Map, Value};

/// The items of an array; none if it is anything else.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

/// The members of an object; none if it is anything else.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> + Clone {
    value.as_object().into_iter().flatten()
}

pub fn strings(value: &Value) -> impl Iterator<Item = &str> + Clone {
    items(value).filter_map(Value::as_str)
}

/// A string's text; empty if it is anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Whether it is null or its type's zero value.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(value) => !value,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
    }
}

/// Removes, at every depth and innermost first, the members that `unwanted` picks.
pub fn drop_members(value: &mut Value, unwanted: fn(&Value) -> bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| drop_members(item, unwanted)),
        Value::Object(map) => map.retain(|_, member| {
            drop_members(member, unwanted);
            !unwanted(member)
        }),
        _ => {}
    }
}

/// The merge patch that turns `from` into `to`.
pub fn merge_diff(from: &Value, to: &Value) -> Value {
    let (Value::Object(from), Value::Object(to)) = (from, to) else { return to.clone() };
    let removed =
        from.keys().filter(|key| !to.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = to.iter().filter(|(key, value)| from.get(*key) != Some(value));
    let changed = changed.map(|(key, value)| {
        (key.clone(), merge_diff(from.get(key).unwrap_or(&Value::Null), value))
    });
    Value::Object(removed.chain(changed).collect())
}

/// Copies what lies at a JSON pointer to the same place in `to`. A pointer that runs into a list
/// takes the whole list.
pub fn copy_at(mut from: Raw, pointer: &str, to: &mut Value) -> serde_json::Result<()> {
    let mut path = Vec::new();
    for token in pointer.split('/').skip(1) {
        if from.is_array() {
            break;
        }
        let key = token.replace("~1", "/").replace("~0", "~");
        from = from.get(&key);
        if !from.exists() {
            return Ok(());
        }
        path.push(key);
    }
    let part = serde_json::from_str(from.json())?;
    *path.into_iter().fold(to, |to, key| object(to).entry(key).or_insert(Value::Null)) = part;
    Ok(())
}

/// The value as an object, which it becomes if it is anything else.
pub fn object(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(map) => map,
        other => {
            *other = Value::Object(Map::new());
            object(other)
        }
    }
}

/// The member `key` as an object, which is made if need be.
pub fn member<'a>(map: &'a mut Map<String, Value>, key: &str) -> &'a mut Map<String, Value> {
    object(map.entry(key).or_insert(Value::Null))
}

/// The body of a server-side apply. The server reads it as YAML, which refuses or rewrites some
/// characters that JSON leaves raw.
pub fn apply_body(value: &impl Serialize) -> Vec<u8> {
    let text = serde_json::to_string(value).unwrap_or_default();
    let special = |c: char| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    if text.bytes().all(|byte| byte < 0x7f) {
        return text.into_bytes();
    }
    let escape = |c: char| if special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    text.chars().map(escape).collect::<String>().into_bytes()
}

/// At most `bytes` of the text, ending in an ellipsis if it was cut.
pub fn shorten(text: &str, bytes: usize) -> String {
    match text.len() <= bytes {
        true => text.to_owned(),
        false => format!("{}…", &text[..text.floor_char_boundary(bytes.saturating_sub(3))]),
    }
}
