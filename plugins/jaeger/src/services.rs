//! The Services. Their names do not depend on the strategy, so clients keep their addresses.

use pintle_sdk::build::{Meta, ServiceBuilder, StringMap, non_empty, service};
use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::k8s::api::core::v1::{Service, ServiceSpec};
use pintle_sdk::prelude::*;

use crate::instance::{Instance, Strategy, or};
use crate::openshift::{proxy, trust};
use crate::options::Flags;

pub const COLLECTOR_ADMIN: i32 = 14269;
pub const QUERY_ADMIN: i32 = 16687;
pub const AGENT_ADMIN: i32 = 14271;

pub fn add(instance: &Instance, deployments: &[Deployment], desired: &mut Desired) {
    let all_in_one = deployments.first().filter(|_| instance.strategy == Strategy::AllInOne);
    let selector = |component: &str| match all_in_one {
        Some(deployment) => merged_labels(deployment),
        None => instance.labels(&instance.named(&format!("-{component}")), component),
    };
    desired.child(headless_collector(instance).selector(selector("collector")).build());
    desired.child(balanced_collector(instance).selector(selector("collector")).build());
    desired.child(query(instance).selector(selector("query")).build());
    if let Some(deployment) = all_in_one {
        desired.child(agent(instance, merged_labels(deployment)));
    }
}

pub fn query_name(instance: &Instance) -> String {
    instance.dns_name("-query")
}

pub fn headless_name(instance: &Instance) -> String {
    instance.dns_name("-collector-headless")
}

/// The name of the query Service's port for the UI.
pub fn ui_port_name(instance: &Instance) -> &'static str {
    if instance.has_oauth_proxy() { "https-query" } else { "http-query" }
}

pub fn otlp_ports(collector: &Flags) -> &'static [(&'static str, i32)] {
    match collector.get("collector.otlp.enabled") {
        None | Some("true") => &[("grpc-otlp", 4317), ("http-otlp", 4318)],
        Some(_) => &[],
    }
}

/// The Deployment's labels, with the values that its Pods have: its selector may hold older ones.
fn merged_labels(deployment: &Deployment) -> StringMap {
    let mut labels = deployment.metadata.labels.clone().unwrap_or_default();
    let selector = deployment.spec.iter().flat_map(|spec| &spec.selector.match_labels);
    for (key, fixed) in selector.flatten() {
        if let Some(value) = labels.get_mut(key) {
            value.clone_from(fixed);
        }
    }
    labels
}

fn headless_collector(instance: &Instance) -> ServiceBuilder {
    let meta = collector_meta(instance)
        .named(headless_name(instance))
        .annotation("prometheus.io/scrape", "false")
        .annotation(
            "service.beta.openshift.io/serving-cert-secret-name",
            &trust::collector_secret(instance),
        );
    collector(instance, meta).headless()
}

fn balanced_collector(instance: &Instance) -> ServiceBuilder {
    let spec = &instance.spec.collector;
    collector(instance, collector_meta(instance).annotations(&spec.common.annotations))
        .with(|service| set_type(service, &spec.service_type))
}

fn collector_meta(instance: &Instance) -> Meta {
    instance.meta(&instance.dns_name("-collector"), "service-collector")
}

fn collector(instance: &Instance, meta: Meta) -> ServiceBuilder {
    let flags = &instance.flags.collector;
    // A service mesh takes the protocol from the port's name.
    let tls = instance.openshift || flags.is_true("collector.grpc.tls.enabled");
    let ports = [
        ("http-zipkin", 9411),
        (if tls { "tls-grpc-jaeger" } else { "grpc-jaeger" }, 14250),
        ("http-c-tchan-trft", 14267),
        ("http-c-binary-trft", 14268),
        ("admin-http", flags.admin_port(COLLECTOR_ADMIN)),
    ];
    let ports = ports.iter().chain(otlp_ports(instance.collector_flags()));
    ports.fold(service(meta), |service, &(name, port)| service.port(name, port, port))
}

fn query(instance: &Instance) -> ServiceBuilder {
    let spec = &instance.spec.query;
    let admin_port = instance.flags.query.admin_port(QUERY_ADMIN);
    let mut meta =
        instance.meta(&query_name(instance), "service-query").annotations(&spec.common.annotations);
    let (mut port, mut target) = (16686, 16686);
    if instance.has_oauth_proxy() {
        let secret = proxy::tls_secret(instance);
        meta = meta.annotation("service.alpha.openshift.io/serving-cert-secret-name", &secret);
        (port, target) = (443, proxy::PORT);
    }
    service(meta)
        .port(ui_port_name(instance), port, target)
        .port("grpc-query", 16685, 16685)
        .port("admin-http", admin_port, admin_port)
        .with(|service| {
            set_type(service, &spec.service_type);
            if ["NodePort", "LoadBalancer"].contains(&spec.service_type.as_str()) {
                let ports = service.ports.iter_mut().flatten();
                for (port, fixed) in ports.zip([spec.node_port, spec.grpc_node_port]) {
                    port.node_port = non_empty(fixed);
                }
            }
        })
}

fn agent(instance: &Instance, selector: StringMap) -> Service {
    let admin_port = instance.flags.agent.admin_port(AGENT_ADMIN);
    service(instance.meta(&instance.dns_name("-agent"), "service-agent"))
        .selector(selector)
        .headless()
        .udp_port("zk-compact-trft", 5775, 5775)
        .port("http-config-rest", 5778, 5778)
        .udp_port("jg-compact-trft", 6831, 6831)
        .udp_port("jg-binary-trft", 6832, 6832)
        .port("admin-http", admin_port, admin_port)
        .build()
}

fn set_type(service: &mut ServiceSpec, chosen: &str) {
    service.type_ = Some(or(chosen, "ClusterIP").to_owned());
}
