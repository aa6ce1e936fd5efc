//! `spec.glance.template`, which becomes the spec of the Glance.

use std::collections::BTreeMap;

use pintle_sdk::k8s::api::core::v1::ResourceRequirements;
use pintle_sdk::prelude::*;

use super::{Labels, Object, PodOverrides};

/// The Glance's spec, before defaults and what it inherits from the control plane.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Template {
    /// Seconds, for APIs that have no timeout of their own; 60 if not set.
    #[schemars(range(min = 1))]
    pub api_timeout: Option<i64>,
    /// Lines for glance-api.conf, for all APIs.
    pub custom_service_config: Option<String>,
    /// Secrets with more such lines.
    pub custom_service_config_secrets: Option<Vec<String>>,
    pub database_account: Option<String>,
    /// The Galera's name; openstack if empty.
    pub database_instance: Option<String>,
    pub db_purge: Option<DbPurge>,
    pub extra_mounts: Option<Vec<ExtraMounts>>,
    /// By name. With none there is one called default, which has no replicas.
    #[serde(rename = "glanceAPIs", default)]
    pub apis: BTreeMap<String, Api>,
    pub image_cache: Option<ImageCache>,
    /// The API that is registered in Keystone. It may be left out if there is only one.
    pub keystone_endpoint: Option<String>,
    pub memcached_instance: Option<String>,
    /// The control plane's if absent; none if empty.
    pub node_selector: Option<Labels>,
    /// Deprecated: use notificationsBus.cluster.
    pub notification_bus_instance: Option<String>,
    pub notifications_bus: Option<Bus>,
    pub password_selectors: Option<PasswordSelectors>,
    /// Keeps Jobs after they have finished.
    pub preserve_jobs: Option<bool>,
    pub quotas: Option<Quotas>,
    /// The Secret with the service's password; the control plane's if empty.
    pub secret: Option<String>,
    /// The Keystone user; glance if not set.
    pub service_user: Option<String>,
    pub storage: Option<Storage>,
    /// The control plane's if absent; none if empty.
    pub topology_ref: Option<TopologyRef>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Api {
    /// Seconds, for the API and its Route.
    #[schemars(range(min = 1))]
    pub api_timeout: Option<i64>,
    /// Set by the plugin. A value given here is replaced.
    pub auth: Option<Auth>,
    /// Lines for glance-api.conf, for this API.
    pub custom_service_config: Option<String>,
    pub custom_service_config_secrets: Option<Vec<String>>,
    pub image_cache: Option<ImageCache>,
    pub network_attachments: Option<Vec<String>>,
    pub node_selector: Option<Labels>,
    pub r#override: Option<PodOverrides>,
    /// 1 if not set.
    #[schemars(range(min = 0, max = 32))]
    pub replicas: Option<i32>,
    pub resources: Option<ResourceRequirements>,
    pub storage: Option<Storage>,
    pub tls: Option<ApiTls>,
    pub topology_ref: Option<TopologyRef>,
    /// split has separate public and internal Pods, single has one set for both, and edge has
    /// only an internal endpoint. It cannot be changed.
    #[serde(default)]
    pub r#type: Layout,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    #[default]
    Split,
    Single,
    Edge,
}

impl Layout {
    pub fn name(self) -> &'static str {
        match self {
            Self::Split => "split",
            Self::Single => "single",
            Self::Edge => "edge",
        }
    }

    pub fn endpoints(self) -> &'static [&'static str] {
        if self == Self::Edge { &["internal"] } else { &["public", "internal"] }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Auth {
    pub application_credential_secret: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApiTls {
    /// Set by the plugin. A value given here is replaced.
    pub api: Option<EndpointSecrets>,
    /// Used only if the control plane has no CA bundle.
    pub ca_bundle_secret_name: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EndpointSecrets {
    pub public: Option<SecretName>,
    pub internal: Option<SecretName>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SecretName {
    /// A Secret with tls.crt and tls.key.
    pub secret_name: Option<String>,
}

/// The job that purges deleted images from the database.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DbPurge {
    /// Days to keep them; 30 if not set.
    #[schemars(range(min = 1))]
    pub age: Option<i64>,
    /// In cron's format.
    pub schedule: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ImageCache {
    /// There is no cache if this is empty.
    pub size: Option<String>,
    /// In cron's format.
    pub cleaner_scheduler: Option<String>,
    /// In cron's format.
    pub pruner_scheduler: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Storage {
    /// Claims no volume. The template's is true whenever it has no storageRequest.
    pub external: Option<bool>,
    pub storage_class: Option<String>,
    pub storage_request: Option<String>,
}

/// Default limits for each project.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Quotas {
    pub image_count_total: Option<i64>,
    pub image_count_upload: Option<i64>,
    pub image_size_total: Option<i64>,
    pub image_stage_total: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PasswordSelectors {
    /// The password's key in the Secret; GlancePassword if not set.
    pub service: Option<String>,
}

/// Where notifications are sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bus {
    /// The RabbitMQ cluster's name.
    pub cluster: String,
    pub user: Option<String>,
    pub vhost: Option<String>,
}

/// A Topology in the control plane's namespace, which says how Pods are spread.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopologyRef {
    pub name: Option<String>,
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExtraMounts {
    pub name: Option<String>,
    pub region: Option<String>,
    pub extra_vol: Vec<ExtraVolumes>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExtraVolumes {
    pub extra_vol_type: Option<String>,
    /// The services or APIs that get them; all if empty.
    pub propagation: Option<Vec<String>>,
    /// As a Pod's volumes.
    pub volumes: Vec<Object>,
    /// As a container's volumeMounts.
    pub mounts: Vec<Object>,
}
