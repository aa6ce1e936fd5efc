//! The `Jaeger` resource, from which the CRD is generated. An empty string means unset.

mod common;
mod components;
mod storage;

pub use common::Common;
pub use components::{
    Agent, AllInOne, Collector, Ingester, Ingress, IngressTls, MetricsStorage, OauthProxy, Query,
};
use pintle_sdk::crd;
use pintle_sdk::prelude::*;
use serde::Deserializer;
use serde_json::Map;
pub use storage::{
    CassandraSchema, Dependencies, Elasticsearch, ElasticsearchDisk, GrpcPlugin, IndexCleaner,
    Redundancy, Rollover, Storage,
};

custom_resource! {
    /// A Jaeger installation.
    pub struct Jaeger: "jaegertracing.io/v1", "jaegers" { spec: Spec, status: Status }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// allInOne (the default), production or streaming.
    pub strategy: String,
    pub all_in_one: AllInOne,
    pub collector: Collector,
    pub ingester: Ingester,
    pub query: Query,
    #[serde(deserialize_with = "or_default")]
    pub agent: Agent,
    pub ingress: Ingress,
    pub storage: Storage,
    /// The content of the UI's configuration file.
    pub ui: File,
    /// The content of the sampling strategies file.
    pub sampling: File,
    #[serde(flatten, deserialize_with = "common::remainder")]
    pub common: Common,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub options: FreeForm,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// Running or Failed.
    pub phase: String,
    /// The Jaeger release that the spec's options are written for.
    pub version: String,
    /// What is wrong with the spec, while the phase is Failed for that.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct FreeForm(
    #[serde(deserialize_with = "or_default")]
    #[schemars(schema_with = "crd::free_form")]
    pub Map<String, Value>,
);

impl Jaeger {
    /// Empty until the instance has run.
    pub fn version(&self) -> &str {
        self.status.as_ref().map_or("", |status| &status.version)
    }
}

fn or_default<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Option::deserialize(from).map(Option::unwrap_or_default)
}
