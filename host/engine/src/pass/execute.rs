//! The half of a pass that writes: note, waves, sweep, status, release.

use std::time::Duration;

use futures::StreamExt;
use pintle_sandbox::Outcome;
use serde_json::json;

use super::evaluate::Decision;
use super::session::Trail;
use super::writer::{Setback, Writer};
use super::{Memory, Refusal};
use crate::brake::Brake;
use crate::json;
use crate::key::Key;
use crate::marks::Note;
use crate::plan::{Action, Notice, Scene, Step, Want, hash_of};
use crate::tasks::lock;

const WRITES_AT_ONCE: usize = 4;

/// How far a plan got.
#[derive(Default)]
pub(super) struct Progress {
    pub refusals: Vec<Refusal>,
    /// Something was not as planned, so the plugin must be called again.
    pub stale: bool,
    pub failure: Option<String>,
    /// Children that must go before they can be made again.
    pub awaited: Vec<Key>,
    /// An amendment was put off, so what follows it must wait too.
    pub held: bool,
    /// Some writes were put off for this long.
    pub deferred: Option<Duration>,
    pub notices: Vec<Notice>,
    pub skipped: usize,
}

impl Progress {
    pub fn is_whole(&self) -> bool {
        self.refusals.is_empty() && self.awaited.is_empty() && !self.held && !self.is_cut_short()
    }

    fn is_cut_short(&self) -> bool {
        self.stale || self.failure.is_some()
    }

    pub fn defer(&mut self, delay: Duration) {
        self.deferred = Some(self.deferred.map_or(delay, |other| other.min(delay)));
    }
}

pub(super) struct Execution<'a> {
    pub writer: &'a Writer<'a>,
    pub brake: &'a Brake,
    pub trail: &'a Trail,
    pub memory: &'a mut Memory,
    pub progress: Progress,
}

