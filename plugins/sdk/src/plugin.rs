//! A plugin's definition: its controllers, access, config, CRDs and admission.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::conversion::Conversion;
use crate::request::Requests;
use crate::take_over::FormerOperator;
use crate::{
    Access, Complete, Desired, Gauge, Grant, Halt, Kind, Observed, Outline, Readiness, Resource,
    Review, Source, Verdict, decode,
};

/// The host's annotation on a parent whose [former manager](Plugin::former_manager) still writes. A
/// plugin that finds it may halt with its own words for the fix, and ask for nothing but status.
pub const CONTESTED: &str = "pintle.dev/contested";

/// Everything that the host needs to know of a plugin. Hand it to [`export!`](crate::export).
///
/// It is built anew for each call, so building it should be cheap.
#[must_use]
pub struct Plugin {
    name: &'static str,
    version: &'static str,
    controllers: Vec<Controller>,
    access: Vec<Access>,
    grants: Vec<Grant>,
    requests: Vec<Requests>,
    conversions: Vec<Conversion>,
    gauges: Vec<Gauge>,
    server_version: bool,
    former_managers: Vec<&'static str>,
    former_operator: Option<FormerOperator>,
    config: Option<Config>,
    crds: Vec<fn() -> Value>,
    admitters: Vec<(Kind, Admitter)>,
}

struct Config {
    schema: fn() -> Value,
    check: Check,
}

type Check = Box<dyn Fn(&[u8]) -> Vec<String>>;
type Admitter = Box<dyn Fn(&Request, &Observed, &mut Verdict) -> Result<(), Halt>>;

impl Plugin {
    /// `name` is a DNS label of at most 40 characters.
    pub fn new(name: &'static str, version: &'static str) -> Self {
        Self {
            name,
            version,
            controllers: Vec::new(),
            access: Vec::new(),
            grants: Vec::new(),
            requests: Vec::new(),
            conversions: Vec::new(),
            gauges: Vec::new(),
            server_version: false,
            former_managers: Vec::new(),
            former_operator: None,
            config: None,
            crds: Vec::new(),
            admitters: Vec::new(),
        }
    }

    pub fn controller(mut self, controller: Controller) -> Self {
        self.controllers.push(controller);
        self
    }

    pub fn access(mut self, access: impl IntoIterator<Item = Access>) -> Self {
        self.access.extend(access);
        self
    }

    pub fn grants(mut self, grants: impl IntoIterator<Item = Grant>) -> Self {
        self.grants.extend(grants);
        self
    }

    /// Says where it may send HTTP requests.
    pub fn requests(mut self, requests: impl IntoIterator<Item = Requests>) -> Self {
        self.requests.extend(requests);
        self
    }

    /// Converts between the versions of a CRD that it ships: see [`Crd::also_serves`](crate::crd::Crd::also_serves).
    pub fn conversion(mut self, conversion: Conversion) -> Self {
        self.conversions.push(conversion);
        self
    }

    /// At most 32.
    pub fn gauges(mut self, gauges: impl IntoIterator<Item = Gauge>) -> Self {
        self.gauges.extend(gauges);
        self
    }

    /// Lets it ask [`Observed::server_version`].
    pub fn server_version(self) -> Self {
        Self { server_version: true, ..self }
    }

    /// Names a field manager of the operator that this plugin replaces. Its fields in an adopted
    /// child become the host's, so that those no longer wanted go. If it goes on writing a child, the
    /// host stops writing for that parent, and names the manager in its annotation [`CONTESTED`].
    pub fn former_manager(mut self, manager: &'static str) -> Self {
        self.former_managers.push(manager);
        self
    }

    /// Lets `pintle take-over` find the operator that this plugin replaces, and carry its settings over.
    pub fn former_operator(self, operator: FormerOperator) -> Self {
        Self { former_operator: Some(operator), ..self }
    }

