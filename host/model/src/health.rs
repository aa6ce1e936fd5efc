//! How a parent stands, in a form that other tools can read from the parent alone.
//!
//! Its status tells, if that has a `Ready` condition for the current generation. Where it has none,
//! or one that is better than the truth, the host adds an annotation. `deploy/gitops` has the same
//! rule for Argo CD and Flux.

use serde_json::{Value, json};

use crate::json::{self, text};
use crate::marks::{HEALTH_ANNOTATION, MESSAGE_ANNOTATION, PAUSED_ANNOTATION};

/// From the best to the worst. The names are a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Ready,
    Progressing,
    Failed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    pub state: State,
    /// What it waits for, or fails on.
    pub message: String,
}

/// The conditions that say, while they are true, that waiting will not help.
const FAILURES: [&str; 3] = ["Stalled", "Degraded", "Failed"];

impl Health {
    /// None if nothing speaks for the parent's current generation.
    pub fn read(metadata: &Value, status: &Value) -> Option<Self> {
        let annotations = &metadata["annotations"];
        let is_noted = |state: &State| annotations[HEALTH_ANNOTATION] == state.at(metadata);
        let noted = [State::Ready, State::Progressing, State::Failed].into_iter().find(is_noted);
        let message = || text(&annotations[MESSAGE_ANNOTATION]).into();
        noted.map(|state| Self { state, message: message() }).or(Self::in_status(metadata, status))
    }

    /// The annotations that a parent needs to have this health. A null is one that it must not have.
    pub fn annotations(&self, metadata: &Value, status: &Value) -> Value {
        let is_told = Self::in_status(metadata, status).is_some_and(|it| it.state >= self.state);
        let message = json::shorten(&self.message, 1024);
        json!({
            HEALTH_ANNOTATION: (!is_told).then(|| self.state.at(metadata)),
            MESSAGE_ANNOTATION: (!is_told && !message.is_empty()).then_some(message),
        })
    }

    pub fn in_status(metadata: &Value, status: &Value) -> Option<Self> {
        let is_current = |condition: &&Value| {
            let seen = condition.get("observedGeneration").or(status.get("observedGeneration"));
            seen.is_some() && seen == metadata.get("generation")
        };
        let mut conditions = json::items(&status["conditions"]).filter(is_current);
        let ready = conditions.clone().find(|it| it["type"] == "Ready")?;
        let is_failure =
            |it: &&Value| it["status"] == "True" && FAILURES.contains(&text(&it["type"]));
        let (state, cause) = match conditions.find(is_failure) {
            Some(failure) => (State::Failed, failure),
            None if ready["status"] == "True" => (State::Ready, &Value::Null),
            None => (State::Progressing, ready),
        };
        let message = cause["message"].as_str().unwrap_or(text(&cause["reason"]));
        Some(Self { state, message: message.into() })
    }
}

impl State {
    /// With the generation in the same value, one comparison tells both.
    fn at(self, metadata: &Value) -> String {
        format!("{self:?}/{}", metadata["generation"])
    }
}

/// Any value but `false` pauses, so that a `True` or a reason never goes unheard.
pub fn is_paused(metadata: &Value) -> bool {
    let value = metadata["annotations"][PAUSED_ANNOTATION].as_str();
    value.is_some_and(|value| !value.eq_ignore_ascii_case("false"))
}

#[cfg(test)]
mod tests {
    use super::State::{Failed, Progressing, Ready};
    use super::*;

    fn status(seen: u64, conditions: &[(&str, &str)]) -> Value {
        let condition = |(kind, status): &(&str, &str)| json!({"type": kind, "status": status});
        json!({"observedGeneration": seen, "conditions": conditions.iter().map(condition).collect::<Value>()})
    }

    #[test]
    fn only_what_is_said_of_the_current_generation_counts() {
        let ready = [("Ready", "True")];
        for (noted, status, expected) in [
            (None, json!(null), None),
            (None, json!({"conditions": [{"type": "Ready", "status": "True"}]}), None),
            (None, status(1, &ready), None),
            (None, status(2, &ready), Some(Ready)),
            (None, status(2, &[("Ready", "False")]), Some(Progressing)),
            (None, status(2, &[("Ready", "False"), ("Stalled", "True")]), Some(Failed)),
            (Some("Ready/1"), json!(null), None),
            (Some("Ready/2"), json!(null), Some(Ready)),
            (Some("Failed/2"), status(2, &ready), Some(Failed)),
            (Some("Failed/1"), status(2, &ready), Some(Ready)),
        ] {
            let metadata = json!({"generation": 2, "annotations": {HEALTH_ANNOTATION: noted}});
            let read = Health::read(&metadata, &status).map(|it| it.state);
            assert_eq!(read, expected, "{noted:?} {status}");
        }
    }

    #[test]
    fn a_parent_is_annotated_only_if_its_status_is_silent_or_too_good() {
        for (state, status, expected) in [
            (Ready, status(2, &[("Ready", "True")]), None),
            (Ready, status(2, &[("Ready", "False")]), None),
            (Ready, json!({"phase": "Running"}), Some("Ready/2")),
            (Failed, status(2, &[("Ready", "False")]), Some("Failed/2")),
        ] {
            let health = Health { state, message: String::new() };
            let annotations = health.annotations(&json!({"generation": 2}), &status);
            assert_eq!(annotations[HEALTH_ANNOTATION].as_str(), expected, "{state:?} {status}");
        }
    }
}
