//! The part of a plugin's parents that a rollout has reached. It is a stored format.

use serde::{Deserialize, Serialize};

use crate::entry::Entry;
use crate::key::Key;
use crate::marks;
use crate::selector::Selector;

/// The default holds no parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    /// Takes in the parents whose [`percentile`] is below it.
    pub percent: u8,
    /// The parents that are taken in whatever their percentile.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Group>,
    /// The parents that `percent` passes over, as a later step names them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reserved: Vec<Group>,
}

/// The parents that are in one of some namespaces and have some labels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Group {
    /// Empty for all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    pub selector: Selector,
}

impl Share {
    pub fn all() -> Self {
        Self { percent: 100, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.percent == 0 && self.groups.is_empty()
    }

    pub fn is_all(&self) -> bool {
        self.percent >= 100 && self.reserved.is_empty()
    }

    pub fn contains(&self, key: &Key, parent: &Entry) -> bool {
        let any = |groups: &[Group]| groups.iter().any(|group| group.contains(key, parent));
        any(&self.groups)
            || (self.percent > 0 && percentile(parent.uid()) < self.percent && !any(&self.reserved))
    }

    /// A share that holds at least the parents of both.
    pub fn union(mut self, other: &Self) -> Self {
        if self.percent == 0 {
            self.reserved.clone_from(&other.reserved);
        } else if other.percent > 0 {
            self.reserved.retain(|group| other.reserved.contains(group));
        }
        self.groups.retain(|group| !other.groups.contains(group));
        self.groups.extend_from_slice(&other.groups);
        Self { percent: self.percent.max(other.percent), ..self }
    }
}

impl Group {
    pub fn contains(&self, key: &Key, parent: &Entry) -> bool {
        let is_there = |namespace: &String| namespace == key.name.namespace();
        (self.namespaces.is_empty() || self.namespaces.iter().any(is_there))
            && self.selector.matches(|label| parent.label(label))
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut parts: Vec<_> = self.groups.iter().map(Group::to_string).collect();
        match self.percent {
            _ if self.is_all() => parts = vec!["100% of the parents".into()],
            0 if !parts.is_empty() => {}
            percent if parts.is_empty() && self.reserved.is_empty() => {
                parts.push(format!("{percent}% of the parents"))
            }
            percent => parts.push(format!("{percent}% of the parents that no step names")),
        }
        f.write_str(&parts.join(", and "))
    }
}

impl std::fmt::Display for Group {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the parents")?;
        if !self.namespaces.is_empty() {
            write!(f, " in {}", self.namespaces.join(", "))?;
        }
        if !self.selector.requirements().is_empty() {
            write!(f, " with the labels {}", self.selector)?;
        }
        Ok(())
    }
}

/// A parent's place in a rollout, from 0 to 99. It is the same in every process.
pub fn percentile(uid: &str) -> u8 {
    (u32::from_be_bytes(marks::hash(&[uid])) % 100) as u8
}
