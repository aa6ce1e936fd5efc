//! The Service: the user's template over a default selector and port.

use pintle_sdk::build::{non_empty, string_map};
use pintle_sdk::k8s::api::core::v1::{Service, ServicePort, ServiceSpec};
use pintle_sdk::k8s::apimachinery::pkg::util::intstr::IntOrString;
use pintle_sdk::prelude::*;

use crate::marks;
use crate::pass::Pass;
use crate::spec::{CONTAINER, ElasticMapsServer, PORT, ServiceTemplate};

pub struct Exposure {
    /// The names and addresses that reach the Service from outside the cluster.
    pub hosts: Vec<String>,
    /// Why the Service cannot be written yet. The Pods do not wait for it.
    pub awaited: Option<Halt>,
}

/// Asks for the Service.
pub fn reconcile(
    pass: Pass,
    listening: Option<i32>,
    desired: &mut Desired,
) -> Result<Exposure, Halt> {
    let fields = ["/spec/clusterIP", "/status/loadBalancer"];
    let live = pass.observed.fields(&fields).get::<Service>(&pass.server.child_name("-http"))?;
    // Settings that cannot be read leave the Pods as they are, and so the way to them.
    let is_held = listening.is_none() && live.is_some();
    let (service, live) =
        (service(pass.server, listening.unwrap_or(PORT)), live.unwrap_or_default());
    let template = &pass.server.spec.http.service.spec;
    // The API server does not refuse this change but overlooks it, so no policy would recreate.
    let must_go = live.spec.as_ref().is_some_and(is_headless) && !is_headless(template);
    let awaited = must_go
        .then(|| Halt::waiting(format!("{} is headless and must go first", live.reference())));
    desired.in_last_wave(|last| match (must_go, is_held) {
        (true, _) => last.remove(service.reference()),
        (_, true) => last.keep(service.reference()),
        _ => last.child_with(service, Policy::RECREATE | Policy::ADOPT),
    });

    let mut hosts = template.external_ips.clone().unwrap_or_default();
    if template.type_.as_deref() == Some("LoadBalancer") {
        let ingress = live.status.and_then(|status| status.load_balancer?.ingress);
        hosts.extend(ingress.into_iter().flatten().flat_map(|at| [at.hostname, at.ip]).flatten());
    }
    hosts.retain(|host| !host.is_empty());
    Ok(Exposure { hosts, awaited })
}

fn service(server: &ElasticMapsServer, listening: i32) -> Service {
    let ServiceTemplate { metadata: own, mut spec } = server.spec.http.service.clone();
    let mut metadata =
        marks::child(server, "-http").labels(own.labels).annotations(own.annotations).build();
    metadata.finalizers = non_empty(own.finalizers);

    let selector = spec.selector.get_or_insert_default();
    // Beside other containers, or on other Pods, a port may well lead to itself.
    let pod = server.spec.pod_template.spec.iter();
    let mut containers =
        pod.flat_map(|pod| pod.containers.iter().chain(pod.init_containers.iter().flatten()));
    let is_alone = selector.is_empty() && containers.all(|container| container.name == CONTAINER);
    if selector.is_empty() {
        *selector = string_map(marks::identity(server));
    }
    let ports = spec.ports.get_or_insert_default();
    if ports.is_empty() {
        let name = Some(server.spec.http.tls.scheme().into());
        ports.push(ServicePort { name, port: PORT, ..ServicePort::default() });
    }
    for port in ports {
        // ECK writes a zero into the spec for a target that was left out.
        port.target_port.take_if(|target| *target == IntOrString::Int(0));
        port.target_port.get_or_insert(IntOrString::Int(if is_alone {
            listening
        } else {
            port.port
        }));
        port.protocol.get_or_insert_with(|| "TCP".into());
    }
    Service { metadata, spec: Some(spec), status: None }
}

fn is_headless(spec: &ServiceSpec) -> bool {
    spec.cluster_ip.iter().chain(spec.cluster_ips.iter().flatten()).any(|address| address == "None")
}
