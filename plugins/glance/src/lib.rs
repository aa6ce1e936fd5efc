//! The Glance part of an `OpenStackControlPlane`.
//!
//! It runs no Pods. It writes one `Glance` for glance-operator, gives the Services which that
//! operator makes their Certificates and Routes, and feeds their names back into the Glance:
//!
//! ```text
//! control plane + OpenStackVersion -> Glance -> Services -> Certificates -> Routes
//!                                       ^______ Secret names and URLs ________|
//! ```

mod admit;
mod api;
mod certificates;
mod children;
mod config;
mod credential;
mod defaults;
mod endpoints;
mod inherit;
mod own_certificate;
mod peers;
mod reconcile;
mod release;
mod route;
mod status;
mod take_over;
mod validate;

use pintle_sdk::crd;
use pintle_sdk::k8s::api::core::v1::{Secret, Service};
use pintle_sdk::prelude::*;

use crate::api::OpenStackControlPlane;
use crate::peers::*;

pub fn plugin() -> Plugin {
    let controller = Controller::new("glance", reconcile::reconcile).partial();
    Plugin::new("glance", env!("CARGO_PKG_VERSION"))
        .controller(controller.on_unreadable(reconcile::unreadable).reports_readiness())
        .access([
            Access::to::<Glance>().own(),
            Access::to::<KeystoneApplicationCredential>().own(),
            Access::to::<Route>().own(),
            Access::to_kind(CERTIFICATE).own(),
            Access::to::<OpenStackVersion>().read(),
            Access::to::<Secret>().read(),
            Access::to::<Service>().read(),
            Access::to_kind(ISSUER).read(),
            Access::to_kind(TOPOLOGY).read(),
        ])
        // OpenShift asks this of whoever sets a Route's host or certificate.
        .grants([Grant::new(
            &["create", "update"],
            &["route.openshift.io"],
            &["routes/custom-host"],
        )])
        .former_manager("manager")
        .former_operator(take_over::operator())
        .config::<config::Config>()
        .admit(Access::to::<OpenStackControlPlane>().read(), admit::admit)
        .crd(definition)
}

fn definition() -> Value {
    const READY: &str = r#".status.conditions[?(@.type=="OpenStackControlPlaneGlanceReady")]"#;
    crd::of::<OpenStackControlPlane>()
        .short_names(&["osctlplane", "osctlplanes", "oscp", "oscps"])
        .column("Glance", "string", &format!("{READY}.status"))
        .column("Message", "string", &format!("{READY}.message"))
        .tracks_generation()
        .build()
}

pintle_sdk::export!(plugin);
