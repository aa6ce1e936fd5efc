//! Pause and resume. ASO knows nothing of Cluster API's pause, so each object is parked at `skip`.
//!
//! Invariant: a move is unblocked only once every object is parked, so that deleting them from
//! the old management cluster deletes nothing in Azure.

use pintle_sdk::prelude::*;

use crate::api::{BLOCK_MOVE, ControlPlane};
use crate::aso::{Live, POLICY, Step};

/// Holds the policy that a parked object had, or empty text if it had none.
const SAVED: &str = "sigs.k8s.io/cluster-api-provider-azure-pre-pause-reconcile-policy";

pub fn park(
    parent: &ControlPlane,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    let marks = observed.fields(&["/metadata/ownerReferences", "/metadata/annotations"]);
    for step in Step::ALL {
        for live in step.controlled(parent, &marks, "")? {
            if live.annotation(SAVED).is_none() {
                let policy = live.annotation(POLICY).unwrap_or_default();
                desired
                    .amend(live.reference(), annotations(json!({SAVED: policy, POLICY: "skip"})));
            }
        }
    }
    if parent.annotation(BLOCK_MOVE).is_some() {
        desired.next_wave();
        desired.amend(parent.reference(), annotations(json!({BLOCK_MOVE: null})));
    }
    Err(Halt::Paused)
}

/// The patch that gives a parked object its policy back. It is an amendment, since after a move
/// another manager owns both annotations.
pub fn resumption(live: &Live) -> Option<Value> {
    let policy = Some(live.annotation(SAVED)?).filter(|policy| !policy.is_empty());
    Some(annotations(json!({SAVED: null, POLICY: policy})))
}

fn annotations(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}
