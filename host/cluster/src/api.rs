//! Requests to the API server, as raw JSON: each has a deadline, none is retried, and no body is
//! ever logged. After a `Retry-After`, nothing is sent to that path until the time is up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{Method, Request, Response};
use kube::client::Body;
use pintle_model::json;
use pintle_model::key::{Key, escape};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::gate::WriteGate;
use crate::tasks::lock;

const DEADLINE: Duration = Duration::from_secs(60);
/// A request waits out so much of a `Retry-After`. With more to go, it fails at once.
const SHORT_WAIT: Duration = Duration::from_secs(2);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
pub const JSON: &str = "application/json";
const MERGE: &str = "application/merge-patch+json";
const APPLY: &str = "application/apply-patch+yaml";

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    gate: WriteGate,
    tally: Arc<Mutex<HashMap<(Method, u16), u64>>>,
    /// By path: until when the server wants no request, and what it said.
    throttled: Arc<Mutex<HashMap<String, (Instant, ApiError)>>>,
}

/// A request that did not succeed.
#[derive(Clone, Debug, Default, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status, or 0 if no answer came: a write may then have happened.
    pub code: u16,
    /// Such as `AlreadyExists`.
    pub reason: String,
    pub message: String,
    pub causes: Vec<Cause>,
    pub retry_after: Option<Duration>,
}

/// One of the reasons for a refusal, which is mostly an invalid field.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub reason: String,
    pub field: String,
    pub message: String,
}

impl ApiError {
    pub fn unanswered(cause: impl std::fmt::Display) -> Self {
        Self { message: cause.to_string(), ..Self::default() }
    }

    /// Reads a `Status` object, or else plain text.
    pub fn from_reply(code: u16, reply: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(reply).unwrap_or_default();
        let plain = || format!("{code} {}", String::from_utf8_lossy(reply).trim());
        Self {
            code,
            reason: json::text(&status["reason"]).into(),
            message: status["message"].as_str().map_or_else(plain, String::from),
            causes: Deserialize::deserialize(&status["details"]["causes"]).unwrap_or_default(),
            retry_after: None,
        }
    }

    /// Whether it says that the server is out of reach or busy, and nothing of the request.
    pub fn is_transient(&self) -> bool {
        matches!(self.code, 0 | 401 | 408 | 429 | 500..)
    }

    /// The pause before the next try: this one, or a longer one that the server has asked for.
    pub fn at_least(&self, pause: Duration) -> Duration {
        pause.max(self.retry_after.unwrap_or_default())
    }
}

impl Api {
    pub fn new(client: kube::Client, gate: WriteGate) -> Self {
        Self { client, gate, tally: Arc::default(), throttled: Arc::default() }
    }

    pub fn gate(&self) -> &WriteGate {
        &self.gate
    }

    /// How many requests there have been of each method and status. 0 is for no answer.
    pub fn tally(&self) -> HashMap<(Method, u16), u64> {
        lock(&self.tally).clone()
    }

    pub fn check_gate(&self) -> Result<(), ApiError> {
        self.gate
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
        self.write(Method::PATCH, &path, APPLY, json::apply_body(object)).await
    }

    /// What an apply would make of the object. Nothing is stored.
    pub async fn try_apply(
        &self,
        key: &Key,
        manager: &str,
        object: &Value,
    ) -> Result<Bytes, ApiError> {
        let path = format!("{}?dryRun=All&force=true&fieldManager={}", key.path(), escape(manager));
        self.request(Method::PATCH, &path, APPLY, json::apply_body(object)).await
    }

    /// What a merge patch would make of the object. Nothing is stored.
    pub async fn try_merge(&self, key: &Key, patch: &Value) -> Result<Bytes, ApiError> {
        let path = format!("{}?dryRun=All", key.path());
        self.request(Method::PATCH, &path, MERGE, patch.to_string().into()).await
    }

    /// Succeeds if the server would create the object, were its name free. Nothing is stored.
    ///
    /// The server looks for the name last, after validation and admission.
    pub async fn try_create(
        &self,
        key: &Key,
        manager: &str,
        object: &Value,
    ) -> Result<(), ApiError> {
        let objects = key.kind.path(key.name.namespace());
        let path = format!("{objects}?dryRun=All&fieldManager={}", escape(manager));
        match self.request(Method::POST, &path, JSON, object.to_string().into()).await {
            Err(error) if error.reason == "AlreadyExists" => Ok(()),
            reply => reply.map(drop),
        }
    }

