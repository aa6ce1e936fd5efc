//! The half of a reconcile that writes: note, waves, sweep, status, release.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use pintle_cluster::discovery::Discovered;
use pintle_model::contract::{Outcome, Reply};
use pintle_model::health::{Health, State};
use pintle_model::json;
use pintle_model::key::Key;
use pintle_model::marks::{self, CONTESTED_ANNOTATION, Note, hash_of};
use pintle_model::plan::{self, Action, Drift, Intent, LiveState, Notice, Plan, Step, Want};
use serde_json::{Value, json};

use super::effects::setback_of;
use super::fight::Fight;
use super::history::History;
use super::progress::Progress;
use super::setback::Setback;
use super::writer::Writer;
use crate::brake::{self, Brake};
use crate::evaluate::{Decision, ReadSet};
use crate::report::Refusal;

/// As for `kubectl drain`.
const EVICTION_RETRY: Duration = Duration::from_secs(5);
/// A plugin that updates a child in every call must still get its status.
const EARLY_STATUSES: u8 = 2;

pub(super) struct Execution<'a> {
    pub writer: &'a Writer<'a>,
    pub brake: &'a Brake,
    pub is_guest: bool,
    pub intent: &'a Intent,
    pub read_set: &'a ReadSet,
    pub history: &'a mut History,
    pub progress: Progress,
}

