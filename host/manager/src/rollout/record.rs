//! Where a plugin's rollout stands. It is a stored format: a ConfigMap in the host's namespace holds
//! it, and a Plugin's status has a copy.

use std::collections::BTreeSet;

use jiff::Timestamp;
use pintle_model::entry::Entry;
use pintle_model::key::{Key, Kind};
use pintle_model::share::Share;
use pintle_model::spec::{Spec, TrustedNamespaces};
use serde::{Deserialize, Serialize};

use super::host::Installation;
use crate::preflight::Counts;

/// The cause of a rejection that a user has asked for.
pub(super) const UNDONE: &str = "it was undone with `pintle rollout undo`";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// The host that keeps this record.
    #[serde(skip_serializing_if = "is_default")]
    pub host: Option<Installation>,
    /// The namespaces that it serves; empty for all.
    #[serde(skip_serializing_if = "is_default")]
    pub namespaces: Vec<String>,
    /// Of the user's Plugin. Zero for the bundle's file.
    pub observed_generation: u64,
    /// The last good revision, which serves every parent that the candidate does not.
    #[serde(skip_serializing_if = "is_default")]
    pub stable: Option<Release>,
    /// The stable one before that, for an undo.
    #[serde(skip_serializing_if = "is_default")]
    pub previous: Option<Release>,
    #[serde(skip_serializing_if = "is_default")]
    pub candidate: Option<Candidate>,
    /// How many of the step's parents have passed, and how many it has.
    #[serde(skip_serializing_if = "is_default")]
    pub progress: Option<(usize, usize)>,
    #[serde(skip_serializing_if = "is_default")]
    pub rollback: Option<Rollback>,
    /// The steps that were cut short, until their parents are healthy again. Those are owed their
    /// health, so the next rollout must not excuse them for lacking it.
    #[serde(skip_serializing_if = "is_default")]
    pub recovering: Option<Step>,
    #[serde(skip_serializing_if = "is_default")]
    pub detour: Option<Detour>,
    /// Of the latest candidate.
    #[serde(skip_serializing_if = "is_default")]
    pub preflight: Option<Counts>,
    /// Why the spec, or a revision named here, cannot run.
    #[serde(skip_serializing_if = "is_default")]
    pub fault: Option<String>,
    /// How to release the deletion brake, while it is engaged.
    #[serde(skip_serializing_if = "is_default")]
    pub brake: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub suspended: bool,
    /// Whether any revision is at work.
    pub running: bool,
    /// The latest moves, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub history: Vec<HistoryEntry>,
    #[serde(flatten)]
    pub observed: Observed,
}

/// What a process finds out again by itself. Only the status has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Observed {
    /// Why some kinds that the plugin needs are not being kept current.
    #[serde(skip_serializing_if = "is_default")]
    pub failing_watches: Vec<String>,
    /// Why the record or a component could not be stored in the host's namespace.
    #[serde(skip_serializing_if = "is_default")]
    pub unsaved: Option<String>,
    /// But for the paused ones.
    #[serde(skip_serializing_if = "is_default")]
    pub parents: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub healthy_parents: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub paused_parents: usize,
    /// The first few of those.
    #[serde(skip_serializing_if = "is_default")]
    pub paused: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HistoryEntry {
    pub time: String,
    pub phase: String,
    pub message: String,
}

/// All that it takes to load one revision again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    pub revision: String,
    pub version: String,
    /// The manifest's, if it comes from a registry, and otherwise the file's.
    pub digest: String,
    /// Without the approval and the suspension.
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
    /// The approval that lifts it.
    pub approval: String,
    /// Whether the stable revision was there to compare with.
    pub compared: bool,
    /// Its cause may pass with no change to the spec.
    pub passing: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Step {
    /// The candidate's parents.
    #[serde(flatten)]
    pub share: Share,
    /// Its place among the spec's steps, from 1.
    #[serde(skip_serializing_if = "is_default")]
    pub number: usize,
    /// Its deadline counts from here.
    pub started: Timestamp,
    /// The lowest percentile of a healthy parent that the candidate changes.
    #[serde(skip_serializing_if = "is_default")]
    pub witness: Option<u8>,
    /// The candidate's parents that were not healthy before, each by the start of its UID.
    #[serde(skip_serializing_if = "is_default")]
    pub unhealthy: BTreeSet<String>,
    /// Those that were failing before.
    #[serde(skip_serializing_if = "is_default")]
    pub failing: BTreeSet<String>,
    /// Since when it has been done, while it soaks or the next one waits for approval.
    #[serde(skip_serializing_if = "is_default")]
    pub healthy_since: Option<Timestamp>,
    /// How often its soak has had to begin again.
    #[serde(skip_serializing_if = "is_default")]
    pub relapses: u8,
    /// What the next step waits for.
    #[serde(skip_serializing_if = "is_default")]
    pub hold: Option<Hold>,
}

