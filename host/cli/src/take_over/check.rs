//! Checks that a take-over has done what its plan foretold, and no more.

use pintle_engine::{Decision, Evaluation, is_healthy};
use pintle_manager::preflight::{Change, Verb};
use pintle_model::key::Key;
use pintle_model::workload;
use serde_json::Value;

use super::cluster::Cluster;
use super::plan::Plan;
use super::text;

/// The objects that the plan touches, as they were.
pub struct Snapshot<'a>(Vec<(&'a Change, Identity)>);

/// An object's UID, and its Pod template if it is a workload.
struct Identity {
    uid: Value,
    template: Value,
}

impl<'a> Snapshot<'a> {
    pub async fn take(plan: &'a Plan<'_>, cluster: &Cluster) -> anyhow::Result<Self> {
        let changes = plan.report.parents.iter().flat_map(|finding| &finding.changes);
        let mut found = Vec::new();
        for change in changes.filter(|it| matches!(it.action, Verb::Update | Verb::Recreate)) {
            found.extend(Identity::of(&change.key, cluster).await?.map(|it| (change, it)));
        }
        Ok(Self(found))
    }

    /// What to tell the user, and whether the plan had named all of it.
    pub async fn compare(&self, cluster: &Cluster) -> anyhow::Result<(Vec<String>, bool)> {
        let (mut recreated, mut restarted, mut surprises) = (0, 0, Vec::new());
        for (change, before) in &self.0 {
            let now = Identity::of(&change.key, cluster).await?;
            let is_recreated = now.as_ref().is_none_or(|now| now.uid != before.uid);
            let is_restarted = now.is_some_and(|now| now.template != before.template);
            recreated += usize::from(is_recreated);
            restarted += usize::from(is_restarted);
            if (is_recreated && change.action != Verb::Recreate)
                || (is_restarted && !change.restarts)
            {
                surprises.push(&change.object);
            }
        }
        let objects = text::objects(self.0.len());
        let mut lines = vec![format!(
            "Done: {objects} taken over, {recreated} recreated; workloads restarted: {restarted}"
        )];
        if !surprises.is_empty() {
            lines.push(format!("The plan did not foretell that for {}", text::names(&surprises)));
        }
        Ok((lines, surprises.is_empty()))
    }
}

impl Identity {
    async fn of(key: &Key, cluster: &Cluster) -> anyhow::Result<Option<Self>> {
        Ok(cluster.get(key).await?.map(|object| {
            let template =
                object["spec"].get("template").filter(|_| workload::is_workload(&key.kind));
            Self {
                uid: object["metadata"]["uid"].clone(),
                template: template.cloned().unwrap_or_default(),
            }
        }))
    }
}

/// Waits until the host has nothing left to write for a parent, and that is as healthy as it was.
pub async fn await_parent(plan: &Plan<'_>, key: &Key, cluster: &Cluster) -> anyhow::Result<()> {
    let (plugin, evaluator) = (&plan.plugin, plan.engine.evaluator());
    let was_healthy = plan.report.parents.iter().any(|it| it.parent == *key && it.was_healthy());
    for controller in plugin.description.controllers.iter().filter(|it| it.parent == key.kind) {
        let look = async || {
            let found =
                evaluator.evaluate(plugin, controller, &key.name, &evaluator.moment()).await?;
            let Some((parent, Evaluation { result, read_set, .. })) = found else {
                return Ok(None);
            };
            let Decision { outcome, intent, plan, .. } = match result {
                Ok(decision) => decision,
                Err(failure) => return Ok(Some(format!("{key}, which fails: {failure}"))),
            };
            let unwritten = plan.steps().find(|step| step.action.writes_here());
            let author = evaluator.author(plugin, controller, &parent);
            Ok(match unwritten {
                Some(step) => {
                    Some(format!("the host to write {} for {key}", read_set.mask.name(&step.key)))
                }
                None if was_healthy && !is_healthy(author, &outcome, &intent) => {
                    Some(format!("{key} to be healthy again; see its Events"))
                }
                None => None,
            })
        };
        cluster.wait(look).await?;
    }
    Ok(())
}
