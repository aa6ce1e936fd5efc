//! The live state that a plan is made for.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::entry::Entry;
use crate::key::Key;

/// All that the planner knows of the cluster.
#[derive(Debug, Default)]
pub struct LiveState {
    /// The objects that the intent names and that exist.
    pub objects: BTreeMap<Key, Live>,
    /// Those that cannot be written, as their kind is absent or forbidden.
    pub barred: BTreeMap<Key, (u16, String)>,
    /// Those that could not be read, and why. They may or may not exist.
    pub unknown: BTreeMap<Key, String>,
    /// The parent's children, and the objects that it contributes to.
    pub tied: Vec<(Key, Entry)>,
    /// What the parent controls, of the kinds that the plugin owns, and no plugin has written.
    pub unadopted: Vec<Key>,
    /// Why `tied` may lack something.
    pub unsearched: Option<String>,
}

impl LiveState {
    /// Whether an object that the intent names is known not to exist.
    pub fn lacks(&self, key: &Key) -> bool {
        !self.objects.contains_key(key)
            && !self.unknown.contains_key(key)
            && self.barred.get(key).is_none_or(|(code, _)| *code == 404)
    }
}

#[derive(Debug)]
pub struct Live {
    pub entry: Entry,
    /// With `managedFields`. It is there if [`needs_body`](super::needs_body) says so.
    pub object: Option<Value>,
}
