//! AzureManagedCluster, which Cluster API needs beside the control plane. It is ready at once and
//! mirrors the endpoint. Nothing takes either back.

use pintle_sdk::prelude::*;

use crate::api::inputs::Cluster;
use crate::api::spec::Endpoint;
use crate::api::{AzureManagedCluster, ControlPlane};

pub fn reconcile(
    parent: &AzureManagedCluster,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    let (cluster_name, cluster) = Cluster::owning(&parent.metadata, observed)?;
    if cluster.pauses(parent) {
        return Err(Halt::Paused);
    }
    let name = &cluster.control_plane_ref.name;
    if name.is_empty() {
        return Err(Halt::waiting(format!("Cluster {cluster_name} has no spec.controlPlaneRef")));
    }
    let plane = observed.fields(&["/spec/controlPlaneEndpoint"]).require::<ControlPlane>(name)?;
    let endpoint = Endpoint::deserialize(&plane.spec["controlPlaneEndpoint"]).unwrap_or_default();
    if !endpoint.host.is_empty() && endpoint != parent.spec.control_plane_endpoint {
        desired.amend(parent.reference(), json!({"spec": {"controlPlaneEndpoint": endpoint}}));
    }
    desired.status(json!({"ready": true}));
    Ok(desired.complete())
}
