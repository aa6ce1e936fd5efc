//! The OAuth proxy, which lets only OpenShift's users reach the UI.

use std::path::Path;

use pintle_sdk::build::{Workload, non_empty, secret};
use pintle_sdk::duration;
use pintle_sdk::k8s::api::apps::v1::DeploymentSpec;
use pintle_sdk::k8s::api::core::v1::ServiceAccount;
use pintle_sdk::k8s::api::rbac::v1::ClusterRoleBinding;
use pintle_sdk::prelude::*;

use super::{AUTH_DELEGATOR, IMAGE_STREAM, route_name, trust};
use crate::config::Image;
use crate::instance::{Instance, or, time};
use crate::live::{self, item, items, text};
use crate::options::{Flags, address};
use crate::ports::QUERY_HTTP;
use crate::program::Program;
use crate::release::Release;
use crate::services;
use crate::spec::Common;
use crate::variables::Variables;
use crate::workload::Process;

const PORT: u16 = 8443;
pub const CONTAINER: &str = "oauth-proxy";
/// Where the certificate that OpenShift issues is mounted.
const TLS_FOLDER: &str = "/etc/tls/private";

/// Puts the proxy, if the instance has one, into the Deployment of `query`, whose containers are
/// now `live`.
pub fn guard(
    instance: &Instance,
    (query, live): (&Program, &Value),
    deployment: Workload<DeploymentSpec>,
    observed: &Observed,
) -> Result<Workload<DeploymentSpec>, Halt> {
    if !instance.has_oauth_proxy() {
        return Ok(deployment);
    }
    let own = &instance.spec.ingress.common;
    let has_passwords = !instance.spec.ingress.openshift.htpasswd_file.is_empty();
    let settings = Common {
        resources: instance.merged(own).resources,
        volume_mounts: if has_passwords { instance.top.volume_mounts.clone() } else { Vec::new() },
        ..own.clone()
    };
    let flags = flags(instance, query, &cookie_secret(live, observed))?;
    let mut process = Process::new(settings, flags, Variables::default());
    process.mounts.push((TLS_FOLDER, secret(tls_secret(instance))));
    trust::mount_trusted(instance, &mut process);
    let proxy =
        process.container(CONTAINER, &image(instance, observed)?).port("public", port(instance)?);
    Ok(deployment
        .container(instance.config.with_proxy(proxy))
        .service_account(account_name(instance)))
}

pub fn port(instance: &Instance) -> Result<i32, Halt> {
    let options = Flags::as_written("ingress", &instance.spec.ingress.options)?;
    let Some(chosen) = options.get("https-address") else { return Ok(PORT.into()) };
    address(chosen).map(|(_, port)| port.into()).ok_or_else(|| {
        Halt::invalid(format!(
            "spec.ingress.options.https-address: {chosen:?} is not an address such as \":{PORT}\"; \
             change or remove it"
        ))
    })
}

/// Whether the proxy serves a certificate of the user's. Half of one is refused, as the other half
/// would be OpenShift's.
pub fn has_own_certificate(instance: &Instance) -> Result<bool, Halt> {
    let options = Flags::as_written("ingress", &instance.spec.ingress.options)?;
    let is_own = |flag| options.get(flag).is_some_and(|it| !Path::new(it).starts_with(TLS_FOLDER));
    let (given, missing) = match (is_own("tls-cert"), is_own("tls-key")) {
        (true, false) => ("tls-cert", "tls-key"),
        (false, true) => ("tls-key", "tls-cert"),
        (both, _) => return Ok(both),
    };
    Err(Halt::invalid(format!(
        "spec.ingress.options.{missing}: OpenShift's does not fit your {given}; give both, or neither"
    )))
}

/// Where OpenShift puts the certificate of the query Service.
pub fn tls_secret(instance: &Instance) -> String {
    instance.dns_name("-ui-oauth-proxy-tls")
}

/// The account that is the proxy's OAuth client, unless the user names one.
pub fn account(instance: &Instance) -> Option<ServiceAccount> {
    (instance.has_oauth_proxy() && chosen_account(instance).is_none()).then(|| {
        let redirect = format!(
            r#"{{"kind":"OAuthRedirectReference","apiVersion":"v1","reference":{{"kind":"Route","name":"{}"}}}}"#,
            route_name(instance)
        );
        instance
            .meta(&account_name(instance), "service-account-oauth-proxy")
            .annotation("serviceaccounts.openshift.io/oauth-redirectreference.primary", &redirect)
            .service_account()
    })
}

