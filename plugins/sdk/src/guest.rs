//! Joins a [`Plugin`] to the WIT package, so that no binding shows in a plugin.

use std::time::Duration;

pub use bindings::export_component;
use bindings::exports::pintle::operator::{admission, conversion, reconciler, take_over};
use bindings::pintle::operator::{diagnostics, outside, reads, types, writes};

use crate::request::{Reply, Request};
use crate::{
    Availability, Complete, Desired, Halt, Kind, ObjectRef, Plugin, Refusal, RemoteList, Source,
    Write,
};

#[allow(unsafe_code, clippy::all)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "replacing-operator",
        pub_export_macro: true,
        export_macro_name: "export_component",
    });
}

/// Implemented by [`export!`](crate::export).
pub trait Exported {
    fn plugin() -> Plugin;
}

fn start<T: Exported>() -> Plugin {
    std::panic::set_hook(Box::new(|panic| {
        diagnostics::log(diagnostics::Level::Error, &panic.to_string());
    }));
    T::plugin()
}

pub(crate) fn log(message: &str) {
    diagnostics::log(diagnostics::Level::Info, message);
}

impl<T: Exported> reconciler::Guest for T {
    fn describe() -> Vec<u8> {
        start::<T>().describe().to_string().into_bytes()
    }

    fn crds() -> Vec<Vec<u8>> {
        start::<T>().crds().iter().map(|crd| crd.to_string().into_bytes()).collect()
    }

    fn check_config(config: Vec<u8>) -> Vec<String> {
        start::<T>().check_config(&config)
    }

    fn reconcile(
        controller: String,
        parent: Vec<u8>,
        observed: &reads::Observed,
    ) -> (writes::Desired, writes::Outcome) {
        hand_over(start::<T>().reconcile(&controller, &parent, observed))
    }

    fn finalize(
        controller: String,
        parent: Vec<u8>,
        observed: &reads::Observed,
    ) -> (writes::Desired, writes::Outcome) {
        hand_over(start::<T>().finalize(&controller, &parent, observed))
    }
}

impl<T: Exported> admission::Guest for T {
    fn admit(request: Vec<u8>, observed: &reads::Observed) -> admission::Verdict {
        let crate::Verdict { object, denials, warnings } = start::<T>().review(&request, observed);
        admission::Verdict { object, denials, warnings }
    }
}

impl<T: Exported> conversion::Guest for T {
    fn convert(objects: Vec<Vec<u8>>, api_version: String) -> Result<Vec<Vec<u8>>, String> {
        let plugin = start::<T>();
        objects.into_iter().map(|object| plugin.convert(&object, &api_version)).collect()
    }
}

impl<T: Exported> take_over::Guest for T {
    fn plan(found: Vec<u8>) -> Result<Vec<u8>, String> {
        start::<T>().plan_take_over(&found)
    }
}

fn hand_over(
    (desired, outcome): (Desired, Result<Complete, Halt>),
) -> (writes::Desired, writes::Outcome) {
    let out = writes::Desired::new();
    for write in desired.writes() {
        match write {
            Write::NextWave => out.next_wave(),
            Write::Child(json, policy) => {
                out.child(json, writes::Policy::from_bits_retain(policy.bits()))
            }
            Write::Keep(object) => out.keep(&object.into()),
            Write::Remove(object) => out.remove(&object.into()),
            Write::Contribute(json) => out.contribute(json),
            Write::Amend(object, json) => out.amend(&object.into(), json),
            Write::Send { secret, key, object } => out.send(secret, key, object),
            Write::Status(json) => out.status(json),
            Write::Event { warning, reason, message } => out.event(*warning, reason, message),
            Write::WakeAfter(delay) => out.wake_after(milliseconds(*delay)),
            Write::Healthy(healthy) => out.healthy(*healthy),
            Write::Routine(kind, name) => out.routine(&(*kind).into(), name.as_deref()),
            Write::Evict { pod, uid } => out.evict(&pod.into(), uid),
            Write::DeletePod { pod, uid } => out.delete_pod(&pod.into(), uid),
            Write::RecreateAroundPods(set) => out.recreate_around_pods(&set.into()),
            Write::GrowClaims(set) => out.grow_claims(&set.into()),
            Write::Run(json) => out.run(json),
            Write::Effect(key, request) => out.effect(key, &(&**request).into()),
            Write::Gauge { name, labels, bits } => out.gauge(name, labels, f64::from_bits(*bits)),
            Write::GiveUp => out.give_up(),
        }
    }
    let outcome = match outcome {
        Ok(_) => writes::Outcome::Complete,
        Err(Halt::Waiting(text)) => writes::Outcome::Waiting(text),
        Err(Halt::Paused) => writes::Outcome::Paused,
        Err(Halt::Failed(text)) => writes::Outcome::Failed(text),
        Err(Halt::Invalid(text)) => writes::Outcome::Invalid(text),
    };
    (out, outcome)
}

