//! Carries out the moves that [`decide`](super::decide) asks for. Each only changes a draft of
//! the record, which is then saved and put to work.

use std::sync::Arc;
use std::time::Duration;

use pintle_cluster::crds::Update;
use tokio::time::{Instant, timeout};

use super::archivist::Archivist;
use super::canary::{self, Canary};
use super::claims;
use super::decide::{self, Facts, Move};
use super::host::Host;
use super::loader::Loaded;
use super::observe::{Observer, TICK};
use super::order::Order;
use super::record::{Candidate, Hold, Record, State, Step};
use super::revisions::{Baseline, Revisions, Running};
use super::step;
use super::store::RecordStore;
use super::wanted::{Wanted, access_approval, approves_access};
use crate::preflight::{self, Depth, Objection, Preflight, Report};

/// A preflight that takes longer than this is put on record while it runs.
const SLOW_PREFLIGHT: Duration = Duration::from_millis(100);

/// Takes one plugin's record to where its order calls for. Only that is needed after a restart.
pub(super) struct Mover {
    host: Arc<Host>,
    pub store: RecordStore,
    pub revisions: Revisions,
    pub archivist: Archivist,
    canary: Canary,
    observer: Observer,
    /// When holds that may pass are next looked at.
    recheck: Option<Instant>,
}

impl Mover {
    pub fn new(host: Arc<Host>, name: &str) -> Self {
        Self {
            store: RecordStore::new(host.clone(), name),
            revisions: Revisions::new(host.clone(), name.into()),
            archivist: Archivist::new(host.clone(), name),
            canary: Canary::new(host.engine.clone()),
            observer: Observer::new(host.engine.clone()),
            host,
            recheck: None,
        }
    }

    /// Forgets what only a leader keeps current.
    pub fn stand_by(&mut self) {
        self.observer = Observer::new(self.host.engine.clone());
    }

    /// Makes every move that can be made now. Returns how long to wait for the next.
    ///
    /// It may be dropped at any point, and the next turn then starts from what was saved.
    pub async fn advance(
        &mut self,
        order: &Order,
        running: &mut Running,
    ) -> anyhow::Result<Duration> {
        let (host, mut made) = (self.host.clone(), Vec::new());
        let due = self.recheck.is_none_or(|time| time <= Instant::now());
        loop {
            let wanted = self.wanted(order, running.baseline).await;
            let facts = Facts {
                asked: wanted.asked.as_ref().map(|it| &it.release),
                instead: wanted.instead.as_ref().map(|it| &it.release),
                approvals: order.approvals(),
                undo: order.undo.as_deref(),
                baseline: running.baseline,
                due: due && !made.contains(&Move::Preflight),
            };
            let (began, mut draft) = (Instant::now(), self.store.record.clone());
            self.follow_suspension(&mut draft, order);
            draft.fault.clone_from(&wanted.fault);
            decide::align(&mut draft, facts);
            let mut next = decide::next(&draft, facts);
            if next == Move::CountRollback && made.contains(&next) {
                next = decide::next(&Record { rollback: None, ..draft.clone() }, facts);
            }
            // The parents must be back on the stable revision before anything is asked about them.
            if draft.rolling().is_none() && self.store.record.rolling().is_some() {
                next = Move::Rest;
            }
            made.push(next);
            Box::pin(self.make(next, &mut draft, order, wanted.target(), running)).await?;
            // A detour that has arrived must not pass for the spec's own revision.
            if draft.stable != self.store.record.stable && draft.detour.is_some() {
                decide::align(&mut draft, facts);
            }
            if matches!(next, Move::Preflight | Move::CountRollback) {
                self.recheck = Some(Instant::now() + (began.elapsed() * 20).max(TICK * 2));
            }
            let cost = began.elapsed();

            let is_claiming =
                draft.claims().any(|kind| !self.store.record.claims().any(|old| old == kind));
            let _claiming = if is_claiming { Some(host.claiming.lock().await) } else { None };
            if let Some(target) = wanted.target().filter(|_| is_claiming) {
                claims::check(&host.engine, &target.plugin)?;
            }
            // A revision that is gone is no fault while its successor is on the way, or held.
            let is_succeeded = draft.stable != self.store.record.stable
                || (running.baseline == Baseline::LiveObjects && running.stand_in.is_some())
                || matches!(draft.state(), Some(State::Preflight | State::Held { .. }));
            draft.fault = wanted.fault.or(running.fault.clone().filter(|_| !is_succeeded));
            let moved = draft != self.store.record;
            self.observe(&mut draft, running, moved).await;
            if !self.store.save(order, draft).await? {
                return Ok(Duration::from_millis(50));
            }
            if moved {
                *running = self.revisions.route(&self.store.record, order).await;
                // A failure here shows when it is tried again, at the end of the turn.
                self.store.publish(order).await.ok();
            } else if next == Move::Watch {
                let age = canary::step_age(&host.engine, &self.store.record);
                return Ok((cost * 10).max(age / 20).clamp(Duration::from_millis(25), TICK));
            } else if next != Move::CountRollback {
                return Ok(TICK);
            }
        }
    }

