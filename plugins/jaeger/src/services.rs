//! The Services, which follow the labels and the ports that their Pods have.
//!
//! Their names and their own ports do not depend on the strategy or on a flag that moves a
//! listener, so clients keep their addresses. Only a headless one must show the Pods' ports.

use pintle_sdk::build::{Meta, ServiceBuilder, StringMap, non_empty, service};
use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::k8s::api::core::v1::{Service, ServiceSpec};
use pintle_sdk::prelude::*;

use crate::instance::{Instance, or};
use crate::openshift::{proxy, trust};
use crate::ports::{self, COLLECTOR_GRPC, COLLECTOR_HTTP, OTLP_GRPC, OTLP_HTTP, ZIPKIN};
use crate::ports::{Listener, QUERY_GRPC, QUERY_HTTP};
use crate::program::{Program, Role};

/// `deployments` are those of the instance's servers.
pub fn all(instance: &Instance, deployments: &[Deployment]) -> Result<Vec<Service>, Halt> {
    let mut all = Vec::new();
    for (program, deployment) in instance.servers().zip(deployments) {
        let selector = selector(instance, program, deployment);
        let is_selected = |other: &&Deployment| {
            let labels = pod_labels(other);
            other.name() != deployment.name()
                && selector.iter().all(|(key, value)| labels.get(key) == Some(value))
        };
        if let Some(other) = deployments.iter().find(is_selected) {
            return Err(Halt::invalid(format!(
                "spec.labels: no label tells the Pods of {} from those of {}; remove \
                 app.kubernetes.io/component, and delete those Deployments if they exist",
                deployment.name(),
                other.name()
            )));
        }
        let mut services = Vec::new();
        if program.role.receives_spans() {
            services.extend([headless_collector(instance), balanced_collector(instance)]);
        }
        if program.role.serves_ui() {
            services.push(query(instance, program)?);
        }
        if ports::has_agent(program) {
            services.push(agent(instance, program));
        }
        all.extend(services.into_iter().map(|service| service.selector(&selector).build()));
    }
    Ok(all)
}

pub fn query_name(instance: &Instance) -> String {
    instance.dns_name("-query")
}

pub fn headless_name(instance: &Instance) -> String {
    instance.dns_name("-collector-headless")
}

/// The name of the query Service's port for the UI.
pub fn ui_port_name(instance: &Instance) -> &'static str {
    if instance.has_oauth_proxy() || ui_has_tls(instance) { "https-query" } else { "http-query" }
}

/// Whether the query itself serves the UI over TLS.
pub fn ui_has_tls(instance: &Instance) -> bool {
    instance.query().is_some_and(|query| query.flags.is_true("query.http.tls.enabled"))
}

/// Empty if none is set.
pub fn base_path<'a>(instance: &'a Instance) -> &'a str {
    instance.query().map_or("", |query| query.flags.text("query.base-path"))
}

/// The values are the Pods', which the user's labels and an older selector may both have set.
fn selector(instance: &Instance, program: &Program, deployment: &Deployment) -> StringMap {
    let mut selector = match program.role {
        Role::AllInOne => deployment.metadata.labels.clone().unwrap_or_default(),
        role => instance.labels(deployment.name(), role.section()),
    };
    for (key, value) in pod_labels(deployment) {
        selector.entry(key).and_modify(|selected| *selected = value);
    }
    selector
}

fn pod_labels(deployment: &Deployment) -> StringMap {
    let metadata = deployment.spec.as_ref().and_then(|spec| spec.template.metadata.as_ref());
    metadata.and_then(|metadata| metadata.labels.clone()).unwrap_or_default()
}

fn headless_collector(instance: &Instance) -> ServiceBuilder {
    let meta = collector_meta(instance)
        .named(headless_name(instance))
        .annotation("prometheus.io/scrape", "false")
        .annotation(
            "service.beta.openshift.io/serving-cert-secret-name",
            &trust::collector_secret(instance),
        );
    let ports = collector_ports(instance).into_iter();
    ports.fold(service(meta).headless(), |service, (name, _, port)| service.port(name, port, port))
}

fn balanced_collector(instance: &Instance) -> ServiceBuilder {
    let spec = &instance.spec.collector;
    let service = service(collector_meta(instance).annotations(&spec.common.annotations));
    with_ports(service, &collector_ports(instance))
        .with(|service| set_type(service, &spec.service_type))
}

