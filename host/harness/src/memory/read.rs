//! Discovery, lists and watches.

use std::sync::Arc;

use futures::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use pintle_model::selector::Selector;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::kinds::Served;
use super::store::{Change, FIRST_VERSION, Store};
use crate::http::{Refusal, Reply, Route, reply};

pub fn discovery(store: &Store, api_version: &str) -> Option<Reply> {
    let kinds = store.kinds.iter().filter(|kind| kind.api_version == api_version);
    let resources: Vec<Value> = kinds.flat_map(|kind| kind.resources()).collect();
    resources.first()?;
    let list =
        json!({"kind": "APIResourceList", "groupVersion": api_version, "resources": resources});
    Some(reply(200, list.to_string()))
}

/// Which objects a request is about, and in what form it wants them.
pub struct View {
    kind: Arc<Served>,
    resource: String,
    namespace: String,
    selector: Selector,
    metadata_only: bool,
}

impl View {
    pub fn new(kind: Arc<Served>, route: &Route, accept: &str) -> Result<Self, Refusal> {
        let (resource, namespace) = (kind.resource(), route.namespace.clone());
        let selector = route.parameter("labelSelector").parse();
        let selector = selector.map_err(|error| Refusal::new(400, format!("{error:#}")))?;
        let metadata_only = accept.contains("as=PartialObjectMetadata");
        Ok(Self { kind, resource, namespace, selector, metadata_only })
    }

    pub fn reply(&self, code: u16, object: &Value) -> Reply {
        reply(code, self.show(object))
    }

    /// Always in one page, which the API allows whatever the limit.
    pub fn list(&self, store: &Store) -> Reply {
        let objects = store.all(&self.resource).filter(|object| self.includes(object));
        let items: Vec<String> = objects.map(|object| self.show(object)).collect();
        let (api_version, kind, version) =
            (&self.kind.api_version, &self.kind.name, store.version());
        let head = format!(r#""apiVersion":"{api_version}","kind":"{kind}List""#);
        let metadata = format!(r#""metadata":{{"resourceVersion":"{version}"}}"#);
        reply(200, format!(r#"{{{head},{metadata},"items":[{}]}}"#, items.join(",")))
    }

    /// Ends when the kind is no longer served as it was.
    pub fn watch(self, store: watch::Receiver<Store>, route: &Route) -> Reply {
        let since = route.parameter("resourceVersion").parse().unwrap_or(FIRST_VERSION);
        let start = (self, store, since.saturating_sub(FIRST_VERSION));
        let events = stream::unfold(start, |(view, mut store, mut next)| async move {
            loop {
                let (event, served) = {
                    let store = store.borrow_and_update();
                    let event = store.log.iter().skip(next).find_map(|change| {
                        next += 1;
                        view.event(change, FIRST_VERSION + next)
                    });
                    (event, store.kinds.iter().any(|kind| Arc::ptr_eq(kind, &view.kind)))
                };
                match event {
                    Some(event) => return Some((event, (view, store, next))),
                    None if served => store.changed().await.ok()?,
                    None => return None,
                }
            }
        });
        let frames = events.map(|event: String| Ok(Frame::data(event.into())));
        Reply::new(BodyExt::boxed_unsync(StreamBody::new(frames)))
    }

    fn event(&self, change: &Change, version: usize) -> Option<String> {
        if change.key.resource != self.resource {
            return None;
        }
        let seen =
            |object: &Option<Arc<Value>>| object.clone().filter(|object| self.includes(object));
        let (event, object) = match (seen(&change.before), seen(&change.after)) {
            (None, after) => ("ADDED", after?),
            (Some(_), Some(after)) => ("MODIFIED", after),
            (Some(mut before), None) => {
                Arc::make_mut(&mut before)["metadata"]["resourceVersion"] =
                    version.to_string().into();
                ("DELETED", before)
            }
        };
        Some(format!("{{\"type\":\"{event}\",\"object\":{}}}\n", self.show(&object)))
    }

    fn includes(&self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        (self.namespace.is_empty() || metadata["namespace"] == self.namespace)
            && self.selector.matches(|label| metadata["labels"][label].as_str())
    }

    fn show(&self, object: &Value) -> String {
        if self.metadata_only {
            let head = r#""apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata""#;
            return format!(r#"{{{head},"metadata":{}}}"#, object["metadata"]);
        }
        if object["apiVersion"] == self.kind.api_version {
            return object.to_string();
        }
        let mut converted = object.clone();
        converted["apiVersion"] = self.kind.api_version.as_str().into();
        converted.to_string()
    }
}
