//! Follows a step of a rollout, until it is done or its candidate is rejected.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use pintle_engine::{Decision, Engine, Job, Plugin, percentile};
use pintle_model::contract::Outcome;
use tokio::time::Instant;

use super::order::Order;
use super::record::{Candidate, Record, State, Step};
use super::revisions::Running;
use super::step::{Member, Verdict};
use crate::preflight;

/// How long a host that takes up an overdue step gives its parents.
const GRACE: Duration = Duration::from_secs(60);

pub(super) struct Canary {
    engine: Engine,
    /// The parents of this step that the stable revision has been asked about.
    examined: BTreeSet<String>,
}

impl Canary {
    pub fn new(engine: Engine) -> Self {
        Self { engine, examined: BTreeSet::new() }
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
        let (Some((release, step)), Some(stable), Some(candidate)) =
            (draft.rolling(), &running.stable, &running.candidate)
        else {
            return;
        };
        let (release, mut step) = (release.clone(), step.clone());
        if order.uid.is_none() {
            draft.promote(release);
            return;
        }
        let (policy, old, new) =
            (&release.spec.rollout, &stable.plugin.revision, &candidate.plugin.revision);
        let deadline = Duration::from_secs(policy.deadline_seconds.into());
        let watched = routed.is_some_and(|routed| routed.elapsed() >= deadline.min(GRACE));
        let late =
            (step.percent > 0 && watched && age >= deadline).then_some(policy.deadline_seconds);
        // Parents that cannot be listed have not passed the step. The status says why it waits.
        let Ok(members) = members(&self.engine, &candidate.plugin).await else { return };
        let budget = policy.failure_budget as usize;
        if step.tally(new, &members).verdict(budget, late) != Verdict::Wait {
            self.excuse(&mut step, &members, &stable.plugin, new, late.is_some()).await;
        }
        match step.tally(new, &members).verdict(budget, late) {
            Verdict::Wait => {}
            Verdict::Reject(cause) => {
                draft.roll_back(Some(cause));
                return;
            }
            Verdict::Done if step.percent == 100 => {
                draft.promote(release);
                return;
            }
            Verdict::Done => {
                // After a restart, how a parent stands is not known until it has had a reconcile.
                let wider = step.widened(&policy.steps, old, &members);
                let joins = |member: &&Member| {
                    (step.percent..wider.percent).contains(&percentile(&member.uid))
                };
                let unknown = members.iter().filter(joins).any(|member| {
                    stable.plugin.controller(&member.job.controller).is_some()
                        && member.under(old).is_none()
                });
                let engine = &self.engine;
                if !unknown
                    || (engine.cache().is_synced()
                        && engine.runtime(stable.plugin.name()).is_none_or(|it| it.is_idle()))
                    || age >= deadline
                {
                    step = Step { started: now(engine), ..wider };
                    self.examined.clear();
                }
            }
        }
        draft.candidate = Some(Candidate { release, state: State::RollingOut { step } });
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
        let (evaluator, tally) = (self.engine.evaluator(), step.tally(candidate, members));
        let failing = tally.failing.iter().map(|(member, _)| (*member, true));
        let unhealthy = tally.unhealthy.iter().filter(|_| late).map(|member| (*member, false));
        let suspects: Vec<_> = failing.chain(unhealthy).collect();
        for (member, fails) in suspects {
            let Some(controller) = stable.controller(&member.job.controller) else { continue };
            if !self.examined.insert(member.uid.clone()) {
                continue;
            }
            let Ok(Some((parent, second))) =
                evaluator.evaluate(stable, controller, &member.job.name, evaluator.moment()).await
            else {
                continue;
            };
            let created = pintle_model::json::text(&parent.metadata["creationTimestamp"])
                .parse::<Timestamp>();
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
}

/// The parents of a revision.
pub(super) async fn members(engine: &Engine, plugin: &Plugin) -> anyhow::Result<Vec<Member>> {
    let mut found = Vec::new();
    for controller in &plugin.description.controllers {
        let parents = preflight::parents(engine, controller).await?;
        found.extend(parents.into_iter().map(|parent| (controller.name.clone(), parent)));
    }
    let runtime = engine.runtime(plugin.name());
    let mut standings: BTreeMap<_, _> = runtime.iter().flat_map(|it| it.standings()).collect();
    let members = found.into_iter().map(|(controller, (key, entry))| {
        let job = Job { controller, name: key.name.clone() };
        Member { standing: standings.remove(&job), job, key, uid: entry.uid().into() }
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
