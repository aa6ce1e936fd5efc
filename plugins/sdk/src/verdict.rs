//! Admission: what a plugin is asked, and what it answers.

use serde::Serialize;

/// An object that someone is creating or updating.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Review<T> {
    pub object: T,
    /// What it replaces; none on creation, or if that does not fit `T`.
    pub old: Option<T>,
}

/// A plugin's answer to a [`Review`]. Left as it is, it admits the object unchanged.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verdict {
    /// The defaulted object, as JSON.
    pub object: Option<Vec<u8>>,
    pub denials: Vec<String>,
    pub warnings: Vec<String>,
}

impl Verdict {
    /// Refuses the object. Name the field and the fix.
    pub fn deny(&mut self, cause: impl Into<String>) {
        self.denials.push(cause.into());
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    /// Stores this in place of what the user sent. It must be the whole object, so review a
    /// `Value` unless your type keeps every field.
    pub fn replace(&mut self, object: impl Serialize) {
        match serde_json::to_vec(&object) {
            Ok(json) => self.object = Some(json),
            Err(error) => self.deny(format!("the defaulted object is not JSON: {error}")),
        }
    }
}
