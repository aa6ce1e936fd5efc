//! The ports on which Loki reaches its object store.

use std::collections::BTreeSet;

use http::Uri;
use pintle_sdk::k8s::api::core::v1::{Service, ServicePort};
use pintle_sdk::k8s::api::discovery::v1::{EndpointPort, EndpointSlice};
use pintle_sdk::k8s::apimachinery::pkg::util::intstr::IntOrString;
use pintle_sdk::names::is_dns_label;
use pintle_sdk::prelude::*;

use crate::api::{Provider, text};
use crate::stack::Stack;

const HTTPS: i32 = 443;
/// Where Red Hat's OpenStack serves Swift.
const OPENSHIFT_SWIFT: i32 = 13808;

pub enum StoragePorts {
    /// Sorted. Empty if the spec has no `networkPolicies`.
    Known(Vec<i32>),
    /// Why the store's Service leads to no port yet.
    Unknown(String),
}

pub fn storage_ports(stack: &Stack, observed: &Observed) -> Result<StoragePorts, Halt> {
    if stack.spec.network_policies.is_none() {
        return Ok(StoragePorts::Known(Vec::new()));
    }
    let endpoint = stack.store.needs.endpoint.as_ref();
    let given = endpoint.and_then(Uri::port_u16).map(i32::from);
    let mut ports = match (stack.store.provider, endpoint) {
        (Provider::Swift, _) => {
            let swift = if stack.gates.openshift.enabled { OPENSHIFT_SWIFT } else { HTTPS };
            given.into_iter().chain([swift]).collect()
        }
        (Provider::S3, Some(url)) => match behind_service(url, observed)? {
            Some(StoragePorts::Known(ports)) => ports,
            Some(unknown) => return Ok(unknown),
            None => vec![given.unwrap_or(HTTPS)],
        },
        _ => vec![given.unwrap_or(HTTPS)],
    };
    let proxies = [&stack.proxy.http_proxy, &stack.proxy.https_proxy];
    ports.extend(proxies.into_iter().filter_map(text).filter_map(explicit));
    Ok(StoragePorts::Known(distinct(ports)))
}

/// A policy sees a packet after the Service has been resolved, so it needs the Pods' port.
/// None if the URL names no Service that exists.
fn behind_service(url: &Uri, observed: &Observed) -> Result<Option<StoragePorts>, Halt> {
    #[derive(Default, Deserialize)]
    struct Ports<T> {
        ports: Option<Vec<T>>,
    }
    #[derive(Deserialize)]
    struct Exposed {
        spec: Option<Ports<ServicePort>>,
    }

    let labels: Vec<&str> = url.host().unwrap_or_default().split('.').collect();
    let [name, namespace, "svc", ..] = labels[..] else { return Ok(None) };
    if !is_dns_label(name) || !observed.watches(namespace) {
        return Ok(None);
    }
    let observed = observed.in_namespace(namespace);
    let Some(Exposed { spec }) = observed.fields(&["/spec/ports"]).get_as(Service::KIND, name)?
    else {
        return Ok(None);
    };
    let selector = format!("kubernetes.io/service-name={name}");
    let slices: Vec<Ports<EndpointPort>> =
        observed.fields(&["/ports"]).list_as(EndpointSlice::KIND, &selector)?;
    let served: Vec<EndpointPort> =
        slices.into_iter().flat_map(|slice| slice.ports).flatten().collect();

    let usual = if url.scheme_str() == Some("http") { 80 } else { HTTPS };
    let port = url.port_u16().map_or(usual, i32::from);
    let exposed = spec.and_then(|spec| spec.ports).unwrap_or_default();
    let exposed = exposed.iter().find(|exposed| exposed.port == port);
    let is_target = |served: &&EndpointPort| {
        exposed.is_some_and(|exposed| match &exposed.target_port {
            Some(IntOrString::Int(number)) => served.port == Some(*number),
            // Kubernetes names a slice's port after the Service's, not the container's.
            Some(IntOrString::String(name)) => {
                text(&served.name) == Some(name) || text(&served.name) == text(&exposed.name)
            }
            None => false,
        })
    };
    let found = served
        .iter()
        .find(|served| served.port == Some(port))
        .or_else(|| served.iter().find(is_target));
    Ok(Some(match found.and_then(|served| served.port) {
        Some(port) => StoragePorts::Known(vec![port]),
        None => StoragePorts::Unknown(format!(
            "no EndpointSlice of Service {namespace}/{name} serves the port of the storage Secret's endpoint"
        )),
    }))
}

pub(super) fn explicit(url: &str) -> Option<i32> {
    url.parse::<Uri>().ok()?.port_u16().map(i32::from)
}

pub(super) fn distinct(ports: impl IntoIterator<Item = i32>) -> Vec<i32> {
    ports.into_iter().collect::<BTreeSet<_>>().into_iter().collect()
}
