//! What the host remembers of the writes that no object shows: effects, claims that would not grow,
//! and what teardown could not run.
//!
//! Invariant: an effect that has succeeded is not repeated while it is remembered, and one that has
//! failed is not tried before its pause is over, however often its parent is reconciled.

use std::time::Duration;

use pintle_cluster::tasks::{backoff, pause};
use pintle_model::contract::Reply;
use pintle_model::key::{Key, Kind};
use pintle_model::plan::{Intent, Plan, Want};
use tokio::time::Instant;

use super::setback::Setback;
use crate::evaluate::{Read, ReadSet};
use crate::report::Refusal;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct Effects {
    tried: Vec<Tried>,
    /// What teardown has gone on without, as its namespace is being deleted.
    pub forgone: Vec<Refusal>,
}

struct Tried {
    key: Key,
    reply: Reply,
    failures: u32,
    /// When it may be tried again, unless the epoch has changed.
    pause: (Instant, u32),
}

impl Effects {
    pub fn replies(&self) -> Vec<(Key, Reply)> {
        let effects = self.tried.iter().filter(|it| it.key.kind == Kind::effect());
        effects.map(|it| (it.key.clone(), it.reply.clone())).collect()
    }

    /// The earlier reply, if the write is not to be made now.
    pub(super) fn standing(&self, key: &Key, epoch: u32) -> Option<&Reply> {
        let tried = self.tried.iter().find(|it| it.key == *key)?;
        let is_paused = tried.pause.1 == epoch && Instant::now() < tried.pause.0;
        (tried.reply.is_success() || is_paused).then_some(&tried.reply)
    }

    pub(super) fn note(&mut self, key: Key, reply: Reply, epoch: u32) {
        let earlier =
            self.tried.extract_if(.., |it| it.key == key).next().map_or(0, |it| it.failures);
        let until = Instant::now() + pause(backoff(FIRST_PAUSE, LONGEST_PAUSE), earlier);
        self.tried.push(Tried {
            key,
            reply,
            failures: earlier.saturating_add(1),
            pause: (until, epoch),
        });
    }

    /// Forgets those that a call has neither asked for nor read.
    pub(super) fn keep_wanted(&mut self, plan: &Plan, read_set: &ReadSet) {
        let is_read = |tried: &Key| {
            read_set
                .reads
                .iter()
                .any(|it| matches!(it, Read::Effect { key, .. } if key == tried.name.name()))
        };
        self.tried.retain(|it| plan.steps().any(|step| step.key == it.key) || is_read(&it.key));
    }

    /// Takes out what cannot be run. Returns whether the intent asked for any.
    pub fn forgo(&self, intent: &mut Intent) -> bool {
        let mut asked = false;
        for wish in intent.waves.iter_mut().flatten().filter(|it| matches!(it.want, Want::Run(_))) {
            if self.forgone.iter().any(|it| it.key == wish.key) {
                (wish.want, asked) = (Want::Keep, true);
            }
        }
        asked
    }
}

/// What a reply means for the waves that follow.
pub(super) fn setback_of(reply: &Reply) -> Option<Setback> {
    let (code, message) = match reply {
        Reply::Answered { status: 200..300, .. } | Reply::Pending => return None,
        Reply::Answered { status, body } => (
            *status,
            format!("it was answered with {status}: {}", String::from_utf8_lossy(body).trim()),
        ),
        Reply::Failed(cause) => (502, cause.clone()),
        Reply::NotAllowed(cause) => (403, cause.clone()),
    };
    Some(Setback::Refused { code, message })
}
