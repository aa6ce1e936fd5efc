//! The Ingress in front of the UI.

use pintle_sdk::build::non_empty;
use pintle_sdk::k8s::api::networking::v1::{Ingress, IngressClass};
use pintle_sdk::prelude::*;

use crate::instance::{Instance, manifest, or};
use crate::ports::QUERY_HTTP;
use crate::services;
use crate::spec::{self, Common};

pub fn ingress(instance: &Instance, observed: &Observed) -> Result<Value, Halt> {
    let spec = &instance.spec.ingress;
    let Common { labels, annotations, .. } = &instance.merged(&spec.common);
    let class = match &spec.ingress_class_name {
        Some(class) => Some(class.clone()),
        // The server refuses a class that differs from this older way to name one.
        None if annotations.contains_key("kubernetes.io/ingress.class") => None,
        None => default_class(observed)?,
    };
    let port = json!({"number": QUERY_HTTP.standard});
    let backend = json!({"service": {"name": services::query_name(instance), "port": port}});
    let rules = rules(spec, services::base_path(instance), &backend);
    let spec = json!({
        "ingressClassName": class,
        "defaultBackend": rules.is_empty().then_some(backend),
        "rules": non_empty(rules),
        "tls": non_empty(tls(spec)),
    });
    let meta = instance.meta(&instance.named("-query"), "query-ingress");
    Ok(manifest(Ingress::KIND, meta.labels(labels).annotations(annotations), spec))
}

fn rules(spec: &spec::Ingress, path: &str, backend: &Value) -> Vec<Value> {
    let path_type = or(&spec.path_type, "ImplementationSpecific");
    // Only that type may go without a path.
    let root = if path_type == "ImplementationSpecific" { "" } else { "/" };
    let paths =
        json!([{"path": non_empty(or(path, root)), "pathType": path_type, "backend": backend}]);
    let rule = |host: &str| json!({"host": non_empty(host), "http": {"paths": paths}});
    if spec.hosts.is_empty() && !path.is_empty() {
        return vec![rule("")];
    }
    spec.hosts.iter().map(|host| rule(host)).collect()
}

fn tls(spec: &spec::Ingress) -> Vec<Value> {
    let entry = |hosts: &[String], secret: &str| json!({"hosts": non_empty(hosts), "secretName": non_empty(secret)});
    if spec.tls.is_empty() && !spec.secret_name.is_empty() {
        return vec![entry(&[], &spec.secret_name)];
    }
    spec.tls.iter().map(|tls| entry(&tls.hosts, &tls.secret_name)).collect()
}

fn default_class(observed: &Observed) -> Result<Option<String>, Halt> {
    const MARK: &str = "/metadata/annotations/ingressclass.kubernetes.io~1is-default-class";
    if observed.availability(IngressClass::KIND) != Availability::Available {
        return Ok(None);
    }
    let classes: Vec<Value> =
        observed.everywhere().fields(&[MARK]).list_as(IngressClass::KIND, "")?;
    let default = classes.iter().find(|class| class.pointer(MARK).is_some_and(|is| is == "true"));
    Ok(default.and_then(|class| class["metadata"]["name"].as_str()).map(str::to_owned))
}
