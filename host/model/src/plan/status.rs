//! The patch of a parent's status.

use serde_json::{Value, json};

use super::intent::Intent;
use super::parent::Parent;
use crate::json;

/// None if the status is as wanted.
pub(super) fn patch(parent: &Parent, intent: &Intent) -> Option<Value> {
    let old = if parent.status.is_object() { parent.status.clone() } else { json!({}) };
    let mut new = old.clone();
    for patch in &intent.status {
        json_patch::merge(&mut new, patch);
    }
    // A merge leaves the nulls within a list's items, and the server drops them.
    json::drop_members(&mut new, Value::is_null);
    (new != old && !intent.status.is_empty()).then(|| json::merge_diff(&old, &new))
}

/// Fits a patch to a kind with no status subresource, where the write itself raises the
/// generation. A status that told of the one before would be rewritten for ever.
pub fn for_next_generation(patch: &mut Value, generation: u64) {
    match patch {
        Value::Array(items) => items.iter_mut().for_each(|it| for_next_generation(it, generation)),
        Value::Object(map) => {
            for (name, value) in map {
                match name == "observedGeneration" && *value == generation {
                    true => *value = (generation + 1).into(),
                    false => for_next_generation(value, generation),
                }
            }
        }
        _ => {}
    }
}
