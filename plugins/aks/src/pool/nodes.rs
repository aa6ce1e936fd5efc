//! Tells Cluster API which Nodes are the pool's, by `spec.providerIDList`.
//!
//! Invariant: Cluster API deletes each Node that leaves that list, so it is written only from a
//! whole answer of the cluster itself. It is an amendment, since withdrawing it would empty it.

use std::time::Duration;

use pintle_sdk::conditions::{self, Condition};
use pintle_sdk::prelude::*;

use super::Member;
use crate::aso::Live;
use crate::kubeconfig;
use crate::report::{NODES_LISTED, Reason, Report};

pub const NODE: Kind = Kind::new("v1", "Node", "nodes").cluster_scoped();
const POOL_LABEL: &str = "kubernetes.azure.com/agentpool";

pub fn publish(
    member: &Member,
    agent: &Live,
    observed: &Observed,
    desired: &mut Desired,
    report: &mut Report,
) -> Result<(), Halt> {
    let listed = &member.spec.provider_id_list;
    let last = conditions::find(&member.parent.status.conditions, NODES_LISTED);
    let is_settled = agent.status["count"].as_u64().is_none_or(|it| it == listed.len() as u64)
        && last.is_none_or(Condition::is_true);
    let every = Duration::from_secs(if is_settled { 60 } else { 10 });
    let secret = format!("{}-{}", member.cluster_name, kubeconfig::SECRET);
    let selector =
        format!("{POOL_LABEL}={}", agent.spec["azureName"].as_str().unwrap_or(agent.name()));
    let ids = observed.everywhere().fields(&["/spec/providerID"]);
    let nodes = ids.list_remote(&secret, kubeconfig::KEY, NODE, &selector, every);

    let problem = match nodes.json::<Vec<Value>>()?.map(|nodes| provider_ids(&nodes)) {
        Ok(Ok(ids)) => {
            if ids != *listed {
                desired.amend(member.parent.reference(), json!({"spec": {"providerIDList": ids}}));
            }
            None
        }
        Ok(Err(node)) => {
            Some(Reason::Creating.because(format!("Node {node} has no providerID yet")))
        }
        Err(cause) => {
            let message = format!(
                "spec.providerIDList stays as it is, since the Nodes cannot be listed: {cause}"
            );
            desired.warning("NodesNotListed", &message);
            Some(Reason::Failed.because(message))
        }
    };
    report.set(NODES_LISTED, problem.as_ref());
    Ok(())
}

/// Sorted, or else the name of a Node that has none.
fn provider_ids(nodes: &[Value]) -> Result<Vec<String>, String> {
    let id = |node: &Value| match node["spec"]["providerID"].as_str() {
        None | Some("") => Err(node["metadata"]["name"].as_str().unwrap_or_default().to_owned()),
        Some(id) => Ok(id.to_owned()),
    };
    let mut ids = nodes.iter().map(id).collect::<Result<Vec<_>, _>>()?;
    ids.sort();
    Ok(ids)
}
