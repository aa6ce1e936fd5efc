//! The part of the spec for where spans are kept, and the jobs that look after them.

use pintle_sdk::build::StringMap;
use pintle_sdk::crd::free_form;
use pintle_sdk::k8s::api::core::v1::Affinity;
use pintle_sdk::k8s::apimachinery::pkg::util::intstr::IntOrString;
use pintle_sdk::prelude::*;

use super::FreeForm;
use super::common::{Common, remainder};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Storage {
    /// memory (default), badger, elasticsearch, opensearch, cassandra, grpc, kafka or blackhole.
    #[serde(rename = "type")]
    pub type_: String,
    /// A Secret whose keys become variables of all that uses the storage.
    pub secret_name: String,
    /// Command-line flags, nested or with dots. Each workload gets those of its storage.
    pub options: FreeForm,
    pub cassandra_create_schema: CassandraSchema,
    pub dependencies: Dependencies,
    pub es_index_cleaner: IndexCleaner,
    pub es_rollover: Rollover,
    pub elasticsearch: Elasticsearch,
    pub grpc_plugin: GrpcPlugin,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CassandraSchema {
    pub enabled: Option<bool>,
    pub image: String,
    pub datacenter: String,
    pub mode: String,
    #[serde(rename = "traceTTL")]
    pub trace_ttl: String,
    pub timeout: String,
    #[schemars(schema_with = "free_form")]
    pub affinity: Option<Affinity>,
    /// Has no effect: the finished Job is the proof that the schema exists.
    pub ttl_seconds_after_finished: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Dependencies {
    pub enabled: Option<bool>,
    pub image: String,
    pub schedule: String,
    pub successful_jobs_history_limit: Option<i32>,
    pub ttl_seconds_after_finished: Option<i32>,
    pub backoff_limit: Option<i32>,
    pub spark_master: String,
    pub java_opts: String,
    pub cassandra_client_auth_enabled: bool,
    pub elasticsearch_client_node_only: Option<bool>,
    pub elasticsearch_nodes_wan_only: Option<bool>,
    pub elasticsearch_time_range: String,
    #[serde(flatten, deserialize_with = "remainder")]
    pub common: Common,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IndexCleaner {
    pub enabled: Option<bool>,
    pub image: String,
    pub schedule: String,
    pub successful_jobs_history_limit: Option<i32>,
    pub ttl_seconds_after_finished: Option<i32>,
    pub backoff_limit: Option<i32>,
    /// Older indices are deleted. Default 7.
    pub number_of_days: Option<i64>,
    pub priority_class_name: String,
    #[serde(flatten, deserialize_with = "remainder")]
    pub common: Common,
}

/// Applies when the option es.use-aliases is true.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollover {
    pub image: String,
    pub schedule: String,
    pub successful_jobs_history_limit: Option<i32>,
    pub ttl_seconds_after_finished: Option<i32>,
    pub backoff_limit: Option<i32>,
    pub conditions: String,
    /// How long an index stays in the read alias, such as 168h.
    #[serde(rename = "readTTL")]
    pub read_ttl: String,
    #[serde(flatten, deserialize_with = "remainder")]
    pub common: Common,
}

/// An OpenShift Elasticsearch, used when the options have no es.server-urls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Elasticsearch {
    pub name: String,
    /// Use the Elasticsearch of this name that already exists.
    pub do_not_provision: bool,
    /// Leave the certificates to the Elasticsearch operator.
    pub use_cert_management: bool,
    pub image: String,
    pub node_count: i32,
    pub node_selector: Option<StringMap>,
    pub redundancy_policy: Option<Redundancy>,
    pub resources: Option<FreeForm>,
    pub proxy_resources: Option<FreeForm>,
    pub storage: Option<ElasticsearchDisk>,
    pub tolerations: Option<Vec<FreeForm>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Redundancy {
    #[serde(rename = "FullRedundancy")]
    Full,
    #[serde(rename = "MultipleRedundancy")]
    Multiple,
    #[serde(rename = "SingleRedundancy")]
    Single,
    #[serde(rename = "ZeroRedundancy")]
    Zero,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ElasticsearchDisk {
    pub size: Option<IntOrString>,
    pub storage_class_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GrpcPlugin {
    /// Runs as an init container, and should copy the plugin to /plugin. For Jaeger before 1.58.
    pub image: String,
}
