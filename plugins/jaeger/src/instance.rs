//! A spec with its defaults applied and its options read, and the names that follow from it.

use pintle_sdk::build::{Meta, StringMap, meta, non_empty, string_map};
use pintle_sdk::duration::{self, SignedDuration};
use pintle_sdk::names::{self, LABEL_MAX, label_value};
use pintle_sdk::prelude::*;

use crate::config::Config;
use crate::openshift::ROUTE;
use crate::options::Flags;
use crate::spec::{Common, Jaeger, Spec};
use crate::storage::elasticsearch::Cluster;
use crate::storage::kafka;

pub struct Instance<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub spec: &'a Spec,
    pub config: &'a Config,
    pub strategy: Strategy,
    pub storage: Backend,
    pub flags: Blocks,
    /// The settings at the top of the spec, with the volumes of a provisioned Kafka.
    pub top: Common,
    pub openshift: bool,
    pub proxy_timeout: Option<SignedDuration>,
    pub provisions_kafka: bool,
    /// Set if spans go to an OpenShift Elasticsearch.
    pub elasticsearch: Option<Cluster<'a>>,
}

/// The flags of each block of options, with those that provisioned storage needs.
pub struct Blocks {
    pub all_in_one: Flags,
    pub collector: Flags,
    pub ingester: Flags,
    pub query: Flags,
    pub agent: Flags,
    pub storage: Flags,
    pub proxy: Flags,
}

impl<'a> Instance<'a> {
    /// Fails on all that admission refuses.
    pub fn resolve(
        jaeger: &'a Jaeger,
        config: &'a Config,
        observed: &Observed,
    ) -> Result<Self, Halt> {
        let spec = &jaeger.spec;
        let storage = Backend::parse(&spec.storage.type_).unwrap_or(Backend::Memory);
        let strategy = match Strategy::parse(&spec.strategy) {
            Some(strategy) if storage.is_shared() => strategy,
            _ => Strategy::AllInOne,
        };
        let flags = Blocks {
            all_in_one: Flags::of("allInOne", &spec.all_in_one.options)?,
            collector: Flags::of("collector", &spec.collector.options)?,
            ingester: Flags::of("ingester", &spec.ingester.options)?,
            query: Flags::of("query", &spec.query.options)?,
            agent: Flags::of("agent", &spec.agent.options)?,
            storage: Flags::of("storage", &spec.storage.options)?,
            proxy: Flags::as_written("ingress", &spec.ingress.options)?,
        };
        let proxy_timeout = spec.ingress.openshift.timeout.as_deref();
        let proxy_timeout = proxy_timeout.map(|text| time("ingress.openshift.timeout", text));
        let names_no_server =
            storage == Backend::Elasticsearch && !flags.storage.has("es.server-urls");
        let cluster = names_no_server.then(|| Cluster::resolve(jaeger, observed)).transpose()?;
        let mut instance = Self {
            name: jaeger.name(),
            namespace: jaeger.namespace(),
            spec,
            config,
            strategy,
            storage,
            top: spec.common.clone(),
            openshift: observed.is_served(ROUTE),
            proxy_timeout: proxy_timeout.transpose()?,
            provisions_kafka: strategy == Strategy::Streaming && kafka::is_wanted(jaeger, &flags),
            elasticsearch: cluster.filter(|_| strategy != Strategy::AllInOne),
            flags,
        };
        if instance.provisions_kafka {
            kafka::connect(&mut instance);
        }
        Ok(instance)
    }

    /// Apart from [`Self::resolve`], because admission lets a bad one through.
    pub fn read_ttl(&self) -> Result<Option<SignedDuration>, Halt> {
        let text = non_empty(self.spec.storage.es_rollover.read_ttl.as_str());
        text.map(|text| time("storage.esRollover.readTTL", text)).transpose()
    }

    pub fn has_oauth_proxy(&self) -> bool {
        self.openshift && self.spec.ingress.security != "none"
    }

    pub fn is_exposed(&self) -> bool {
        self.spec.ingress.enabled != Some(false)
    }

    /// The flags of the process that receives spans.
    pub fn collector_flags(&self) -> &Flags {
        match self.strategy {
            Strategy::AllInOne => &self.flags.all_in_one,
            _ => &self.flags.collector,
        }
    }

    /// The flags of the process that serves the UI.
    pub fn query_flags(&self) -> &Flags {
        match self.strategy {
            Strategy::AllInOne => &self.flags.all_in_one,
            _ => &self.flags.query,
        }
    }

    /// A component's settings over those at the top of the spec.
    pub fn merged(&self, own: &Common) -> Common {
        let mut merged = own.over(&self.top);
        if merged.service_account.is_empty() {
            self.name.clone_into(&mut merged.service_account);
        }
        merged
    }

    /// The instance's name with a suffix, whole.
    pub fn named(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.name)
    }

    /// As [`Self::named`], with the instance's name cut to fit.
    pub fn fitted(&self, suffix: &str, max: usize) -> String {
        // A dot at the cut would make the name invalid.
        names::fit(self.name, suffix, max).replace(".-", "--")
    }

    /// A name for a Service or a volume.
    pub fn dns_name(&self, suffix: &str) -> String {
        self.fitted(suffix, LABEL_MAX).replace('.', "-")
    }

    /// A child's name with the standard labels.
    pub fn meta(&self, name: &str, component: &str) -> Meta {
        meta(name).labels(self.labels(name, component))
    }

    pub fn labels(&self, name: &str, component: &str) -> StringMap {
        string_map([
            ("app", "jaeger"),
            ("app.kubernetes.io/name", label_value(name)),
            ("app.kubernetes.io/instance", label_value(self.name)),
            ("app.kubernetes.io/component", component),
            ("app.kubernetes.io/part-of", "jaeger"),
            ("app.kubernetes.io/managed-by", "jaeger-operator"),
        ])
    }
}

/// An object of a kind that has no builder.
pub fn manifest(kind: Kind, meta: Meta, spec: Value) -> Value {
    json!({
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        "metadata": meta.build(),
        "spec": spec,
    })
}

/// `text`, unless it is unset.
pub fn or<'a>(text: &'a str, default: &'a str) -> &'a str {
    non_empty(text).unwrap_or(default)
}

fn time(field: &str, text: &str) -> Result<SignedDuration, Halt> {
    duration::parse(text).map_err(|fault| Halt::invalid(format!("spec.{field}: {fault}")))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    AllInOne,
    Production,
    Streaming,
}

impl Strategy {
    pub fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "" | "allinone" | "all-in-one" => Some(Self::AllInOne),
            "production" => Some(Self::Production),
            "streaming" => Some(Self::Streaming),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Memory,
    Badger,
    Elasticsearch,
    Cassandra,
    Kafka,
    GrpcPlugin,
}

impl Backend {
    pub fn parse(text: &str) -> Option<Self> {
        use Backend::*;
        let all = [Memory, Badger, Elasticsearch, Cassandra, Kafka, GrpcPlugin];
        all.into_iter().find(|backend| backend.name() == or(text, "memory"))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Badger => "badger",
            Self::Elasticsearch => "elasticsearch",
            Self::Cassandra => "cassandra",
            Self::Kafka => "kafka",
            Self::GrpcPlugin => "grpc-plugin",
        }
    }

    /// What its flags start with.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Elasticsearch => "es",
            Self::GrpcPlugin => "grpc-storage-plugin",
            _ => self.name(),
        }
    }

    /// Whether several processes can use it.
    fn is_shared(self) -> bool {
        !matches!(self, Self::Memory | Self::Badger)
    }
}
