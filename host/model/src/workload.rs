//! Whether a workload's Pods are those that its spec asks for.

use serde_json::Value;

use crate::key::Kind;

pub fn is_workload(kind: &Kind) -> bool {
    ["Deployment", "StatefulSet", "DaemonSet"].iter().any(|name| kind.is("apps", name))
}

/// Whether its controller has done all that it will, and every Pod is ready. Pods that are left to
/// a person, by a pause, a partition or `OnDelete`, are not waited for.
pub fn is_rolled_out(workload: &Value) -> bool {
    let (spec, status) = (&workload["spec"], &workload["status"]);
    let count = |value: &Value| value.as_i64().unwrap_or_default();
    let [wanted, present, updated, ready] = match workload["kind"] == "DaemonSet" {
        true => [
            "desiredNumberScheduled",
            "currentNumberScheduled",
            "updatedNumberScheduled",
            "numberReady",
        ]
        .map(|field| count(&status[field])),
        false => [
            &spec["replicas"],
            &status["replicas"],
            &status["updatedReplicas"],
            &status["readyReplicas"],
        ]
        .map(count),
    };
    let strategy = &spec["updateStrategy"];
    let left = match spec["paused"] == true || strategy["type"] == "OnDelete" {
        true => wanted,
        false => count(&strategy["rollingUpdate"]["partition"]),
    };
    count(&status["observedGeneration"]) >= count(&workload["metadata"]["generation"])
        && updated >= wanted - left
        && [present, ready] == [wanted; 2]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_workload_has_rolled_out_when_its_controller_has_nothing_left_to_do() {
        let nodes = json!({"desiredNumberScheduled": 3, "currentNumberScheduled": 3, "updatedNumberScheduled": 3, "numberReady": 2});
        let stale = json!({"updatedReplicas": 1});
        for (patch, expected) in [
            (json!({}), true),
            (json!({"metadata": {"generation": 3}}), false),
            (json!({"status": {"replicas": 3}}), false),
            (json!({"status": {"readyReplicas": 1}}), false),
            (json!({"status": stale}), false),
            (json!({"status": stale, "spec": {"paused": true}}), true),
            (json!({"status": stale, "spec": {"updateStrategy": {"type": "OnDelete"}}}), true),
            (
                json!({"status": stale, "spec": {"updateStrategy": {"rollingUpdate": {"partition": 1}}}}),
                true,
            ),
            (json!({"kind": "DaemonSet", "status": nodes}), false),
        ] {
            let status = json!({"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2});
            let mut workload =
                json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status});
            json_patch::merge(&mut workload, &patch);
            assert_eq!(is_rolled_out(&workload), expected, "{patch}");
        }
    }
}
