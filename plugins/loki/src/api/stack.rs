//! The LokiStack: its size, storage, placement and status.

use std::collections::BTreeMap;

use pintle_sdk::conditions::Condition;
use pintle_sdk::k8s::api::core::v1::{PodAntiAffinity, Toleration};
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::LabelSelector;
use pintle_sdk::prelude::*;

use super::{CaReference, Limits, Mode, Tenants};

custom_resource! {
    /// One installation of Loki.
    pub struct LokiStack: "loki.grafana.com/v1", "lokistacks" { spec: Spec, status: Status }
}

/// What to run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// An `Unmanaged` stack gets no write, not even to its status.
    #[serde(default)]
    pub management_state: ManagementState,
    /// Sets the replicas, resources and default limits of every component.
    pub size: Size,
    /// Where chunks and indexes are kept.
    pub storage: Storage,
    /// The class of the claims. A StatefulSet keeps the class that it was created with.
    pub storage_class_name: String,
    /// How the components find each other.
    pub hash_ring: Option<HashRing>,
    /// The proxy for Loki's outgoing requests.
    pub proxy: Option<Proxy>,
    /// The older form of `replication.factor`.
    #[schemars(range(min = 1))]
    pub replication_factor: Option<i32>,
    /// How many copies of a stream the ingesters hold, and where.
    pub replication: Option<Replication>,
    /// The ruler, and which rules it loads.
    pub rules: Option<Rules>,
    /// Limits, retention and OTLP settings, for all tenants and for each.
    pub limits: Option<Limits>,
    /// Replicas and placement by component.
    pub template: Option<Templates>,
    /// Brings the gateway, and says who may use it.
    pub tenants: Option<Tenants>,
    /// Whether NetworkPolicies confine the Pods.
    pub network_policies: Option<NetworkPolicies>,
}

impl Spec {
    pub fn mode(&self) -> Option<Mode> {
        self.tenants.as_ref().map(|tenants| tenants.mode)
    }

    pub fn has_ruler(&self) -> bool {
        self.rules.as_ref().is_some_and(|rules| rules.enabled)
    }

    pub fn zones(&self) -> &[Zone] {
        self.replication.as_ref().and_then(|it| it.zones.as_deref()).unwrap_or_default()
    }

    pub fn memberlist(&self) -> Option<&Memberlist> {
        self.hash_ring.as_ref()?.memberlist.as_ref()
    }

    pub fn ipv6(&self) -> bool {
        self.memberlist().is_some_and(|memberlist| memberlist.enable_ipv6 == Some(true))
    }

