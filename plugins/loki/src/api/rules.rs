//! AlertingRules and RecordingRules. A group serialises as it stands in a Loki rule file.

use std::collections::BTreeMap;

use pintle_sdk::conditions::Condition;
use pintle_sdk::prelude::*;

custom_resource! {
    /// Alerts that a LokiStack's ruler evaluates for one tenant.
    pub struct AlertingRule: "loki.grafana.com/v1", "alertingrules" {
        spec: RuleFile<Alert>,
        status: Conditions,
    }
}

custom_resource! {
    /// Metrics that a LokiStack's ruler records for one tenant.
    pub struct RecordingRule: "loki.grafana.com/v1", "recordingrules" {
        spec: RuleFile<Record>,
        status: Conditions,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RuleFile<R> {
    /// The tenant whose logs the rules read.
    #[serde(rename = "tenantID")]
    pub tenant_id: String,
    pub groups: Option<Vec<Group<R>>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Group<R> {
    /// Distinct within this object.
    pub name: String,
    /// How often the rules are evaluated, such as 5m.
    #[serde(default = "one_minute", skip_serializing_if = "String::is_empty")]
    pub interval: String,
    /// The most alerts or series that a rule may give. 0 is no limit.
    #[serde(default)]
    pub limit: i32,
    pub rules: Vec<R>,
}

pub(super) fn one_minute() -> String {
    "1m".into()
}

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Alert {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub alert: String,
    /// A LogQL metric query.
    pub expr: String,
    /// How long the query must give a result before the alert fires, such as 5m.
    #[serde(rename = "for", default, skip_serializing_if = "String::is_empty")]
    pub pending: String,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Record {
    /// The name of the metric.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub record: String,
    /// A LogQL metric query.
    pub expr: String,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
}

/// What the two kinds of rule have in common.
pub trait Rule: Serialize {
    const IS_ALERT: bool;

    /// Of the alert, or of the metric.
    fn name(&self) -> &str;
    fn expr(&self) -> &str;
    fn labels(&self) -> &Labels;
    fn labels_mut(&mut self) -> &mut Labels;
    fn pending_mut(&mut self) -> Option<&mut String>;
    fn as_alert(&self) -> Option<&Alert>;
}

impl Rule for Alert {
    const IS_ALERT: bool = true;

    fn name(&self) -> &str {
        &self.alert
    }

    fn labels(&self) -> &Labels {
        &self.labels
    }

    fn pending_mut(&mut self) -> Option<&mut String> {
        Some(&mut self.pending)
    }

    fn expr(&self) -> &str {
        &self.expr
    }

    fn labels_mut(&mut self) -> &mut Labels {
        &mut self.labels
    }

    fn as_alert(&self) -> Option<&Alert> {
        Some(self)
    }
}

impl Rule for Record {
    const IS_ALERT: bool = false;

    fn name(&self) -> &str {
        &self.record
    }

    fn labels(&self) -> &Labels {
        &self.labels
    }

    fn pending_mut(&mut self) -> Option<&mut String> {
        None
    }

    fn expr(&self) -> &str {
        &self.expr
    }

    fn labels_mut(&mut self) -> &mut Labels {
        &mut self.labels
    }

    fn as_alert(&self) -> Option<&Alert> {
        None
    }
}

/// Whether the object is valid in itself. A stack says which rules it has left out.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Conditions {
    pub observed_generation: Option<i64>,
    pub conditions: Option<Vec<Condition>>,
}
