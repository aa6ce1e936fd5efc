//! A parent, as one reconcile sees it.

use anyhow::Context;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::description::Controller;
use crate::entry::Entry;
use crate::json;
use crate::key::Key;
use crate::marks::{self, OwnerId, PAUSED_ANNOTATION};

#[derive(Clone, Debug)]
pub struct Parent {
    pub key: Key,
    pub owner_id: OwnerId,
    pub entry: Entry,
    pub metadata: Value,
    pub status: Value,
    /// The whole object, without `managedFields`.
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
            metadata: Value,
            #[serde(borrow)]
            status: Option<&'a RawValue>,
        }

        let json = entry.body.as_ref().context("the parent's body is missing")?.json();
        let Head { metadata, status } = serde_json::from_slice(&json)?;
        let status =
            status.and_then(|status| serde_json::from_str(status.get()).ok()).unwrap_or_default();
        Ok(Self {
            owner_id: OwnerId::new(plugin, &controller.name, &key),
            key,
            entry,
            metadata,
            status,
            json,
        })
    }

    pub fn uid(&self) -> &str {
        self.entry.uid()
    }

    pub fn generation(&self) -> Option<u64> {
        self.metadata["generation"].as_u64()
    }

    /// Any value but `false` pauses, so that a `True` or a reason never goes unheard.
    pub fn is_paused(&self) -> bool {
        let value = self.metadata["annotations"][PAUSED_ANNOTATION].as_str();
        value.is_some_and(|value| !value.eq_ignore_ascii_case("false"))
    }

    /// Whether the host has written to it for this plugin, as it does to give it a status.
    pub fn bears_write_of(&self, plugin: &str) -> bool {
        let live = self.entry.body.as_ref().and_then(|body| body.value().ok()).unwrap_or_default();
        let signature = marks::signature(plugin);
        json::items(&live["metadata"]["managedFields"]).any(|entry| entry["manager"] == signature)
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        json::strings(&self.metadata["finalizers"]).any(|finalizer| finalizer == name)
    }

    /// Whether the garbage collector honours a reference from this object to the parent.
    pub fn can_own(&self, child: &Key) -> bool {
        self.key.kind.cluster_scoped || child.name.namespace() == self.key.name.namespace()
    }

    pub fn controller_reference(&self) -> Value {
        json!({
            "apiVersion": self.key.kind.api_version,
            "kind": self.key.kind.kind,
            "name": self.key.name.name(),
            "uid": self.uid(),
            "controller": true,
            "blockOwnerDeletion": true,
        })
    }
}
