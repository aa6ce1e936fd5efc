//! Create, apply, merge patch and delete, with the API server's preconditions and refusals.

use std::sync::Arc;

use pintle_model::quantity::nanos;
use serde_json::{Value, json};

use super::fields::{self, Writer};
use super::kinds::Served;
use super::rules;
use super::schema::Findings;
use super::store::{CRDS, Key, Store};
use crate::http::Refusal;
use crate::object::{fold_string_data, is_terminating, members, take, text};

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Create,
    Apply,
    Merge,
}

pub struct Write<'a> {
    pub verb: Verb,
    pub kind: &'a Served,
    pub key: Key,
    pub writer: Writer<'a>,
    /// Refuse unknown fields rather than drop them.
    pub strict: bool,
    pub dry_run: bool,
}

impl Write<'_> {
    pub fn perform(&self, store: &mut Store, mut body: Value) -> Result<Arc<Value>, Refusal> {
        if !body.is_object() || body.get("metadata").is_some_and(|metadata| !metadata.is_object()) {
            return Err(Refusal::new(400, "the body must be an object"));
        }
        // A create is validated as a new object, and only then is its name looked for.
        let (taken, stored) = match store.objects.get(&self.key) {
            Some(_) if self.verb == Verb::Create => (true, None),
            stored => (false, stored.cloned()),
        };
        self.check_preconditions(store, stored.as_deref(), &body["metadata"])?;
        let mut live = stored.as_deref().cloned().unwrap_or_else(|| self.blank(store));
        live["apiVersion"] = self.kind.api_version.as_str().into();
        let mut entries = take(&mut live["metadata"], "managedFields");
        if let Some(given) = body.pointer_mut("/metadata").map(|m| take(m, "managedFields"))
            && given.as_array().is_some_and(|given| given.iter().all(Value::is_object))
        {
            entries = given;
        }
        let mut entries = entries.as_array_mut().map(std::mem::take).unwrap_or_default();
        self.narrow(&mut body);
        let mut object = self.merge(&live, body, &mut entries)?;
        self.validate(&mut object, stored.as_ref().map(|_| &live))?;
        if let Some(old) = stored.as_ref().filter(|_| self.key.resource == "persistentvolumeclaims")
        {
            self.check_growth(store, old, &object)?;
        }
        if taken {
            let message = format!("{} already exists", title(&self.key));
            return Err(Refusal { reason: "AlreadyExists", ..Refusal::new(409, message) });
        }
        self.count_generation(&mut object, stored.as_ref().map(|_| &live));
        if !entries.is_empty() {
            object["metadata"]["managedFields"] = entries.into();
        }
        if let Some(stored) = &stored {
            object["apiVersion"] = stored["apiVersion"].clone();
        }
        if self.dry_run || stored.as_deref() == Some(&object) {
            return Ok(object.into());
        }
        if self.key.resource == CRDS {
            let served = Served::of_crd(&object).map_err(|fault| self.invalid(&[fault]))?;
            store.kinds.retain(|kind| kind.resource() != self.key.name);
            store.kinds.extend(served);
        }
        Ok(store.put(&self.key, object))
    }

    fn check_preconditions(
        &self,
        store: &Store,
        live: Option<&Value>,
        given: &Value,
    ) -> Result<(), Refusal> {
        let Some(live) = live else { return self.check_creation(store, given) };
        let differs = |field: &str| {
            !text(&given[field]).is_empty() && given[field] != live["metadata"][field]
        };
        if differs("resourceVersion") {
            Err(conflict(
                &self.key,
                "the object has been modified; please apply your changes to the latest version and try again",
            ))
        } else if differs("uid") && !self.writer.status {
            Err(self.invalid(&["metadata.uid: Invalid value: field is immutable".into()]))
        } else {
            Ok(())
        }
    }

    fn check_creation(&self, store: &Store, given: &Value) -> Result<(), Refusal> {
        if self.verb == Verb::Merge || self.writer.status {
            return Err(not_found(&self.key));
        }
        if self.verb == Verb::Apply && given["uid"].is_string() {
            return Err(conflict(&self.key, "uid mismatch: no existing object was found"));
        }
        let namespace = Key::new("namespaces", "", &self.key.namespace);
        let crd = Key::new(CRDS, "", &self.key.resource);
        if self.kind.namespaced && !store.objects.contains_key(&namespace) {
            return Err(not_found(&namespace));
        }
        let ending = |key: &&Key| store.objects.get(key).is_some_and(|o| is_terminating(o));
        match [namespace, crd].iter().find(ending) {
            Some(key) => Err(Refusal {
                details: json!({"causes": [{"reason": "NamespaceTerminating"}]}),
                ..Refusal::new(403, format!("{} is being terminated", title(key)))
            }),
            None => Ok(()),
        }
    }

    fn check_growth(&self, store: &Store, old: &Value, new: &Value) -> Result<(), Refusal> {
        let size = |claim: &Value| nanos(text(&claim["spec"]["resources"]["requests"]["storage"]));
        if size(new) <= size(old) {
            return Ok(());
        }
        let class =
            Key::new("storageclasses.storage.k8s.io", "", text(&old["spec"]["storageClassName"]));
        if old["status"]["phase"] != "Bound" {
            Err(self.invalid(&[
                "spec: Forbidden: spec is immutable after creation, until the claim is bound"
                    .into(),
            ]))
        } else if store
            .objects
            .get(&class)
            .is_none_or(|class| class["allowVolumeExpansion"] != true)
        {
            Err(Refusal::new(
                403,
                format!(
                    "{} is forbidden: only dynamically provisioned pvc can be resized, if its class allows it",
                    title(&self.key)
                ),
            ))
        } else {
            Ok(())
        }
    }

    fn blank(&self, store: &mut Store) -> Value {
        let uid = if self.dry_run { String::new() } else { store.new_uid(&self.key) };
        let metadata =
            json!({"name": self.key.name, "uid": uid, "creationTimestamp": store.time()});
        let mut object = json!({"kind": self.kind.name, "metadata": metadata});
        if self.kind.namespaced {
            object["metadata"]["namespace"] = self.key.namespace.as_str().into();
        }
        if self.kind.has_status && !self.kind.custom {
            object["status"] = match self.kind.name.as_str() {
                "Namespace" => json!({"phase": "Active"}),
                "Pod" | "PersistentVolumeClaim" => json!({"phase": "Pending"}),
                "Service" | "Ingress" => json!({"loadBalancer": {}}),
                "StatefulSet" | "ReplicaSet" => json!({"replicas": 0}),
                _ => json!({}),
            };
        }
        object
    }

    /// Leaves in `body` only what this write may change.
    fn narrow(&self, body: &mut Value) {
        if let Some(body) = body.as_object_mut() {
            let other_half =
                |name: &str| self.kind.has_status && (name == "status") != self.writer.status;
            body.retain(|name, _| name != "kind" && !other_half(name));
            body.insert("apiVersion".into(), self.kind.api_version.as_str().into());
        }
        if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
            metadata.retain(|name, _| {
                !crate::object::is_server_set(name)
                    && !matches!(name.as_str(), "name" | "namespace")
            });
        }
        if self.key.resource == "secrets" {
            fold_string_data(body);
        }
    }

    fn merge(&self, live: &Value, body: Value, entries: &mut Vec<Value>) -> Result<Value, Refusal> {
        let schema = self.kind.schema();
        if self.verb != Verb::Apply {
            let mut object = live.clone();
            json_patch::merge(&mut object, &body);
            fields::update(schema, live, &object, &self.writer, entries);
            return Ok(object);
        }
        match schema.duplicate(&body) {
            Some(fault) => Err(self.untyped(&fault)),
            None => Ok(fields::apply(schema, live, &body, &self.writer, entries)),
        }
    }

    fn validate(&self, object: &mut Value, old: Option<&Value>) -> Result<(), Refusal> {
        let mut found = Findings::default();
        self.kind.schema().conform(object, &mut String::new(), &mut found);
        if self.verb == Verb::Apply {
            let unknown =
                found.unknown.iter().map(|path| format!("{path}: field not declared in schema"));
            if let Some(fault) = unknown.chain(found.malformed.drain(..)).next() {
                return Err(self.untyped(&fault));
            }
        }
        if !self.kind.custom {
            // Go's zero values stand in for what a built-in kind's status requires.
            found.invalid.retain(|fault| {
                !(fault.starts_with(".status") && fault.ends_with("Required value"))
            });
            self.default(object);
        }
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.retain(|_, member| *member != json!({}) && *member != json!([]));
        }
        let unknown = found.unknown.iter().filter(|_| self.strict);
        let mut faults: Vec<String> =
            unknown.map(|path| format!("{path}: unknown field")).collect();
        faults.extend(found.malformed.into_iter().chain(found.invalid));
        if faults.is_empty() {
            faults = rules::faults(self.kind, object, old);
        }
        if faults.is_empty() { Ok(()) } else { Err(self.invalid(&faults)) }
    }

    fn default(&self, object: &mut Value) {
        let (holder, field, value) = match self.kind.name.as_str() {
            "Secret" => (object, "type", "Opaque"),
            "Service" => (&mut object["spec"], "type", "ClusterIP"),
            "StatefulSet" => (&mut object["spec"], "podManagementPolicy", "OrderedReady"),
            "Namespace" => {
                (&mut object["metadata"]["labels"], "kubernetes.io/metadata.name", &*self.key.name)
            }
            _ => return,
        };
        if holder[field].is_null() && (holder.is_object() || holder.is_null()) {
            holder[field] = value.into();
        }
    }

    fn count_generation(&self, object: &mut Value, old: Option<&Value>) {
        let counts = |name: &str| name != "metadata" && (name != "status" || !self.kind.has_status);
        let generation = old.map_or(1, |old| {
            let content = |object| members(object).filter(|(name, _)| counts(name));
            let annotated = self.key.resource == "deployments.apps"
                && old["metadata"]["annotations"] != object["metadata"]["annotations"];
            let changed = annotated || !content(old).eq(content(object));
            old["metadata"]["generation"].as_u64().unwrap_or(0) + u64::from(changed)
        });
        if self.kind.has_generation() {
            object["metadata"]["generation"] = generation.into();
        }
    }

    fn untyped(&self, fault: &str) -> Refusal {
        Refusal::new(
            500,
            format!("failed to create typed patch object ({}): {fault}", title(&self.key)),
        )
    }

    fn invalid(&self, faults: &[String]) -> Refusal {
        let faults: Vec<&str> = faults.iter().map(|fault| fault.trim_start_matches('.')).collect();
        let message =
            format!("{} {:?} is invalid: {}", self.kind.name, self.key.name, faults.join(", "));
        let causes = faults.iter().filter_map(|fault| fault.split_once(": "));
        let causes = causes.map(|(field, message)| json!({"field": field, "message": message}));
        Refusal {
            details: json!({"causes": causes.collect::<Value>()}),
            ..Refusal::new(422, message)
        }
    }
}

pub fn delete(store: &mut Store, key: &Key, options: &Value) -> Result<Arc<Value>, Refusal> {
    let live = store.objects.get(key).cloned().ok_or_else(|| not_found(key))?;
    if members(&options["preconditions"]).any(|(name, value)| live["metadata"][name] != *value) {
        return Err(conflict(key, "Precondition failed"));
    }
    if options["propagationPolicy"] == "Orphan" {
        store.orphan_dependents(&live["metadata"]["uid"]);
    }
    store.delete(key);
    Ok(store.objects.get(key).cloned().unwrap_or(live))
}

pub fn not_found(key: &Key) -> Refusal {
    let details = json!({"name": key.name, "kind": key.resource.split('.').next()});
    Refusal { details, ..Refusal::new(404, format!("{} not found", title(key))) }
}

fn conflict(key: &Key, why: &str) -> Refusal {
    Refusal::new(409, format!("Operation cannot be fulfilled on {}: {why}", title(key)))
}

fn title(key: &Key) -> String {
    format!("{} {:?}", key.resource, key.name)
}
