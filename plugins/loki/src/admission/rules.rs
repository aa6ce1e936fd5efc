//! The checks of an AlertingRule or a RecordingRule.

use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::logql::{self, Selector};
use crate::api::{Alert, Rule, RuleFile, items};
use crate::settings::Gates;

/// The two stream labels that can name a log's namespace on OpenShift.
pub const NAMESPACE_LABELS: [&str; 2] = ["kubernetes_namespace_name", "k8s_namespace_name"];
const UNCHECKED: &str = "loki.grafana.com/disable-tenant-validation";

pub fn rule_faults<R: Rule>(
    metadata: &ObjectMeta,
    spec: &RuleFile<R>,
    gates: &Gates,
) -> Vec<String> {
    let mut faults = Vec::new();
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

    let groups = items(&spec.groups);
    for (index, group) in groups.iter().enumerate() {
        let path = format!("spec.groups[{index}]");
        if groups.iter().take(index).any(|earlier| earlier.name == group.name) {
            faults.push(format!(
                "{path}.name: an earlier group is also named {:?}; rename one",
                group.name
            ));
        }
        faults.extend(
            duration_fault(&group.interval).map(|fault| format!("{path}.interval: {fault}")),
        );
        for (index, rule) in group.rules.iter().enumerate() {
            let query = logql::metric_query(rule.expr()).and_then(|selectors| {
                match confined && tenant == "application" {
                    true => stays_in(namespace, &selectors),
                    false => Ok(()),
                }
            });
            let of_query = query.err().map(|fault| format!("expr: {fault}"));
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
    let mut faults = Vec::new();
    if !alert.pending.is_empty() {
        faults.extend(duration_fault(&alert.pending).map(|fault| format!("for: {fault}")));
    }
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

fn duration_fault(text: &str) -> Option<String> {
    let fix = "write whole numbers of y, w, d, h, m, s and ms, largest first, as in 1h30m";
    (!is_prometheus_duration(text)).then(|| format!("{text:?} is not a duration; {fix}"))
}

fn is_prometheus_duration(text: &str) -> bool {
    let mut units = ["y", "w", "d", "h", "m", "s", "ms"].into_iter();
    let mut written = text.split(|c: char| c.is_ascii_digit()).filter(|unit| !unit.is_empty());
    text == "0"
        || text.starts_with(|c: char| c.is_ascii_digit())
            && !text.ends_with(|c: char| c.is_ascii_digit())
            && written.all(|unit| units.any(|known| known == unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_whole_units_in_falling_order() {
        for good in ["0", "0s", "90m", "1d12h", "1y2w3d4h5m6s7ms", "5ms"] {
            assert!(is_prometheus_duration(good), "{good}");
        }
        for bad in ["", "5", "00", "m", "1.5m", "1m1h", "1m1m", "1ms1s", "5 m", "-1m", "1h5", "1us"]
        {
            assert!(!is_prometheus_duration(bad), "{bad}");
        }
    }
}
