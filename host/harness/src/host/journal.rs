//! What the host has done in a step, and what the case has put in its way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use pintle_cluster::remote::SendError;
use pintle_engine::{Ending, Failure, Parcel, Report};
use pintle_model::contract::Outcome;
use serde_json::Value;

use crate::case::{Answer, Refuse};
use crate::kind::Kind;
use crate::name::{Id, Name, Objects};
use crate::pattern::describe_change;
use crate::roll;

/// In the message of a failure that `--faults` caused.
pub const INJECTED: &str = "injected by --faults";
/// No plugin that converges writes to one object, or in all, so often in a step.
const MAX_WRITES_TO_ONE: usize = 50;
const MAX_WRITES: usize = 100_000;
const FIGHT_WRITES: usize = 10;
/// Enough to hit several places in a step, and few enough that it ends.
const MAX_FAILURES: u64 = 6;

#[derive(Default)]
pub struct Journal {
    /// The case's namespace.
    pub home: String,
    pub refuse: Vec<(Name, Refuse)>,
    /// As `Kind` or `Kind.group`.
    pub forbid: Vec<String>,
    /// The last that fits a request counts.
    pub answers: Vec<Answer>,
    /// An effect that has no answer succeeds.
    pub grants_effects: bool,
    pub server_version: Option<String>,
    pub disturbance: Disturbance,
    pub step: Step,
    /// By parent and controller.
    pub reports: BTreeMap<(Id, Arc<str>), Last>,
    /// The UIDs of the objects that the host created.
    pub created: BTreeSet<String>,
    /// The last object of each name that was sent to another cluster, and the effects that were made.
    pub sent: Objects,
    /// What was sent with each kubeconfig, so that two clusters can hold one name.
    pub(super) parcels: BTreeMap<(Vec<u8>, Id), Arc<Value>>,
    pub total_writes: usize,
    pub crashed: bool,
    /// Counts the host's restarts.
    pub(super) process: u64,
}

#[derive(Default)]
pub struct Step {
    pub writes: Vec<Written>,
    pub events: Vec<Value>,
    /// Traps, refused output and undeclared reads, which no later reconcile makes good.
    pub offences: BTreeSet<(Id, String)>,
    /// Objects that the plugin contributed to or amended.
    pub edited: BTreeSet<Id>,
    /// The effects that succeeded and the Pods that were removed, in order.
    pub effects: Vec<Id>,
    /// The requests that no answer fitted.
    pub unanswered: BTreeSet<String>,
    attempts: u64,
    failures: u64,
    counts: BTreeMap<Id, usize>,
    runaway: bool,
}

pub struct Written {
    pub id: Id,
    /// False if the server found nothing to change.
    pub changed: bool,
    /// The body of the apply of a whole child.
    pub child: Option<Bytes>,
    pub reply: Bytes,
}

/// A parent's last reconcile.
pub struct Last {
    pub report: Report,
    /// Whether the one before it ended with the same message.
    repeated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Disturbance {
    #[default]
    None,
    /// The host dies after so many writes of each step.
    Crash(usize),
    /// Watch events are late, each kind's by its own amount. This and the next hold a seed, and
    /// the complement of this one puts the kinds in the opposite order.
    Delay(u64),
    /// Some writes fail, and some lose their replies.
    Fail(u64),
}

/// What `--faults` does to one write.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WriteOutcome {
    Succeeds,
    Fails,
    GoesUnanswered,
}

impl Disturbance {
    pub fn delays(self) -> bool {
        matches!(self, Self::Delay(_))
    }
}

impl Journal {
    pub fn new(home: &str, forbid: Vec<String>, disturbance: Disturbance) -> Self {
        Self { home: home.into(), forbid, disturbance, ..Self::default() }
    }

    pub fn is_forbidden(&self, kind: &Kind) -> bool {
        self.forbid.iter().any(|name| kind.is_called(name))
    }

    pub fn refusal(&self, id: &Id) -> Option<&Refuse> {
        self.refuse
            .iter()
            .rev()
            .find(|(name, _)| name.matches(id, &self.home))
            .map(|(_, refuse)| refuse)
    }

    pub(super) fn forget_process(&mut self) {
        (self.process, self.crashed) = (self.process + 1, false);
        self.reports.clear();
    }

    /// Whether the process of this number may still reach the cluster.
    pub(super) fn is_alive(&self, process: u64) -> bool {
        self.process == process && !self.crashed && !self.step.runaway
    }

    pub(super) fn next_outcome(&mut self) -> WriteOutcome {
        let Disturbance::Fail(seed) = self.disturbance else { return WriteOutcome::Succeeds };
        self.step.attempts += 1;
        let outcome = match roll((seed, self.total_writes, self.step.attempts)) % 6 {
            _ if self.step.failures == MAX_FAILURES => return WriteOutcome::Succeeds,
            0 => WriteOutcome::Fails,
            1 => WriteOutcome::GoesUnanswered,
            _ => return WriteOutcome::Succeeds,
        };
        self.step.failures += 1;
        outcome
    }

    /// The cluster has moved on by itself, so to write an object again is no flapping.
    pub(super) fn note_progress(&mut self) {
        self.step.counts.clear();
    }

