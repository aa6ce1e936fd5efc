//! Requests to the API server, as raw JSON: each has a deadline, none is retried, and no body is
//! ever logged.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, Request};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::Serialize;
use serde_json::{Value, json};

use crate::fence::Fence;
use crate::json;
use crate::key::{Key, escape};
use crate::tasks::lock;

const DEADLINE: Duration = Duration::from_secs(60);
pub(crate) const JSON: &str = "application/json";

/// Finds the cluster as kubectl would, or else from inside it.
pub async fn config(
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
) -> anyhow::Result<kube::Config> {
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let config: anyhow::Result<_> = match kubeconfig {
        Some(path) => {
            let file = Kubeconfig::read_from(&path)
                .with_context(|| format!("reading {}", path.display()))?;
            kube::Config::from_custom_kubeconfig(file, &options).await.map_err(Into::into)
        }
        None if options.context.is_some() => {
            kube::Config::from_kubeconfig(&options).await.map_err(Into::into)
        }
        // Its message holds its causes already.
        None => kube::Config::infer().await.map_err(|error| anyhow::anyhow!("{error}")),
    };
    let mut config = config.context("no cluster was found; set KUBECONFIG or pass --kubeconfig")?;
    // A write that is repeated behind our back would break the count of what may have happened.
    config.default_retry = false;
    let agent = concat!("pintle/", env!("CARGO_PKG_VERSION"));
    config.headers.push((USER_AGENT, HeaderValue::from_static(agent)));
    Ok(config)
}

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    fence: Fence,
    tally: Arc<Mutex<HashMap<(Method, u16), u64>>>,
}

/// A request that did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status, or 0 if no answer came: a write may then have happened.
    pub code: u16,
    pub message: String,
    /// For each field that was invalid: its path, and why.
    pub causes: Vec<(String, String)>,
}

impl ApiError {
    pub(crate) fn unanswered(cause: impl std::fmt::Display) -> Self {
        Self { code: 0, message: cause.to_string(), causes: Vec::new() }
    }

    /// Reads a `Status` object, or else plain text.
    pub(crate) fn from_reply(code: u16, reply: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(reply).unwrap_or_default();
        let plain = || format!("{code} {}", String::from_utf8_lossy(reply).trim());
        let cause = |cause: &Value| {
            (json::text(&cause["field"]).into(), json::text(&cause["message"]).into())
        };
        Self {
            code,
            message: status["message"].as_str().map_or_else(plain, String::from),
            causes: json::items(&status["details"]["causes"]).map(cause).collect(),
        }
    }
}

impl Api {
    pub fn new(client: kube::Client, fence: Fence) -> Self {
        Self { client, fence, tally: Arc::default() }
    }

    /// How many requests there have been of each method and status. 0 is for no answer.
    pub fn tally(&self) -> HashMap<(Method, u16), u64> {
        lock(&self.tally).clone()
    }

    pub(crate) fn check_fence(&self) -> Result<(), ApiError> {
        self.fence
            .is_open()
            .then_some(())
            .ok_or_else(|| ApiError::unanswered("this host is not the leader"))
    }

    /// None if the server has no such path.
    pub async fn get(&self, path: &str) -> Result<Option<Bytes>, ApiError> {
        match self.request(Method::GET, path, JSON, Vec::new()).await {
            Err(error) if error.code == 404 => Ok(None),
            reply => reply.map(Some),
        }
    }

    pub async fn get_value(&self, path: &str) -> Result<Option<Value>, ApiError> {
        let parse = |json: Bytes| serde_json::from_slice(&json).map_err(ApiError::unanswered);
        self.get(path).await?.map(parse).transpose()
    }

    /// A server-side apply, with force.
    pub async fn apply(
        &self,
        key: &Key,
        manager: &str,
        object: &impl Serialize,
    ) -> Result<Bytes, ApiError> {
        let path = format!("{}?force=true&fieldManager={}", key.path(), escape(manager));
        self.write(Method::PATCH, &path, "application/apply-patch+yaml", json::apply_body(object))
            .await
    }

    pub async fn merge(&self, path: &str, manager: &str, patch: &Value) -> Result<Bytes, ApiError> {
        let path = format!("{path}?fieldManager={}", escape(manager));
        self.write(Method::PATCH, &path, "application/merge-patch+json", patch.to_string().into())
            .await
    }

    pub async fn json_patch(
        &self,
        path: &str,
        manager: &str,
        patch: &Value,
    ) -> Result<Bytes, ApiError> {
        let path = format!("{path}?fieldManager={}", escape(manager));
        self.write(Method::PATCH, &path, "application/json-patch+json", patch.to_string().into())
            .await
    }

    pub async fn create(&self, path: &str, object: &Value) -> Result<Bytes, ApiError> {
        self.write(Method::POST, path, JSON, object.to_string().into()).await
    }

    /// The UID spares an object that was made anew under the name. Without the policy, a Job's
    /// Pods would be left behind.
    pub async fn delete(&self, key: &Key, uid: &str) -> Result<Bytes, ApiError> {
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}});
        self.write(Method::DELETE, &key.path(), JSON, options.to_string().into()).await
    }

    async fn write(
        &self,
        method: Method,
        path: &str,
        media: &str,
        body: Vec<u8>,
    ) -> Result<Bytes, ApiError> {
        self.check_fence()?;
        self.request(method, path, media, body).await
    }

    /// Any request, whatever the fence says. `media` is the body's type, or for a GET the reply's.
    pub async fn request(
        &self,
        method: Method,
        path: &str,
        media: &str,
        body: Vec<u8>,
    ) -> Result<Bytes, ApiError> {
        let exchange = async {
            self.open(method, path, media, body).await?.collect_bytes().await.map_err(broken)
        };
        tokio::time::timeout(DEADLINE, exchange).await.unwrap_or_else(|_| Err(late()))
    }

    /// The body of a successful reply, still to be read.
    pub(crate) async fn open(
        &self,
        method: Method,
        path: &str,
        media: &str,
        body: Vec<u8>,
    ) -> Result<Body, ApiError> {
        let header = if method == Method::GET { ACCEPT } else { CONTENT_TYPE };
        let request = Request::builder().method(&method).uri(path).header(header, media);
        let request = request.body(Body::from(body)).map_err(ApiError::unanswered)?;
        let exchange = async {
            let reply = self.client.send(request).await;
            let code = reply.as_ref().map_or(0, |reply| reply.status().as_u16());
            *lock(&self.tally).entry((method, code)).or_default() += 1;
            let (head, body) = reply.map_err(broken)?.into_parts();
            match head.status.is_success() {
                true => Ok(body),
                false => Err(ApiError::from_reply(
                    head.status.as_u16(),
                    &body.collect_bytes().await.map_err(broken)?,
                )),
            }
        };
        tokio::time::timeout(DEADLINE, exchange).await.unwrap_or_else(|_| Err(late()))
    }
}

pub(crate) fn broken(error: kube::Error) -> ApiError {
    let cause = anyhow::Error::new(error).root_cause().to_string();
    ApiError::unanswered(format!("the API server did not answer: {cause}"))
}

fn late() -> ApiError {
    ApiError::unanswered(format!("the API server did not answer within {DEADLINE:?}"))
}

/// Makes ring the process's TLS provider, unless it has one.
#[allow(deprecated, reason = "the alternative, aws-lc, needs more than a C compiler to build")]
pub fn install_tls() {
    let mut provider = rustls::crypto::ring::default_provider();
    // Each watch has a connection of its own, and the default, P-384, takes over ten times as long.
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
    provider.install_default().ok();
}