    /// Whether a Pod joins the ring by its own IP, rather than by one that Loki picks.
    pub fn advertises_pod_ip(&self) -> bool {
        self.ipv6()
            || self.memberlist().and_then(|it| it.instance_addr_type) == Some(Address::PodIp)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ManagementState {
    #[default]
    Managed,
    Unmanaged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Size {
    #[serde(rename = "1x.demo")]
    Demo,
    #[serde(rename = "1x.pico")]
    Pico,
    #[serde(rename = "1x.extra-small")]
    ExtraSmall,
    #[serde(rename = "1x.small")]
    Small,
    #[serde(rename = "1x.medium")]
    Medium,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Storage {
    /// The index formats, each with the day from which it is used. Those in force cannot change.
    #[serde(default = "first_schemas")]
    #[schemars(length(min = 1))]
    pub schemas: Vec<Schema>,
    /// The Secret that names the bucket and holds its credentials.
    pub secret: StorageSecret,
    /// The CA of the object store.
    pub tls: Option<CaReference>,
}

fn first_schemas() -> Vec<Schema> {
    vec![Schema { version: SchemaVersion::V11, effective_date: "2020-10-11".into() }]
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Schema {
    pub version: SchemaVersion,
    /// A day in UTC, as YYYY-MM-DD.
    #[schemars(pattern(r"^[0-9]{4,}-[0-9]{2}-[0-9]{2}$"))]
    pub effective_date: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SchemaVersion {
    V11,
    V12,
    V13,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StorageSecret {
    pub name: String,
    #[serde(rename = "type")]
    pub provider: Provider,
    /// If unset, the Secret's entries decide.
    pub credential_mode: Option<CredentialMode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Azure,
    Gcs,
    S3,
    Swift,
    AlibabaCloud,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CredentialMode {
    Static,
    Token,
    TokenCco,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HashRing {
    #[serde(rename = "type", default)]
    pub kind: RingKind,
    pub memberlist: Option<Memberlist>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RingKind {
    #[default]
    Memberlist,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Memberlist {
    /// `podIP` is for Pod networks outside the private ranges, which `default` searches.
    pub instance_addr_type: Option<Address>,
    /// Implies `podIP`.
    #[serde(rename = "enableIPv6")]
    pub enable_ipv6: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Address {
    #[serde(rename = "default")]
    Default,
    #[serde(rename = "podIP")]
    PodIp,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Proxy {
    pub http_proxy: Option<String>,
    pub https_proxy: Option<String>,
    pub no_proxy: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Replication {
    /// If unset, the size's.
    #[schemars(range(min = 1))]
    pub factor: Option<i32>,
    /// The Node labels that together name a zone, widest first.
    pub zones: Option<Vec<Zone>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Zone {
    /// How many more of a component's Pods one zone may have than another.
    #[serde(default = "one")]
    pub max_skew: i32,
    pub topology_key: String,
}

pub(super) fn one() -> i32 {
    1
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rules {
    pub enabled: bool,
    /// The AlertingRules and RecordingRules to load. Absent is none, and empty is all.
    pub selector: Option<LabelSelector>,
    /// The namespaces to search besides the stack's. Absent is none, and empty is all.
    pub namespace_selector: Option<LabelSelector>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Templates {
    /// Limits each container to the CPU and memory that its size requests.
    pub use_requests_as_limits: Option<bool>,
    /// The compactor has one replica, whatever is set here.
    pub compactor: Option<Template>,
    pub distributor: Option<Template>,
    pub gateway: Option<Template>,
    pub index_gateway: Option<Template>,
    pub ingester: Option<Template>,
    pub querier: Option<Template>,
    pub query_frontend: Option<Template>,
    pub ruler: Option<Template>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Template {
    /// If unset or 0, the size's.
    pub replicas: Option<i32>,
    pub node_selector: Option<BTreeMap<String, String>>,
    pub tolerations: Option<Vec<Toleration>>,
    /// Replaces the preference for one Pod of a component on each Node.
    pub pod_anti_affinity: Option<PodAntiAffinity>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NetworkPolicies {
    pub rule_set: RuleSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RuleSet {
    None,
    RestrictIngressEgress,
}

/// What runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: Option<i64>,
    /// The names of the Pods, by component and state.
    pub components: Option<BTreeMap<String, BTreeMap<String, Vec<String>>>>,
    pub storage: Option<StorageStatus>,
    pub network_policy_status: Option<NetworkPolicyStatus>,
    /// A condition's key is its type and reason. One that no longer holds stays, as False.
    pub conditions: Option<Vec<Condition>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StorageStatus {
    /// The schemas that Loki has been given.
    pub schemas: Option<Vec<Schema>>,
    pub credential_mode: Option<CredentialMode>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkPolicyStatus {
    pub rule_set: Option<RuleSet>,
    /// The ports on which Loki may reach object storage and proxies.
    pub object_storage_allowed_egress_ports: Option<Vec<i32>>,
}

impl LokiStack {
    pub fn recorded_schemas(&self) -> &[Schema] {
        let storage = self.status.as_ref().and_then(|status| status.storage.as_ref());
        storage.and_then(|storage| storage.schemas.as_deref()).unwrap_or_default()
    }
}
