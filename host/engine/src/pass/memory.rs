//! What the host remembers of a parent between passes.
//!
//! None of it is needed for a correct result: after a restart it is worked out again.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::Refusal;
use crate::events::Told;
use crate::key::Key;
use crate::plan::{Drift, Proofs};
use crate::tasks::Scoped;

/// Repairs of one object, or passes that only bring another, before the host slows down.
const FREE_REPAIRS: u32 = 5;
const FREE_ECHOES: u32 = 25;
/// A parent may amend ever new objects for as long as it lives.
const MAX_AMENDED: usize = 64;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct Memory {
    pub uid: String,
    pub proofs: Proofs,
    pub refusals: Vec<Refusal>,
    /// Objects whose write conflicted or went unanswered. The cache may be behind on them.
    pub doubts: Vec<Key>,
    pub told: Told,
    /// Passes in a row that must be tried again.
    pub failures: u32,
    pub conflicts: u32,
    /// A status patch that changed nothing at this version, as the server prunes or defaults it.
    pub futile_status: Option<([u8; 8], String)>,
    pub generation: Option<u64>,
    /// When the spec was seen to change, and under which revision of the plugin.
    pub edited: Option<(Instant, String)>,
    /// The parent's substance when the last pass ended, and the revision that ran.
    pub left: Option<(u64, String)>,
    pub echoes: Struggle,
    pub fights: BTreeMap<Key, Struggle>,
    /// Hashes of the last patch of each object, and of the status, that changed something.
    pub amended: BTreeMap<Key, [u8; 8]>,
    pub last_status: Option<[u8; 8]>,
    pub timer: Option<Scoped>,
}

/// Writes in a row that made no progress.
#[derive(Clone, Copy, Default)]
pub(crate) struct Struggle {
    count: u32,
    last: Option<Instant>,
}

impl Struggle {
    fn pause(self, free: u32) -> Duration {
        let over = self.count.checked_sub(free);
        over.map_or(Duration::ZERO, |over| {
            (Duration::from_millis(250) * (1 << over.min(10))).min(LONGEST_PAUSE)
        })
    }

    /// How long the next such write must still wait.
    fn left(self, free: u32) -> Option<Duration> {
        self.pause(free).checked_sub(self.last?.elapsed()).filter(|left| !left.is_zero())
    }

    fn count(&mut self) {
        *self = Self { count: self.count.saturating_add(1), last: Some(Instant::now()) };
    }
}

impl Memory {
    pub fn backoff(&self) -> Duration {
        (Duration::from_millis(250) * (1 << self.failures.min(12))).min(LONGEST_BACKOFF)
    }

    pub fn note_amendment(&mut self, key: &Key, patch: [u8; 8]) {
        if self.amended.len() >= MAX_AMENDED && !self.amended.contains_key(key) {
            self.amended.pop_first();
        }
        self.amended.insert(key.clone(), patch);
    }

    /// Counts a repair, or else says how long it must wait.
    pub fn repair(&mut self, key: &Key) -> Option<Duration> {
        // A repair that has lasted was progress.
        let lasted = |fight: &Struggle| {
            fight
                .last
                .is_some_and(|last| last.elapsed() > fight.pause(FREE_REPAIRS) + LONGEST_PAUSE)
        };
        self.fights.retain(|_, fight| !lasted(fight));
        let fight = self.fights.entry(key.clone()).or_default();
        fight.left(FREE_REPAIRS).or_else(|| {
            fight.count();
            None
        })
    }

    /// What to tell the user, if the repairs of this object have become a fight.
    pub fn fight(&self, key: &Key, Drift { field, manager }: &Drift) -> Option<String> {
        self.fights.get(key).filter(|fight| fight.count >= FREE_REPAIRS)?;
        let who =
            manager.as_ref().map_or("someone".into(), |manager| format!("the manager {manager:?}"));
        Some(format!(
            "{key}: {who} keeps undoing {field}, so it is repaired less often; stop one of the two"
        ))
    }

    /// Counts a pass whose writes only brought another. Returns whether that has gone on too long.
    pub fn echo(&mut self) -> bool {
        self.echoes.count();
        self.echoes.count >= FREE_ECHOES
    }

    pub fn echo_pause(&self) -> Option<Duration> {
        self.echoes.left(FREE_ECHOES)
    }
}
