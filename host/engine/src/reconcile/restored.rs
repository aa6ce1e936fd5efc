//! Waits for the Secrets of a parent that has come back from a backup before they have.
//!
//! Invariant: while a restore may still bring a CA or a password, no new one takes its name. A
//! restore passes over an object that exists, so the old one would be lost.

use jiff::Timestamp;
use pintle_model::contract::Outcome;
use pintle_model::json::text;
use pintle_model::key::Key;
use pintle_model::marks::IDENTITY_ANNOTATION;
use pintle_model::plan::{Action, Parent};

use crate::evaluate::Decision;

/// From when the parent was made anew.
const PATIENCE_MILLISECONDS: u64 = 300_000;

/// A Secret that the plan would make anew, and until when it is waited for.
pub(super) fn awaited<'a>(
    parent: &Parent,
    decision: &'a Decision,
    now: u64,
) -> Option<(&'a Key, u64)> {
    let until = deadline(parent).filter(|until| now < *until)?;
    let mut steps = decision.plan.steps();
    let step = steps.find(|it| it.key.is_secret() && matches!(it.action, Action::Create { .. }))?;
    Some((&step.key, until))
}

pub(super) fn advice(secret: &str) -> String {
    format!(
        "it has been restored, and {secret} has not; that is made anew five minutes after the \
         restore, or once the annotation {IDENTITY_ANNOTATION} is removed"
    )
}

/// The annotation that the parent is to have from now on, unless it is to stay as it is.
pub(super) fn identity(parent: &Parent, decision: &Decision, now: u64) -> Option<String> {
    let has_secrets = decision.intent.children().any(|(key, _)| key.is_secret());
    // A call that stops early may not have come to all of them.
    let is_over =
        decision.outcome == Outcome::Complete || deadline(parent).is_none_or(|it| it <= now);
    (has_secrets && is_over).then(|| format!("{}/{}", parent.key.name.name(), parent.uid()))
}

/// None unless it was restored. A copy under another name is a new parent.
fn deadline(parent: &Parent) -> Option<u64> {
    let (name, uid) = text(&parent.metadata["annotations"][IDENTITY_ANNOTATION]).split_once('/')?;
    let created: Timestamp = text(&parent.metadata["creationTimestamp"]).parse().ok()?;
    (name == parent.key.name.name() && uid != parent.uid())
        .then(|| created.as_millisecond().unsigned_abs() + PATIENCE_MILLISECONDS)
}
