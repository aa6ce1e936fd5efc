//! The Deployment and ReplicaSet controllers. A ReplicaSet that is no longer needed is not kept.

use serde_json::{Value, json};

use super::*;

const HASH: &str = "pod-template-hash";

pub(super) fn play(turn: &mut Turn, deployment: &Value) {
    let (spec, wanted) = (&deployment["spec"], replicas(deployment));
    let (hash, sets) = (hash(&spec["template"]), turn.controlled(deployment, "ReplicaSet"));
    let (new, old): (Vec<&Value>, Vec<&Value>) =
        sets.iter().partition(|it| it["metadata"]["labels"][HASH] == hash);
    let pods = |sets: &[&Value]| -> Vec<&Value> {
        sets.iter().flat_map(|it| turn.controlled(it, "Pod")).collect()
    };
    let ready = |sets: &[&Value]| pods(sets).into_iter().filter(|pod| is_ready(pod)).count();
    let asked = |sets: &[&Value]| sets.iter().map(|it| replicas(it)).sum::<usize>();
    let (present, updated, available) = (pods(&sets).len(), pods(&new).len(), ready(&sets));
    let (new_ready, old_ready): (_, Vec<_>) =
        (ready(&new), old.iter().map(|it| ready(&[it])).collect());

    let (rolling, recreates) =
        (&spec["strategy"]["rollingUpdate"], spec["strategy"]["type"] == "Recreate");
    let limit =
        |field: &str, up| amount(&rolling[field], wanted, up).or(amount(&json!("25%"), wanted, up));
    let (surge, unavailable) = match (limit("maxSurge", true), limit("maxUnavailable", false)) {
        _ if recreates => (0, 0),
        (Some(0), Some(0)) => (0, 1),
        (surge, unavailable) => (surge.unwrap_or(0), unavailable.unwrap_or(0)),
    };
    let floor = wanted.saturating_sub(unavailable);
    let is_done = [present, updated, available] == [wanted; 3];
    let was_done = items(&deployment["status"]["conditions"])
        .iter()
        .any(|it| it["reason"] == "NewReplicaSetAvailable");
    let progress = if is_done || (was_done && present == updated && !new.is_empty()) {
        "NewReplicaSetAvailable"
    } else {
        "ReplicaSetUpdated"
    };
    let availability =
        if available >= floor { "MinimumReplicasAvailable" } else { "MinimumReplicasUnavailable" };
    let conditions = [
        turn.condition(deployment, "Available", available >= floor, availability),
        turn.condition(deployment, "Progressing", true, progress),
    ];
    turn.report(deployment, json!({
        "observedGeneration": deployment["metadata"]["generation"], "conditions": conditions,
        "replicas": present, "updatedReplicas": updated, "readyReplicas": available,
        "availableReplicas": available, "unavailableReplicas": asked(&sets).saturating_sub(available),
    }));
    // It acts only on ReplicaSets that have done as they were asked.
    if spec["paused"] == true || present != asked(&sets) {
        return;
    }

    let mut scale = |set: &Value, to: usize| match to {
        _ if to == replicas(set) => {}
        0 if old.contains(&set) => turn.delete(set),
        _ => turn.patch(set, json!({"spec": {"replicas": to}})),
    };
    if recreates && asked(&old) > 0 {
        return old.iter().for_each(|set| scale(set, 0));
    }
    let target = wanted.min(asked(&new) + (wanted + surge).saturating_sub(asked(&sets)));
    let Some(new) = new.first() else {
        return turn.moves.push(Move::Create(replica_set(deployment, &hash, target)));
    };
    if target != replicas(new) {
        return scale(new, target);
    }
    // Pods that are not ready go first, and ready ones only while enough are left.
    let mut room = asked(&sets).saturating_sub(floor + (replicas(new) - new_ready));
    let mut spare = if room > 0 { available.saturating_sub(floor) } else { 0 };
    for (set, ready) in old.iter().zip(old_ready) {
        let (unready, ready) = (room.min(replicas(set) - ready), spare.min(ready));
        (room, spare) = (room - unready, spare - ready);
        scale(set, replicas(set) - unready - ready);
    }
}

pub(super) fn play_replica_set(turn: &mut Turn, set: &Value) {
    let mut pods = turn.controlled(set, "Pod");
    pods.retain(|pod| !is_terminating(pod));
    let ready = pods.iter().filter(|pod| is_ready(pod)).count();
    turn.report(
        set,
        json!({
            "observedGeneration": set["metadata"]["generation"],
            "replicas": pods.len(), "readyReplicas": ready, "availableReplicas": ready,
        }),
    );
    pods.sort_by_key(|pod| !is_ready(pod));
    pods.iter().skip(replicas(set)).for_each(|pod| turn.delete(pod));
    let names = (0..).map(|index| format!("{}-{index}", name(set)));
    let free: Vec<_> = names
        .filter(|free| !turn.beside(set, "Pod").any(|pod| name(pod) == free))
        .take(replicas(set).saturating_sub(pods.len()))
        .collect();
    turn.moves.extend(
        free.iter()
            .map(|name| Move::Create(new_pod(set, &set["spec"]["template"], name, json!({})))),
    );
}

fn replica_set(deployment: &Value, hash: &str, replicas: usize) -> Value {
    let (mut template, mut selector) =
        (deployment["spec"]["template"].clone(), deployment["spec"]["selector"].clone());
    (template["metadata"]["labels"][HASH], selector["matchLabels"][HASH]) =
        (hash.into(), hash.into());
    json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {
            "name": format!("{}-{hash}", name(deployment)), "namespace": deployment["metadata"]["namespace"],
            "labels": template["metadata"]["labels"], "ownerReferences": [reference(deployment)],
        },
        "spec": {"replicas": replicas, "selector": selector, "template": template},
    })
}
