//! What the host writes on objects to recognise them later. All of it is a stored format.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::json;
use crate::key::{Key, Kind};

pub const PREFIX: &str = "pintle.dev/";
/// On a child: see [`OwnerId::label`].
pub const OWNER_LABEL: &str = "pintle.dev/owner";
/// On a child that is never to be deleted.
pub const RETAIN_LABEL: &str = "pintle.dev/retain";
/// On a child: a hash of what was last applied. On one that was given up: see [`OwnerId::claim`].
pub const APPLIED_ANNOTATION: &str = "pintle.dev/applied";
/// On a parent, set by a user: the host leaves that parent alone.
pub const PAUSED_ANNOTATION: &str = "pintle.dev/paused";
/// On a parent: the former manager that still writes its children. The host writes none of them
/// until a user has removed it.
pub const CONTESTED_ANNOTATION: &str = "pintle.dev/contested";
/// On a parent whose status does not tell its health: see [`Health`](crate::health::Health).
pub const HEALTH_ANNOTATION: &str = "pintle.dev/health";
pub const MESSAGE_ANNOTATION: &str = "pintle.dev/health-message";
/// On a parent that has Secrets: its name and UID, by which a restored one is known.
pub const IDENTITY_ANNOTATION: &str = "pintle.dev/identity";
/// On a CRD: the plugin that converts between its versions, through the host's webhook.
pub const CONVERTER_ANNOTATION: &str = "pintle.dev/converted-by";
/// The annotations that the host writes about a parent, and keeps from its plugin.
pub const HIDDEN: [&str; 3] = [HEALTH_ANNOTATION, MESSAGE_ANNOTATION, IDENTITY_ANNOTATION];
pub(crate) const ON_PARENTS: [&str; 5] = [
    PAUSED_ANNOTATION,
    CONTESTED_ANNOTATION,
    HEALTH_ANNOTATION,
    MESSAGE_ANNOTATION,
    IDENTITY_ANNOTATION,
];

/// Stands for one parent under one controller of one plugin. It leaves out the parent's UID and
/// version, so it survives a restore and an upgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OwnerId([u8; 16]);

impl OwnerId {
    pub const LOWEST: Self = Self([0; 16]);
    pub const HIGHEST: Self = Self([255; 16]);

    pub fn new(plugin: &str, controller: &str, parent: &Key) -> Self {
        let (group, kind, name) = parent.identity();
        Self(hash(&[plugin, controller, group, kind, name.namespace(), name.name()]))
    }

    /// The owner label of one child: the owner id, and a check that ties it to that child's name. A
    /// tool that copies an object, labels and all, thereby makes something that is not ours.
    pub fn label(self, child: &Key) -> String {
        let (group, kind, name) = child.identity();
        let check: [u8; 4] = hash(&[group, kind, name.namespace(), name.name()]);
        format!("{self}-{}", hex::encode(check))
    }

    /// Stays on a child that was given up and has no controller to tell whose it was. It lets this
    /// parent adopt the child again, and is no proof for a delete.
    pub fn claim(self, child: &Key) -> String {
        format!("given-up/{}", self.label(child))
    }

    pub fn from_label(label: &str, child: &Key) -> Option<Self> {
        Self::parse(label.get(..32)?).filter(|owner_id| owner_id.label(child) == label)
    }

    /// The field manager of this parent's contributions.
    pub fn manager(self, plugin: &str) -> String {
        format!("{PREFIX}{plugin}/{self}")
    }

    pub fn from_manager(manager: &str) -> Option<Self> {
        Self::parse(manager.strip_prefix(PREFIX)?.split_once('/')?.1)
    }

    fn parse(digits: &str) -> Option<Self> {
        u128::from_str_radix(digits, 16).ok().map(|number| Self(number.to_be_bytes()))
    }
}

impl fmt::Display for OwnerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// The field manager of a plugin's children, and the name of the host's finalizer and
/// [`Note`] on its parents.
pub fn signature(plugin: &str) -> String {
    format!("{PREFIX}{plugin}")
}

/// The host's labels, annotations and finalizers in some metadata, with their values.
pub(crate) fn within(metadata: &Value) -> Vec<(&str, &Value)> {
    let entries = json::members(&metadata["labels"]).chain(json::members(&metadata["annotations"]));
    let finalizers = json::strings(&metadata["finalizers"]).map(|name| (name, &Value::Null));
    entries
        .map(|(name, value)| (name.as_str(), value))
        .chain(finalizers)
        .filter(|(name, _)| name.starts_with(PREFIX))
        .collect()
}

/// An annotation on a parent that says what teardown must do, whichever version then runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    /// The finalizer that the plugin declared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<String>,
    /// The kinds and namespaces of what the garbage collector will not clean up.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub search: BTreeSet<(Kind, String)>,
}

impl Note {
    /// One that is absent or unreadable is empty.
    pub fn read(metadata: &Value, plugin: &str) -> Self {
        let text = metadata["annotations"][signature(plugin)].as_str();
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// The merge patch that gives a parent this note and just the finalizers that it calls for,
    /// if it needs one. Finalizers that no note has named are left alone.
    pub fn patch(&self, metadata: &Value, plugin: &str) -> Option<Value> {
        let (signature, old) = (signature(plugin), Self::read(metadata, plugin));
        let live: Vec<&str> = json::strings(&metadata["finalizers"]).collect();
        let host = (!self.search.is_empty()).then_some(signature.as_str());
        let wanted: Vec<&str> = self.finalizer.as_deref().into_iter().chain(host).collect();
        let ours = |name: &str| name == signature || old.finalizer.as_deref() == Some(name);
        let kept = live.iter().filter(|name| !ours(name) || wanted.contains(name));
        let finalizers: Vec<&str> =
            kept.chain(wanted.iter().filter(|name| !live.contains(name))).copied().collect();
        if finalizers == live && *self == old {
            return None;
        }
        let note = (*self != Self::default()).then(|| serde_json::json!(self).to_string());
        Some(
            serde_json::json!({"metadata": {"finalizers": finalizers, "annotations": {signature: note}}}),
        )
    }
}

/// The first bytes of the SHA-256 of the parts, each ended by a zero byte.
pub fn hash<const N: usize>(parts: &[impl AsRef<[u8]>]) -> [u8; N] {
    let digest =
        parts.iter().fold(Sha256::new(), |sum, part| sum.chain_update(part).chain_update([0]));
    let digest = digest.finalize();
    std::array::from_fn(|i| digest[i])
}

/// A short hash of a value's JSON.
pub fn hash_of(value: &Value) -> [u8; 8] {
    hash(&[serde_json::to_vec(value).unwrap_or_default()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copied_label_proves_nothing() {
        let maps = Kind::namespaced("v1", "ConfigMap", "configmaps");
        let owner_id = OwnerId::new("site", "site", &maps.key("a", "parent"));
        let label = owner_id.label(&maps.key("a", "child"));
        assert_eq!(OwnerId::from_label(&label, &maps.key("a", "child")), Some(owner_id));
        assert_eq!(OwnerId::from_label(&label, &maps.key("b", "child")), None);
        assert_eq!(OwnerId::from_manager(&owner_id.manager("site")), Some(owner_id));
    }
}
