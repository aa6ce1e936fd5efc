//! Carries out the moves that [`decide`](super::decide) asks for. Each only changes a draft of
//! the record, which is then saved and put to work.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::canary::{self, Canary};
use super::claims;
use super::decide::{self, Facts, Move};
use super::host::Host;
use super::loader::{Ask, Loaded};
use super::observe::{Observer, TICK};
use super::order::Order;
use super::record::{Candidate, Hold, Record, State, Step};
use super::revisions::{Revisions, Running};
use super::store::RecordStore;
use crate::preflight::{self, Depth, Objection, Preflight};

/// Takes one plugin's record to where its order calls for. Only that is needed after a restart.
pub(super) struct Rollout {
    host: Arc<Host>,
    pub store: RecordStore,
    pub revisions: Revisions,
    canary: Canary,
    observer: Observer,
    /// It has had a resource, so even the file that was there at the start must pass preflight.
    gated: bool,
    /// When holds that may pass are next looked at.
    recheck: Option<Instant>,
}

impl Rollout {
    pub fn new(host: Arc<Host>, name: &str) -> Self {
        Self {
            store: RecordStore::new(host.clone(), name),
            revisions: Revisions::new(host.clone(), name.into()),
            canary: Canary::new(host.engine.clone()),
            observer: Observer::new(host.engine.clone()),
            host,
            gated: false,
            recheck: None,
        }
    }

    /// Forgets what only a leader keeps current. Returns how long to wait for the next look.
    pub fn stand_by(&mut self) -> Duration {
        (self.gated, self.revisions.routed) = (true, Some(Instant::now()));
        self.observer = Observer::new(self.host.engine.clone());
        TICK
    }

    /// Makes every move that can be made now. Returns how long to wait for the next.
    pub async fn advance(
        &mut self,
        order: &Order,
        running: &mut Running,
        wake: &Notify,
    ) -> anyhow::Result<Duration> {
        self.gated |= order.uid.is_some();
        let (host, key) = (self.host.clone(), self.store.key.clone());
        let mut superseded = std::pin::pin!(order.superseded(&host, &key, wake));
        let wanted = tokio::select! {
            biased;
            wanted = self.want(order) => wanted,
            () = &mut superseded => return Ok(Duration::ZERO),
        };
        let due = self.recheck.is_none_or(|time| time <= Instant::now());
        let mut made = Vec::new();
        loop {
            let facts = Facts {
                wanted: wanted.as_ref().ok().map(|wanted| &wanted.release),
                generation: order.generation,
                approval: order.approval(),
                has_stable: running.stable.is_some(),
                due: due && !made.contains(&Move::Preflight),
            };
            let mut next = decide::next(&self.store.record, facts);
            if next == Move::CountRollback && made.contains(&next) {
                next = decide::next(&Record { rollback: None, ..self.store.record.clone() }, facts);
            }
            made.push(next);
            let (began, mut draft) = (Instant::now(), self.store.record.clone());
            tokio::select! {
                biased;
                () = Box::pin(self.make(next, &mut draft, order, wanted.as_ref().ok(), running)) => {}
                () = &mut superseded => return Ok(Duration::ZERO),
            }
            if matches!(next, Move::Preflight | Move::CountRollback) {
                self.recheck = Some(Instant::now() + (began.elapsed() * 20).max(TICK * 2));
            }
            let (moved, cost) = (draft != self.store.record, began.elapsed());

            let claimed: Vec<_> = draft
                .claims()
                .filter(|kind| !self.store.record.claims().any(|old| old == *kind))
                .collect();
            let _claiming =
                if claimed.is_empty() { None } else { Some(host.claiming.lock().await) };
            if let Some(wanted) = wanted.as_ref().ok().filter(|_| !claimed.is_empty()) {
                claims::check(&self.host.engine, &wanted.plugin)?;
            }
            // A stable revision that is gone is no fault while its successor is on the way, or held.
            let succeeded = draft.stable != self.store.record.stable
                || matches!(draft.state(), Some(State::Preflight | State::Held { .. }));
            draft.fault =
                wanted.as_ref().err().or(running.fault.as_ref().filter(|_| !succeeded)).cloned();
            self.observer.fill_in(&mut draft, order, running, moved).await;
            if !self.store.save(order, draft).await? {
                return Ok(Duration::from_millis(50));
            }
            if moved {
                *running = self.revisions.route(&self.store.record, order).await;
            } else if next == Move::Watch {
                return Ok((cost * 10)
                    .max(canary::step_age(&host.engine, &self.store.record) / 20)
                    .clamp(Duration::from_millis(25), TICK));
            } else if next != Move::CountRollback {
                return Ok(TICK);
            }
        }
    }

    async fn want(&mut self, order: &Order) -> Result<Loaded, String> {
        let spec = order.spec.as_ref()?;
        spec.check_new().map_err(|error| error.to_string())?;
        let ask = Ask::wanted(spec, &self.store.record, order.bundled());
        let wanted = self.revisions.load(ask, order).await?;
        if self.store.record.stable.as_ref() != Some(&wanted.release) {
            claims::check(&self.host.engine, &wanted.plugin)
                .map_err(|error| format!("{error:#}"))?;
        }
        Ok(wanted)
    }

