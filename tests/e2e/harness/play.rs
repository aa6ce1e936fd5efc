//! What `play: true` does, against Kubernetes' own controllers.
//!
//! Each story runs on a real control plane first. What that comes to after each step is then what a
//! case expects.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pintle_tests::*;

use super::{Ended, run, write};

/// The controllers are taken to be done when nothing has changed for this long.
const QUIET: Duration = Duration::from_millis(1500);
const COUNTS: [&str; 15] = [
    "observedGeneration",
    "replicas",
    "readyReplicas",
    "availableReplicas",
    "updatedReplicas",
    "currentReplicas",
    "unavailableReplicas",
    "active",
    "ready",
    "succeeded",
    "failed",
    "expectedPods",
    "desiredHealthy",
    "currentHealthy",
    "disruptionsAllowed",
];

fn workload(kind: &str, name: &str, image: &str, more: Value) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}});
    let mut spec =
        json!({"replicas": 3, "selector": {"matchLabels": labels}, "template": template});
    json_patch::merge(&mut spec, &more);
    let api_version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn apply(objects: impl IntoIterator<Item = Value>) -> Value {
    json!({"apply": objects.into_iter().collect::<Vec<_>>()})
}

#[test]
fn stateful_sets_come_to_what_the_real_controller_comes_to() {
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claims = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    let sets = |image: &str, replicas: u32| {
        let sets = [
            ("ordered", json!({"volumeClaimTemplates": claims})),
            ("parallel", json!({"podManagementPolicy": "Parallel"})),
            (
                "manual",
                json!({"podManagementPolicy": "Parallel", "updateStrategy": {"type": "OnDelete"}}),
            ),
            ("parted", json!({"updateStrategy": {"rollingUpdate": {"partition": 2}}})),
            (
                "thrifty",
                json!({"volumeClaimTemplates": claims, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}),
            ),
        ];
        apply(sets.map(|(name, mut more)| {
            more["replicas"] = replicas.into();
            workload("StatefulSet", name, image, more)
        }))
    };
    let budget = |name: &str, selector: Value| {
        let spec = json!({"maxUnavailable": 1, "selector": selector});
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec})
    };
    compare(&[
        sets("good:1", 3),
        apply([
            budget("parallel", json!({"matchLabels": {"app": "parallel"}})),
            budget("of-none", Value::Null),
        ]),
        sets("good:2", 3),
        json!({"delete": ["Pod/manual-1", "Pod/parted-0"]}),
        sets("bad:3", 3),
        sets("good:2", 3),
        json!({"delete": ["Pod/ordered-2", "Pod/parted-2", "Pod/thrifty-2"]}),
        sets("good:2", 1),
        sets("bad:4", 1),
        sets("bad:4", 3),
    ]);
}

#[test]
fn deployments_and_jobs_come_to_what_the_real_controllers_come_to() {
    let deployments = |image: &str, replicas: u32| {
        let strategies = [
            ("rolling", json!({})),
            ("recreated", json!({"type": "Recreate"})),
            ("frugal", json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 2}})),
        ];
        apply(strategies.map(|(name, strategy)| {
            workload("Deployment", name, image, json!({"replicas": replicas, "strategy": strategy}))
        }))
    };
    let job = |name: &str, image: &str, completions: u32| {
        let template = json!({"spec": {"restartPolicy": "Never"}});
        workload(
            "Job",
            name,
            image,
            json!({"replicas": null, "selector": null, "backoffLimit": 0, "completions": completions, "template": template}),
        )
    };
    compare(&[
        deployments("good:1", 4),
        deployments("good:2", 4),
        deployments("bad:3", 4),
        deployments("good:2", 4),
        deployments("good:2", 1),
        deployments("bad:4", 1),
        deployments("good:5", 3),
        apply([job("done", "good:1", 2), job("failed", "crashing:1", 1), job("stuck", "bad:1", 1)]),
    ]);
}

fn compare(story: &[Value]) {
    let api = ControlPlane::with_workloads().namespace("play");
    let (mut steps, mut before) = (Vec::new(), BTreeMap::new());
    for step in story {
        items(&step["apply"]).for_each(|object| _ = api.apply(object));
        for (kind, name) in items(&step["delete"]).filter_map(|it| text(it).split_once('/')) {
            api.delete(kind, name);
        }
        // Controllers that are short of CPU can be quiet before they are done, so only a difference
        // that lasts is a failure.
        let deadline = Instant::now() + PATIENCE;
        before = loop {
            let now = settle(&api);
            let mut step = step.clone();
            step["expect"] = expectation(&now, &before);
            steps.push(step);
            let ended = play(&steps);
            if ended.ok {
                break now;
            }
            assert!(Instant::now() < deadline, "{}{}", ended.stdout, ended.stderr);
            steps.pop();
        };
    }
}

