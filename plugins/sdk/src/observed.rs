//! Typed reads. Every answer subscribes the parent to changes of that answer.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::request::{Reply, Request};
use crate::{Halt, Kind, ObjectRef, Resource, decode};

/// The cluster as one call sees it. Reads look beside the parent unless told otherwise.
///
/// An object that does not fit the type asked for is [`Halt::Invalid`], naming it and the field.
/// A read beyond the declared [`Access`](crate::Access) ends the call.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    source: &'a dyn Source,
    /// None is every namespace.
    namespace: Option<&'a str>,
    fields: &'a [&'a str],
}

impl<'a> Observed<'a> {
    /// The view from a parent in `namespace`; none for a cluster-scoped parent.
    pub fn new(source: &'a dyn Source, namespace: Option<&'a str>) -> Self {
        Self { source, namespace, fields: &[] }
    }

    /// The same view of another namespace.
    pub fn in_namespace(self, namespace: &'a str) -> Self {
        Self { namespace: Some(namespace), ..self }
    }

    /// The same view, with lists covering every namespace that the host watches.
    pub fn everywhere(self) -> Self {
        Self { namespace: None, ..self }
    }

    /// The same view, with objects cut down to their identity and these JSON pointers, such as
    /// `/status/phase`. Changes to other fields then bring no call.
    pub fn fields(self, fields: &'a [&'a str]) -> Self {
        Self { fields, ..self }
    }

    pub fn get<T: Resource + DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Halt> {
        self.get_as(T::KIND, name)
    }

    /// The object, or [`Halt::Waiting`] until it appears.
    pub fn require<T: Resource + DeserializeOwned>(&self, name: &str) -> Result<T, Halt> {
        let missing = || Halt::Waiting(format!("{} does not exist", self.locate(T::kind(), name)));
        self.get(name)?.ok_or_else(missing)
    }

    /// Reads into any type, such as `Value` or a struct of the few fields that matter.
    pub fn get_as<T: DeserializeOwned>(&self, kind: Kind, name: &str) -> Result<Option<T>, Halt> {
        let object = self.locate(kind, name);
        let json = self.source.get(&object, self.fields);
        json.map(|json| decode(&json).map_err(|fault| unreadable(&json, &fault))).transpose()
    }

    pub fn exists(&self, kind: Kind, name: &str) -> bool {
        self.source.get(&self.locate(kind, name), &["/metadata/name"]).is_some()
    }

    /// Whether an object that a Pod needs is there: a ConfigMap or a Secret with every entry of
    /// `wanted`, or anything else by name. A workload need not wait in a later wave for what is.
    pub fn is_in_place<T: Resource + Serialize>(&self, wanted: &T) -> Result<bool, Halt> {
        let object: Value = serde_json::from_slice(&serde_json::to_vec(wanted)?)?;
        let mut fields = vec!["/data", "/binaryData"];
        fields.retain(|field| object.pointer(field).is_some());
        if fields.is_empty() {
            return Ok(self.exists(T::KIND, wanted.name()));
        }
        let live: Value = self.fields(&fields).get_as(T::KIND, wanted.name())?.unwrap_or_default();
        Ok(fields.iter().map(|field| &field[1..]).all(|field| {
            let mut entries = object[field].as_object().into_iter().flatten();
            entries.all(|(key, entry)| live[field][key] == *entry)
        }))
    }

    /// Whether a Deployment or StatefulSet has just the Pods that its spec asks for, all of its
    /// current template and ready. Old Pods that still serve do not hide a new image that fails.
    pub fn is_rolled_out(&self, kind: Kind, name: &str) -> Result<bool, Halt> {
        const FIELDS: [&str; 6] = [
            "/metadata/generation",
            "/status/observedGeneration",
            "/spec/replicas",
            "/status/replicas",
            "/status/updatedReplicas",
            "/status/readyReplicas",
        ];
        let live: Option<Value> = self.fields(&FIELDS).get_as(kind, name)?;
        Ok(live.is_some_and(|live| {
            let [generation, seen, wanted, counts @ ..] =
                FIELDS.map(|field| live.pointer(field).and_then(|it| it.as_i64()).unwrap_or(0));
            seen >= generation && counts == [wanted; 3]
        }))
    }

    /// Sorted by namespace and name. `selector` is a label selector; empty matches all.
    pub fn list<T: Resource + DeserializeOwned>(&self, selector: &str) -> Result<Vec<T>, Halt> {
        self.list_as(T::KIND, selector)
    }

    pub fn list_as<T: DeserializeOwned>(&self, kind: Kind, selector: &str) -> Result<Vec<T>, Halt> {
        let items = self.source.list(kind, self.namespace, selector, self.fields);
        items.iter().map(|json| decode(json).map_err(|fault| unreadable(json, &fault))).collect()
    }

    /// The fields of an object that only this parent's contribution holds.
    pub fn contributed<T: DeserializeOwned>(&self, object: &ObjectRef) -> Result<Option<T>, Halt> {
        let json = self.source.contributed(object);
        let unreadable = |fault| Halt::Invalid(format!("{object}: {fault}"));
        json.map(|json| decode(&json).map_err(unreadable)).transpose()
    }

    pub fn availability(&self, kind: Kind) -> Availability {
        self.source.availability(kind)
    }

    /// Whether the cluster has this kind, even if the host may not list it.
    pub fn is_served(&self, kind: Kind) -> bool {
        self.availability(kind) != Availability::NotServed
    }

    /// Whether the service account of this name and namespace may do `verb` to `object`.
    pub fn allows(&self, service_account: &str, verb: &str, object: &ObjectRef) -> bool {
        let kind = Kind::new("v1", "ServiceAccount", "serviceaccounts");
        self.source.allows(&self.locate(kind, service_account), verb, object)
    }

    /// The writes for this parent that were refused when last tried. See also
    /// [`Controller::status_despite_refusals`](crate::Controller::status_despite_refusals).
    pub fn refusals(&self) -> Vec<Refusal> {
        self.source.refusals()
    }

    pub fn config<T: DeserializeOwned>(&self) -> Result<T, Halt> {
        decode(&self.source.config()).map_err(|fault| Halt::Invalid(format!("config: {fault}")))
    }

    pub fn host_namespace(&self) -> String {
        self.source.host_namespace()
    }

    /// Empty when the host watches all.
    pub fn watched_namespaces(&self) -> Vec<String> {
        self.source.watched_namespaces()
    }

    /// Whether the host serves a namespace. A read in another needs rights that it may lack.
    pub fn watches(&self, namespace: &str) -> bool {
        let watched = self.watched_namespaces();
        watched.is_empty() || watched.iter().any(|name| name == namespace)
    }

    /// Whether an administrator lets the parents in a namespace reach beyond it. Ask before a parent
    /// gets anything of another namespace that has not consented, or has an effect on one.
    pub fn is_trusted(&self, namespace: &str) -> bool {
        self.source.is_trusted(namespace)
    }

    /// The latest reply to a GET, or to a POST that is declared free of effects. The host repeats the
    /// request this often, for as long as each call asks, and a changed reply brings a call.
    ///
    /// No reply is from before the parent's last effect or eviction. The host keeps no status of a
    /// call that was told [`Reply::Pending`], so such a call can simply wait.
    pub fn fetch(&self, request: &Request, every: Duration) -> Reply {
        self.source.fetch(request, every)
    }

    /// As [`Self::fetch`], for a list in the cluster whose kubeconfig is under `key` in a Secret beside
    /// the parent. [`Reply::json`] gives the whole list, or an error. The view's namespace and fields
    /// count, so call [`Self::everywhere`] first for all namespaces.
    pub fn list_remote(
        &self,
        secret: &str,
        key: &str,
        kind: Kind,
        selector: &str,
        every: Duration,
    ) -> Reply {
        let Self { namespace, fields, .. } = *self;
        self.source
            .list_remote(&RemoteList { secret, key, kind, namespace, selector, fields }, every)
    }

    /// How the [effect](crate::Desired::effect) with this key went. It is pending if the host knows of
    /// none, as after a restart.
    pub fn effect(&self, key: &str) -> Reply {
        self.source.effect(key)
    }

    /// The API server's version, such as `v1.34.3`. It needs [`Plugin::server_version`](crate::Plugin::server_version).
    pub fn server_version(&self) -> String {
        self.source.server_version()
    }

    /// Fixed for the call, and no subscription: see [`Desired::wake_after`](crate::Desired::wake_after).
    pub fn now(&self) -> Timestamp {
        let milliseconds = i64::try_from(self.source.now()).unwrap_or(i64::MAX);
        Timestamp::from_millisecond(milliseconds).unwrap_or(Timestamp::MAX)
    }

    /// Fit for keys. Each call gets other bytes: put what you make in a child, and read it back.
    pub fn random(&self, length: u32) -> Vec<u8> {
        self.source.random(length)
    }

    /// Random letters and digits, as for a password.
    pub fn random_text(&self, length: usize) -> String {
        // Drawing again for each byte that is no letter or digit keeps them equally likely.
        let bytes = std::iter::repeat_with(|| self.random(128)).flatten().map(|byte| byte & 0x7f);
        bytes.filter(u8::is_ascii_alphanumeric).map(char::from).take(length).collect()
    }

    fn locate(&self, kind: Kind, name: &str) -> ObjectRef {
        let namespace = self.namespace.filter(|_| !kind.cluster_scoped);
        kind.named(name).in_namespace(namespace.unwrap_or_default())
    }
}

