//! Keeps the host's hidden annotations on a parent, once a reconcile has ended.
//!
//! Invariant: they only report. One that cannot be written fails nothing, and is tried again.

use std::borrow::Cow;

use pintle_cluster::api::ApiError;
use pintle_model::contract::Outcome;
use pintle_model::health::{Health, State};
use pintle_model::json::{self, Index};
use pintle_model::marks::{HEALTH_ANNOTATION, IDENTITY_ANNOTATION, MESSAGE_ANNOTATION};
use pintle_model::plan::{Notice, Parent};
use pintle_model::workload;
use serde_json::{Value, json};

use super::Reconcile;
use super::history::History;
use super::retry::Attempt;
use crate::evaluate::{Read, ReadSet};
use crate::report::{Ending, Failure, Report};

/// The cluster must fail so many reconciles in a row before a parent's health says so.
const PATIENCE: u32 = 3;
/// Each write brings another call, so a message that differs in every call is not followed further.
const REWORDINGS: u8 = 3;

impl Reconcile<'_> {
    pub(super) async fn annotate(
        &self,
        identity: Option<String>,
        warning: Option<&Notice>,
        read_set: &ReadSet,
        history: &mut History,
        report: &mut Report,
    ) -> Attempt {
        let Some(parent) = self.parent_now(report) else { return Attempt::Settled };
        let is_provisional = report.written.iter().any(|(key, _)| *key != parent.key)
            && self.ticket.queue.is_wanted(&self.ticket.job);
        let cause = || {
            let is_told = Health::in_status(&parent.metadata, &parent.status).is_some();
            let late = (!is_told).then(|| self.late_workload(read_set)).flatten();
            late.or(warning.map(|it| it.message.clone()))
                .unwrap_or("the product is not ready yet".into())
        };
        let health = health_of(report, history.retry.failures(), cause)
            .filter(|health| health.state != State::Ready || !is_provisional);
        let mut wanted =
            health.map_or(json!({}), |it| it.annotations(&parent.metadata, &parent.status));
        identity.into_iter().for_each(|it| wanted[IDENTITY_ANNOTATION] = it.into());
        let changes = json::object(&mut wanted);
        changes.retain(|name, value| parent.metadata["annotations"][name] != *value);

        let rewords = changes.len() == 1 && changes.contains_key(MESSAGE_ANNOTATION);
        let rewordings = &mut history.rewordings;
        *rewordings = if rewords && *rewordings < REWORDINGS { *rewordings + 1 } else { 0 };
        if changes.is_empty() || (rewords && *rewordings == 0) {
            return Attempt::Settled;
        }
        match self.patch_annotations(&parent, wanted).await {
            Ok(content_hash) => {
                history.edits.wrote(content_hash);
                report.written.push((parent.key.clone(), "annotate"));
                Attempt::Settled
            }
            Err(error) if matches!(error.code, 404 | 409) => {
                history.unconfirmed.declined.push(parent.key.clone());
                Attempt::Conflicted
            }
            Err(error) => {
                if !error.is_transient() {
                    tracing::warn!(parent = %parent.key, "{HEALTH_ANNOTATION} is refused with {}", error.code);
                }
                Attempt::Failed
            }
        }
    }

    /// The parent with this reconcile's writes, if it is one to annotate and its spec is the same.
    fn parent_now(&self, report: &Report) -> Option<Cow<'_, Parent>> {
        let Self { with, plugin, controller, parent, .. } = *self;
        // Some built-in kinds count an annotation as a new generation.
        let is_custom = parent.key.kind.group().contains('.') && parent.generation().is_some();
        let is_left_alone = matches!(report.ending, Ending::Answered(Outcome::Paused));
        let is_ours = is_custom && !controller.guest && !is_left_alone && !parent.entry.terminating;
        if !is_ours || !with.evaluator.options().annotates_parents {
            return None;
        }
        if report.written.iter().all(|(key, _)| *key != parent.key) {
            return Some(Cow::Borrowed(parent));
        }
        let entry = with.evaluator.cache().peek(&parent.key)?;
        let now = Parent::new(plugin.name(), controller, parent.key.clone(), entry).ok()?;
        let is_same = (now.uid(), now.generation()) == (parent.uid(), parent.generation());
        is_same.then_some(Cow::Owned(now))
    }

    /// A plugin says only whether the product works, so what it has read must tell why not.
    fn late_workload(&self, read_set: &ReadSet) -> Option<String> {
        read_set.reads.iter().find_map(|read| {
            let Read::Get { key, .. } = read else { return None };
            let entry = self
                .with
                .evaluator
                .cache()
                .peek(key)
                .filter(|_| workload::is_workload(&key.kind))?;
            let is_late = entry.owner() == Some(self.parent.owner_id)
                && !workload::is_rolled_out(&entry.body?.value().ok()?);
            is_late.then(|| format!("{} has not rolled out", read_set.mask.name(key)))
        })
    }

    async fn patch_annotations(
        &self,
        parent: &Parent,
        annotations: Value,
    ) -> Result<u64, ApiError> {
        let cache = self.with.evaluator.cache();
        let patch = json!({"metadata": {"annotations": annotations, "resourceVersion": parent.entry.version()}});
        let reply = cache.api().merge(&parent.key.path(), HEALTH_ANNOTATION, &patch).await?;
        let entry =
            Index::new(&*reply).and_then(|it| cache.wrote(&parent.key.kind, it.root(), None));
        Ok(entry.map_err(ApiError::unanswered)?.content_hash)
    }
}

/// None if the reconcile says nothing of it.
fn health_of(report: &Report, failures: u32, cause: impl Fn() -> String) -> Option<Health> {
    let (state, message) = match (&report.ending, report.problems().into_iter().next()) {
        (Ending::Stale | Ending::Pending | Ending::Postponed | Ending::Gone, _) => return None,
        (Ending::Failed(Failure::Cluster(_)), _) if failures < PATIENCE => return None,
        (Ending::Failed(Failure::Cluster(cause)), _) => (State::Progressing, cause.clone()),
        (_, Some((_, problem))) => (State::Failed, problem),
        _ if report.healthy => (State::Ready, String::new()),
        (Ending::Answered(Outcome::Waiting(what)), _) => (State::Progressing, what.clone()),
        _ => (State::Progressing, cause()),
    };
    Some(Health { state, message })
}
