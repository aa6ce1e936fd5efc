//! HTTP requests, which the host makes for a plugin outside the call.
//!
//! ```
//! use std::time::Duration;
//!
//! use pintle_sdk::prelude::*;
//! use pintle_sdk::request::Request;
//!
//! fn is_up(observed: &Observed) -> Result<bool, Halt> {
//!     let health = Request::get("http://db:8080/health").via_pod("db-0");
//!     // `?` waits for the first reply. The inner error says why there is no good answer.
//!     let health = observed.fetch(&health, Duration::from_secs(10)).json::<Value>()?;
//!     Ok(health.is_ok_and(|health| health["up"] == true))
//! }
//! ```

use k8s_openapi::api::core::v1::{Pod, Service};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Halt, ObjectRef, decode, names};

/// A request for [`Observed::fetch`](crate::Observed::fetch) or [`Desired::effect`](crate::Desired::effect).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Request {
    pub method: &'static str,
    pub url: String,
    pub via: Option<ObjectRef>,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub credentials: Option<String>,
}

impl Request {
    /// Unless it goes via a Pod or a Service, the URL's host must be in `spec.remote.allow`.
    pub fn new(method: &'static str, url: impl Into<String>) -> Self {
        let (via, headers, body, credentials) = Default::default();
        Self { method, url: url.into(), via, headers, body, credentials }
    }

    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    /// With a JSON body.
    pub fn post(url: impl Into<String>, body: &Value) -> Self {
        Self { body: body.to_string().into(), ..Self::new("POST", url) }
            .header("content-type", "application/json")
    }

    /// Sends it to this Pod of the parent's, at the URL's port. The URL's host is then only the name
    /// in the `Host` header and in the server's certificate.
    pub fn via_pod(self, name: &str) -> Self {
        Self { via: Some(ObjectRef::to::<Pod>(name)), ..self }
    }

    /// As [`Self::via_pod`], for a Service that is the parent's child, and is not headless.
    pub fn via_service(self, name: &str) -> Self {
        Self { via: Some(ObjectRef::to::<Service>(name)), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// A Secret beside the parent, which the plugin must have the access to read. The host signs in
    /// with its `token`, or its `username` and `password`. It shows its `tls.crt` and `tls.key`, and
    /// trusts its `ca.crt` in place of the system's authorities. Each of these is optional.
    pub fn credentials(self, secret: &str) -> Self {
        Self { credentials: Some(secret.into()), ..self }
    }
}

/// What has come of a request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Reply {
    /// Not yet. The answer or the failure will bring another call.
    Pending,
    /// With any status.
    Answered { status: u16, body: Vec<u8> },
    /// There is no answer, for this reason.
    Failed(String),
    /// Nothing was sent, as the URL's host is not in `spec.remote.allow`.
    NotAllowed(String),
}

impl Reply {
    /// The body of an answer from 200 to 299, or else why there is none. It is [`Halt::Waiting`]
    /// while the reply is pending.
    pub fn json<T: DeserializeOwned>(self) -> Result<Result<T, String>, Halt> {
        Ok(match self {
            Self::Pending => return Err(Halt::waiting("a request has no reply yet")),
            Self::Answered { status: 200..300, body } => {
                decode(&body).map_err(|fault| format!("the answer cannot be read: {fault}"))
            }
            Self::Answered { status, body } => {
                let said = String::from_utf8_lossy(&body);
                Err(format!("the answer is {status}: {}", names::cut(said.trim(), 256)))
            }
            Self::Failed(cause) | Self::NotAllowed(cause) => Err(cause),
        })
    }
}

/// Where a plugin may send requests, for [`Plugin::requests`](crate::Plugin::requests). It allows GET.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Requests {
    to: &'static str,
    read_paths: &'static [&'static str],
    effects: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    when: Option<&'static str>,
}

impl Requests {
    /// Those of a parent's workloads. The plugin may then read Pods too.
    pub fn to_pods() -> Self {
        Self::to("pods")
    }

    /// Those that are a parent's children.
    pub fn to_services() -> Self {
        Self::to("services")
    }

    /// Those in `spec.remote.allow` of the Plugin.
    pub fn to_hosts() -> Self {
        Self::to("hosts")
    }

    /// Says that a POST to these exact paths changes nothing, so that it may be fetched.
    pub fn read_paths(self, read_paths: &'static [&'static str]) -> Self {
        Self { read_paths, ..self }
    }

    pub fn effects(self) -> Self {
        Self { effects: true, ..self }
    }

    /// As [`Access::when`](crate::Access::when).
    pub fn when(self, pointer: &'static str) -> Self {
        Self { when: Some(pointer), ..self }
    }

    fn to(to: &'static str) -> Self {
        Self { to, read_paths: &[], effects: false, when: None }
    }
}