    /// The type that [`Observed::config`] reads. A config that does not fit it never runs.
    pub fn config<C: JsonSchema + DeserializeOwned + 'static>(self) -> Self {
        self.checked_config::<C>(|_| Vec::new())
    }

    /// As [`Self::config`], with a function that lists what else is wrong, each naming its field.
    pub fn checked_config<C>(self, check: fn(&C) -> Vec<String>) -> Self
    where
        C: JsonSchema + DeserializeOwned + 'static,
    {
        let check: Check =
            Box::new(move |json| decode(json).map_or_else(|e| vec![e], |c| check(&c)));
        let schema = || schemars::schema_for!(C).to_value();
        Self { config: Some(Config { schema, check }), ..self }
    }

    /// Ships a CustomResourceDefinition.
    pub fn crd(mut self, crd: fn() -> Value) -> Self {
        self.crds.push(crd);
        self
    }

    /// Defaults and checks objects of the kind in `access` when they are created or updated.
    /// `T` may be any type, `Value` too; an object that does not fit it is refused, as it is when
    /// the function halts.
    pub fn admit<T: DeserializeOwned + 'static>(
        mut self,
        access: Access,
        admit: fn(&Review<T>, &Observed, &mut Verdict) -> Result<(), Halt>,
    ) -> Self {
        let admitter: Admitter = Box::new(move |request, observed, verdict| {
            let object = decode(request.object.get().as_bytes()).map_err(Halt::Invalid)?;
            let old = request.old_object.and_then(|old| decode(old.get().as_bytes()).ok());
            admit(&Review { object, old }, observed, verdict)
        });
        self.admitters.push((access.kind, admitter));
        self.access([access.verb("admit")])
    }

    /// What `wit/describe.schema.json` describes.
    pub fn describe(&self) -> Value {
        let mut description = json!({
            "name": self.name,
            "version": self.version,
            "controllers": self.controllers,
            "access": self.access,
            "grants": self.grants,
            "requests": self.requests,
            "conversions": self.conversions,
            "gauges": self.gauges,
            "serverVersion": self.server_version,
            "formerManagers": self.former_managers,
        });
        if let Some(operator) = &self.former_operator {
            description["formerOperator"] = json!(operator);
        }
        if let Some(config) = &self.config {
            description["configSchema"] = (config.schema)();
        }
        description
    }

    pub fn crds(&self) -> Vec<Value> {
        self.crds.iter().map(|crd| crd()).collect()
    }

    pub fn check_config(&self, config: &[u8]) -> Vec<String> {
        self.config.as_ref().map(|declared| (declared.check)(config)).unwrap_or_default()
    }

    /// Runs a controller on a parent, given as JSON.
    pub fn reconcile(
        &self,
        controller: &str,
        parent: &[u8],
        source: &dyn Source,
    ) -> (Desired, Result<Complete, Halt>) {
        self.call(controller, parent, source, |controller| Some(&controller.reconcile))
    }

    /// Runs a controller's finalizer on a parent, given as JSON.
    pub fn finalize(
        &self,
        controller: &str,
        parent: &[u8],
        source: &dyn Source,
    ) -> (Desired, Result<Complete, Halt>) {
        self.call(controller, parent, source, |controller| controller.finalize.as_ref())
    }

    /// Turns an object, given as JSON, into another version of its kind.
    pub fn convert(&self, object: &[u8], api_version: &str) -> Result<Vec<u8>, String> {
        let mut object: Value = serde_json::from_slice(object).map_err(|it| it.to_string())?;
        let conversion = self.conversions.iter().find(|it| it.covers(&object));
        let converted = match conversion {
            Some(conversion) => conversion.convert(&mut object, api_version),
            None => Err("the plugin does not convert its kind".into()),
        };
        converted.map_err(|fault| {
            let text =
                |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            format!("{} {}: {fault}", text("/kind"), text("/metadata/name"))
        })?;
        serde_json::to_vec(&object).map_err(|it| it.to_string())
    }

    /// Plans a take-over. Both sides are JSON, by `wit/take-over.schema.json`.
    pub fn plan_take_over(&self, found: &[u8]) -> Result<Vec<u8>, String> {
        self.former_operator.as_ref().ok_or("the plugin replaces no operator")?.plan(found)
    }

    /// Answers an AdmissionRequest, given as JSON.
    pub fn review(&self, request: &[u8], source: &dyn Source) -> Verdict {
        let mut verdict = Verdict::default();
        let answered =
            serde_json::from_slice(request).map_err(Halt::from).and_then(|request: Request| {
                let namespace =
                    request.namespace.as_deref().filter(|namespace| !namespace.is_empty());
                let observed = Observed::new(source, namespace);
                let mut admitters = self.admitters.iter().filter(|(kind, _)| request.kind.is(kind));
                admitters.try_for_each(|(_, admit)| admit(&request, &observed, &mut verdict))
            });
        if let Err(halt) = answered {
            verdict.deny(halt.to_string());
        }
        verdict
    }

    fn call(
        &self,
        name: &str,
        parent: &[u8],
        source: &dyn Source,
        pick: fn(&Controller) -> Option<&Handler>,
    ) -> (Desired, Result<Complete, Halt>) {
        let mut desired = Desired::default();
        let controller = self.controllers.iter().find(|controller| controller.name == name);
        let Some((controller, handler)) = controller.and_then(|c| Some((c, pick(c)?))) else {
            return (desired, Err(Halt::failed(format!("controller {name} has no such function"))));
        };
        let outcome = match controller.enter(parent, source, &mut desired) {
            Err(halt) if desired.gives_up() => Err(halt),
            Err(halt) => return (desired, Err(halt)),
            Ok(()) => handler(parent, source, &mut desired).unwrap_or_else(|fault| {
                let parent: Value = decode(parent).unwrap_or_default();
                let observed = Observed::new(source, parent["metadata"]["namespace"].as_str());
                Err((controller.unreadable)(&parent, fault, &observed, &mut desired))
            }),
        };
        if controller.reports_readiness && desired.gives_up() {
            Readiness::withdraw(parent, &mut desired);
        } else if controller.reports_readiness {
            // Asking would let the host write a status that does not tell of them.
            let refusals =
                if controller.status_despite_refusals { source.refusals() } else { Vec::new() };
            if let Some(readiness) = Readiness::of(&outcome, &desired, &refusals) {
                readiness.report(parent, &mut desired, Observed::new(source, None).now());
            }
        }
        match desired.fault.take() {
            Some(fault) => (Desired::default(), Err(Halt::Failed(fault))),
            None => (desired, outcome),
        }
    }
}

