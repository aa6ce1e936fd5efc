//! Takes the steps in order, and stops after the first that is not ready.
//!
//! Invariant (the guard): ASO deletes in Azure what it manages, so an object starts at `skip` and
//! is set to `manage` only if the resource is ours, or Azure has said that there is none. An
//! object that this control plane does not control is read, and never written.

use pintle_sdk::merge;
use pintle_sdk::prelude::*;

use crate::api::CLUSTER_NAME;
use crate::api::spec::{Channel, Endpoint};
use crate::aso::{self, CREDENTIAL, Live, NOT_FOUND, POLICY, Step, object_name};
use crate::control_plane::Plane;
use crate::kubeconfig::{Exports, PORT};
use crate::objects::pools::Pool;
use crate::objects::{self, Wanted};
use crate::report::{Problem, Reason, Report};
use crate::{identity, pause, teardown, version};

/// Halts unless every step is ready. Returns the API server's name, if Azure has told it.
pub fn take(
    plane: &Plane,
    pools: &[Pool],
    observed: &Observed,
    desired: &mut Desired,
    report: &mut Report,
) -> Result<Option<String>, Halt> {
    let mut pass = Pass { plane, pools, observed, desired, host: None };
    for step in Step::ALL {
        let mut worst = pass.converge(step)?;
        pass.desired.next_wave();
        if step == Step::Cluster && worst.is_none() {
            worst = pass.learn_from_cluster()?;
        }
        report.set(step.condition(), worst.as_ref());
        if let Some(problem) = worst {
            return Err(Halt::Waiting(problem.message));
        }
    }
    Ok(pass.host)
}

struct Pass<'a> {
    plane: &'a Plane<'a>,
    pools: &'a [Pool],
    observed: &'a Observed<'a>,
    desired: &'a mut Desired,
    host: Option<String>,
}

