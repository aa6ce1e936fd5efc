//! A LokiStack's limits, retention and OTLP settings. A number that is 0 counts as unset.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;

use super::stack::one;
use super::{Spec, items, text};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    /// For every tenant. What is unset comes from the size.
    pub global: Option<Scope>,
    /// By tenant. What is unset comes from `global`.
    pub tenants: Option<BTreeMap<String, Scope>>,
}

impl Spec {
    pub fn global_limits(&self) -> Option<&Scope> {
        self.limits.as_ref()?.global.as_ref()
    }

    pub fn tenant_limits(&self) -> impl Iterator<Item = (&String, &Scope)> {
        self.limits.iter().flat_map(|limits| &limits.tenants).flatten()
    }

    /// The global limits and each tenant's, with the path of each in the spec.
    pub fn all_limits(&self) -> impl Iterator<Item = (String, &Scope)> {
        let global = self.global_limits().map(|scope| ("spec.limits.global".to_owned(), scope));
        let path = |tenant| format!("spec.limits.tenants.{tenant}");
        global.into_iter().chain(self.tenant_limits().map(move |(name, it)| (path(name), it)))
    }
}

/// The limits of all tenants, or of one.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Scope {
    pub ingestion: Option<Ingestion>,
    pub queries: Option<Queries>,
    /// Which OTLP attributes become stream labels, and which are dropped.
    pub otlp: Option<Otlp>,
    pub retention: Option<Retention>,
}

impl Scope {
    pub fn query_timeout(&self) -> Option<&str> {
        text(&self.queries.as_ref()?.query_timeout)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Ingestion {
    /// MB a second.
    pub ingestion_rate: Option<i32>,
    /// MB, for each distributor.
    pub ingestion_burst_size: Option<i32>,
    pub max_label_name_length: Option<i32>,
    pub max_label_value_length: Option<i32>,
    pub max_label_names_per_series: Option<i32>,
    /// Active streams, over all ingesters.
    pub max_global_streams_per_tenant: Option<i32>,
    /// Bytes.
    pub max_line_size: Option<i32>,
    /// MB a second, above which a stream is split into shards.
    pub per_stream_desired_rate: Option<i32>,
    /// MB a second.
    pub per_stream_rate_limit: Option<i32>,
    /// MB.
    pub per_stream_rate_limit_burst: Option<i32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Queries {
    pub max_entries_limit_per_query: Option<i32>,
    pub max_chunks_per_query: Option<i32>,
    pub max_query_series: Option<i32>,
    /// A duration, such as 90s. The servers' and the gateway's timeouts follow the longest.
    #[serde(default = "three_minutes")]
    pub query_timeout: Option<String>,
    pub cardinality_limit: Option<i32>,
    pub max_volume_series: Option<i32>,
    /// Queries that are refused.
    pub blocked: Option<Vec<BlockedQuery>>,
}

fn three_minutes() -> Option<String> {
    Some("3m".into())
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("minProperties" = 1))]
pub struct BlockedQuery {
    /// The query's hash, as Loki logs it.
    pub hash: Option<i64>,
    pub pattern: Option<String>,
    /// Whether `pattern` is a regular expression.
    pub regex: Option<bool>,
    pub types: Option<Vec<QueryType>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum QueryType {
    Filter,
    Limited,
    Metric,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Retention {
    #[schemars(range(min = 1))]
    pub days: i64,
    /// Other periods for some streams.
    pub streams: Option<Vec<StreamRetention>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StreamRetention {
    #[schemars(range(min = 1))]
    pub days: i64,
    /// Of several that match a stream, the highest wins.
    #[serde(default = "one")]
    pub priority: i32,
    /// A LogQL stream selector.
    pub selector: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Otlp {
    pub stream_labels: Option<StreamLabels>,
    pub drop: Option<Dropped>,
}

impl Otlp {
    pub fn stream_labels(&self) -> &[Attribute] {
        self.stream_labels.as_ref().map_or(&[], |labels| items(&labels.resource_attributes))
    }

    pub fn dropped(&self, list: fn(&Dropped) -> &Option<Vec<Attribute>>) -> &[Attribute] {
        self.drop.as_ref().map_or(&[], |dropped| items(list(dropped)))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StreamLabels {
    pub resource_attributes: Option<Vec<Attribute>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Dropped {
    pub resource_attributes: Option<Vec<Attribute>>,
    pub scope_attributes: Option<Vec<Attribute>>,
    pub log_attributes: Option<Vec<Attribute>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Attribute {
    pub name: String,
    /// Whether `name` is a regular expression.
    pub regex: Option<bool>,
}

impl Attribute {
    pub fn is_regex(&self) -> bool {
        self.regex == Some(true)
    }
}
