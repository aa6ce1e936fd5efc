//! What goes into a call of a plugin, and what comes out.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;

use crate::{Availability, Kind, Level, ObjectRef, Policy, Refusal};

/// All that one call can know.
#[derive(Clone)]
pub struct Call {
    pub reads: Arc<dyn Reads>,
    pub config: Arc<[u8]>,
    pub host_namespace: String,
    pub watched_namespaces: Vec<String>,
    /// Milliseconds since 1970.
    pub now: u64,
    pub seed: [u8; 32],
    pub limits: Limits,
}

/// Answers a plugin's questions, as `observed` in the WIT package has them. An error ends the
/// call. While an answer is awaited the guest is suspended and uses none of its time.
pub trait Reads: Send + Sync {
    fn get(&self, object: ObjectRef, fields: Vec<String>) -> Answer<'_, Option<Vec<u8>>>;
    fn list(
        &self,
        kind: Kind,
        namespace: Option<String>,
        selector: String,
        fields: Vec<String>,
    ) -> Answer<'_, Vec<Vec<u8>>>;
    fn contributed(&self, object: ObjectRef) -> Answer<'_, Option<Vec<u8>>>;
    fn availability(&self, kind: Kind) -> Answer<'_, Availability>;
    fn allows(
        &self,
        service_account: ObjectRef,
        verb: String,
        object: ObjectRef,
    ) -> Answer<'_, bool>;
    fn refusals(&self) -> Vec<Refusal>;
}

type Answer<'a, T> = BoxFuture<'a, anyhow::Result<T>>;

/// What one call may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Processor time, so a busy or frozen machine fails no call.
    pub cpu: Duration,
    pub memory_bytes: usize,
    pub output_bytes: usize,
    pub reads: usize,
}

impl Default for Limits {
    fn default() -> Self {
        // The time is for an RSA key, the slowest thing that a plugin has reason to make.
        Self {
            cpu: Duration::from_secs(10),
            memory_bytes: 128 << 20,
            output_bytes: 16 << 20,
            reads: 10_000,
        }
    }
}

/// The end of a call, good or bad.
#[derive(Debug)]
pub struct Finished<T> {
    pub result: Result<T, Fault>,
    /// Not yet masked: they may hold anything that the call read.
    pub logs: Vec<(Level, String)>,
    pub cpu: Duration,
}

/// Why a call gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the plugin trapped: {0}")]
    Trap(String),
    #[error("the plugin used more than {} ms of processor time; see spec.limits.cpuMilliseconds", .0.as_millis())]
    Time(Duration),
    #[error("the plugin used more than {} MiB of memory; see spec.limits.memoryMiB", .0 >> 20)]
    Memory(usize),
    #[error("the plugin returned more than {} MiB; see spec.limits.outputMiB", .0 >> 20)]
    Output(usize),
    #[error("the plugin made more than {0} reads in one call; see spec.limits.reads")]
    Reads(usize),
    /// The error of a [`Reads`] method.
    #[error("{0:#}")]
    Unanswered(anyhow::Error),
}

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
}

impl Write {
    /// What it costs the host to hold. The fixed part bounds the number of empty writes.
    pub(crate) fn size(&self) -> usize {
        256 + match self {
            Self::NextWave | Self::WakeAfter(_) | Self::Healthy(_) => 0,
            Self::Child(json, _) | Self::Contribute(json) | Self::Status(json) => json.len(),
            Self::Keep(object) | Self::Remove(object) => object.size(),
            Self::Amend(object, patch) => object.size() + patch.len(),
            Self::Send { secret, key, object } => secret.len() + key.len() + object.len(),
            Self::Event { reason, message, .. } => reason.len() + message.len(),
        }
    }
}

impl ObjectRef {
    pub(crate) fn size(&self) -> usize {
        let namespace = self.namespace.as_ref().map_or(0, String::len);
        self.kind.api_version.len() + self.kind.kind.len() + namespace + self.name.len()
    }
}
