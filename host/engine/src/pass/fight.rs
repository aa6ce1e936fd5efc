//! Slows down the writes that another controller keeps undoing. They are put off, never dropped.
//!
//! An apply is a repair if the planner finds drift under an unchanged intent. A merge patch leaves
//! no such proof, so it is one if the very same patch is needed twice in a row.

use serde_json::Value;

use super::execute::Execution;
use crate::key::Key;
use crate::marks;
use crate::plan::{Action, Drift, Notice, Scene, Step, blame, hash_of};
use crate::tasks::lock;

impl Execution<'_> {
    pub fn is_fought_over(&mut self, Step { key, action, .. }: &Step, scene: &Scene) -> bool {
        let repair = match action {
            Action::Create { repair, .. } | Action::Contribute { repair, .. } => repair,
            Action::Update(update) => &update.repair,
            Action::Amend(patch) if self.memory.amended.get(key) == Some(&hash_of(patch)) => {
                let live = scene.live.get(key).and_then(|live| live.object.as_ref());
                let held = self.must_wait(key, &self.blame(live, patch));
                self.progress.held |= held;
                return held;
            }
            _ => &None,
        };
        repair.as_ref().is_some_and(|drift| self.must_wait(key, drift))
    }

    /// `patch` is for the whole parent.
    pub fn is_status_fought_over(&mut self, patch: &Value) -> bool {
        let parent = self.writer.parent;
        self.memory.last_status == Some(hash_of(patch)) && {
            let live = parent.entry.body.as_ref().and_then(|body| body.value().ok());
            self.must_wait(&parent.key, &self.blame(live.as_ref(), patch))
        }
    }

    /// Remembers the amendments that changed something. One that the server ignores is no fight.
    pub fn note_amendments<'a>(&mut self, steps: impl Iterator<Item = &'a Step>) {
        let ledger = lock(&self.writer.ledger);
        for Step { key, guard, action } in steps {
            let (Action::Amend(patch), Some((_, version))) = (action, guard) else { continue };
            if ledger.written.contains(&(key.clone(), "amend"))
                && ledger.latest.get(key).is_some_and(|new| new.version() != version)
            {
                self.memory.note_amendment(key, hash_of(patch));
            }
        }
    }

    fn blame(&self, live: Option<&Value>, patch: &Value) -> Drift {
        blame(live.unwrap_or(&Value::Null), patch, &marks::signature(self.writer.plugin.name()))
    }

    fn must_wait(&mut self, key: &Key, drift: &Drift) -> bool {
        let pause = self.memory.repair(key);
        let notice = |message| Notice { warning: true, reason: "FieldFight".into(), message };
        self.progress.notices.extend(self.memory.fight(key, drift).map(notice));
        pause.inspect(|pause| self.progress.defer(*pause)).is_some()
    }
}
