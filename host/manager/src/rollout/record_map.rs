//! The ConfigMap in the host's namespace that holds one plugin's record, and what `pintle rollout`
//! has asked of it.
//!
//! A host that is refused such a ConfigMap keeps its record in memory, and says so.

use std::time::Duration;

use anyhow::Context;
use pintle_cluster::api::{Api, ApiError};
use pintle_model::json::{self, text};
use pintle_model::key::{Key, Kind, escape};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::archive::Archive;
use super::host::{Host, INSTALLATION_LABEL};
use super::record::{Observed, Record};
use super::record_watch::RecordWatch;
use super::resource::{MANAGER, overlap};

/// Has the plugin's name.
pub(super) const RECORD_LABEL: &str = "pintle.dev/record";
/// How often a record is read while there is no watch.
const POLL: Duration = Duration::from_secs(10);
/// How long a host that is refused the ConfigMap does without.
const REFUSED_FOR: Duration = Duration::from_secs(60);

/// A record's ConfigMap as it was last seen.
#[derive(Clone)]
pub(super) struct Stored {
    pub key: Key,
    pub uid: String,
    pub version: String,
    pub record: Record,
    pub requests: Requests,
}

/// What `pintle rollout` leaves for the host, which takes each away once it is spent.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Requests {
    pub approval: Option<String>,
    /// The revision to undo.
    pub undo: Option<String>,
}

impl Stored {
    pub fn parse(object: &Value) -> anyhow::Result<Self> {
        let (metadata, data) = (&object["metadata"], &object["data"]);
        let key = Kind::config_map().key(text(&metadata["namespace"]), text(&metadata["name"]));
        let record = serde_json::from_str(text(&data["record"])).with_context(|| {
            format!("{key} cannot be read, and may be a newer host's; delete it to start from the live objects")
        })?;
        let [approval, undo] = ["approval", "undo"].map(|key| data[key].as_str().map(String::from));
        let [uid, version] = ["uid", "resourceVersion"].map(|key| text(&metadata[key]).to_owned());
        Ok(Self { key, uid, version, record, requests: Requests { approval, undo } })
    }
}

pub(super) struct RecordMap {
    api: Api,
    key: Key,
    labels: Value,
    pub stored: Option<Stored>,
    /// None when it must be read again.
    read_at: Option<Instant>,
    /// Why there is none, and when that was found.
    refused: Option<(String, Instant)>,
}

impl RecordMap {
    pub fn new(Host { engine, installation, .. }: &Host, plugin: &str) -> Self {
        Self {
            api: engine.api().clone(),
            key: installation.record_key(plugin),
            labels: json!({INSTALLATION_LABEL: installation.label(), RECORD_LABEL: plugin}),
            stored: None,
            read_at: None,
            refused: None,
        }
    }

    pub fn refusal(&self) -> Option<&str> {
        self.refused.as_ref().map(|(cause, _)| &**cause)
    }

    pub fn requests(&self) -> Requests {
        self.stored.as_ref().map(|stored| stored.requests.clone()).unwrap_or_default()
    }

    /// Reads it again if that is `forced`, or if it may have changed.
    pub async fn refresh(&mut self, watch: &RecordWatch, forced: bool) -> anyhow::Result<()> {
        let known = self.stored.as_ref().map(|stored| &*stored.version);
        let is_current = |read_at: Instant| match watch.has_news(&self.key, known) {
            Some(has_news) => !has_news,
            None => read_at.elapsed() < POLL,
        };
        if !forced && self.read_at.is_some_and(is_current) {
            return Ok(());
        }
        self.read_at = None;
        match self.api.get_value(&self.key.path()).await {
            Ok(object) => self.stored = object.as_ref().map(Stored::parse).transpose()?,
            Err(error) if error.code == 403 && self.stored.is_none() => self.note_refusal(&error),
            Err(error) => return Err(error).with_context(|| format!("reading {}", self.key)),
        }
        self.refused = self.refused.take().filter(|_| self.stored.is_none());
        self.read_at = Some(Instant::now());
        Ok(())
    }

    /// Returns false if someone else has written it since it was read.
    pub async fn write(&mut self, record: &Record) -> anyhow::Result<bool> {
        let record = Record { observed: Observed::default(), ..record.clone() };
        let is_refused =
            self.refused.as_ref().is_some_and(|(_, when)| when.elapsed() < REFUSED_FOR);
        if self.stored.as_ref().map_or(is_refused, |stored| stored.record == record) {
            return Ok(true);
        }
        self.put(json!({"record": serde_json::to_string_pretty(&record)?})).await
    }

    /// Takes away the requests but for those that are `left`.
    pub async fn spend(&mut self, left: Requests) -> anyhow::Result<()> {
        if self.stored.as_ref().is_some_and(|stored| stored.requests != left) {
            self.put(json!({"approval": left.approval, "undo": left.undo})).await?;
        }
        Ok(())
    }

