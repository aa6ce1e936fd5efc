//! A guest controller that gives an agent to each Deployment that asks for one.
//!
//! All that comes with an agent is one contribution, so the host withdraws it when no instance is
//! chosen any more. What a former operator wrote is not ours to withdraw; `leftovers` amends that.

pub mod choice;
mod leftovers;

use pintle_sdk::build::non_empty;
use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::k8s::api::core::v1::ConfigMap;
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::names::label_value;
use pintle_sdk::prelude::*;
use serde_json::Map;
use serde_json::value::RawValue;

use crate::agent::{Application, SIDECAR_NAME, Sidecar};
use crate::config::{Config, OPERATED_BY};
use crate::instance::Instance;
use crate::live::{self, count, item, items, text};
use crate::reconcile::claim;
use crate::spec::Jaeger;

/// The annotation that asks for an agent.
pub const INJECT: &str = "sidecar.jaegertracing.io/inject";
/// The label that names the instance whose agent a Deployment has.
pub const INJECTED: &str = "sidecar.jaegertracing.io/injected";

/// All of a Jaeger that its sidecars depend on.
const AGENT_SETTINGS: &[&str] = &[
    "/metadata/labels/jaegertracing.io~1operated-by",
    "/spec/agent",
    "/spec/resources",
    "/spec/volumeMounts",
];

/// Anyone's Deployment. Most want no agent, so the spec is parsed only for those that do.
#[derive(Deserialize)]
pub struct Target {
    metadata: ObjectMeta,
    spec: Box<RawValue>,
}

impl Resource for Target {
    const KIND: Kind = Deployment::KIND;

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }
}

pub fn reconcile(
    target: &Target,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    // An instance's own Deployments pass the selector if the user changes their `app` label.
    let mut owners = target.metadata.owner_references.iter().flatten();
    if owners.any(|owner| owner.api_version == Jaeger::KIND.api_version) {
        return Ok(desired.complete());
    }
    let chosen = choice::choose(target, observed)?;
    let injected = target.label(INJECTED);
    if chosen.is_none() && injected.is_none() {
        return Ok(desired.complete());
    }
    let site = &Site::read(target, observed)?;
    match (chosen, injected) {
        (None, Some(instance)) => leftovers::remove(site, instance, desired),
        // An agent with no label is the user's own.
        (Some(chosen), _)
            if injected.is_some() || site.agent().is_null() || site.has_our_agent() =>
        {
            inject(site, &chosen, observed, desired)?;
        }
        _ => {}
    }
    Ok(desired.complete())
}

/// A Deployment as it is, and the part of it that only we hold.
struct Site<'a> {
    target: &'a Target,
    pod: Value,
    pod_labels: Value,
    our_pod: Value,
    our_metadata: Value,
}

impl<'a> Site<'a> {
    fn read(target: &'a Target, observed: &Observed) -> Result<Self, Halt> {
        let mut spec: Value = serde_json::from_slice(target.spec.get().as_bytes())?;
        let mut ours: Value = observed.contributed(&target.reference())?.unwrap_or_default();
        let take = |from: &mut Value, pointer| from.pointer_mut(pointer).map(Value::take).into();
        Ok(Self {
            target,
            pod: take(&mut spec, "/template/spec"),
            pod_labels: take(&mut spec, "/template/metadata/labels"),
            our_pod: take(&mut ours, "/spec/template/spec"),
            our_metadata: take(&mut ours, "/metadata"),
        })
    }

    fn agent(&self) -> &Value {
        item(&self.pod["containers"], SIDECAR_NAME)
    }

    fn our_agent(&self) -> &Value {
        item(&self.our_pod["containers"], SIDECAR_NAME)
    }

    fn has_our_agent(&self) -> bool {
        !self.our_agent()["image"].is_null()
    }

    /// The application's own containers.
    fn containers(&self) -> impl Iterator<Item = &Value> {
        items(&self.pod["containers"]).iter().filter(|container| container["name"] != SIDECAR_NAME)
    }
}

fn inject(
    site: &Site,
    chosen: &choice::Choice,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<(), Halt> {
    let config: Config = observed.config()?;
    let beside_it = observed.in_namespace(&chosen.namespace);
    let jaeger: Jaeger = beside_it.fields(AGENT_SETTINGS).require(&chosen.name)?;
    claim(jaeger.label(OPERATED_BY), &config, observed)?;
    let instance = Instance::resolve(&jaeger, &config, &beside_it)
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
    let mut sidecar = Sidecar::new(&instance, &application);
    // The Pod's own volume of the same name wins.
    sidecar.volumes.retain(|volume| {
        item(&site.pod["volumes"], &volume.name).is_null()
            || !item(&site.our_pod["volumes"], &volume.name).is_null()
    });

    let agent = to_json(&sidecar.container)?;
    leftovers::replace(site, &agent, desired);
    let mut containers = application_containers(site, &sidecar, observed)?;
    containers.push(agent);
    desired.contribute(json!({
        "apiVersion": Target::KIND.api_version,
        "kind": Target::KIND.kind,
        "metadata": {
            "name": target.name(),
            "labels": {INJECTED: label_value(instance.name)},
            "annotations": non_empty(annotations(site, sidecar.admin_port)),
        },
        "spec": {"template": {"spec": {
            "containers": containers,
            "volumes": to_json(&non_empty(sidecar.volumes))?,
            "imagePullSecrets": non_empty(sidecar.pull_secrets),
        }}},
    }));
    Ok(())
}

fn annotations(site: &Site, admin_port: i32) -> Map<String, Value> {
    let mut annotations = Map::new();
    for (key, value) in
        [("prometheus.io/scrape", "true".into()), ("prometheus.io/port", admin_port.to_string())]
    {
        if site.target.annotation(key).is_none() || !site.our_metadata["annotations"][key].is_null()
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
        let ours = &item(&site.our_pod["containers"], text(&container["name"]))["env"];
        let variable = |&(name, value): &(&str, &String)| match item(ours, name) {
            Value::Null if !item(&container["env"], name).is_null() => None,
            // The user has edited the value. Letting go of the name would delete the variable.
            held @ Value::Object(_) if held["value"].is_null() => Some(json!({"name": name})),
            _ => Some(json!({"name": name, "value": value})),
        };
        let env = non_empty(variables.iter().filter_map(variable).collect::<Vec<_>>());
        (misplaced || env.is_some()).then(|| json!({"name": container["name"], "env": env}))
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

/// By way of text, which spares the component a second serialiser for all of a Pod's types.
fn to_json(value: &impl Serialize) -> Result<Value, Halt> {
    Ok(serde_json::from_slice(&serde_json::to_vec(value)?)?)
}
