//! A small blocking client that speaks JSON.
//!
//! A kind is named as `Deployment`, or as `apps/v1/Deployment` where that is ambiguous. Objects
//! are looked for in the client's namespace, which cluster-scoped kinds ignore.

use crate::must;
use crate::process::lock;
use crate::wait::{PATIENCE, eventually, poll};
use reqwest::blocking::{Client, ClientBuilder, RequestBuilder};
use serde_json::{Value, json};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const JSON: &str = "application/json";
const MERGE: &str = "application/merge-patch+json";
const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

#[derive(Clone)]
pub struct Api {
    http: Client,
    url: String,
    token: Option<String>,
    namespace: String,
    manager: String,
    resources: Arc<Mutex<Vec<Resource>>>,
}

/// A refusal, or with code 0 no answer at all.
#[derive(Debug, thiserror::Error)]
#[error("{code} {message}")]
pub struct ApiError {
    pub code: u16,
    pub message: String,
}

#[derive(Clone)]
struct Resource {
    api_version: String,
    kind: String,
    plural: String,
    namespaced: bool,
}

impl Api {
    pub(crate) fn new(url: &str, authority: &str, token: &str) -> anyhow::Result<Self> {
        let authority = reqwest::Certificate::from_pem(authority.as_bytes())?;
        Ok(Self::over(http_client().tls_certs_only([authority]).build()?, url).with_token(token))
    }

    /// A client of the `kubectl proxy` that listens on this socket, and adds the credentials.
    pub fn through(socket: &Path) -> anyhow::Result<Self> {
        let http = http_client().tls_certs_only([]).unix_socket(socket).build()?;
        Ok(Self::over(http, "http://localhost"))
    }

