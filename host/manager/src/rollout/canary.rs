//! Follows a step of a rollout, until it is done or its candidate is rejected.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use pintle_cluster::cache::Health;
use pintle_engine::{Engine, Job, Plugin, Routing};
use pintle_model::spec;
use tokio::time::Instant;

use super::excuse::Examiner;
use super::observe::TICK;
use super::order::Order;
use super::record::{Candidate, Hold, Record, Release, State, Step};
use super::revisions::Running;
use super::step::{Member, Tally, Verdict};
use crate::preflight;

/// How long a host that takes up an overdue step gives its parents.
const GRACE: Duration = Duration::from_secs(60);
/// A soak that has to begin again this often has failed.
const RELAPSES: u8 = 3;

pub(super) struct Canary {
    engine: Engine,
    examiner: Examiner,
    /// When the step's progress was last put on record.
    reported: Option<Instant>,
}

/// What one look at a rollout has to go on.
struct Look<'a> {
    order: &'a Order,
    running: &'a Running,
    release: &'a Release,
    steps: Vec<spec::Step>,
    members: &'a [Member],
}

impl Canary {
    pub fn new(engine: Engine) -> Self {
        Self { examiner: Examiner::new(engine.clone()), engine, reported: None }
    }

    /// `routed` is since when this process has been serving the step.
    pub async fn watch(
        &mut self,
        draft: &mut Record,
        order: &Order,
        running: &Running,
        routed: Option<Instant>,
    ) {
        let age = step_age(&self.engine, draft);
        let (Some((release, step)), Some(candidate)) = (draft.rolling(), &running.candidate) else {
            return;
        };
        let (release, mut step) = (release.clone(), step.clone());
        // Parents that cannot be listed have not passed the step. The status says why it waits.
        let Ok(members) = members(&self.engine, &candidate.plugin).await else { return };
        if members.is_empty() && draft.progress.is_some() && self.lacks_a_kind(&candidate.plugin) {
            return;
        }
        let (policy, new) = (&release.spec.rollout, &release.revision);
        let deadline = Duration::from_secs(policy.deadline_seconds.into());
        let watched = routed.is_some_and(|routed| routed.elapsed() >= deadline.min(GRACE));
        let is_due = !step.share.is_empty() && step.healthy_since.is_none() && age >= deadline;
        let (late, budget) = (
            (is_due && watched).then_some(policy.deadline_seconds),
            policy.failure_budget as usize,
        );
        let has_passed = step.healthy_since.is_some();
        if step.tally(new, &members).verdict(budget, late) != Verdict::Wait || has_passed {
            self.examiner.excuse(&mut step, &members, running, late.is_some() || has_passed).await;
        }
        let tally = step.tally(new, &members);
        self.report_progress(draft, &step, &tally, &members);
        let look = Look {
            order,
            running,
            release: &release,
            steps: policy.all_steps(),
            members: &members,
        };
        let verdict = match tally.verdict(budget, late) {
            Verdict::Wait => self.note_relapse(&mut step, &tally),
            Verdict::Done if !self.has_soaked(&mut step, &look) => Verdict::Wait,
            Verdict::Done => self.widen(&mut step, draft, &look, age >= deadline),
            rejection => rejection,
        };
        draft.candidate =
            Some(Candidate { release: release.clone(), state: State::RollingOut { step } });
        match verdict {
            Verdict::Wait => {}
            Verdict::Done => draft.promote(release),
            Verdict::Reject(cause) => draft.roll_back(Some(cause)),
        }
    }

    /// A CRD that is away for a moment is not a fleet that has passed.
    fn lacks_a_kind(&self, plugin: &Plugin) -> bool {
        let mut kinds = plugin.description.claims();
        kinds.any(|kind| self.engine.cache().watch(kind, "", None) == Health::NotServed)
    }

    /// At most once in a [`TICK`], and not while a restart has left the parents unknown.
    fn report_progress(
        &mut self,
        draft: &mut Record,
        step: &Step,
        tally: &Tally,
        members: &[Member],
    ) {
        let size = members.iter().filter(|member| member.is_in(&step.share)).count();
        let progress = Some((size - tally.len(), size)).filter(|_| size > 0);
        if tally.unseen.is_empty()
            && progress != draft.progress
            && self.reported.is_none_or(|it| it.elapsed() >= TICK)
        {
            (draft.progress, self.reported) = (progress, Some(Instant::now()));
        }
    }

