//! What an unproven revision may do for a parent that its rollout has not reached, when the
//! revision before it is gone.
//!
//! Invariant: the live objects are the baseline. A parent whose objects it would change gets only
//! repairs.

use pintle_model::contract::Outcome;
use pintle_model::plan::{Action, Notice, Parent};

use super::history::History;
use crate::evaluate::{Decision, Evaluator, ReadSet};
use crate::plugin::Plugin;

/// Waits for the lists. A parent whose children are yet to be listed would pass for a new one.
pub(super) async fn knows_all_children(evaluator: &Evaluator, plugin: &Plugin) -> bool {
    let (_, unlisted) = evaluator.list_written(plugin).await;
    unlisted.is_empty()
}

/// Once a revision has been found to disturb nothing of a parent's, it also serves that parent's edits.
pub(super) fn may_serve(
    plugin: &Plugin,
    parent: &Parent,
    decision: &Decision,
    read_set: &ReadSet,
    knows_children: bool,
    history: &mut History,
) -> bool {
    let Decision { outcome, state, plan, .. } = decision;
    let all = |is: fn(&Action) -> bool| plan.steps().all(|step| is(&step.action));
    let agrees =
        *outcome == Outcome::Complete && all(|action| matches!(action, Action::Unchanged(_)));
    let is_new = || {
        state.tied.is_empty()
            && all(|action| !matches!(action, Action::Update(_) | Action::Delete | Action::Evict))
            // It would be undoing what a former operator did with the trust that it lacks.
            && (!read_set.was_denied_trust() || all(|action| !matches!(action, Action::Amend(_))))
            && !parent.bears_write_of(plugin.name())
    };
    if knows_children && (agrees || is_new()) {
        history.undisturbed_by = Some(plugin.revision.clone());
    }
    parent.entry.terminating || history.undisturbed_by.as_ref() == Some(&plugin.revision)
}

pub(super) fn notice(plugin: &Plugin) -> Notice {
    let (name, revision) = (plugin.name(), &plugin.revision);
    let message = format!(
        "it gets only repairs until revision {revision} reaches it; see `pintle rollout status {name}`"
    );
    Notice { warning: false, reason: "UpgradePending".into(), message }
}
