//! Finds the namespaces whose trust a parent relies on, and the new revision would take away.
//!
//! The new revision is asked a second time, with the trust that there was before. A parent relies
//! on that if some live object would change, and the two answers differ about that object.

use std::collections::BTreeSet;
use std::sync::Arc;

use pintle_engine::{Moment, Plugin};
use pintle_model::key::Key;
use pintle_model::plan::{Author, Intent, Want};
use pintle_model::spec::Spec;

use super::{Change, Preflight, Verb};

/// Whether a namespace that was trusted may no longer be.
pub(super) fn may_narrow(Preflight { new, trusted_before, .. }: &Preflight) -> bool {
    let trusted = &new.spec.trusted_namespaces;
    new.reaches_out() && !trusted.is_all() && trusted != trusted_before
}

/// `intent` is the new revision's answer, which has led to these `changes`, and would leave the
/// former operator's other children behind.
pub(super) async fn relied_on(
    run: &Preflight,
    author: Author<'_>,
    intent: &Intent,
    changes: &[Change],
    left_behind: &[Key],
    moment: &Moment,
) -> anyhow::Result<BTreeSet<String>> {
    let is_loss =
        |change: &&Change| !matches!(change.action, Verb::Create | Verb::Status | Verb::Request);
    let changed: Vec<&Key> =
        changes.iter().filter(is_loss).map(|change| &change.object).chain(left_behind).collect();
    if changed.is_empty() {
        return Ok(BTreeSet::new());
    }
    let (evaluator, Author { controller, parent, .. }) = (run.engine.evaluator(), author);
    let before = evaluator.consult(trusting(run).await?, controller, parent, moment).await;
    let (_, trusted) = before.result?;
    let mut namespaces = BTreeSet::new();
    if changed.iter().any(|key| !wants(intent, key).eq(wants(&trusted, key))) {
        namespaces.extend(before.read_set.trust.into_keys());
    }
    if changed.iter().any(|key| author.oversteps(key) && wants(intent, key).next().is_some()) {
        namespaces.insert(parent.key.name.namespace().into());
    }
    let now = &run.new.spec.trusted_namespaces;
    namespaces.retain(|it| run.trusted_before.contains(it) && !now.contains(it));
    Ok(namespaces)
}

async fn trusting(run: &Preflight) -> anyhow::Result<&Arc<Plugin>> {
    let spec = || Spec { trusted_namespaces: run.trusted_before.clone(), ..run.new.spec.clone() };
    run.trusting.get_or_try_init(|| Plugin::new(run.new.component.clone(), spec())).await
}

fn wants<'a>(intent: &'a Intent, key: &'a Key) -> impl Iterator<Item = &'a Want> {
    intent.wishes().filter(move |wish| wish.key == *key).map(|wish| &wish.want)
}
