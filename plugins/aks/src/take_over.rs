//! Taking over from Cluster API's Azure provider (CAPZ), where that runs nothing but AKS clusters.

use pintle_sdk::prelude::*;
use pintle_sdk::take_over::{FormerOperator, Found, Plan};

const API_VERSION: &str = "infrastructure.cluster.x-k8s.io/v1beta1";
/// CAPZ reconciles these, and the plugin does not.
const OTHER_KINDS: [(&str, &str); 6] = [
    ("AzureCluster", "azureclusters"),
    ("AzureMachine", "azuremachines"),
    ("AzureMachinePool", "azuremachinepools"),
    ("AzureASOManagedCluster", "azureasomanagedclusters"),
    ("AzureASOManagedControlPlane", "azureasomanagedcontrolplanes"),
    ("AzureASOManagedMachinePool", "azureasomanagedmachinepools"),
];
const ABOUT_ITSELF: [&str; 16] = [
    "api-call-timeout",
    "azurecluster-concurrency",
    "azuremachine*",
    "debouncing-timer",
    "diagnostics-address",
    "enable-tracing",
    "feature-gates",
    "health-addr",
    "insecure-diagnostics",
    "leader-elect*",
    "namespace",
    "POD_NAMESPACE",
    "profiler-address",
    "reconcile*",
    "sync-period",
    "webhook-*",
];

pub fn operator() -> FormerOperator {
    FormerOperator::new("CAPZ", &["cluster-api-azure-controller"], plan)
        .needed_for(OTHER_KINDS.map(|(kind, plural)| Kind::new(API_VERSION, kind, plural)))
}

fn plan(Found { operator, .. }: &Found) -> Result<Plan, String> {
    let mut settings = operator.settings();
    let config = json!({"watchFilter": settings.flag("watch-filter")});
    settings.ignore(&ABOUT_ITSELF);
    let mut plan = Plan::new(config, settings);
    plan.notes.push("Do not uninstall CAPZ: that deletes its CRDs, and ASO too.".into());
    Ok(plan)
}
