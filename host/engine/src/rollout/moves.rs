//! Carries out the moves that [`decide`](super::decide) asks for. Each only changes a draft of
//! the record, which is then saved and put to work.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::decide::{self, Facts, Move};
use super::loader::{Ask, Loaded};
use super::record::{Candidate, Hold, Record, State, Step};
use super::slot::{Order, Running, Slot, TICK};
use crate::preflight::{self, Depth, Objection, Preflight};

/// What a slot remembers besides its record. None of it is needed after a restart.
#[derive(Default)]
pub(super) struct Progress {
    /// It has had a resource, so even the file that was there at the start must pass preflight.
    pub gated: bool,
    /// A revision whose deletes have been allowed, and how many.
    pub foreseen: Option<(String, usize)>,
    pub routed: Option<Instant>,
    /// When holds that may pass are next looked at.
    recheck: Option<Instant>,
    /// When health was last counted. Before that, not every parent had had a pass.
    counted: Option<Instant>,
    /// The parents of this step that the stable revision has been asked about.
    pub examined: BTreeSet<String>,
}

impl Progress {
    /// Forgets what only a leader keeps current.
    pub fn stand_by(&mut self) {
        (self.routed, self.counted) = (Some(Instant::now()), None);
    }
}

impl Slot {
    /// Makes every move that can be made now. Returns how long to wait for the next.
    pub(super) async fn advance(
        &mut self,
        order: &Order,
        running: &mut Running,
    ) -> anyhow::Result<Duration> {
        let (host, superseded) = (self.host.clone(), self.superseded(order));
        let mut superseded = std::pin::pin!(superseded);
        let wanted = tokio::select! {
            biased;
            wanted = self.want(order) => wanted,
            () = &mut superseded => return Ok(Duration::ZERO),
        };
        let due = self.progress.recheck.is_none_or(|time| time <= Instant::now());
        let mut made = Vec::new();
        loop {
            let facts = Facts {
                wanted: wanted.as_ref().ok().map(|wanted| &wanted.release),
                generation: order.generation,
                approval: order.approval(),
                has_stable: running.stable.is_some(),
                due: due && !made.contains(&Move::Preflight),
            };
            let mut next = decide::next(&self.record, facts);
            if next == Move::CountRollback && made.contains(&next) {
                next = decide::next(&Record { rollback: None, ..self.record.clone() }, facts);
            }
            made.push(next);
            let (began, mut draft) = (Instant::now(), self.record.clone());
            tokio::select! {
                biased;
                done = Box::pin(self.make(next, &mut draft, order, wanted.as_ref().ok(), running)) => done?,
                () = &mut superseded => return Ok(Duration::ZERO),
            }
            if matches!(next, Move::Preflight | Move::CountRollback) {
                self.progress.recheck = Some(Instant::now() + (began.elapsed() * 20).max(TICK * 2));
            }
            let (moved, cost) = (draft != self.record, began.elapsed());

            let claims: Vec<_> = draft
                .claims()
                .filter(|kind| !self.record.claims().any(|old| old == *kind))
                .collect();
            let _claiming = if claims.is_empty() { None } else { Some(host.claiming.lock().await) };
            if let Some(wanted) = wanted.as_ref().ok().filter(|_| !claims.is_empty()) {
                self.check_claims(&wanted.plugin)?;
            }
            let fault = wanted.as_ref().err().cloned();
            self.describe(&mut draft, order, running, fault, moved).await;
            if !self.save(order, draft).await? {
                return Ok(Duration::from_millis(50));
            }
            if moved {
                *running = self.route(order).await;
            } else if next == Move::Watch {
                return Ok((cost * 10)
                    .max(self.step_age() / 20)
                    .clamp(Duration::from_millis(25), TICK));
            } else if next != Move::CountRollback {
                return Ok(TICK);
            }
        }
    }