    /// As [`Revisions::wanted`], but nothing that another plugin's kinds stand in the way of.
    async fn wanted(&mut self, order: &Order, baseline: Baseline) -> Wanted {
        let record = &self.store.record;
        let wanted = self.revisions.wanted(record, order, baseline).await;
        let new = wanted.target().filter(|it| record.stable.as_ref() != Some(&it.release));
        match new.map(|new| claims::check(&self.host.engine, &new.plugin)) {
            Some(Err(error)) => Wanted { fault: Some(format!("{error:#}")), ..Wanted::default() },
            _ => wanted,
        }
    }

    /// The time of a suspension counts towards no deadline and no soak.
    fn follow_suspension(&self, draft: &mut Record, order: &Order) {
        let suspended = order.suspend.unwrap_or(draft.suspended);
        if suspended && order.yields {
            (draft.stable, draft.previous, draft.rollback, draft.recovering, draft.detour) =
                Default::default();
            draft.candidate.take_if(|candidate| candidate.state != State::Preflight);
        }
        if std::mem::replace(&mut draft.suspended, suspended)
            && !suspended
            && let Some(Candidate { state: State::RollingOut { step }, .. }) = &mut draft.candidate
        {
            (step.started, step.healthy_since) = (canary::now(&self.host.engine), None);
        }
    }

    async fn observe(&mut self, draft: &mut Record, running: &Running, moved: bool) {
        let is_shown = self.host.engine.cache().peek(&self.store.publisher.key).is_some();
        self.observer.fill_in(draft, running, is_shown, moved).await;
        draft.observed.unsaved =
            self.store.map.refusal().or(self.archivist.fault()).map(String::from);
    }

    async fn make(
        &mut self,
        next: Move,
        draft: &mut Record,
        order: &Order,
        target: Option<&Loaded>,
        running: &Running,
    ) -> anyhow::Result<()> {
        match (next, target) {
            (Move::Watch, _) => {
                self.canary.watch(draft, order, running, self.revisions.routed).await
            }
            (Move::CountRollback, _) => self.count_rollback(draft, order, running).await,
            (Move::Preflight, Some(target)) => {
                self.preflight(draft, order, target, running).await?
            }
            (Move::Rest | Move::Preflight, _) => {}
        }
        // With nothing to go back to, there is nothing to count.
        draft.rollback.take_if(|it| running.baseline == Baseline::LiveObjects && it.hold.is_none());
        Ok(())
    }

