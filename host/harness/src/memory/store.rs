//! The cluster's objects, the log of their changes, finalizers and garbage collection.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::kinds::{BUILT_IN, Served};
use crate::object::{group, is_terminating, items, text};

pub const CRDS: &str = "customresourcedefinitions.apiextensions.k8s.io";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub resource: String,
    /// Empty for a cluster-scoped kind.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(resource: impl Into<String>, namespace: &str, name: &str) -> Self {
        Self { resource: resource.into(), namespace: namespace.into(), name: name.into() }
    }
}

#[derive(Clone)]
pub struct Change {
    pub key: Key,
    pub before: Option<Arc<Value>>,
    pub after: Option<Arc<Value>>,
}

#[derive(Clone)]
pub struct Store {
    pub kinds: Vec<Arc<Served>>,
    pub objects: BTreeMap<Key, Arc<Value>>,
    /// The change at index `i` has the resourceVersion `FIRST_VERSION + i + 1`.
    pub log: Vec<Change>,
    pub now: Timestamp,
    /// Decides the UIDs.
    pub seed: u64,
    births: BTreeMap<Key, u64>,
}

/// Above 1, which stands for "must not exist".
pub const FIRST_VERSION: usize = 100;

impl Store {
    pub fn new() -> Self {
        let (objects, births) = (BTreeMap::new(), BTreeMap::new());
        let now = Timestamp::UNIX_EPOCH;
        Self { kinds: BUILT_IN.clone(), objects, log: Vec::new(), now, seed: 0, births }
    }

    pub fn version(&self) -> usize {
        FIRST_VERSION + self.log.len()
    }

    pub fn time(&self) -> Value {
        format!("{:.0}", self.now).into()
    }

    pub fn all<'a>(&'a self, resource: &str) -> impl Iterator<Item = &'a Arc<Value>> + use<'a> {
        let first = Key::new(resource, "", "");
        let from = self.objects.range(first.clone()..);
        from.take_while(move |(key, _)| key.resource == first.resource).map(|(_, object)| object)
    }

    /// The same for the same seed, whatever the order in which objects are made.
    pub fn new_uid(&mut self, key: &Key) -> String {
        let births = self.births.entry(key.clone()).or_default();
        *births += 1;
        let mut hasher = DefaultHasher::new();
        (self.seed, key, *births).hash(&mut hasher);
        let hash = hasher.finish();
        format!("{:08x}-0000-4000-8000-{:012x}", hash >> 32, hash & 0xffff_ffff_ffff)
    }

    /// Stores a changed object, and lets the collector act on it.
    pub fn put(&mut self, key: &Key, mut object: Value) -> Arc<Value> {
        if is_terminating(&object) && !self.is_held(key, &object) {
            self.remove(key);
            return object.into();
        }
        object["metadata"]["resourceVersion"] = (self.version() + 1).to_string().into();
        let object = Arc::new(object);
        let before = self.objects.insert(key.clone(), object.clone());
        self.log.push(Change { key: key.clone(), before, after: Some(object.clone()) });
        self.collect(key);
        object
    }

    /// Removes the object, or marks it while something holds it.
    pub fn delete(&mut self, key: &Key) {
        let Some(object) = self.objects.get(key) else { return };
        if is_terminating(object) {
            return;
        }
        let mut object = Value::clone(object);
        let metadata = &mut object["metadata"];
        metadata["deletionTimestamp"] = self.time();
        metadata["deletionGracePeriodSeconds"] = 0.into();
        if let Some(generation) = metadata["generation"].as_u64() {
            metadata["generation"] = (generation + 1).into();
        }
        if key.resource == "namespaces" {
            object["status"] = json!({"phase": "Terminating"});
        }
        self.put(key, object);
        let contents: Vec<Key> = self.contents(key).cloned().collect();
        contents.iter().for_each(|key| self.delete(key));
    }

    /// Takes an owner out of every object's references.
    pub fn orphan_dependents(&mut self, uid: &Value) {
        for (key, object) in self.objects.clone() {
            let owners = items(&object["metadata"]["ownerReferences"]);
            let others: Vec<_> = owners.iter().filter(|owner| owner["uid"] != *uid).collect();
            if others.len() < owners.len() {
                let (mut object, others) =
                    (Value::clone(&object), Some(others).filter(|it| !it.is_empty()));
                json_patch::merge(&mut object, &json!({"metadata": {"ownerReferences": others}}));
                self.put(&key, object);
            }
        }
    }

    /// The objects in a namespace, or of a CRD's kind.
    fn contents<'a>(&'a self, of: &'a Key) -> impl Iterator<Item = &'a Key> {
        let container = matches!(of.resource.as_str(), "namespaces" | CRDS);
        self.objects.keys().take_while(move |_| container).filter(|key| {
            of.name == *if of.resource == CRDS { &key.resource } else { &key.namespace }
        })
    }

    fn is_held(&self, key: &Key, object: &Value) -> bool {
        !items(&object["metadata"]["finalizers"]).is_empty() || self.contents(key).next().is_some()
    }

    fn remove(&mut self, key: &Key) {
        let Some(object) = self.objects.remove(key) else { return };
        self.log.push(Change { key: key.clone(), before: Some(object.clone()), after: None });
        let owned = |other: &Value| {
            let mut owners = items(&other["metadata"]["ownerReferences"]).iter();
            owners.any(|owner| owner["uid"] == object["metadata"]["uid"])
        };
        let dependents = self.objects.iter().filter(|(_, other)| owned(other));
        let dependents: Vec<Key> = dependents.map(|(key, _)| key.clone()).collect();
        dependents.iter().for_each(|key| self.collect(key));
        if key.resource == CRDS {
            self.kinds.retain(|kind| kind.resource() != key.name);
        }
        for container in
            [Key::new("namespaces", "", &key.namespace), Key::new(CRDS, "", &key.resource)]
        {
            if self
                .objects
                .get(&container)
                .is_some_and(|object| is_terminating(object) && !self.is_held(&container, object))
            {
                self.remove(&container);
            }
        }
    }

    /// Deletes an object whose owners are all gone, or else forgets those that are.
    fn collect(&mut self, key: &Key) {
        let Some(object) = self.objects.get(key).cloned() else { return };
        let owners = items(&object["metadata"]["ownerReferences"]);
        let living: Vec<&Value> = owners.iter().filter(|owner| !self.is_gone(owner, key)).collect();
        match living.len() {
            count if count == owners.len() => {}
            0 => self.delete(key),
            _ => {
                let mut object = Value::clone(&object);
                object["metadata"]["ownerReferences"] = living.into_iter().cloned().collect();
                self.put(key, object);
            }
        }
    }

    /// The collector cannot tell for a kind that is not served, or for a namespaced owner of a
    /// cluster-scoped object. It looks for any other in the dependent's own namespace.
    fn is_gone(&self, owner: &Value, dependent: &Key) -> bool {
        let group = group(text(&owner["apiVersion"]));
        let kind =
            self.kinds.iter().find(|kind| owner["kind"] == kind.name && kind.group() == group);
        kind.filter(|kind| !kind.namespaced || !dependent.namespace.is_empty()).is_some_and(
            |kind| {
                let namespace = if kind.namespaced { &dependent.namespace } else { "" };
                let live =
                    self.objects.get(&Key::new(kind.resource(), namespace, text(&owner["name"])));
                live.is_none_or(|live| live["metadata"]["uid"] != owner["uid"])
            },
        )
    }
}
