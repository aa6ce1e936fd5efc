//! What an instance has on OpenShift: a Route, a link in the console, CA bundles and an OAuth proxy.

pub mod proxy;
pub mod trust;

use pintle_sdk::build::{meta, non_empty};
use pintle_sdk::names::{cut, label_value};
use pintle_sdk::openshift::{self, ROUTE, Termination};
use pintle_sdk::prelude::*;

use crate::instance::{Instance, manifest};
use crate::{live, services};

pub const CONSOLE_LINK: Kind =
    Kind::new("console.openshift.io/v1", "ConsoleLink", "consolelinks").cluster_scoped();
pub const IMAGE_STREAM: Kind = Kind::new("image.openshift.io/v1", "ImageStream", "imagestreams");
pub const AUTH_DELEGATOR: &str = "system:auth-delegator";

/// Asks for what none of the instance's own Pods needs in order to start.
pub fn add(instance: &Instance, observed: &Observed, desired: &mut Desired) -> Result<(), Halt> {
    for namespace in trust::sidecar_namespaces(instance, observed)? {
        trust::add_bundles(instance, &namespace, desired);
    }
    trust::let_bundles_go(instance, desired);
    let cluster_wide = observed.watched_namespaces().is_empty();
    match proxy::delegation(instance) {
        Some(_) if cluster_wide && !observed.is_trusted(instance.namespace) => desired.warning(
            pintle_sdk::trust::REASON,
            format!(
                "spec.ingress.openshift.delegateUrls: the proxy needs the ClusterRole \
                 {AUTH_DELEGATOR}, and does not get it; {}",
                pintle_sdk::trust::advice(instance.namespace)
            ),
        ),
        Some(binding) if cluster_wide => desired.child(binding),
        Some(_) => desired.warning(
            "NotClusterWide",
            format!(
                "spec.ingress.openshift.delegateUrls: bind the ClusterRole {AUTH_DELEGATOR} to the \
                 proxy's service account yourself, as the host watches only some namespaces"
            ),
        ),
        None => {}
    }
    if !instance.is_exposed() {
        return Ok(());
    }
    let chosen = instance.spec.ingress.hosts.first().map_or("", String::as_str);
    desired.child(route(instance, chosen)?);
    if cluster_wide && observed.availability(CONSOLE_LINK) == Availability::Available {
        let host = match chosen {
            "" => live::field(observed, ROUTE, &route_name(instance), "/spec/host")?,
            chosen => chosen.into(),
        };
        if let Some(host) = non_empty(live::text(&host)) {
            // The former operator's has no owner.
            desired.child_with(console_link(instance, host), Policy::ADOPT);
        }
    }
    Ok(())
}

/// OpenShift's default host starts with `ROUTE-NAMESPACE`, which must be one DNS label.
fn route_name(instance: &Instance) -> String {
    let room = non_empty(62_usize.saturating_sub(instance.namespace.len()));
    let name = cut(instance.name, room.unwrap_or(usize::MAX)).replace('.', "-");
    // A name cannot end in a dash, and the former operator's Routes have this letter in its place.
    name.strip_suffix('-').map(|start| format!("{start}a")).unwrap_or(name)
}

/// With no `host`, OpenShift fills one in.
fn route(instance: &Instance, host: &str) -> Result<Value, Halt> {
    let meta = instance
        .meta(instance.name, "query-route")
        .named(route_name(instance))
        .annotations(&instance.spec.ingress.common.annotations);
    let termination = match (instance.has_oauth_proxy(), services::ui_has_tls(instance)) {
        // Behind a Route, the router trusts only the certificates that OpenShift issues.
        (true, _) if proxy::has_own_certificate(instance)? => Termination::Passthrough,
        (true, _) => Termination::Reencrypt,
        (false, true) => Termination::Passthrough,
        (false, false) => Termination::Edge,
    };
    let (service, port) = (services::query_name(instance), services::ui_port_name(instance));
    Ok(openshift::route(meta, &service, port).host(host).tls(termination).build())
}

fn console_link(instance: &Instance, host: &str) -> Value {
    let Instance { name, namespace, .. } = *instance;
    let meta = meta(format!("jaeger-{namespace}-{name}"))
        .label("app.kubernetes.io/instance", label_value(name))
        .label("app.kubernetes.io/namespace", namespace)
        .label("app.kubernetes.io/managed-by", "jaeger-operator")
        .annotation("consolelink.jaegertracing.io/route", &route_name(instance));
    let spec = json!({
        "text": format!("Jaeger [{name}]"),
        "href": format!("https://{host}{}", services::base_path(instance)),
        "location": "NamespaceDashboard",
        "namespaceDashboard": {"namespaces": [namespace]},
    });
    manifest(CONSOLE_LINK, meta, spec)
}
