//! Follows a step of a rollout, until it is done or its candidate is rejected.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use pintle_sandbox::Outcome;

use super::record::{Candidate, Record, State, Step};
use super::slot::{Order, Running, Slot};
use super::step::{Member, Verdict};
use crate::lane::percentile;
use crate::pass::Decision;
use crate::plugin::Plugin;
use crate::preflight;
use crate::queue::Job;

/// How long a host that takes up an overdue step gives its parents.
const GRACE: Duration = Duration::from_secs(60);

impl Slot {
    pub(super) async fn watch(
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

    /// The parents of a revision. Those of a kind that cannot be listed get no pass either.
    pub(super) async fn members(&self, plugin: &Plugin) -> Vec<Member> {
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

    pub(super) fn now(&self) -> Timestamp {
        Timestamp::from_millisecond(self.host.engine.options().clock.now() as i64)
            .unwrap_or_default()
    }

    pub(super) fn step_age(&self) -> Duration {
        let age = self.record.rolling().map(|(_, step)| self.now().duration_since(step.started));
        age.and_then(|age| age.try_into().ok()).unwrap_or_default()
    }
}
