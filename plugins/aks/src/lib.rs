//! Cluster API's AKS control plane: `AzureManagedControlPlane` and `AzureManagedCluster`.
//!
//! The plugin never talks to Azure. It writes objects for Azure Service Operator (ASO), one step
//! after another, and reads their status. Start reading at [`control_plane`].

mod admission;
mod api;
mod aso;
mod control_plane;
mod defaults;
mod identity;
mod infrastructure;
mod kubeconfig;
mod objects;
mod pause;
mod renames;
mod report;
mod ssh;
mod steps;
mod teardown;
mod version;

use pintle_sdk::k8s::api::core::v1::{ConfigMap, Namespace, Secret};
use pintle_sdk::prelude::*;
use pintle_sdk::{Outline, given};

use crate::api::{ControlPlane, inputs};
use crate::aso::Step;

pub fn plugin() -> Plugin {
    Plugin::new("aks", env!("CARGO_PKG_VERSION"))
        .controller(
            Controller::new("control-plane", control_plane::reconcile)
                .guard(served)
                .reports_readiness()
                .finalizer(api::FINALIZER, teardown::finalize),
        )
        .controller(
            Controller::new("cluster", infrastructure::reconcile).guard(served).reports_readiness(),
        )
        .admit(Access::to::<ControlPlane>().amend(), admission::admit)
        .access([
            Access::to::<api::AzureManagedCluster>().amend(),
            Access::to_kind(inputs::CLUSTER).read(),
            Access::to_kind(inputs::MACHINE_POOL).read(),
            Access::to_kind(inputs::POOL).read(),
            Access::to_kind(inputs::IDENTITY).contribute().amend().any_namespace(),
            Access::to::<Namespace>().read(),
            Access::to::<Secret>().read().any_namespace(),
            Access::to::<Secret>().own(),
            Access::to::<ConfigMap>().send().any_namespace(),
            Access::to_kind(Step::Cluster.kind(true)).own().amend(),
        ])
        .access(Step::ALL.map(|step| Access::to_kind(step.kind(false)).own().amend()))
        .former_manager("cluster-api-provider-azure-manager")
        .config::<Config>()
        .crd(api::control_plane_crd)
        .crd(api::cluster_crd)
}

pintle_sdk::export!(plugin);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    /// If set, only objects whose label cluster.x-k8s.io/watch-filter has this value are served.
    watch_filter: String,
}

/// Halts for a parent that the watch filter leaves to another operator.
fn served(parent: &Outline, observed: &Observed) -> Result<(), Halt> {
    let filter = observed.config::<Config>()?.watch_filter;
    let served =
        filter.is_empty() || parent.label("cluster.x-k8s.io/watch-filter") == Some(&filter);
    if served { Ok(()) } else { Err(Halt::Paused) }
}