    async fn want(&mut self, order: &Order) -> Result<Loaded, String> {
        let bundled = order.file.as_ref().and_then(|file| file.component.as_ref());
        let ask = Ask::wanted(order.spec.as_ref()?, &self.record, bundled);
        let wanted = self.load(ask, order).await?;
        if self.record.stable.as_ref() != Some(&wanted.release) {
            self.check_claims(&wanted.plugin).map_err(|error| format!("{error:#}"))?;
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
    ) -> anyhow::Result<()> {
        let at_start = order.generation == 0 && !self.progress.gated && draft.stable.is_none();
        match (next, wanted) {
            (Move::Abandon, _) => draft.roll_back(None),
            (Move::Watch, _) => self.watch(draft, order, running).await?,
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
            (Move::Preflight, Some(wanted)) => {
                self.preflight(draft, order, wanted, running).await?
            }
        }
        Ok(())
    }

    async fn preflight(
        &mut self,
        draft: &mut Record,
        order: &Order,
        wanted: &Loaded,
        running: &Running,
    ) -> anyhow::Result<()> {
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
            return Ok(());
        }

        let (_watching, began) = (host.watching.read().await, Instant::now());
        self.untidy = true;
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
            tracing::info!(plugin = self.name, revision, ms, "preflight: {}", report.counts);
        }
        match report.objection(release.spec.rollout.deletion_budget).filter(|_| !approved) {
            Some(objection) => draft.candidate = held(objection, revision),
            None if order.uid.is_some() && old.is_some() => {
                let step = Step { started: self.now(), ..Step::default() };
                draft.candidate =
                    Some(Candidate { release: release.clone(), state: State::RollingOut { step } });
                self.watch(
                    draft,
                    order,
                    &Running {
                        stable: running.stable.clone(),
                        candidate: Some(wanted.clone()),
                        fault: None,
                    },
                )
                .await?;
            }
            None => {
                self.progress.foreseen = Some((revision.clone(), report.counts.deleted));
                draft.promote(release.clone());
            }
        }
        Ok(())
    }

    async fn count_rollback(&mut self, draft: &mut Record, order: &Order, running: &Running) {
        let (host, Some(rollback), Some(stable)) =
            (self.host.clone(), &mut draft.rollback, &running.stable)
        else {
            return;
        };
        let _watching = host.watching.read().await;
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
                self.progress.foreseen =
                    Some((stable.plugin.revision.clone(), report.counts.deleted));
                draft.rollback = None;
            }
        }
    }

    /// Fills in what the record only reports.
    async fn describe(
        &mut self,
        draft: &mut Record,
        order: &Order,
        running: &Running,
        fault: Option<String>,
        moved: bool,
    ) {
        let engine = self.host.engine.clone();
        draft.namespaces.clone_from(&engine.options().namespaces);
        draft.observed_generation = order.generation;
        // A stable revision that is gone is no fault while its successor is on the way, or held.
        let succeeded = draft.stable != self.record.stable
            || matches!(draft.state(), Some(State::Preflight | State::Held { .. }));
        draft.fault = fault.or(running.fault.clone().filter(|_| !succeeded));
        draft.running = running.stable.is_some();
        let Some(stable) = &running.stable else {
            (draft.brake, draft.healthy_parents) = (None, 0);
            return;
        };
        if let Some(lane) = engine.shared.lane(&self.name) {
            lane.brake.refresh(&stable.plugin, order.uid.is_some()).await;
            draft.brake = lane.brake.engaged();
        }
        let counted = self.progress.counted;
        if order.uid.is_none() || counted.is_some_and(|counted| !moved && counted.elapsed() < TICK)
        {
            return;
        }
        let mut members = self.members(&stable.plugin).await;
        members.retain(|member| {
            stable.plugin.controller(&member.job.controller).is_some_and(|it| !it.guest)
        });
        // A restart must not show as a fleet that fell ill.
        if counted.is_some()
            || draft.parents == 0
            || members.iter().all(|member| member.standing.is_some())
        {
            draft.parents = members.len();
            draft.healthy_parents =
                members.iter().flat_map(|member| &member.standing).filter(|it| it.healthy).count();
            self.progress.counted = Some(Instant::now());
        }
    }
}

impl Order {
    fn approval(&self) -> Option<&str> {
        self.spec.as_ref().ok()?.approval.as_deref()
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
