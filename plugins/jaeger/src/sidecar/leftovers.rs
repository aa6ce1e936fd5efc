//! Clears away the parts of an agent that someone else wrote, such as the former operator.
//!
//! Applying or withdrawing our contribution leaves those in place, so they take an amendment. An
//! agent that is wholly ours never needs one.

use pintle_sdk::build::non_empty;
use pintle_sdk::prelude::*;

use super::{INJECTED, Site};
use crate::live::{items, text};
use crate::openshift::trust;

/// Puts `wanted` in place of an agent that has parts which applying `wanted` would not remove.
pub(super) fn replace(site: &Site, wanted: &Value, desired: &mut Desired) {
    if has_leftovers(site, wanted) {
        let containers: Vec<&Value> = site.containers().chain([wanted]).collect();
        let patch = json!({"spec": {"template": {"spec": {"containers": containers}}}});
        desired.amend(site.target.reference(), patch);
    }
}

/// Removes the agent of `instance`, with its label and CA volumes.
pub(super) fn remove(site: &Site, instance: &str, desired: &mut Desired) {
    let label_is_ours = !site.our_metadata["labels"][INJECTED].is_null();
    if label_is_ours && site.has_our_agent() && !has_leftovers(site, &Value::Null) {
        return;
    }
    let containers: Vec<&Value> = site.containers().collect();
    let stays = |volume: &&Value| {
        !trust::is_bundle_of(instance, text(&volume["configMap"]["name"]))
            || site.mounts(text(&volume["name"]))
    };
    let volumes: Vec<&Value> = items(&site.pod["volumes"]).iter().filter(stays).collect();
    let patch = json!({
        "metadata": {"labels": {INJECTED: null}},
        "spec": {"template": {"spec": {"containers": containers, "volumes": non_empty(volumes)}}},
    });
    desired.amend(site.target.reference(), patch);
}

fn has_leftovers(site: &Site, wanted: &Value) -> bool {
    let accounted = [parts(wanted), parts(site.our_agent())].concat();
    parts(site.agent()).iter().any(|part| !accounted.contains(part))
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
