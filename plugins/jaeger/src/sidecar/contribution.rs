//! The fields that an agent brings to a Deployment. Whatever the user sets there wins.

use pintle_sdk::build::non_empty;
use pintle_sdk::k8s::api::core::v1::ConfigMap;
use pintle_sdk::names::label_value;
use pintle_sdk::prelude::*;
use serde_json::Map;

use super::choice::Choice;
use super::{INJECTED, Site, Target};
use crate::agent::{Application, SIDECAR_NAME, Sidecar};
use crate::checks;
use crate::config::{Config, OPERATED_BY};
use crate::instance::Instance;
use crate::live::{self, count, item, items, text};
use crate::reconcile::claim;
use crate::spec::Jaeger;

/// All of a Jaeger that its sidecars depend on.
const AGENT_SETTINGS: &[&str] = &[
    "/metadata/labels/jaegertracing.io~1operated-by",
    "/metadata/annotations/jaegertracing.io~1platform",
    "/spec/agent",
    "/spec/allInOne/options",
    "/spec/collector/options",
    "/spec/strategy",
    "/spec/storage/type",
    "/spec/resources",
    "/spec/volumeMounts",
];

pub(super) fn of(site: &Site, chosen: &Choice, observed: &Observed) -> Result<Value, Halt> {
    let config: Config = observed.config()?;
    let beside_it = observed.in_namespace(&chosen.namespace);
    let jaeger: Jaeger = beside_it.fields(AGENT_SETTINGS).require(&chosen.name)?;
    claim(jaeger.label(OPERATED_BY), &config, observed)?;
    let instance = Instance::unchecked(&jaeger, &config, &beside_it)
        .and_then(|instance| checks::agent(&instance).map(|()| instance))
        .map_err(|fault| Halt::invalid(format!("{}: {fault}", jaeger.reference())))?;

    let target = site.target;
    let ports = site.containers().flat_map(|container| items(&container["ports"]));
    let application = Application {
        name: target.name(),
        namespace: target.namespace(),
        containers: site.containers().map(|container| text(&container["name"])).collect(),
        ports: ports.map(|port| count(&port["containerPort"])).collect(),
        pod_labels: &live::string_map(&site.pod_labels),
    };
    let sidecar = Sidecar::new(&instance, &application);
    // The Pod's own volume of the same name wins.
    let mut volumes = Vec::new();
    for volume in &sidecar.volumes {
        let (wanted, live) = (to_json(volume)?, item(&site.pod["volumes"], &volume.name));
        if live.is_null()
            || !item(&site.our_pod["volumes"], &volume.name).is_null()
            || site.is_inherited() && !site.mounts(&volume.name) && holds(live, &wanted)
        {
            volumes.push(wanted);
        }
    }

    let pull_secrets = sidecar.pull_secrets.iter().map(|it| json!({"name": it.name})).collect();
    let mut containers = application_containers(site, &sidecar, observed)?;
    containers.push(to_json(&sidecar.container)?);
    Ok(json!({
        "apiVersion": Target::KIND.api_version,
        "kind": Target::KIND.kind,
        "metadata": {
            "name": target.name(),
            "labels": {INJECTED: label_value(instance.name)},
            "annotations": non_empty(annotations(site, sidecar.admin_port)),
        },
        "spec": {"template": {"spec": {
            "containers": containers,
            "volumes": in_order_of(&site.pod["volumes"], volumes),
            "imagePullSecrets": in_order_of(&site.pod["imagePullSecrets"], pull_secrets),
        }}},
    }))
}

fn annotations(site: &Site, admin_port: i32) -> Map<String, Value> {
    let mut annotations = Map::new();
    for (key, value) in
        [("prometheus.io/scrape", "true".into()), ("prometheus.io/port", admin_port.to_string())]
    {
        let is_free = |live| site.is_inherited() && live == value;
        if site.target.annotation(key).is_none_or(is_free)
            || !site.our_metadata["annotations"][key].is_null()
        {
            annotations.insert(key.into(), value.into());
        }
    }
    annotations
}

/// Our part of each of the application's containers: the variables that it does not set itself.
fn application_containers(
    site: &Site,
    sidecar: &Sidecar,
    observed: &Observed,
) -> Result<Vec<Value>, Halt> {
    let mut variables = Vec::new();
    for (name, value) in &sidecar.variables {
        if !is_in_config_map(site, name, observed)? {
            variables.push((*name, value));
        }
    }
    // Naming every container before the agent moves it back to the end.
    let last = items(&site.pod["containers"]).last();
    let misplaced =
        !site.agent().is_null() && last.is_some_and(|last| last["name"] != SIDECAR_NAME);

    let part = |container: &Value| {
        let held = item(&site.our_pod["containers"], text(&container["name"]));
        let ours = &held["env"];
        let is_free = |name, value: &String| {
            let live = item(&container["env"], name);
            live.is_null() || site.is_inherited() && live["value"] == *value
        };
        let variable = |&(name, value): &(&'static str, &String)| match item(ours, name) {
            Value::Null if !is_free(name, value) => None,
            // The user has edited the value. Letting go of the name would delete the variable.
            held @ Value::Object(_) if held["value"].is_null() => Some(json!({"name": name})),
            _ => Some(json!({"name": name, "value": value})),
        };
        let env = in_order_of(&container["env"], variables.iter().filter_map(variable).collect());
        // A container that a webhook added has no other manager, so letting go would delete it.
        (misplaced || env.is_some() || !held.is_null())
            .then(|| json!({"name": container["name"], "env": env}))
    };
    Ok(site.containers().filter_map(part).collect())
}

fn is_in_config_map(site: &Site, variable: &str, observed: &Observed) -> Result<bool, Halt> {
    let pointer = format!("/data/{variable}");
    for source in site.containers().flat_map(|container| items(&container["envFrom"])) {
        if let (Some(name), "") = (source["configMapRef"]["name"].as_str(), text(&source["prefix"]))
            && !live::field(observed, ConfigMap::KIND, name, &pointer)?.is_null()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// An apply puts the items that it names in its own order, and any new order restarts the Pods.
fn in_order_of(live: &Value, mut wanted: Vec<Value>) -> Option<Vec<Value>> {
    let place = |new: &Value| items(live).iter().position(|old| old["name"] == new["name"]);
    wanted.sort_by_key(|new| place(new).unwrap_or(usize::MAX));
    non_empty(wanted)
}

/// Whether `live` is `wanted`, but for what the server fills in.
fn holds(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(members) => members.iter().all(|(key, member)| holds(&live[key], member)),
        _ => live == wanted,
    }
}

/// By way of text, which spares the component a second serialiser for all of a Pod's types.
fn to_json(value: &impl Serialize) -> Result<Value, Halt> {
    Ok(serde_json::from_slice(&serde_json::to_vec(value)?)?)
}
