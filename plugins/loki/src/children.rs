//! A stack's children, in their waves.
//!
//! Invariant: a workload comes after all that its Pods need, and after nothing else. What only the
//! gateway or the ruler needs is beside the other workloads, and that one follows until it is there.

use pintle_sdk::Fault;
use pintle_sdk::prelude::*;

use crate::config::Files;
use crate::network::{self, Egress};
use crate::stack::Stack;
use crate::workloads::Hashes;
use crate::{monitoring, rbac, take_over, workloads};

/// Returns why a ClusterRole is left out, if one is.
pub fn ask_for(
    stack: &Stack,
    egress: &Egress,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Option<Fault>, Fault> {
    // All that can fail comes before the first child.
    let (config, for_ruler) = (Files::shared(stack), Files::for_ruler(stack));
    let hashes = Hashes { shared: config.hash(), of_ruler: for_ruler.as_ref().map(Files::hash) };
    let for_ruler = for_ruler.map(|files| files.into_secret(stack.names));
    let loki = workloads::build(stack, &hashes, observed)?;
    let gateway = stack.gateway.as_ref().map(|it| it.build(stack, observed)).transpose()?;
    let ruler = stack.ruler.as_ref().zip(loki.ruler.as_ref());
    let has_files = for_ruler.as_ref().map_or(Ok(true), |it| observed.is_in_place(it))?;
    let ruler_can_start = ruler.map(|(it, _)| it.can_start(stack, observed)).transpose()?;
    let ruler_can_start = ruler_can_start.map(|can_start| can_start && has_files);
    let unsettled = workloads::unsettled(&loki, observed)?;
    let authorizers = rbac::Authorizers::of(stack, observed)?;

    // A Pod that started on the old files under the new hash would never be restarted.
    desired.child(config.into_config_map(stack.names));
    desired.child(workloads::account(stack.names.meta("").named(stack.names.stack)));
    desired.next_wave();
    // They guard a Pod from its start, and open the ports that the config above names.
    network::children(stack, egress, desired);
    desired.next_wave();

    workloads::children(stack, &loki, desired);
    gateway.iter().for_each(|gateway| gateway.children(stack, desired));
    stack.ruler.iter().for_each(|ruler| ruler.children(stack, observed, desired));
    for_ruler.iter().for_each(|files| desired.child(files));
    monitoring::children(stack, desired);
    // Pods start without these roles, and need no restart once they are there.
    let without_roles = rbac::children(stack, authorizers, desired);

    let add_those_that = |can_start: bool, desired: &mut Desired| {
        if let Some(gateway) = gateway.as_ref().filter(|it| it.can_start == can_start) {
            desired.child(&gateway.deployment);
        }
        if let Some((_, workload)) = ruler.filter(|_| ruler_can_start == Some(can_start)) {
            desired.stateful_child(workload);
        }
    };
    add_those_that(true, desired);
    desired.next_wave();
    add_those_that(false, desired);
    unsettled.iter().for_each(|set| desired.replace_stuck_pods(set));
    take_over::keep_pods(stack, observed, desired)?;
    Ok(without_roles)
}
