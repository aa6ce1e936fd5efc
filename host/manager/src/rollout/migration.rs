//! Stores every object of a converted kind anew, once its CRD stores another version.
//!
//! Invariant: a version leaves `status.storedVersions` only after every object has been rewritten.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use pintle_cluster::api::Api;
use pintle_cluster::tasks::Scoped;
use pintle_cluster::{crds, list};
use pintle_engine::Plugin;
use pintle_model::key::Kind;
use pintle_model::{json, schema};
use serde_json::json;
use tokio::time::sleep;

const MANAGER: &str = "pintle.dev/migration";
/// For every API server to have seen the CRD's new storage version.
const SPREAD: Duration = Duration::from_secs(5);
const ROUND: Duration = Duration::from_secs(60);

/// The task, and the revision that it is for.
#[derive(Default)]
pub(super) struct Migration(Option<(String, Scoped)>);

impl Migration {
    /// `settled` is the revision that serves every parent, unless a rollout could still go back.
    pub fn follow(&mut self, api: &Api, settled: Option<&Arc<Plugin>>) {
        let Some(plugin) = settled.filter(|it| !it.description.conversions.is_empty()) else {
            return self.0 = None;
        };
        if self.0.as_ref().is_none_or(|(revision, _)| *revision != plugin.revision) {
            let (name, kinds) = (plugin.name().to_owned(), plugin.description.conversions.clone());
            let task = Scoped::new(tokio::spawn(keep_migrated(api.clone(), name, kinds)));
            self.0 = Some((plugin.revision.clone(), task));
        }
    }
}

async fn keep_migrated(api: Api, plugin: String, kinds: Vec<Kind>) {
    loop {
        api.gate().opened().await;
        for kind in &kinds {
            if let Err(error) = migrate(&api, &plugin, kind).await {
                tracing::warn!(
                    plugin,
                    "some {} may be stored at an old version: {error:#}",
                    kind.plural
                );
            }
        }
        sleep(ROUND).await;
    }
}

async fn migrate(api: &Api, plugin: &str, kind: &Kind) -> anyhow::Result<()> {
    let key = Kind::crd().key("", &kind.resource());
    let read = async || api.get_value(&key.path()).await.with_context(|| format!("reading {key}"));
    let crd = read().await?.unwrap_or_default();
    let storage = schema::storage(&crd).filter(|_| crds::converter(&crd) == Some(plugin));
    let Some((version, _)) = storage else { return Ok(()) };
    if json::strings(&crd["status"]["storedVersions"]).eq([version]) {
        return Ok(());
    }
    sleep(SPREAD).await;
    let mut objects = Vec::new();
    let listed = list::list(api, &kind.at_version(version), "", |it| objects.push(it.key)).await;
    listed.with_context(|| format!("listing {kind}"))?;
    let mut refused = Ok(());
    for object in &objects {
        // A patch that changes nothing still has the server store the object at the new version.
        if let Err(error) = api.merge(&object.path(), MANAGER, &json!({})).await
            && error.code != 404
        {
            refused = refused.and(Err(error).with_context(|| format!("rewriting {object}")));
        }
    }
    refused?;
    let now = read().await?.unwrap_or_default();
    ensure!(now["spec"]["versions"] == crd["spec"]["versions"], "{key} has changed meanwhile");
    let metadata = json!({"resourceVersion": now["metadata"]["resourceVersion"]});
    let patch = json!({"metadata": metadata, "status": {"storedVersions": [version]}});
    api.merge(&(key.path() + "/status"), MANAGER, &patch)
        .await
        .with_context(|| format!("writing {key}"))?;
    tracing::info!(plugin, "all {} {} are now stored at {version}", objects.len(), kind.plural);
    Ok(())
}
