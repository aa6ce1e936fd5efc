//! Decides what a parent had and no longer wants, and what its teardown deletes.

use std::collections::BTreeSet;

use super::{Action, Author, Intent, LiveState, Parent, Step, Want, guard};
use crate::entry::Entry;
use crate::key::{Key, group_of};
use crate::marks::RETAIN_LABEL;

/// What goes, now that the result is complete. In teardown the garbage collector does its share.
pub(super) fn sweep(author: Author, intent: &Intent, state: &LiveState) -> Vec<Step> {
    let Author { parent, .. } = author;
    let leaving = parent.entry.terminating;
    let wanted = |is: fn(&Want) -> bool| -> BTreeSet<_> {
        let wishes = intent.wishes().filter(|wish| match &wish.want {
            Want::Remove => true,
            want => !leaving && (is(want) || *want == Want::Keep),
        });
        wishes.map(|wish| wish.key.identity()).collect()
    };
    let (mut children, mut targets) = (
        wanted(|want| matches!(want, Want::Child(_))),
        wanted(|want| matches!(want, Want::Contribute(_))),
    );
    let orphaning = is_orphaning(parent, state);
    let mut steps = Vec::new();
    for (key, entry) in &state.tied {
        let spared = leaving && (orphaning || is_collected(parent, entry));
        let contributed =
            entry.ties.iter().any(|ties| ties.contributors.contains(&parent.owner_id))
                && !(leaving && *key == parent.key);
        // Inserting also keeps an object that is watched at two versions from going twice.
        let action =
            if is_deletable(author, key, entry) && !spared && children.insert(key.identity()) {
                Action::Delete
            } else if contributed && targets.insert(key.identity()) {
                Action::Withdraw
            } else {
                continue;
            };
        steps.push(Step { key: key.clone(), guard: Some(guard(entry)), action });
    }
    steps
}

/// The children that would show that the parent was deleted with `orphan`, if teardown is about to
/// delete others. Watches of two kinds are not ordered, so the server must be asked for these.
pub fn orphan_witnesses(author: Author, state: &LiveState) -> Vec<Key> {
    let (parent, tied) = (author.parent, || state.tied.iter());
    let deletes = parent.entry.terminating
        && !is_orphaning(parent, state)
        && tied().any(|(key, entry)| needs_teardown(author, key, entry));
    if !deletes {
        return Vec::new();
    }
    tied().filter(|(_, entry)| is_collected(parent, entry)).map(|(key, _)| key.clone()).collect()
}

/// Whether it is a child that the garbage collector would leave behind.
pub(super) fn needs_teardown(author: Author, key: &Key, entry: &Entry) -> bool {
    is_deletable(author, key, entry) && !is_collected(author.parent, entry)
}

/// The `orphan` finalizer may have come and gone unseen. Its work remains.
fn is_orphaning(parent: &Parent, state: &LiveState) -> bool {
    let is_orphan = |(key, entry): &(Key, Entry)| {
        let uncontrolled = entry.ties.as_ref().is_some_and(|ties| ties.controller.is_none());
        entry.owner() == Some(parent.owner_id)
            && uncontrolled
            && parent.can_own(key)
            && entry.label(RETAIN_LABEL).is_none()
    };
    parent.entry.orphaning || state.tied.iter().any(is_orphan)
}

/// The label alone is proof only where no controller reference to the parent is possible. A child
/// that has lost its reference was orphaned, and the user means to keep it.
pub(super) fn is_deletable(
    Author { plugin, parent, .. }: Author,
    key: &Key,
    entry: &Entry,
) -> bool {
    let controlled = match entry.ties.as_ref().and_then(|ties| ties.controller.as_ref()) {
        Some(c) => {
            c.uid == parent.uid()
                || plugin.lets_control(&key.kind, group_of(&c.api_version), &c.kind)
        }
        None => !parent.can_own(key),
    };
    controlled
        && entry.owner() == Some(parent.owner_id)
        && !entry.terminating
        && entry.label(RETAIN_LABEL).is_none()
}

fn is_collected(parent: &Parent, entry: &Entry) -> bool {
    entry
        .ties
        .iter()
        .flat_map(|ties| &ties.controller)
        .any(|controller| controller.uid == parent.uid())
}
