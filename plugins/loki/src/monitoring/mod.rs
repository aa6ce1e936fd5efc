//! What the Prometheus operator is told: where to scrape, and when to alert.

mod alerts;

use pintle_sdk::build::meta;
use pintle_sdk::prelude::*;

use crate::api::CA_KEY;
use crate::component::Component;
use crate::inputs::Holder;
use crate::stack::Stack;

const API: &str = "monitoring.coreos.com/v1";
pub const SERVICE_MONITOR: Kind = Kind::new(API, "ServiceMonitor", "servicemonitors");
pub const PROMETHEUS_RULE: Kind = Kind::new(API, "PrometheusRule", "prometheusrules");

pub fn children(stack: &Stack, desired: &mut Desired) {
    if stack.gates.service_monitors {
        // One whose component is off finds nothing to scrape.
        Component::all().for_each(|component| desired.child(monitor(stack, component)));
    }
    if stack.gates.loki_stack_alerts {
        desired.child(json!({
            "apiVersion": API,
            "kind": PROMETHEUS_RULE.kind,
            "metadata": meta(stack.names.of("prometheus-rule")).build(),
            "spec": {"groups": alerts::groups(stack.names)},
        }));
    }
}

fn monitor(stack: &Stack, component: Component) -> Value {
    let meta = stack
        .names
        .component(component)
        .named(stack.names.of(&format!("{}-monitor", component.name())));
    let selector = meta.label_selector();
    let mut endpoints = vec![endpoint(stack, component, "metrics")];
    if component == Component::Gateway && stack.spec.in_openshift_mode() {
        endpoints.push(endpoint(stack, component, "opa-metrics"));
    }
    json!({
        "apiVersion": API,
        "kind": SERVICE_MONITOR.kind,
        "metadata": meta.build(),
        "spec": {
            "selector": selector,
            "namespaceSelector": {"matchNames": [stack.names.namespace]},
            "serviceDiscoveryRole": "EndpointSlice",
            "jobLabel": "loki.grafana.com/component",
            "endpoints": endpoints,
        },
    })
}

fn endpoint(stack: &Stack, component: Component, port: &str) -> Value {
    let mut endpoint = json!({"port": port, "path": "/metrics", "scheme": "http"});
    if !stack.gates.service_monitor_tls_endpoints {
        return endpoint;
    }
    let (names, service) = (stack.names, stack.names.http(component));
    let mut tls = json!({"serverName": names.host(&service)});
    if component == Component::Gateway {
        let own = stack.spec.tenants.as_ref().and_then(|tenants| tenants.tls());
        match own.map(|own| &own.ca) {
            Some(Some(ca)) => tls["ca"] = entry(ca.holder(), &ca.key),
            // The bundle then has OpenShift's CA, so the system's must vouch for the user's certificate.
            Some(None) if stack.gates.openshift.enabled => {}
            _ => tls["ca"] = entry(Holder::ConfigMap(&names.gateway_ca_bundle()), CA_KEY),
        }
        let token = json!({"name": names.gateway_token(), "key": "token"});
        endpoint["authorization"] = json!({"type": "Bearer", "credentials": token});
    } else {
        tls["ca"] = entry(Holder::ConfigMap(&names.ca_bundle()), CA_KEY);
        tls["cert"] = entry(Holder::Secret(&service), "tls.crt");
        tls["keySecret"] = json!({"name": service, "key": "tls.key"});
    }
    endpoint["scheme"] = "https".into();
    endpoint["tlsConfig"] = tls;
    endpoint
}

fn entry(holder: Holder, key: &str) -> Value {
    match holder {
        Holder::ConfigMap(name) => json!({"configMap": {"name": name, "key": key}}),
        Holder::Secret(name) => json!({"secret": {"name": name, "key": key}}),
    }
}
