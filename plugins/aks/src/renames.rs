//! Catches a rename that no webhook stopped.
//!
//! Invariant: outside teardown a group, network, subnet or cluster is never deleted, and never
//! made a second time under another name. One whose name Azure refuses was never made.

use pintle_sdk::prelude::*;

use crate::admission::names;
use crate::aso::Step;
use crate::control_plane::Plane;
use crate::objects;

/// How the spec contradicts what has been built.
pub fn faults(plane: &Plane, observed: &Observed) -> Result<Vec<String>, Halt> {
    let network = &plane.spec.virtual_network;
    let cluster = objects::cluster_place(plane);
    let mut faults = Vec::new();
    for (step, owner, fields) in [
        (Step::Groups, None, "spec.resourceGroupName and spec.virtualNetwork.resourceGroup"),
        (
            Step::Network,
            Some(plane.object_name(Step::Groups, &network.resource_group)),
            "spec.virtualNetwork.name and resourceGroup",
        ),
        (
            Step::Subnet,
            Some(plane.object_name(Step::Network, &network.name)),
            "spec.virtualNetwork.name and subnet.name",
        ),
        (
            Step::Cluster,
            cluster["owner"]["name"].as_str().map(String::from),
            "spec.resourceGroupName",
        ),
    ] {
        let wanted = objects::wanted(step, plane);
        for live in step.controlled(plane.parent, observed, &plane.selector())? {
            // Azure ignores the case of these names. A patch may choose the cluster's.
            let azure = live.spec["azureName"].as_str().filter(|_| step != Step::Cluster);
            if azure.is_some_and(|name| !names::is_possible(step, name)) {
                continue;
            }
            let is_named = wanted.iter().any(|wanted| {
                wanted.name == live.name()
                    && azure.is_none_or(|it| it.eq_ignore_ascii_case(wanted.azure_name))
            });
            let owners = live.owner().zip(owner.as_deref());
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
