//! Tells a parent that the candidate has harmed from one that users have made or spoiled since the
//! step began.
//!
//! Invariant: a parent is excused only on an answer. One that cannot be examined counts.

use std::collections::BTreeSet;

use jiff::Timestamp;
use pintle_engine::{Decision, Engine, Failure, is_healthy};
use pintle_model::contract::Outcome;
use pintle_model::json;
use pintle_model::key::Kind;
use pintle_model::plan::Action;

use super::record::Step;
use super::resource::MANAGER;
use super::revisions::Running;
use super::step::Member;

pub(super) struct Examiner {
    engine: Engine,
    /// The parents of this step that have been examined, each as failing or as unhealthy.
    examined: BTreeSet<(String, bool)>,
}

enum Excuse {
    Wholly,
    FromHealth,
}

impl Examiner {
    pub fn new(engine: Engine) -> Self {
        Self { engine, examined: BTreeSet::new() }
    }

    pub fn forget(&mut self) {
        self.examined.clear();
    }

    /// Examines the step's failing parents, and `with_unhealthy` those too.
    pub async fn excuse(
        &mut self,
        step: &mut Step,
        members: &[Member],
        running: &Running,
        with_unhealthy: bool,
    ) {
        let Some(candidate) = &running.candidate else { return };
        let tally = step.tally(&candidate.plugin.revision, members);
        let failing = tally.failing.iter().map(|(member, _)| (*member, true));
        let unhealthy =
            tally.unhealthy.iter().filter(|_| with_unhealthy).map(|member| (*member, false));
        let suspects: Vec<_> = failing.chain(unhealthy).collect();
        for (member, fails) in suspects {
            if self.examined.insert((member.entry.uid().into(), fails)) {
                match self.examine(member, running, step.started).await {
                    Some(Excuse::Wholly) => step.failing.insert(member.tag()),
                    Some(Excuse::FromHealth) if !fails => step.unhealthy.insert(member.tag()),
                    _ => false,
                };
            }
        }
    }

    /// Asks the stable revision for a second opinion, or with none the candidate itself.
    async fn examine(
        &self,
        member: &Member,
        running: &Running,
        started: Timestamp,
    ) -> Option<Excuse> {
        // With no earlier revision, nothing shows that it could ever be reached.
        let is_cut_off =
            running.stable.is_none() && member.standing.as_ref().is_some_and(|it| it.unreachable);
        if is_cut_off || self.is_terminating(member.key.name.namespace()).await {
            return Some(Excuse::Wholly);
        }
        let (evaluator, judge) = (self.engine.evaluator(), running.main()?);
        let controller = judge.controller(&member.job.controller)?;
        let (parent, second) = evaluator
            .evaluate(judge, controller, &member.job.name, &evaluator.moment())
            .await
            .ok()??;
        let created = json::text(&parent.metadata["creationTimestamp"]).parse::<Timestamp>();
        let is_new = created.is_ok_and(|created| created.as_second() > started.as_second());
        let is_proven = running.stable.is_some();
        match second.result {
            Err(Failure::Cluster(_)) => None,
            Ok(Decision { outcome: Outcome::Invalid(_), .. }) if is_proven || is_new => {
                Some(Excuse::Wholly)
            }
            Ok(Decision { outcome: Outcome::Failed(_), .. }) | Err(_) if is_proven && is_new => {
                Some(Excuse::Wholly)
            }
            // A guest's parent that has all that the stable revision would give it is ill by itself.
            Ok(Decision { outcome, intent, plan, .. })
                if is_proven
                    && controller.guest
                    && plan.steps().all(|step| matches!(step.action, Action::Unchanged(_)))
                    && !is_healthy(
                        evaluator.author(judge, controller, &parent),
                        &outcome,
                        &intent,
                    ) =>
            {
                Some(Excuse::FromHealth)
            }
            _ => is_new.then_some(Excuse::FromHealth),
        }
    }

    /// Its parents lose their inputs and children in any order. A dry run tells, and unlike a read
    /// of the Namespace needs no right beyond a Role.
    async fn is_terminating(&self, namespace: &str) -> bool {
        let key = Kind::namespaced("v1", "Event", "events").key(namespace, MANAGER);
        !namespace.is_empty()
            && self.engine.api().try_create(&key, MANAGER, &key.stub()).await.is_err_and(|error| {
                error.causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
            })
    }
}
