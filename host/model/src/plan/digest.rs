//! Sums up one manager's share of a live object: its fields, and their values.
//!
//! A value that the server rewrites never equals the wanted one. It is recognised by this digest
//! staying what it was in the reply to the last apply.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::fields::Item;
use crate::entry::Entry;
use crate::json::{Index, Raw};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digest {
    /// For this process only.
    sum: u64,
    pub(super) holds_replicas: bool,
}

impl Digest {
    /// The entry must have its body.
    pub(super) fn of(entry: &Entry, manager: &str) -> Self {
        let index = entry.body.as_ref().and_then(|body| Index::new(body.whole()).ok());
        Self::new(index.as_ref().map(Index::root).unwrap_or_default(), manager)
    }

    /// `live` must have its `managedFields`.
    pub fn new(live: Raw, manager: &str) -> Self {
        let metadata = live.get("metadata");
        let is_ours = |entry: &Raw| {
            let field = |name| entry.get(name).text();
            field("manager") == manager
                && field("operation") == "Apply"
                && field("subresource").is_empty()
        };
        let ours = metadata.get("managedFields").items().find(is_ours);
        let ours = ours.unwrap_or_default().get("fieldsV1");
        let mut sum = DefaultHasher::new();
        (metadata.get("uid").json(), ours.json()).hash(&mut sum);
        if ours.exists() {
            add(&mut sum, live, ours, 0);
        }
        Self { sum: sum.finish(), holds_replicas: ours.get("f:spec").get("f:replicas").exists() }
    }
}

/// Below this, a value counts whole, with whatever others hold in it.
const MAX_DEPTH: usize = 64;

fn add(sum: &mut DefaultHasher, live: Raw, ours: Raw, depth: usize) {
    let is_whole = !ours.members().any(|(step, _)| step.json() != r#"".""#);
    let is_collection = live.is_object() || live.is_array();
    if is_whole && is_collection && ours.members().next().is_some() {
        // We hold the map or list itself, and others what is in it.
    } else if is_whole || !is_collection || depth == MAX_DEPTH {
        live.json().hash(sum);
    } else if live.is_object() {
        let mut members = live.members();
        for (step, ours) in ours.members() {
            let step = step.text();
            let Some(name) = step.strip_prefix("f:") else { continue };
            // A large map is in the same order as our fields, so the search goes on from the last.
            let is_it = |(key, _): &(Raw, Raw)| key.text() == name;
            let found = members.find(is_it).or_else(|| {
                members = live.members();
                members.find(is_it)
            });
            add(sum, found.unwrap_or_default().1, ours, depth + 1);
        }
    } else {
        let steps =
            ours.members().filter_map(|(step, ours)| Some((Item::parse(&step.text())?, ours)));
        let steps: Vec<_> = steps.collect();
        for live in live.items() {
            if let Some(position) = steps.iter().position(|(item, _)| item.names_raw(live)) {
                position.hash(sum);
                add(sum, live, steps[position].1, depth + 1);
            }
        }
        usize::MAX.hash(sum);
    }
}
