//! Asks the API server whether the bearer of a token may read `/metrics`.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use http::header::AUTHORIZATION;
use http::{HeaderMap, Method, StatusCode};
use pintle_cluster::api::{Api, ApiError, JSON};
use pintle_cluster::tasks::lock;
use pintle_model::marks;
use serde_json::{Value, json};
use tokio::sync::Mutex;

/// So that a scrape does not cost two requests.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);
const MAX_REMEMBERED: usize = 64;

pub type Denial = (StatusCode, String);

pub struct Access {
    api: Api,
    /// The hashes of the tokens that have passed.
    passed: std::sync::Mutex<HashMap<[u8; 32], Instant>>,
    /// Held for a review, so that strangers can cause only one at a time.
    reviewing: Mutex<()>,
}

impl Access {
    pub fn new(api: Api) -> Self {
        Self { api, passed: Default::default(), reviewing: Mutex::default() }
    }

    pub async fn check(&self, headers: &HeaderMap) -> Result<(), Denial> {
        let header = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        let token = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let token = token.map(|(_, token)| token.trim()).filter(|token| !token.is_empty());
        let token = token.ok_or((StatusCode::UNAUTHORIZED, "send a bearer token\n".into()))?;
        let hash = marks::hash(&[token]);
        if lock(&self.passed).get(&hash).is_some_and(|when| when.elapsed() < REMEMBERED_FOR) {
            return Ok(());
        }
        let _reviewing = self.reviewing.lock().await;
        self.review(token).await?;
        let mut passed = lock(&self.passed);
        passed.retain(|_, when| when.elapsed() < REMEMBERED_FOR);
        if passed.len() < MAX_REMEMBERED {
            passed.insert(hash, Instant::now());
        }
        Ok(())
    }

    async fn review(&self, token: &str) -> Result<(), Denial> {
        let reviewed = self.ask("authentication", "TokenReview", json!({"token": token})).await?;
        if reviewed["authenticated"] != true {
            return Err((
                StatusCode::UNAUTHORIZED,
                "the API server does not know the token\n".into(),
            ));
        }
        let user = &reviewed["user"];
        let question = json!({
            "user": user["username"], "uid": user["uid"], "groups": user["groups"], "extra": user["extra"],
            "nonResourceAttributes": {"verb": "get", "path": "/metrics"},
        });
        match self.ask("authorization", "SubjectAccessReview", question).await?["allowed"] == true {
            true => Ok(()),
            false => {
                Err((StatusCode::FORBIDDEN, format!("{} may not get /metrics\n", user["username"])))
            }
        }
    }

    /// Returns the review's status.
    async fn ask(&self, group: &str, kind: &str, spec: Value) -> Result<Value, Denial> {
        let version = format!("{group}.k8s.io/v1");
        let path = format!("/apis/{version}/{}s", kind.to_lowercase());
        let review = json!({"apiVersion": version, "kind": kind, "spec": spec}).to_string();
        let reply = self.api.request(Method::POST, &path, JSON, review.into()).await;
        let reply =
            reply.and_then(|it| serde_json::from_slice::<Value>(&it).map_err(ApiError::unanswered));
        reply.map(|mut review| review["status"].take()).map_err(|error| {
            let cause = match error.code {
                403 => "bind the ClusterRole system:auth-delegator to the host's service account",
                _ => "the API server did not answer",
            };
            (StatusCode::SERVICE_UNAVAILABLE, format!("the host cannot make a {kind}: {cause}\n"))
        })
    }
}
