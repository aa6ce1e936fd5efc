//! What a take-over has taken away, so that a hand-back can restore it. It is a stored format.
//!
//! It is an annotation of the Plugin. A hand-back makes webhooks from it, so it must be where only an
//! administrator can write.

use std::collections::BTreeMap;

use anyhow::Context;
use pintle_model::json;
use pintle_model::key::{Key, Kind};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::webhooks;

pub const ANNOTATION: &str = "pintle.dev/take-over";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Journal {
    pub operator: Option<Place>,
    /// How many it had. None if it keeps running.
    pub replicas: Option<u64>,
    /// Each with the operator's webhooks alone.
    pub webhooks: Vec<Value>,
    pub parents: Vec<Annotated>,
    /// The annotations by which parents were handed over. Any that the plugin has served loses them.
    pub hand_over: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    kind: Kind,
    namespace: String,
    name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Annotated {
    pub parent: Place,
    /// Null for one that it did not have.
    pub before: BTreeMap<String, Value>,
}

impl Journal {
    pub fn of(plugin: Option<&Value>) -> anyhow::Result<Option<Self>> {
        let text = plugin.and_then(|plugin| plugin["metadata"]["annotations"][ANNOTATION].as_str());
        let journal = text.map(serde_json::from_str).transpose();
        journal.with_context(|| {
            format!("the Plugin's annotation {ANNOTATION} cannot be read; mend or remove it")
        })
    }

    /// The webhooks that an earlier run has removed stay noted.
    pub fn note_webhooks(&mut self, configuration: &Value) {
        let (mut whole, key) = (configuration.clone(), webhooks::key_of(configuration));
        for earlier in self.webhooks.extract_if(.., |it| webhooks::key_of(it) == key) {
            let all = json::items(&configuration["webhooks"])
                .chain(webhooks::others(&earlier, configuration));
            whole["webhooks"] = all.cloned().collect();
        }
        self.webhooks.push(whole);
    }

    /// The first value that is noted for an annotation stays.
    pub fn note_annotation(&mut self, parent: &Key, name: &str, before: Value) {
        match self.parents.iter_mut().find(|it| it.parent.key() == *parent) {
            Some(noted) => _ = noted.before.entry(name.into()).or_insert(before),
            None => {
                let before = [(name.into(), before)].into();
                self.parents.push(Annotated { parent: parent.into(), before })
            }
        }
    }

    pub fn has_handed_over(&self, parent: &Key) -> bool {
        let mut noted = self.parents.iter().filter(|it| it.parent.key() == *parent);
        noted.any(|it| self.hand_over.iter().any(|name| it.before.contains_key(name)))
    }
}

impl Place {
    pub fn key(&self) -> Key {
        self.kind.key(&self.namespace, &self.name)
    }
}

impl From<&Key> for Place {
    fn from(Key { kind, name }: &Key) -> Self {
        Self { kind: kind.clone(), namespace: name.namespace().into(), name: name.name().into() }
    }
}
