//! What binds and resizes claims, and what counts the Pods of a disruption budget.

use serde_json::{Value, json};

use super::*;

pub(super) const PROTECTION: &str = "kubernetes.io/pvc-protection";

pub(super) fn claim(turn: &mut Turn, claim: &Value) {
    if !is_terminating(claim) {
        let capacity = &claim["spec"]["resources"]["requests"];
        return turn.report(claim, json!({"phase": "Bound", "capacity": capacity}));
    }
    let mut volumes = turn.beside(claim, "Pod").flat_map(|pod| items(&pod["spec"]["volumes"]));
    let (ours, others): (Vec<_>, Vec<_>) =
        items(&claim["metadata"]["finalizers"]).iter().partition(|it| *it == PROTECTION);
    if !ours.is_empty()
        && !volumes.any(|it| it["persistentVolumeClaim"]["claimName"] == name(claim))
    {
        turn.patch(claim, json!({"metadata": {"finalizers": others}}));
    }
}

pub(super) fn budget(turn: &mut Turn, budget: &Value) {
    let spec = &budget["spec"];
    let pods: Vec<_> =
        turn.beside(budget, "Pod").filter(|pod| selects(&spec["selector"], pod)).collect();
    let workloads =
        ["StatefulSet", "ReplicaSet"].into_iter().flat_map(|kind| turn.beside(budget, kind));
    let has_pods = |workload: &&Value| {
        pods.iter()
            .filter_map(|pod| controller(pod))
            .any(|it| it["uid"] == workload["metadata"]["uid"])
    };
    let expected = match spec["minAvailable"].is_number() {
        true => pods.len(),
        false => workloads.filter(has_pods).map(replicas).sum(),
    };
    let allowance =
        amount(&spec["maxUnavailable"], expected, true).map(|it| expected.saturating_sub(it));
    let desired = allowance.or(amount(&spec["minAvailable"], expected, true)).unwrap_or(0);
    let healthy = pods.iter().filter(|pod| is_ready(pod)).count();
    turn.report(
        budget,
        json!({
            "observedGeneration": budget["metadata"]["generation"], "disruptedPods": null,
            "expectedPods": expected, "desiredHealthy": desired, "currentHealthy": healthy,
            "disruptionsAllowed": if expected == 0 { 0 } else { healthy.saturating_sub(desired) },
        }),
    );
}
