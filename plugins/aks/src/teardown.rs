//! Deletion: the steps backwards, each once the one after it has gone.
//!
//! Invariant: only objects that the control plane controls are deleted, and each keeps its
//! policy, so ASO deletes in Azure only what it was told to manage. No input is needed: not a
//! valid spec, a Cluster, an identity or a pool.

use pintle_sdk::prelude::*;

use crate::api::inputs::{self, CLUSTER, Cluster};
use crate::api::{ControlPlane, OLD_FINALIZER};
use crate::aso::{Live, Step};
use crate::report::{Problem, Reason, Report};
use crate::{identity, pause};

pub fn finalize(
    parent: &ControlPlane,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    let cluster = inputs::owner(&parent.metadata, CLUSTER).map(|name| Cluster::get(observed, name));
    if cluster.transpose()?.flatten().unwrap_or_default().pauses(parent) {
        return pause::park(parent, observed, desired);
    }
    if parent.finalizers().iter().any(|finalizer| finalizer == "orphan") {
        return Err(Halt::waiting("the garbage collector is orphaning the children"));
    }
    let mut report = Report::new(parent, observed);
    let deleted = delete_all(parent, observed, desired, &mut report);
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
    observed: &Observed,
    desired: &mut Desired,
    report: &mut Report,
) -> Result<(), Halt> {
    let owners = observed.fields(&["/metadata/ownerReferences"]);
    for step in Step::ALL.into_iter().rev() {
        let (condition, objects) = (step.condition(), step.controlled(parent, &owners, "")?);
        let problems = objects.iter().map(|live| delete(live, Reason::Deleting, observed, desired));
        if let Some(worst) = problems.max() {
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

/// Deletes an object. Until it has gone it is a problem for this reason, or a worse if refused.
pub fn delete(live: &Live, reason: Reason, observed: &Observed, desired: &mut Desired) -> Problem {
    let object = live.reference();
    let refused = Reason::DeletionFailed.if_refused(&object, observed);
    let problem = refused.unwrap_or_else(|| reason.because(format!("{object} is being deleted")));
    desired.remove(object);
    problem
}

fn is_in_spec(step: Step, parent: &ControlPlane) -> bool {
    let first = match step {
        Step::Endpoints => "/virtualNetwork/subnet/privateEndpoints/0",
        Step::Member => "/fleetsMember",
        Step::Extensions => "/extensions/0",
        Step::Groups | Step::Network | Step::Subnet | Step::Cluster => return true,
    };
    parent.spec.pointer(first).is_some()
}
