//! Runs a plugin's logic natively over a list of objects, so that a debugger can step through it.
//!
//! Each parent gets one call, and nothing is written back or checked against the declared access.
//! To test a plugin, use `pintle test`, which runs the real component through the real engine.
//!
//! ```
//! # use pintle_sdk::{k8s::api::core::v1::ConfigMap, prelude::*};
//! # fn plugin() -> Plugin {
//! #     let reconcile = |_: &ConfigMap, _: &Observed, desired: &mut Desired| Ok(desired.complete());
//! #     Plugin::new("example", "1").controller(Controller::new("example", reconcile))
//! # }
//! use pintle_sdk::native::Snapshot;
//!
//! let snapshot = Snapshot::from_yaml("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")?;
//! for call in snapshot.run(&plugin()) {
//!     println!("{}: {:?} {:#?}", call.parent, call.outcome, call.children());
//! }
//! # Ok::<(), pintle_sdk::SyntaxError>(())
//! ```

use std::cell::Cell;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::value::{items, text};
use crate::{
    Availability, Complete, Desired, Halt, Kind, ObjectRef, Plugin, Refusal, Source, SyntaxError,
    Write, merge, selector, yaml,
};

/// A cluster that stands still. Every kind is served, and every access review is allowed.
#[derive(Debug)]
#[must_use]
pub struct Snapshot {
    objects: Vec<Value>,
    config: Value,
    trusted: Vec<String>,
    now: Timestamp,
}

/// What one controller made of one parent.
#[derive(Debug)]
#[non_exhaustive]
pub struct Call {
    pub controller: String,
    pub parent: ObjectRef,
    pub desired: Desired,
    pub outcome: Result<Complete, Halt>,
}

impl Snapshot {
    /// An object with no namespace is in `default`, unless the plugin has its kind as cluster-scoped.
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        let objects = objects.into_iter().filter(|object| object["metadata"].is_object());
        let now = Timestamp::constant(1_893_456_000, 0);
        Self {
            objects: objects.map(as_stored).collect(),
            config: json!({}),
            trusted: Vec::new(),
            now,
        }
    }

    /// Reads manifests: several documents, or a `List` as `kubectl get -o yaml` prints it.
    pub fn from_yaml(text: &str) -> Result<Self, SyntaxError> {
        let mut objects = Vec::new();
        for document in yaml::parse_all(text)? {
            match document["items"].as_array() {
                Some(items) => objects.extend_from_slice(items),
                None => objects.push(document),
            }
        }
        let unnamed = objects.iter().position(|object| !object["metadata"]["name"].is_string());
        match unnamed {
            Some(index) => Err(SyntaxError(format!("object {} has no metadata.name", index + 1))),
            None => Ok(Self::new(objects)),
        }
    }

    /// The Plugin's `config`. It is `{}` unless set.
    pub fn config(self, config: Value) -> Self {
        Self { config, ..self }
    }

    /// The Plugin's `trustedNamespaces`, where `*` is all. There are none unless set.
    pub fn trusting(self, namespaces: &[&str]) -> Self {
        Self { trusted: namespaces.iter().map(|&name| name.into()).collect(), ..self }
    }

    /// The clock. It shows the start of 2030 unless set.
    pub fn at(self, now: Timestamp) -> Self {
        Self { now, ..self }
    }

    /// Calls each controller on each of its parents; `finalize` for one that is being deleted.
    pub fn run(&self, plugin: &Plugin) -> Vec<Call> {
        let description = plugin.describe();
        let view = View::new(self, &description);
        let mut calls = Vec::new();
        for controller in items(&description["controllers"]) {
            let (name, kind) = (text(&controller["name"]), &controller["parent"]);
            let (api_version, kind) = (text(&kind["apiVersion"]), text(&kind["kind"]));
            for (parent, object) in view.select(api_version, kind, text(&controller["selector"])) {
                let json = object.to_string().into_bytes();
                let deleted = object["metadata"]["deletionTimestamp"].is_string();
                let (desired, outcome) = match (deleted, controller["finalizer"].is_string()) {
                    (false, _) => plugin.reconcile(name, &json, &view),
                    (true, true) => plugin.finalize(name, &json, &view),
                    (true, false) => continue,
                };
                calls.push(Call {
                    controller: name.into(),
                    parent: parent.clone(),
                    desired,
                    outcome,
                });
            }
        }
        calls
    }
}

impl Call {
    pub fn children(&self) -> Vec<Value> {
        let child = |write: &Write| match write {
            Write::Child(json, _) => serde_json::from_slice(json).ok(),
            _ => None,
        };
        self.desired.writes().iter().filter_map(child).collect()
    }
}

/// A snapshot as one plugin reads it.
struct View<'a> {
    snapshot: &'a Snapshot,
    objects: BTreeMap<ObjectRef, Value>,
    draws: Cell<u64>,
}

