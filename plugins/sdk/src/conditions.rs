//! Status conditions. A status patch replaces a list whole, so start from the parent's own list:
//! these functions keep others' conditions, their order, and the time of one that did not flip.
//!
//! ```
//! use pintle_sdk::conditions::{self, Condition};
//!
//! let mut list = Vec::new();
//! let waiting = Condition::new("Ready", false).reason("Starting").message("no Pod is ready");
//! conditions::set(&mut list, waiting, pintle_sdk::jiff::Timestamp::UNIX_EPOCH);
//! assert!(!conditions::is_true(&list, "Ready"));
//! ```

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One aspect of an object's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Condition {
    #[serde(rename = "type")]
    pub type_: String,
    /// True, False or Unknown.
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
    /// Whatever else another controller wrote.
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Map<String, Value>,
}

impl Condition {
    /// A `status` of `None` is Unknown.
    pub fn new(type_: impl Into<String>, status: impl Into<Option<bool>>) -> Self {
        let status = match status.into() {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        };
        Self { type_: type_.into(), status: status.into(), ..Self::default() }
    }

    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    pub fn severity(self, severity: impl Into<String>) -> Self {
        Self { severity: Some(severity.into()), ..self }
    }

    /// Takes the parent's `metadata.generation`.
    pub fn observed_generation(self, generation: Option<i64>) -> Self {
        Self { observed_generation: generation, ..self }
    }

    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    pub fn is_false(&self) -> bool {
        self.status == "False"
    }
}

/// The conditions of an object that was read as JSON, such as a parent that does not fit its type.
/// None if they cannot be read: a list written then would lose others' conditions.
pub fn of(object: &Value) -> Option<Vec<Condition>> {
    let list: Option<_> = crate::decode_value(&object["status"]["conditions"]).ok()?;
    Some(list.unwrap_or_default())
}

/// Adds a condition, or replaces the one of its type. Its time is `now` only if its status changed.
pub fn set(list: &mut Vec<Condition>, condition: Condition, now: Timestamp) {
    let earlier = list.iter().position(|other| other.type_ == condition.type_);
    put(list, earlier, condition, now);
}

/// As [`set`], for a list that holds a condition for each type and reason.
pub fn set_by_reason(list: &mut Vec<Condition>, condition: Condition, now: Timestamp) {
    let same =
        |other: &Condition| other.type_ == condition.type_ && other.reason == condition.reason;
    let earlier = list.iter().position(same);
    put(list, earlier, condition, now);
}

pub fn remove(list: &mut Vec<Condition>, type_: &str) {
    list.retain(|condition| condition.type_ != type_);
}

pub fn find<'a>(list: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    list.iter().find(|condition| condition.type_ == type_)
}

pub fn find_by_reason<'a>(
    list: &'a [Condition],
    type_: &str,
    reason: &str,
) -> Option<&'a Condition> {
    list.iter().find(|found| found.type_ == type_ && found.reason.as_deref() == Some(reason))
}

pub fn is_true(list: &[Condition], type_: &str) -> bool {
    list.iter().any(|condition| condition.type_ == type_ && condition.is_true())
}

fn put(list: &mut Vec<Condition>, earlier: Option<usize>, mut new: Condition, now: Timestamp) {
    let earlier = earlier.and_then(|index| list.get_mut(index));
    let steady = earlier.as_ref().filter(|earlier| earlier.status == new.status);
    let since = steady.and_then(|earlier| earlier.last_transition_time.clone());
    new.last_transition_time = since.or(Some(Time(now)));
    match earlier {
        Some(earlier) => *earlier = new,
        None => list.push(new),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn the_time_moves_only_with_the_status_and_others_stay_as_written() {
        let theirs =
            json!({"type": "Theirs", "status": "True", "message": "", "lastProbeTime": "x"});
        let mut list = vec![serde_json::from_value(theirs.clone()).unwrap()];
        for (now, status, reason, since) in
            [(1, false, "A", 1), (2, false, "B", 1), (3, true, "B", 3)]
        {
            set(&mut list, Condition::new("Ready", status).reason(reason), at(now));
            assert_eq!(list[1].last_transition_time, Some(Time(at(since))));
            assert_eq!(list[1].reason.as_deref(), Some(reason));
        }
        remove(&mut list, "Ready");
        assert_eq!(json!(list), json!([theirs]));
    }

    #[test]
    fn conditions_that_cannot_be_read_are_not_an_empty_list() {
        assert_eq!(of(&json!({})), Some(Vec::new()));
        assert_eq!(of(&json!({"status": {"conditions": [{"type": 1}]}})), None);
    }

    #[test]
    fn a_type_can_have_a_condition_for_each_reason() {
        let mut list = Vec::new();
        for reason in ["A", "B", "A"] {
            set_by_reason(&mut list, Condition::new("Warning", true).reason(reason), at(0));
        }
        assert_eq!(list.len(), 2);
        assert!(find_by_reason(&list, "Warning", "B").is_some());
        assert!(find_by_reason(&list, "Warning", "C").is_none());
    }
}
