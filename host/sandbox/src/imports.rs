//! The host's side of the contract: what a guest calls, with each limit enforced.

use pintle_model::contract::{self, RemoteList, Write};
use pintle_model::gauge::Sample;
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use wasmtime::component::Resource;
use wasmtime::{ResourceLimiter, Result};

use crate::bindings::pintle::operator::diagnostics::Level;
use crate::bindings::pintle::operator::outside::{Reply, Request};
use crate::bindings::pintle::operator::reads::{Availability, Refusal};
use crate::bindings::pintle::operator::types::{Kind, ObjectRef};
use crate::bindings::pintle::operator::writes::Policy;
use crate::bindings::pintle::operator::{diagnostics, outside, reads, types, writes};
use crate::call::{Call, Fault, Limits};

const MAX_LOG_LINES: usize = 100;
const MAX_LOG_BYTES: usize = 1 << 20;
pub(crate) const MAX_MEMORIES: u32 = 4;
pub(crate) const MAX_TABLES: u32 = 8;
pub(crate) const MAX_TABLE_ELEMENTS: usize = 1 << 20;
const MAX_RANDOM_BYTES: u32 = 1 << 20;
/// For the names, selector and fields of one read, which the host keeps as a subscription.
const MAX_QUESTION_BYTES: usize = 8 << 10;

/// The data of one instance.
pub(crate) struct State {
    /// None for the exports that get no `observed`, and so cannot read.
    call: Option<(Call, ChaCha20Rng)>,
    limits: Limits,
    reads: usize,
    memory_bytes: usize,
    table_elements: usize,
    output_bytes: usize,
    log_bytes: usize,
    /// The writes of each `desired`, by handle.
    pub desired: Vec<Vec<Write>>,
    pub logs: Vec<(Level, String)>,
    /// Kept apart from the logs, which a flood may have filled before the guest panics.
    pub last_error: Option<String>,
    pub drew_random: bool,
}

impl State {
    pub fn new(call: Option<Call>) -> Self {
        Self {
            limits: call.as_ref().map(|call| call.limits).unwrap_or_default(),
            call: call.map(|call| {
                let random = ChaCha20Rng::from_seed(call.seed);
                (call, random)
            }),
            reads: 0,
            memory_bytes: 0,
            table_elements: 0,
            output_bytes: 0,
            log_bytes: 0,
            desired: Vec::new(),
            logs: Vec::new(),
            last_error: None,
            drew_random: false,
        }
    }

    /// For an export that reads nothing, and has a Plugin's limits all the same.
    pub fn limited(limits: Limits) -> Self {
        Self { limits, ..Self::new(None) }
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    fn call(&mut self) -> Result<&mut (Call, ChaCha20Rng)> {
        Ok(self.call.as_mut().ok_or_else(|| Fault::Trap("it read outside a call".into()))?)
    }

    fn ask(&mut self, size: usize, fields: &[String]) -> Result<&Call> {
        self.reads += 1;
        if self.reads > self.limits.reads {
            return Err(Fault::Reads(self.limits.reads).into());
        }
        if size + fields.iter().map(|field| field.len() + 24).sum::<usize>() > MAX_QUESTION_BYTES {
            let cause = format!("the arguments of a read exceed {MAX_QUESTION_BYTES} bytes");
            return Err(Fault::Trap(cause).into());
        }
        Ok(&self.call()?.0)
    }

    pub fn spend_output(&mut self, bytes: usize) -> Result<()> {
        self.output_bytes += bytes;
        match self.output_bytes > self.limits.output_bytes {
            true => Err(Fault::Output(self.limits.output_bytes).into()),
            false => Ok(()),
        }
    }

    fn push(&mut self, desired: &Desired, write: Write) -> Result<()> {
        self.spend_output(write.size())?;
        if let Some(writes) = self.desired.get_mut(desired.rep() as usize) {
            writes.push(write);
        }
        Ok(())
    }
}

impl ResourceLimiter for State {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.memory_bytes = self.memory_bytes.saturating_add(desired.saturating_sub(current));
        match self.memory_bytes > self.limits.memory_bytes {
            true => Err(Fault::Memory(self.limits.memory_bytes).into()),
            false => Ok(true),
        }
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.table_elements = self.table_elements.saturating_add(desired.saturating_sub(current));
        Ok(self.table_elements <= MAX_TABLE_ELEMENTS)
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }
}

impl types::Host for State {}
impl outside::Host for State {}
impl reads::Host for State {}
impl writes::Host for State {}

