//! How far a plan has got.

use std::time::Duration;

use pintle_model::key::Key;
use pintle_model::plan::{Barrier, Notice};

use crate::report::Refusal;

#[derive(Default)]
pub(super) struct Progress {
    pub barrier: Barrier,
    pub refusals: Vec<Refusal>,
    /// Something was not as planned, so the plugin must be called again.
    pub stale: bool,
    /// The writes that failed, each as the user is told of it.
    pub failures: Vec<String>,
    /// Children that must go before they can be made again.
    pub awaited: Vec<Key>,
    /// Why an eviction must wait.
    pub blocked: Option<String>,
    /// An amendment or a recreate was put off, or a delete that later writes wait for.
    pub put_off: bool,
    /// Some write was not made, as the barrier did not admit it.
    pub held_back: bool,
    /// When to come back for the writes that were put off.
    pub deferred: Option<Duration>,
    pub notices: Vec<Notice>,
    /// The objects whose write was to undo what someone else had done.
    pub repairs: Vec<Key>,
    /// What teardown could not run, and has not told of before.
    pub forgone: Vec<Refusal>,
    /// Objects that needed no write.
    pub skipped: usize,
}

impl Progress {
    /// Whether all that the plugin asked for is written, but for deletes that nothing waits for.
    pub fn is_whole(&self) -> bool {
        let waits = !self.awaited.is_empty() || self.blocked.is_some() || self.put_off;
        self.refusals.is_empty() && !waits && !self.is_cut_short()
    }

    pub fn is_cut_short(&self) -> bool {
        self.stale || !self.failures.is_empty()
    }

    pub fn defer(&mut self, delay: Duration) {
        self.deferred = Some(self.deferred.map_or(delay, |other| other.min(delay)));
    }

    pub fn warn(&mut self, reason: &str, message: String) {
        self.notices.push(Notice::warning(reason, message));
    }
}
