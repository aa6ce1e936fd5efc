//! The StatefulSet controller.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;

const REVISION: &str = "controller-revision-hash";

pub(super) fn play(turn: &mut Turn, set: &Value, revisions: &mut BTreeMap<String, Value>) {
    let (spec, status) = (&set["spec"], &set["status"]);
    let ordinal =
        |pod: &Value| name(pod).strip_prefix(name(set))?.strip_prefix('-')?.parse::<usize>().ok();
    let orphans = turn
        .beside(set, "Pod")
        .filter(|pod| controller(pod).is_none() && selects(&spec["selector"], pod));
    let orphans: Vec<_> = orphans.filter(|pod| ordinal(pod).is_some()).collect();
    if !orphans.is_empty() {
        let adoption = json!({"metadata": {"ownerReferences": [reference(set)]}});
        return orphans.into_iter().for_each(|pod| turn.patch(pod, adoption.clone()));
    }

    let owned = turn.controlled(set, "Pod").into_iter();
    let pods: BTreeMap<usize, &Value> =
        owned.filter_map(|pod| Some((ordinal(pod)?, pod))).collect();
    let update = format!("{}-{}", name(set), hash(&spec["template"]));
    revisions.insert(update.clone(), spec["template"].clone());
    let count = |revision: &str| {
        pods.values().filter(|pod| pod["metadata"]["labels"][REVISION] == revision).count()
    };
    let (wanted, ready) = (replicas(set), pods.values().filter(|pod| is_ready(pod)).count());
    let is_done = [pods.len(), ready, count(&update)] == [wanted; 3];
    let current = status["currentRevision"].as_str().filter(|_| !is_done).unwrap_or(&update);
    turn.report(
        set,
        json!({
            "observedGeneration": set["metadata"]["generation"],
            "replicas": pods.len(), "readyReplicas": ready, "availableReplicas": ready,
            "currentRevision": current, "currentReplicas": count(current),
            "updateRevision": update, "updatedReplicas": count(&update),
        }),
    );
    follow_retention(turn, set, &pods);

    let (strategy, is_ordered) =
        (&spec["updateStrategy"], spec["podManagementPolicy"] != "Parallel");
    let partition = strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0) as usize;
    for index in 0..wanted {
        let name = format!("{}-{index}", name(set));
        if !turn.beside(set, "Pod").any(|pod| super::name(pod) == name) {
            let revision = Some(current)
                .filter(|it| index < partition && revisions.contains_key(*it))
                .unwrap_or(&update);
            create(turn, set, &name, revision, &revisions[revision]);
        }
        // This is why a StatefulSet never replaces a Pod that is not ready.
        if is_ordered && !pods.get(&index).is_some_and(|pod| is_ready(pod)) {
            return;
        }
    }
    for pod in pods.range(wanted..).rev().map(|(_, pod)| pod) {
        let first_unready = pods.values().find(|pod| !is_ready(pod));
        if !is_terminating(pod) && (!is_ordered || is_ready(pod) || first_unready == Some(pod)) {
            turn.delete(pod);
        }
        if is_ordered {
            return;
        }
    }
    for index in (partition..wanted).rev().filter(|_| strategy["type"] != "OnDelete") {
        match pods.get(&index) {
            Some(pod) if pod["metadata"]["labels"][REVISION] != update && !is_terminating(pod) => {
                return turn.delete(pod);
            }
            Some(pod) if is_ready(pod) => {}
            _ => return,
        }
    }
}

/// The claims first, and the Pod unless one of them is on its way out.
fn create(turn: &mut Turn, set: &Value, name: &str, revision: &str, template: &Value) {
    let index = name.rsplit('-').next();
    let labels = json!({REVISION: revision, "statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": index});
    let mut pod = new_pod(set, template, name, labels);
    let mut volumes = items(&pod["spec"]["volumes"]).to_vec();
    for template in items(&set["spec"]["volumeClaimTemplates"]) {
        let claim = format!("{}-{name}", super::name(template));
        match turn.beside(set, "PersistentVolumeClaim").find(|it| super::name(it) == claim) {
            Some(claim) if is_terminating(claim) => return,
            Some(_) => {}
            None => {
                let metadata = json!({
                    "name": claim, "namespace": set["metadata"]["namespace"],
                    "labels": set["spec"]["selector"]["matchLabels"], "finalizers": [support::PROTECTION],
                });
                let mut claim = template.clone();
                json_patch::merge(
                    &mut claim,
                    &json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "status": null}),
                );
                turn.moves.push(Move::Create(claim));
            }
        }
        volumes.retain(|it| it["name"] != super::name(template));
        volumes.push(
            json!({"name": super::name(template), "persistentVolumeClaim": {"claimName": claim}}),
        );
    }
    let volumes = Some(volumes).filter(|it| !it.is_empty());
    let spec = json!({"hostname": name, "subdomain": set["spec"]["serviceName"].as_str().filter(|it| !it.is_empty()), "volumes": volumes});
    json_patch::merge(&mut pod["spec"], &spec);
    turn.moves.push(Move::Create(pod));
}

fn follow_retention(turn: &mut Turn, set: &Value, pods: &BTreeMap<usize, &Value>) {
    let policy = &set["spec"]["persistentVolumeClaimRetentionPolicy"];
    let claims = |index: usize| {
        let templates = items(&set["spec"]["volumeClaimTemplates"]).iter();
        let names: Vec<_> =
            templates.map(|it| format!("{}-{}-{index}", name(it), name(set))).collect();
        turn.beside(set, "PersistentVolumeClaim")
            .filter(move |it| names.iter().any(|known| known == name(it)))
    };
    let found: Vec<_> =
        pods.keys().flat_map(|&index| claims(index).map(move |claim| (index, claim))).collect();
    for (index, claim) in found.into_iter().filter(|(_, claim)| !is_terminating(claim)) {
        if policy["whenScaled"] == "Delete" && index >= replicas(set) {
            // It stays for as long as its Pod does.
            turn.delete(claim);
        } else if policy["whenDeleted"] == "Delete" && controller(claim).is_none() {
            turn.patch(claim, json!({"metadata": {"ownerReferences": [reference(set)]}}));
        }
    }
}