impl Pass<'_> {
    /// Writes the step's objects, deletes those that left the spec, and returns the worst problem.
    fn converge(&mut self, step: Step) -> Result<Option<Problem>, Halt> {
        let wanted = objects::wanted(step, self.plane);
        let mut worst = None;
        for object in &wanted {
            worst = worst.max(self.write(step, object)?);
        }
        if matches!(step, Step::Endpoints | Step::Member | Step::Extensions) {
            let built =
                step.controlled(self.plane.parent, self.observed, &self.plane.selector())?;
            for live in built.iter().filter(|live| wanted.iter().all(|it| it.name != live.name())) {
                worst = worst.max(match pause::resumption(live) {
                    Some(patch) => self.amend_first(live, patch)?,
                    None => {
                        Some(teardown::delete(live, Reason::Creating, self.observed, self.desired))
                    }
                });
            }
        }
        Ok(worst)
    }

    fn write(&mut self, step: Step, wanted: &Wanted) -> Result<Option<Problem>, Halt> {
        let (plane, kind) = (self.plane, self.plane.kind(step));
        let reference = kind.named(&wanted.name);
        let live = self.observed.get_as::<Live>(kind, &wanted.name)?;
        let live = live.as_ref();
        if let Some(live) = live {
            if !plane.parent.controls(&live.metadata) {
                self.desired.keep(reference);
                return Ok(None);
            }
            if let Some(patch) = pause::resumption(live) {
                return self.amend_first(live, patch);
            }
        }

        let mut object = match wanted.content(plane, self.pools, live, self.observed) {
            Err(Halt::Invalid(fault)) => return Ok(Some(self.failure(fault))),
            content => content?,
        };
        // Whoever wrote the first pools, ASO would go on enforcing them over the pools' own objects.
        const POOLS: &str = "agentPoolProfiles";
        if let Some(live) =
            live.filter(|it| !it.spec[POOLS].is_null() && object["spec"][POOLS].is_null())
        {
            return self.amend_first(live, json!({"spec": {POOLS: null}}));
        }
        let policy = policy(self.is_ours(step, live)?, live);
        // These outrank the user's patches.
        let fixed = json!({
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "metadata": {
                "name": wanted.name,
                "namespace": null,
                "ownerReferences": null,
                "labels": {CLUSTER_NAME: plane.cluster_name},
                "annotations": {POLICY: policy, CREDENTIAL: plane.named(identity::SECRET)},
            },
        });
        merge::patch(&mut object, &fixed);
        self.desired.child(object);
        Ok(Reason::Failed
            .if_refused(&reference, self.observed)
            .or_else(|| self.readiness(&reference, live)))
    }

    /// Whether the resource in Azure belongs to this cluster.
    fn is_ours(&self, step: Step, live: Option<&Live>) -> Result<bool, Halt> {
        let tag = aso::owner_tag(self.plane.cluster_name);
        let is_tagged = |live: &Live| live.status["tags"][&tag] == "owned";
        Ok(match step {
            Step::Groups | Step::Network => live.is_some_and(is_tagged),
            Step::Subnet => {
                let network = self.get(Step::Network, &self.plane.spec.virtual_network.name)?;
                network.as_ref().is_some_and(is_tagged)
            }
            Step::Cluster | Step::Endpoints | Step::Extensions => true,
            Step::Member => false,
        })
    }

    fn readiness(&mut self, object: &ObjectRef, live: Option<&Live>) -> Option<Problem> {
        let ready = live.and_then(Live::ready).unwrap_or(&Value::Null);
        if ready["status"] == "True" {
            return None;
        }
        Some(match ready["reason"].as_str() {
            None | Some("Reconciling") => {
                Reason::Creating.because(format!("ASO is working on {object}"))
            }
            // Every new resource passes through this, so it is worth no Event.
            Some(NOT_FOUND) => Reason::Failed.because(format!("{object} is not in Azure yet")),
            Some(reason) => {
                let message = ready["message"].as_str().unwrap_or("ASO gives no details");
                self.failure(format!("{object}: {reason}: {message}"))
            }
        })
    }

    /// Copies the endpoint, the issuer and the version from a ready ManagedCluster.
    fn learn_from_cluster(&mut self) -> Result<Option<Problem>, Halt> {
        let Plane { parent, spec, .. } = self.plane;
        let status =
            self.get(Step::Cluster, parent.name())?.map(|live| live.status).unwrap_or_default();
        let text =
            |pointer| status.pointer(pointer).and_then(Value::as_str).filter(|it| !it.is_empty());

        let access = &status["apiServerAccessProfile"];
        let is_private = access["enablePrivateCluster"] == true
            && access["enablePrivateClusterPublicFQDN"] != true;
        self.host = text(if is_private { "/privateFQDN" } else { "/fqdn" }).map(str::to_owned);
        let endpoint = self.host.clone().map(|host| Endpoint { host, port: PORT });
        if let Some(endpoint) = endpoint.filter(|it| *it != spec.control_plane_endpoint) {
            self.desired
                .amend(parent.reference(), json!({"spec": {"controlPlaneEndpoint": endpoint}}));
        }

        if let Err(missing) = Exports::read(self.plane, self.observed) {
            return Ok(Some(
                Reason::Failed.because(format!("ASO has exported no kubeconfig: {missing}")),
            ));
        }
        let issuer = text("/oidcIssuerProfile/issuerURL").map(|url| json!({"issuerURL": url}));
        self.desired.status(json!({"oidcIssuerProfile": issuer}));
        if let Some(current) = text("/currentKubernetesVersion") {
            let current = format!("v{}", version::bare(current));
            self.desired.status(json!({"version": current}));
            if matches!(
                spec.upgrade_channel(),
                Some(Channel::Patch | Channel::Stable | Channel::Rapid)
            ) {
                self.desired.status(json!({"autoUpgradeVersion": current}));
            }
        }
        Ok(None)
    }

    /// Changes what apply cannot, and halts: the change brings the call that goes on from here.
    fn amend_first(&mut self, live: &Live, patch: Value) -> Result<Option<Problem>, Halt> {
        let object = live.reference();
        self.desired.amend(object.clone(), patch);
        let refused = Reason::Failed.if_refused(&object, self.observed);
        refused.map(Some).ok_or_else(|| Halt::waiting(format!("{object} is being updated")))
    }

    fn failure(&mut self, message: String) -> Problem {
        self.desired.warning("Failed", &message);
        Reason::Failed.because(message)
    }

    fn get(&self, step: Step, azure_name: &str) -> Result<Option<Live>, Halt> {
        self.observed.get_as(self.plane.kind(step), &object_name(azure_name))
    }
}

/// The guard. Where it does not turn to `manage`, it keeps the live policy, whoever set it.
fn policy(is_ours: bool, live: Option<&Live>) -> Option<&str> {
    let current = live.map_or(Some("skip"), |live| live.annotation(POLICY));
    let ready = live.and_then(Live::ready);
    let is_absent = ready.is_some_and(|it| it["status"] != "True" && it["reason"] == NOT_FOUND);
    if is_ours || current == Some("skip") && is_absent { Some("manage") } else { current }
}
