//! Takes a child's fields back when the record of who holds them was lost.
//!
//! A restore makes the object anew, so its tool holds every field. An object with no
//! `managedFields` gets the manager `before-first-apply` instead. While such an *heir* holds a
//! field, no apply of ours removes it. It is known by holding our owner label.

use serde_json::{Value, json};

use super::fields::is_apply_by;
use crate::json::{self, text};
use crate::marks::{APPLIED_ANNOTATION, OWNER_LABEL};

/// Whether one of our children has lost the record of our fields.
pub(super) fn is_restored(live: &Value, manager: &str) -> bool {
    !knows_our_fields(live, manager) || entries(live).any(|entry| is_heir(entry, manager))
}

/// Whether our entry is that of a whole apply, and so tells our fields from other people's.
pub(super) fn knows_our_fields(live: &Value, manager: &str) -> bool {
    entries(live)
        .any(|entry| is_apply_by(entry, manager) && holds(entry, "annotations", APPLIED_ANNOTATION))
}

pub(super) fn is_heir(entry: &Value, manager: &str) -> bool {
    !is_apply_by(entry, manager)
        && text(&entry["subresource"]).is_empty()
        && holds(entry, "labels", OWNER_LABEL)
}

/// The merge patch that leaves our fields to us alone, once we have applied them. What only an
/// heir held stays in the object.
pub fn without_heirs(live: &Value, manager: &str) -> Option<Value> {
    let (heirs, kept): (Vec<_>, Vec<_>) = entries(live).partition(|it| is_heir(it, manager));
    (!heirs.is_empty()).then(|| json!({"metadata": {"managedFields": kept}}))
}

pub(super) fn entries(live: &Value) -> impl Iterator<Item = &Value> {
    json::items(&live["metadata"]["managedFields"])
}

fn holds(entry: &Value, map: &str, key: &str) -> bool {
    !entry["fieldsV1"]["f:metadata"][format!("f:{map}")][format!("f:{key}")].is_null()
}
