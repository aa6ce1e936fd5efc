//! The checks that every step gets without asking. That it converges is the host's to see.

use std::collections::BTreeSet;

use pintle_engine::{Decision, Ending, Report};
use pintle_model::plan::{Action, Intent, Want};
use serde_json::{Value, json};

use super::Run;
use crate::case::Expect;
use crate::name::Id;
use crate::pattern::describe_change;

/// How much later the plugin is asked again, to see whether it writes the time.
const LATER_MILLISECONDS: u64 = 1000;

impl Run<'_> {
    /// Traps, undeclared access and refused writes, except those that the step expects.
    pub fn offences(&self, expect: Option<&Expect>) -> Vec<String> {
        let refusals = self.refusals().into_iter();
        let refusals = refusals.filter(|(id, _)| {
            !expect.iter().flat_map(|it| &it.refused).any(|named| self.names(named, id))
        });
        let refusals: Vec<String> = refusals
            .map(|(id, message)| format!("the write to {} is refused: {message}", self.label(&id)))
            .collect();

        let journal = self.host.journal();
        let mut failures = journal.step.offences.clone();
        for ((id, _), last) in &journal.reports {
            let asked_for = |cause: &str| {
                journal.refuse.iter().any(|(_, refuse)| cause.ends_with(&refuse.message))
            };
            if let Ending::Failed(failure) = &last.report.ending
                && !asked_for(&failure.to_string())
            {
                failures.insert((id.clone(), failure.to_string()));
            }
        }
        // A bare `failed` means the plugin's own failure, and must not excuse a trap.
        let expected = |id: &Id, cause: &str| {
            let mut outcomes = expect.iter().flat_map(|it| &it.outcomes);
            outcomes.any(|wanted| {
                wanted.word == "failed"
                    && !wanted.text.is_empty()
                    && cause.contains(&wanted.text)
                    && self.names(&wanted.parents, id)
            })
        };
        let failures = failures.into_iter().filter(|(id, cause)| !expected(id, cause));
        failures
            .map(|(id, cause)| format!("{}: {cause}", self.label(&id)))
            .chain(refusals)
            .collect()
    }

    /// The writes that stand refused, other than by `refuse`.
    pub fn refusals(&self) -> BTreeSet<(Id, String)> {
        let journal = self.host.journal();
        let refusals = journal.reports.values().flat_map(|last| &last.report.refusals);
        let refusals = refusals.map(|refusal| (Id::from(&refusal.key), refusal.message.clone()));
        refusals.filter(|(id, _)| journal.refusal(id).is_none()).collect()
    }

    /// What one more reconcile writes, now or a moment later.
    pub(super) async fn restlessness(&mut self) -> anyhow::Result<Vec<String>> {
        let (before, made) = (self.host.objects.clone(), self.host.journal().step.writes.len());
        self.host.resync().await?;
        // A real server may store a value in another spelling. The host then makes sure of it with
        // a write that changes nothing, which is no fault of the plugin's.
        let is_real = self.cluster.is_real();
        let written: BTreeSet<Id> = self.host.journal().step.writes[made..]
            .iter()
            .filter(|it| it.changed || !is_real)
            .map(|it| it.id.clone())
            .collect();
        if !written.is_empty() {
            let describe = |id| {
                format!(
                    "one more reconcile should write nothing, and it {}",
                    self.change(id, &before, &self.host.objects)
                )
            };
            return Ok(written.iter().map(describe).collect());
        }
        let reports: Vec<Report> =
            self.host.journal().reports.values().map(|last| last.report.clone()).collect();
        let mut faults = Vec::new();
        for report in &reports {
            faults.extend(self.timed_change(report).await?.map(|change| {
                format!("a reconcile one second later should write nothing, as no timer is due, and it would change {change}")
            }));
        }
        Ok(faults)
    }

    /// A case's clock stands still, which would hide a plugin that puts the time in what it writes.
    async fn timed_change(&self, report: &Report) -> anyhow::Result<Option<String>> {
        let (engine, plugin) = (&self.host.engine, &self.host.plugin);
        let now = engine.evaluator().moment();
        let mut later = now.clone();
        later.now += LATER_MILLISECONDS;
        let controller = plugin.controller(&report.controller);
        let Some(controller) =
            controller.filter(|_| report.wake_at.is_none_or(|time| time > later.now))
        else {
            return Ok(None);
        };
        let decide = async |moment| {
            let evaluated = engine
                .evaluator()
                .evaluate(plugin, controller, &report.parent.name, moment)
                .await?;
            anyhow::Ok(evaluated.and_then(|(_, evaluation)| evaluation.result.ok()))
        };
        let targets = |Decision { plan, .. }: &Decision| -> BTreeSet<pintle_model::key::Key> {
            let steps = plan.steps().filter(|step| {
                !matches!(step.action, Action::Unchanged(_) | Action::Refuse { .. })
            });
            steps
                .map(|step| &step.key)
                .chain(plan.status.as_ref().map(|_| &report.parent))
                .cloned()
                .collect()
        };
        let Some(future) = decide(&later).await?.filter(|it| !targets(it).is_empty()) else {
            return Ok(None);
        };
        // These plans know of no refusal and no earlier write, so only their difference counts.
        let Some(present) = decide(&now).await? else { return Ok(None) };
        let wished = |intent: &Intent, key: &pintle_model::key::Key| -> Value {
            let mut wished = json!({});
            for wish in intent.wishes().filter(|wish| wish.key == *key) {
                match &wish.want {
                    Want::Child(child) | Want::Run(child) => {
                        json_patch::merge(&mut wished, &child.object)
                    }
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
        };
        Ok(targets(&future).difference(&targets(&present)).find_map(|key| {
            let (old, new) = (wished(&present.intent, key), wished(&future.intent, key));
            (old != new)
                .then(|| format!("{}: {}", self.label(&key.into()), describe_change(&old, &new)))
        }))
    }
}
