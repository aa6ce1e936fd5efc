//! The Route of a public Service.
//!
//! Invariant: a Route that has TLS never loses it because a certificate is late.

use pintle_sdk::build::meta;
use pintle_sdk::k8s::api::core::v1::Service;
use pintle_sdk::prelude::*;
use pintle_sdk::{merge, openshift, prune};

use crate::api::{ApiOverride, RouteTls, Termination, given};
use crate::certificates::{KeyPair, Request, internal_cas};
use crate::children::Children;
use crate::endpoints::{SERVICE_LABEL, is_public};
use crate::own_certificate::Source;
use crate::peers::{Glance, Route};
use crate::reconcile::Context;

/// Why a Route is not yet fit to be announced, the worse first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Unfinished {
    Faulty(String),
    Waiting(String),
}

impl Unfinished {
    pub fn cause(&self) -> &str {
        let (Self::Faulty(cause) | Self::Waiting(cause)) = self;
        cause
    }

    fn faulty(halt: Halt) -> Self {
        Self::Faulty(halt.to_string())
    }
}

pub fn is_wanted(service: &Service) -> bool {
    let service_type = service.spec.as_ref().and_then(|spec| given(&spec.type_));
    is_public(service)
        && service_type.is_none_or(|service_type| service_type == "ClusterIP")
        && service.annotation("core.openstack.org/ingress_create") == Some("true")
}

/// Asks for the Route and its certificate, and returns its URL once it is finished.
pub fn publish(
    context: &Context,
    service: &Service,
    overrides: &ApiOverride,
    own_pair: Option<KeyPair>,
    children: &mut Children,
) -> Result<String, Unfinished> {
    let name = service.name();
    let live = context.observed.get::<Route>(name).map_err(Unfinished::faulty)?;
    let live = live.as_ref();
    let chosen_host = overrides.route_spec().and_then(|spec| given(&spec.host));
    let spec_host = chosen_host.or_else(|| given(&live?.spec.host));
    let host = spec_host.or_else(|| live?.served_host());
    let host = || host.ok_or_else(|| Unfinished::Waiting(format!("Route {name} has no host")));

    let secure = context.plane.spec.tls.at_ingress();
    let tls = match (Source::of(overrides), own_pair) {
        _ if !secure => Ok(Value::Null),
        (Source::Inline(inline), _) => around_inline(context, inline),
        (_, Some(pair)) => tls(context, &pair),
        (_, None) => host().and_then(|host| {
            let issued = Request::for_route(context, service, host).issue(context, children);
            tls(context, &issued.map_err(Unfinished::faulty)?)
        }),
    };
    if tls.is_err() && live.is_some_and(|live| live.spec.tls.is_some()) {
        children.keep(Route::KIND, name);
    } else {
        let route = route(context, service, overrides, spec_host, tls.as_ref().ok());
        // The Glance names the URL, and speaks TLS or not as the router expects it to.
        let serves = live.is_some_and(|Route { spec: live, .. }| {
            let termination = live.tls.as_ref().and_then(|tls| tls["termination"].as_str());
            given(&live.host) == spec_host
                && termination == route["spec"]["tls"]["termination"].as_str()
        });
        let ask = if serves { Children::update } else { Children::write };
        ask(children, Route::KIND, name, route).map_err(Unfinished::faulty)?;
    }

    if let Some(rejection) = live.and_then(Route::rejection) {
        let cause =
            given(&rejection.message).or(given(&rejection.reason)).unwrap_or("no reason given");
        return Err(Unfinished::Faulty(format!("Route {name} is not admitted: {cause}")));
    }
    tls?;
    Ok(format!("{}://{}", if secure { "https" } else { "http" }, host()?))
}

fn tls(context: &Context, pair: &KeyPair) -> Result<Value, Unfinished> {
    let cas = destination_cas(context)?;
    Ok(json!({
        "termination": if cas.is_some() { "reencrypt" } else { "edge" },
        "insecureEdgeTerminationPolicy": "Redirect",
        "certificate": pair.certificate,
        "key": pair.key,
        "caCertificate": pair.ca,
        "destinationCACertificate": cas,
    }))
}

/// What the user's own `tls` is merged over.
fn around_inline(context: &Context, inline: &RouteTls) -> Result<Value, Unfinished> {
    let lacks_cas = inline.termination == Termination::Reencrypt
        && given(&inline.destination_ca_certificate).is_none();
    let cas = if lacks_cas { destination_cas(context)? } else { None };
    Ok(json!({"insecureEdgeTerminationPolicy": "Redirect", "destinationCACertificate": cas}))
}

/// None if the Service has no TLS.
fn destination_cas(context: &Context) -> Result<Option<String>, Unfinished> {
    let cas = context.plane.spec.tls.at_pods().then(|| internal_cas(&context.observed));
    cas.transpose().map_err(|halt| Unfinished::Waiting(halt.to_string()))
}

fn route(
    context: &Context,
    service: &Service,
    overrides: &ApiOverride,
    host: Option<&str>,
    tls: Option<&Value>,
) -> Value {
    let port = service.annotation("core.openstack.org/ingress_target_port_name");
    let port = port.filter(|port| !port.is_empty()).unwrap_or(service.name());
    let mut route = openshift::route(meta(service.name()), service.name(), port)
        .host(host.unwrap_or_default())
        .with(|spec| spec["tls"] = json!(tls))
        .build();
    if let Some(upper) = overrides.route_spec() {
        let upper = prune::members(json!(upper), |field| field.is_null() || field == "");
        merge::patch(&mut route["spec"], &upper);
    }

    let marks =
        overrides.route.as_ref().and_then(|route| route.metadata.clone()).unwrap_or_default();
    let mut labels = marks.labels.unwrap_or_default();
    labels.entry(SERVICE_LABEL.into()).or_insert_with(|| context.name.into());
    // With the Glance as a second owner, the API can be reached until the Glance has cleaned up.
    let owners = context.live.map(|glance| {
        let Kind { api_version, kind, .. } = Glance::KIND;
        json!([{"apiVersion": api_version, "kind": kind, "name": glance.name(), "uid": glance.metadata.uid}])
    });
    route["metadata"] =
        json!({"labels": labels, "annotations": marks.annotations, "ownerReferences": owners});
    route
}
