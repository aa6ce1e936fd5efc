//! Finds the writes that a case hides, as its clock stands still and it tries few seeds.

use std::collections::BTreeSet;

use pintle_engine::{Decision, Evaluation, Moment, Report};
use pintle_model::key::Key;
use pintle_model::marks;
use pintle_model::plan::{Action, Intent, Want};
use serde_json::{Value, json};

use super::Run;
use crate::pattern::describe_change;

/// How much later the plugin is asked again, to see whether it writes the time.
const LATER_MILLISECONDS: u64 = 1000;
/// Go ranges over a map of two entries in the same order seven times in eight. So many seeds miss
/// the other order once in 5,000 runs.
const SEEDS: u8 = 64;

impl Run<'_> {
    /// A line for each parent at rest that a later reconcile would write for.
    pub(super) async fn latent_writes(&self) -> anyhow::Result<Vec<String>> {
        let reports: Vec<Report> =
            self.host.journal().reports.values().map(|last| last.report.clone()).collect();
        let mut faults = Vec::new();
        for report in &reports {
            faults.extend(self.latent_write(report).await?);
        }
        Ok(faults)
    }

    async fn latent_write(&self, report: &Report) -> anyhow::Result<Option<String>> {
        let now = self.host.engine.evaluator().moment();
        let mut later = now.clone();
        if report.wake_at.is_none_or(|time| time > now.now + LATER_MILLISECONDS) {
            later.now += LATER_MILLISECONDS;
        }
        let Some(Evaluation { read_set, result: Ok(future), .. }) =
            self.evaluate(report, &later).await?
        else {
            return Ok(None);
        };
        let due = targets(&future, report);
        if due.is_empty() && !read_set.drew_random {
            return Ok(None);
        }
        let Some(present) = self.decide(report, &now).await? else { return Ok(None) };
        // These plans know of no refusal and no earlier write, so only their differences count.
        let standing = targets(&present, report);
        if let Some(change) =
            self.first_change(report, due.difference(&standing), &present, &future)
        {
            return Ok(Some(format!(
                "a reconcile one second later should write nothing, as no timer is due, and it would change {change}"
            )));
        }
        for turn in (0..SEEDS).filter(|_| read_set.drew_random) {
            let mut reseeded = now.clone();
            reseeded.seed = marks::hash(&[&now.seed[..], &[turn]]);
            let Some(other) = self.decide(report, &reseeded).await? else { continue };
            let due = targets(&other, report);
            // Either of the two may be the one that agrees with the cluster.
            let change = self
                .first_change(report, due.difference(&standing), &present, &other)
                .or_else(|| self.first_change(report, standing.difference(&due), &other, &present));
            if let Some(change) = change {
                return Ok(Some(format!(
                    "a reconcile under another seed should write nothing, and it would change {change}; \
                     sort what comes out of a map, and read a generated value back from its child"
                )));
            }
        }
        Ok(None)
    }

    async fn evaluate(
        &self,
        report: &Report,
        moment: &Moment,
    ) -> anyhow::Result<Option<Evaluation>> {
        let (evaluator, plugin) = (self.host.engine.evaluator(), &self.host.plugin);
        let Some(controller) = plugin.controller(&report.controller) else { return Ok(None) };
        let evaluated = evaluator.evaluate(plugin, controller, &report.parent.name, moment).await?;
        Ok(evaluated.map(|(_, evaluation)| evaluation))
    }

    async fn decide(&self, report: &Report, moment: &Moment) -> anyhow::Result<Option<Decision>> {
        Ok(self.evaluate(report, moment).await?.and_then(|evaluation| evaluation.result.ok()))
    }

    fn first_change<'k>(
        &self,
        report: &Report,
        mut keys: impl Iterator<Item = &'k Key>,
        old: &Decision,
        new: &Decision,
    ) -> Option<String> {
        keys.find_map(|key| {
            let [old, new] = [old, new].map(|it| wished(&it.intent, key, report));
            (old != new)
                .then(|| format!("{}: {}", self.label(&key.into()), describe_change(&old, &new)))
        })
    }
}

/// What a decision would write to.
fn targets(Decision { plan, .. }: &Decision, report: &Report) -> BTreeSet<Key> {
    let steps = plan
        .steps()
        .filter(|step| !matches!(step.action, Action::Unchanged(_) | Action::Refuse { .. }));
    let status = plan.status.as_ref().map(|_| &report.parent);
    steps.map(|step| &step.key).chain(status).cloned().collect()
}

/// All that is asked of one object.
fn wished(intent: &Intent, key: &Key, report: &Report) -> Value {
    let mut wished = json!({});
    for wish in intent.wishes().filter(|wish| wish.key == *key) {
        match &wish.want {
            Want::Child(child) | Want::Run(child) => json_patch::merge(&mut wished, &child.object),
            Want::Contribute(object) | Want::Amend(object) | Want::Send { object, .. } => {
                json_patch::merge(&mut wished, object)
            }
            Want::Effect(request) => wished["request"] = request.to_string().into(),
            Want::Keep | Want::Remove | Want::Disrupt { .. } | Want::Grow(_) => {}
        }
    }
    for patch in intent.status.iter().filter(|_| *key == report.parent) {
        json_patch::merge(&mut wished["status"], patch);
    }
    wished
}
