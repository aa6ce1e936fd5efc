//! Writes one object to another cluster, for a plugin's `send`.

use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{Method, Request};
use pintle_model::json;
use pintle_model::key::escape;
use serde_json::Value;

use super::connection::Connection;
use super::target::Target;

/// For the read and the write together.
const DEADLINE: Duration = Duration::from_secs(5);
/// More than an API server stores for one object, and room for a page of a list.
const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_MESSAGE_CHARS: usize = 512;

/// Applies `object`, with force, to the cluster of the kubeconfig's current context, unless it is
/// already as wanted there. Returns whether that cluster changed.
///
/// `allow` holds host names, each exact or `*.suffix`. The object is namespaced if it has
/// `metadata.namespace`.
pub async fn send(
    kubeconfig: &[u8],
    allow: &[String],
    manager: &str,
    plural: &str,
    object: &Value,
) -> Result<bool, SendError> {
    let target = Target::new(kubeconfig, allow)?;
    let path = path(plural, object)?;
    let late = || SendError::unreachable(&target, format!("no answer in {DEADLINE:?}"));
    let applied = tokio::time::timeout(DEADLINE, apply(&target, &path, manager, object)).await;
    applied.unwrap_or_else(|_| Err(late()))
}

/// Why an object did not reach the other cluster.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SendError {
    /// 403 for what the host refuses, 502 if the cluster cannot be reached, else the server's.
    pub code: u16,
    pub message: String,
}

impl SendError {
    pub(super) fn refused(message: impl Into<String>) -> Self {
        Self { code: 403, message: message.into() }
    }

    pub(super) fn unreachable(target: &Target, cause: impl std::fmt::Display) -> Self {
        Self { code: 502, message: format!("cannot reach {}: {cause}", target.authority) }
    }
}

async fn apply(
    target: &Target,
    path: &str,
    manager: &str,
    object: &Value,
) -> Result<bool, SendError> {
    let live = match call(target, Method::GET, path, Vec::new()).await {
        Err(error) if error.code == 404 => Value::Null,
        live => live?,
    };
    if holds(&live, object) && !drops_a_field(&live, manager, object) {
        return Ok(false);
    }
    let path = format!("{path}?force=true&fieldManager={}", escape(manager));
    let written = call(target, Method::PATCH, &path, json::apply_body(object)).await?;
    Ok(written["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"])
}

pub(super) async fn call(
    target: &Target,
    method: Method,
    path: &str,
    body: Vec<u8>,
) -> Result<Value, SendError> {
    let mut request = Request::builder()
        .method(method)
        .uri(format!("{}{path}", target.prefix))
        .header(ACCEPT, "application/json")
        .header(CONTENT_TYPE, "application/apply-patch+yaml");
    if let Some(token) = &target.token {
        request = request.header(AUTHORIZATION, format!("Bearer {token}"));
    }
    let connection = Connection {
        host: &target.host,
        port: target.port,
        authority: &target.authority,
        address: None,
        allow: &target.allow,
        tls: Some((target.server_name.clone(), target.tls.clone())),
        max_reply_bytes: MAX_REPLY_BYTES,
    };
    let reply = async { connection.exchange(request.body(body.into())?).await };
    let (status, body) = reply.await.map_err(|cause| SendError::unreachable(target, cause))?;
    let (server, body) = (&target.authority, serde_json::from_slice::<Value>(&body).ok());
    if status.is_redirection() {
        let fix = "name the API server itself in the kubeconfig";
        return Err(SendError::refused(format!("{server} answered with a redirect; {fix}")));
    }
    if status.is_success() {
        return body.ok_or_else(|| SendError::unreachable(target, "its answer is not JSON"));
    }
    let said = body.as_ref().and_then(|body| body["message"].as_str());
    let said = target.mask(said.or(status.canonical_reason()).unwrap_or_default());
    let said: String = said.chars().take(MAX_MESSAGE_CHARS).collect();
    let code = status.as_u16();
    Err(SendError { code, message: format!("{server} answered {code}: {said}") })
}

/// The object's URL path. Its parts come from a plugin, so none may lead to another resource.
fn path(plural: &str, object: &Value) -> Result<String, SendError> {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let mut parts = match text("/apiVersion").unwrap_or_default().split_once('/') {
        Some((group, version)) => vec!["apis", group, version],
        None => vec!["api", text("/apiVersion").unwrap_or_default()],
    };
    if let Some(namespace) = text("/metadata/namespace") {
        parts.extend(["namespaces", namespace]);
    }
    parts.extend([plural, text("/metadata/name").unwrap_or_default()]);
    let segment = |part: &str| {
        if matches!(part, "" | "." | "..") || part.contains(['/', '%']) {
            let fault = "is not valid in the object's apiVersion, namespace or name";
            return Err(SendError::refused(format!("{part:?} {fault}")));
        }
        Ok(format!("/{}", escape(part)))
    };
    parts.into_iter().map(segment).collect()
}

/// Whether `live` has every value of `wanted`. Keys that others added are no difference.
fn holds(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(wanted)) => wanted.iter().all(|(key, value)| holds(&live[key], value)),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(a, b)| holds(a, b))
        }
        (Value::Null, Value::Array(wanted)) => wanted.is_empty(),
        _ => live == wanted,
    }
}

/// Whether `manager` has applied a field that `wanted` no longer has.
fn drops_a_field(live: &Value, manager: &str, wanted: &Value) -> bool {
    fn lacks(wanted: &Value, owned: &Value) -> bool {
        let fields = owned.as_object().into_iter().flatten();
        let mut fields = fields.filter_map(|(key, below)| Some((key.strip_prefix("f:")?, below)));
        fields.any(|(key, below)| wanted.get(key).is_none_or(|wanted| lacks(wanted, below)))
    }
    let mut entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.any(|entry| entry["manager"] == manager && lacks(wanted, &entry["fieldsV1"]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_cannot_lead_to_another_resource() {
        for (api_version, namespace, name, expected) in [
            ("v1", Some("a"), "b", Some("/api/v1/namespaces/a/things/b")),
            ("x.io/v1", None, "b:c d?e", Some("/apis/x.io/v1/things/b%3Ac%20d%3Fe")),
            ("v1", Some("a"), "../secrets/b", None),
            ("v1", Some(".."), "b", None),
            ("v1", Some("a"), "", None),
            ("x.io/v1/secrets", None, "b", None),
        ] {
            let metadata = json!({"namespace": namespace, "name": name});
            let object = json!({"apiVersion": api_version, "metadata": metadata});
            assert_eq!(path("things", &object).ok().as_deref(), expected, "{object}");
        }
    }
}
