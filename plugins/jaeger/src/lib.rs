//! Runs the `Jaeger` resources of jaeger-operator 1.65, and gives agents to the Deployments that
//! ask for one.
//!
//! A [`spec`] is resolved once into an `Instance`, with a `Program` for each of its processes.
//! Its `children` are then built, each by the module named for it, and `reconcile` lists them in
//! the order of their gates. The `sidecar` module is a second controller, on other people's
//! Deployments.

mod admission;
mod agent;
mod checks;
mod children;
mod config;
mod files;
mod ingress;
mod instance;
mod live;
mod openshift;
mod options;
mod platform;
mod ports;
mod program;
mod reconcile;
mod release;
mod restarts;
mod sampling;
mod scaling;
mod servers;
mod services;
mod sidecar;
pub mod spec;
mod storage;
mod take_over;
mod upgrade;
mod variables;
mod warnings;
mod workload;

use pintle_sdk::crd;
use pintle_sdk::k8s::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use pintle_sdk::k8s::api::autoscaling::v2::HorizontalPodAutoscaler;
use pintle_sdk::k8s::api::batch::v1::{CronJob, Job};
use pintle_sdk::k8s::api::core::v1::{ConfigMap, Namespace, Secret, Service, ServiceAccount};
use pintle_sdk::k8s::api::networking::v1::{Ingress, IngressClass};
use pintle_sdk::k8s::api::rbac::v1::ClusterRoleBinding;
use pintle_sdk::openshift::ROUTE;
use pintle_sdk::prelude::*;

use crate::openshift::{AUTH_DELEGATOR, CONSOLE_LINK, IMAGE_STREAM};
use crate::sidecar::{CANDIDATES, INJECT, INJECTED};
use crate::spec::Jaeger;
use crate::storage::elasticsearch::ELASTICSEARCH;
use crate::storage::kafka::{KAFKA, KAFKA_USER};

/// The Jaeger release that images default to, and that status reports.
const VERSION: &str = "1.65.0";

pub fn plugin() -> Plugin {
    let delegated = |group, resource| Grant::new(&["create"], group, resource);
    let jaeger = Controller::new("jaeger", reconcile::reconcile)
        .guard(reconcile::ours)
        .on_unreadable(reconcile::unreadable)
        .status_despite_refusals()
        .reports_readiness();
    let sidecar = Controller::new("sidecar", sidecar::reconcile)
        .guest()
        .selector(CANDIDATES)
        .opt_in(&[INJECT, INJECTED]);
    Plugin::new("jaeger", env!("CARGO_PKG_VERSION"))
        .controller(jaeger)
        .controller(sidecar)
        .admit(Access::to::<Jaeger>(), admission::admit)
        .admit(Access::to::<Deployment>().selector(CANDIDATES), sidecar::admission::admit)
        .access(access())
        .grants(
            [
                delegated(&["authentication.k8s.io"], &["tokenreviews"]),
                delegated(&["authorization.k8s.io"], &["subjectaccessreviews"]),
            ]
            .map(|grant| grant.of_cluster_role(AUTH_DELEGATOR)),
        )
        .former_manager("jaeger-operator")
        .former_operator(take_over::operator())
        .config::<config::Config>()
        .crd(definition)
}

fn access() -> [Access; 23] {
    [
        Access::to::<Jaeger>().amend(),
        // An agent may report to an instance in a trusted namespace, and needs its CA bundles beside it.
        Access::to::<Jaeger>().read().any_namespace(),
        Access::to::<Deployment>().read().any_namespace(),
        Access::to::<ConfigMap>().own().any_namespace(),
        Access::to::<Deployment>().own().contribute().amend(),
        Access::to::<Namespace>().read().any_namespace(),
        Access::to::<DaemonSet>().own(),
        Access::to::<HorizontalPodAutoscaler>().own(),
        Access::to::<Service>().own(),
        Access::to::<ServiceAccount>().own(),
        Access::to::<Ingress>().own(),
        Access::to::<IngressClass>().read().any_namespace(),
        Access::to::<Job>().own(),
        Access::to::<CronJob>().own(),
        Access::to_kind(KAFKA).own(),
        Access::to_kind(KAFKA_USER).own(),
        Access::to_kind(ELASTICSEARCH).own(),
        Access::to::<Secret>().own(),
        Access::to::<StatefulSet>().read(),
        Access::to_kind(ROUTE).own(),
        Access::to_kind(CONSOLE_LINK).own().any_namespace(),
        Access::to::<ClusterRoleBinding>().own().any_namespace(),
        Access::to_kind(IMAGE_STREAM).read().any_namespace().when("/oauthProxyImageStream"),
    ]
}

fn definition() -> Value {
    crd::of::<Jaeger>()
        .column("Status", "string", ".status.phase")
        .column("Version", "string", ".status.version")
        .column("Strategy", "string", ".spec.strategy")
        .column("Storage", "string", ".spec.storage.type")
        .tracks_generation()
        .build()
}

pintle_sdk::export!(plugin);