impl Source for reads::Observed {
    fn get(&self, object: &ObjectRef, fields: &[&str]) -> Option<Vec<u8>> {
        self.get(&object.into(), &owned(fields))
    }

    fn list(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        selector: &str,
        fields: &[&str],
    ) -> Vec<Vec<u8>> {
        self.list(&kind.into(), namespace, selector, &owned(fields))
    }

    fn contributed(&self, object: &ObjectRef) -> Option<Vec<u8>> {
        self.contributed(&object.into())
    }

    fn availability(&self, kind: Kind) -> Availability {
        match self.availability(&kind.into()) {
            reads::Availability::Available => Availability::Available,
            reads::Availability::NotServed => Availability::NotServed,
            reads::Availability::Forbidden => Availability::Forbidden,
        }
    }

    fn allows(&self, service_account: &ObjectRef, verb: &str, object: &ObjectRef) -> bool {
        self.allows(&service_account.into(), verb, &object.into())
    }

    fn refusals(&self) -> Vec<Refusal> {
        let convert = |reads::Refusal { object, code, message }| {
            let types::ObjectRef { kind: types::Kind { api_version, kind }, namespace, name } =
                object;
            Refusal { object: ObjectRef { api_version, kind, namespace, name }, code, message }
        };
        self.refusals().into_iter().map(convert).collect()
    }

    fn config(&self) -> Vec<u8> {
        self.config()
    }

    fn host_namespace(&self) -> String {
        self.host_namespace()
    }

    fn watched_namespaces(&self) -> Vec<String> {
        self.watched_namespaces()
    }

    fn is_trusted(&self, namespace: &str) -> bool {
        self.is_trusted(namespace)
    }

    fn fetch(&self, request: &Request, every: Duration) -> Reply {
        self.fetch(&request.into(), milliseconds(every)).into()
    }

    fn list_remote(&self, list: &RemoteList, every: Duration) -> Reply {
        let RemoteList { secret, key, kind, namespace, selector, fields } = *list;
        let (kind, fields, every) = (kind.into(), owned(fields), milliseconds(every));
        self.list_remote(secret, key, &kind, namespace, selector, &fields, every).into()
    }

    fn effect(&self, key: &str) -> Reply {
        self.effect(key).into()
    }

    fn server_version(&self) -> String {
        self.server_version()
    }

    fn now(&self) -> u64 {
        self.now()
    }

    fn random(&self, length: u32) -> Vec<u8> {
        self.random(length)
    }
}

fn owned(fields: &[&str]) -> Vec<String> {
    fields.iter().map(|&field| field.to_owned()).collect()
}

impl From<Kind> for types::Kind {
    fn from(kind: Kind) -> Self {
        Self { api_version: kind.api_version.into(), kind: kind.kind.into() }
    }
}

impl From<&ObjectRef> for types::ObjectRef {
    fn from(object: &ObjectRef) -> Self {
        let ObjectRef { api_version, kind, namespace, name } = object.clone();
        Self { kind: types::Kind { api_version, kind }, namespace, name }
    }
}

fn milliseconds(span: Duration) -> u64 {
    span.as_millis().try_into().unwrap_or(u64::MAX)
}

impl From<&Request> for outside::Request {
    fn from(request: &Request) -> Self {
        let Request { method, url, via, headers, body, credentials } = request.clone();
        Self {
            method: method.into(),
            url,
            via: via.as_ref().map(Into::into),
            headers,
            body,
            credentials,
        }
    }
}

impl From<outside::Reply> for Reply {
    fn from(reply: outside::Reply) -> Self {
        match reply {
            outside::Reply::Pending => Self::Pending,
            outside::Reply::Answered(outside::Response { status, body }) => {
                Self::Answered { status, body }
            }
            outside::Reply::Failed(cause) => Self::Failed(cause),
            outside::Reply::NotAllowed(cause) => Self::NotAllowed(cause),
        }
    }
}
