//! Cluster API's AKS clusters: their control planes and machine pools.
//!
//! The plugin never talks to Azure. It writes objects for Azure Service Operator (ASO), one step
//! after another, and reads their status. Start reading at [`control_plane`] and [`pool`].

mod admission;
mod aliases;
mod api;
mod aso;
mod clashes;
mod control_plane;
mod defaults;
mod identity;
mod infrastructure;
mod kubeconfig;
mod neighbours;
mod objects;
mod pause;
mod pool;
mod renames;
mod report;
mod resource_id;
mod site;
mod ssh;
mod steps;
mod take_over;
mod teardown;
mod version;

use pintle_sdk::k8s::api::core::v1::{ConfigMap, Namespace, Secret};
use pintle_sdk::prelude::*;
use pintle_sdk::{Outline, given};

use crate::api::identity::AzureClusterIdentity;
use crate::api::pool::Pool;
use crate::api::templates::{AzureManagedControlPlaneTemplate, AzureManagedMachinePoolTemplate};
use crate::api::{ControlPlane, inputs};
use crate::aso::Step;

pub fn plugin() -> Plugin {
    let plugin = Plugin::new("aks", env!("CARGO_PKG_VERSION"))
        .controller(
            Controller::new("control-plane", control_plane::reconcile)
                .guard(served)
                .reports_readiness()
                .finalizer(api::FINALIZER, teardown::finalize),
        )
        .controller(
            Controller::new("cluster", infrastructure::reconcile).guard(served).reports_readiness(),
        )
        .controller(
            Controller::new("pool", pool::reconcile)
                .guard(served)
                .reports_readiness()
                .finalizer(api::OLD_FINALIZER, pool::finalize),
        )
        .admit(Access::to::<ControlPlane>().amend(), admission::admit)
        .admit(Access::to::<Pool>().amend(), admission::pool::admit)
        .admit(Access::to::<AzureClusterIdentity>(), admission::identity::admit)
        .admit(
            Access::to::<AzureManagedControlPlaneTemplate>().amend(),
            admission::templates::admit_control_plane,
        )
        .admit(
            Access::to::<AzureManagedMachinePoolTemplate>().amend(),
            admission::templates::admit_pool,
        )
        .access([
            Access::to::<api::AzureManagedCluster>().amend(),
            Access::to_kind(inputs::CLUSTER).read(),
            Access::to_kind(inputs::MACHINE_POOL).amend(),
            Access::to::<AzureClusterIdentity>().contribute().amend().any_namespace(),
            Access::to::<Namespace>().read(),
            Access::to::<Secret>().read().any_namespace(),
            Access::to::<Secret>().own(),
            Access::to::<ConfigMap>().send().any_namespace(),
            Access::to_kind(pool::NODE).list_remote(),
            // Clusters of any namespace can stand in one resource of Azure.
            Access::to::<ControlPlane>().read().any_namespace(),
            Access::to::<Pool>().read().any_namespace(),
            Access::to_kind(Step::Groups.kind(false)).read().any_namespace(),
            Access::to_kind(Step::Cluster.kind(false)).read().any_namespace(),
            Access::to_kind(Step::Cluster.kind(true)).read().any_namespace(),
        ])
        .access(Step::ALL.map(|step| own(step.kind(false))))
        .access([own(Step::Cluster.kind(true))])
        .access([false, true].map(|preview| own(Step::Pool.kind(preview)).run()))
        .former_manager("cluster-api-provider-azure-manager")
        .former_operator(take_over::operator())
        .config::<Config>();
    api::crds::ALL.into_iter().fold(plugin, Plugin::crd)
}

fn own(kind: Kind) -> Access {
    Access::to_kind(kind).own().amend()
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
