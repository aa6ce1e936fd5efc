//! A parent, as one reconcile sees it.

use anyhow::Context;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::description::Controller;
use crate::entry::{Entry, OwnerReference};
use crate::key::Key;
use crate::marks::{self, OwnerId};
use crate::{health, json};

#[derive(Clone, Debug)]
pub struct Parent {
    pub key: Key,
    pub owner_id: OwnerId,
    pub entry: Entry,
    pub metadata: Value,
    pub status: Value,
    /// The whole object, without `managedFields` and the [hidden](marks::HIDDEN) annotations.
    pub json: Vec<u8>,
}

impl Parent {
    /// The entry must have its body. The spec is not parsed, so no spec can get in teardown's way.
    pub fn new(
        plugin: &str,
        controller: &Controller,
        key: Key,
        entry: Entry,
    ) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Head<'a> {
            #[serde(borrow)]
            metadata: &'a RawValue,
            #[serde(borrow)]
            status: Option<&'a RawValue>,
        }

        let mut json = entry.body.as_ref().context("the parent's body is missing")?.json();
        let Head { metadata, status } = serde_json::from_slice(&json)?;
        let status =
            status.and_then(|status| serde_json::from_str(status.get()).ok()).unwrap_or_default();
        let (length, metadata) = (metadata.get().len(), serde_json::from_str(metadata.get())?);
        // A plugin that copies or hashes its parent's annotations must not follow its own health.
        if let Some(shown) = without_hidden(&metadata) {
            // A body ends with its metadata.
            json.truncate(json.len() - length - 1);
            json.extend(format!("{shown}}}").bytes());
        }
        Ok(Self {
            owner_id: OwnerId::new(plugin, &controller.name, &key),
            key,
            entry,
            metadata,
            status,
            json,
        })
    }

    /// Makes it look as it will once this merge patch has been made to its annotations.
    pub fn annotate(&mut self, patch: &Value) -> serde_json::Result<()> {
        let (mut object, patch): (Value, _) =
            (serde_json::from_slice(&self.json)?, json!({"annotations": patch}));
        json_patch::merge(&mut self.metadata, &patch);
        json_patch::merge(&mut object["metadata"], &patch);
        self.json = serde_json::to_vec(&object)?;
        Ok(())
    }

    pub fn uid(&self) -> &str {
        self.entry.uid()
    }

    pub fn generation(&self) -> Option<u64> {
        self.metadata["generation"].as_u64()
    }

    pub fn is_paused(&self) -> bool {
        health::is_paused(&self.metadata)
    }

    /// The former manager that was found to write its children still. Teardown takes no notice.
    pub fn rival(&self) -> Option<&str> {
        let rival = self.metadata["annotations"][marks::CONTESTED_ANNOTATION].as_str();
        rival.filter(|_| !self.entry.terminating)
    }

    /// Whether the host has written to it for this plugin, as it does to give it a status.
    pub fn bears_write_of(&self, plugin: &str) -> bool {
        let signature = marks::signature(plugin);
        self.bears_write(|entry| entry["manager"] == signature)
    }

    /// Whether any operator has given it a status.
    pub fn bears_status(&self) -> bool {
        self.bears_write(|entry| entry["fieldsV1"]["f:status"].is_object())
    }

    fn bears_write(&self, is_meant: impl FnMut(&Value) -> bool) -> bool {
        let live = self.entry.body.as_ref().and_then(|body| body.value().ok()).unwrap_or_default();
        json::items(&live["metadata"]["managedFields"]).any(is_meant)
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        json::strings(&self.metadata["finalizers"]).any(|finalizer| finalizer == name)
    }

    /// Whether the garbage collector honours a reference from this object to the parent.
    pub fn can_own(&self, child: &Key) -> bool {
        self.key.kind.cluster_scoped || child.name.namespace() == self.key.name.namespace()
    }

    pub(super) fn as_controller(&self) -> OwnerReference {
        OwnerReference {
            api_version: self.key.kind.api_version.clone(),
            kind: self.key.kind.kind.clone(),
            name: self.key.name.name().into(),
            uid: self.uid().into(),
            controller: true,
        }
    }
}

/// None if it has none of them.
fn without_hidden(metadata: &Value) -> Option<Value> {
    marks::HIDDEN.iter().find_map(|name| metadata["annotations"].get(name))?;
    let mut shown = metadata.clone();
    let annotations = json::object(&mut shown["annotations"]);
    annotations.retain(|name, _| !marks::HIDDEN.contains(&&**name));
    if annotations.is_empty() {
        json::object(&mut shown).remove("annotations");
    }
    Some(shown)
}
