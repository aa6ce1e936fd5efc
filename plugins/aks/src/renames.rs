//! Catches a rename that no webhook stopped.
//!
//! Invariant: outside teardown a group, network, subnet or cluster is never deleted, and never
//! made a second time under another name.

use pintle_sdk::prelude::*;

use crate::aso::{Step, object_name};
use crate::control_plane::Plane;
use crate::objects;

/// How the spec contradicts what has been built.
pub fn faults(plane: &Plane, observed: &Observed) -> Result<Vec<String>, Halt> {
    let network = &plane.spec.virtual_network;
    let mut faults = Vec::new();
    for (step, owner, fields) in [
        (Step::Groups, None, "spec.resourceGroupName and spec.virtualNetwork.resourceGroup"),
        (
            Step::Network,
            Some(object_name(&network.resource_group)),
            "spec.virtualNetwork.name and resourceGroup",
        ),
        (
            Step::Subnet,
            Some(object_name(&network.name)),
            "spec.virtualNetwork.name and subnet.name",
        ),
        (Step::Cluster, objects::cluster_owner(plane), "spec.resourceGroupName"),
    ] {
        let wanted = objects::wanted(step, plane);
        for live in step.controlled(plane.parent, observed, &plane.selector())? {
            // Azure ignores the case of these names. A patch may choose the cluster's.
            let azure = live.spec["azureName"].as_str().filter(|_| step != Step::Cluster);
            let is_named = wanted.iter().any(|wanted| {
                wanted.name == live.name()
                    && azure.is_none_or(|it| it.eq_ignore_ascii_case(wanted.azure_name))
            });
            let owners = live.spec["owner"]["name"].as_str().zip(owner.as_deref());
            if !is_named || owners.is_some_and(|(live, wanted)| live != wanted) {
                let object = live.reference();
                faults.push(format!(
                    "{fields} cannot change, since {object} exists; undo the change"
                ));
            }
        }
    }
    Ok(faults)
}