/// Parents that are back on the stable revision, which may not yet delete anything of theirs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollback {
    /// The one that they have left.
    pub revision: String,
    #[serde(flatten)]
    pub share: Share,
    /// Absent until the deletes have been counted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold: Option<Hold>,
}

/// A revision that is rolled out in place of the one that the spec asks for. Once it is stable,
/// the spec's is on record as rejected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detour {
    pub rejected: Release,
    pub cause: String,
    pub to: Release,
}

impl Record {
    /// Those that the live objects were made with, or all if that is not known.
    pub fn trusted_namespaces(&self) -> TrustedNamespaces {
        let stable = self.stable.as_ref();
        stable.map_or_else(TrustedNamespaces::all, |it| it.spec.trusted_namespaces.clone())
    }

    /// The candidate, if it is being rolled out.
    pub fn rolling(&self) -> Option<(&Release, &Step)> {
        match &self.candidate {
            Some(Candidate { release, state: State::RollingOut { step } }) => Some((release, step)),
            _ => None,
        }
    }

    /// The candidate with the cause, if it has been rejected.
    pub fn rejected(&self) -> Option<(&Release, &str)> {
        match &self.candidate {
            Some(Candidate { release, state: State::Rejected { cause } }) => Some((release, cause)),
            _ => None,
        }
    }

    pub fn state(&self) -> Option<&State> {
        self.candidate.as_ref().map(|candidate| &candidate.state)
    }

    /// What waits for approval.
    pub fn hold(&self) -> Option<&Hold> {
        let of_candidate = match self.state() {
            Some(State::Held { hold }) => Some(hold),
            Some(State::RollingOut { step }) => step.hold.as_ref(),
            _ => None,
        };
        of_candidate.or(self.rollback.as_ref().and_then(|rollback| rollback.hold.as_ref()))
    }

    /// Whether no move is under way or waits.
    pub fn is_at_rest(&self) -> bool {
        self.rollback.is_none() && matches!(self.state(), None | Some(State::Rejected { .. }))
    }

    /// The kinds that the revisions at work have as parents.
    pub fn claims(&self) -> impl Iterator<Item = &Kind> {
        let releases = self.stable.iter().chain(self.rolling().map(|(release, _)| release));
        releases.flat_map(|release| &release.parent_kinds)
    }

    /// The claims, and those of a rejected candidate whose parents have nothing to go back to.
    pub fn served_kinds(&self) -> impl Iterator<Item = &Kind> {
        let stopped = self.rejected().filter(|_| self.stable.is_none());
        self.claims().chain(stopped.into_iter().flat_map(|(release, _)| &release.parent_kinds))
    }

    /// The revision that serves a parent. None while its live objects are all that there is.
    pub fn revision_of(&self, key: &Key, parent: &Entry) -> Option<&Release> {
        let canary = self.rolling().filter(|(_, step)| step.share.contains(key, parent));
        canary.map(|(release, _)| release).or(self.stable.as_ref())
    }

    /// The parents that the stable revision may delete nothing of.
    pub fn spared(&self) -> Share {
        self.rollback.as_ref().map(|rollback| rollback.share.clone()).unwrap_or_default()
    }

    /// Whether a rejection holds for this release too. Where the rejected one brought other
    /// settings, those may be the fault, so they stay out under any component.
    pub fn bars(&self, rejected: &Release, release: &Release) -> bool {
        let has_its_settings = |other: &Release| other.spec.has_settings_of(&rejected.spec);
        let settings_are_suspect = self.stable.as_ref().is_some_and(|it| !has_its_settings(it));
        rejected.spec.rollout.attempt == release.spec.rollout.attempt
            && (rejected.revision == release.revision
                || (settings_are_suspect && has_its_settings(release)))
    }

    pub fn promote(&mut self, release: Release) {
        self.previous = self.stable.replace(release).or(self.previous.take());
        (self.candidate, self.progress, self.rollback, self.recovering) = (None, None, None, None);
    }

    /// Gives the candidate's parents back. With a cause it stays on record, as rejected.
    pub fn roll_back(&mut self, cause: Option<String>) {
        let Some(Candidate { release, state }) = self.candidate.take() else { return };
        if let State::RollingOut { step } = state
            && !step.share.is_empty()
        {
            let (revision, share) = (release.revision.clone(), self.spared().union(&step.share));
            self.rollback = Some(Rollback { revision, share, hold: None });
            let recovering = self.recovering.get_or_insert_default();
            recovering.share = step.share.union(&recovering.share);
            recovering.unhealthy.extend(step.unhealthy);
            recovering.failing.extend(step.failing);
        }
        self.progress = None;
        self.candidate = cause.map(|cause| Candidate { release, state: State::Rejected { cause } });
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