    /// A parent that falls ill after its step was done gets the deadline anew, as its owner may
    /// just have edited it. The soak then begins again.
    fn note_relapse(&mut self, step: &mut Step, tally: &Tally) -> Verdict {
        let Some(ill) = tally.unhealthy.first().filter(|_| step.healthy_since.is_some()) else {
            return Verdict::Wait;
        };
        step.relapses += u8::from(step.hold.take().is_none());
        (step.healthy_since, step.started) = (None, now(&self.engine));
        self.examiner.forget();
        match step.relapses < RELAPSES {
            true => Verdict::Wait,
            false => {
                Verdict::Reject(format!("{} did not stay healthy while the step soaked", ill.key))
            }
        }
    }

    fn has_soaked(&self, step: &mut Step, Look { release, steps, .. }: &Look) -> bool {
        let own =
            step.number.checked_sub(1).map(|index| steps.get(index).and_then(|it| it.soak_seconds));
        let soak = own.map_or(0, |own| own.unwrap_or(release.spec.rollout.soak_seconds));
        let now = now(&self.engine);
        soak == 0
            || now.duration_since(*step.healthy_since.get_or_insert(now)).as_secs() >= soak.into()
    }

    /// Goes on to the first step that has a further parent, as far as approvals allow. It is done
    /// if there is none.
    fn widen(
        &mut self,
        step: &mut Step,
        draft: &mut Record,
        look: &Look,
        is_overdue: bool,
    ) -> Verdict {
        let Look { order, running, release, steps, members } = look;
        let outside: Vec<_> = members.iter().filter(|it| !it.is_in(&step.share)).collect();
        if outside.is_empty() {
            return Verdict::Done;
        }
        step.hold = None;
        let reached = step.share.clone();
        let (index, share, joining) = loop {
            let (index, share) = step.next(steps);
            let approval = format!("{}-step-{}", release.revision, index + 1);
            if steps.get(index).is_some_and(|it| it.approval) && !order.approves(&approval) {
                let (reason, message) =
                    ("StepApproval".into(), format!("step {} waits for approval", index + 1));
                step.hold = Some(Hold { reason, message, approval, ..Hold::default() });
                step.healthy_since.get_or_insert(now(&self.engine));
                return Verdict::Wait;
            }
            let joining: Vec<_> = outside.iter().copied().filter(|it| it.is_in(&share)).collect();
            if !joining.is_empty() {
                break (index, share, joining);
            }
            step.share = share;
        };
        // After a restart, how a parent stands is not known until it has had a reconcile.
        let baseline = running.stable.as_ref().map_or(Routing::LIVE, |it| &it.plugin.revision);
        let is_unknown = |member: &&Member| {
            running.main().is_some_and(|it| it.controller(&member.job.controller).is_some())
                && member.under(baseline).is_none()
        };
        if joining.iter().any(is_unknown) && !is_overdue && !self.is_at_rest(running) {
            // A step that was passed over must not go on record as one.
            step.share = reached;
            return Verdict::Wait;
        }
        step.excuse_the_ill(&joining, baseline, draft.recovering.as_ref());
        let size = members.len() - outside.len() + joining.len();
        (draft.progress, self.reported) =
            (Some((size - joining.len(), size)), Some(Instant::now()));
        (step.share, step.number, step.started) = (share, index + 1, now(&self.engine));
        (step.healthy_since, step.relapses) = (None, 0);
        self.examiner.forget();
        Verdict::Wait
    }

    /// Whether every parent that is going to have a reconcile has had it.
    fn is_at_rest(&self, running: &Running) -> bool {
        let runtime = running.main().and_then(|plugin| self.engine.runtime(plugin.name()));
        self.engine.cache().is_synced() && runtime.is_some_and(|runtime| runtime.is_idle())
    }
}

/// The parents of a revision.
pub(super) async fn members(engine: &Engine, plugin: &Plugin) -> anyhow::Result<Vec<Member>> {
    let mut found = Vec::new();
    for controller in &plugin.description.controllers {
        let served = preflight::versions::as_served(engine, plugin, controller).await?;
        let parents = engine.evaluator().parents(plugin, &served).await?;
        found.extend(parents.into_iter().map(|parent| (controller.name.clone(), parent)));
    }
    let runtime = engine.runtime(plugin.name());
    let mut standings: BTreeMap<_, _> = runtime.iter().flat_map(|it| it.standings()).collect();
    let members = found.into_iter().map(|(controller, (key, entry))| {
        let job = Job { controller, name: key.name.clone() };
        Member { standing: standings.remove(&job), job, key, entry }
    });
    Ok(members.collect())
}

pub(super) fn now(engine: &Engine) -> Timestamp {
    Timestamp::from_millisecond(engine.options().clock.now() as i64).unwrap_or_default()
}

pub(super) fn step_age(engine: &Engine, record: &Record) -> Duration {
    let age = record.rolling().map(|(_, step)| now(engine).duration_since(step.started));
    age.and_then(|age| age.try_into().ok()).unwrap_or_default()
}
