//! A LokiStack with all that it refers to, checked.

use pintle_sdk::Fault;
use pintle_sdk::names;
use pintle_sdk::prelude::*;

use crate::api::{LokiStack, Mode, Proxy, RuleSet, Spec};
use crate::component::{Component, HTTP_PORT, Names};
use crate::gateway::Gateway;
use crate::rules::Ruler;
use crate::schemas::{self, Repeats, Schemas};
use crate::settings::{Gates, Images, Settings};
use crate::storage::ObjectStore;
use crate::timeouts::Timeouts;
use crate::{admission, openshift, schema_record, status, tls, values};

pub struct Stack<'a> {
    pub names: Names<'a>,
    pub spec: &'a Spec,
    pub gates: &'a Gates,
    pub images: &'a Images,
    pub store: ObjectStore<'a>,
    pub schemas: Schemas,
    pub gateway: Option<Gateway<'a>>,
    pub ruler: Option<Ruler>,
    pub timeouts: Timeouts,
    pub tls: tls::Profile,
    pub proxy: Proxy,
    /// On every Pod, so that a renewed certificate restarts them.
    pub rotation_mark: String,
    /// It gets no way in that the stock operator would not have made.
    pub is_unexposed: bool,
}

impl<'a> Stack<'a> {
    /// The order of the checks decides which of several faults is the reason of `Degraded`.
    pub fn resolve(
        parent: &'a LokiStack,
        Settings { images, feature_gates: gates, .. }: &'a Settings,
        rotation_mark: String,
        observed: &Observed,
    ) -> Result<Self, Fault> {
        let (names, spec) = (Names::new(parent), &parent.spec);
        let mut store = ObjectStore::resolve(&spec.storage.secret, observed)?;
        let schemas = schemas_of(parent, observed)?;
        store.trust(spec.storage.tls.as_ref(), observed)?;
        let gateway = Gateway::resolve(spec, gates, observed)?;
        let ruler = Ruler::resolve(parent, gates, observed)?;
        let timeouts = Timeouts::of(spec)?;
        if !names::is_label_value(names.stack) {
            return Err(Fault::invalid(
                "metadata.name: is too long for a label; use 43 characters at most",
            ));
        }
        // The host may run without webhooks, or the stack may be older than they are.
        let mut denials = values::stack_faults(spec, gates);
        denials.extend(admission::spec_faults(spec, gates));
        if !denials.is_empty() {
            return Err(Fault::invalid(denials.join(". ")));
        }
        let tls = tls::Profile::resolve(gates, observed)?;
        let proxy = match &spec.proxy {
            Some(proxy) => proxy.clone(),
            None if spec.in_openshift_mode() && gates.openshift.cluster_proxy => {
                openshift::proxy(observed)?
            }
            None => Proxy::default(),
        };
        Ok(Self {
            names,
            spec,
            gates,
            images,
            store,
            schemas,
            gateway,
            ruler,
            timeouts,
            tls,
            proxy,
            rotation_mark,
            is_unexposed: false,
        })
    }

    pub fn url(&self, component: Component) -> String {
        let host = self.names.host(&self.names.http(component));
        format!("{}://{host}:{HTTP_PORT}", self.gates.scheme())
    }
}

impl Spec {
    /// The parts of Loki that run.
    pub fn components(&self) -> impl Iterator<Item = Component> {
        Component::LOKI.into_iter().filter(|it| *it != Component::Ruler || self.has_ruler())
    }

    pub fn has_policies(&self) -> bool {
        self.network_policies.as_ref().is_some_and(|it| it.rule_set != RuleSet::None)
    }

    pub fn in_openshift_mode(&self) -> bool {
        self.mode().is_some_and(Mode::is_openshift)
    }
}

fn schemas_of(parent: &LokiStack, observed: &Observed) -> Result<Schemas, Fault> {
    // A spec that has passed must not fail later only because the day of such an entry has come.
    let repeats = if status::doubts_schemas(parent) { Repeats::Count } else { Repeats::Pass };
    let recorded = schema_record::read(parent, observed)?;
    Schemas::check(&parent.spec.storage.schemas, &recorded, repeats, observed.now())
        .map_err(|message| Fault::new(schemas::REASON, message))
}
