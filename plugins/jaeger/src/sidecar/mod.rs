//! A guest controller that gives an agent to each Deployment that asks for one.
//!
//! All that comes with an agent is one `contribution`, so the host withdraws it when no instance is
//! chosen any more. What a former operator wrote is not ours to withdraw; `leftovers` amends that.

pub mod admission;
pub mod choice;
mod contribution;
mod leftovers;

use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;
use pintle_sdk::trust;
use serde_json::value::RawValue;

use crate::agent::SIDECAR_NAME;
use crate::live::{item, items};
use crate::spec::Jaeger;

/// The annotation that asks for an agent.
pub const INJECT: &str = "sidecar.jaegertracing.io/inject";
/// The label that names the instance whose agent a Deployment has.
pub const INJECTED: &str = "sidecar.jaegertracing.io/injected";
/// Leaves out the instances' own Deployments.
pub const CANDIDATES: &str = "app!=jaeger";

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

impl Target {
    /// An instance's own Deployments pass the selector if the user changes their `app` label.
    fn belongs_to_an_instance(&self) -> bool {
        let mut owners = self.metadata.owner_references.iter().flatten();
        owners.any(|owner| owner.api_version == Jaeger::KIND.api_version)
    }
}

pub fn reconcile(
    target: &Target,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    if target.belongs_to_an_instance() {
        return Ok(desired.complete());
    }
    let chosen = choice::choose(target, observed)?;
    if chosen.is_none() && choice::is_passed_over(target, observed)? {
        let advice = trust::advice("that Jaeger's namespace");
        let message = format!(
            "{INJECT}: it gets no agent from a Jaeger in another namespace; create one in this, or {advice}"
        );
        desired.warning(trust::REASON, message);
    }
    let injected = target.label(INJECTED);
    if chosen.is_none() && injected.is_none() {
        return Ok(desired.complete());
    }
    let site = &Site::new(target, observed.contributed(&target.reference())?.unwrap_or_default())?;
    match (chosen, injected) {
        (None, Some(instance)) => leftovers::remove(site, instance, desired),
        // An agent with no label is the user's own.
        (Some(chosen), _)
            if injected.is_some() || site.agent().is_null() || site.has_our_agent() =>
        {
            let fields = contribution::of(site, &chosen, observed)?;
            let containers = &fields["spec"]["template"]["spec"]["containers"];
            leftovers::replace(site, item(containers, SIDECAR_NAME), desired);
            desired.contribute(fields);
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
    fn new(target: &'a Target, mut ours: Value) -> Result<Self, Halt> {
        let mut spec: Value = serde_json::from_slice(target.spec.get().as_bytes())?;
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

    /// Whether the agent is yet to become ours. A webhook, ours or a former operator's, leaves what
    /// it adds with no manager, so all that looks as if it came with the agent is claimed with it.
    /// A part that the user manages too is not only ours in the next call, which lets it go.
    fn is_inherited(&self) -> bool {
        !self.agent().is_null() && !self.has_our_agent()
    }

    /// The application's own containers.
    fn containers(&self) -> impl Iterator<Item = &Value> {
        items(&self.pod["containers"]).iter().filter(|container| container["name"] != SIDECAR_NAME)
    }

    /// Whether any container but the agent mounts the volume.
    fn mounts(&self, volume: &str) -> bool {
        let mut users = self.containers().chain(items(&self.pod["initContainers"]));
        users.any(|container| !item(&container["volumeMounts"], volume).is_null())
    }
}
