//! What a former operator has done to a parent's children, as far as its field managers show.
//!
//! Many operators go by one manager's name. So a write counts as the former operator's only where
//! others have no reason to make it.

use serde_json::{Value, json};

use super::author::Author;
use super::fields::{Share, without};
use super::restore::entries;
use super::{Intent, LiveState, Update};
use crate::json::text;
use crate::key::Key;
use crate::workload;

/// Whether a `managedFields` entry is a former operator's, and is about the object itself.
pub(super) fn is_former(author: Author, entry: &Value) -> bool {
    author.plugin.is_former_manager(text(&entry["manager"]))
        && text(&entry["subresource"]).is_empty()
}

/// The former manager that has taken a wanted field. A custom resource does not count, as it has an
/// operator of its own, and nor does a workload outside its Pod template.
pub(super) fn rival(author: Author, key: &Key, wanted: &Value, share: &Share) -> Option<String> {
    let is_former = |manager: &str| author.plugin.is_former_manager(manager);
    let rival = match workload::is_workload(&key.kind) {
        true => share.taker(&json!({"spec": {"template": wanted["spec"]["template"]}}), is_former),
        false => share.taker(wanted, is_former).filter(|_| !share.is_custom()),
    };
    rival.map(String::from)
}

/// Whether a child of ours has been the former operator's again, as after a hand-back: that has
/// taken a wanted field, or has added to what a workload's Pods run.
pub(super) fn has_returned(
    author: Author,
    key: &Key,
    wanted: &Value,
    live: &Value,
    manager: &str,
) -> bool {
    let mut theirs = entries(live).filter(|entry| is_former(author, entry)).peekable();
    let adds_to_pods = |entry: &Value| {
        workload::is_workload(&key.kind)
            && entry["fieldsV1"]["f:spec"]["f:template"]["f:spec"].is_object()
    };
    let is_former = |manager: &str| author.plugin.is_former_manager(manager);
    theirs.peek().is_some()
        && (theirs.any(adds_to_pods)
            || Share::new(live, manager).taker(wanted, is_former).is_some())
}

/// What the parent controls and no plugin wrote, and that a complete result does not name.
pub(super) fn left_behind(intent: &Intent, state: &LiveState) -> Vec<Key> {
    let is_named = |key: &Key| intent.wishes().any(|wish| wish.key.identity() == key.identity());
    let mut left: Vec<_> = state.unadopted.iter().filter(|key| !is_named(key)).cloned().collect();
    // An object may be watched at two versions.
    left.sort_by(|a, b| a.identity().cmp(&b.identity()));
    left.dedup_by(|a, b| a.identity() == b.identity());
    left
}

impl Update {
    /// A dry run of the apply alone leaves the fields that [`Update::prepare`] makes ours. Given its
    /// reply, this is the object without those that then go, and before the server's defaults return.
    pub fn without_inherited(&self, applied: &Value, manager: &str) -> Value {
        let Some(prepared) = self.prepare.as_ref().filter(|it| entries(it).next().is_some()) else {
            return applied.clone();
        };
        let id = |it: &Value| ["manager", "operation", "subresource"].map(|key| it[key].clone());
        let stays = |entry: &&Value| entries(prepared).any(|it| id(it) == id(entry));
        let holders: Vec<_> = entries(applied).filter(stays).map(|it| &it["fieldsV1"]).collect();
        let mut object = applied.clone();
        for ours in entries(prepared).filter(|entry| super::is_apply_by(entry, manager)) {
            without(&mut object, &ours["fieldsV1"], &holders);
        }
        object
    }
}