    pub async fn delete(&mut self) -> anyhow::Result<()> {
        let Some(Stored { key, uid, version, .. }) = &self.stored else { return Ok(()) };
        self.read_at = None;
        match self.api.delete(key, uid, version).await {
            Err(error) if error.code == 403 => tracing::warn!("{key} is left behind: {error}"),
            Err(error) if error.code == 404 => {}
            reply => _ = reply.with_context(|| format!("deleting {key}"))?,
        }
        self.stored = None;
        Ok(())
    }

    /// Merges into the data of the version that was read, or creates the ConfigMap.
    async fn put(&mut self, data: Value) -> anyhow::Result<bool> {
        // A write that fails, or is dropped, may still have happened. It is then read again.
        let read_at = self.read_at.take();
        let reply = match &self.stored {
            Some(Stored { version, .. }) => {
                let patch = json!({"metadata": {"resourceVersion": version}, "data": data});
                self.api.merge(&self.key.path(), MANAGER, &patch).await
            }
            None => {
                let (mut object, path) =
                    (self.key.stub(), self.key.kind.path(self.key.name.namespace()));
                (object["metadata"]["labels"], object["data"]) = (self.labels.clone(), data);
                self.api.create(&format!("{path}?fieldManager={MANAGER}"), &object).await
            }
        };
        match reply {
            Err(error) if error.code == 409 || (error.code == 404 && self.stored.is_some()) => {
                return Ok(false);
            }
            Err(error) if !error.is_transient() && self.stored.is_none() => {
                self.note_refusal(&error)
            }
            reply => {
                let reply = reply.with_context(|| format!("writing {}", self.key))?;
                (self.stored, self.refused) =
                    (Some(Stored::parse(&serde_json::from_slice(&reply)?)?), None);
            }
        }
        self.read_at = read_at;
        Ok(true)
    }

    fn note_refusal(&mut self, error: &ApiError) {
        let cause =
            format!("a restart has no last good revision, as {} is refused: {error}", self.key);
        if self.refused.replace((cause.clone(), Instant::now())).is_none() {
            tracing::warn!("{cause}");
        }
    }
}

/// Whether a plugin has a stable revision on record. It is only a hint, and false on an error.
pub(crate) async fn has_run(host: &Host, plugin: &str) -> bool {
    let mut map = RecordMap::new(host, plugin);
    map.refresh(&host.records, true).await.ok();
    map.stored.is_some_and(|stored| stored.record.stable.is_some())
}

/// Deletes what this host's namespace has on record for the same parents under another name, as it
/// does after `--namespace` has changed. That revision would be out of date if the name came back.
pub(super) async fn delete_superseded(host: &Host, plugin: &str) -> anyhow::Result<()> {
    let (api, own) = (host.engine.api(), &host.installation);
    for Stored { key, uid, version, record, .. } in
        list_records(api, plugin, &own.namespace).await?
    {
        let installation = record.host.as_ref().filter(|other| !other.is(own));
        if let Some(installation) =
            installation.filter(|_| overlap(&record.namespaces, &host.engine.options().namespaces))
        {
            api.delete(&key, &uid, &version).await?;
            tracing::info!(plugin, "deleted {key}, as this host has taken over its parents");
            Archive { api, installation, plugin }.keep_only(&Default::default()).await?;
        }
    }
    Ok(())
}

/// A plugin's records in a namespace, or in all if that is empty. One that names another namespace than its own is no host's, and is passed over.
pub(super) async fn list_records(
    api: &Api,
    plugin: &str,
    namespace: &str,
) -> anyhow::Result<Vec<Stored>> {
    let selector = escape(&format!("{RECORD_LABEL}={plugin}"));
    let path = format!("{}?labelSelector={selector}", Kind::config_map().path(namespace));
    let list =
        api.get_value(&path).await.context("looking for the host's record")?.unwrap_or_default();
    let is_genuine = |it: &Stored| {
        it.record.host.as_ref().is_some_and(|host| host.namespace == it.key.name.namespace())
    };
    Ok(json::items(&list["items"])
        .filter_map(|it| Stored::parse(it).ok())
        .filter(is_genuine)
        .collect())
}

/// The plugins that have a record in a namespace, or in any if that is empty.
pub(super) async fn recorded_plugins(api: &Api, namespace: &str) -> anyhow::Result<Vec<String>> {
    let path = format!("{}?labelSelector={RECORD_LABEL}", Kind::config_map().path(namespace));
    let list =
        api.get_value(&path).await.context("looking for the hosts' records")?.unwrap_or_default();
    let plugin = |record: &Value| text(&record["metadata"]["labels"][RECORD_LABEL]).to_owned();
    Ok(json::items(&list["items"]).map(plugin).collect())
}
