//! Stands between the engine and the cluster. It notes each write, does what `refuse`, `forbid`
//! and `--faults` ask for, and hides from the engine what a real server holds beside the case.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http::request::Parts;
use http::{Method, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use kube::client::Body;
use pintle_cluster::tasks::lock;
use serde::Deserialize;
use serde_json::{Value, json};
use tower::BoxError;

use super::journal::{Disturbance, INJECTED, Journal, WriteOutcome, Written};
use crate::cluster::Cluster;
use crate::http::{Refusal, Reply, Route, reply};
use crate::kind::Kind;
use crate::object::text;
use crate::roll;

#[derive(Clone)]
pub struct Tap {
    cluster: Cluster,
    journal: Arc<Mutex<Journal>>,
    process: u64,
    /// In memory, writes go one at a time, so that a crash can fall between any two.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Tap {
    /// A client for the journal's current process.
    pub fn client(cluster: &Cluster, journal: &Arc<Mutex<Journal>>) -> kube::Client {
        let tap = Self {
            cluster: cluster.clone(),
            journal: journal.clone(),
            turn: Arc::default(),
            process: lock(journal).process,
        };
        kube::Client::new(tower::service_fn(move |request| tap.clone().answer(request)), "default")
    }

    async fn answer(self, request: Request<Body>) -> Result<Reply, BoxError> {
        let (head, body) = request.into_parts();
        let (route, body) = (Route::of(&head.uri), body.collect_bytes().await?);
        self.hang_if_dead().await;
        let version =
            lock(&self.journal).server_version.clone().filter(|_| head.uri.path() == "/version");
        let answer = match self.cluster.kind_at(&route) {
            None if version.is_some() => Ok(reply(200, json!({"gitVersion": version}).to_string())),
            None if route.plural.is_empty() => self.discover(head, &route).await,
            None if route.plural == "subjectaccessreviews" => {
                self.exchange(head, body).await.map(|(code, body)| reply(code, body))
            }
            None => Ok(Refusal::no_such_page().reply()),
            Some(_) if route.parameter("dryRun") == "All" => {
                self.exchange(head, body).await.map(|(code, body)| reply(code, body))
            }
            Some(kind)
                if kind.resource() == "events" && !route.name.is_empty()
                    || head.method == Method::POST && route.subresource != "eviction" =>
            {
                self.tell(head, body).await
            }
            Some(kind) if head.method == Method::GET => self.read(head, &route, kind).await,
            Some(kind) => self.write(head, body, &route, &kind).await,
        };
        self.hang_if_dead().await;
        answer
    }

    async fn hang_if_dead(&self) {
        if !lock(&self.journal).is_alive(self.process) {
            std::future::pending().await
        }
    }

    async fn discover(&self, head: Parts, route: &Route) -> Result<Reply, BoxError> {
        let (code, body) = self.exchange(head, Bytes::new()).await?;
        Ok(self.narrow(code, body, "resources", |resource| {
            let served = |kind: &Kind| {
                kind.api_version == route.api_version && resource["kind"] == kind.name
            };
            self.cluster.kind(served).is_some()
        }))
    }

    /// Events are not part of a cluster's state, so they are neither counted nor spoiled.
    async fn tell(&self, head: Parts, body: Bytes) -> Result<Reply, BoxError> {
        let writes = head.method != Method::GET;
        let (code, body) = self.exchange(head, body).await?;
        if writes && code < 300 {
            lock(&self.journal).step.events.extend(serde_json::from_slice(&body).ok());
        }
        Ok(reply(code, body))
    }

    async fn read(&self, head: Parts, route: &Route, kind: Kind) -> Result<Reply, BoxError> {
        if lock(&self.journal).is_forbidden(&kind) {
            return Ok(
                Refusal::new(403, format!("{} is forbidden by the case", kind.plural)).reply()
            );
        }
        if route.is_watch() {
            return Ok(self.watch(self.forward(head, Bytes::new()).await?, kind));
        }
        if !route.name.is_empty()
            && !self.cluster.has_claimed(&kind.id(&route.namespace, &route.name))
        {
            return Ok(Refusal::no_such_page().reply());
        }
        let (code, body) = self.exchange(head, Bytes::new()).await?;
        Ok(match route.name.is_empty() {
            true => self.narrow(code, body, "items", |object| self.shows(&kind, object)),
            false => reply(code, body),
        })
    }

    fn watch(&self, response: Response<Body>, kind: Kind) -> Reply {
        let (head, body) = response.into_parts();
        let (tap, resource, mut partial) = (self.clone(), kind.resource(), Vec::new());
        let filtered = head.status.is_success() && self.cluster.is_real();
        let visible = move |data: Bytes| {
            if !filtered {
                return data;
            }
            let mut shown = Vec::new();
            for piece in data.split_inclusive(|&byte| byte == b'\n') {
                partial.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    let (event, line): (Value, _) =
                        (serde_json::from_slice(&partial).unwrap_or_default(), partial.drain(..));
                    if matches!(text(&event["type"]), "BOOKMARK" | "ERROR")
                        || tap.shows(&kind, &event["object"])
                    {
                        shown.extend(line);
                    }
                }
            }
            shown.into()
        };
        let disturbance = lock(&self.journal).disturbance;
        let frames = body.into_data_stream().map_ok(visible).enumerate().then(move |(i, data)| {
            let delay = match disturbance {
                Disturbance::Delay(seed) => {
                    let lag = roll((seed.min(!seed), &resource)) % 4000;
                    Some(if seed < !seed { lag } else { 4000 - lag } + roll((seed, i)) % 20)
                }
                _ => None,
            };
            async move {
                if let Some(delay) = delay {
                    tokio::time::sleep(Duration::from_millis(delay)).await;
                }
                data.map(Frame::data).map_err(BoxError::from)
            }
        });
        Response::from_parts(head, BodyExt::boxed_unsync(StreamBody::new(frames)))
    }

    async fn write(
        &self,
        mut head: Parts,
        body: Bytes,
        route: &Route,
        kind: &Kind,
    ) -> Result<Reply, BoxError> {
        let id = kind.id(&route.namespace, &route.name);
        if let Some(refuse) = lock(&self.journal).refusal(&id) {
            return Ok(Refusal::new(refuse.code, &refuse.message).reply());
        }
        if let Err(error) = self.cluster.claim(kind, &id).await {
            return Ok(Refusal::new(403, format!("{error:#}")).reply());
        }
        let _turn = if self.cluster.is_real() { None } else { Some(self.turn.lock().await) };
        self.hang_if_dead().await;
        let outcome = lock(&self.journal).next_outcome();
        if outcome == WriteOutcome::Fails {
            return Ok(Refusal::new(503, format!("a failure {INJECTED}")).reply());
        }
        let applies = route.parameter("force") == "true";
        if head.method == Method::PATCH && !applies {
            // The server would silently drop a status field that the CRD lacks.
            head.uri = format!("{}&fieldValidation=Strict", head.uri).parse()?;
        }
        let removes_pod = kind.resource() == "pods" && head.method != Method::PATCH;
        let (code, answer) = self.exchange(head, body.clone()).await?;
        // A real server quotes the whole object first, and the host would cut off the rest.
        if code == 422
            && let Ok(status) = serde_json::from_slice::<Value>(&answer)
            && let Some((_, fault)) = text(&status["message"]).split_once("strict decoding error: ")
        {
            return Ok(Refusal::new(code, fault).reply());
        }
        if code < 300 {
            let (asked, stored) = (Identity::of(&body), Identity::of(&answer));
            let changed = asked.resource_version.is_empty()
                || asked.resource_version != stored.resource_version;
            let contributes =
                pintle_model::marks::OwnerId::from_manager(route.parameter("fieldManager"))
                    .is_some();
            let mut journal = lock(&self.journal);
            journal.created.extend((code == 201 && !removes_pod).then_some(stored.uid));
            journal.step.effects.extend(removes_pod.then(|| id.clone()));
            journal.wrote(Written {
                id,
                changed,
                child: (applies && !contributes).then_some(body),
                reply: answer.clone(),
            });
        }
        Ok(match outcome {
            WriteOutcome::GoesUnanswered => {
                Refusal::new(504, format!("a lost reply {INJECTED}")).reply()
            }
            _ => reply(code, answer),
        })
    }

    fn shows(&self, kind: &Kind, object: &Value) -> bool {
        let metadata = &object["metadata"];
        self.cluster.has_claimed(&kind.id(text(&metadata["namespace"]), text(&metadata["name"])))
    }

    /// A real server's reply, with only the `shown` items of its list.
    fn narrow(&self, code: u16, body: Bytes, list: &str, shown: impl Fn(&Value) -> bool) -> Reply {
        let parsed = self.cluster.is_real().then(|| serde_json::from_slice::<Value>(&body).ok());
        let Some(mut parsed) = parsed.flatten() else { return reply(code, body) };
        if let Some(Value::Array(items)) = parsed.get_mut(list) {
            items.retain(shown);
        }
        reply(code, parsed.to_string())
    }

    async fn exchange(&self, head: Parts, body: Bytes) -> Result<(u16, Bytes), BoxError> {
        let response = self.forward(head, body).await?;
        Ok((response.status().as_u16(), response.into_body().collect_bytes().await?))
    }

    async fn forward(&self, head: Parts, body: Bytes) -> kube::Result<Response<Body>> {
        self.cluster.client.send(Request::from_parts(head, Body::from(body))).await
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    uid: String,
    resource_version: String,
}

impl Identity {
    fn of(object: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        serde_json::from_slice::<Head>(object).map(|head| head.metadata).unwrap_or_default()
    }
}