    pub async fn merge(&self, path: &str, manager: &str, patch: &Value) -> Result<Bytes, ApiError> {
        let path = format!("{path}?fieldManager={}", escape(manager));
        self.write(Method::PATCH, &path, MERGE, patch.to_string().into()).await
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

    /// Deletes just this version of this object.
    pub async fn delete(&self, key: &Key, uid: &str, version: &str) -> Result<Bytes, ApiError> {
        // Without the policy, a Job's Pods would be left behind.
        self.delete_with(key, uid, version, "Background").await
    }

    /// As [`Self::delete`], but what the object owns stays.
    pub async fn orphan(&self, key: &Key, uid: &str, version: &str) -> Result<Bytes, ApiError> {
        self.delete_with(key, uid, version, "Orphan").await
    }

    /// With a version too, a conflict could use up a disruption budget, and evict nothing.
    pub async fn evict(&self, pod: &Key, uid: &str) -> Result<Bytes, ApiError> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": pod.stub()["metadata"],
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        self.create(&format!("{}/eviction", pod.path()), &eviction).await
    }

    /// Any request and its reply, as they are. The caller sets the deadline.
    pub(crate) async fn relay(&self, request: Request<Body>) -> Result<Response<Body>, ApiError> {
        self.client.send(request).await.map_err(broken)
    }

    async fn delete_with(
        &self,
        key: &Key,
        uid: &str,
        version: &str,
        policy: &str,
    ) -> Result<Bytes, ApiError> {
        let preconditions = json!({"uid": uid, "resourceVersion": version});
        let options = json!({"propagationPolicy": policy, "preconditions": preconditions});
        self.write(Method::DELETE, &key.path(), JSON, options.to_string().into()).await
    }

    async fn write(
        &self,
        method: Method,
        path: &str,
        media: &str,
        body: Vec<u8>,
    ) -> Result<Bytes, ApiError> {
        // The gate is checked after any wait, as the Lease may have run out meanwhile.
        self.wait_for_turn(path).await?;
        self.check_gate()?;
        self.exchange(method, path, media, body).await
    }

    /// Any request, whatever the write gate says. `media` is the body's type, or for a GET the reply's.
    pub async fn request(
        &self,
        method: Method,
        path: &str,
        media: &str,
        body: Vec<u8>,
    ) -> Result<Bytes, ApiError> {
        self.wait_for_turn(path).await?;
        self.exchange(method, path, media, body).await
    }

    async fn exchange(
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
            if head.status.is_success() {
                return Ok(body);
            }
            let reply = body.collect_bytes().await.map_err(broken)?;
            let seconds =
                head.headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
            let retry_after = seconds.map(|it| Duration::from_secs(it).min(LONGEST_RETRY_AFTER));
            let error = ApiError { retry_after, ..ApiError::from_reply(code, &reply) };
            self.throttle(path, &error);
            Err(error)
        };
        tokio::time::timeout(DEADLINE, exchange).await.unwrap_or_else(|_| Err(late()))
    }

    fn throttle(&self, path: &str, error: &ApiError) {
        let Some(wait) = error.retry_after else { return };
        let (mut throttled, now) = (lock(&self.throttled), Instant::now());
        throttled.retain(|_, (until, _)| *until > now);
        throttled.insert(without_query(path).into(), (now + wait, error.clone()));
    }

    async fn wait_for_turn(&self, path: &str) -> Result<(), ApiError> {
        let Some((until, error)) = lock(&self.throttled).get(without_query(path)).cloned() else {
            return Ok(());
        };
        match until.saturating_duration_since(Instant::now()) {
            left if left > SHORT_WAIT => Err(ApiError { retry_after: Some(left), ..error }),
            _ => {
                tokio::time::sleep_until(until).await;
                Ok(())
            }
        }
    }
}

fn without_query(path: &str) -> &str {
    path.split_once('?').map_or(path, |(path, _)| path)
}

pub(crate) fn broken(error: kube::Error) -> ApiError {
    let cause = anyhow::Error::new(error).root_cause().to_string();
    ApiError::unanswered(format!("the API server did not answer: {cause}"))
}

fn late() -> ApiError {
    ApiError::unanswered(format!("the API server did not answer within {DEADLINE:?}"))
}
