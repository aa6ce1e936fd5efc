//! Taking over from openstack-operator, where that runs nothing but Glance and what Glance needs.

use pintle_sdk::prelude::*;
use pintle_sdk::take_over::{FormerOperator, Found, Plan};

const FINALIZER: &str = "openstack.org/openstackcontrolplane";
/// Their own operators keep these running.
const NEEDED: [&str; 4] = ["glance", "galera", "memcached", "keystone"];
/// These have a switch, and are no services.
const SETTINGS: [&str; 2] = ["applicationCredential", "tls"];
const COMPUTE: [Kind; 2] = [
    Kind::new("nova.openstack.org/v1beta1", "Nova", "nova"),
    Kind::new(
        "dataplane.openstack.org/v1beta1",
        "OpenStackDataPlaneNodeSet",
        "openstackdataplanenodesets",
    ),
];

pub fn operator() -> FormerOperator {
    FormerOperator::new(
        "openstack-operator",
        &["openstack-operator", "openstack-rhel9-operator"],
        plan,
    )
    // The operator that installs it has the same image.
    .selector("openstack.org/operator-name!=openstack-init")
    .needed_for(COMPUTE)
}

fn plan(Found { operator, parents, .. }: &Found) -> Result<Plan, String> {
    let mut settings = operator.settings();
    // The images are in each OpenStackVersion, where the plugin reads them.
    settings.ignore(&["RELATED_IMAGE_*", "OPENSTACK_RELEASE_VERSION"]);
    settings.ignore(&["metrics-*", "health-*", "webhook-*", "pprof-*", "ENABLE_WEBHOOKS"]);
    settings.ignore(&["LEASE_DURATION", "RENEW_DEADLINE", "RETRY_PERIOD"]);
    let mut plan = Plan::new(Value::Null, settings);
    for (place, parent) in parents.iter().map(|it| &it.object).enumerate() {
        let sections = parent["spec"].as_object().into_iter().flatten();
        let others: Vec<&str> = sections
            .filter(|(_, section)| section["enabled"] == true)
            .map(|(name, _)| name.as_str())
            .filter(|name| !NEEDED.contains(name) && !SETTINGS.contains(name))
            .collect();
        if !others.is_empty() {
            let [namespace, name] = ["namespace", "name"]
                .map(|key| parent["metadata"][key].as_str().unwrap_or_default());
            plan.obstacles.push(format!(
                "OpenStackControlPlane {namespace}/{name} has other services enabled ({}), which the \
                 plugin does not serve; keep openstack-operator while you need any of them",
                others.join(", ")
            ));
        }
        plan.drop_finalizer(place, FINALIZER);
    }
    plan.notes.extend(
        [
            "Galera, Memcached and Keystone go on under their own operators, and no longer follow the \
             control plane.",
            "The stock CRD refuses a new control plane once the stock webhook has gone. The plugin's \
             page has the command that mends it.",
        ]
        .map(String::from),
    );
    Ok(plan)
}
