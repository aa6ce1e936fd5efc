//! The stock operator's checks of an AlertingRule or a RecordingRule, beyond what Loki needs.

use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::api::{Alert, Rule, RuleFile, items};
use crate::settings::Gates;
use crate::syntax::duration;
use crate::syntax::logql::{self, Selector};

/// The two stream labels that can name a log's namespace on OpenShift.
pub const NAMESPACE_LABELS: [&str; 2] = ["kubernetes_namespace_name", "k8s_namespace_name"];
const UNCHECKED: &str = "loki.grafana.com/disable-tenant-validation";

/// Empty unless the gate of the rule's kind is on.
pub fn rule_faults<R: Rule>(
    metadata: &ObjectMeta,
    spec: &RuleFile<R>,
    gates: &Gates,
) -> Vec<String> {
    let mut faults = Vec::new();
    if !(if R::IS_ALERT { gates.alerting_rule_webhook } else { gates.recording_rule_webhook }) {
        return faults;
    }
    let (namespace, tenant) =
        (metadata.namespace.as_deref().unwrap_or_default(), spec.tenant_id.as_str());
    let extended = gates.openshift.rule_extended_validation;
    let confined = extended
        && is_confined(metadata).unwrap_or_else(|fault| {
            faults.push(fault);
            false
        });
    let tenants = tenants_of(namespace);
    if confined && !tenants.contains(&tenant) {
        faults.push(format!(
            "spec.tenantID: must be {} in the namespace {namespace}",
            tenants.join(" or ")
        ));
    }

    for (index, group) in items(&spec.groups).iter().enumerate() {
        let path = format!("spec.groups[{index}]");
        faults.extend(
            duration_fault(&group.interval).map(|fault| format!("{path}.interval: {fault}")),
        );
        for (index, rule) in group.rules.iter().enumerate() {
            // A query that cannot be read is refused whatever the gates say.
            let held =
                (confined && tenant == "application").then(|| logql::metric_query(rule.expr()));
            let of_query = held.and_then(|selectors| stays_in(namespace, &selectors.ok()?).err());
            let of_query = of_query.map(|fault| format!("expr: {fault}"));
            let of_alert =
                rule.as_alert().map(|alert| alert_faults(alert, extended)).unwrap_or_default();
            faults.extend(
                of_query
                    .into_iter()
                    .chain(of_alert)
                    .map(|fault| format!("{path}.rules[{index}].{fault}")),
            );
        }
    }
    faults
}

/// Whether the rule is held to its namespace's tenant and logs.
fn is_confined(metadata: &ObjectMeta) -> Result<bool, String> {
    match metadata.annotations.as_ref().and_then(|all| all.get(UNCHECKED)).map(String::as_str) {
        None | Some("0" | "f" | "F" | "false" | "False" | "FALSE") => Ok(true),
        Some("1" | "t" | "T" | "true" | "True" | "TRUE") => Ok(false),
        Some(other) => {
            Err(format!("metadata.annotations[{UNCHECKED}]: {other:?} must be true or false"))
        }
    }
}

fn tenants_of(namespace: &str) -> &'static [&'static str] {
    let of_platform = namespace == "default"
        || namespace.starts_with("openshift")
        || namespace.starts_with("kube-");
    match namespace {
        "openshift-logging" => &["infrastructure", "audit"],
        _ if of_platform => &["infrastructure"],
        _ => &["application"],
    }
}

fn stays_in(namespace: &str, selectors: &[Selector]) -> Result<(), String> {
    let is_confined = |selector: &Selector| {
        let named = NAMESPACE_LABELS.map(|label| selector.equals(label).collect::<Vec<_>>());
        match &named {
            [values, none] | [none, values] if none.is_empty() && !values.is_empty() => {
                values.iter().all(|value| *value == namespace)
            }
            _ => false,
        }
    };
    if !selectors.is_empty() && selectors.iter().all(is_confined) {
        return Ok(());
    }
    let [old, new] = NAMESPACE_LABELS;
    Err(format!("every selector needs exactly one of {old}={namespace:?} and {new}={namespace:?}"))
}

/// Each starts with its field.
fn alert_faults(alert: &Alert, extended: bool) -> Vec<String> {
    let mut faults = Vec::from_iter(duration_fault(&alert.pending).map(|it| format!("for: {it}")));
    if !extended {
        return faults;
    }
    if !matches!(
        alert.labels.get("severity").map(String::as_str),
        Some("critical" | "warning" | "info")
    ) {
        faults.push("labels.severity: must be critical, warning or info".into());
    }
    for key in ["summary", "description"] {
        if alert.annotations.get(key).is_none_or(String::is_empty) {
            faults.push(format!("annotations.{key}: is missing or empty; set it"));
        }
    }
    faults
}

/// For a duration that Loki could be given in other words.
fn duration_fault(text: &str) -> Option<String> {
    let rewritten = duration::portable(text).filter(|_| !duration::is_prometheus(text))?;
    Some(format!("{text:?} is no Prometheus duration; write {rewritten}"))
}
