//! What the host remembers of a parent between reconciles.
//!
//! None of it is needed for a correct result: after a restart it is worked out again.

use std::time::Duration;

use pintle_cluster::cache::Cache;
use pintle_cluster::events::Told;
use pintle_model::key::Key;
use pintle_model::plan::{Parent, Proofs};
use tokio::time::Instant;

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
    pub(super) edits: Edits,
}

impl History {
    pub fn uid(&self) -> &str {
        &self.uid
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
}

impl Edits {
    /// Returns whether the parent or the revision is new since the last reconcile.
    pub fn see(&mut self, parent: &Parent, revision: &str) -> bool {
        let left = self.left.replace((revision.into(), parent.entry.content_hash));
        if left.as_ref().is_none_or(|(old, _)| old != revision) {
            self.edited = None;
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

    pub fn is_edited_within(&self, window: Duration) -> bool {
        self.edited.is_some_and(|when| when.elapsed() < window)
    }
}
