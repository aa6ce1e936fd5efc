//! Asks the plugin what carries over from the former operator.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, ensure};
use pintle_model::json;
use pintle_model::key::Key;
use pintle_model::marks::{self, PREFIX};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Successor;
use super::cluster::Cluster;
use super::journal::Journal;
use super::operator::Operator;

/// The `plan` of `wit/take-over.schema.json`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Proposal {
    pub config: Value,
    pub adopts_unowned: bool,
    pub not_carried: Vec<String>,
    pub obstacles: Vec<String>,
    pub notes: Vec<String>,
    pub edits: Vec<Edit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Edit {
    /// Its place among the parents.
    pub parent: usize,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
    #[serde(default)]
    pub drop_finalizers: Vec<String>,
    #[serde(default)]
    pub hands_over: bool,
}

impl Successor {
    /// With their `managedFields`.
    pub async fn parents(&self, cluster: &Cluster) -> anyhow::Result<Vec<(Key, Value)>> {
        let mut parents = Vec::new();
        for kind in self.description.claims() {
            parents.extend(cluster.list(kind, "").await?);
        }
        Ok(parents)
    }

    /// Whether a host has written to a parent for this plugin.
    pub fn has_served(&self, parent: &Value) -> bool {
        let manager = marks::signature(&self.description.name);
        json::items(&parent["metadata"]["managedFields"]).any(|entry| entry["manager"] == manager)
    }

    pub async fn propose(
        &self,
        cluster: &Cluster,
        operator: &Operator,
        parents: &[(Key, Value)],
        journal: &Journal,
    ) -> anyhow::Result<Proposal> {
        let shown = |(key, parent): &(Key, Value)| {
            let mut object = parent.clone();
            json::object(&mut object["metadata"]).remove("managedFields");
            json!({"object": object, "served": self.has_served(parent) || journal.has_handed_over(key)})
        };
        let found = json!({"operator": operator.describe(cluster).await?, "parents": parents.iter().map(shown).collect::<Vec<_>>()});
        // It sees all parents at once, and runs on the user's own machine.
        let limits = pintle_sandbox::Limits { memory_bytes: 1 << 30, ..Default::default() };
        let answer = self.component.plan_take_over(limits, found.to_string().into()).await?;
        let answer = answer.map_err(|cause| anyhow!("{}: {cause}", operator.key))?;
        let proposal: Proposal =
            serde_json::from_slice(&answer).context("the plugin's plan is wrong")?;
        for Edit { parent, annotations, drop_finalizers, .. } in &proposal.edits {
            ensure!(*parent < parents.len(), "the plugin's plan edits a parent that there is not");
            let mark = annotations.keys().chain(drop_finalizers).find(|it| it.starts_with(PREFIX));
            ensure!(
                mark.is_none(),
                "the plugin's plan edits what is under {PREFIX}, and the host's"
            );
        }
        Ok(proposal)
    }
}

impl Edit {
    pub fn patch(&self, parent: &Value) -> Value {
        let mut patch = json!({});
        for (name, value) in &self.annotations {
            patch["metadata"]["annotations"][name] = json!(value);
        }
        let (dropped, kept): (Vec<_>, Vec<_>) = json::strings(&parent["metadata"]["finalizers"])
            .partition(|name| self.drop_finalizers.iter().any(|it| it == name));
        if !dropped.is_empty() {
            patch["metadata"]["finalizers"] = json!(kept);
        }
        patch
    }
}