    fn over(http: Client, url: &str) -> Self {
        Self {
            http,
            url: url.to_owned(),
            token: None,
            namespace: "default".to_owned(),
            manager: "test".to_owned(),
            resources: Arc::default(),
        }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The same client in another namespace. With `""`, lists span all of them.
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    /// The same client under another field manager than `test`.
    pub fn as_manager(&self, manager: &str) -> Self {
        Self { manager: manager.to_owned(), ..self.clone() }
    }

    /// The same client with another user's token.
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.to_owned()), ..self.clone() }
    }

    /// Server-side apply, with force. Waits for a kind whose CRD is only just in.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        must(self.try_apply(object))
    }

    pub fn try_apply(&self, object: &Value) -> Result<Value, ApiError> {
        let path = self.path_of(object, text(&object["metadata"]["name"]))?;
        self.write("PATCH", &format!("{path}?force=true&"), "application/apply-patch+yaml", object)
    }

    /// What an apply would make of the object.
    pub fn dry_run(&self, object: &Value) -> Result<Value, ApiError> {
        let path = self.path_of(object, text(&object["metadata"]["name"]))?;
        let path = format!("{path}?force=true&dryRun=All&");
        self.write("PATCH", &path, "application/apply-patch+yaml", object)
    }

    /// Applies each document.
    #[track_caller]
    pub fn apply_yaml(&self, yaml: &str) -> Vec<Value> {
        let documents: Vec<Value> =
            serde_saphyr::from_multiple(yaml).unwrap_or_else(|error| panic!("bad YAML: {error}"));
        documents.iter().map(|object| self.apply(object)).collect()
    }

    /// Creates by POST, as a Go operator would.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        must(self.write("POST", &format!("{}?", must(self.path_of(object, ""))), JSON, object))
    }

    /// The object, which must exist.
    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        must(self.request("GET", &must(self.path(kind, name)), None))
    }

    /// The object, if it exists.
    #[track_caller]
    pub fn find(&self, kind: &str, name: &str) -> Option<Value> {
        match self.request("GET", &must(self.path(kind, name)), None) {
            Err(ApiError { code: 404, .. }) => None,
            reply => Some(must(reply)),
        }
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        let list = self.get(kind, "");
        list["items"].as_array().cloned().unwrap_or_default()
    }

    /// A JSON merge patch, or a JSON patch if `patch` is an array.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: &Value) -> Value {
        must(self.try_patch(kind, name, patch))
    }

    pub fn try_patch(&self, kind: &str, name: &str, patch: &Value) -> Result<Value, ApiError> {
        let content = if patch.is_array() { "application/json-patch+json" } else { MERGE };
        self.write("PATCH", &format!("{}?", self.path(kind, name)?), content, patch)
    }

    /// Merges into the object's status, as its controller would: there are no nodes here.
    #[track_caller]
    pub fn set_status(&self, kind: &str, name: &str, status: &Value) -> Value {
        self.patch(kind, &format!("{name}/status"), &json!({"status": status}))
    }

    /// Deletes in the background, and does not wait.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.delete_with(kind, name, "Background");
    }

    /// `propagation` is `Background`, `Foreground` or `Orphan`.
    #[track_caller]
    pub fn delete_with(&self, kind: &str, name: &str, propagation: &str) {
        let options = json!({"propagationPolicy": propagation});
        must(self.request("DELETE", &must(self.path(kind, name)), Some(&options)));
    }

    /// Waits until the object exists and passes `check`. A failure shows what it last was.
    #[track_caller]
    pub fn wait(&self, kind: &str, name: &str, mut check: impl FnMut(&Value) -> bool) -> Value {
        let Some(object) = poll(PATIENCE, || self.find(kind, name).filter(&mut check)) else {
            let last = self.find(kind, name).unwrap_or_default();
            panic!("timed out waiting for {kind} {}/{name}, which is {last:#}", self.namespace)
        };
        object
    }

    #[track_caller]
    pub fn wait_gone(&self, kind: &str, name: &str) {
        eventually(&format!("{kind} {name} is gone"), || self.find(kind, name).is_none());
    }

    /// The Events about objects of this name.
    #[track_caller]
    pub fn events(&self, name: &str) -> Vec<Value> {
        let mut events = self.list("v1/Event");
        events.retain(|event| event["involvedObject"]["name"] == name);
        events
    }

    /// Any request. A reply that is not JSON comes back as a string.
    pub fn request(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, ApiError> {
        self.send(method, path, ("content-type", JSON), body)
    }

    /// The URL path of an object, or with no name that of its collection.
    pub fn path(&self, kind: &str, name: &str) -> Result<String, ApiError> {
        let Resource { api_version, plural, namespaced, .. } = self.resource(kind)?;
        let mut parts =
            vec![if api_version.contains('/') { "/apis" } else { "/api" }, &api_version];
        if namespaced && !self.namespace.is_empty() {
            parts.extend(["namespaces", &self.namespace]);
        }
        parts.extend([plural.as_str(), name]);
        Ok(parts.join("/").trim_end_matches('/').to_owned())
    }

    fn path_of(&self, object: &Value, name: &str) -> Result<String, ApiError> {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace);
        self.within(namespace).path(&kind_of(object), name)
    }

    /// `path` ends where a query parameter can follow.
    fn write(
        &self,
        method: &str,
        path: &str,
        content: &str,
        body: &Value,
    ) -> Result<Value, ApiError> {
        let path = format!("{path}fieldManager={}", self.manager);
        self.send(method, &path, ("content-type", content), Some(body))
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        (header, value): (&str, &str),
        body: Option<&Value>,
    ) -> Result<Value, ApiError> {
        let verb = method.parse().expect("an HTTP method");
        let request = self.http.request(verb, format!("{}{path}", self.url));
        let request =
            self.token.iter().fold(request.header(header, value), RequestBuilder::bearer_auth);
        let reply =
            request.body(body.map(pintle_model::json::apply_body).unwrap_or_default()).send();
        let (code, reply) = reply
            .and_then(|reply| Ok((reply.status().as_u16(), reply.text()?)))
            .unwrap_or_else(|error| (0, format!("{:#}", anyhow::Error::new(error))));
        let reply = serde_json::from_str(&reply).unwrap_or(Value::String(reply));
        if (200..300).contains(&code) {
            return Ok(reply);
        }
        let cause = text(reply.get("message").unwrap_or(&reply));
        Err(ApiError { code, message: format!("{method} {path}: {cause}") })
    }

    fn resource(&self, kind: &str) -> Result<Resource, ApiError> {
        let (api_version, name) = kind.rsplit_once('/').unwrap_or(("", kind));
        let known = || {
            let matches = |resource: &&Resource| {
                resource.kind == name
                    && (api_version.is_empty() || resource.api_version == api_version)
            };
            lock(&self.resources).iter().find(matches).cloned()
        };
        let rediscover = || {
            *lock(&self.resources) = self.discover().ok()?;
            known()
        };
        let found = known().or_else(|| poll(PATIENCE, rediscover));
        found.ok_or_else(|| ApiError { code: 404, message: format!("{kind} is not served") })
    }

    /// Every kind, the core group and preferred versions first.
    fn discover(&self) -> Result<Vec<Resource>, ApiError> {
        let mut resources = Vec::new();
        for root in ["/api", "/apis"] {
            for group in items(&self.send("GET", root, ("accept", DISCOVERY), None)?["items"]) {
                for version in items(&group["versions"]) {
                    let name =
                        [text(&group["metadata"]["name"]), text(&version["version"])].join("/");
                    resources.extend(items(&version["resources"]).map(|resource| Resource {
                        api_version: name.trim_start_matches('/').to_owned(),
                        kind: text(&resource["responseKind"]["kind"]).to_owned(),
                        plural: text(&resource["resource"]).to_owned(),
                        namespaced: resource["scope"] == "Namespaced",
                    }));
                }
            }
        }
        Ok(resources)
    }
}

/// The status and body of a plain HTTP GET, or nothing if no one answers.
pub fn http_get(url: &str) -> Option<(u16, String)> {
    let reply = http_client().tls_certs_only([]).build().ok()?.get(url).send().ok()?;
    Some((reply.status().as_u16(), reply.text().ok()?))
}

/// Has yet to be told which CAs to trust.
pub fn http_client() -> ClientBuilder {
    pintle_cluster::connect::install_tls();
    Client::builder().no_proxy().user_agent("pintle-tests").timeout(Duration::from_secs(90))
}

/// An object's kind, as the methods of [`Api`] take it.
pub fn kind_of(object: &Value) -> String {
    format!("{}/{}", text(&object["apiVersion"]), text(&object["kind"]))
}

/// A string's text, and otherwise none.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list's items, and otherwise none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