fn collector_meta(instance: &Instance) -> Meta {
    instance.meta(&instance.dns_name("-collector"), "service-collector")
}

/// A name, the port that clients know, and the Pods' port.
type Port = (&'static str, i32, i32);

fn collector_ports(instance: &Instance) -> Vec<Port> {
    let program = instance.collector();
    let listeners = ports::of(program);
    let has_tls = |subject| program.flags.is_true(&format!("collector.{subject}.tls.enabled"));
    // A service mesh takes the protocol from the port's name.
    let port = |listener: Listener, plain, secure, has_tls| {
        let name = if has_tls { secure } else { plain };
        listeners
            .contains(&listener)
            .then(|| (name, listener.standard, listener.port(&program.flags)))
    };
    let all = [
        port(ZIPKIN, "http-zipkin", "https-zipkin", has_tls("zipkin")),
        port(COLLECTOR_GRPC, "grpc-jaeger", "tls-grpc-jaeger", trust::collector_has_tls(instance)),
        port(COLLECTOR_HTTP, "http-c-binary-trft", "https-c-binary-trft", has_tls("http")),
        Some(admin(program, Role::Collector)),
        port(OTLP_GRPC, "grpc-otlp", "tls-grpc-otlp", has_tls("otlp.grpc")),
        port(OTLP_HTTP, "http-otlp", "https-otlp", has_tls("otlp.http")),
    ];
    all.into_iter().flatten().collect()
}

/// Scrapers go by the port's name, and the number follows the flag.
fn admin(program: &Program, role: Role) -> Port {
    let port = |role| ports::admin(role).port(&program.flags);
    ("admin-http", port(role), port(program.role))
}

fn query(instance: &Instance, program: &Program) -> Result<ServiceBuilder, Halt> {
    let spec = &instance.spec.query;
    let mut meta =
        instance.meta(&query_name(instance), "service-query").annotations(&spec.common.annotations);
    let (mut port, mut target) = (QUERY_HTTP.standard, QUERY_HTTP.port(&program.flags));
    if instance.has_oauth_proxy() {
        let secret = proxy::tls_secret(instance);
        meta = meta.annotation("service.alpha.openshift.io/serving-cert-secret-name", &secret);
        (port, target) = (443, proxy::port(instance)?);
    }
    let grpc = if program.flags.is_true("query.grpc.tls.enabled") {
        "tls-grpc-query"
    } else {
        "grpc-query"
    };
    let ports = [
        (ui_port_name(instance), port, target),
        (grpc, QUERY_GRPC.standard, QUERY_GRPC.port(&program.flags)),
        admin(program, Role::Query),
    ];
    Ok(with_ports(service(meta), &ports).with(|service| {
        set_type(service, &spec.service_type);
        if has_node_ports(instance) {
            let ports = service.ports.iter_mut().flatten();
            for (port, fixed) in ports.zip([spec.node_port, spec.grpc_node_port]) {
                port.node_port = non_empty(fixed);
            }
        }
    }))
}

pub fn has_node_ports(instance: &Instance) -> bool {
    ["NodePort", "LoadBalancer"].contains(&instance.spec.query.service_type.as_str())
}

/// For the agent inside an all-in-one that still has one.
fn agent(instance: &Instance, program: &Program) -> ServiceBuilder {
    let meta = instance.meta(&instance.dns_name("-agent"), "service-agent");
    let admin_port = ports::admin(program.role).port(&program.flags);
    let add = |service: ServiceBuilder, listener: Listener| match listener.port(&program.flags) {
        port if listener.is_udp => service.udp_port(listener.name, port, port),
        port => service.port("http-config-rest", port, port),
    };
    let service = ports::AGENT.into_iter().fold(service(meta).headless(), add);
    service.port("admin-http", admin_port, admin_port)
}

/// Where the admin port has taken the number that clients know for another, each has the Pods'.
fn with_ports(service: ServiceBuilder, ports: &[Port]) -> ServiceBuilder {
    let is_shared = |known| ports.iter().filter(|(_, other, _)| *other == known).count() > 1;
    let has_clash = ports.iter().any(|&(_, known, _)| is_shared(known));
    ports.iter().fold(service, |service, &(name, known, target)| {
        service.port(name, if has_clash { target } else { known }, target)
    })
}

fn set_type(service: &mut ServiceSpec, chosen: &str) {
    service.type_ = Some(or(chosen, "ClusterIP").to_owned());
}
