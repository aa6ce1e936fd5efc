//! What a plugin returns: the types of `wit/operator.wit`, free of the runtime that carries them.

use std::sync::Arc;

use crate::gauge::Sample;

/// One call of a method of `desired` in the WIT package. Bytes should be JSON, but are unchecked.
#[derive(Clone, Debug)]
pub enum Write {
    NextWave,
    Child(Vec<u8>, Policy),
    Keep(ObjectRef),
    Remove(ObjectRef),
    Contribute(Vec<u8>),
    Amend(ObjectRef, Vec<u8>),
    Send { secret: String, key: String, object: Vec<u8> },
    Status(Vec<u8>),
    Event { warning: bool, reason: String, message: String },
    WakeAfter(u64),
    Healthy(bool),
    Routine(KindRef, Option<String>),
    Evict { pod: ObjectRef, uid: String },
    DeletePod { pod: ObjectRef, uid: String },
    RecreateAroundPods(ObjectRef),
    GrowClaims(ObjectRef),
    Run(Vec<u8>),
    Effect(String, Box<Request>),
    Gauge(Sample),
    GiveUp,
}

/// An HTTP request as a plugin words it, not yet checked.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub via: Option<ObjectRef>,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub credentials: Option<String>,
}

/// A list in another cluster, as a plugin words it.
#[derive(Clone, Debug)]
pub struct RemoteList {
    pub secret: String,
    pub key: String,
    pub kind: KindRef,
    pub namespace: Option<String>,
    pub selector: String,
    pub fields: Vec<String>,
}

/// What has come of a request. A failure is never an empty answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Pending,
    Answered { status: u16, body: Arc<[u8]> },
    Failed(String),
    NotAllowed(String),
}

impl Reply {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Answered { status: 200..300, .. })
    }
}

/// How a call ended. Only `Complete` lets the host prune, withdraw or end a teardown.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Complete,
    Waiting(String),
    Paused,
    Failed(String),
    Invalid(String),
}

/// How a child is to be treated.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Policy {
    pub create_only: bool,
    pub recreate: bool,
    pub retain: bool,
    pub adopt: bool,
    /// A StatefulSet is recreated around its Pods.
    pub keeps_pods: bool,
}

/// An object as a plugin names it, not yet checked against the plugin's access.
#[derive(Clone, Debug)]
pub struct ObjectRef {
    pub kind: KindRef,
    /// None for the parent's.
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct KindRef {
    pub api_version: String,
    pub kind: String,
}

impl Write {
    /// What it costs the host to hold. The fixed part bounds the number of empty writes.
    pub fn size(&self) -> usize {
        256 + match self {
            Self::NextWave | Self::WakeAfter(_) | Self::Healthy(_) | Self::GiveUp => 0,
            Self::Child(json, _) | Self::Contribute(json) | Self::Status(json) => json.len(),
            Self::Run(json) => json.len(),
            Self::Keep(object) | Self::Remove(object) => object.size(),
            Self::RecreateAroundPods(object) | Self::GrowClaims(object) => object.size(),
            Self::Evict { pod, uid } | Self::DeletePod { pod, uid } => pod.size() + uid.len(),
            Self::Effect(key, request) => key.len() + request.size(),
            Self::Gauge(Sample { name, labels, .. }) => {
                name.len() + labels.iter().map(|it| it.len() + 24).sum::<usize>()
            }
            Self::Amend(object, patch) => object.size() + patch.len(),
            Self::Send { secret, key, object } => secret.len() + key.len() + object.len(),
            Self::Event { reason, message, .. } => reason.len() + message.len(),
            Self::Routine(KindRef { api_version, kind }, name) => {
                api_version.len() + kind.len() + name.as_ref().map_or(0, String::len)
            }
        }
    }
}

impl Request {
    pub fn size(&self) -> usize {
        let headers = self.headers.iter().map(|(name, value)| name.len() + value.len() + 48);
        let named = self.via.as_ref().map_or(0, ObjectRef::size)
            + self.credentials.as_ref().map_or(0, String::len);
        self.method.len() + self.url.len() + self.body.len() + named + headers.sum::<usize>()
    }
}

impl ObjectRef {
    pub fn size(&self) -> usize {
        let namespace = self.namespace.as_ref().map_or(0, String::len);
        self.kind.api_version.len() + self.kind.kind.len() + namespace + self.name.len()
    }
}
