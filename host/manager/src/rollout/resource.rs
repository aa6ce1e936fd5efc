//! The Plugin resource. A user's says what is to run. One that a host has made, an *entry*, only
//! reports on a plugin of the bundle, until a user applies a Plugin over it.

use anyhow::Context;
use pintle_cluster::api::Api;
use pintle_model::entry::Entry;
use pintle_model::json;
use pintle_model::key::Kind;
use pintle_model::spec::{API_VERSION, Spec};
use serde::Deserialize;
use serde_json::{Value, json};

use super::host::Installation;
use super::record::Record;

pub(super) const MANAGER: &str = "pintle";
pub const ENTRY_LABEL: &str = "pintle.dev/from-bundle";
/// On a Plugin: the operator that has its parents. While such a Plugin is suspended it admits nothing,
/// and has no stable revision, as the live objects are no longer any revision's.
pub const YIELDS_TO: &str = "pintle.dev/yields-to";
/// Keeps a Plugin until its parents are free of the host's finalizers.
const FINALIZER: &str = "pintle.dev/release-parents";
/// The fields of a spec that can be patched into an entry, and leave it one.
const CONTROLS: [&str; 2] = ["approval", "suspend"];

pub fn kind() -> Kind {
    Kind::cluster(API_VERSION, "Plugin", "plugins")
}

pub(crate) struct Resource {
    pub entry: Entry,
    pub object: Value,
    pub records: Vec<Record>,
}

impl Resource {
    pub fn parse(entry: Entry) -> anyhow::Result<Self> {
        let object = entry.body.as_ref().context("its body is missing")?.value()?;
        let records: Result<_, _> =
            json::items(&object["status"]["scopes"]).map(Record::deserialize).collect();
        let records =
            records.context("its status.scopes cannot be read, and may be a newer host's")?;
        Ok(Self { entry, object, records })
    }

    pub fn generation(&self) -> u64 {
        self.object["metadata"]["generation"].as_u64().unwrap_or_default()
    }

    pub fn is_entry(&self) -> bool {
        is_entry(&self.object)
    }

    pub fn spec(&self) -> Result<Spec, String> {
        let spec: Result<Option<Spec>, _> = serde_path_to_error::deserialize(&self.object["spec"]);
        spec.map(Option::unwrap_or_default).map_err(|error| format!("spec.{error}"))
    }

    /// The record of the host that serves these namespaces, or that served some of them before.
    pub fn record(&self, namespaces: &[String]) -> Option<&Record> {
        self.records.iter().find(|record| overlap(&record.namespaces, namespaces))
    }

    pub fn record_of(&self, installation: &Installation) -> Option<&Record> {
        self.records.iter().find(|record| record.is_of(installation))
    }

    /// The merge patch that puts the finalizer on or takes it off, if one is needed.
    pub fn finalizer_patch(&self, wanted: bool) -> Option<Value> {
        finalizer_patch(&self.object, wanted)
    }
}

impl Record {
    pub(super) fn is_of(&self, installation: &Installation) -> bool {
        self.host.as_ref().is_some_and(|host| host.is(installation))
    }
}

/// Whether a host has made a Plugin, and no user has applied it or given it a setting since.
pub fn is_entry(plugin: &Value) -> bool {
    let metadata = &plugin["metadata"];
    let applies_spec =
        |it: &Value| it["operation"] == "Apply" && it["fieldsV1"]["f:spec"].is_object();
    metadata["labels"][ENTRY_LABEL].is_string()
        && json::members(&plugin["spec"]).all(|(field, _)| CONTROLS.contains(&&**field))
        && metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].is_null()
        && !json::items(&metadata["managedFields"]).any(applies_spec)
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

/// Whether two lists of served namespaces share one. An empty list is all.
pub(super) fn overlap(a: &[String], b: &[String]) -> bool {
    a.is_empty() || b.is_empty() || a.iter().any(|namespace| b.contains(namespace))
}
