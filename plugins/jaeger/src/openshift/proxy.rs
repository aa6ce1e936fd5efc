//! The OAuth proxy, which lets only OpenShift's users reach the UI.

use pintle_sdk::build::{Workload, non_empty, secret};
use pintle_sdk::duration;
use pintle_sdk::k8s::api::apps::v1::{Deployment, DeploymentSpec};
use pintle_sdk::k8s::api::core::v1::ServiceAccount;
use pintle_sdk::k8s::api::rbac::v1::ClusterRoleBinding;
use pintle_sdk::prelude::*;

use super::{AUTH_DELEGATOR, IMAGE_STREAM, route_name, trust};
use crate::config::Image;
use crate::instance::{Instance, or};
use crate::live::{self, item, items, text};
use crate::options::Flags;
use crate::spec::Common;
use crate::workload::Process;

pub const PORT: i32 = 8443;
const CONTAINER: &str = "oauth-proxy";

/// Puts the proxy, if the instance has one, into the Deployment `name`, which serves the UI.
pub fn guard(
    instance: &Instance,
    name: &str,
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
    let mut process = Process::new(settings, flags(instance, &cookie_secret(name, observed)?));
    process.mounts.push(("/etc/tls/private", secret(tls_secret(instance))));
    trust::mount_trusted(instance, &mut process);
    let proxy = process.container(CONTAINER, image(instance, observed)?).port("public", PORT);
    Ok(deployment
        .container(instance.config.with_proxy(proxy))
        .service_account(account_name(instance)))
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
fn flags(instance: &Instance, cookie_secret: &str) -> Flags {
    let spec = &instance.spec.ingress.openshift;
    let namespace = instance.namespace;
    let pods = format!(r#"{{"namespace": "{namespace}", "resource": "pods", "verb": "get"}}"#);
    let review = spec.sar.as_deref().unwrap_or(&pods);
    let timeout = instance.proxy_timeout.map(duration::format).unwrap_or_default();
    let mut flags = instance.flags.proxy.clone();
    for (name, value) in [
        ("cookie-secret", cookie_secret),
        ("https-address", &format!(":{PORT}")),
        ("provider", "openshift"),
        ("openshift-service-account", &account_name(instance)),
        ("openshift-delegate-urls", &spec.delegate_urls),
        ("tls-cert", "/etc/tls/private/tls.crt"),
        ("tls-key", "/etc/tls/private/tls.key"),
        ("upstream", "http://localhost:16686"),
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
    flags
}

/// The live one, as a new one would end every session.
fn cookie_secret(deployment: &str, observed: &Observed) -> Result<String, Halt> {
    let containers =
        live::field(observed, Deployment::KIND, deployment, "/spec/template/spec/containers")?;
    let mut args = items(&item(&containers, CONTAINER)["args"]).iter();
    let kept = args.find_map(|arg| text(arg).strip_prefix("--cookie-secret="));
    Ok(kept.map_or_else(|| observed.random_text(22), str::to_owned))
}

fn image(instance: &Instance, observed: &Observed) -> Result<String, Halt> {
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
