//! The Plugin resource: its CRD, and its status as a view of the hosts' records.
//!
//! Hosts that split the work by namespace each keep a record of their own in `status.scopes`. The
//! rest of the status follows from those alone, so no two hosts disagree about it.

use anyhow::Context;
use pintle_cluster::api::Api;
use pintle_model::entry::Entry;
use pintle_model::json::{self, text};
use pintle_model::key::Kind;
use pintle_model::spec::{API_VERSION, Spec};
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::{Value, json};

use super::record::{Phase, Record, State};

pub(super) const MANAGER: &str = "pintle";
/// Keeps a Plugin until its parents are free of the host's finalizers.
const FINALIZER: &str = "pintle.dev/release-parents";

pub fn kind() -> Kind {
    Kind::cluster(API_VERSION, "Plugin", "plugins")
}

pub(super) struct Resource {
    pub entry: Entry,
    pub object: Value,
    pub records: Vec<Record>,
}

impl Resource {
    pub fn parse(entry: Entry) -> anyhow::Result<Self> {
        let object: Value =
            serde_json::from_slice(&entry.body.as_ref().context("its body is missing")?.json())?;
        let records: Result<_, _> =
            json::items(&object["status"]["scopes"]).map(Record::deserialize).collect();
        let records =
            records.context("its status.scopes cannot be read, and may be a newer host's")?;
        Ok(Self { entry, object, records })
    }

    pub fn generation(&self) -> u64 {
        self.object["metadata"]["generation"].as_u64().unwrap_or_default()
    }

    pub fn spec(&self) -> Result<Spec, String> {
        let spec: Result<Option<Spec>, _> = serde_path_to_error::deserialize(&self.object["spec"]);
        spec.map(Option::unwrap_or_default).map_err(|error| format!("spec.{error}"))
    }

    /// The record of the host that serves these namespaces, or that served some of them before.
    pub fn record(&self, namespaces: &[String]) -> Option<&Record> {
        self.records.iter().find(|record| overlap(&record.namespaces, namespaces))
    }

    /// The status with this in place of the host's record.
    pub fn status_with(&self, namespaces: &[String], record: Option<&Record>, now: &str) -> Value {
        let others = self.records.iter().filter(|other| !overlap(&other.namespaces, namespaces));
        let mut records: Vec<_> = others.chain(record).collect();
        records.sort_by_key(|record| &record.namespaces);
        status(&records, &self.object["status"], now)
    }

    /// The merge patch that puts the finalizer on or takes it off, if one is needed.
    pub fn finalizer_patch(&self, wanted: bool) -> Option<Value> {
        finalizer_patch(&self.object, wanted)
    }
}

/// Takes the host's finalizer off a Plugin. Returns whether there was one.
pub async fn let_go(api: &Api, name: &str) -> anyhow::Result<bool> {
    let key = kind().key("", name);
    let object = api.get_value(&key.path()).await.with_context(|| format!("reading {key}"))?;
    let Some(patch) = object.and_then(|object| finalizer_patch(&object, false)) else {
        return Ok(false);
    };
    api.merge(&key.path(), MANAGER, &patch).await.with_context(|| format!("releasing {key}"))?;
    Ok(true)
}

fn finalizer_patch(object: &Value, wanted: bool) -> Option<Value> {
    let metadata = &object["metadata"];
    let (ours, mut finalizers): (Vec<_>, Vec<_>) =
        json::strings(&metadata["finalizers"]).partition(|name| *name == FINALIZER);
    finalizers.extend(wanted.then_some(FINALIZER));
    (ours.is_empty() == wanted).then(|| json!({"metadata": {"finalizers": finalizers, "resourceVersion": metadata["resourceVersion"]}}))
}

fn overlap(a: &[String], b: &[String]) -> bool {
    a.is_empty() || b.is_empty() || a.iter().any(|namespace| b.contains(namespace))
}

