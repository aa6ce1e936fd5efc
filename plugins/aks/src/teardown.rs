//! Deletion: the steps backwards, each once the one after it has gone.
//!
//! Invariant: only objects that the control plane controls are deleted, and ASO deletes in Azure
//! only what it was told to manage and no neighbour stands in. No input is needed: not a valid
//! spec, a Cluster, an identity or a pool.

use pintle_sdk::prelude::*;

use crate::api::inputs::{self, CLUSTER, Cluster};
use crate::api::{ControlPlane, OLD_FINALIZER};
use crate::aso::{self, DETACH, Live, POLICY, SHARED, Step};
use crate::neighbours::Neighbours;
use crate::report::{Problem, Reason, Report};
use crate::resource_id::{PLACE, ResourceId};
use crate::{identity, pause};

pub fn finalize(
    parent: &ControlPlane,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    let cluster = inputs::owner(&parent.metadata, CLUSTER).map(|name| Cluster::get(observed, name));
    let cluster = cluster.transpose()?.flatten();
    let is_resumed = pause::is_resumed(parent, cluster.as_ref());
    if cluster.unwrap_or_default().pauses(parent) {
        return pause::park(parent, &parent.kinds(), observed, desired);
    }
    if parent.finalizers().iter().any(|finalizer| finalizer == "orphan") {
        return Err(Halt::waiting("the garbage collector is orphaning the children"));
    }
    let mut report = Report::new(&parent.status.conditions, observed);
    let deleted = delete_all(parent, is_resumed, observed, desired, &mut report);
    report.write(desired);
    deleted?;
    identity::release(parent, observed, desired)?;
    if parent.finalizers().iter().any(|finalizer| finalizer == OLD_FINALIZER) {
        let others: Vec<_> = parent.finalizers().iter().filter(|it| *it != OLD_FINALIZER).collect();
        desired.amend(parent.reference(), json!({"metadata": {"finalizers": others}}));
        return Err(Halt::waiting(format!("the finalizer {OLD_FINALIZER} is being taken off")));
    }
    Ok(desired.complete())
}

fn delete_all(
    parent: &ControlPlane,
    is_resumed: bool,
    observed: &Observed,
    desired: &mut Desired,
    report: &mut Report,
) -> Result<(), Halt> {
    let neighbours = Neighbours::read(parent, observed)?.with_clusters(observed)?;
    let fields = [&PLACE[..], &["/metadata/annotations", "/metadata/deletionTimestamp"]].concat();
    for step in Step::ALL.into_iter().rev() {
        let (condition, mut worst) = (step.condition(), None);
        for live in step.controlled(parent, &observed.fields(&fields), "")? {
            let problem = match is_resumed.then(|| resume(&live, observed, desired)).flatten() {
                Some(problem) => problem,
                None => delete(step, &live, &neighbours, observed, desired)?,
            };
            worst = worst.max(Some(problem));
        }
        if let Some(worst) = worst {
            report.set(condition, Some(&worst));
            return Err(Halt::Waiting(worst.message));
        }
        let begun = [Reason::Deleting, Reason::DeletionFailed];
        if is_in_spec(step, parent) || begun.iter().any(|it| report.has_reason(condition, *it)) {
            report.set(condition, Some(&Reason::Deleted.because("its objects have gone")));
        }
    }
    Ok(())
}

/// Takes the next step towards deleting an object, which is a problem until it has gone. Its
/// resource stays in Azure if a neighbour stands in it.
pub fn delete(
    step: Step,
    live: &Live,
    neighbours: &Neighbours,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Problem, Halt> {
    let (object, id) = (live.reference(), ResourceId::of(step, live, observed)?);
    let is_ours = live.deletes() || live.is_spared();
    let staying = neighbours.in_resource(&id).find(|neighbour| !neighbour.is_leaving);
    let wait = |why: String| Ok(Reason::Deleting.because(format!("{object} stays {why}")));

    if !live.is_being_deleted() {
        if let Some(dependent) = dependent(step, live, staying.is_some(), observed)? {
            return wait(format!("until {dependent} has gone, which would be deleted with it"));
        }
        let in_nodes = neighbours.in_node_group().filter(|_| step == Step::Cluster);
        if is_ours
            && staying.is_none()
            && let Some(neighbour) = neighbours.in_resource(&id).chain(in_nodes).next()
        {
            return wait(format!("until {} has gone, which stands in it", neighbour.name));
        }
    }
    match staying {
        Some(_) if live.deletes() => return Ok(set_policy(live, DETACH, observed, desired)),
        None if live.is_spared() && !live.is_being_deleted() => {
            return Ok(set_policy(live, "manage", observed, desired));
        }
        Some(neighbour) if is_ours => {
            let why = format!("{} stands in it", neighbour.name);
            desired.event("LeftInAzure", format!("the resource of {object} stays in Azure: {why}"));
        }
        _ => {}
    }
    Ok(remove(live, observed, desired))
}

/// Gives a parked object its policy back, without which its resource would stay in Azure. The
/// object is deleted only by a later call.
pub fn resume(live: &Live, observed: &Observed, desired: &mut Desired) -> Option<Problem> {
    let patch = pause::resumption(live).filter(|_| !live.is_being_deleted())?;
    desired.amend(live.reference(), patch);
    Some(going(live, observed))
}

/// Deletes an object at the policy that it has.
pub fn remove(live: &Live, observed: &Observed, desired: &mut Desired) -> Problem {
    desired.remove(live.reference());
    going(live, observed)
}

/// The object is deleted only by a later call, which has seen the new policy.
pub fn set_policy(
    live: &Live,
    policy: &str,
    observed: &Observed,
    desired: &mut Desired,
) -> Problem {
    let marks = json!({POLICY: policy, SHARED: (policy == DETACH).then_some("true")});
    desired.amend(live.reference(), aso::annotations(marks));
    going(live, observed)
}

fn going(live: &Live, observed: &Observed) -> Problem {
    let object = live.reference();
    let refused = Reason::DeletionFailed.if_refused(&object, observed);
    refused.unwrap_or_else(|| Reason::Deleting.because(format!("{object} is being deleted")))
}

/// A user's own object that a cluster needs, and that names this one as its owner. ASO makes that
/// an owner reference, so the garbage collector would delete it, and ASO its resource.
fn dependent(
    step: Step,
    live: &Live,
    is_shared: bool,
    observed: &Observed,
) -> Result<Option<ObjectRef>, Halt> {
    for dependent in step.dependents().iter().filter(|it| is_shared || **it == Step::Cluster) {
        let objects = observed.fields(&PLACE).list_as::<Live>(dependent.kind(false), "")?;
        let hangs = |it: &&Live| it.controller().is_none() && it.owner() == Some(live.name());
        if let Some(found) = objects.iter().find(hangs) {
            return Ok(Some(found.reference()));
        }
    }
    Ok(None)
}

fn is_in_spec(step: Step, parent: &ControlPlane) -> bool {
    let first = match step {
        Step::Endpoints => "/virtualNetwork/subnet/privateEndpoints/0",
        Step::Member => "/fleetsMember",
        Step::Extensions => "/extensions/0",
        Step::Groups | Step::Network | Step::Subnet | Step::Cluster | Step::Pool => return true,
    };
    parent.spec.pointer(first).is_some()
}