impl diagnostics::Host for State {
    fn log(&mut self, level: Level, message: String) -> Result<()> {
        // A line is kept whole or not at all: cutting it could hide a Secret from the mask.
        if level == Level::Error && message.len() <= MAX_LOG_BYTES {
            self.last_error = Some(message.clone());
        }
        let was_full = self.logs.len() > MAX_LOG_LINES || self.log_bytes > MAX_LOG_BYTES;
        self.log_bytes = self.log_bytes.saturating_add(message.len());
        if self.logs.len() < MAX_LOG_LINES && self.log_bytes <= MAX_LOG_BYTES {
            self.logs.push((level, message));
        } else if !was_full {
            let limit =
                format!("a call may log {MAX_LOG_LINES} lines and 1 MiB; the rest is dropped");
            self.logs.push((Level::Warn, limit));
        }
        Ok(())
    }
}

type Observed = Resource<reads::Observed>;
type Desired = Resource<writes::Desired>;

fn size_of_kind(kind: &Kind) -> usize {
    kind.api_version.len() + kind.kind.len()
}

fn answered<T>(answer: anyhow::Result<T>) -> Result<T> {
    Ok(answer.map_err(Fault::Unanswered)?)
}

impl reads::HostObserved for State {
    async fn get(
        &mut self,
        _: Observed,
        object: ObjectRef,
        fields: Vec<String>,
    ) -> Result<Option<Vec<u8>>> {
        let object = contract::ObjectRef::from(object);
        answered(self.ask(object.size(), &fields)?.reads.get(object, fields).await)
    }

    async fn list(
        &mut self,
        _: Observed,
        kind: Kind,
        namespace: Option<String>,
        selector: String,
        fields: Vec<String>,
    ) -> Result<Vec<Vec<u8>>> {
        let size = size_of_kind(&kind) + selector.len() + namespace.as_ref().map_or(0, String::len);
        answered(
            self.ask(size, &fields)?.reads.list(kind.into(), namespace, selector, fields).await,
        )
    }

    async fn contributed(&mut self, _: Observed, object: ObjectRef) -> Result<Option<Vec<u8>>> {
        let object = contract::ObjectRef::from(object);
        answered(self.ask(object.size(), &[])?.reads.contributed(object).await)
    }

    async fn availability(&mut self, _: Observed, kind: Kind) -> Result<Availability> {
        answered(self.ask(size_of_kind(&kind), &[])?.reads.availability(kind.into()).await)
    }

    async fn allows(
        &mut self,
        _: Observed,
        account: ObjectRef,
        verb: String,
        object: ObjectRef,
    ) -> Result<bool> {
        let [account, object] = [account, object].map(contract::ObjectRef::from);
        let size = account.size() + verb.len() + object.size();
        answered(self.ask(size, &[])?.reads.allows(account, verb, object).await)
    }

    fn refusals(&mut self, _: Observed) -> Result<Vec<Refusal>> {
        Ok(self.call()?.0.reads.refusals().into_iter().map(Refusal::from).collect())
    }

    fn is_trusted(&mut self, _: Observed, namespace: String) -> Result<bool> {
        Ok(self.call()?.0.reads.is_trusted(namespace))
    }

    async fn fetch(&mut self, _: Observed, request: Request, every: u64) -> Result<Reply> {
        let request = contract::Request::from(request);
        // The host keeps it for as long as it polls.
        self.spend_output(request.size())?;
        answered(self.ask(0, &[])?.reads.fetch(request, every).await).map(Reply::from)
    }

    async fn list_remote(
        &mut self,
        _: Observed,
        secret: String,
        key: String,
        kind: Kind,
        namespace: Option<String>,
        selector: String,
        fields: Vec<String>,
        every: u64,
    ) -> Result<Reply> {
        let texts = [&secret, &key, &selector].into_iter().chain(&namespace).map(String::len);
        let call = self.ask(size_of_kind(&kind) + texts.sum::<usize>(), &fields)?;
        let list = RemoteList { secret, key, kind: kind.into(), namespace, selector, fields };
        answered(call.reads.list_remote(list, every).await).map(Reply::from)
    }

    fn effect(&mut self, _: Observed, key: String) -> Result<Reply> {
        Ok(self.ask(key.len(), &[])?.reads.effect(key).into())
    }

    async fn server_version(&mut self, _: Observed) -> Result<String> {
        answered(self.ask(0, &[])?.reads.server_version().await)
    }

    fn config(&mut self, _: Observed) -> Result<Vec<u8>> {
        Ok(self.call()?.0.config.to_vec())
    }

    fn host_namespace(&mut self, _: Observed) -> Result<String> {
        Ok(self.call()?.0.host_namespace.clone())
    }

