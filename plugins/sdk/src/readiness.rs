//! A status that `kubectl wait`, Flux and Argo CD can read: `observedGeneration`, a `Ready`
//! condition, and a `Stalled` one for as long as waiting will not help.
//!
//! Most plugins only need [`Controller::reports_readiness`](crate::Controller::reports_readiness).

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::conditions::{self, Condition};
use crate::{Complete, Desired, Halt, Refusal, Write, merge};

const READY: &str = "Ready";
const STALLED: &str = "Stalled";
const REASONS: [&str; 3] = ["Reconciled", "Progressing", "ReconcileFailed"];

/// How a parent stands. Each text says what it waits for, or fails on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Progressing(String),
    Failed(String),
}

impl Readiness {
    /// Sets `Ready` and `Stalled` in a list of conditions. `generation` goes into both.
    pub fn set(&self, list: &mut Vec<Condition>, generation: Option<i64>, now: Timestamp) {
        conditions::set(list, self.condition(READY).observed_generation(generation), now);
        self.set_stalled(list, generation, now);
    }

    /// As [`Self::set`], for a plugin that has a `Ready` condition of its own making.
    pub fn set_stalled(&self, list: &mut Vec<Condition>, generation: Option<i64>, now: Timestamp) {
        match self {
            Self::Failed(_) => {
                let stalled = Condition { status: "True".into(), ..self.condition(STALLED) };
                conditions::set(list, stalled.observed_generation(generation), now)
            }
            _ => conditions::remove(list, STALLED),
        }
    }

    fn condition(&self, type_: &str) -> Condition {
        let (reason, message) = match self {
            Self::Ready => (REASONS[0], "the spec is in effect"),
            Self::Progressing(what) => (REASONS[1], what.as_str()),
            Self::Failed(cause) => (REASONS[2], cause.as_str()),
        };
        Condition::new(type_, *self == Self::Ready)
            .reason(reason)
            .message(crate::names::cut(message, 1024))
    }

    /// None for a parent that is left alone.
    pub(crate) fn of(
        outcome: &Result<Complete, Halt>,
        desired: &Desired,
        refusals: &[Refusal],
    ) -> Option<Self> {
        let said = desired.writes().iter().rev().find_map(|write| match write {
            Write::Healthy(healthy) => Some(*healthy),
            _ => None,
        });
        Some(match (outcome, refusals.first()) {
            (Err(Halt::Paused), _) => return None,
            (Err(Halt::Failed(cause) | Halt::Invalid(cause)), _) => Self::Failed(cause.clone()),
            // A server often refuses for a while, and the host tries again.
            (_, Some(Refusal { object, message, .. })) if object.kind == "Effect" => {
                Self::Progressing(format!("{object}: {message}"))
            }
            (_, Some(Refusal { object, message, .. })) => {
                Self::Failed(format!("{object}: {message}"))
            }
            (Err(Halt::Waiting(what)), _) => Self::Progressing(what.clone()),
            _ if said == Some(false) => Self::Progressing(
                desired.awaited.clone().unwrap_or("the product is not ready yet".into()),
            ),
            _ => Self::Ready,
        })
    }

    /// Adds to the status that the call has asked for, if that has an `observedGeneration`.
    pub(crate) fn report(
        &self,
        parent: &[u8],
        desired: &mut Desired,
        now: Timestamp,
    ) -> Option<()> {
        let Head { metadata, status } = serde_json::from_slice(parent).ok()?;
        let stored = list_in(&status)?;
        let status = patched(status, desired)?;
        status.get("observedGeneration")?;
        let mut list = list_in(&status)?;
        // Whoever else has written it may know of more that is not ready.
        let stays = conditions::find(&list, READY)
            .is_some_and(|other| !is_ours(other) && (!other.is_true() || *self == Self::Ready));
        match stays {
            true => self.set_stalled(&mut list, None, now),
            false => self.set(&mut list, None, now),
        }
        // One that says what is stored stays as it is, whatever a CRD has pruned of it.
        for new in list.iter_mut().filter(|it| [READY, STALLED].contains(&&*it.type_)) {
            match conditions::find(&stored, &new.type_).filter(|old| old.status == new.status) {
                Some(old) if old.message == new.message && old.reason.is_none() => {
                    new.clone_from(old)
                }
                Some(old) => new.last_transition_time.clone_from(&old.last_transition_time),
                None => {}
            }
        }
        desired.status(json!({"observedGeneration": metadata["generation"], "conditions": list}));
        Some(())
    }

    /// Takes both conditions off a parent that is given up, where nobody would keep them current.
    pub(crate) fn withdraw(parent: &[u8], desired: &mut Desired) -> Option<()> {
        let Head { status, .. } = serde_json::from_slice(parent).ok()?;
        let mut list = list_in(&patched(status, desired)?)?;
        conditions::find(&list, READY).filter(|ready| is_ours(ready))?;
        list.retain(|it| !([READY, STALLED].contains(&&*it.type_) && is_ours(it)));
        desired.status(json!({"conditions": crate::build::non_empty(list)}));
        Some(())
    }
}

#[derive(Deserialize)]
struct Head {
    metadata: Value,
    #[serde(default)]
    status: Value,
}

/// The status with the patches that the call has asked for.
fn patched(mut status: Value, desired: &Desired) -> Option<Value> {
    for write in desired.writes() {
        if let Write::Status(patch) = write {
            merge::patch(&mut status, &serde_json::from_slice(patch).ok()?);
        }
    }
    Some(status)
}

fn list_in(status: &Value) -> Option<Vec<Condition>> {
    conditions::of(&json!({"status": {"conditions": status["conditions"]}}))
}

/// Another's CRD may have pruned the reason.
fn is_ours(condition: &Condition) -> bool {
    condition.reason.as_deref().map_or(condition.message.is_some(), |it| REASONS.contains(&it))
}