impl Execution<'_> {
    pub async fn run(mut self, decision: &Decision) -> Progress {
        self.write(decision).await;
        self.remember_effects(&decision.plan);
        self.remember(decision);
        if decision.outcome == Outcome::Paused || self.writer.parent.rival().is_some() {
            self.history.stop_tending();
        }
        self.progress
    }

    async fn write(&mut self, Decision { intent, state, plan, .. }: &Decision) {
        let Writer { parent, plugin, .. } = *self.writer;
        // A password is minted because its Secret was read as absent, so it must still be absent.
        let is_outdated = |Step { key, .. }: &Step| {
            self.read_set.is_outdated(key, state.objects.get(key).map(|live| &live.entry))
        };
        if plan.waves.iter().flatten().filter(|step| step.action.writes_here()).any(is_outdated) {
            self.progress.stale = true;
            return;
        }

        // The annotation is what holds the writes from now on, across a restart too.
        if let Some(rival) = plan.rival().filter(|_| !self.is_guest) {
            let patch = json!({"metadata": {"annotations": {CONTESTED_ANNOTATION: rival}}});
            self.patch_parent("annotate", "", &patch).await;
            self.progress.stale |= self.progress.is_whole();
            return;
        }

        if let Some(cause) = &self.read_set.uncertain {
            self.progress.failures.push(self.masked(cause));
            self.progress.barrier.close();
        } else if let Some(patch) = plan.note.as_ref().filter(|_| !self.progress.put_off) {
            self.patch_parent("finalizer", "", patch).await;
            // An amendment of the finalizers was made for the list without ours.
            let amends_parent = intent
                .wishes()
                .any(|wish| wish.key == parent.key && matches!(wish.want, Want::Amend(_)));
            match self.progress.is_whole() {
                true => self.progress.stale |= amends_parent,
                false => self.progress.barrier.close(),
            }
        }
        for wave in plan.waves.iter().chain([&plan.sweep]) {
            if !self.progress.stale {
                self.wave(wave, state).await;
            }
        }
        if self.progress.is_cut_short() || self.progress.put_off {
            return;
        }
        let whole = self.progress.is_whole();
        let all_gone = whole && self.progress.deferred.is_none();
        // With these gone, the parent may need its finalizer no more.
        let is_noted = || !Note::read(&parent.metadata, plugin.name()).search.is_empty();
        if !plan.sweep.is_empty() && all_gone && !parent.entry.terminating && is_noted() {
            self.progress.defer(Duration::ZERO);
        }

        // The call that the reply brings will know more, so a restart shows in no status.
        if self.read_set.awaits_reply() && plan.release.is_none() {
            return;
        }
        if self.read_set.saw_refusals && self.has_other_refusals(plan) {
            return self.progress.defer(Duration::ZERO);
        }
        let is_early = plan.status.as_ref().is_some_and(|patch| self.is_ready_too_early(patch));
        self.history.early_statuses = if is_early { self.history.early_statuses + 1 } else { 0 };
        if let Some(patch) =
            plan.status.as_ref().filter(|_| !is_early && self.is_status_informed(plan))
        {
            self.write_status(patch.clone()).await;
        }

        // A status that is refused must not keep a parent from going.
        if let Some(patch) =
            plan.release.as_ref().filter(|_| whole && !self.progress.is_cut_short())
        {
            match &state.unsearched {
                Some(cause) if intent.gives_up => {
                    self.progress.failures.push(format!("it cannot be given up yet: {cause}"))
                }
                Some(cause) => {
                    self.progress.failures.push(format!("teardown cannot finish: {cause}"))
                }
                None => self.patch_parent("finalizer", "", patch).await,
            }
        }
    }

    async fn wave(&mut self, steps: &[Step], state: &LiveState) {
        // Within a wave there is no order, so only the earlier waves count.
        let barrier = self.progress.barrier.clone();
        let (mut steps, held): (Vec<&Step>, Vec<&Step>) = steps
            .iter()
            .filter(|step| !matches!(step.action, Action::Unchanged(_)) && !self.recalls(step))
            .partition(|step| barrier.admits(step));
        let is_delete = |step: &&Step| matches!(step.action, Action::Delete | Action::Evict);
        if !held.is_empty() {
            self.progress.held_back = true;
            // With no setback to answer for it, these wait for a write that was put off.
            self.progress.put_off |= self.progress.is_whole() && !held.iter().all(is_delete);
            self.progress.barrier.close();
        }
        let intent = self.intent;
        let is_loss = |step: &&Step| is_delete(step) && !intent.is_routine(&step.key);
        if self.is_braked(steps.iter().copied().filter(is_loss).count()).await {
            steps.retain(|step| !is_loss(step));
        }
        steps.retain(|step| !self.is_fought_over(step, state));

        // Steps for one object go one after another, and objects side by side.
        let mut chains = BTreeMap::<&Key, Vec<&Step>>::new();
        steps.into_iter().for_each(|step| chains.entry(&step.key).or_default().push(step));
        let chains: Vec<_> = chains.into_values().map(|it| self.writer.perform_all(it)).collect();
        let at_once = self.writer.ticket.writes_at_once();
        let done: Vec<_> = futures::stream::iter(chains).buffered(at_once).collect().await;
        let (immutable, others): (Vec<_>, Vec<_>) =
            done.into_iter().flatten().partition(|(_, setback)| *setback == Setback::Immutable);
        others.into_iter().for_each(|(step, setback)| self.take(step, setback));

        // A recreate is no repair, and deletes like any other delete.
        let losses = immutable.iter().filter(|(step, _)| !intent.is_routine(&step.key)).count();
        if !immutable.is_empty() && (barrier.is_closed() || self.is_braked(losses).await) {
            self.progress.put_off = true;
            return;
        }
        for (step, _) in immutable {
            if let Err(setback) = self.writer.recreate(step).await {
                self.take(step, setback);
            }
        }
    }

    /// Whether an earlier try stands for this one. What came of that is then taken in again.
    fn recalls(&mut self, step: &Step) -> bool {
        let is_tried = matches!(step.action, Action::Request(_) | Action::Grow(_));
        let epoch = self.writer.outside.epoch();
        let earlier = self.history.effects.standing(&step.key, epoch).filter(|_| is_tried);
        match (earlier.cloned(), &step.action) {
            (None, _) => return false,
            (Some(reply), Action::Grow(size)) => self.warn_of_claim(&step.key, size, &reply),
            (Some(reply), _) => setback_of(&reply).into_iter().for_each(|it| self.take(step, it)),
        }
        true
    }

    fn warn_of_claim(&mut self, claim: &Key, size: &str, reply: &Reply) {
        let Reply::Failed(cause) = reply else { return };
        let (name, cause) = (self.read_set.mask.name(claim), self.masked(cause));
        self.progress.warn("ClaimNotGrown", format!("{name} cannot grow to {size}: {cause}"));
    }

    fn remember_effects(&mut self, plan: &Plan) {
        let Writer { outside, parent, .. } = *self.writer;
        let replies = std::mem::take(&mut self.writer.ledger().replies);
        for (key, reply) in replies {
            match plan.steps().find(|step| step.key == key).map(|step| &step.action) {
                Some(Action::Grow(size)) => self.warn_of_claim(&key, size, &reply),
                // The next call reads how it went.
                _ => self.progress.defer(Duration::ZERO),
            }
            self.history.effects.note(key, reply, outside.epoch());
        }
        if !self.read_set.awaits_reply() {
            self.history.effects.keep_wanted(plan, self.read_set);
        }
        if self.writer.ledger().has_disturbed && outside.begin_anew(parent.owner_id) {
            self.progress.defer(Duration::ZERO);
        }
    }

    /// Whether so many deletes must wait. Then the later waves wait too.
    async fn is_braked(&mut self, deletes: usize) -> bool {
        let Writer { parent, plugin, .. } = *self.writer;
        if parent.entry.terminating || deletes == 0 {
            return false;
        }
        if self.brake.spares(plugin, parent) {
            let message = format!(
                "deletes wait, as plugin {} is being rolled back; its status says more",
                plugin.name()
            );
            self.progress.warn("DeletionHeld", message);
            // The end of the rollback brings a reconcile sooner.
            self.progress.defer(Duration::from_secs(3600));
        } else if self.history.edits.is_edited_within(
            brake::window(plugin),
            parent,
            self.brake.now(),
        ) {
            return false;
        } else if let Err(message) = self.brake.admit(plugin, parent, deletes).await {
            self.progress.warn("DeletionBraked", message);
            self.progress.defer(brake::POLL);
        } else {
            return false;
        }
        self.progress.barrier.close();
        true
    }

    fn is_fought_over(&mut self, step: &Step, state: &LiveState) -> bool {
        let manager = marks::signature(self.writer.plugin.name());
        let undone = self.history.fights.undone(step, state, &manager);
        let waits = undone.is_some_and(|drift| self.must_wait(&step.key, &drift));
        // What follows may count on an amendment, or on an object being there at all.
        if waits && matches!(step.action, Action::Amend(_) | Action::Create { .. }) {
            self.progress.put_off |= matches!(step.action, Action::Amend(_));
            self.progress.barrier.close();
        }
        waits
    }

    fn must_wait(&mut self, key: &Key, drift: &Drift) -> bool {
        let pause = self.history.fights.check(key, drift).and_then(|Fight { complaint, pause }| {
            let mask = &self.read_set.mask;
            let message = format!("{}: {}", mask.name(key), mask.apply(&complaint));
            self.progress.warn("FieldFight", message);
            pause
        });
        match pause {
            Some(pause) => self.progress.defer(pause),
            None => self.progress.repairs.push(key.clone()),
        }
        pause.is_some()
    }

    /// Whether the refusals are now others than the call was told of.
    fn has_other_refusals(&self, plan: &Plan) -> bool {
        let parent = &self.writer.parent.key;
        let names = |refusals: &[Refusal]| -> std::collections::BTreeSet<_> {
            let of_steps = refusals
                .iter()
                .filter(|it| it.key != *parent || plan.steps().any(|step| step.key == *parent));
            of_steps.map(|refusal| (refusal.key.clone(), refusal.code)).collect()
        };
        names(&self.progress.refusals) != names(&self.history.refusals)
    }

    /// Status may go on only from a call that knew of all that stands in its plan's way.
    fn is_status_informed(&self, plan: &Plan) -> bool {
        let Progress { refusals, awaited, held_back, .. } = &self.progress;
        let is_harmless = |key: &Key| {
            let mut steps = plan.steps().filter(|step| step.key == *key);
            !held_back && steps.any(|it| matches!(it.action, Action::Await { as_wanted: true, .. }))
        };
        (refusals.is_empty() || self.read_set.saw_refusals)
            && awaited.iter().all(|key| self.read_set.saw(key) || is_harmless(key))
    }

    /// Whether the status would call this generation Ready by what its children were before it
    /// reached them. Those updates bring another call.
    fn is_ready_too_early(&self, patch: &Value) -> bool {
        let Writer { parent, ticket, .. } = *self.writer;
        let is_outdated = |(key, verb): &(Key, &str)| {
            ["update", "delete", "evict"].contains(verb) && self.read_set.saw(key)
        };
        let says_ready = || {
            let mut status = parent.status.clone();
            json_patch::merge(&mut status, patch);
            Health::in_status(&parent.metadata, &status).is_some_and(|it| it.state == State::Ready)
        };
        self.history.early_statuses < EARLY_STATUSES
            && self.writer.ledger().written.iter().any(is_outdated)
            && ticket.queue.is_wanted(&ticket.job)
            && says_ready()
    }

    async fn write_status(&mut self, mut status: Value) {
        let Writer { parent, plugin, cache, .. } = *self.writer;
        let in_place =
            cache.discovered(&parent.key.kind) == Some(Discovered::Served { has_status: false });
        if let Some(generation) = parent.generation().filter(|_| in_place) {
            plan::for_next_generation(&mut status, generation);
        }
        let patch = json!({"status": status});
        let (hash, version) = (hash_of(&json!([patch, in_place])), parent.entry.version());
        let attempt = Some((hash, version.to_owned()));
        if self.history.fights.futile_status == attempt {
            return;
        }
        if self.history.fights.last_status == Some(hash) {
            let live = parent.entry.body.as_ref().and_then(|body| body.value().ok());
            let manager = marks::signature(plugin.name());
            if self
                .must_wait(&parent.key, &plan::blame(&live.unwrap_or_default(), &patch, &manager))
            {
                return;
            }
        }
        self.patch_parent("status", if in_place { "" } else { "/status" }, &patch).await;
        let Some(moved) = self.writer.ledger().moved(&parent.key, "status", version) else {
            return;
        };
        self.history.fights.futile_status = attempt.filter(|_| !moved);
        self.history.fights.last_status = moved.then_some(hash);
        if in_place && moved {
            self.history.edits.raised_generation();
        }
    }

    async fn patch_parent(&mut self, verb: &'static str, subresource: &str, patch: &Value) {
        let Writer { parent, .. } = *self.writer;
        let merge =
            self.writer.merge(verb, &parent.key, subresource, parent.entry.version(), patch);
        if let Err(setback) = merge.await {
            self.note_setback(&parent.key, setback);
        }
    }

    fn take(&mut self, step: &Step, setback: Setback) {
        self.progress.barrier.raise(step);
        if let Action::Unknown(cause) = &step.action {
            return self.fail("reading", &step.key, cause);
        }
        self.note_setback(&step.key, setback);
        // Teardown creates only what it runs. Waiting for that would hold the namespace for ever.
        let is_run =
            self.writer.parent.entry.terminating && matches!(step.action, Action::Create { .. });
        let refusals = &mut self.progress.refusals;
        if let Some(refusal) = refusals.pop_if(|it| is_run && it.is_for_terminating_namespace()) {
            self.history.effects.forgone.push(refusal.clone());
            self.progress.forgone.push(refusal);
            self.progress.put_off = true;
            self.progress.defer(Duration::ZERO);
        }
    }

    fn note_setback(&mut self, key: &Key, setback: Setback) {
        match setback {
            Setback::Awaited | Setback::Immutable => self.progress.awaited.push(key.clone()),
            Setback::Refused { code, message } => {
                let (name, message) = (self.read_set.mask.name(key), self.masked(&message));
                self.progress.refusals.push(Refusal { key: key.clone(), name, code, message });
            }
            // It is no failure: a budget's status lags behind its Pods even when all is well.
            Setback::Blocked(cause) => {
                let name = self.read_set.mask.name(key);
                let message = format!("{name} cannot be evicted yet: {}", self.masked(&cause));
                let reason = "EvictionBlocked".into();
                self.progress.notices.push(Notice {
                    warning: false,
                    reason,
                    message: message.clone(),
                });
                self.progress.blocked = Some(message);
                self.progress.defer(EVICTION_RETRY);
            }
            Setback::Stale => {
                self.progress.stale = true;
                self.history.unconfirmed.declined.push(key.clone());
            }
            Setback::Declined(cause) => {
                self.fail("writing", key, &cause);
                self.history.unconfirmed.declined.push(key.clone());
            }
            Setback::Unanswered(cause) => {
                self.fail("writing", key, &cause);
                self.history.unconfirmed.unanswered.push(key.clone());
            }
        }
    }

    fn fail(&mut self, doing: &str, key: &Key, cause: &str) {
        let name = self.read_set.mask.name(key);
        self.progress.failures.push(format!("{doing} {name}: {}", self.masked(cause)));
    }

    fn masked(&self, message: &str) -> String {
        json::shorten(&self.read_set.mask.apply(message), 700)
    }

    /// Keeps the proofs that spare later reconciles their reads, and the amendments that were made.
    fn remember(&mut self, Decision { outcome, intent, plan, .. }: &Decision) {
        let (History { proofs, fights, .. }, mut ledger) =
            (&mut *self.history, self.writer.ledger());
        let mut proven = Vec::new();
        for Step { key, guard, action } in plan.steps() {
            match (action, guard) {
                (Action::Unchanged(verified), _) => proven.push((key.clone(), *verified)),
                (Action::Amend(patch), Some((_, version)))
                    if ledger.moved(key, "amend", version) == Some(true) =>
                {
                    fights.amended(key, patch)
                }
                _ => {}
            }
        }
        self.progress.skipped = proven.len();
        let is_written = |key: &Key| ledger.latest.contains_key(key);
        self.progress.repairs.drain(..).filter(is_written).for_each(|key| fights.repaired(key));
        let removed = ledger
            .written
            .iter()
            .filter(|(_, verb)| ["delete", "withdraw", "disown"].contains(verb));
        removed.for_each(|(key, _)| _ = proofs.remove(key));
        for (key, verified) in proven.into_iter().chain(std::mem::take(&mut ledger.proofs)) {
            if proofs.insert(key.clone(), verified) != Some(verified) {
                self.writer.cache.settle(&key, verified.content_hash);
            }
        }
        for (key, child) in intent.children() {
            proofs.get_mut(key).into_iter().for_each(|proof| proof.remember(child));
        }
        if *outcome == Outcome::Complete && proofs.len() > intent.wishes().count() {
            proofs.retain(|key, _| intent.wishes().any(|wish| wish.key == *key));
        }
    }
}