fn expectation(now: &BTreeMap<String, Value>, before: &BTreeMap<String, Value>) -> Value {
    let mut objects: BTreeMap<_, _> = before.keys().map(|name| (name, Value::Null)).collect();
    objects.extend(now.iter().map(|(name, it)| (name, gist(it, before.get(name)))));
    // A Pod that the real controller has not made yet must not be there either.
    let unborn = now.keys().filter_map(|it| it.strip_prefix("StatefulSet/"));
    let unborn: Vec<_> =
        unborn.flat_map(|set| (0..3).map(move |it| format!("Pod/{set}-{it}"))).collect();
    unborn.iter().for_each(|name| _ = objects.entry(name).or_default());
    json!({"objects": objects})
}

fn play(steps: &[Value]) -> Ended {
    let mut case = json!({"play": true, "steps": steps});
    case["steps"][0]["pods"] = json!([{"image": "bad:*", "state": "unpullable"}, {"image": "crashing:*", "state": "crashing"}]);
    let folder = Scratch::new().unwrap();
    let case = write(&folder, "case.json", format!("{case:#}"));
    run(pintle().arg("test").arg(plugin("puppet")).arg(case))
}

/// Plays the kubelet until the controllers are done. Returns all whose name is not left to chance.
fn settle(api: &Api) -> BTreeMap<String, Value> {
    let kinds =
        ["StatefulSet", "Deployment", "Job", "PodDisruptionBudget", "PersistentVolumeClaim", "Pod"];
    let (mut seen, mut since) = (BTreeMap::new(), Instant::now());
    eventually("the controllers are done", || {
        let name = |kind, it: &Value| format!("{kind}/{}", text(&it["metadata"]["name"]));
        let all = kinds
            .iter()
            .flat_map(|kind| api.list(kind).into_iter().map(move |it| (name(kind, &it), it)));
        let all: BTreeMap<_, _> = all.collect();
        all.values()
            .filter(|it| it["spec"]["containers"].is_array())
            .for_each(|pod| start(api, pod));
        if all != seen {
            (seen, since) = (all, Instant::now());
        }
        since.elapsed() > QUIET
    });
    seen.retain(|name, it| !name.starts_with("Pod/") || it["spec"]["hostname"].is_string());
    seen
}

fn start(api: &Api, pod: &Value) {
    let (image, ends) =
        (text(&pod["spec"]["containers"][0]["image"]), pod["spec"]["restartPolicy"] == "Never");
    let status = match image.split_once(':') {
        _ if pod["status"]["phase"] != "Pending" => return,
        Some(("bad", _)) => return,
        Some(("crashing", _)) => json!({"phase": "Failed"}),
        _ if ends => json!({"phase": "Succeeded"}),
        _ => json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
    };
    let path = api.path("Pod", text(&pod["metadata"]["name"])).unwrap() + "/status";
    let mut pod = pod.clone();
    json_patch::merge(&mut pod, &json!({"apiVersion": "v1", "kind": "Pod", "status": status}));
    // It may have been replaced meanwhile, and is then seen in the next round.
    api.request("PUT", &path, Some(&pod)).ok();
}

/// What a plugin would go by.
fn gist(object: &Value, before: Option<&Value>) -> Value {
    let (spec, status) = (&object["spec"], &object["status"]);
    if spec["containers"].is_array() {
        let is_new = before.is_none_or(|it| it["metadata"]["uid"] != object["metadata"]["uid"]);
        let metadata = before.map_or(json!({}), |_| json!({"uid": {"$changed": is_new}}));
        let spec = json!({"hostname": spec["hostname"], "containers": [{"image": spec["containers"][0]["image"]}]});
        return json!({"metadata": metadata, "spec": spec, "status": {"phase": status["phase"]}});
    }
    let mut gist: serde_json::Map<_, _> =
        COUNTS.iter().map(|name| (name.to_string(), status[name].clone())).collect();
    if spec["template"].is_object() && status["conditions"].is_array() {
        let conditions = items(&status["conditions"]).map(
            |it| json!({"type": it["type"], "status": it["status"], "reason": reason(it, status)}),
        );
        gist.insert("conditions".into(), conditions.collect());
    }
    json!({"status": gist})
}

/// The real controller leaves any of these reasons on a rollout that is stuck, depending on which of
/// its own writes it saw in time. What is played always gives the first.
fn reason<'a>(condition: &'a Value, status: &Value) -> &'a str {
    const BY_CHANCE: [&str; 4] = [
        "ReplicaSetUpdated",
        "NewReplicaSetCreated",
        "FoundNewReplicaSet",
        "NewReplicaSetAvailable",
    ];
    let (reason, is_stuck) = (text(&condition["reason"]), status["unavailableReplicas"].is_u64());
    if is_stuck && BY_CHANCE.contains(&reason) { BY_CHANCE[0] } else { reason }
}