    async fn make(
        &mut self,
        next: Move,
        draft: &mut Record,
        order: &Order,
        wanted: Option<&Loaded>,
        running: &Running,
    ) {
        let at_start = order.generation == 0 && !self.gated && draft.stable.is_none();
        match (next, wanted) {
            (Move::Abandon, _) => draft.roll_back(None),
            (Move::Watch, _) => {
                self.canary.watch(draft, order, running, self.revisions.routed).await
            }
            (Move::CountRollback, _) => self.count_rollback(draft, order, running).await,
            (Move::Rest, _) | (_, None) => {}
            (Move::Keep, Some(wanted)) => {
                (draft.stable, draft.candidate) = (Some(wanted.release.clone()), None)
            }
            (Move::Propose, Some(wanted)) if at_start => draft.promote(wanted.release.clone()),
            (Move::Propose, Some(wanted)) => {
                draft.candidate =
                    Some(Candidate { release: wanted.release.clone(), state: State::Preflight });
                draft.preflight = None;
            }
            (Move::Amend, Some(wanted)) => {
                draft.candidate.iter_mut().for_each(|it| it.release = wanted.release.clone())
            }
            (Move::Preflight, Some(wanted)) => self.preflight(draft, order, wanted, running).await,
        }
    }

    async fn preflight(
        &mut self,
        draft: &mut Record,
        order: &Order,
        wanted: &Loaded,
        running: &Running,
    ) {
        let (host, Loaded { release, plugin }) = (self.host.clone(), wanted);
        let old = running.stable.as_ref().map(|stable| stable.plugin.clone());
        let (revision, access) = (&release.revision, format!("{}-access", release.revision));
        let approved = order.approval() == Some(revision);
        let held = |objection: Objection, approval: &str| {
            let state = State::Held { hold: hold(objection, approval, order, old.is_some()) };
            Some(Candidate { release: release.clone(), state })
        };
        let objection = match &old {
            Some(old) => Objection::to_access(&preflight::more_access(old, plugin)),
            None if draft.stable.is_some() && release.spec.source.is_some() => {
                Some(Objection::to_unknown_access())
            }
            None => None,
        };
        if let Some(objection) =
            objection.filter(|_| !approved && order.approval() != Some(&access))
        {
            draft.candidate = held(objection, &access);
            return;
        }

        let began = Instant::now();
        let (new, spared, installs_crds) = (plugin.clone(), draft.spared(), host.install_crds);
        let run = Preflight {
            old: old.clone(),
            spared,
            installs_crds,
            ..Preflight::new(host.engine.clone(), new, Depth::Counts)
        };
        let report = run.run().await;
        if draft.preflight.replace(report.counts) != Some(report.counts) {
            let ms = began.elapsed().as_millis() as u64;
            tracing::info!(
                plugin = self.store.name(),
                revision,
                ms,
                "preflight: {}",
                report.counts
            );
        }
        match report.objection(release.spec.rollout.deletion_budget).filter(|_| !approved) {
            Some(objection) => draft.candidate = held(objection, revision),
            None if order.uid.is_some() && old.is_some() => {
                let step = Step { started: canary::now(&host.engine), ..Step::default() };
                draft.candidate =
                    Some(Candidate { release: release.clone(), state: State::RollingOut { step } });
                let (stable, candidate) = (running.stable.clone(), Some(wanted.clone()));
                let running = Running { stable, candidate, fault: None };
                self.canary.watch(draft, order, &running, self.revisions.routed).await;
            }
            None => {
                self.revisions.foreseen = Some((revision.clone(), report.counts.lost()));
                draft.promote(release.clone());
            }
        }
    }

    async fn count_rollback(&mut self, draft: &mut Record, order: &Order, running: &Running) {
        let (host, Some(rollback), Some(stable)) =
            (self.host.clone(), &mut draft.rollback, &running.stable)
        else {
            return;
        };
        let (share, new) = (rollback.percent, stable.plugin.clone());
        let report = Preflight {
            share,
            spared: share,
            ..Preflight::new(host.engine.clone(), new, Depth::Deletions)
        }
        .run()
        .await;
        let budget = order.spec.as_ref().unwrap_or(&stable.release.spec).rollout.deletion_budget;
        let approval = format!("{}-rollback", rollback.revision);
        match report.objection_to_rollback(budget).filter(|_| order.approval() != Some(&approval)) {
            Some(objection) => rollback.hold = Some(hold(objection, &approval, order, true)),
            None => {
                self.revisions.foreseen =
                    Some((stable.plugin.revision.clone(), report.counts.lost()));
                draft.rollback = None;
            }
        }
    }
}

fn hold(
    Objection { reason, message, passing }: Objection,
    approval: &str,
    order: &Order,
    compared: bool,
) -> Hold {
    Hold {
        reason: reason.into(),
        message,
        approval: approval.into(),
        generation: order.generation,
        compared,
        passing,
    }
}
