//! The server's status, and the Events that mark its changes.

use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::k8s::api::core::v1::Pod;
use pintle_sdk::prelude::*;
use pintle_sdk::selector;
use semver::Version;

use crate::association::Association;
use crate::deployment::Live;
use crate::marks;
use crate::pass::Pass;
use crate::spec::Status;

pub fn follow_association(association: &Association, status: &mut Status, desired: &mut Desired) {
    let before = status.association_status.take();
    let Some(now) = association.status() else { return };
    if before.as_deref() != Some(now) {
        desired.event("AssociationStatusChange", format!("the association is now {now}"));
    }
    status.association_status = Some(now.into());
}

/// Takes the counts and health from the Deployment, and the version from the Pods.
pub fn follow_workload(
    pass: Pass,
    live: Option<&Live>,
    status: &mut Status,
    desired: &mut Desired,
) -> Result<(), Halt> {
    let observed = live.map(|live| live.status.clone()).unwrap_or_default();
    let mut conditions = observed.conditions.iter().flatten();
    let available =
        conditions.any(|condition| condition.type_ == "Available" && condition.status == "True");
    if !available && status.health.as_deref() == Some("green") {
        desired.warning("Unhealthy", "the Deployment is no longer available");
    }
    // Old Pods keep it available while a new image fails.
    let name = pass.server.child_name("");
    match available && pass.observed.is_rolled_out(Deployment::KIND, &name)? {
        true => desired.healthy(true),
        false => desired.unhealthy(format!("Deployment {name} has not rolled out")),
    }
    status.health = Some(if available { "green" } else { "red" }.into());
    status.count = observed.replicas.unwrap_or_default();
    status.available_nodes = observed.available_replicas.filter(|&count| count != 0);
    if let Some(live) = live {
        status.selector = Some(selector::to_string(&live.spec.selector)?);
    }
    if let Some(version) = lowest_version(pass)? {
        status.version = Some(version.to_string());
    }
    Ok(())
}

/// None if there is no Pod, or one whose version cannot be read.
fn lowest_version(Pass { server, observed, .. }: Pass) -> Result<Option<Version>, Halt> {
    let selector = selector::from_labels([(marks::NAME, server.name())]);
    let pods: Vec<Value> = observed.fields(&["/metadata/labels"]).list_as(Pod::KIND, &selector)?;
    let versions = pods
        .iter()
        .map(|pod| Version::parse(pod["metadata"]["labels"][marks::VERSION].as_str()?).ok());
    Ok(versions.collect::<Option<Vec<_>>>().and_then(|versions| versions.into_iter().min()))
}
