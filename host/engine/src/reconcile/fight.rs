//! Slows down the writes that another controller keeps undoing. They are put off, never dropped.
//!
//! An apply is a repair if the planner finds drift under an unchanged intent. A merge patch leaves
//! no such proof, so it is one if the very same patch is needed twice in a row.

use std::collections::BTreeMap;
use std::time::Duration;

use pintle_model::key::Key;
use pintle_model::marks::hash_of;
use pintle_model::plan::{Action, Drift, LiveState, Step, blame};
use serde_json::Value;
use tokio::time::Instant;

use super::retry::Streak;

/// A parent may amend ever new objects for as long as it lives.
const MAX_AMENDED: usize = 64;

#[derive(Default)]
pub(super) struct Fights {
    repairs: BTreeMap<Key, Streak<5>>,
    /// The hash of the last patch of each object that changed something.
    amended: BTreeMap<Key, [u8; 8]>,
    /// The same of the status.
    pub last_status: Option<[u8; 8]>,
    /// A status patch that changed nothing at this version, as the server prunes or defaults it.
    pub futile_status: Option<([u8; 8], String)>,
}

/// Repairs of one object that have gone on for too long.
pub(super) struct Fight {
    /// Who undoes what, for the user.
    pub complaint: String,
    /// How long the next repair must still wait.
    pub pause: Option<Duration>,
}

impl Fights {
    /// What someone has undone, if the step only repairs that. `manager` is our own.
    pub fn undone(&self, step: &Step, state: &LiveState, manager: &str) -> Option<Drift> {
        match &step.action {
            Action::Create { repair, .. } | Action::Contribute { repair, .. } => repair.clone(),
            Action::Update(update) => update.repair.clone(),
            Action::Amend(patch) if self.amended.get(&step.key) == Some(&hash_of(patch)) => {
                let live = state.objects.get(&step.key).and_then(|live| live.object.as_ref());
                Some(blame(live.unwrap_or(&Value::Null), patch, manager))
            }
            _ => None,
        }
    }

    /// None unless the object has been repaired too often in a row.
    pub fn check(&mut self, key: &Key, Drift { field, manager }: &Drift) -> Option<Fight> {
        let now = Instant::now();
        self.repairs.retain(|_, streak| !streak.has_ended(now));
        let streak = self.repairs.get(key).filter(|streak| streak.is_too_long())?;
        let who = manager.as_ref().map_or("someone".into(), |it| format!("the manager {it:?}"));
        let complaint = format!(
            "{who} keeps undoing {field}, so it is repaired less often; stop one of the two"
        );
        Some(Fight { complaint, pause: streak.left(now) })
    }

    /// Counts a repair that was made. One that the server refuses is no fight.
    pub fn repaired(&mut self, key: Key) {
        self.repairs.entry(key).or_default().count(Instant::now());
    }

    /// Remembers an amendment that changed something. One that the server ignores is no fight.
    pub fn amended(&mut self, key: &Key, patch: &Value) {
        if self.amended.len() >= MAX_AMENDED && !self.amended.contains_key(key) {
            self.amended.pop_first();
        }
        self.amended.insert(key.clone(), hash_of(patch));
    }
}
