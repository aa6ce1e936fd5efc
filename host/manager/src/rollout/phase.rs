//! What a record means to a user.

use pintle_model::json;

use super::record::{Candidate, HistoryEntry, Hold, Record, Rollback, State, Step};

const HISTORY: usize = 10;

/// In the order of how much each needs a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Running,
    Preflight,
    RollingOut,
    RollingBack,
    Suspended,
    Braked,
    Held,
    RolledBack,
    RollbackHeld,
    Failed,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

impl Record {
    /// Each phase that it is in, with what to tell the user. The first is the one to show.
    pub fn phases(&self) -> Vec<(Phase, String)> {
        let (rejected, active): (Vec<_>, Vec<_>) =
            self.of_candidate().into_iter().partition(|(phase, _)| *phase == Phase::RolledBack);
        let fault = self.fault.clone().map(|fault| (Phase::Failed, fault));
        let suspended = self.suspended.then(|| {
            (
                Phase::Suspended,
                "nothing is reconciled or rolled out while spec.suspend is set".into(),
            )
        });
        let rollback = self.rollback.as_ref().map(of_rollback);
        let brake = self.brake.clone().map(|advice| (Phase::Braked, advice));
        let first = fault.into_iter().chain(suspended).chain(active);
        let mut phases: Vec<_> = first.chain(rollback).chain(rejected).chain(brake).collect();
        if phases.is_empty() {
            phases.push(match &self.stable {
                Some(stable) => {
                    (Phase::Running, format!("revision {} serves every parent", stable.revision))
                }
                None => (Phase::Preflight, "loading".into()),
            });
        }
        phases
    }

    /// Adds to the history what has happened since `before`, and returns it.
    pub(super) fn note_moves(&mut self, before: &Self, time: &str) -> Vec<(Phase, String)> {
        let (known, mut moves) = (before.phases(), self.phases());
        moves.retain(|phase| !known.contains(phase));
        self.history.extend(moves.iter().map(|(phase, message)| HistoryEntry {
            time: time.into(),
            phase: phase.to_string(),
            message: json::shorten(message, 300),
        }));
        self.history.drain(..self.history.len().saturating_sub(HISTORY));
        moves
    }

    fn of_candidate(&self) -> Option<(Phase, String)> {
        let Candidate { release, state } = self.candidate.as_ref()?;
        let revision = &release.revision;
        Some(match state {
            State::Preflight => (Phase::Preflight, format!("checking revision {revision}")),
            State::Held { hold } | State::RollingOut { step: Step { hold: Some(hold), .. } } => {
                (Phase::Held, format!("revision {revision} is held: {}", advice(hold)))
            }
            // Its first step waits to see how the parents stand.
            State::RollingOut { step } if step.share.is_empty() => {
                (Phase::Preflight, format!("checking revision {revision}"))
            }
            State::RollingOut { step: Step { share, healthy_since, .. } } => {
                let soaks =
                    if healthy_since.is_some() { ", which are healthy, and soaks" } else { "" };
                (Phase::RollingOut, format!("revision {revision} serves {share}{soaks}"))
            }
            State::Rejected { cause } => {
                let fate = match self.stable {
                    Some(_) => "was rolled back",
                    None => "was stopped, with no earlier revision to roll back to",
                };
                let again = "to try it again, raise spec.rollout.attempt";
                (Phase::RolledBack, format!("revision {revision} {fate}: {cause}; {again}"))
            }
        })
    }
}

fn of_rollback(Rollback { revision, hold, .. }: &Rollback) -> (Phase, String) {
    match hold {
        None => (Phase::RollingBack, format!("leaving revision {revision}")),
        Some(hold) => (
            Phase::RollbackHeld,
            format!(
                "the parents have left revision {revision}, but deletes are held: {}",
                advice(hold)
            ),
        ),
    }
}

fn advice(Hold { message, approval, .. }: &Hold) -> String {
    format!(
        "{message}; to go ahead, run `pintle rollout approve` or set spec.approval to \"{approval}\""
    )
}
