//! Carries out the moves that [`decide`](super::decide) asks for. Each only changes a draft of
//! the record, which is then saved and put to work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use pintle_sandbox::Outcome;
use tokio::time::Instant;

use super::decide::{self, Facts, Move};
use super::loader::{Ask, Loaded};
use super::record::{Candidate, Hold, Record, State, Step};
use super::slot::{Order, Running, Slot, TICK};
use super::step::{Member, Verdict};
use crate::lane::percentile;
use crate::pass::Decision;
use crate::plugin::Plugin;
use crate::preflight::{self, Depth, Objection, Preflight};
use crate::queue::Job;

/// How long a host that takes up an overdue step gives its parents.
const GRACE: Duration = Duration::from_secs(60);

/// What a slot remembers besides its record. None of it is needed after a restart.
#[derive(Default)]
pub(super) struct Progress {
    /// It has had a resource, so even the file that was there at the start must pass preflight.
    pub gated: bool,
    /// A revision whose deletes have been allowed, and for how many parents.
    pub foreseen: Option<(String, usize)>,
    pub routed: Option<Instant>,
    /// When holds that may pass are next looked at.
    recheck: Option<Instant>,
    /// When health was last counted. Before that, not every parent had had a pass.
    counted: Option<Instant>,
    /// The parents of this step that the stable revision has been asked about.
    examined: BTreeSet<String>,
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
                self.progress.foreseen = Some((revision.clone(), report.counts.losing_parents));
                draft.promote(release.clone());
            }
        }
        Ok(())
    }

    async fn watch(
        &mut self,
        draft: &mut Record,
        order: &Order,
        running: &Running,
    ) -> anyhow::Result<()> {
        let (Some((release, step)), Some(stable), Some(candidate)) =
            (draft.rolling(), &running.stable, &running.candidate)
        else {
            return Ok(());
        };
        let (release, mut step) = (release.clone(), step.clone());
        if order.uid.is_none() {
            draft.promote(release);
            return Ok(());
        }
        let (policy, old, new) =
            (&release.spec.rollout, &stable.plugin.revision, &candidate.plugin.revision);
        let deadline = Duration::from_secs(policy.deadline_seconds.into());
        let watched =
            self.progress.routed.is_some_and(|routed| routed.elapsed() >= deadline.min(GRACE));
        let late = (step.percent > 0 && watched && self.step_age() >= deadline)
            .then_some(policy.deadline_seconds);
        let members = self.members(&candidate.plugin).await;
        let budget = policy.failure_budget as usize;
        if step.tally(new, &members).verdict(budget, late) != Verdict::Wait {
            self.excuse(&mut step, &members, &stable.plugin, new, late.is_some()).await;
        }
        match step.tally(new, &members).verdict(budget, late) {
            Verdict::Wait => {}
            Verdict::Reject(cause) => {
                draft.roll_back(Some(cause));
                return Ok(());
            }
            Verdict::Done if step.percent == 100 => {
                draft.promote(release);
                return Ok(());
            }
            Verdict::Done => {
                // After a restart, how a parent stands is not known until it has had a pass.
                let wider = step.widened(&policy.steps, old, &members);
                let joins = |member: &&Member| {
                    (step.percent..wider.percent).contains(&percentile(&member.uid))
                };
                let unknown = members.iter().filter(joins).any(|member| {
                    stable.plugin.controller(&member.job.controller).is_some()
                        && member.under(old).is_none()
                });
                let engine = &self.host.engine;
                if !unknown
                    || (engine.is_synced() && engine.queue_depth(&self.name) == (0, 0))
                    || self.step_age() >= deadline
                {
                    step = Step { started: self.now(), ..wider };
                    self.progress.examined.clear();
                }
            }
        }
        draft.candidate = Some(Candidate { release, state: State::RollingOut { step } });
        Ok(())
    }

    /// Leaves out the parents that users have made or spoiled since the step began.
    async fn excuse(
        &mut self,
        step: &mut Step,
        members: &[Member],
        stable: &Arc<Plugin>,
        candidate: &str,
        late: bool,
    ) {
        let (engine, tally) = (&self.host.engine, step.tally(candidate, members));
        let failing = tally.failing.iter().map(|(member, _)| (*member, true));
        let unhealthy = tally.unhealthy.iter().filter(|_| late).map(|member| (*member, false));
        let suspects: Vec<_> = failing.chain(unhealthy).collect();
        for (member, fails) in suspects {
            let Some(controller) = stable.controller(&member.job.controller) else { continue };
            if !self.progress.examined.insert(member.uid.clone()) {
                continue;
            }
            let Ok(Some((parent, second))) =
                engine.evaluate(stable, controller, &member.job.name, engine.moment()).await
            else {
                continue;
            };
            let created =
                crate::json::text(&parent.metadata["creationTimestamp"]).parse::<Timestamp>();
            let is_new =
                created.is_ok_and(|created| created.as_second() > step.started.as_second());
            match second.result {
                Ok(Decision { outcome: Outcome::Invalid(_), .. }) => {
                    step.failing.insert(member.tag())
                }
                Ok(Decision { outcome: Outcome::Failed(_), .. }) | Err(_) if is_new => {
                    step.failing.insert(member.tag())
                }
                _ => is_new && !fails && step.unhealthy.insert(member.tag()),
            };
        }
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
                    Some((stable.plugin.revision.clone(), report.counts.losing_parents));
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
        let Some(stable) = &running.stable else { return draft.brake = None };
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

    /// The parents of a revision. Those of a kind that cannot be listed get no pass either.
    async fn members(&self, plugin: &Plugin) -> Vec<Member> {
        let (engine, mut found) = (&self.host.engine, Vec::new());
        for controller in &plugin.description.controllers {
            let parents = preflight::parents(engine, controller).await.unwrap_or_default();
            found.extend(parents.into_iter().map(|parent| (controller.name.clone(), parent)));
        }
        let mut standings: BTreeMap<_, _> = engine.standings(&self.name).into_iter().collect();
        let members = found.into_iter().map(|(controller, (key, entry))| {
            let job = Job { controller, name: key.name.clone() };
            Member { standing: standings.remove(&job), job, key, uid: entry.uid().into() }
        });
        members.collect()
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_millisecond(self.host.engine.options().clock.now() as i64)
            .unwrap_or_default()
    }

    fn step_age(&self) -> Duration {
        let age = self.record.rolling().map(|(_, step)| self.now().duration_since(step.started));
        age.and_then(|age| age.try_into().ok()).unwrap_or_default()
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
