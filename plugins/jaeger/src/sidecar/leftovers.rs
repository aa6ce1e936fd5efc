//! Clears away the parts of an agent that someone else wrote, such as the former operator.
//!
//! Applying or withdrawing our contribution leaves those in place, so they take an amendment. An
//! agent that is wholly ours never needs one: what else it has was added later, and stays.
//!
//! Invariant: one wanted agent brings at most one amendment. A mutating webhook's additions look
//! just like leftovers and come back with every write, so the amendment notes what it was for.

use pintle_sdk::build::non_empty;
use pintle_sdk::hash;
use pintle_sdk::prelude::*;

use super::{INJECTED, Site};
use crate::live::{items, text};
use crate::openshift::trust;

/// Holds a digest of the parts of the agent that was last put in place of another.
const REPLACED: &str = "sidecar.jaegertracing.io/replaced";

/// Puts `wanted` in place of an agent that has parts which applying `wanted` would not remove.
pub(super) fn replace(site: &Site, wanted: &Value, desired: &mut Desired) {
    let note: String = hash::of(parts(wanted)).chars().take(16).collect();
    if has_leftovers(site, wanted)
        && !is_wholly_ours(site, wanted)
        && site.target.annotation(REPLACED) != Some(&note)
    {
        let containers: Vec<&Value> = site.containers().chain([wanted]).collect();
        let patch = json!({
            "metadata": {"annotations": {REPLACED: note}},
            "spec": {"template": {"spec": {"containers": containers}}},
        });
        desired.amend(site.target.reference(), patch);
    }
}

/// Removes the agent of `instance`, with its label and CA volumes.
pub(super) fn remove(site: &Site, instance: &str, desired: &mut Desired) {
    let label_is_ours = !site.our_metadata["labels"][INJECTED].is_null();
    let is_noted = site.target.annotation(REPLACED).is_some();
    if label_is_ours && !is_noted && site.has_our_agent() && !has_leftovers(site, &Value::Null) {
        return;
    }
    let containers: Vec<&Value> = site.containers().collect();
    let stays = |volume: &&Value| {
        !trust::is_bundle_of(instance, text(&volume["configMap"]["name"]))
            || site.mounts(text(&volume["name"]))
    };
    let volumes: Vec<&Value> = items(&site.pod["volumes"]).iter().filter(stays).collect();
    let patch = json!({
        "metadata": {"labels": {INJECTED: null}, "annotations": {REPLACED: null}},
        "spec": {"template": {"spec": {"containers": containers, "volumes": non_empty(volumes)}}},
    });
    desired.amend(site.target.reference(), patch);
}

fn has_leftovers(site: &Site, wanted: &Value) -> bool {
    let accounted = [parts(wanted), parts(site.our_agent())].concat();
    parts(site.agent()).iter().any(|part| !accounted.contains(part))
}

/// Whether no other manager shares a part of the agent that we want.
fn is_wholly_ours(site: &Site, wanted: &Value) -> bool {
    let (live, ours) = (parts(site.agent()), parts(site.our_agent()));
    let is_shared = |part: &String| live.contains(part) && !ours.contains(part);
    site.has_our_agent() && !parts(wanted).iter().any(is_shared)
}

/// Names each thing in a container that server-side apply keeps or removes as one. It leaves out
/// the fields that the server fills in.
fn parts(container: &Value) -> Vec<String> {
    let mut parts = Vec::new();
    for (list, key) in [("ports", "containerPort"), ("env", "name"), ("volumeMounts", "mountPath")]
    {
        parts.extend(items(&container[list]).iter().map(|item| format!("{list} {}", item[key])));
    }
    for map in ["/resources/limits", "/resources/requests", "/securityContext"] {
        let members = container.pointer(map).and_then(Value::as_object).into_iter().flatten();
        parts.extend(members.map(|(key, _)| format!("{map} {key}")));
    }
    let whole = ["command", "args", "envFrom", "livenessProbe", "readinessProbe"];
    parts.extend(whole.into_iter().filter(|&field| !container[field].is_null()).map(str::to_owned));
    parts
}
