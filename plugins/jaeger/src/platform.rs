//! Whether an instance is laid out for OpenShift.
//!
//! Invariant: a new instance follows the cluster, and a running one keeps its platform when Routes
//! come or go. Only its annotation moves it.

use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::openshift::is_detected;
use pintle_sdk::prelude::*;

use crate::live::{items, text};
use crate::openshift::trust;
use crate::spec::Jaeger;

pub const ANNOTATION: &str = "jaegertracing.io/platform";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Kubernetes,
    OpenShift,
}

impl Platform {
    pub fn of(jaeger: &Jaeger, observed: &Observed) -> Result<Self, Halt> {
        if let Some(given) = jaeger.annotation(ANNOTATION) {
            let mut known = [Self::Kubernetes, Self::OpenShift].into_iter();
            return known.find(|it| given.eq_ignore_ascii_case(it.name())).ok_or_else(|| {
                Halt::invalid(format!(
                    "the annotation {ANNOTATION} is {given:?}, and must be kubernetes or openshift"
                ))
            });
        }
        let is_openshift = trust::has_bundles(jaeger.name(), observed)?
            || (is_detected(observed) && !runs_without_bundles(jaeger, observed)?);
        Ok(if is_openshift { Self::OpenShift } else { Self::Kubernetes })
    }

    /// The platform to annotate an instance with, if it has none and the cluster's is now another.
    /// Its children may be deleted, so they must not stay the only sign of it.
    pub fn to_pin(jaeger: &Jaeger, observed: &Observed) -> Result<Option<Self>, Halt> {
        let platform = Self::of(jaeger, observed)?;
        let differs = (platform == Self::OpenShift) != is_detected(observed);
        Ok((differs && jaeger.annotation(ANNOTATION).is_none()).then_some(platform))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Kubernetes => "kubernetes",
            Self::OpenShift => "openshift",
        }
    }
}

/// Whether its all-in-one or collector is there, and mounts nothing where the bundles would be.
fn runs_without_bundles(jaeger: &Jaeger, observed: &Observed) -> Result<bool, Halt> {
    let observed =
        observed.fields(&["/metadata/ownerReferences", "/spec/template/spec/containers"]);
    for name in [jaeger.name().to_owned(), format!("{}-collector", jaeger.name())] {
        let live: Value = observed.get_as(Deployment::KIND, &name)?.unwrap_or_default();
        let is_it =
            |owner: &Value| owner["kind"] == Jaeger::KIND.kind && owner["name"] == jaeger.name();
        if items(&live["metadata"]["ownerReferences"]).iter().any(is_it) {
            let containers = items(&live["spec"]["template"]["spec"]["containers"]).iter();
            let mut mounts = containers.flat_map(|container| items(&container["volumeMounts"]));
            return Ok(!mounts.any(|mount| text(&mount["mountPath"]).starts_with(trust::ROOT)));
        }
    }
    Ok(false)
}
