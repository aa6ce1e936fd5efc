//! The RulerConfig: where a stack's ruler sends alerts and recorded metrics.
//!
//! Durations are Prometheus durations. An empty text and a number that is 0 count as unset.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;

use super::rules::one_minute;
use super::{Conditions, Labels};

custom_resource! {
    /// Settings for the ruler of the LokiStack that has the same name and namespace.
    pub struct RulerConfig: "loki.grafana.com/v1", "rulerconfigs" {
        spec: RulerSpec,
        status: Conditions,
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RulerSpec {
    /// How often rules are evaluated.
    #[serde(default = "one_minute")]
    pub evaluation_interval: String,
    /// How often rule files are read again.
    #[serde(default = "one_minute")]
    pub poll_interval: String,
    pub alertmanager: Option<Alertmanager>,
    /// Where recorded metrics go.
    pub remote_write: Option<RemoteWrite>,
    /// By tenant.
    pub overrides: Option<BTreeMap<String, RulerOverride>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RulerOverride {
    /// Loki has no `forOutageTolerance`, `forGracePeriod` or `resendDelay` for one tenant.
    pub alertmanager: Option<Alertmanager>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Alertmanager {
    /// The URLs of the Alertmanagers.
    pub endpoints: Vec<String>,
    /// The URL that alerts link back to.
    pub external_url: Option<String>,
    /// Added to every alert.
    pub external_labels: Option<Labels>,
    /// Use version 2 of Alertmanager's API.
    pub enable_v2: Option<bool>,
    pub discovery: Option<Discovery>,
    pub notification_queue: Option<NotificationQueue>,
    pub relabel_configs: Option<Vec<Relabel>>,
    pub client: Option<AlertmanagerClient>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Discovery {
    /// Look the endpoints up as DNS SRV records.
    #[serde(rename = "enableSRV")]
    pub enable_srv: Option<bool>,
    #[serde(default = "one_minute")]
    pub refresh_interval: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[serde(default)]
pub struct NotificationQueue {
    pub capacity: i32,
    pub timeout: String,
    /// The longest outage after which an alert's `for` time is restored.
    pub for_outage_tolerance: String,
    /// The least time between restoring an alert and firing it.
    pub for_grace_period: String,
    pub resend_delay: String,
}

impl Default for NotificationQueue {
    fn default() -> Self {
        Self {
            capacity: 10_000,
            timeout: "10s".into(),
            for_outage_tolerance: "1h".into(),
            for_grace_period: "10m".into(),
            resend_delay: "1m".into(),
        }
    }
}

/// A Prometheus relabelling step.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Relabel {
    pub source_labels: Vec<String>,
    #[serde(default = "semicolon")]
    pub separator: String,
    pub target_label: Option<String>,
    #[serde(default = "anything")]
    pub regex: String,
    pub modulus: Option<i64>,
    #[serde(default = "first_group")]
    pub replacement: String,
    #[serde(default)]
    pub action: RelabelAction,
}

fn semicolon() -> String {
    ";".into()
}

fn anything() -> String {
    "(.*)".into()
}

fn first_group() -> String {
    "$1".into()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RelabelAction {
    Drop,
    HashMod,
    Keep,
    LabelDrop,
    LabelKeep,
    LabelMap,
    #[default]
    Replace,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AlertmanagerClient {
    pub tls: Option<ClientTls>,
    pub header_auth: Option<HeaderAuth>,
    pub basic_auth: Option<BasicAuth>,
}

/// Paths are in the ruler's container.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClientTls {
    pub ca_path: Option<String>,
    pub server_name: Option<String>,
    pub cert_path: Option<String>,
    pub key_path: Option<String>,
    pub insecure_skip_verify: Option<bool>,
}

/// Set one of `credentials` and `credentialsFile`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HeaderAuth {
    #[serde(rename = "type")]
    pub scheme: Option<String>,
    pub credentials: Option<String>,
    pub credentials_file: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BasicAuth {
    pub username: Option<String>,
    pub password: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RemoteWrite {
    pub enabled: Option<bool>,
    #[serde(default = "ten_seconds")]
    pub refresh_period: String,
    pub client: Option<RemoteWriteClient>,
    pub queue: Option<RemoteWriteQueue>,
}

fn ten_seconds() -> String {
    "10s".into()
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RemoteWriteClient {
    pub name: String,
    pub url: String,
    #[serde(default = "thirty_seconds")]
    pub timeout: String,
    pub authorization: RemoteWriteAuthorization,
    /// Holds `username` and `password`, or `bearer_token`. They are copied into Loki's ConfigMap.
    pub authorization_secret_name: String,
    pub additional_headers: Option<Labels>,
    pub relabel_configs: Option<Vec<Relabel>>,
    pub proxy_url: Option<String>,
    #[serde(default = "yes")]
    pub follow_redirects: bool,
}

fn thirty_seconds() -> String {
    "30s".into()
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RemoteWriteAuthorization {
    Basic,
    Bearer,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[serde(default)]
pub struct RemoteWriteQueue {
    /// Samples buffered for each shard.
    pub capacity: i32,
    pub max_shards: i32,
    pub min_shards: i32,
    pub max_samples_per_send: i32,
    pub batch_send_deadline: String,
    pub min_back_off_period: String,
    pub max_back_off_period: String,
}

impl Default for RemoteWriteQueue {
    fn default() -> Self {
        Self {
            capacity: 2500,
            max_shards: 200,
            min_shards: 200,
            max_samples_per_send: 500,
            batch_send_deadline: "5s".into(),
            min_back_off_period: "30ms".into(),
            max_back_off_period: "100ms".into(),
        }
    }
}
