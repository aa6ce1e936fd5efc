//! Where a plugin's rollout stands. It is a stored format: a Plugin's status holds it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use pintle_model::key::Kind;
use pintle_model::spec::Spec;
use serde::{Deserialize, Serialize};

use crate::preflight::Counts;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// Those of the host that keeps this record; empty for all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    pub observed_generation: u64,
    /// What serves every parent that the candidate does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stable: Option<Release>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Candidate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    /// Of the latest candidate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preflight: Option<Counts>,
    /// Why the spec, or a revision named here, cannot run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// How to release the deletion brake, while it is engaged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brake: Option<String>,
    /// Why some kinds that the plugin needs are not being kept current.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failing_watches: Vec<String>,
    /// Whether any revision is at work.
    pub running: bool,
    pub parents: usize,
    pub healthy_parents: usize,
}

/// All that it takes to load one revision again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    pub revision: String,
    pub version: String,
    /// The manifest's, if it comes from a registry, and otherwise the file's.
    pub digest: String,
    /// Without the approval.
    pub spec: Spec,
    /// The kinds whose objects may bear the host's finalizers.
    pub parent_kinds: Vec<Kind>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    #[serde(flatten)]
    pub release: Release,
    #[serde(flatten)]
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state")]
pub enum State {
    Preflight,
    Held { hold: Hold },
    RollingOut { step: Step },
    Rejected { cause: String },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub reason: String,
    pub message: String,
    /// The value of `spec.approval` that lifts it.
    pub approval: String,
    /// Of the spec that was checked.
    pub generation: u64,
    /// Whether the stable revision was there to compare with.
    pub compared: bool,
    /// Its cause may pass with no change to the spec.
    pub passing: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub percent: u8,
    pub started: Timestamp,
    /// The candidate's parents that were not healthy before, each by the start of its UID.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unhealthy: BTreeSet<String>,
    /// Those that were failing before.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub failing: BTreeSet<String>,
}

/// Parents that are back on the stable revision, which may not yet delete anything of theirs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollback {
    /// The one that they have left.
    pub revision: String,
    pub percent: u8,
    /// Absent until the deletes have been counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
}

/// In the order of how much each needs a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Running,
    Preflight,
    RollingOut,
    RollingBack,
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
        let candidate = self.candidate.as_ref().map(|Candidate { release, state }| {
            let revision = &release.revision;
            match state {
                State::Preflight => (Phase::Preflight, format!("checking revision {revision}")),
                State::Held { hold } => {
                    (Phase::Held, format!("revision {revision} is held: {}", hold.advice()))
                }
                State::RollingOut { step } => (
                    Phase::RollingOut,
                    format!("revision {revision} serves {}% of the parents", step.percent),
                ),
                State::Rejected { cause } => {
                    let again = "to try it again, raise spec.rollout.attempt";
                    (
                        Phase::RolledBack,
                        format!("revision {revision} was rolled back: {cause}; {again}"),
                    )
                }
            }
        });
        let rollback = self.rollback.as_ref().map(|Rollback { revision, hold, .. }| match hold {
            None => (Phase::RollingBack, format!("leaving revision {revision}")),
            Some(hold) => {
                let message = format!(
                    "the parents have left revision {revision}, but deletes are held: {}",
                    hold.advice()
                );
                (Phase::RollbackHeld, message)
            }
        });
        let ended = |(phase, _): &(Phase, String)| *phase == Phase::RolledBack;
        let (rejected, active): (Vec<_>, Vec<_>) = candidate.into_iter().partition(ended);
        let fault = self.fault.clone().map(|fault| (Phase::Failed, fault));
        let brake = self.brake.clone().map(|advice| (Phase::Braked, advice));
        let mut phases: Vec<_> =
            fault.into_iter().chain(active).chain(rollback).chain(rejected).chain(brake).collect();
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

    /// The candidate, if it is being rolled out.
    pub fn rolling(&self) -> Option<(&Release, &Step)> {
        match &self.candidate {
            Some(Candidate { release, state: State::RollingOut { step } }) => Some((release, step)),
            _ => None,
        }
    }

    pub fn state(&self) -> Option<&State> {
        self.candidate.as_ref().map(|candidate| &candidate.state)
    }

    /// The kinds that the revisions at work have as parents.
    pub fn claims(&self) -> impl Iterator<Item = &Kind> {
        let releases = self.stable.iter().chain(self.rolling().map(|(release, _)| release));
        releases.flat_map(|release| &release.parent_kinds)
    }

    /// The percentage of parents that the stable revision may delete nothing of.
    pub fn spared(&self) -> u8 {
        self.rollback.as_ref().map_or(0, |rollback| rollback.percent)
    }

    pub fn promote(&mut self, release: Release) {
        (self.stable, self.candidate, self.rollback) = (Some(release), None, None);
    }

    /// Gives the candidate's parents back. With a cause it stays on record, as rejected.
    pub fn roll_back(&mut self, cause: Option<String>) {
        let Some((release, step)) = self.rolling() else { return };
        let (release, percent) = (release.clone(), step.percent.max(self.spared()));
        self.rollback = (percent > 0).then(|| Rollback {
            revision: release.revision.clone(),
            percent,
            hold: None,
        });
        self.candidate = cause.map(|cause| Candidate { release, state: State::Rejected { cause } });
    }
}

impl Hold {
    fn advice(&self) -> String {
        format!("{}; to go ahead, set spec.approval to \"{}\"", self.message, self.approval)
    }
}
