//! Tells which objects have asked for a guest controller, by a label or an annotation of their own
//! or of their Namespace.

use std::collections::BTreeSet;

use pintle_model::entry::Entry;
use pintle_model::key::{Key, Kind, Name};

use super::readers::{Follower, Urgency};
use super::store::Store;

/// A follower's filter. With no keys, every object has opted in.
#[derive(Default)]
pub struct OptIn {
    keys: Vec<String>,
    /// Whether a Namespace can opt in for all that it holds.
    by_namespace: bool,
    /// Those that have.
    namespaces: BTreeSet<String>,
}

impl OptIn {
    /// The caller keeps Namespaces watched, if they count.
    pub fn new(keys: Vec<String>, by_namespace: bool) -> Self {
        Self { keys, by_namespace, ..Self::default() }
    }

    /// An object with a contribution stays of interest, as that may have to be withdrawn.
    pub(super) fn admits(&self, name: &Name, entry: &Entry) -> bool {
        self.keys.is_empty()
            || entry.has_any(&self.keys)
            || self.namespaces.contains(name.namespace())
            || entry.ties.as_ref().is_some_and(|ties| !ties.contributors.is_empty())
    }

    /// Takes in a Namespace. Returns whether that changes anything.
    fn see(&mut self, namespace: &str, entry: Option<&Entry>) -> bool {
        match self.by_namespace && entry.is_some_and(|entry| entry.has_any(&self.keys)) {
            true => self.namespaces.insert(namespace.into()),
            false => self.namespaces.remove(namespace),
        }
    }
}

impl Store {
    /// Tells a new follower of the Namespaces that are known.
    pub fn prepare(&self, follower: &mut Follower) {
        for (name, entry) in self.tables.get(&Kind::namespace()).iter().flat_map(|it| &it.objects) {
            follower.opt_in.see(name.name(), Some(entry));
        }
    }

    /// Wakes the followers of what a Namespace holds, if that has opted in or out.
    pub fn see_namespace(&mut self, key: &Key, entry: Option<&Entry>, urgency: Urgency) {
        let namespace = key.name.name();
        for table in self.tables.values_mut() {
            for follower in &mut table.followers {
                if follower.opt_in.see(namespace, entry) {
                    table.lost_reader = true;
                    let within = table.objects.range(Name::new(namespace, "")..);
                    within
                        .take_while(|(name, _)| name.is_in(namespace))
                        .filter(|(name, entry)| follower.selects(name, entry))
                        .for_each(|(name, _)| (follower.wake)(name, urgency));
                }
            }
        }
    }
}
