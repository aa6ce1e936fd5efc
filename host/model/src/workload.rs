//! Which workload a Pod is of, and whether a workload's Pods are those that its spec asks for.

use serde_json::Value;

use crate::entry::Entry;
use crate::json::{self, text};
use crate::key::{Key, Kind, group_of};
use crate::marks::OwnerId;

/// The workload that a Pod names as its controller.
#[derive(Clone, Debug, PartialEq)]
pub struct PodOwner {
    pub key: Key,
    /// None for a Deployment, which its Pods name only through their ReplicaSet.
    uid: Option<String>,
}

impl PodOwner {
    /// None unless it is of one of these kinds.
    pub fn of<'a>(
        key: &Key,
        pod: &Value,
        mut kinds: impl Iterator<Item = &'a Kind> + Clone,
    ) -> Option<Self> {
        let (metadata, namespace) = (&pod["metadata"], key.name.namespace());
        let owner =
            json::items(&metadata["ownerReferences"]).find(|it| it["controller"] == true)?;
        let (group, kind) = (group_of(text(&owner["apiVersion"])), text(&owner["kind"]));
        let name = text(&owner["name"]);
        let hash = metadata["labels"]["pod-template-hash"].as_str();
        // A Deployment names each ReplicaSet after itself and that label, so none need be watched.
        let through = hash.filter(|_| (group, kind) == ("apps", "ReplicaSet")).and_then(|hash| {
            let kind = kinds.clone().find(|it| it.is("apps", "Deployment"))?;
            Some(kind.key(namespace, name.strip_suffix(hash)?.strip_suffix('-')?))
        });
        Some(match through {
            Some(key) => Self { key, uid: None },
            None => Self {
                key: kinds.find(|it| it.is(group, kind))?.key(namespace, name),
                uid: Some(text(&owner["uid"]).into()),
            },
        })
    }

    /// Whether the live object of its name is this workload, and a child of that parent.
    pub fn is_child(&self, live: &Entry, parent: OwnerId) -> bool {
        live.owner() == Some(parent) && self.uid.as_ref().is_none_or(|uid| uid == live.uid())
    }
}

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