/// Serves the parents of one kind.
#[derive(Serialize)]
#[must_use]
pub struct Controller {
    name: &'static str,
    parent: Kind,
    guest: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    selector: Option<&'static str>,
    #[serde(rename = "optIn", skip_serializing_if = "<[_]>::is_empty")]
    opt_in: &'static [&'static str],
    #[serde(skip_serializing_if = "Option::is_none")]
    finalizer: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    when: Option<&'static str>,
    #[serde(skip)]
    reconcile: Handler,
    #[serde(skip)]
    finalize: Option<Handler>,
    #[serde(skip)]
    unreadable: Unreadable,
    #[serde(skip)]
    guard: Option<Guard>,
    #[serde(skip)]
    status_despite_refusals: bool,
    #[serde(skip)]
    reports_readiness: bool,
}

/// The outer error is a parent that does not fit its type.
type Handler =
    Box<dyn Fn(&[u8], &dyn Source, &mut Desired) -> Result<Result<Complete, Halt>, String>>;
type Reconcile<P> = fn(&P, &Observed, &mut Desired) -> Result<Complete, Halt>;
type Guard = fn(&Outline, &Observed) -> Result<(), Halt>;
type Unreadable = fn(&Value, String, &Observed, &mut Desired) -> Halt;

impl Controller {
    /// `name` is part of what marks a child as a parent's, so it must never change.
    pub fn new<P: Resource + DeserializeOwned + 'static>(
        name: &'static str,
        reconcile: Reconcile<P>,
    ) -> Self {
        Self {
            name,
            parent: P::kind(),
            guest: false,
            partial: false,
            selector: None,
            opt_in: &[],
            finalizer: None,
            when: None,
            reconcile: handler(reconcile),
            finalize: None,
            unreadable: |_, fault, _, _| Halt::Invalid(fault),
            guard: None,
            status_despite_refusals: false,
            reports_readiness: false,
        }
    }

    /// The kind is someone else's: the controller gets no finalizer, status or exclusive claim.
    pub fn guest(self) -> Self {
        Self { guest: true, ..self }
    }

    /// It serves only a part of the parent. What else that controls is then not reported as left behind.
    pub fn partial(self) -> Self {
        Self { partial: true, ..self }
    }

    /// Serves only the objects that match a label selector.
    pub fn selector(self, selector: &'static str) -> Self {
        Self { selector: Some(selector), ..self }
    }

    /// For a guest with no children: serves only the objects that have a label or an annotation of
    /// one of these keys, or that still have its contribution. If the plugin may read Namespaces,
    /// one that has such a key opts in all that it holds. Other objects cost no call and no memory.
    pub fn opt_in(self, keys: &'static [&'static str]) -> Self {
        Self { opt_in: keys, ..self }
    }

    /// As [`Access::when`].
    pub fn when(self, pointer: &'static str) -> Self {
        Self { when: Some(pointer), ..self }
    }

    /// Holds a parent that is being deleted until `finalize` is complete. Only deletion in a set
    /// order needs this: without it the host still removes every child and contribution.
    pub fn finalizer<P: Resource + DeserializeOwned + 'static>(
        self,
        name: &'static str,
        finalize: Reconcile<P>,
    ) -> Self {
        Self { finalizer: Some(name), finalize: Some(handler(finalize)), ..self }
    }

    /// Runs in place of the other functions when the parent does not fit its type, with the parent
    /// as JSON and the fault. Use it to put the fault in status.
    /// By default the parent is [`Halt::Invalid`].
    pub fn on_unreadable(self, unreadable: Unreadable) -> Self {
        Self { unreadable, ..self }
    }

    /// Runs before the other functions, whether or not the parent fits its type, and a halt ends
    /// the call. Use it to honour a pause mark, or to [leave a parent](Outline::give_up) to another
    /// operator.
    pub fn guard(self, guard: Guard) -> Self {
        Self { guard: Some(guard), ..self }
    }

    /// Has status written while a write stands refused, on every path through a call. The status
    /// should then tell of [`Observed::refusals`]. Without this the host holds back the status of a
    /// call that did not look at them, so that it cannot say Ready beside a refused child.
    pub fn status_despite_refusals(self) -> Self {
        Self { status_despite_refusals: true, ..self }
    }

    /// Keeps `observedGeneration` and the conditions `Ready` and `Stalled` in the status, from how
    /// each call ends and from [`Desired::healthy`]. Any other `Ready` stays, unless it is wrongly true.
    ///
    /// It acts only on a status that has `observedGeneration`, as
    /// [`Crd::tracks_generation`](crate::crd::Crd::tracks_generation) sees to. So it writes nothing
    /// under another's CRD that has no room for it.
    pub fn reports_readiness(self) -> Self {
        Self { reports_readiness: true, ..self }
    }

    fn enter(&self, parent: &[u8], source: &dyn Source, desired: &mut Desired) -> Result<(), Halt> {
        if let Some(guard) = self.guard {
            let outline: Outline = serde_json::from_slice(parent)?;
            guard(&outline, &Observed::new(source, outline.namespace())).map_err(|halt| {
                if halt == Halt::Paused && outline.is_given_up() { desired.give_up() } else { halt }
            })?;
        }
        if self.status_despite_refusals {
            // By the contract, a call that has asked is one that may write status.
            source.refusals();
        }
        Ok(())
    }
}

fn handler<P: Resource + DeserializeOwned + 'static>(function: Reconcile<P>) -> Handler {
    Box::new(move |json, source, desired| {
        let parent: P = decode(json)?;
        Ok(function(&parent, &Observed::new(source, parent.meta().namespace.as_deref()), desired))
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    kind: RequestKind,
    namespace: Option<String>,
    #[serde(borrow)]
    object: &'a RawValue,
    #[serde(borrow, default)]
    old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct RequestKind {
    #[serde(default)]
    group: String,
    kind: String,
}

impl RequestKind {
    fn is(&self, kind: &Kind) -> bool {
        let group = kind.api_version.rsplit_once('/').map_or("", |(group, _)| group);
        self.kind == kind.kind && self.group == group
    }
}