    fn watched_namespaces(&mut self, _: Observed) -> Result<Vec<String>> {
        Ok(self.call()?.0.watched_namespaces.clone())
    }

    fn now(&mut self, _: Observed) -> Result<u64> {
        Ok(self.call()?.0.now)
    }

    fn random(&mut self, _: Observed, length: u32) -> Result<Vec<u8>> {
        if length > MAX_RANDOM_BYTES {
            return Err(
                Fault::Trap("it asked for more than 1 MiB of random bytes at once".into()).into()
            );
        }
        let mut bytes = vec![0; length as usize];
        self.call()?.1.fill_bytes(&mut bytes);
        self.drew_random = true;
        Ok(bytes)
    }

    fn drop(&mut self, _: Observed) -> Result<()> {
        Ok(())
    }
}

impl writes::HostDesired for State {
    fn new(&mut self) -> Result<Desired> {
        self.spend_output(Write::NextWave.size())?;
        self.desired.push(Vec::new());
        Ok(Resource::new_own(u32::try_from(self.desired.len() - 1)?))
    }

    fn next_wave(&mut self, this: Desired) -> Result<()> {
        self.push(&this, Write::NextWave)
    }

    fn child(&mut self, this: Desired, object: Vec<u8>, policy: Policy) -> Result<()> {
        self.push(&this, Write::Child(object, policy.into()))
    }

    fn keep(&mut self, this: Desired, object: ObjectRef) -> Result<()> {
        self.push(&this, Write::Keep(object.into()))
    }

    fn remove(&mut self, this: Desired, object: ObjectRef) -> Result<()> {
        self.push(&this, Write::Remove(object.into()))
    }

    fn contribute(&mut self, this: Desired, fields: Vec<u8>) -> Result<()> {
        self.push(&this, Write::Contribute(fields))
    }

    fn amend(&mut self, this: Desired, object: ObjectRef, patch: Vec<u8>) -> Result<()> {
        self.push(&this, Write::Amend(object.into(), patch))
    }

    fn send(&mut self, this: Desired, secret: String, key: String, object: Vec<u8>) -> Result<()> {
        self.push(&this, Write::Send { secret, key, object })
    }

    fn status(&mut self, this: Desired, patch: Vec<u8>) -> Result<()> {
        self.push(&this, Write::Status(patch))
    }

    fn event(
        &mut self,
        this: Desired,
        warning: bool,
        reason: String,
        message: String,
    ) -> Result<()> {
        self.push(&this, Write::Event { warning, reason, message })
    }

    fn wake_after(&mut self, this: Desired, milliseconds: u64) -> Result<()> {
        self.push(&this, Write::WakeAfter(milliseconds))
    }

    fn healthy(&mut self, this: Desired, healthy: bool) -> Result<()> {
        self.push(&this, Write::Healthy(healthy))
    }

    fn routine(&mut self, this: Desired, kind: Kind, name: Option<String>) -> Result<()> {
        self.push(&this, Write::Routine(kind.into(), name))
    }

    fn evict(&mut self, this: Desired, pod: ObjectRef, uid: String) -> Result<()> {
        self.push(&this, Write::Evict { pod: pod.into(), uid })
    }

    fn delete_pod(&mut self, this: Desired, pod: ObjectRef, uid: String) -> Result<()> {
        self.push(&this, Write::DeletePod { pod: pod.into(), uid })
    }

    fn recreate_around_pods(&mut self, this: Desired, stateful_set: ObjectRef) -> Result<()> {
        self.push(&this, Write::RecreateAroundPods(stateful_set.into()))
    }

    fn grow_claims(&mut self, this: Desired, stateful_set: ObjectRef) -> Result<()> {
        self.push(&this, Write::GrowClaims(stateful_set.into()))
    }

    fn give_up(&mut self, this: Desired) -> Result<()> {
        self.push(&this, Write::GiveUp)
    }

    fn run(&mut self, this: Desired, object: Vec<u8>) -> Result<()> {
        self.push(&this, Write::Run(object))
    }

    fn effect(&mut self, this: Desired, key: String, request: Request) -> Result<()> {
        self.push(&this, Write::Effect(key, Box::new(request.into())))
    }

    fn gauge(
        &mut self,
        this: Desired,
        name: String,
        labels: Vec<String>,
        value: f64,
    ) -> Result<()> {
        self.push(&this, Write::Gauge(Sample { name, labels, value }))
    }

    fn drop(&mut self, _: Desired) -> Result<()> {
        Ok(())
    }
}
