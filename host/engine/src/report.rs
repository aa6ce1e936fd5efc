//! What came of a reconcile, for metrics, rollouts and the harness.

use std::sync::Arc;
use std::time::Duration;

use pintle_model::contract::Outcome;
use pintle_model::definition::Definition;
use pintle_model::description::Controller;
use pintle_model::gauge::Sample;
use pintle_model::key::Key;
use pintle_sandbox::Fault;

/// Its texts are masked, and its keys are not.
#[derive(Clone, Debug)]
pub struct Report {
    pub plugin: String,
    pub revision: String,
    pub controller: Arc<str>,
    pub guest: bool,
    pub parent: Key,
    pub ending: Ending,
    /// The parent's `status.conditions` when the reconcile began.
    pub conditions: serde_json::Value,
    /// The writes that stand refused.
    pub refusals: Vec<Refusal>,
    /// Each write made, with what it was for: `create`, `update`, `delete`, `status` and so on.
    pub written: Vec<(Key, &'static str)>,
    /// Objects that were found to need no write.
    pub skipped: usize,
    /// None if the plugin was not called.
    pub cpu: Option<Duration>,
    /// In the queue, before the reconcile began.
    pub waited: Duration,
    pub duration: Duration,
    pub healthy: bool,
    pub gauges: Vec<Sample>,
    /// A disruption budget keeps it from evicting a Pod.
    pub is_blocked: bool,
    /// By the annotation that pauses any parent.
    pub paused: bool,
    /// When the host will try again by itself, on tokio's clock.
    pub retry: Option<Duration>,
    /// When it will come back to repeat a warning that stands, on the same clock.
    pub remind: Option<Duration>,
    /// When the plugin wants to be called again, on the engine's clock.
    pub wake_at: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum Ending {
    Answered(Outcome),
    Failed(Failure),
    /// Something changed under the reconcile, and another follows.
    Stale,
    /// The call was told that a reply is yet to come, which will bring another.
    Pending,
    /// Its reconciles keep bringing another, so this one was put off.
    Postponed,
    /// The parent no longer exists, or is no longer this controller's.
    Gone,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// The plugin trapped, or went beyond a limit.
    #[error("{0}")]
    Trap(String),
    /// What it returned is malformed or beyond its access.
    #[error("the plugin's output is refused: {0}")]
    Output(String),
    /// A read or a write could not be done.
    #[error("{0}")]
    Cluster(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub key: Key,
    /// The key as it may be shown.
    pub name: String,
    pub code: u16,
    pub message: String,
}

impl Refusal {
    pub(crate) fn is_for_terminating_namespace(&self) -> bool {
        self.code == 403 && self.message.ends_with("is being terminated")
    }
}

impl Report {
    pub(crate) fn new(
        plugin: &Definition,
        controller: &Controller,
        parent: Key,
        ending: Ending,
    ) -> Self {
        Self {
            plugin: plugin.name().into(),
            revision: plugin.revision.clone(),
            controller: controller.name.clone(),
            guest: controller.guest,
            parent,
            ending,
            conditions: serde_json::Value::Null,
            refusals: Vec::new(),
            written: Vec::new(),
            skipped: 0,
            cpu: None,
            waited: Duration::ZERO,
            duration: Duration::ZERO,
            healthy: false,
            gauges: Vec::new(),
            is_blocked: false,
            paused: false,
            retry: None,
            remind: None,
            wake_at: None,
        }
    }

    pub(crate) fn is_only_unreachable(&self) -> bool {
        let unreached = self.refusals.iter().filter(|refusal| refusal.code == 502).count();
        unreached > 0 && unreached == self.problems().len()
    }

    /// What went wrong, each with the reason of its Event.
    pub fn problems(&self) -> Vec<(&'static str, String)> {
        let ending = match &self.ending {
            Ending::Answered(Outcome::Invalid(cause)) => Some(("Invalid", cause.clone())),
            Ending::Answered(Outcome::Failed(cause)) | Ending::Failed(Failure::Cluster(cause)) => {
                Some(("ReconcileFailed", cause.clone()))
            }
            Ending::Failed(failure) => Some(("PluginFailed", failure.to_string())),
            _ => None,
        };
        let refused = self
            .refusals
            .iter()
            .map(|Refusal { name, message, .. }| ("WriteRefused", format!("{name}: {message}")));
        ending.into_iter().chain(refused).collect()
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unanswered(_) => Self::Cluster(fault.to_string()),
            _ => Self::Trap(fault.to_string()),
        }
    }
}