impl<'a> View<'a> {
    fn new(snapshot: &'a Snapshot, description: &Value) -> Self {
        let parents = items(&description["controllers"]).iter().map(|entry| &entry["parent"]);
        let kinds = parents.chain(items(&description["access"]).iter().map(|entry| &entry["kind"]));
        let global: Vec<_> = kinds.filter(|kind| kind["clusterScoped"] == true).collect();
        let place = |mut object: Value| {
            let is_global = global.iter().any(|kind| kind["kind"] == object["kind"]);
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
            let namespace = (!is_global).then(|| namespace.to_owned());
            merge::patch(&mut object, &json!({"metadata": {"namespace": namespace}}));
            let [api_version, kind, name] =
                [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]]
                    .map(|part| text(part).to_owned());
            (ObjectRef { api_version, kind, namespace, name }, object)
        };
        let objects = snapshot.objects.iter().cloned().map(place).collect();
        Self { snapshot, objects, draws: Cell::new(0) }
    }

    /// Panics on a malformed selector, for which the host would end the call.
    fn select(&self, api_version: &str, kind: &str, labels: &str) -> Vec<(&ObjectRef, &Value)> {
        let wanted = selector::parse(labels).unwrap_or_else(|error| panic!("{labels:?}: {error}"));
        let fits = |(key, object): &(&ObjectRef, &Value)| {
            let labels = serde_json::from_value(object["metadata"]["labels"].clone()).ok();
            key.api_version == api_version
                && key.kind == kind
                && selector::matches(&wanted, &labels)
        };
        self.objects.iter().filter(fits).collect()
    }
}

impl Source for View<'_> {
    fn get(&self, object: &ObjectRef, fields: &[&str]) -> Option<Vec<u8>> {
        let global = || self.objects.get(&object.clone().in_namespace(""));
        Some(narrow(self.objects.get(object).or_else(global)?, fields))
    }

    fn list(
        &self,
        kind: Kind,
        within: Option<&str>,
        labels: &str,
        fields: &[&str],
    ) -> Vec<Vec<u8>> {
        let mut found = self.select(kind.api_version, kind.kind, labels);
        found.retain(|(key, _)| key.namespace.as_deref().zip(within).is_none_or(|(a, b)| a == b));
        found.into_iter().map(|(_, object)| narrow(object, fields)).collect()
    }

    fn contributed(&self, _: &ObjectRef) -> Option<Vec<u8>> {
        None
    }

    fn availability(&self, _: Kind) -> Availability {
        Availability::Available
    }

    fn allows(&self, _: &ObjectRef, _: &str, _: &ObjectRef) -> bool {
        true
    }

    fn refusals(&self) -> Vec<Refusal> {
        Vec::new()
    }

    fn config(&self) -> Vec<u8> {
        self.snapshot.config.to_string().into_bytes()
    }

    fn host_namespace(&self) -> String {
        "pintle-system".into()
    }

    fn watched_namespaces(&self) -> Vec<String> {
        Vec::new()
    }

    fn is_trusted(&self, namespace: &str) -> bool {
        self.snapshot.trusted.iter().any(|name| name == "*" || name == namespace)
    }

    fn now(&self) -> u64 {
        self.snapshot.now.as_millisecond().try_into().unwrap_or_default()
    }

    /// The same bytes in every run, so that a bug shows again.
    fn random(&self, length: u32) -> Vec<u8> {
        let block = || Sha256::digest(self.draws.replace(self.draws.get() + 1).to_be_bytes());
        std::iter::repeat_with(block).flatten().take(length as usize).collect()
    }
}

/// The object as the host would give it: a Secret's `stringData` is in its `data`.
fn as_stored(mut object: Value) -> Value {
    let mut changes = json!({"metadata": {"managedFields": null}});
    if object["kind"] == "Secret" {
        changes["stringData"] = Value::Null;
        for (key, value) in object["stringData"].as_object().into_iter().flatten() {
            changes["data"][key] = BASE64_STANDARD.encode(text(value)).into();
        }
    }
    merge::patch(&mut object, &changes);
    object
}

fn narrow(object: &Value, fields: &[&str]) -> Vec<u8> {
    const IDENTITY: [&str; 4] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
    let mut narrowed = if fields.is_empty() { object.clone() } else { json!({}) };
    for pointer in IDENTITY.iter().chain(fields) {
        let Some(value) = object.pointer(pointer) else { continue };
        let keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
        let keys: Vec<String> = keys.collect();
        merge::patch(
            &mut narrowed,
            &keys.iter().rfold(value.clone(), |inner, key| json!({key: inner})),
        );
    }
    narrowed.to_string().into_bytes()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};

    use super::*;
    use crate::{Access, Controller, Observed, Resource};

    fn copy(
        parent: &ConfigMap,
        observed: &Observed,
        desired: &mut Desired,
    ) -> Result<Complete, Halt> {
        desired.child(observed.fields(&["/data/a"]).require::<Secret>(parent.name())?);
        observed.list::<Namespace>("team=web")?.iter().for_each(|found| desired.child(found));
        Ok(desired.complete())
    }

    #[test]
    fn each_parent_reads_its_own_namespace_as_the_host_would_give_it() {
        let manifests = "
            {apiVersion: v1, kind: List, items: [
              {apiVersion: v1, kind: ConfigMap, metadata: {name: x}},
              {apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: other}},
              {apiVersion: v1, kind: Namespace, metadata: {name: other}},
              {apiVersion: v1, kind: Namespace, metadata: {name: web, labels: {team: web}}}]}\n---\n\n---
            {apiVersion: v1, kind: Secret, metadata: {name: x}, stringData: {a: hi, b: unread}}";
        let plugin = Plugin::new("copy", "1").controller(Controller::new("copy", copy));
        let plugin = plugin.access([Access::to::<Namespace>().read()]);
        let calls = Snapshot::from_yaml(manifests).unwrap().run(&plugin);

        let [secret, namespace] = &calls[0].children()[..] else { panic!("{calls:?}") };
        assert_eq!(secret["data"], json!({"a": "aGk="}));
        assert_eq!(namespace["metadata"], json!({"name": "web", "labels": {"team": "web"}}));
        let waiting = Halt::waiting("Secret other/x does not exist");
        assert_eq!(calls[1].outcome.as_ref().err(), Some(&waiting));
    }
}
