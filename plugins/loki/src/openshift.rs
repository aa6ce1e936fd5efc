//! What OpenShift adds: its tenants, its cluster-wide settings, and its Alertmanagers.

use pintle_sdk::Fault;
use pintle_sdk::build::{ContainerBuilder, config_map};
use pintle_sdk::k8s::api::core::v1::{ConfigMap, Service};
use pintle_sdk::names::service_host;
use pintle_sdk::prelude::*;

use crate::api::{
    Alertmanager, AlertmanagerClient, CA_KEY, ClientTls, Discovery, HeaderAuth, Mode, Proxy, text,
};
use crate::component::{Component, Names};

pub const API_SERVER: Kind =
    Kind::new("config.openshift.io/v1", "APIServer", "apiservers").cluster_scoped();
pub const DNS: Kind = Kind::new("config.openshift.io/v1", "DNS", "dnses").cluster_scoped();
pub const PROXY: Kind = Kind::new("config.openshift.io/v1", "Proxy", "proxies").cluster_scoped();

/// The namespaces of the platform's monitoring, and of that for users' workloads.
pub const MONITORING: &str = "openshift-monitoring";
pub const USER_MONITORING: &str = "openshift-user-workload-monitoring";

const ALERTMANAGER_CA_DIR: &str = "/var/run/ca/alertmanager";
const ACCOUNT_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

pub fn tenants(mode: Mode) -> &'static [&'static str] {
    match mode {
        Mode::OpenshiftLogging => &["application", "infrastructure", "audit"],
        Mode::OpenshiftNetwork => &["network"],
        _ => &[],
    }
}

/// The stream labels that say which namespace a log is of, and so who may read it.
pub fn namespace_labels(mode: Mode) -> Option<&'static str> {
    match mode {
        Mode::OpenshiftLogging => Some("kubernetes_namespace_name,k8s_namespace_name"),
        Mode::OpenshiftNetwork => Some("SrcK8S_Namespace,DstK8S_Namespace"),
        _ => None,
    }
}

/// A field of the object named `cluster`; null if either is absent.
pub fn setting(kind: Kind, pointer: &str, observed: &Observed) -> Result<Value, Halt> {
    let object: Option<Value> = observed.fields(&[pointer]).get_as(kind, "cluster")?;
    Ok(object.and_then(|object| object.pointer(pointer).cloned()).unwrap_or_default())
}

pub fn base_domain(observed: &Observed) -> Result<String, Fault> {
    match setting(DNS, "/spec/baseDomain", observed)? {
        Value::String(domain) if !domain.is_empty() => Ok(domain),
        _ => Err(Fault::new(
            "MissingGatewayOpenShiftBaseDomain",
            "spec.tenants.mode: an OpenShift mode needs the baseDomain of the DNS named cluster; \
             on another cluster, use static, dynamic or passthrough",
        )),
    }
}

pub fn proxy(observed: &Observed) -> Result<Proxy, Halt> {
    let status = setting(PROXY, "/status", observed)?;
    let field = |name: &str| status[name].as_str().map(String::from);
    Ok(Proxy {
        http_proxy: field("httpProxy"),
        https_proxy: field("httpsProxy"),
        no_proxy: field("noProxy"),
    })
}

/// The annotation that lets a ServiceAccount be a tenant's OAuth client.
pub fn oauth_redirect(tenant: &str, route: &str) -> (String, String) {
    let reference = format!(r#"{{"kind":"Route","name":{}}}"#, json!(route));
    (
        format!("serviceaccounts.openshift.io/oauth-redirectreference.{tenant}"),
        format!(r#"{{"kind":"OAuthRedirectReference","apiVersion":"v1","reference":{reference}}}"#),
    )
}

/// OpenShift fills it with the CA of the certificates that it gives to Services.
pub fn injected_ca(names: Names, name: String) -> ConfigMap {
    let meta = names.component(Component::Gateway).named(name);
    let metadata = meta.annotation("service.beta.openshift.io/inject-cabundle", "true").build();
    ConfigMap { metadata, ..ConfigMap::default() }
}

pub fn has_alertmanager(namespace: &str, observed: &Observed) -> bool {
    observed.watches(namespace)
        && observed.in_namespace(namespace).exists(Service::KIND, "alertmanager-operated")
}

/// Points `settings` at every replica of the Alertmanager in a namespace.
pub fn alertmanager(namespace: &str, settings: Alertmanager) -> Alertmanager {
    let refresh_interval =
        settings.discovery.as_ref().map_or("1m".into(), |it| it.refresh_interval.clone());
    Alertmanager {
        endpoints: vec![format!("https://_web._tcp.alertmanager-operated.{namespace}.svc")],
        enable_v2: Some(true),
        discovery: Some(Discovery { enable_srv: Some(true), refresh_interval }),
        ..settings
    }
}

pub fn user_alertmanager() -> Alertmanager {
    let tls = ClientTls {
        ca_path: Some(format!("{ALERTMANAGER_CA_DIR}/{CA_KEY}")),
        server_name: Some(service_host("alertmanager-user-workload", USER_MONITORING)),
        ..ClientTls::default()
    };
    let token = HeaderAuth {
        scheme: Some("Bearer".into()),
        credentials: None,
        credentials_file: Some(ACCOUNT_TOKEN.into()),
    };
    let client = AlertmanagerClient { tls: Some(tls), header_auth: Some(token), basic_auth: None };
    alertmanager(USER_MONITORING, Alertmanager { client: Some(client), ..Alertmanager::default() })
}

/// A flag wins over the config file, so there is none for what the user's `own` settings say of TLS.
/// The account's token goes to a URL of theirs only if TLS proves it to be the cluster's Alertmanager.
pub fn reach_alertmanager(
    ruler: ContainerBuilder,
    names: Names,
    own: Option<&Alertmanager>,
) -> ContainerBuilder {
    let tls = own.and_then(|own| own.client.as_ref()?.tls.as_ref());
    let has_ca = tls.is_some_and(|tls| text(&tls.ca_path).is_some());
    let has_name = tls.is_some_and(|tls| text(&tls.server_name).is_some());
    let urls: Vec<&str> = own.iter().flat_map(|own| own.urls()).collect();
    let is_another = has_ca && !urls.is_empty();
    let is_proven = urls.iter().all(|url| url.starts_with("https://") && !has_ca && !has_name);
    let token = format!("-ruler.alertmanager-client.credentials-file={ACCOUNT_TOKEN}");
    let ca = format!("-ruler.alertmanager-client.tls-ca-path={ALERTMANAGER_CA_DIR}/{CA_KEY}");
    let name =
        format!("-ruler.alertmanager-client.tls-server-name=alertmanager-main.{MONITORING}.svc");
    ruler
        .args((!has_ca).then_some(ca))
        .args((!has_name && !is_another).then_some(name))
        .args(is_proven.then_some(token))
        .mount(ALERTMANAGER_CA_DIR, config_map(names.of("ruler-ca-bundle")).read_only())
}