    pub(super) fn wrote(&mut self, written: Written) {
        let step = &mut self.step;
        let count = step.counts.entry(written.id.clone()).or_default();
        *count += 1;
        step.writes.push(written);
        step.runaway |= *count > MAX_WRITES_TO_ONE || step.writes.len() > MAX_WRITES;
        self.crashed |= self.disturbance == Disturbance::Crash(step.writes.len());
        self.total_writes += 1;
    }

    pub(super) fn send(
        &mut self,
        Parcel { key, object, kubeconfig, .. }: Parcel,
    ) -> Result<bool, SendError> {
        let id = Id::from(&key);
        if let Some(Refuse { code, message }) = self.refusal(&id).cloned() {
            return Err(SendError { code, message });
        }
        if self.crashed {
            return Ok(false);
        }
        // A new kubeconfig may be for a cluster that has the object already.
        let there = self.parcels.insert((kubeconfig, id.clone()), object.clone().into());
        let differs = there.as_ref().or(self.sent.get(&id)).is_none_or(|there| **there != object);
        if differs {
            self.note_sent(id, object);
        }
        Ok(differs)
    }

    /// An object for the other cluster, or an effect.
    pub(super) fn note_sent(&mut self, id: Id, object: Value) {
        let reply = object.to_string().into();
        self.wrote(Written { id: id.clone(), changed: true, child: None, reply });
        self.sent.insert(id, object.into());
    }

    pub(super) fn observe(&mut self, report: &Report) {
        let parent = Id::from(&report.parent);
        let edits =
            report.written.iter().filter(|(_, verb)| matches!(*verb, "contribute" | "amend"));
        self.step.edited.extend(edits.map(|(key, _)| Id::from(key)));
        match &report.ending {
            Ending::Postponed => self.step.runaway = true,
            // The host slows a fight down, so its end need not be waited for.
            Ending::Answered(_) if is_put_off(report) => {
                self.step.runaway |= self.step.counts.values().any(|count| *count >= FIGHT_WRITES);
            }
            Ending::Failed(Failure::Cluster(cause)) if !cause.contains("declare") => {}
            Ending::Failed(failure) => {
                _ = self.step.offences.insert((parent.clone(), failure.to_string()))
            }
            _ => {}
        }
        let served = (parent, report.controller.clone());
        let repeated = self
            .reports
            .remove(&served)
            .is_some_and(|last| outcome(&last.report) == outcome(report));
        if !matches!(report.ending, Ending::Gone) {
            self.reports.insert(served, Last { report: report.clone(), repeated });
        }
    }

    /// Why a parent's last reconcile will be followed by another that may end differently.
    pub(super) fn pending(&self, now: u64) -> Option<String> {
        self.reports.iter().find_map(|((parent, _), Last { report, repeated })| {
            let cause = match &report.ending {
                _ if report.wake_at.is_some_and(|time| time <= now) => "its timer is due",
                Ending::Stale => "its writes keep meeting conflicts",
                Ending::Failed(Failure::Cluster(cause))
                    if !repeated || cause.contains(INJECTED) =>
                {
                    cause
                }
                Ending::Pending => "it waits for a reply",
                _ if report.refusals.iter().any(|it| it.message.contains(INJECTED)) => INJECTED,
                _ if is_put_off(report) => "its writes keep being put off",
                _ => return None,
            };
            Some(format!("{}: {cause}", parent.label(&self.home)))
        })
    }

    /// What keeps changing, once it is plain that it will not stop.
    pub(super) fn flapping(&self) -> Option<String> {
        if !self.step.runaway {
            return None;
        }
        let Some((id, count @ 3..)) =
            self.step.counts.iter().map(|(id, count)| (id, *count)).max_by_key(|(_, count)| *count)
        else {
            let last = self.step.writes.last().map(|write| write.id.label(&self.home));
            return Some(format!(
                "each reconcile writes new objects, such as {}",
                last.unwrap_or_default()
            ));
        };
        let writes = self.step.writes.iter().rev().filter(|write| write.id == *id);
        let mut states =
            writes.map(|write| serde_json::from_slice::<Value>(&write.reply).unwrap_or_default());
        let (new, old) = (states.next()?, states.next()?);
        Some(format!(
            "{} was written {count} times, and last changed {}",
            id.label(&self.home),
            describe_change(&old, &new)
        ))
    }
}

/// Whether the host will come back for writes that neither failed nor were refused.
fn is_put_off(Report { ending, retry, refusals, is_blocked, .. }: &Report) -> bool {
    let failed = matches!(ending, Ending::Failed(_) | Ending::Answered(Outcome::Failed(_)));
    retry.is_some_and(|delay| !delay.is_zero()) && refusals.is_empty() && !failed && !is_blocked
}

/// How a reconcile ended, in a case's word, and its message.
pub fn outcome(report: &Report) -> (&'static str, String) {
    match &report.ending {
        Ending::Answered(Outcome::Complete) => ("complete", String::new()),
        Ending::Answered(Outcome::Paused) => ("paused", String::new()),
        Ending::Answered(Outcome::Waiting(what)) => ("waiting", what.clone()),
        Ending::Answered(Outcome::Invalid(cause)) => ("invalid", cause.clone()),
        Ending::Answered(Outcome::Failed(cause)) => ("failed", cause.clone()),
        Ending::Failed(failure) => ("failed", failure.to_string()),
        Ending::Stale | Ending::Pending | Ending::Postponed | Ending::Gone => {
            ("unfinished", String::new())
        }
    }
}
