//! The RulerConfig: where a stack's ruler sends alerts and recorded metrics.
//!
//! A duration is Go's or Prometheus'. An empty text and a number that is 0 count as unset.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;

use super::rules::one_minute;
use super::{Conditions, Labels, is_on};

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

impl RulerSpec {
    /// The shared Alertmanager and each tenant's, with the path of each in the spec.
    pub fn alertmanagers(&self) -> impl Iterator<Item = (String, &Alertmanager)> {
        let own = self.overrides.iter().flatten();
        let own = own.map(|(tenant, it)| (format!("spec.overrides.{tenant}"), &it.alertmanager));
        let all = [("spec".to_owned(), &self.alertmanager)].into_iter().chain(own);
        all.filter_map(|(path, it)| Some((format!("{path}.alertmanager"), it.as_ref()?)))
    }

    pub fn active_remote_write(&self) -> Option<&RemoteWrite> {
        self.remote_write.as_ref().filter(|remote| is_on(remote.enabled))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RulerOverride {
    /// Loki has no `externalUrl` for one tenant, and of the `notificationQueue` only `timeout`.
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
    /// Loki uses version 2 of Alertmanager's API whatever this says.
    pub enable_v2: Option<bool>,
    pub discovery: Option<Discovery>,
    pub notification_queue: Option<NotificationQueue>,
    pub relabel_configs: Option<Vec<Relabel>>,
    pub client: Option<AlertmanagerClient>,
}

impl Alertmanager {
    /// Loki is given the endpoints with commas between them, so an entry may hold several.
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        let urls = self.endpoints.iter().flat_map(|entry| entry.split(','));
        urls.map(str::trim).filter(|url| !url.is_empty())
    }

    pub fn srv_discovery(&self) -> Option<&Discovery> {
        self.discovery.as_ref().filter(|discovery| is_on(discovery.enable_srv))
    }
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
    /// Holds `bearer_token`, or `username` and `password`.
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
