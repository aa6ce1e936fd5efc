//! Glance's share of the control plane's status: three conditions and one image.
//!
//! Invariant: every other condition and field is written back exactly as it was read. The SDK then
//! keeps `Ready`, where the status has an `observedGeneration`.

use std::cmp::Reverse;
use std::fmt::Display;

use pintle_sdk::conditions::{self, Condition};
use pintle_sdk::prelude::*;

use crate::api::{Status, given};
use crate::peers::Glance;

const READY: &str = "OpenStackControlPlaneGlanceReady";
const IMAGE: &str = "glanceAPIImage";

/// What a pass has found out.
#[derive(Default)]
pub struct Report {
    pub ready: Change<State>,
    pub exposed: Change<State>,
    pub custom_tls: Change<State>,
    pub image: Change<String>,
}

#[derive(Default)]
pub enum Change<T> {
    /// The pass did not get far enough to know.
    #[default]
    Leave,
    Set(T),
    Remove,
}

impl<T> From<T> for Change<T> {
    fn from(value: T) -> Self {
        Self::Set(value)
    }
}

impl Report {
    pub fn withdrawn() -> Self {
        use Change::Remove;
        Self { ready: Remove, exposed: Remove, custom_tls: Remove, image: Remove }
    }

    /// Reports how the Glance is doing, given the image that it has just been asked to run.
    pub fn mirror(&mut self, before: Option<&Status>, glance: Option<&Glance>, image: &str) {
        let requested =
            State::new(Some(false), "Requested", Some("Info"), "Glance is being deployed");
        let runs_image = |glance: &Glance| given(&glance.spec.container_image) == Some(image);
        if glance.is_some_and(|glance| glance.is_ready() && runs_image(glance)) {
            // The pass that ends a hold writes what was held back, so the Ready that it has read
            // may be for an earlier spec. This status brings the call that can tell.
            if was_held(before) {
                self.ready = requested.into();
            } else {
                self.ready = State::ready("Glance is ready").into();
                self.image = Change::Set(image.into());
            }
            return;
        }
        self.ready = Change::Set(match glance.and_then(|glance| worst(glance.conditions())) {
            Some(worst) => State(Condition {
                status: worst.status.clone(),
                reason: worst.reason.clone(),
                severity: worst.severity.clone(),
                message: Some(format!("Glance: {}", given(&worst.message).unwrap_or(&worst.type_))),
                ..Condition::default()
            }),
            None => requested,
        });
    }

    pub fn write(self, status: Status, observed: &Observed, desired: &mut Desired) {
        let before = status.conditions.unwrap_or_default();
        let mut conditions = before.clone();
        for (type_, change) in [
            (READY, self.ready),
            ("OpenStackControlPlaneExposeGlanceReady", self.exposed),
            ("OpenStackControlPlaneCustomTLSReadyCondition", self.custom_tls),
        ] {
            match change {
                Change::Leave => {}
                Change::Set(State(state)) => {
                    let condition = Condition { type_: type_.into(), ..state };
                    conditions::set(&mut conditions, condition, observed.now());
                }
                Change::Remove => conditions::remove(&mut conditions, type_),
            }
        }
        // `kubectl get` prints the first condition.
        conditions.sort_by_key(|condition| condition.type_ != "Ready");
        if conditions != before {
            desired.status(json!({"conditions": (!conditions.is_empty()).then_some(conditions)}));
        }

        let has_image = status.container_images.is_some_and(|images| images.contains_key(IMAGE));
        match self.image {
            Change::Set(image) => desired.status(json!({"containerImages": {IMAGE: image}})),
            Change::Remove if has_image => {
                desired.status(json!({"containerImages": {IMAGE: null}}))
            }
            Change::Remove | Change::Leave => {}
        }
    }
}

/// Whether the last pass may have left the Glance unwritten.
fn was_held(status: Option<&Status>) -> bool {
    let ready = status.and_then(|status| conditions::find(status.conditions.as_ref()?, READY));
    ready.is_none_or(|ready| matches!(given(&ready.reason), Some("Init" | "Error")))
}

/// The gravest condition that is not True; among equals, the one that changed last.
fn worst(conditions: &[Condition]) -> Option<&Condition> {
    conditions.iter().filter(|condition| !condition.is_true()).min_by_key(|condition| {
        let rank = match (condition.status.as_str(), given(&condition.severity)) {
            ("False", Some("Error")) => 0,
            ("False", Some("Warning")) => 1,
            ("False", Some("Info")) => 2,
            ("Unknown", _) => 3,
            _ => 4,
        };
        (rank, Reverse(&condition.last_transition_time))
    })
}

/// A condition that has no type or time yet.
pub struct State(Condition);

impl State {
    pub fn ready(message: impl Display) -> Self {
        Self::new(Some(true), "Ready", None, message)
    }

    pub fn waiting(cause: &str) -> Self {
        Self::new(None, "Init", None, format!("Waiting: {cause}"))
    }

    pub fn error(cause: impl Display) -> Self {
        Self::new(Some(false), "Error", Some("Warning"), cause)
    }

    pub fn is_true(&self) -> bool {
        self.0.is_true()
    }

    pub fn message(&self) -> &str {
        self.0.message.as_deref().unwrap_or_default()
    }

    fn new(
        status: Option<bool>,
        reason: &str,
        severity: Option<&str>,
        message: impl Display,
    ) -> Self {
        let condition = Condition::new("", status).reason(reason).message(message.to_string());
        Self(Condition { severity: severity.map(String::from), ..condition })
    }
}
