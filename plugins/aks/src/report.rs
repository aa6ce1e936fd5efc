//! The conditions of a control plane or a pool. One that a call does not set stays exactly as it is.

use std::cmp::Reverse;

use pintle_sdk::conditions::{self, Condition};
use pintle_sdk::jiff::Timestamp;
use pintle_sdk::names;
use pintle_sdk::prelude::*;

use crate::aso::{Live, NOT_FOUND};

const READY: &str = "Ready";
/// A pool works without its list of Nodes, so this has no part in Ready.
pub const NODES_LISTED: &str = "NodesListed";
const MAX_MESSAGE_BYTES: usize = 1024;

/// Why a condition is false, from the mildest to the worst. The names are the API's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Deleted,
    Creating,
    Deleting,
    Failed,
    DeletionFailed,
    NamespaceNotAllowedByIdentity,
}

/// What keeps a condition from being true. `max` picks the worse of two.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Problem {
        Problem { reason: self, message: message.into() }
    }

    /// The problem, if the last write to `object` was refused.
    pub fn if_refused(self, object: &ObjectRef, observed: &Observed) -> Option<Problem> {
        let mut refusals = observed.refusals().into_iter();
        let found =
            refusals.find(|it| it.object.kind == object.kind && it.object.name == object.name);
        found.map(|refusal| self.because(format!("{object}: {}", refusal.message)))
    }
}

impl Problem {
    /// What keeps an object that the call has asked for from being ready.
    pub fn with(
        object: &ObjectRef,
        live: Option<&Live>,
        observed: &Observed,
        desired: &mut Desired,
    ) -> Option<Self> {
        let refused = Reason::Failed.if_refused(object, observed);
        let ready = live.and_then(Live::ready).unwrap_or(&Value::Null);
        if refused.is_some() || ready["status"] == "True" {
            return refused;
        }
        Some(match ready["reason"].as_str() {
            None | Some("Reconciling") => {
                Reason::Creating.because(format!("ASO is working on {object}"))
            }
            // Every new resource passes through this, so it is worth no Event.
            Some(NOT_FOUND) => Reason::Failed.because(format!("{object} is not in Azure yet")),
            Some(reason) => {
                let message = ready["message"].as_str().unwrap_or("ASO gives no details");
                Self::failure(format!("{object}: {reason}: {message}"), desired)
            }
        })
    }

    /// An object that has left the spec is part of building the cluster.
    pub fn outside_teardown(self) -> Self {
        match self.reason {
            Reason::Deleting => Reason::Creating.because(self.message),
            _ => self,
        }
    }

    /// A failure that is an Event too.
    pub fn failure(message: String, desired: &mut Desired) -> Self {
        desired.warning("Failed", &message);
        Reason::Failed.because(message)
    }

    /// Changes what apply cannot, and halts: the change brings the call that goes on from here.
    /// It is a problem only if the change is refused.
    pub fn amending(
        live: &Live,
        patch: Value,
        observed: &Observed,
        desired: &mut Desired,
    ) -> Result<Self, Halt> {
        let object = live.reference();
        desired.amend(object.clone(), patch);
        let refused = Reason::Failed.if_refused(&object, observed);
        refused.ok_or_else(|| Halt::waiting(format!("{object} is being updated")))
    }
}

pub struct Report<'a> {
    before: &'a [Condition],
    conditions: Vec<Condition>,
    now: Timestamp,
}

impl<'a> Report<'a> {
    pub fn new(before: &'a [Condition], observed: &Observed) -> Self {
        Self { before, conditions: before.to_vec(), now: observed.now() }
    }

    /// With no problem the condition is true.
    pub fn set(&mut self, condition: &str, problem: Option<&Problem>) {
        let mut condition = Condition::new(condition, problem.is_none());
        if let Some(Problem { reason, message }) = problem {
            condition = condition
                .reason(format!("{reason:?}"))
                .severity(if *reason >= Reason::Failed { "Error" } else { "Info" })
                .message(names::cut(message, MAX_MESSAGE_BYTES));
        }
        conditions::set(&mut self.conditions, condition, self.now);
    }

    pub fn remove(&mut self, condition: &str) {
        conditions::remove(&mut self.conditions, condition);
    }

    pub fn has_reason(&self, condition: &str, reason: Reason) -> bool {
        conditions::find_by_reason(&self.conditions, condition, &format!("{reason:?}")).is_some()
    }

    /// Sums the conditions up as Ready, and writes them if they changed.
    pub fn write(mut self, desired: &mut Desired) {
        let others =
            || self.conditions.iter().filter(|it| ![READY, NODES_LISTED].contains(&&*it.type_));
        let severity = |condition: &Condition| {
            ["Info", "Warning", "Error"]
                .iter()
                .position(|it| condition.severity.as_deref() == Some(it))
        };
        let worst =
            others().filter(|it| it.is_false()).min_by_key(|it| (Reverse(severity(it)), &it.type_));
        let ready = match worst {
            Some(worst) => Some(Condition { type_: READY.into(), ..worst.clone() }),
            None => others().next().map(|_| Condition::new(READY, true)),
        };
        match ready {
            Some(ready) => conditions::set(&mut self.conditions, ready, self.now),
            None => self.remove(READY),
        }
        // Cluster API's order.
        self.conditions.sort_by_key(|it| (it.type_ != READY, it.type_.clone()));
        if self.conditions != self.before {
            let conditions = (!self.conditions.is_empty()).then_some(self.conditions);
            desired.status(json!({"conditions": conditions}));
        }
    }
}
