//! Leaves a parent and its children to another operator.
//!
//! Invariant: only the host's own marks change, and none stays by which it would delete anything.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Action, Author, LiveState, Step, guard};
use crate::entry::Entry;
use crate::key::Key;
use crate::marks::{
    APPLIED_ANNOTATION, CONTESTED_ANNOTATION, HIDDEN, Note, OWNER_LABEL, RETAIN_LABEL,
};

pub(super) fn children(Author { parent, .. }: Author, state: &LiveState) -> Vec<Step> {
    // An object may be watched at two versions.
    let mut seen = BTreeSet::new();
    let children = state.tied.iter().filter(|(key, entry)| {
        entry.owner() == Some(parent.owner_id) && !entry.terminating && seen.insert(key.identity())
    });
    let disown = |(key, entry): &(Key, Entry)| {
        let is_controlled = entry.ties.iter().any(|ties| ties.controller.is_some());
        let patch = json!({"metadata": {
            "labels": {OWNER_LABEL: null, RETAIN_LABEL: null},
            "annotations": {APPLIED_ANNOTATION: (!is_controlled).then(|| parent.owner_id.claim(key))},
        }});
        Step { key: key.clone(), guard: Some(guard(entry)), action: Action::Disown(patch) }
    };
    children.map(disown).collect()
}

/// The merge patch that takes the host's finalizers and annotations off the parent, if it has any.
pub(super) fn parent(Author { plugin, controller, parent, .. }: Author) -> Option<Value> {
    // What a guest's parent bears is for the plugin that serves it.
    if controller.guest {
        return None;
    }
    let mut patch = Note::default().patch(&parent.metadata, plugin.name());
    for name in HIDDEN.into_iter().chain([CONTESTED_ANNOTATION]) {
        if parent.metadata["annotations"].get(name).is_some() {
            patch.get_or_insert_default()["metadata"]["annotations"][name] = Value::Null;
        }
    }
    patch
}
