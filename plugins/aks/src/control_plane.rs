//! One pass over a control plane: its inputs, its marks, the steps, and then its kubeconfig.
//!
//! Invariant: no ASO object is written before the control plane has its finalizer and blocks a
//! move, and nothing at all for a spec that admission would refuse.

use pintle_sdk::prelude::*;

use crate::aliases::Aliases;
use crate::api::inputs::Cluster;
use crate::api::spec::Spec;
use crate::api::{BLOCK_MOVE, ControlPlane, FINALIZER, OLD_FINALIZER, members_of};
use crate::aso::{Step, object_name};
use crate::defaults::{self, Ranges};
use crate::objects::pools::FirstPool;
use crate::report::Report;
use crate::site::Site;
use crate::{admission, identity, kubeconfig, pause, renames, steps};

/// A control plane whose spec has its defaults and has passed every check.
pub struct Plane<'a> {
    pub parent: &'a ControlPlane,
    pub spec: Spec,
    pub cluster_name: &'a str,
    pub cluster: Cluster,
    pub site: Site,
    pub aliases: Aliases,
}

pub fn reconcile(
    parent: &ControlPlane,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    let (cluster_name, cluster) = Cluster::owning(&parent.metadata, observed)?;
    if cluster.pauses(parent) {
        return pause::park(parent, &parent.kinds(), observed, desired);
    }
    let Some(identity) = identity::reference(parent) else {
        let fix = "spec.identityRef.name must name an AzureClusterIdentity";
        desired.warning("AzureClusterIdentity", fix);
        return Err(Halt::waiting(fix));
    };
    let plane = Plane::resolve(parent, cluster_name, cluster, observed)?;
    if let Some(caution) = admission::caution(&plane.spec) {
        desired.warning("AzureEnvironment", caution);
    }
    let credentials = identity::Credentials::read(identity, observed)?;

    let mut report = Report::new(&parent.status.conditions, observed);
    let built = credentials
        .hand_over(&plane, observed, desired, &mut report)
        .and_then(|()| build(&plane, observed, desired, &mut report));
    report.write(desired);
    built
}

fn build(
    plane: &Plane,
    observed: &Observed,
    desired: &mut Desired,
    report: &mut Report,
) -> Result<Complete, Halt> {
    let pools = FirstPool::list(plane, observed)?;
    mark(plane.parent, desired)?;
    let host = steps::take(plane, &pools, observed, desired, report)?;
    kubeconfig::publish(plane, host.as_deref(), observed, desired)?;
    if let Some(refusal) = observed.refusals().first() {
        return Err(Halt::waiting(format!("{}: {}", refusal.object, refusal.message)));
    }
    desired.status(json!({"ready": true, "initialized": true, "version": plane.spec.version}));
    Ok(desired.complete())
}

/// Halts until the control plane blocks a move and has only the current finalizer.
fn mark(parent: &ControlPlane, desired: &mut Desired) -> Result<(), Halt> {
    let mut finalizers: Vec<&str> = parent.finalizers().iter().map(String::as_str).collect();
    let mut metadata = json!({"annotations": {BLOCK_MOVE: "true"}});
    if finalizers.contains(&OLD_FINALIZER) {
        finalizers.retain(|finalizer| ![OLD_FINALIZER, FINALIZER].contains(finalizer));
        finalizers.push(FINALIZER);
        metadata["finalizers"] = json!(finalizers);
    } else if parent.annotation(BLOCK_MOVE).is_some() {
        return Ok(());
    }
    desired.amend(parent.reference(), json!({"metadata": metadata}));
    Err(Halt::waiting("the control plane does not block a move yet"))
}

impl<'a> Plane<'a> {
    fn resolve(
        parent: &'a ControlPlane,
        cluster_name: &'a str,
        cluster: Cluster,
        observed: &Observed,
    ) -> Result<Self, Halt> {
        let spec = parent.typed_spec()?;
        let subnets = Step::Subnet.controlled(parent, observed, &members_of(cluster_name))?;
        let subnet = subnets.first().and_then(|subnet| subnet.spec["addressPrefix"].as_str());
        let ranges = Ranges::choose(&spec, subnet);
        let spec = defaults::fill(spec, parent.name(), cluster_name, ranges);

        let mut faults = admission::faults(parent, &spec, observed)?;
        faults.extend(admission::unsupported(&spec));
        let (site, aliases) = (Site::of(parent), Aliases::default());
        let mut plane = Self { parent, spec, cluster_name, cluster, site, aliases };
        if faults.is_empty() {
            plane.aliases = Aliases::choose(&plane, observed)?;
            faults = renames::faults(&plane, observed)?;
        }
        if faults.is_empty() { Ok(plane) } else { Err(Halt::Invalid(faults.join("; "))) }
    }

    pub fn kind(&self, step: Step) -> Kind {
        step.kind(self.spec.enable_preview_features)
    }

    /// The name of the object for the step's resource of this name.
    pub fn object_name(&self, step: Step, azure_name: &str) -> String {
        self.aliases.of(step, object_name(azure_name))
    }

    /// Selects the Cluster's objects.
    pub fn selector(&self) -> String {
        members_of(self.cluster_name)
    }

    /// Secrets and ConfigMaps are named after the Cluster.
    pub fn named(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.cluster_name)
    }
}
