//! The scheduler and the kubelet: what becomes of each Pod.

use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::name::glob;

/// An entry of a step's `pods`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fate {
    name: Option<String>,
    image: Option<String>,
    /// It does not hold for a Pod that is made later, under the same name or not.
    #[serde(default)]
    existing: bool,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// A Job's Pod succeeds.
    Ready,
    Unready,
    /// A Job's Pod fails.
    Crashing,
    Unpullable,
    Unschedulable,
}

impl Fate {
    /// The last fate that fits counts.
    pub(super) fn state_of(fates: &[Self], pod: &Value, existing: &BTreeSet<String>) -> State {
        let images = || items(&pod["spec"]["containers"]).iter().map(|it| text(&it["image"]));
        let fits = |fate: &&Self| {
            fate.name.as_ref().is_none_or(|it| glob(it, name(pod)))
                && fate.image.as_ref().is_none_or(|it| images().any(|image| glob(it, image)))
                && (!fate.existing || existing.contains(text(&pod["metadata"]["uid"])))
        };
        fates.iter().rfind(fits).map_or(State::Ready, |fate| fate.state)
    }
}

pub(super) fn play(turn: &mut Turn, pod: &Value, state: State) {
    let live = &pod["status"];
    if is_terminating(pod) || matches!(text(&live["phase"]), "Succeeded" | "Failed") {
        return;
    }
    if state == State::Unschedulable && live["podIP"].is_null() {
        let conditions = [turn.condition(pod, "PodScheduled", false, "Unschedulable")];
        return turn.report(pod, json!({"conditions": conditions}));
    }
    let ends = controller(pod).is_some_and(|it| it["kind"] == "Job");
    // A Pod that runs at all is first seen running, and not ready.
    let is_starting = live["phase"] == "Pending" && matches!(state, State::Ready | State::Crashing);
    let old = &live["containerStatuses"][0]["state"];
    let running =
        json!({"running": {"startedAt": old["running"]["startedAt"].as_str().unwrap_or(turn.now)}});
    let (phase, container, restarts) = match state {
        _ if is_starting => ("Running", running, 0),
        State::Ready if ends => {
            ("Succeeded", json!({"terminated": {"exitCode": 0, "reason": "Completed"}}), 0)
        }
        State::Crashing if ends => {
            ("Failed", json!({"terminated": {"exitCode": 1, "reason": "Error"}}), 0)
        }
        State::Ready | State::Unready | State::Unschedulable => ("Running", running, 0),
        State::Crashing => ("Running", json!({"waiting": {"reason": "CrashLoopBackOff"}}), 5),
        State::Unpullable => ("Pending", json!({"waiting": {"reason": "ImagePullBackOff"}}), 0),
    };
    let is_ready = state == State::Ready && !is_starting && !ends;
    let status = |it: &Value| {
        json!({
            "name": it["name"], "image": it["image"], "imageID": "", "ready": is_ready,
            "started": container["running"].is_object(), "restartCount": restarts, "state": container,
        })
    };
    let reason = if is_ready { "" } else { "ContainersNotReady" };
    let conditions = [
        ("PodScheduled", true, ""),
        ("Initialized", true, ""),
        ("ContainersReady", is_ready, reason),
        ("Ready", is_ready, reason),
    ];
    let conditions =
        conditions.map(|(sort, holds, reason)| turn.condition(pod, sort, holds, reason));
    let containers: Vec<_> = items(&pod["spec"]["containers"]).iter().map(status).collect();
    let [.., a, b] = crate::roll(name(pod)).to_be_bytes();
    turn.report(pod, json!({"phase": phase, "podIP": format!("10.244.{a}.{b}"), "conditions": conditions, "containerStatuses": containers}));
}
