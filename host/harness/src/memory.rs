//! A cluster in memory, behind a real [`kube::Client`], so that the engine runs over it unchanged.
//!
//! It answers at once and never forgets a change, so every watch can resume. docs/testing.md lists
//! what it does not model.

mod eviction;
mod fields;
mod kinds;
mod rbac;
mod read;
mod rules;
mod schema;
mod store;
mod write;

use std::sync::Arc;

use http::request::Parts;
use http::{Method, Request};
use jiff::Timestamp;
use kube::client::Body;
use serde_json::{Value, json};
use tokio::sync::watch;

use self::fields::Writer;
use self::read::View;
use self::store::{Key, Store};
use self::write::{Verb, Write};
use crate::http::{Refusal, Reply, Route, reply};
use crate::kind::Kind;

/// The field manager of a case's own writes.
pub const MANAGER: &str = "pintle-test";

/// That of the built-in kinds.
const VERSION: &str = "v1.34.0";

/// Clones are the same cluster. The channel serves as the lock, and wakes the watches.
#[derive(Clone)]
pub struct Memory(watch::Sender<Store>);

impl Default for Memory {
    fn default() -> Self {
        Self(watch::Sender::new(Store::new()))
    }
}

impl Memory {
    /// Another cluster with the same content, whose new UIDs follow from `seed`.
    pub fn fork(&self, seed: u64) -> Self {
        let mut store = self.0.borrow().clone();
        store.seed = seed;
        Self(watch::Sender::new(store))
    }

    pub fn built_in_kinds() -> impl Iterator<Item = Kind> {
        kinds::BUILT_IN.iter().map(|served| Kind::clone(served))
    }

    pub fn set_time(&self, now: Timestamp) {
        self.0.send_modify(|store| store.now = now);
    }

    pub fn get(&self, kind: &Kind, namespace: &str, name: &str) -> Option<Arc<Value>> {
        self.0.borrow().objects.get(&Key::new(kind.resource(), namespace, name)).cloned()
    }

    /// Applies a CRD with no request, and so with no runtime.
    pub fn install(&self, crd: &Value) -> Result<(), Refusal> {
        let key = Key::new(store::CRDS, "", crate::object::text(&crd["metadata"]["name"]));
        let kind = kinds::BUILT_IN.iter().find(|kind| kind.resource() == store::CRDS);
        let kind = kind.expect("CRDs are built in");
        let writer = Writer { manager: MANAGER, status: false };
        let write = Write { verb: Verb::Apply, kind, key, writer, strict: false, dry_run: false };
        self.modify(|store| write.perform(store, crd.clone())).map(drop)
    }

    pub fn client(&self) -> kube::Client {
        let cluster = self.clone();
        let serve = move |request: Request<Body>| {
            let cluster = cluster.clone();
            async move {
                let (head, body) = request.into_parts();
                let answer = cluster.answer(&head, &body.collect_bytes().await?);
                Ok::<_, kube::Error>(answer.unwrap_or_else(|refusal| refusal.reply()))
            }
        };
        kube::Client::new(tower::service_fn(serve), "default")
    }

    fn answer(&self, head: &Parts, body: &[u8]) -> Result<Reply, Refusal> {
        let route = Route::of(&head.uri);
        let header =
            |name| head.headers.get(name).and_then(|v| v.to_str().ok()).unwrap_or_default();
        let mut body = match body {
            [] => Value::Null,
            _ => serde_json::from_slice(body).map_err(|e| Refusal::new(400, e.to_string()))?,
        };
        if head.uri.path() == "/version" {
            return Ok(reply(200, json!({"gitVersion": VERSION}).to_string()));
        }
        if route.plural.is_empty() {
            return read::discovery(&self.0.borrow(), &route.api_version)
                .ok_or_else(Refusal::no_such_page);
        }
        if route.plural == "subjectaccessreviews" && body.is_object() {
            body["status"] = json!({"allowed": rbac::allows(&self.0.borrow(), &body["spec"])});
            return Ok(reply(201, body.to_string()));
        }
        if (&*route.plural, &*route.subresource) == ("pods", "eviction") {
            let pod = Key::new("pods", &route.namespace, &route.name);
            self.modify(|store| eviction::evict(store, &pod, &body["deleteOptions"]))?;
            return Ok(reply(201, json!({"kind": "Status", "status": "Success"}).to_string()));
        }
        let kind = self
            .0
            .borrow()
            .kinds
            .iter()
            .find(|kind| kind.plural == route.plural && kind.api_version == route.api_version)
            .cloned();
        let status = route.subresource == "status";
        let kind = kind.filter(|kind| route.subresource.is_empty() || (status && kind.has_status));
        let kind = kind.ok_or_else(Refusal::no_such_page)?;
        let view = View::new(kind.clone(), &route, header("accept"))?;
        let mut key = Key::new(kind.resource(), &route.namespace, &route.name);
        let verb = match (&head.method, header("content-type")) {
            (&Method::GET, _) if route.is_watch() => {
                return Ok(view.watch(self.0.subscribe(), &route));
            }
            (&Method::GET, _) if route.name.is_empty() => return Ok(view.list(&self.0.borrow())),
            (&Method::GET, _) => {
                let object = self.0.borrow().objects.get(&key).cloned();
                return Ok(view.reply(200, &*object.ok_or_else(|| write::not_found(&key))?));
            }
            (&Method::DELETE, _) => {
                return Ok(
                    view.reply(200, &*self.modify(|store| write::delete(store, &key, &body))?)
                );
            }
            (&Method::POST, _) => Verb::Create,
            (&Method::PATCH, "application/apply-patch+yaml") => Verb::Apply,
            (&Method::PATCH, "application/merge-patch+json") => Verb::Merge,
            (method, content) => {
                return Err(Refusal::new(
                    415,
                    format!("the in-memory cluster has no {method} of {content}"),
                ));
            }
        };
        if verb == Verb::Create {
            let generated = || {
                format!(
                    "{}{}",
                    crate::object::text(&body["metadata"]["generateName"]),
                    self.0.borrow().version()
                )
            };
            key.name = body["metadata"]["name"].as_str().map_or_else(generated, String::from);
        }
        let code = if self.0.borrow().objects.contains_key(&key) { 200 } else { 201 };
        let write = Write {
            verb,
            kind: &kind,
            key,
            writer: Writer { manager: route.parameter("fieldManager"), status },
            strict: route.parameter("fieldValidation") == "Strict",
            dry_run: route.parameter("dryRun") == "All",
        };
        Ok(view.reply(code, &*self.modify(|store| write.perform(store, body))?))
    }

    fn modify<T>(
        &self,
        change: impl FnOnce(&mut Store) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let mut result = Err(Refusal::new(500, "nothing was changed"));
        self.0.send_modify(|store| result = change(store));
        result
    }
}