impl Execution<'_> {
    pub async fn run(mut self, decision: &Decision) -> Progress {
        self.write(decision).await;
        self.note_amendments(decision.plan.steps());
        let Self { writer, memory, mut progress, .. } = self;

        let unchanged = decision.plan.steps().filter_map(|step| match step.action {
            Action::Unchanged(verified) => Some((step.key.clone(), verified)),
            _ => None,
        });
        let unchanged: Vec<_> = unchanged.collect();
        progress.skipped = unchanged.len();
        for (key, verified) in
            unchanged.into_iter().chain(std::mem::take(&mut lock(&writer.ledger).proofs))
        {
            if memory.proofs.insert(key.clone(), verified) != Some(verified) {
                writer.cache.settle(&key, verified.substance);
            }
        }
        for (key, _) in lock(&writer.ledger)
            .written
            .iter()
            .filter(|(_, verb)| ["delete", "withdraw"].contains(verb))
        {
            memory.proofs.remove(key);
        }
        if matches!(decision.outcome, Outcome::Complete)
            && memory.proofs.len() > decision.intent.wishes().count()
        {
            memory.proofs.retain(|key, _| decision.intent.wishes().any(|wish| wish.key == *key));
        }
        progress
    }

    async fn write(&mut self, Decision { intent, scene, plan, .. }: &Decision) {
        let Writer { parent, plugin, cache, .. } = *self.writer;
        let is_write = |step: &&Step| {
            !matches!(
                step.action,
                Action::Unchanged(_) | Action::Send { .. } | Action::Refuse { .. } | Action::Await
            )
        };
        // A password is minted because its Secret was read as absent, so it must still be absent.
        let outdated = |step: &Step| {
            self.trail.is_outdated(&step.key, scene.live.get(&step.key).map(|live| &live.entry))
        };
        if plan.waves.iter().flatten().filter(is_write).any(outdated) {
            self.progress.stale = true;
            return;
        }

        if let Some(patch) = &plan.note {
            self.patch_parent("finalizer", "", patch).await;
            // An amendment of the finalizers was made for the list without ours.
            let amends_parent = intent
                .wishes()
                .any(|wish| wish.key == parent.key && matches!(wish.want, Want::Amend(_)));
            self.progress.stale |= amends_parent && self.progress.is_whole();
        }
        for wave in &plan.waves {
            self.wave(wave, scene).await;
        }
        self.wave(&plan.sweep, scene).await;
        if self.progress.is_cut_short() || self.progress.held {
            return;
        }
        // With these gone, the parent may need its finalizer no more.
        if !plan.sweep.is_empty() && self.progress.is_whole() && self.progress.deferred.is_none() {
            let noted = !Note::read(&parent.metadata, plugin.name()).search.is_empty();
            if noted && !parent.entry.terminating {
                self.progress.defer(Duration::ZERO);
            }
        }

        // Status may go on only from a call that knew of all that stands in its plan's way.
        let names = |refusals: &[Refusal]| -> Vec<_> {
            let of_steps = refusals.iter().filter(|refusal| {
                refusal.key != parent.key || plan.steps().any(|step| step.key == parent.key)
            });
            let mut names: Vec<_> =
                of_steps.map(|refusal| (refusal.key.clone(), refusal.code)).collect();
            names.sort();
            names.dedup();
            names
        };
        if self.trail.saw_refusals && names(&self.progress.refusals) != names(&self.memory.refusals)
        {
            return self.progress.defer(Duration::ZERO);
        }
        let informed = (self.progress.refusals.is_empty() || self.trail.saw_refusals)
            && self.progress.awaited.iter().all(|key| self.trail.saw(key));
        let whole = self.progress.is_whole();
        if let Some(patch) = plan.status.as_ref().filter(|_| informed) {
            let attempt = Some((hash_of(patch), parent.entry.version().to_owned()));
            let patch = json!({"status": patch});
            if self.memory.futile_status != attempt && !self.is_status_fought_over(&patch) {
                let subresource = if cache.has_status(&parent.key.kind) { "/status" } else { "" };
                self.patch_parent("status", subresource, &patch).await;
                let unmoved = lock(&self.writer.ledger)
                    .latest
                    .get(&parent.key)
                    .is_some_and(|new| new.version() == parent.entry.version());
                self.memory.futile_status = attempt.filter(|_| unmoved);
                if lock(&self.writer.ledger)
                    .written
                    .last()
                    .is_some_and(|(_, verb)| *verb == "status")
                {
                    self.memory.last_status = (!unmoved).then(|| hash_of(&patch));
                }
            }
        }

        // A status that is refused must not keep a parent from going.
        if let Some(patch) =
            plan.release.as_ref().filter(|_| whole && !self.progress.is_cut_short())
        {
            match &scene.unsearched {
                Some(cause) => {
                    self.progress.failure = Some(format!("teardown cannot finish: {cause}"))
                }
                None => self.patch_parent("finalizer", "", patch).await,
            }
        }
    }

    async fn patch_parent(
        &mut self,
        verb: &'static str,
        subresource: &str,
        patch: &serde_json::Value,
    ) {
        let parent = self.writer.parent;
        let done =
            self.writer.merge(verb, &parent.key, subresource, parent.entry.version(), patch).await;
        self.take(&parent.key, done);
    }

    async fn wave(&mut self, steps: &[Step], scene: &Scene) {
        if !self.progress.is_whole() {
            return;
        }
        let braked = self.is_braked(steps).await;
        // Steps for one object go one after another, and objects side by side.
        let mut chains: std::collections::BTreeMap<&Key, Vec<&Step>> = Default::default();
        for step in steps.iter().filter(|step| !matches!(step.action, Action::Unchanged(_))) {
            let held = braked && step.action == Action::Delete;
            if !held && !self.is_fought_over(step, scene) {
                chains.entry(&step.key).or_default().push(step);
            }
        }
        let chains: Vec<_> =
            chains.into_iter().map(|(key, chain)| perform_all(self.writer, key, chain)).collect();
        let results: Vec<_> =
            futures::stream::iter(chains).buffered(WRITES_AT_ONCE).collect().await;
        for (key, done) in results {
            self.take(key, done);
        }
    }

    async fn is_braked(&mut self, steps: &[Step]) -> bool {
        let Writer { parent, plugin, .. } = *self.writer;
        let window = Duration::from_secs(plugin.spec.limits.brake_window_seconds.into());
        let edited = self.memory.edited.as_ref().is_some_and(|(when, revision)| {
            when.elapsed() < window && *revision == plugin.revision
        });
        let deletes = steps.iter().filter(|step| step.action == Action::Delete).count();
        if parent.entry.terminating || deletes == 0 {
            return false;
        }
        if self.writer.spared {
            let message = format!(
                "deletes wait, as plugin {} is being rolled back; its status says more",
                plugin.name()
            );
            self.progress.notices.push(Notice {
                warning: true,
                reason: "DeletionHeld".into(),
                message,
            });
            // The end of the rollback brings a pass sooner.
            self.progress.defer(Duration::from_secs(3600));
            return true;
        }
        if edited {
            return false;
        }
        let Err(message) = self.brake.admit(plugin, parent.mark, deletes).await else {
            return false;
        };
        self.progress.notices.push(Notice {
            warning: true,
            reason: "DeletionBraked".into(),
            message,
        });
        self.progress.defer(crate::brake::POLL);
        true
    }

    fn take(&mut self, key: &Key, done: Result<(), Setback>) {
        let masked = |message: &str| json::shorten(&self.trail.mask.apply(message), 700);
        match done {
            Ok(()) => {}
            Err(Setback::Awaited) => self.progress.awaited.push(key.clone()),
            Err(Setback::Refused { code, message }) => self.progress.refusals.push(Refusal {
                key: key.clone(),
                name: self.trail.mask.name(key),
                code,
                message: masked(&message),
            }),
            Err(Setback::Stale) => {
                self.progress.stale = true;
                self.memory.doubts.push(key.clone());
            }
            Err(Setback::Failed(message)) => {
                let name = self.trail.mask.name(key);
                self.progress.failure = Some(format!("writing {name}: {}", masked(&message)));
                self.memory.doubts.push(key.clone());
            }
        }
    }
}

async fn perform_all<'a>(
    writer: &Writer<'_>,
    key: &'a Key,
    chain: Vec<&Step>,
) -> (&'a Key, Result<(), Setback>) {
    for step in chain {
        if let Err(setback) = writer.perform(step).await {
            return (key, Err(setback));
        }
    }
    (key, Ok(()))
}
