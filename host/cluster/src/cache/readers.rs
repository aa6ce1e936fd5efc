//! Who has read what, and how they are woken.

use std::sync::Arc;

use pintle_model::entry::Entry;
use pintle_model::key::{Kind, Name};
use pintle_model::selector::Selector;

use super::fields::Fields;
use super::opt_in::OptIn;

/// Whether a wake is for something that has just changed, or for what a first list has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Backlog,
    Change,
}

/// Wakes one parent. It is called under the cache's lock.
pub type Wake = Box<dyn Fn(Urgency) + Send>;
/// As [`Wake`], with the name of the object that changed.
pub type WakeFor = Box<dyn Fn(&Name, Urgency) + Send>;

/// Is told of every change to the objects of a kind that pass its filter. Their bodies are kept.
pub struct Follower {
    /// For [`Cache::unfollow`](super::Cache::unfollow).
    pub id: String,
    pub selector: Selector,
    pub opt_in: OptIn,
    /// Empty for all. Another namespace's objects may be cached too, for someone's read.
    pub namespaces: Vec<String>,
    pub wake: WakeFor,
}

impl Follower {
    pub fn of_all(id: String, wake: WakeFor) -> Self {
        let (selector, opt_in, namespaces) = Default::default();
        Self { id, selector, opt_in, namespaces, wake }
    }

    pub(super) fn follows(&self, name: &Name, entry: &Entry) -> bool {
        self.selects(name, entry) && self.opt_in.admits(name, entry)
    }

    pub(super) fn selects(&self, name: &Name, entry: &Entry) -> bool {
        let namespace = name.namespace();
        let in_scope = namespace.is_empty()
            || self.namespaces.is_empty()
            || self.namespaces.iter().any(|n| n == namespace);
        // A parent that has left the filter must still be released.
        in_scope
            && (self.selector.matches(|key| entry.label(key))
                || entry.ties.as_ref().is_some_and(|ties| ties.noted))
    }
}

/// A parent, with all that it has read since its last reconcile began.
pub(super) struct Subscriber {
    pub wake: Wake,
    pub interests: Vec<Interest>,
}

/// Where one subscription is filed, so that it can be taken out again.
pub(super) enum Interest {
    /// The watch of a kind in a namespace, or in all.
    Scope(Kind, Arc<str>),
    Object(Kind, Name),
    List(Kind, Shelf),
}

/// A bucket of the label index, and a namespace or the empty string for all.
pub(super) type Shelf = (u64, Arc<str>);

#[derive(PartialEq)]
pub(super) struct Listing {
    pub selector: Selector,
    pub fields: Fields,
}

impl Listing {
    pub fn holds(&self, entry: Option<&Entry>) -> bool {
        entry.is_some_and(|entry| self.selector.matches(|key| entry.label(key)))
    }
}