fn status(records: &[&Record], before: &Value, now: &str) -> Value {
    let Some(shown) = records.iter().max_by_key(|record| record.phases()[0].0) else {
        return json!({});
    };
    let told = |record: &Record| {
        let place = if records.len() > 1 {
            format!("in {}: ", record.namespaces.join(", "))
        } else {
            String::new()
        };
        record
            .phases()
            .into_iter()
            .map(move |(phase, message)| (phase, format!("{place}{message}")))
    };
    let phases: Vec<_> =
        told(shown).chain(records.iter().flat_map(|record| told(record))).collect();
    let (phase, message) = &phases[0];
    let find = |wanted: &[Phase]| phases.iter().find(|(phase, _)| wanted.contains(phase));
    let generation = records.iter().map(|record| record.observed_generation).min();
    let parents: usize = records.iter().map(|record| record.parents).sum();
    let healthy: usize = records.iter().map(|record| record.healthy_parents).sum();
    let hold = records.iter().chain([shown]).rev().find_map(|record| match record.state() {
        Some(State::Held { hold }) => Some(hold),
        _ => record.rollback.as_ref()?.hold.as_ref(),
    });

    let condition = |kind: &str, holds: bool, reason: &str, message: &str| {
        let status = if holds { "True" } else { "False" };
        let old = json::items(&before["conditions"])
            .find(|old| old["type"] == kind && old["status"] == status);
        let since = old.map_or(now, |old| text(&old["lastTransitionTime"]));
        json!({
            "type": kind, "status": status, "reason": reason, "message": message,
            "lastTransitionTime": since, "observedGeneration": generation,
        })
    };
    let during = |kind: &str, wanted: &[Phase], reason: Option<&str>| match find(wanted) {
        Some((phase, message)) => {
            condition(kind, true, reason.unwrap_or(&phase.to_string()), message)
        }
        None => condition(kind, false, &format!("Not{kind}"), ""),
    };
    let running = records.iter().all(|record| record.running);
    let unready = phases.iter().find(|(phase, _)| ![Phase::Running, Phase::Braked].contains(phase));
    let (ready_phase, ready_message) = unready.unwrap_or(&phases[0]);
    let blind: Vec<&str> =
        records.iter().flat_map(|it| &it.failing_watches).map(|it| &**it).collect();
    let blind = json::shorten(&blind.join("; "), 2048);
    let ready = match unready {
        None if !blind.is_empty() => condition("Ready", false, "WatchFailing", &blind),
        _ => condition(
            "Ready",
            running && unready.is_none(),
            &ready_phase.to_string(),
            ready_message,
        ),
    };
    let message = if blind.is_empty() { message.clone() } else { format!("{message}; {blind}") };
    let well = running && healthy == parents;
    let conditions = [
        ready,
        condition("Available", running, if running { "Running" } else { "NotRunning" }, ""),
        condition("Healthy", well, if well { "AllHealthy" } else { "NotAllHealthy" }, ""),
        condition(
            "Watching",
            blind.is_empty(),
            if blind.is_empty() { "Watching" } else { "WatchFailing" },
            &blind,
        ),
        during("Progressing", &[Phase::Preflight, Phase::RollingOut, Phase::RollingBack], None),
        during("Held", &[Phase::Held, Phase::RollbackHeld], hold.map(|hold| &*hold.reason)),
        during("RolledBack", &[Phase::RolledBack], None),
        during("Braked", &[Phase::Braked], None),
    ];
    let stable = shown.stable.as_ref();
    let mut status = json!({
        "phase": phase.to_string(),
        "message": message,
        "observedGeneration": generation,
        "version": stable.map(|stable| &stable.version),
        "digest": stable.map(|stable| &stable.digest),
        "revision": stable.map(|stable| &stable.revision),
        "healthy": format!("{healthy}/{parents}"),
        "approval": hold.map(|hold| &hold.approval),
        "conditions": conditions,
        "scopes": records,
    });
    json::object(&mut status).retain(|_, value| !value.is_null());
    status
}

/// The CustomResourceDefinition of Plugin.
pub fn crd() -> Value {
    let settings = SchemaSettings::openapi3()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let mut spec = settings.into_generator().into_root_schema_for::<Spec>().to_value();
    make_structural(&mut spec);
    let string = |description: &str| json!({"type": "string", "description": description});
    let list = |description: &str| {
        let items = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        json!({"type": "array", "description": description, "items": items})
    };
    let status = json!({"type": "object", "properties": {
        "phase": string("Running, Preflight, Held, RollingOut, RollingBack, RollbackHeld, RolledBack, Braked or Failed."),
        "message": string("Why it is in that phase, and what to do about it."),
        "observedGeneration": {"type": "integer", "format": "int64"},
        "version": string("The version of the stable revision."),
        "digest": string("The digest of the stable revision's manifest, or of its file in the bundle."),
        "revision": string("Names the stable component together with its settings."),
        "healthy": string("How many of the parents are healthy."),
        "approval": string("While something is held, the value of spec.approval that lets it go ahead."),
        "conditions": list("Ready, Available, Healthy, Watching, Progressing, Held, RolledBack and Braked."),
        "scopes": list("For each host's namespaces: the stable revision, the candidate and its step."),
    }});
    let column = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "plugins.pintle.dev"},
        "spec": {
            "group": "pintle.dev",
            "scope": "Cluster",
            "names": {"kind": "Plugin", "plural": "plugins", "singular": "plugin"},
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Version", ".status.version"),
                    column("Phase", ".status.phase"),
                    column("Healthy", ".status.healthy"),
                    column("Digest", ".status.digest"),
                    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
                    {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
                ],
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": "An operator that a Pintle host runs. Whoever may write one holds the host's whole authority.",
                    "properties": {"spec": spec, "status": status},
                }},
            }],
        },
    })
}

/// Leaves what the API server accepts in a schema. Defaults stay the host's, and are not stored.
fn make_structural(schema: &mut Value) {
    let schema = json::object(schema);
    schema.retain(|keyword, _| {
        !["default", "format", "title", "nullable"].contains(&keyword.as_str())
    });
    if schema.remove("additionalProperties").is_some_and(|others| others != false) {
        schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
    schema.get_mut("items").into_iter().for_each(make_structural);
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    properties.into_iter().flat_map(|properties| properties.values_mut()).for_each(make_structural);
}