/// The binding that lets the proxy check bearer tokens, if it is to.
pub(super) fn delegation(instance: &Instance) -> Option<Value> {
    let delegates = !instance.spec.ingress.openshift.delegate_urls.is_empty();
    (instance.has_oauth_proxy() && delegates).then(|| {
        let Instance { name, namespace, .. } = *instance;
        let name = format!("{namespace}-{name}-oauth-proxy-auth-delegator").replace('.', "-");
        json!({
            "apiVersion": ClusterRoleBinding::KIND.api_version,
            "kind": ClusterRoleBinding::KIND.kind,
            "metadata": instance.meta(&name, "service-account").build(),
            "roleRef": {
                "apiGroup": "rbac.authorization.k8s.io",
                "kind": "ClusterRole",
                "name": AUTH_DELEGATOR,
            },
            "subjects": [
                {"kind": "ServiceAccount", "namespace": namespace, "name": account_name(instance)},
            ],
        })
    })
}

fn chosen_account<'a>(instance: &'a Instance) -> Option<&'a str> {
    non_empty(or(&instance.spec.query.common.service_account, &instance.top.service_account))
}

fn account_name(instance: &Instance) -> String {
    chosen_account(instance).map_or_else(|| instance.named("-ui-proxy"), str::to_owned)
}

/// The user's own options win.
fn flags(instance: &Instance, query: &Program, cookie_secret: &str) -> Result<Flags, Halt> {
    let spec = &instance.spec.ingress.openshift;
    let namespace = instance.namespace;
    let pods = format!(r#"{{"namespace": "{namespace}", "resource": "pods", "verb": "get"}}"#);
    let review = spec.sar.as_deref().unwrap_or(&pods);
    for (field, text) in [("sar", review), ("delegateUrls", &spec.delegate_urls)] {
        let json = serde_json::from_str::<Value>(text).unwrap_or_default();
        if !text.trim().is_empty() && !json.is_object() && !json.is_array() {
            return Err(Halt::invalid(format!(
                "spec.ingress.openshift.{field}: the proxy would exit on this; write a JSON object"
            )));
        }
    }
    let timeout = time("ingress.openshift.timeout", spec.timeout.as_deref().unwrap_or_default())?;
    let timeout = timeout.map(duration::format).unwrap_or_default();
    has_own_certificate(instance)?;
    let scheme = if services::ui_has_tls(instance) { "https" } else { "http" };
    let upstream = format!("{scheme}://localhost:{}", QUERY_HTTP.port(&query.flags));
    let mut flags = Flags::as_written("ingress", &instance.spec.ingress.options)?;
    for (name, value) in [
        ("cookie-secret", cookie_secret),
        ("https-address", &format!(":{PORT}")),
        ("provider", "openshift"),
        ("openshift-service-account", &account_name(instance)),
        ("openshift-delegate-urls", &spec.delegate_urls),
        ("tls-cert", &format!("{TLS_FOLDER}/tls.crt")),
        ("tls-key", &format!("{TLS_FOLDER}/tls.key")),
        ("upstream", &upstream),
        ("upstream-timeout", &timeout),
        ("htpasswd-file", &spec.htpasswd_file),
        ("display-htpasswd-form", if spec.htpasswd_file.is_empty() { "" } else { "false" }),
        ("openshift-sar", review),
    ] {
        match name {
            _ if value.trim().is_empty() => {}
            // These add up: a user's own must not lift the access review or cut off the UI.
            "openshift-sar" | "upstream" => flags.add(name, value),
            _ => flags.set_default(name, value),
        }
    }
    Ok(flags)
}

/// The live one, as a new one would end every session.
fn cookie_secret(containers: &Value, observed: &Observed) -> String {
    let mut args = items(&item(containers, CONTAINER)["args"]).iter();
    let kept = args.find_map(|arg| text(arg).strip_prefix("--cookie-secret="));
    kept.map_or_else(|| observed.random_text(22), |escaped| escaped.replace("$$", "$"))
}

fn image(instance: &Instance, observed: &Observed) -> Result<Release, Halt> {
    let mut tags = Value::Null;
    if let Some(stream) = &instance.config.oauth_proxy_image_stream
        && observed.availability(IMAGE_STREAM) == Availability::Available
    {
        let beside_it = observed.in_namespace(&stream.namespace);
        tags = live::field(&beside_it, IMAGE_STREAM, &stream.name, "/status/tags")?;
    }
    let streamed = text(&tags[0]["items"][0]["dockerImageReference"]);
    Ok(instance.config.image(Image::OauthProxy, streamed))
}
