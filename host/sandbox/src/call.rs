//! What goes into a call of a plugin, and what comes out.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use pintle_model::contract::{KindRef, ObjectRef, RemoteList, Reply, Request};
use pintle_model::key::Key;
use pintle_model::spec;

use crate::bindings::pintle::operator::diagnostics::Level;
use crate::bindings::pintle::operator::reads::Availability;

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
        kind: KindRef,
        namespace: Option<String>,
        selector: String,
        fields: Vec<String>,
    ) -> Answer<'_, Vec<Vec<u8>>>;
    fn contributed(&self, object: ObjectRef) -> Answer<'_, Option<Vec<u8>>>;
    fn availability(&self, kind: KindRef) -> Answer<'_, Availability>;
    fn allows(
        &self,
        service_account: ObjectRef,
        verb: String,
        object: ObjectRef,
    ) -> Answer<'_, bool>;
    fn refusals(&self) -> Vec<Refusal>;
    fn is_trusted(&self, namespace: String) -> bool;
    /// `every` is in milliseconds, here and in the next.
    fn fetch(&self, request: Request, every: u64) -> Answer<'_, Reply>;
    fn list_remote(&self, list: RemoteList, every: u64) -> Answer<'_, Reply>;
    fn effect(&self, key: String) -> Reply;
    fn server_version(&self) -> Answer<'_, String>;
}

type Answer<'a, T> = BoxFuture<'a, anyhow::Result<T>>;

/// A write that stands refused.
pub struct Refusal {
    pub key: Key,
    pub code: u16,
    pub message: String,
}

/// What one call may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Processor time, so a busy or frozen machine fails no call.
    pub cpu: Duration,
    pub memory_bytes: usize,
    pub output_bytes: usize,
    pub reads: usize,
}

impl From<&spec::Limits> for Limits {
    fn from(limits: &spec::Limits) -> Self {
        Self {
            cpu: Duration::from_millis(limits.cpu_milliseconds.into()),
            memory_bytes: (limits.memory_mib as usize) << 20,
            output_bytes: (limits.output_mib as usize) << 20,
            reads: limits.reads as usize,
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::from(&spec::Limits::default())
    }
}

/// The end of a call, good or bad.
#[derive(Debug)]
pub struct Finished<T> {
    pub result: Result<T, Fault>,
    /// Not yet masked: they may hold anything that the call read.
    pub logs: Vec<(Level, String)>,
    pub cpu: Duration,
    /// If not, the result is the same under any seed.
    pub drew_random: bool,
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