    async fn preflight(
        &mut self,
        draft: &mut Record,
        order: &Order,
        target: &Loaded,
        running: &Running,
    ) -> anyhow::Result<()> {
        let Loaded { release, plugin, .. } = target;
        let (old, revision) =
            (running.stable.as_ref().map(|it| it.plugin.clone()), &release.revision);
        let becomes = |state| Some(Candidate { release: release.clone(), state });
        let held = |objection, approval: &str| {
            becomes(State::Held { hold: hold(objection, approval, old.is_some()) })
        };
        let objection = match &old {
            Some(old) => Objection::to_access(&preflight::more_access(old, plugin)),
            None if draft.stable.is_some() && release.spec.source.is_some() => {
                Some(Objection::to_unknown_access())
            }
            None => None,
        };
        if let Some(objection) = objection.filter(|_| !approves_access(order, revision)) {
            draft.candidate = held(objection, &access_approval(revision));
            return Ok(());
        }

        let run = Preflight {
            old: old.clone(),
            spared: draft.spared(),
            // To enable a plugin in the bundle is to hand it the parents that it has never served.
            only_served: old.is_none() && order.resource.is_none(),
            installs_crds: self.host.installation.installs_crds,
            cannot_convert: !self.host.serves_webhooks,
            trusted_before: draft.trusted_namespaces(),
            ..Preflight::new(self.host.engine.clone(), plugin.clone(), Depth::Counts)
        };
        let report = self.run_preflight(run, draft, order).await?;
        let objection = report.objection(release.spec.rollout.deletion_budget);
        let objection = objection.filter(|_| !order.approves(revision));
        // Only here, with the loss just shown and approved, may a CRD drop a stored value.
        if objection.is_none() && !report.pruned.is_empty() {
            self.revisions.installer.install(plugin, Update::Any).await?;
        }
        match objection {
            Some(objection) => draft.candidate = held(objection, revision),
            None if old.is_none() && report.affected.is_empty() && draft.recovering.is_none() => {
                self.revisions.foreseen = Some((revision.clone(), report.counts.lost()));
                draft.promote(release.clone());
            }
            None => {
                let steps = release.spec.rollout.all_steps();
                let step = Step::before(&steps, &report.affected, draft.recovering.as_ref());
                // To cut them off has been approved, so their failing must not bring the trust back.
                let failing = report.cut_off.iter().map(step::tag).collect();
                let step = Step { started: canary::now(&self.host.engine), failing, ..step };
                draft.candidate = becomes(State::RollingOut { step });
                // A stand-in has yet to see how the parents stand.
                if old.is_some() {
                    let running = Running { candidate: Some(target.clone()), ..running.clone() };
                    self.canary.watch(draft, order, &running, self.revisions.routed).await;
                }
            }
        }
        Ok(())
    }

    async fn run_preflight(
        &mut self,
        run: Preflight,
        draft: &mut Record,
        order: &Order,
    ) -> anyhow::Result<Report> {
        let (began, mut run) = (Instant::now(), std::pin::pin!(run.run()));
        let report = match timeout(SLOW_PREFLIGHT, &mut run).await {
            Ok(report) => report,
            Err(_) => {
                if self.store.save(order, draft.clone()).await? {
                    draft.clone_from(&self.store.record);
                    self.store.publish(order).await.ok();
                }
                run.await
            }
        };
        if draft.preflight.replace(report.counts) != Some(report.counts) && report.is_upgrade {
            let (plugin, ms) = (self.store.name(), began.elapsed().as_millis() as u64);
            tracing::info!(plugin, revision = report.revision, ms, "preflight: {}", report.counts);
        }
        Ok(report)
    }

    async fn count_rollback(&mut self, draft: &mut Record, order: &Order, running: &Running) {
        let (Some(rollback), Some(stable)) = (&mut draft.rollback, &running.stable) else {
            draft.rollback = None;
            return;
        };
        let (share, spared) = (rollback.share.clone(), rollback.share.clone());
        let run = Preflight::new(self.host.engine.clone(), stable.plugin.clone(), Depth::Deletions);
        let report = Preflight { share, spared, ..run }.run().await;
        let budget = order.spec.as_ref().unwrap_or(&stable.release.spec).rollout.deletion_budget;
        let approval = format!("{}-rollback", rollback.revision);
        match report.objection_to_rollback(budget).filter(|_| !order.approves(&approval)) {
            Some(objection) => rollback.hold = Some(hold(objection, &approval, true)),
            None => {
                self.revisions.foreseen =
                    Some((stable.plugin.revision.clone(), report.counts.lost()));
                draft.rollback = None;
            }
        }
    }
}

fn hold(Objection { reason, message, passing }: Objection, approval: &str, compared: bool) -> Hold {
    Hold { reason: reason.into(), message, approval: approval.into(), compared, passing }
}
