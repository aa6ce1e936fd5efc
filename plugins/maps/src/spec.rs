//! The `ElasticMapsServer` resource. As in the manifests that ECK takes, empty text means unset.

use pintle_sdk::build::StringMap;
use pintle_sdk::conditions::Condition;
use pintle_sdk::crd;
use pintle_sdk::k8s::api::core::v1::{Container, PodTemplateSpec, ServiceSpec};
use pintle_sdk::k8s::apimachinery::pkg::api::resource::Quantity;
use pintle_sdk::prelude::*;

/// The container that runs the server.
pub const CONTAINER: &str = "maps";
pub const PORT: i32 = 8080;

custom_resource! {
    pub struct ElasticMapsServer: "maps.k8s.elastic.co/v1alpha1", "elasticmapsservers" {
        spec: Spec,
        status: Status,
    }
}

pub fn definition() -> Value {
    crd::of::<ElasticMapsServer>()
        .short_names(&["ems"])
        .categories(&["elastic"])
        .column("Health", "string", ".status.health")
        .column("Nodes", "integer", ".status.availableNodes")
        .column("Version", "string", ".status.version")
        .scale(".spec.count", ".status.count", ".status.selector")
        .tracks_generation()
        .build()
}

impl ElasticMapsServer {
    /// The name of the Deployment with an empty `suffix`, and of other children with theirs.
    pub fn child_name(&self, suffix: &str) -> String {
        format!("{}-ems{suffix}", self.name())
    }
}

/// The server to run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// The release to run, from 7.11.0 to 9.99.99.
    pub version: String,
    /// Replaces the image that the version implies.
    #[serde(default)]
    pub image: String,
    /// How many Pods to run. The default is none.
    #[serde(default)]
    pub count: i32,
    /// How many old ReplicaSets the Deployment keeps.
    pub revision_history_limit: Option<i32>,
    /// Settings for elastic-maps-server.yml.
    #[serde(default)]
    #[schemars(schema_with = "crd::free_form")]
    pub config: Value,
    /// A Secret with more settings under elastic-maps-server.yml, which win over those of config.
    #[serde(default)]
    pub config_ref: SecretRef,
    #[serde(default)]
    pub elasticsearch_ref: ElasticsearchRef,
    #[serde(default)]
    pub http: Http,
    /// Wins over the defaults for the Pods. The server's container is named maps.
    #[serde(default)]
    #[schemars(schema_with = "crd::free_form")]
    pub pod_template: PodTemplateSpec,
    #[serde(default)]
    pub resources: Resources,
    /// The account whose access to an Elasticsearch in another namespace is checked. The Pods do
    /// not run as it.
    #[serde(default)]
    pub service_account_name: String,
}

impl Spec {
    /// The server's container, if the Pod template has it.
    pub fn container(&self) -> Option<&Container> {
        let pod = self.pod_template.spec.as_ref()?;
        pod.containers.iter().find(|container| container.name == CONTAINER)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SecretRef {
    /// A Secret in the server's namespace.
    pub secret_name: String,
}

/// The Elasticsearch to connect to, by either name or secretName.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ElasticsearchRef {
    /// An Elasticsearch object that ECK runs.
    pub name: String,
    /// Where that object is. The default is the server's namespace.
    pub namespace: String,
    /// A Service beside that object, to use in place of its default one.
    pub service_name: String,
    /// A Secret with the tls.crt and tls.key to present if that object demands a client certificate.
    pub client_certificate_secret_name: String,
    /// A Secret with the url, username, password and, optionally, ca.crt of any other Elasticsearch.
    pub secret_name: String,
}

impl ElasticsearchRef {
    pub fn is_set(&self) -> bool {
        !self.name.is_empty() || !self.secret_name.is_empty()
    }
}

/// How clients reach the server.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    pub service: ServiceTemplate,
    pub tls: Tls,
}

/// Wins over the defaults for the Service.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServiceTemplate {
    pub metadata: ServiceMetadata,
    pub spec: ServiceSpec,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServiceMetadata {
    /// Overruled: the Service is always NAME-ems-http.
    pub name: String,
    /// Overruled: the Service is always beside the server.
    pub namespace: String,
    pub labels: StringMap,
    pub annotations: StringMap,
    pub finalizers: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Tls {
    /// A Secret with a certificate to serve (tls.crt, tls.key and, optionally, ca.crt), or with a
    /// CA to sign one (ca.crt and ca.key).
    pub certificate: SecretRef,
    pub self_signed_certificate: SelfSigned,
}

impl Tls {
    pub fn is_on(&self) -> bool {
        !self.self_signed_certificate.disabled || !self.certificate.secret_name.is_empty()
    }

    /// Also the name of the port.
    pub fn scheme(&self) -> &'static str {
        if self.is_on() { "https" } else { "http" }
    }
}

/// The certificate that is issued for a server which brings none.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SelfSigned {
    /// Serves plain HTTP, unless certificate names a Secret.
    pub disabled: bool,
    /// Names to put in it beyond those of the Service.
    pub subject_alt_names: Vec<SubjectAltName>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SubjectAltName {
    pub dns: String,
    pub ip: String,
}

/// CPU and memory for the maps container. Each value wins over that of the Pod template.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Resources {
    pub requests: Amounts,
    pub limits: Amounts,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Amounts {
    cpu: Option<Quantity>,
    memory: Option<Quantity>,
}

impl Amounts {
    /// Those that are set, by resource name.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Quantity)> {
        let all = [("cpu", &self.cpu), ("memory", &self.memory)];
        all.into_iter().filter_map(|(name, amount)| Some((name, amount.as_ref()?)))
    }
}

/// What is running.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The generation of the spec that was last looked at.
    pub observed_generation: Option<i64>,
    /// Pending, Established or Failed. Absent with no elasticsearchRef.
    pub association_status: Option<String>,
    /// How many Pods there are.
    pub count: i32,
    /// How many of them are available. Absent if none is.
    pub available_nodes: Option<i32>,
    /// Selects the Pods.
    pub selector: Option<String>,
    /// green while the Deployment is available, else red.
    pub health: Option<String>,
    /// The lowest version among the Pods.
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}
