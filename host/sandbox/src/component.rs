//! A loaded plugin, with a method for each export of the contract.

use std::sync::Arc;

use futures::future::BoxFuture;
use pintle_model::contract::{Outcome, Write};
use pintle_model::description::Exports;
use tokio::sync::Semaphore;
use wasmtime::component::{Instance, InstancePre, Resource};
use wasmtime::{Store, Trap};

use crate::bindings::exports::pintle::operator::{admission, conversion, reconciler, take_over};
use crate::imports::State;
use crate::meter::{Meter, Ticker, Turns};
use crate::{Call, Fault, Finished, Limits, MAX_COMPONENT_BYTES, Sandbox, Verdict};

const PACKAGE: &str = "pintle:operator/";
/// This host serves every contract from 1.0 up to 1 and this.
const MINOR: u32 = 1;

/// A component that fits the contract. Clones share its code.
#[derive(Clone)]
pub struct Component(Arc<Linked>);

struct Linked {
    digest: String,
    ready: InstancePre<State>,
    reconciler: reconciler::GuestIndices,
    admission: Option<admission::GuestIndices>,
    conversion: Option<conversion::GuestIndices>,
    take_over: Option<take_over::GuestIndices>,
    ticker: Arc<Ticker>,
    calls: Arc<Semaphore>,
    /// Admission and conversion have turns of their own, so that they never wait for a reconcile.
    turns: [Turns; 2],
}

/// Why a file is not a plugin. The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("it is not a Wasm component; make one with `pintle build`")]
    NotWasm,
    #[error("it is a core Wasm module, not a component; make one with `pintle build`")]
    CoreModule,
    #[error("it is larger than {} MiB", MAX_COMPONENT_BYTES >> 20)]
    TooLarge,
    #[error("it does not compile, and may be damaged or cut short: {0:#}")]
    Compile(anyhow::Error),
    #[error("it targets {0}, and this host has version 1 of that contract; rebuild it")]
    Version(String),
    #[error("it imports {0}, and a plugin may import nothing but pintle:operator")]
    UnknownImport(String),
    #[error("it is built for contract 1.{0}, and this host has only 1.{MINOR}; upgrade the host")]
    Newer(u32),
    #[error(
        "it does not fit this host's pintle:operator@1.{MINOR}.0, and may need a newer host: {0:#}"
    )]
    Mismatch(wasmtime::Error),
}

pub(crate) fn check_header(wasm: &[u8]) -> Result<(), LoadError> {
    match wasm {
        _ if wasm.len() > MAX_COMPONENT_BYTES => Err(LoadError::TooLarge),
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => Err(LoadError::CoreModule),
        _ => Err(LoadError::NotWasm),
    }
}

impl Component {
    pub(crate) fn new(
        sandbox: &Sandbox,
        code: &wasmtime::component::Component,
        digest: String,
    ) -> Result<Self, LoadError> {
        let (shape, engine) = (code.component_type(), code.engine());
        let imports: Vec<&str> = shape.imports(engine).map(|(name, _)| name).collect();
        let exports: Vec<&str> = shape.exports(engine).map(|(name, _)| name).collect();
        let ours = exports.iter().chain(&imports).filter(|name| name.starts_with(PACKAGE));
        if let Some(name) = ours.clone().find(|name| !name.contains("@1.")) {
            return Err(LoadError::Version(name.to_string()));
        }
        // It might link, and still count on an export being called or a declaration being honoured.
        let minors =
            ours.filter_map(|name| name.split_once("@1.")?.1.split('.').next()?.parse().ok());
        if let Some(minor) = minors.max().filter(|minor| *minor > MINOR) {
            return Err(LoadError::Newer(minor));
        }
        if let Some(name) = imports.iter().find(|name| !name.starts_with(PACKAGE)) {
            return Err(LoadError::UnknownImport(name.to_string()));
        }
        let ready = sandbox.linker.instantiate_pre(code).map_err(LoadError::Mismatch)?;
        let has = |interface: &str| {
            exports.iter().any(|name| name.starts_with(&format!("{PACKAGE}{interface}@")))
        };
        let admission = has("admission").then(|| admission::GuestIndices::new(&ready)).transpose();
        let conversion =
            has("conversion").then(|| conversion::GuestIndices::new(&ready)).transpose();
        let take_over = has("take-over").then(|| take_over::GuestIndices::new(&ready)).transpose();
        Ok(Self(Arc::new(Linked {
            digest,
            conversion: conversion.map_err(LoadError::Mismatch)?,
            take_over: take_over.map_err(LoadError::Mismatch)?,
            reconciler: reconciler::GuestIndices::new(&ready).map_err(LoadError::Mismatch)?,
            admission: admission.map_err(LoadError::Mismatch)?,
            ready,
            ticker: sandbox.ticker.clone(),
            calls: sandbox.calls.clone(),
            turns: Default::default(),
        })))
    }

