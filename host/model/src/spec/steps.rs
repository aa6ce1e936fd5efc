//! The steps of a rollout, as a spec gives them: each a percentage, or a map that says more.

use std::borrow::Cow;

use anyhow::ensure;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Rollout, is_default};
use crate::key::is_dns_label;
use crate::selector::Selector;
use crate::share::Group;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Step {
    pub reach: Reach,
    /// In place of the rollout's own.
    pub soak_seconds: Option<u32>,
    /// It begins only once it has been approved.
    pub approval: bool,
}

/// The parents that a step adds.
#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    /// Of those that no step names.
    Percent(u8),
    Group(Group),
}

#[derive(Default, Serialize, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "a percentage or a map"
)]
struct Fields {
    #[serde(skip_serializing_if = "is_default")]
    percent: Option<u8>,
    #[serde(skip_serializing_if = "is_default")]
    namespaces: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    selector: Selector,
    #[serde(skip_serializing_if = "is_default")]
    soak_seconds: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    approval: bool,
}

impl Step {
    pub fn percent(percent: u8) -> Self {
        Self { reach: Reach::Percent(percent), soak_seconds: None, approval: false }
    }

    pub fn group(&self) -> Option<&Group> {
        if let Reach::Group(group) = &self.reach { Some(group) } else { None }
    }
}

impl Rollout {
    /// The steps with the implied one of 100, which follows the last percentage, or else comes last.
    pub fn all_steps(&self) -> Vec<Step> {
        let mut steps = self.steps.clone();
        let last = steps.iter().rposition(|step| step.group().is_none());
        if last.is_none_or(|last| steps[last].reach != Reach::Percent(100)) {
            steps.insert(last.map_or(steps.len(), |last| last + 1), Step::percent(100));
        }
        steps
    }
}

pub(super) fn check(steps: &[Step]) -> anyhow::Result<()> {
    let mut last = 0;
    for step in steps {
        if let Reach::Percent(percent) = step.reach {
            ensure!(
                (last + 1..=100).contains(&percent),
                "spec.rollout.steps must have rising percentages from 1 to 100"
            );
            last = percent;
        }
    }
    Ok(())
}

impl TryFrom<Value> for Step {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let value = if value.is_number() { json!({"percent": value}) } else { value };
        let Fields { percent, namespaces, selector, soak_seconds, approval } =
            serde_path_to_error::deserialize(value).map_err(|error| error.to_string())?;
        if let Some(name) = namespaces.iter().find(|name| !is_dns_label(name)) {
            return Err(format!("namespaces: {name:?} is no namespace's name"));
        }
        let group = Some(Group { namespaces, selector }).filter(|group| !is_default(group));
        let reach = match (percent, group) {
            (Some(percent), None) => Reach::Percent(percent),
            (None, Some(group)) => Reach::Group(group),
            _ => return Err("give a step either a percent, or namespaces and a selector".into()),
        };
        Ok(Self { reach, soak_seconds, approval })
    }
}

impl From<Step> for Value {
    fn from(Step { reach, soak_seconds, approval }: Step) -> Self {
        let fields = Fields { soak_seconds, approval, ..Fields::default() };
        match reach {
            Reach::Percent(percent) if soak_seconds.is_none() && !approval => percent.into(),
            Reach::Percent(percent) => json!(Fields { percent: Some(percent), ..fields }),
            Reach::Group(Group { namespaces, selector }) => {
                json!(Fields { namespaces, selector, ..fields })
            }
        }
    }
}

/// A CRD has no schema for "a number or a map", so the host checks a step itself.
impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A percentage, or a map of percent, namespaces, selector, soakSeconds and approval.",
            "x-kubernetes-preserve-unknown-fields": true,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_step_of_100_follows_the_last_percentage() {
        let (staging, payments) =
            (json!({"namespaces": ["staging"]}), json!({"selector": "team=payments"}));
        let gated = json!({"percent": 100, "approval": true});
        for (given, all) in [
            (json!([]), json!([100])),
            (json!([10, {"percent": 50}]), json!([10, 50, 100])),
            (json!([staging]), json!([staging, 100])),
            (json!([staging, 10, payments]), json!([staging, 10, 100, payments])),
            (json!([10, gated]), json!([10, gated])),
        ] {
            let rollout: Rollout = serde_json::from_value(json!({"steps": given})).unwrap();
            assert_eq!(json!(rollout.all_steps()), all);
        }
    }

    #[test]
    fn a_wrong_step_is_refused_by_name() {
        for (step, words) in [
            (json!("10%"), "a percentage or a map"),
            (json!({"soakSeconds": 5}), "either a percent"),
            (json!({"percent": 5, "namespaces": ["a"]}), "either a percent"),
            (json!({"namespace": "a"}), "unknown field `namespace`"),
            (json!({"namespaces": ["A"]}), "no namespace's name"),
            (json!({"selector": "a in (b"}), "selector: "),
        ] {
            let error = Step::try_from(step).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
