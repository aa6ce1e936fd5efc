//! Runs Grafana Loki from the `LokiStack` resources of the Loki operator 0.11.
//!
//! `reconcile` gives the order of a pass. A spec and all that it refers to are checked once into a
//! `Stack`, and every child is then a function of that. `zones` has a second controller, on Pods.

mod admission;
mod api;
mod certificates;
mod children;
mod component;
mod config;
mod gateway;
mod inputs;
mod monitoring;
mod network;
mod openshift;
mod rbac;
mod reconcile;
mod rules;
mod schema_record;
mod schemas;
mod settings;
mod sizes;
mod stack;
mod status;
mod storage;
mod syntax;
mod take_over;
mod timeouts;
mod tls;
mod unused;
mod values;
mod workloads;
mod zones;

use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::k8s::api::core::v1::{ConfigMap, Namespace, Node, Secret, Service, ServiceAccount};
use pintle_sdk::k8s::api::discovery::v1::EndpointSlice;
use pintle_sdk::k8s::api::networking::v1::{Ingress, NetworkPolicy};
use pintle_sdk::k8s::api::policy::v1::PodDisruptionBudget;
use pintle_sdk::k8s::api::rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding};
use pintle_sdk::openshift::ROUTE;
use pintle_sdk::prelude::*;
use pintle_sdk::{crd, stateful};

use crate::api::{AlertingRule, LokiStack, Pod, RecordingRule, RulerConfig};
use crate::settings::Settings;

pub fn plugin() -> Plugin {
    let stack = Controller::new("stack", reconcile::stack)
        .guard(reconcile::managed)
        .on_unreadable(reconcile::unreadable)
        .status_despite_refusals();
    Plugin::new("loki", env!("CARGO_PKG_VERSION"))
        .controller(stack)
        .controller(Controller::new("zone", zones::annotate).guest().selector(zones::AWARE))
        .controller(Controller::new("alerting-rule", admission::recheck::<AlertingRule>))
        .controller(Controller::new("recording-rule", admission::recheck::<RecordingRule>))
        .controller(Controller::new("ruler-config", admission::recheck::<RulerConfig>))
        .admit(Access::to::<LokiStack>().amend(), admission::stack)
        .admit(Access::to::<AlertingRule>(), admission::admit::<AlertingRule>)
        .admit(Access::to::<RecordingRule>(), admission::admit::<RecordingRule>)
        .admit(Access::to::<RulerConfig>(), admission::admit::<RulerConfig>)
        .access(children())
        .access(stateful::access())
        .access(inputs())
        .grants(rbac::grants())
        .former_manager("manager")
        .former_operator(take_over::operator())
        .checked_config(Settings::faults)
        .crd(|| {
            crd::of::<LokiStack>()
                .categories(&["logging"])
                .column("Size", "string", ".spec.size")
                .column("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#)
                .tracks_generation()
                .build()
        })
        .crd(|| {
            crd::of::<AlertingRule>()
                .column("Tenant", "string", ".spec.tenantID")
                .tracks_generation()
                .build()
        })
        .crd(|| {
            crd::of::<RecordingRule>()
                .column("Tenant", "string", ".spec.tenantID")
                .tracks_generation()
                .build()
        })
        .crd(|| crd::of::<RulerConfig>().tracks_generation().build())
}

/// No gate narrows these, so that turning one off removes what it brought.
fn children() -> [Access; 15] {
    [
        Access::to::<ConfigMap>().own(),
        Access::to::<Secret>().own(),
        Access::to::<Service>().own(),
        Access::to::<ServiceAccount>().own(),
        Access::to::<Deployment>().own(),
        Access::to::<PodDisruptionBudget>().own(),
        Access::to::<Ingress>().own(),
        Access::to::<NetworkPolicy>().own(),
        Access::to::<Role>().own(),
        Access::to::<RoleBinding>().own(),
        Access::to::<ClusterRole>().own().any_namespace(),
        Access::to::<ClusterRoleBinding>().own().any_namespace(),
        Access::to_kind(monitoring::SERVICE_MONITOR).own(),
        Access::to_kind(monitoring::PROMETHEUS_RULE).own(),
        Access::to_kind(ROUTE).own(),
    ]
}

fn inputs() -> [Access; 11] {
    let anywhere = |access: Access| access.read().any_namespace();
    [
        Access::to::<Pod>().amend(),
        Access::to::<RulerConfig>().read(),
        anywhere(Access::to::<AlertingRule>()),
        anywhere(Access::to::<RecordingRule>()),
        anywhere(Access::to::<Namespace>()),
        anywhere(Access::to::<Node>()),
        // The object store's, and OpenShift's Alertmanagers.
        anywhere(Access::to::<Service>()),
        anywhere(Access::to::<EndpointSlice>()),
        anywhere(Access::to_kind(openshift::DNS)),
        anywhere(Access::to_kind(openshift::PROXY)).when("/featureGates/openshift/clusterProxy"),
        anywhere(Access::to_kind(openshift::API_SERVER))
            .when("/featureGates/openshift/clusterTLSPolicy"),
    ]
}

pintle_sdk::export!(plugin);