    /// The same code, with long calls that never wait for this one's.
    pub fn fork(&self) -> Self {
        Self(Arc::new(Linked {
            digest: self.0.digest.clone(),
            ready: self.0.ready.clone(),
            reconciler: self.0.reconciler.clone(),
            admission: self.0.admission.clone(),
            conversion: self.0.conversion.clone(),
            take_over: self.0.take_over.clone(),
            ticker: self.0.ticker.clone(),
            calls: self.0.calls.clone(),
            turns: Default::default(),
        }))
    }

    /// Of the component's file.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    pub fn exports(&self) -> Exports {
        let Linked { admission, conversion, take_over, .. } = &*self.0;
        Exports {
            admission: admission.is_some(),
            conversion: conversion.is_some(),
            take_over: take_over.is_some(),
        }
    }

    pub async fn describe(&self) -> Result<Vec<u8>, Fault> {
        let call = self.run(State::new(None), false, |linked, store, instance| {
            Box::pin(async move {
                linked.reconciler.load(&mut *store, instance)?.call_describe(store).await
            })
        });
        call.await.result
    }

    pub async fn crds(&self) -> Result<Vec<Vec<u8>>, Fault> {
        let call = self.run(State::new(None), false, |linked, store, instance| {
            Box::pin(async move {
                linked.reconciler.load(&mut *store, instance)?.call_crds(store).await
            })
        });
        call.await.result
    }

    pub async fn check_config(&self, config: Vec<u8>) -> Result<Vec<String>, Fault> {
        let call = self.run(State::new(None), false, |linked, store, instance| {
            Box::pin(async move {
                linked
                    .reconciler
                    .load(&mut *store, instance)?
                    .call_check_config(store, &config)
                    .await
            })
        });
        call.await.result
    }

    /// Calls `reconcile`, or `finalize` if `finalizing`.
    pub async fn reconcile(
        &self,
        call: Call,
        controller: String,
        parent: Vec<u8>,
        finalizing: bool,
    ) -> Finished<(Vec<Write>, Outcome)> {
        let call = self.run(State::new(Some(call)), false, move |linked, store, instance| {
            Box::pin(async move {
                let (guest, observed) =
                    (linked.reconciler.load(&mut *store, instance)?, Resource::new_borrow(0));
                let (desired, outcome) = match finalizing {
                    true => {
                        guest.call_finalize(&mut *store, &controller, &parent, observed).await?
                    }
                    false => {
                        guest.call_reconcile(&mut *store, &controller, &parent, observed).await?
                    }
                };
                let outcome = Outcome::from(outcome);
                if let Outcome::Waiting(text) | Outcome::Failed(text) | Outcome::Invalid(text) =
                    &outcome
                {
                    store.data_mut().spend_output(text.len())?;
                }
                let writes = store.data_mut().desired.get_mut(desired.rep() as usize);
                Ok((writes.map(std::mem::take).unwrap_or_default(), outcome))
            })
        });
        call.await
    }

    pub async fn admit(&self, call: Call, request: Vec<u8>) -> Finished<Verdict> {
        let call = self.run(State::new(Some(call)), true, |linked, store, instance| {
            Box::pin(async move {
                let missing = || Fault::Trap("it does not export pintle:operator/admission".into());
                let guest =
                    linked.admission.as_ref().ok_or_else(missing)?.load(&mut *store, instance)?;
                let verdict =
                    guest.call_admit(&mut *store, &request, Resource::new_borrow(0)).await?;
                let texts = verdict.denials.iter().chain(&verdict.warnings).map(String::len);
                store
                    .data_mut()
                    .spend_output(texts.chain(verdict.object.as_ref().map(Vec::len)).sum())?;
                Ok(verdict)
            })
        });
        call.await
    }

    /// The inner error is the plugin's own.
    pub async fn convert(
        &self,
        limits: Limits,
        objects: Vec<Vec<u8>>,
        api_version: String,
    ) -> Finished<Result<Vec<Vec<u8>>, String>> {
        let call = self.run(State::limited(limits), true, |linked, store, instance| {
            Box::pin(async move {
                let missing =
                    || Fault::Trap("it does not export pintle:operator/conversion".into());
                let guest =
                    linked.conversion.as_ref().ok_or_else(missing)?.load(&mut *store, instance)?;
                let converted = guest.call_convert(&mut *store, &objects, &api_version).await?;
                store.data_mut().spend_output(converted.iter().flatten().map(Vec::len).sum())?;
                Ok(converted)
            })
        });
        call.await
    }

    /// The inner error is the plugin's own.
    pub async fn plan_take_over(
        &self,
        limits: Limits,
        found: Vec<u8>,
    ) -> Result<Result<Vec<u8>, String>, Fault> {
        let call = self.run(State::limited(limits), false, |linked, store, instance| {
            Box::pin(async move {
                let missing = || Fault::Trap("it does not export pintle:operator/take-over".into());
                let guest = linked.take_over.as_ref().ok_or_else(missing)?;
                guest.load(&mut *store, instance)?.call_plan(store, &found).await
            })
        });
        call.await.result
    }

    async fn run<T, F>(&self, state: State, is_webhook: bool, export: F) -> Finished<T>
    where
        T: Send + 'static,
        F: for<'a> FnOnce(
            &'a Linked,
            &'a mut Store<State>,
            &'a Instance,
        ) -> BoxFuture<'a, wasmtime::Result<T>>,
        F: Send + 'static,
    {
        let (linked, meter) = (self.0.clone(), Arc::new(Meter::default()));
        let mut store = Store::new(linked.ready.engine(), state);
        let (limits, ticking) = (store.data().limits(), meter.clone());
        store.limiter(|state| state);
        // Bounds what one host call or one result may copy out of the guest, with room for the
        // output limit to be the one that is reported.
        store.set_hostcall_fuel(limits.output_bytes.saturating_mul(2));
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| ticking.on_tick(limits.cpu));
        let call = Box::pin(async move {
            let _slot = linked.calls.acquire().await;
            let result = match linked.ready.instantiate_async(&mut store).await {
                Ok(instance) => export(&linked, &mut store, &instance).await,
                Err(error) => Err(error),
            };
            let state = store.into_data();
            (
                result.map_err(|error| fault(error, limits, state.last_error)),
                state.logs,
                state.drew_random,
            )
        });
        let ended = meter.drive(&self.0.ticker, &self.0.turns[usize::from(is_webhook)], call).await;
        let (result, logs, drew_random) =
            ended.unwrap_or_else(|fault| (Err(fault), Vec::new(), false));
        Finished { result, logs, cpu: meter.spent(), drew_random }
    }
}

fn fault(error: wasmtime::Error, limits: Limits, last_error: Option<String>) -> Fault {
    error.downcast::<Fault>().unwrap_or_else(|error| {
        match (error.downcast_ref::<Trap>(), last_error) {
            (Some(Trap::UnreachableCodeReached), Some(panic)) => Fault::Trap(panic),
            // Wasmtime keeps the type of this error to itself.
            _ if error.root_cause().to_string().contains("fuel allocated for hostcalls") => {
                Fault::Output(limits.output_bytes)
            }
            _ => Fault::Trap(error.root_cause().to_string()),
        }
    })
}
