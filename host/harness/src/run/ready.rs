//! The status that an object's own controller gives it once all is well.

use serde_json::{Value, json};

use crate::kind::Kind;
use crate::object::items;

/// A merge patch for the status of `object`.
pub fn status(kind: &Kind, object: &Value, now: &str) -> Value {
    let (spec, generation) = (&object["spec"], &object["metadata"]["generation"]);
    let condition = |r#type: &str, reason: &str| json!({"type": r#type, "status": "True", "reason": reason, "message": "", "lastTransitionTime": now});
    let count = spec["replicas"].as_u64().unwrap_or(1);
    let mut workload = json!({
        "observedGeneration": generation,
        "replicas": count, "readyReplicas": count, "availableReplicas": count, "updatedReplicas": count,
    });
    match kind.resource().as_str() {
        "deployments.apps" => {
            workload["unavailableReplicas"] = Value::Null;
            workload["conditions"] = json!([
                condition("Available", "MinimumReplicasAvailable"),
                condition("Progressing", "NewReplicaSetAvailable"),
            ]);
            workload
        }
        "statefulsets.apps" => {
            workload["currentReplicas"] = count.into();
            workload["currentRevision"] = format!("revision-{generation}").into();
            workload["updateRevision"] = workload["currentRevision"].clone();
            workload
        }
        "daemonsets.apps" => json!({
            "observedGeneration": generation, "numberMisscheduled": 0, "numberUnavailable": null,
            "desiredNumberScheduled": 1, "currentNumberScheduled": 1, "updatedNumberScheduled": 1,
            "numberReady": 1, "numberAvailable": 1,
        }),
        "jobs.batch" => json!({
            "startTime": now, "completionTime": now, "succeeded": spec["completions"].as_u64().unwrap_or(1),
            "conditions": [condition("SuccessCriteriaMet", "CompletionsReached"), condition("Complete", "CompletionsReached")],
        }),
        "pods" => {
            let running = |container: &Value| {
                json!({
                    "name": container["name"], "image": container["image"], "imageID": "", "ready": true,
                    "started": true, "restartCount": 0, "state": {"running": {"startedAt": now}},
                })
            };
            let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
                .map(|it| condition(it, ""));
            let containers: Value = items(&spec["containers"]).iter().map(running).collect();
            json!({"phase": "Running", "conditions": conditions, "containerStatuses": containers})
        }
        _ => {
            let mut ready = condition("Ready", "Ready");
            ready["observedGeneration"] = generation.clone();
            let others =
                items(&object["status"]["conditions"]).iter().filter(|it| it["type"] != "Ready");
            let conditions: Value = others.cloned().chain([ready]).collect();
            json!({"observedGeneration": generation, "conditions": conditions})
        }
    }
}
