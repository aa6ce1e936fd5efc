//! The CA and the five certificates of a provisioned Elasticsearch.
//!
//! Each is kept until it expires, or names another cluster domain. An expired CA is renewed with
//! its own key, so that what it has signed stays valid.

use std::time::Duration;

use pintle_sdk::certs::{AltName, Pair, Request};
use pintle_sdk::k8s::api::core::v1::Secret;
use pintle_sdk::names::{ClusterDomain, service_host};
use pintle_sdk::prelude::*;

use super::elasticsearch::Cluster;
use crate::instance::Instance;

pub const SERVER_USER: &str = "user.jaeger";
pub const JOB_USER: &str = "system.logging.curator";

const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// The registered ID by which the cluster's nodes tell each other from clients.
const NODE_ID: &str = "1.2.3.4.5.5";

/// A certificate, with the keys of the Secret that hold it and its private key.
type Entry = (Request, &'static str, &'static str);

pub fn add(
    instance: &Instance,
    cluster: &Cluster,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<(), Halt> {
    let name = instance.named("-master-certs");
    let request = Request::ca("openshift-cluster-logging-signer", 5 * YEAR);
    let live = observed.fields(&["/data"]).get(&name)?;
    let ca = request.keep_or_self_sign(stored(&live, "ca", "ca-key"), observed)?;
    desired.wake_after(request.due_in(&ca, observed));
    let data = vec![("ca", ca.certificate.pem()), ("ca-key", ca.key.pem().to_owned())];
    desired.child(secret(instance, &name, data));
    desired.next_wave();

    let domain = &instance.config.cluster_domain;
    let service = hosts(cluster.name, instance.namespace, domain);
    let peers = hosts(&format!("{}-cluster", cluster.name), instance.namespace, domain);
    let server = |name| leaf(name).hosts(["localhost", "127.0.0.1", "::1"]).hosts(&service);
    let node = server("elasticsearch").hosts(peers).alt_name(AltName::RegisteredId(NODE_ID.into()));
    let of_nodes: &[Entry] = &[
        (node, "elasticsearch.crt", "elasticsearch.key"),
        (server("logging-es"), "logging-es.crt", "logging-es.key"),
        (leaf("system.admin"), "admin-cert", "admin-key"),
    ];
    for (name, ca_key, entries) in [
        (cluster.name, "admin-ca", of_nodes),
        (&cluster.server_secret, "ca", &[(leaf(SERVER_USER), "cert", "key")]),
        (&cluster.job_secret, "ca", &[(leaf(JOB_USER), "cert", "key")]),
    ] {
        let live = observed.fields(&["/data"]).get(name)?;
        let mut data = vec![(ca_key, ca.certificate.pem())];
        for (request, certificate, key) in entries {
            let pair = match stored(&live, certificate, key) {
                Some(pair) if is_good(&pair, request, &ca, observed) && suits(&pair, domain) => {
                    pair
                }
                _ => request.issue(&ca, observed)?,
            };
            desired.wake_after(request.due_in(&pair, observed));
            data.push((certificate, pair.certificate.pem()));
            data.push((key, pair.key.pem().to_owned()));
        }
        desired.child(secret(instance, name, data));
    }
    Ok(())
}

/// Its names are not compared: replacing one of the former operator's would restart the cluster.
fn is_good(pair: &Pair, request: &Request, ca: &Pair, observed: &Observed) -> bool {
    !request.due_in(pair, observed).is_zero() && pair.certificate.is_signed_by(&ca.certificate)
}

/// Whether it names a Service under this domain, or names none in full, as a client's does.
fn suits(pair: &Pair, domain: &ClusterDomain) -> bool {
    let ending = domain.qualify(".svc");
    let names = pair.certificate.alt_names();
    let full = names.iter().filter_map(|name| match name {
        AltName::Dns(name) if name.contains(".svc.") => Some(name),
        _ => None,
    });
    let full: Vec<_> = full.collect();
    full.is_empty() || full.iter().any(|name| name.ends_with(&ending))
}

fn leaf(common_name: &str) -> Request {
    Request::leaf(common_name, 2 * YEAR).organization("Logging").unit("OpenShift")
}

fn hosts(service: &str, namespace: &str, domain: &ClusterDomain) -> [String; 4] {
    let local = service_host(service, namespace);
    [service.into(), domain.qualify(service), domain.qualify(&local), local]
}

/// None if either part is missing or cannot be read.
fn stored(secret: &Option<Secret>, certificate: &str, key: &str) -> Option<Pair> {
    Pair::from_entries(secret.as_ref()?, certificate, key).ok()
}

fn secret(instance: &Instance, name: &str, data: Vec<(&str, String)>) -> Secret {
    instance.meta(name, "es-secret").secret(data)
}
