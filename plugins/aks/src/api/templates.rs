//! The templates of a ClusterClass. Cluster API makes a Cluster's objects from them.

use pintle_sdk::prelude::*;

use super::ClusterSpec;
use super::pool::PoolSpec;
use super::spec::Spec;

custom_resource! {
    /// The pattern for the AzureManagedControlPlanes of a ClusterClass.
    pub struct AzureManagedControlPlaneTemplate: "infrastructure.cluster.x-k8s.io/v1beta1",
        "azuremanagedcontrolplanetemplates" { spec: TemplateSpec<Spec>, status: Value }
}

custom_resource! {
    /// The pattern for the AzureManagedClusters of a ClusterClass.
    pub struct AzureManagedClusterTemplate: "infrastructure.cluster.x-k8s.io/v1beta1",
        "azuremanagedclustertemplates" { spec: TemplateSpec<ClusterSpec>, status: Value }
}

custom_resource! {
    /// The pattern for the AzureManagedMachinePools of a ClusterClass.
    pub struct AzureManagedMachinePoolTemplate: "infrastructure.cluster.x-k8s.io/v1beta1",
        "azuremanagedmachinepooltemplates" { spec: TemplateSpec<PoolSpec>, status: Value }
}

records! {
    pub struct TemplateSpec<T> {
        template: Template<T>,
    }

    struct Template<T> {
        spec: T,
    }
}
