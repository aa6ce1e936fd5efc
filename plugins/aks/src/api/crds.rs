//! The CRDs that the plugin ships.

use pintle_sdk::crd::{self, Crd};
use pintle_sdk::prelude::*;

use super::identity::AzureClusterIdentity;
use super::pool::AzureManagedMachinePool;
use super::templates::{
    AzureManagedClusterTemplate, AzureManagedControlPlaneTemplate, AzureManagedMachinePoolTemplate,
};
use super::{AzureManagedCluster, AzureManagedControlPlane};

pub const ALL: [fn() -> Value; 7] = [
    || served(with_conditions(part::<AzureManagedControlPlane>("amcp"))),
    || served(part::<AzureManagedCluster>("amc").column("Ready", "string", ".status.ready")),
    || {
        let pool = with_conditions(part::<AzureManagedMachinePool>("ammp"));
        served(pool.column("Mode", "string", ".spec.mode"))
    },
    || finish(crd::of::<AzureClusterIdentity>().column("Type", "string", ".spec.type")),
    || template(crd::of::<AzureManagedControlPlaneTemplate>().short_names(&["amcpt"])),
    || template(crd::of::<AzureManagedClusterTemplate>().short_names(&["amct"])),
    || template(crd::of::<AzureManagedMachinePoolTemplate>().short_names(&["ammpt"])),
];

/// A kind whose objects belong to a Cluster.
fn part<T: Resource + JsonSchema>(short_name: &str) -> Crd {
    let cluster = r".metadata.labels.cluster\.x-k8s\.io/cluster-name";
    crd::of::<T>().short_names(&[short_name]).column("Cluster", "string", cluster)
}

fn with_conditions(crd: Crd) -> Crd {
    let ready = |field| format!(".status.conditions[?(@.type=='Ready')].{field}");
    crd.column("Ready", "string", &ready("status"))
        .column("Severity", "string", &ready("severity"))
        .column("Reason", "string", &ready("reason"))
        .wide_column("Message", "string", &ready("message"))
}

/// A kind that has a controller.
fn served(crd: Crd) -> Value {
    finish(crd.tracks_generation())
}

/// Cluster API clones a template, and nobody reports on it.
fn template(crd: Crd) -> Value {
    let mut crd = finish(crd);
    let status = json!({"properties": {"status": null}});
    let patch = json!({"subresources": null, "schema": {"openAPIV3Schema": status}});
    pintle_sdk::merge::patch(&mut crd["spec"]["versions"][0], &patch);
    crd
}

/// Cluster API finds a provider's version by the first label, and `clusterctl move` its kinds by
/// the second.
fn finish(crd: Crd) -> Value {
    let mut crd = crd.categories(&["cluster-api"]).build();
    crd["metadata"]["labels"] =
        json!({"cluster.x-k8s.io/v1beta1": "v1beta1", "clusterctl.cluster.x-k8s.io": ""});
    crd
}
