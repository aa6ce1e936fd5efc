//! What the in-memory cluster and the tap share of the Kubernetes API: its URLs and its errors.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::Response;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};
use tower::BoxError;

pub type Reply = Response<UnsyncBoxBody<Bytes, BoxError>>;

pub fn reply(code: u16, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()).map_err(BoxError::from).boxed_unsync());
    *reply.status_mut() = code.try_into().unwrap_or(http::StatusCode::INTERNAL_SERVER_ERROR);
    reply
}

/// An error of the API server's.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: u16,
    pub reason: &'static str,
    pub message: String,
    pub details: Value,
}

impl Refusal {
    pub fn new(code: u16, message: impl Into<String>) -> Self {
        let reason = match code {
            400 => "BadRequest",
            403 => "Forbidden",
            404 => "NotFound",
            409 => "Conflict",
            422 => "Invalid",
            _ => "",
        };
        Self { code, reason, message: message.into(), details: json!({}) }
    }

    pub fn no_such_page() -> Self {
        Self::new(404, "the server could not find the requested resource")
    }

    pub fn reply(&self) -> Reply {
        let status = json!({
            "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
            "code": self.code, "reason": self.reason, "message": self.message, "details": self.details,
        });
        reply(self.code, status.to_string())
    }
}

/// The parts of a URL. Those that it lacks are empty.
#[derive(Debug, Default)]
pub struct Route {
    pub api_version: String,
    pub namespace: String,
    pub plural: String,
    pub name: String,
    pub subresource: String,
    query: BTreeMap<String, String>,
}

impl Route {
    pub fn of(uri: &http::Uri) -> Self {
        let unescape = |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy();
        let parts: Vec<_> =
            uri.path().split('/').filter(|part| !part.is_empty()).map(unescape).collect();
        let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
        let (api_version, rest) = match parts.as_slice() {
            ["api", version, rest @ ..] => (version.to_string(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return Self::default(),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _] | ["namespaces", _, "status"] => ("", rest),
            ["namespaces", namespace, rest @ ..] => (*namespace, rest),
            _ => ("", rest),
        };
        let part = |i: usize| rest.get(i).copied().unwrap_or_default().into();
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        Self {
            api_version,
            namespace: namespace.into(),
            plural: part(0),
            name: part(1),
            subresource: part(2),
            query: query.into_owned().collect(),
        }
    }

    pub fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    pub fn is_watch(&self) -> bool {
        matches!(self.parameter("watch"), "true" | "1")
    }
}
