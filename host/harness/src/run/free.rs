//! The checks that every step gets without asking. That it converges is the host's to see.

use std::collections::BTreeSet;

use pintle_engine::Ending;

use super::Run;
use crate::case::Expect;
use crate::name::Id;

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

    /// What one more reconcile writes, or would write at another time or under another seed.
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
        self.latent_writes().await
    }
}
