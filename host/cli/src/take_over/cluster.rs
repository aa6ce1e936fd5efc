//! The cluster as the two commands read it, write it and wait for it.

use std::time::Duration;

use anyhow::{Context, bail};
use pintle_cluster::api::{Api, ApiError};
use pintle_cluster::list;
use pintle_manager::rollout;
use pintle_model::json::text;
use pintle_model::key::{Key, Kind};
use pintle_model::schema;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::Target;
use crate::common::print_lines;

const MANAGER: &str = "pintle-take-over";
const POLL: Duration = Duration::from_millis(300);

pub struct Cluster {
    pub client: kube::Client,
    pub api: Api,
    /// The Plugin resource, which may not exist.
    pub plugin: Key,
    pub host_namespace: Option<String>,
    timeout: Duration,
}

impl Cluster {
    pub(super) async fn connect(target: &Target, plugin: &str) -> anyhow::Result<Self> {
        let client = target.cluster.connect().await?;
        let api = Api::new(client.clone(), Default::default());
        // Watches would go on trying for minutes.
        api.get("/version").await?;
        let (host_namespace, timeout) = (target.host_namespace.clone(), target.timeout);
        Ok(Self { client, api, plugin: rollout::kind().key("", plugin), host_namespace, timeout })
    }

    pub async fn get(&self, key: &Key) -> anyhow::Result<Option<Value>> {
        self.api.get_value(&key.path()).await.with_context(|| format!("reading {key}"))
    }

    /// In all namespaces if that is empty. A kind that is not served has none.
    pub async fn list(&self, kind: &Kind, namespace: &str) -> anyhow::Result<Vec<(Key, Value)>> {
        let mut found = Vec::new();
        let listed =
            list::list(&self.api, kind, namespace, |it| found.push((it.key.clone(), it.body())));
        match listed.await {
            Err(error) if error.code == 404 => {}
            listed => _ = listed.with_context(|| format!("listing {kind}"))?,
        }
        let parsed = found.into_iter().map(|(key, body)| {
            Ok((key, body.map(|body| body.value()).transpose()?.unwrap_or_default()))
        });
        parsed.collect()
    }

    /// All objects of the CRD with this name, whatever its versions are.
    pub async fn list_custom(&self, crd: &str) -> anyhow::Result<Vec<(Key, Value)>> {
        let Some(crd) = self.get(&Kind::crd().key("", crd)).await? else { return Ok(Vec::new()) };
        let (spec, version) = (&crd["spec"], storage_version(&crd));
        let (names, api_version) = (&spec["names"], format!("{}/{version}", text(&spec["group"])));
        let new = if spec["scope"] == "Cluster" { Kind::cluster } else { Kind::namespaced };
        self.list(&new(&api_version, text(&names["kind"]), text(&names["plural"])), "").await
    }

    /// As [`Self::edit`], but one that is absent is created as `new`.
    pub async fn put(
        &self,
        key: &Key,
        patch_for: impl Fn(&Value) -> Value,
        new: &Value,
    ) -> anyhow::Result<()> {
        let path = format!("{}?fieldManager={MANAGER}", key.list_path());
        while !self.edit(key, &patch_for).await? {
            match self.api.create(&path, new).await {
                Err(error) if error.code == 409 => {}
                reply => return reply.map(drop).with_context(|| format!("creating {key}")),
            }
        }
        Ok(())
    }

    /// Writes the merge patch that the object calls for, again if it changes meanwhile. Returns false
    /// if it is absent.
    pub async fn edit(
        &self,
        key: &Key,
        patch_for: impl Fn(&Value) -> Value,
    ) -> anyhow::Result<bool> {
        loop {
            let Some(live) = self.get(key).await? else { return Ok(false) };
            let (mut patch, mut patched) = (patch_for(&live), live.clone());
            json_patch::merge(&mut patched, &patch);
            if patched == live {
                return Ok(true);
            }
            patch["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            match self.api.merge(&key.path(), MANAGER, &patch).await {
                Err(error) if matches!(error.code, 404 | 409) => {}
                reply => return reply.map(|_| true).with_context(|| format!("writing {key}")),
            }
        }
    }

    /// Waits until `look` finds nothing more to wait for, and prints each new thing that it names.
    pub async fn wait(
        &self,
        mut look: impl AsyncFnMut() -> anyhow::Result<Option<String>>,
    ) -> anyhow::Result<()> {
        let (began, mut shown) = (Instant::now(), String::new());
        loop {
            let awaited = match look().await {
                Err(error) if error.downcast_ref().is_some_and(ApiError::is_transient) => {
                    format!("the API server: {error:#}")
                }
                awaited => match awaited? {
                    Some(awaited) => awaited,
                    None => return Ok(()),
                },
            };
            if !self.timeout.is_zero() && began.elapsed() > self.timeout {
                bail!("timed out waiting for {awaited}");
            }
            // What passes at once is not worth a line.
            if awaited != shown && began.elapsed() > 2 * POLL {
                print_lines([format!("  waiting for {awaited}")])?;
                shown = awaited;
            }
            sleep(POLL).await;
        }
    }
}

pub fn storage_version(crd: &Value) -> &str {
    schema::storage(crd).map_or("", |(name, _)| name)
}