fn unreadable(json: &[u8], fault: &str) -> Halt {
    let object: Value = decode(json).unwrap_or_default();
    let text = |pointer| object.pointer(pointer).and_then(|v| v.as_str()).unwrap_or_default();
    Halt::Invalid(format!("{} {}: {fault}", text("/kind"), text("/metadata/name")))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    Available,
    /// The cluster has no such kind. It reads as having no objects.
    NotServed,
    /// The host may not list it. A read of it ends the call.
    Forbidden,
}

/// A write that the API server or the host refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub object: ObjectRef,
    /// The HTTP status; 409 when the name belongs to another owner.
    pub code: u16,
    pub message: String,
}

/// What [`Observed::list_remote`] asks of a [`Source`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RemoteList<'a> {
    pub secret: &'a str,
    pub key: &'a str,
    pub kind: Kind,
    pub namespace: Option<&'a str>,
    pub selector: &'a str,
    pub fields: &'a [&'a str],
}

/// Where answers come from: the host, or a stand-in when a plugin runs natively. The methods are
/// those of `observed` in the WIT package. A namespace given for a cluster-scoped kind is ignored.
pub trait Source {
    fn get(&self, object: &ObjectRef, fields: &[&str]) -> Option<Vec<u8>>;
    fn list(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        selector: &str,
        fields: &[&str],
    ) -> Vec<Vec<u8>>;
    fn contributed(&self, object: &ObjectRef) -> Option<Vec<u8>>;
    fn availability(&self, kind: Kind) -> Availability;
    fn allows(&self, service_account: &ObjectRef, verb: &str, object: &ObjectRef) -> bool;
    fn refusals(&self) -> Vec<Refusal>;
    fn config(&self) -> Vec<u8>;
    fn host_namespace(&self) -> String;
    fn watched_namespaces(&self) -> Vec<String>;
    fn is_trusted(&self, _namespace: &str) -> bool {
        false
    }
    fn fetch(&self, _request: &Request, _every: Duration) -> Reply {
        Reply::Failed("no request is made outside the host".into())
    }
    fn list_remote(&self, _list: &RemoteList, _every: Duration) -> Reply {
        Reply::Failed("no request is made outside the host".into())
    }
    fn effect(&self, _key: &str) -> Reply {
        Reply::Pending
    }
    fn server_version(&self) -> String {
        "v1.34.0".into()
    }
    fn now(&self) -> u64;
    fn random(&self, length: u32) -> Vec<u8>;
}
