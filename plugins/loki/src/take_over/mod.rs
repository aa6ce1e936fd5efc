//! Taking over from the Loki operator: its settings, its Pods, and what it left closed.

mod exposure;
mod pods;

pub use exposure::is_unexposed;
use pintle_sdk::prelude::*;
use pintle_sdk::take_over::{FormerOperator, Found, Plan};
pub use pods::keep_pods;

use crate::settings::Gates;

/// The key in the config, the operator's variable, and the image that it runs without that.
const IMAGES: [(&str, &str, Option<&str>); 4] = [
    ("loki", "RELATED_IMAGE_LOKI", None),
    ("gateway", "RELATED_IMAGE_GATEWAY", Some("quay.io/observatorium/api:latest")),
    ("opa", "RELATED_IMAGE_OPA", Some("quay.io/observatorium/opa-openshift:latest")),
    ("passthroughGateway", "RELATED_IMAGE_PASSTHROUGH_GATEWAY", None),
];

pub fn operator() -> FormerOperator {
    FormerOperator::new("the Loki operator", &["loki-operator", "loki-rhel9-operator"], plan)
}

fn plan(Found { operator, parents, .. }: &Found) -> Result<Plan, String> {
    let mut settings = operator.settings();
    settings.read_file("config")?;
    settings.ignore(&["apiVersion", "kind", "health", "metrics", "webhook", "leaderElection"]);
    let images = IMAGES.map(|(key, variable, default)| {
        (key, settings.variable(variable).or(default.map(String::from)))
    });
    let (given, mut unknown) = (settings.key("featureGates").unwrap_or_default(), Vec::new());
    let mut gates = carried(&given, &json!(Gates::default()), "featureGates", &mut unknown);
    // Left unset, this would give a gateway to each stack that has tenants.
    gates["lokiStackGateway"] = (gates["lokiStackGateway"] == true).into();

    let config = json!({"images": Value::from_iter(images), "featureGates": gates});
    let mut plan = Plan::new(config, settings);
    plan.not_carried.append(&mut unknown);
    // The ClusterRoles of these modes have no owner.
    plan.adopts_unowned = parents.iter().any(|stack| {
        stack.object["spec"]["tenants"]["mode"]
            .as_str()
            .is_some_and(|it| it.starts_with("openshift-"))
    });
    Ok(plan)
}

/// Each of the `known` keys, with its given value or a null. Others that are on are `unknown`.
fn carried(given: &Value, known: &Value, path: &str, unknown: &mut Vec<String>) -> Value {
    let Value::Object(known) = known else {
        return if given == "" { Value::Null } else { given.clone() };
    };
    let others = given.as_object().into_iter().flatten();
    let others = others.filter(|(key, value)| !known.contains_key(*key) && *value != false);
    unknown.extend(others.map(|(key, _)| format!("the key {path}.{key} of its file")));
    let carry = |(key, known): (&String, &Value)| {
        (key.clone(), carried(&given[key], known, &format!("{path}.{key}"), unknown))
    };
    known.iter().map(carry).collect()
}
