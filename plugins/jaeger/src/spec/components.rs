//! The parts of the spec for Jaeger's own processes and the way in to them.

use pintle_sdk::build::StringMap;
use pintle_sdk::crd::free_form;
use pintle_sdk::k8s::api::apps::v1::DeploymentStrategy;
use pintle_sdk::k8s::api::core::v1::{Lifecycle, SecurityContext};
use pintle_sdk::prelude::*;

use super::FreeForm;
use super::common::{Common, remainder};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AllInOne {
    pub image: String,
    /// Command-line flags, nested or with dots.
    pub options: FreeForm,
    /// Has no effect.
    pub config: FreeForm,
    pub metrics_storage: MetricsStorage,
    /// Whether Jaeger traces itself. Default true.
    pub tracing_enabled: Option<bool>,
    #[schemars(schema_with = "free_form")]
    pub strategy: Option<DeploymentStrategy>,
    pub priority_class_name: String,
    #[serde(flatten, deserialize_with = "remainder")]
    pub common: Common,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Collector {
    pub image: String,
    /// Command-line flags, nested or with dots.
    pub options: FreeForm,
    /// Has no effect.
    pub config: FreeForm,
    /// A fixed count, in place of the autoscaler.
    pub replicas: Option<i32>,
    pub autoscale: Option<bool>,
    pub min_replicas: Option<i32>,
    pub max_replicas: Option<i32>,
    pub service_type: String,
    /// A Secret whose keys become variables, under the streaming strategy.
    pub kafka_secret_name: String,
    pub node_selector: Option<StringMap>,
    #[schemars(schema_with = "free_form")]
    pub strategy: Option<DeploymentStrategy>,
    pub priority_class_name: String,
    #[schemars(schema_with = "free_form")]
    pub lifecycle: Option<Lifecycle>,
    pub termination_grace_period_seconds: Option<i64>,
    #[serde(flatten, deserialize_with = "remainder")]
    pub common: Common,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Ingester {
    pub image: String,
    /// Command-line flags, nested or with dots.
    pub options: FreeForm,
    /// Has no effect.
    pub config: FreeForm,
    /// A fixed count, in place of the autoscaler.
    pub replicas: Option<i32>,
    pub autoscale: Option<bool>,
    pub min_replicas: Option<i32>,
    pub max_replicas: Option<i32>,
    /// A Secret whose keys become variables.
    pub kafka_secret_name: String,
    pub node_selector: Option<StringMap>,
    #[schemars(schema_with = "free_form")]
    pub strategy: Option<DeploymentStrategy>,
    #[serde(flatten, deserialize_with = "remainder")]
    pub common: Common,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Query {
    pub image: String,
    /// Command-line flags, nested or with dots.
    pub options: FreeForm,
    pub replicas: Option<i32>,
    pub metrics_storage: MetricsStorage,
    /// With true, the query sends traces of itself to the collector. With false it has no agent.
    pub tracing_enabled: Option<bool>,
    pub service_type: String,
    pub node_port: i32,
    pub grpc_node_port: i32,
    pub node_selector: Option<StringMap>,
    #[schemars(schema_with = "free_form")]
    pub strategy: Option<DeploymentStrategy>,
    pub priority_class_name: String,
    #[serde(flatten, deserialize_with = "remainder")]
    pub common: Common,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Agent {
    /// DaemonSet adds an agent to every node.
    pub strategy: String,
    pub image: String,
    /// Command-line flags, nested or with dots.
    pub options: FreeForm,
    /// Has no effect.
    pub config: FreeForm,
    #[schemars(schema_with = "free_form")]
    pub sidecar_security_context: Option<SecurityContext>,
    pub host_network: Option<bool>,
    pub dns_policy: String,
    pub priority_class_name: String,
    #[serde(flatten, deserialize_with = "remainder")]
    pub common: Common,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct MetricsStorage {
    #[serde(rename = "type")]
    pub type_: String,
    pub server_url: String,
}

impl MetricsStorage {
    /// The server's URL, if it is a Prometheus.
    pub fn prometheus(&self) -> Option<&str> {
        (self.type_ == "prometheus").then_some(&self.server_url)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Ingress {
    /// Whether there is an Ingress, or on OpenShift a Route. Default true.
    pub enabled: Option<bool>,
    /// On OpenShift, none leaves out the OAuth proxy.
    pub security: String,
    pub openshift: OauthProxy,
    pub hosts: Vec<String>,
    pub path_type: String,
    pub tls: Vec<IngressTls>,
    /// The TLS Secret, if tls is empty.
    pub secret_name: String,
    pub ingress_class_name: Option<String>,
    /// Command-line flags of the OAuth proxy.
    pub options: FreeForm,
    #[serde(flatten, deserialize_with = "remainder")]
    pub common: Common,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct IngressTls {
    pub hosts: Vec<String>,
    pub secret_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct OauthProxy {
    /// The access review that a user must pass. Default: get Pods in this namespace. Blank: none.
    pub sar: Option<String>,
    pub delegate_urls: String,
    pub htpasswd_file: String,
    pub skip_logout: bool,
    /// How long to wait for the query, such as 90s.
    pub timeout: Option<String>,
}
