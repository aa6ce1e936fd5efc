//! The webhooks that the former operator answers. While it is stopped, they would refuse edits.

use anyhow::Context;
use pintle_model::description::Description;
use pintle_model::json::{self, text};
use pintle_model::key::{Key, Kind};
use pintle_model::schema;
use serde_json::{Value, json};

use super::cluster::{Cluster, storage_version};
use super::operator::Operator;

const KINDS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

/// The names of the Services that lead to the operator, in its namespace.
pub struct Services {
    namespace: String,
    names: Vec<String>,
}

impl Services {
    pub async fn of(cluster: &Cluster, operator: &Operator) -> anyhow::Result<Self> {
        let namespace = operator.key.name.namespace().to_owned();
        let all = cluster.list(&Kind::namespaced("v1", "Service", "services"), &namespace).await?;
        let its =
            all.iter().filter(|(_, service)| operator.is_behind(&service["spec"]["selector"]));
        Ok(Self { names: its.map(|(key, _)| key.name.name().into()).collect(), namespace })
    }

    fn answer(&self, webhook: &Value) -> bool {
        let service = &webhook["clientConfig"]["service"];
        service["namespace"] == *self.namespace
            && self.names.iter().any(|it| service["name"] == **it)
    }

    /// Each configuration that has webhooks of the operator's, with those alone.
    pub async fn configurations(&self, cluster: &Cluster) -> anyhow::Result<Vec<Value>> {
        let mut found = Vec::new();
        for name in KINDS {
            for (_, mut live) in cluster.list(&kind(name), "").await? {
                let its = json::items(&live["webhooks"]).filter(|it| self.answer(it));
                live["webhooks"] = its.cloned().collect();
                json::object(&mut live["metadata"])
                    .retain(|key, _| ["name", "labels", "annotations"].contains(&&**key));
                found.extend((!json::is_blank(&live["webhooks"])).then_some(live));
            }
        }
        Ok(found)
    }

    /// Looks at the CRDs that the operator converts. Returns the obstacles, and then the notes.
    pub async fn conversions(
        &self,
        cluster: &Cluster,
        plugin: &Description,
    ) -> anyhow::Result<(Vec<String>, Vec<String>)> {
        let (mut obstacles, mut notes) = (Vec::new(), Vec::new());
        for (key, _) in cluster.list(&Kind::crd(), "").await? {
            let name = key.name.name();
            let group = name.split_once('.').unwrap_or_default().1;
            if plugin.claims().all(|kind| kind.group() != group) {
                continue;
            }
            let crd = cluster.get(&key).await?.unwrap_or_default();
            if !self.answer(&crd["spec"]["conversion"]["webhook"]) {
                continue;
            }
            let stored = storage_version(&crd);
            let served = schema::served(&crd).map(|(name, _)| name);
            let served: Vec<_> = served.filter(|it| *it != stored).collect();
            let is_read_so =
                |kind: &Kind| kind.resource() == name && *kind != kind.at_version(stored);
            if let Some(old) =
                json::strings(&crd["status"]["storedVersions"]).find(|it| *it != stored)
            {
                obstacles.push(format!(
                    "{key} may have objects stored as {old}, which only the operator can convert; write \
                     each of them again, and then take {old} out of the CRD's status.storedVersions"
                ));
            } else if plugin.claims().any(is_read_so) {
                obstacles.push(format!(
                    "{key} is stored as {stored}, which only the operator can convert for the plugin"
                ));
            } else if !served.is_empty() {
                let served = served.join(" or ");
                notes.push(format!("{key} can no longer be read as {served}; use {stored}."));
            }
        }
        Ok((obstacles, notes))
    }
}

pub fn key_of(configuration: &Value) -> Key {
    kind(text(&configuration["kind"])).key("", text(&configuration["metadata"]["name"]))
}

/// The webhooks of `live` that `saved` does not name.
pub fn others<'a>(live: &'a Value, saved: &'a Value) -> impl Iterator<Item = &'a Value> {
    let is_saved = |name: &Value| json::items(&saved["webhooks"]).any(|it| it["name"] == *name);
    json::items(&live["webhooks"]).filter(move |webhook| !is_saved(&webhook["name"]))
}

/// A configuration that has other webhooks too stays, with those.
pub async fn remove(cluster: &Cluster, saved: &Value) -> anyhow::Result<()> {
    let key = key_of(saved);
    cluster.edit(&key, |live| json!({"webhooks": others(live, saved).collect::<Vec<_>>()})).await?;
    let Some(live) = cluster.get(&key).await?.filter(|it| json::is_blank(&it["webhooks"])) else {
        return Ok(());
    };
    let [uid, version] = ["uid", "resourceVersion"].map(|field| text(&live["metadata"][field]));
    cluster
        .api
        .delete(&key, uid, version)
        .await
        .map(drop)
        .with_context(|| format!("deleting {key}"))
}

/// A webhook that is there already stays as it is.
pub async fn restore(cluster: &Cluster, saved: &Value) -> anyhow::Result<()> {
    let whole = |live: &Value| json!({"webhooks": json::items(&live["webhooks"]).chain(others(saved, live)).collect::<Vec<_>>()});
    cluster.put(&key_of(saved), whole, saved).await
}

fn kind(name: &str) -> Kind {
    Kind::cluster("admissionregistration.k8s.io/v1", name, &format!("{}s", name.to_lowercase()))
}
