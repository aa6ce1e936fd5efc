//! What a wave may still write when the waves before it did not all succeed.
//!
//! Invariant: nothing new runs ahead of what it may need. Putting back what was there is not new,
//! so one child in trouble never keeps the others from being repaired.

use serde_json::Value;

use super::step::{Action, Step};
use crate::json;
use crate::key::Key;

/// What the waves so far have left undone.
#[derive(Clone, Debug, Default)]
pub struct Barrier {
    /// Something is not as wanted. Any later change may depend on it.
    unwritten: bool,
    /// Children that are as wanted, and on their way out.
    going: Vec<Key>,
}

impl Barrier {
    /// Notes a step that did not bring about what it should.
    pub fn raise(&mut self, step: &Step) {
        match step.action {
            Action::Await { as_wanted: true, .. } => self.going.push(step.key.clone()),
            _ => self.close(),
        }
    }

    /// Lets nothing more through but repairs.
    pub fn close(&mut self) {
        self.unwritten = true;
    }

    pub fn is_closed(&self) -> bool {
        self.unwritten
    }

    pub fn admits(&self, Step { key, action, .. }: &Step) -> bool {
        match action {
            // A rollout could replace Pods that run with some that cannot start.
            Action::Update(update) if update.changes => {
                !self.unwritten && !self.going.iter().any(|going| needs(key, &update.object, going))
            }
            Action::Unchanged(_) | Action::Update(_) | Action::Await { .. } => true,
            Action::Create { repair: Some(_), .. } | Action::Contribute { repair: Some(_), .. } => {
                true
            }
            _ => !self.unwritten,
        }
    }
}

/// Whether an object lies in another, or names it outside its metadata.
fn needs(key: &Key, object: &Value, other: &Key) -> bool {
    fn names(value: &Value, name: &str) -> bool {
        let mut parts = json::items(value).chain(json::members(value).map(|(_, part)| part));
        value == name || parts.any(|part| names(part, name))
    }

    let name = other.name.name();
    (other.kind.is("", "Namespace") && key.name.namespace() == name)
        || json::members(object).any(|(field, value)| field != "metadata" && names(value, name))
}
