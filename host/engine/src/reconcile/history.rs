//! What the host remembers of a parent between reconciles.
//!
//! None of it is needed for a correct result: after a restart it is worked out again.

use std::time::Duration;

use jiff::Timestamp;
use pintle_cluster::cache::Cache;
use pintle_cluster::events::Told;
use pintle_model::key::Key;
use pintle_model::plan::{Parent, Proofs};
use pintle_model::{json, marks};
use serde_json::Value;
use tokio::time::Instant;

use super::effects::Effects;
use super::fight::Fights;
use super::retry::{Retry, Streak};
use crate::report::Refusal;

#[derive(Default)]
pub(crate) struct History {
    /// A parent that is made anew under its name has no history.
    pub(super) uid: String,
    pub(super) proofs: Proofs,
    pub(super) refusals: Vec<Refusal>,
    pub(super) unconfirmed: Unconfirmed,
    pub(super) told: Told,
    pub(super) retry: Retry,
    /// Reconciles whose writes only brought another.
    pub(super) echoes: Streak<25>,
    pub(super) fights: Fights,
    pub(super) effects: Effects,
    pub(super) edits: Edits,
    /// Annotations in a row that changed only the message of its health.
    pub(super) rewordings: u8,
    /// Reconciles in a row whose status was dropped, as it said Ready ahead of their own writes.
    pub(super) early_statuses: u8,
    /// The stand-in that was found to change nothing that the parent had.
    pub(super) undisturbed_by: Option<String>,
}

impl History {
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// The children are left alone for now, so what a former operator writes to them is no fight.
    pub fn stop_tending(&mut self) {
        self.proofs.iter_mut().for_each(|(_, proof)| proof.tended = false);
    }
}

/// The objects whose write conflicted or failed, so that the cache may be behind on them.
#[derive(Default)]
pub(super) struct Unconfirmed {
    /// The write may have happened. No call may read the object until that is known.
    pub unanswered: Vec<Key>,
    pub declined: Vec<Key>,
}

impl Unconfirmed {
    /// Asks the server for each. One that still cannot be read holds up only those who read it.
    pub async fn confirm(&mut self, cache: &Cache) {
        for key in std::mem::take(&mut self.declined) {
            cache.fetch(&key).await.ok();
        }
        for key in std::mem::take(&mut self.unanswered) {
            if !self.unanswered.contains(&key) && cache.fetch(&key).await.is_err() {
                self.unanswered.push(key);
            }
        }
    }
}

/// Tells what a user has done to the parent from what the host has.
#[derive(Default)]
pub(super) struct Edits {
    generation: Option<u64>,
    /// The revision that last ran, and the parent's content hash when that reconcile ended.
    left: Option<(String, u64)>,
    /// When the spec was last seen to change, if that was under this revision.
    edited: Option<Instant>,
    /// An earlier revision has served it in this process, so no edit has gone unseen.
    upgraded: bool,
}

impl Edits {
    /// Returns whether the parent or the revision is new since the last reconcile.
    pub fn see(&mut self, parent: &Parent, revision: &str) -> bool {
        let left = self.left.replace((revision.into(), parent.entry.content_hash));
        if left.as_ref().is_none_or(|(old, _)| old != revision) {
            (self.edited, self.upgraded) = (None, left.is_some());
        }
        let generation = parent.generation();
        if std::mem::replace(&mut self.generation, generation)
            .is_some_and(|old| Some(old) != generation)
        {
            self.edited = Some(Instant::now());
        }
        left != self.left
    }

    /// The host's own write has left the parent with this content hash.
    pub fn wrote(&mut self, content_hash: u64) {
        self.left.iter_mut().for_each(|(_, hash)| *hash = content_hash);
    }

    /// The host's write of the status has raised the generation, as there is no subresource.
    pub fn raised_generation(&mut self) {
        self.generation.iter_mut().for_each(|generation| *generation += 1);
    }

    /// `now` is in milliseconds since 1970. An edit from before this process is told by the time
    /// at which someone last wrote to the spec.
    pub fn is_edited_within(&self, window: Duration, parent: &Parent, now: u64) -> bool {
        let is_recent = |entry: &Value| {
            let time = json::text(&entry["time"]).parse::<Timestamp>();
            let age = |time: Timestamp| now.saturating_sub(time.as_millisecond() as u64);
            entry["fieldsV1"]["f:spec"].is_object()
                && !json::text(&entry["manager"]).starts_with(marks::PREFIX)
                && time.is_ok_and(|time| Duration::from_millis(age(time)) < window)
        };
        match self.edited {
            Some(when) => when.elapsed() < window,
            None if self.upgraded || parent.generation() <= Some(1) => false,
            None => {
                let live = parent.entry.body.as_ref().and_then(|body| body.value().ok());
                json::items(&live.unwrap_or_default()["metadata"]["managedFields"]).any(is_recent)
            }
        }
    }
}
