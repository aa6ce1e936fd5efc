//! What a user may lay over an API's Route, Services and probes.

use std::collections::BTreeMap;

use pintle_sdk::k8s::apimachinery::pkg::util::intstr::IntOrString;
use pintle_sdk::prelude::*;

use super::{Labels, Object, SecretName};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApiOverride {
    /// Merged over the API's Route, field by field.
    pub route: Option<RouteOverride>,
    /// Your own certificate for the Route, in place of an issued one.
    pub tls: Option<SecretName>,
}

impl ApiOverride {
    pub fn route_spec(&self) -> Option<&RouteSpec> {
        self.route.as_ref()?.spec.as_ref()
    }

    pub fn route_tls(&self) -> Option<&RouteTls> {
        self.route_spec()?.tls.as_ref()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RouteOverride {
    pub metadata: Option<Marks>,
    pub spec: Option<RouteSpec>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Marks {
    pub labels: Option<Labels>,
    pub annotations: Option<Labels>,
}

/// As in an OpenShift Route.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RouteSpec {
    pub host: Option<String>,
    pub subdomain: Option<String>,
    pub path: Option<String>,
    pub to: Option<Backend>,
    pub alternate_backends: Option<Vec<Backend>>,
    pub port: Option<RoutePort>,
    pub tls: Option<RouteTls>,
    pub wildcard_policy: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backend {
    pub kind: Option<String>,
    pub name: Option<String>,
    #[schemars(range(min = 0, max = 256))]
    pub weight: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RoutePort {
    pub target_port: IntOrString,
}

/// Your own certificate and key, in place of an issued one. caCertificate is optional.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RouteTls {
    pub termination: Termination,
    pub certificate: Option<String>,
    pub key: Option<String>,
    pub ca_certificate: Option<String>,
    #[serde(rename = "destinationCACertificate")]
    pub destination_ca_certificate: Option<String>,
    pub external_certificate: Option<Object>,
    pub insecure_edge_termination_policy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Termination {
    Edge,
    Reencrypt,
    Passthrough,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PodOverrides {
    pub probes: Option<Probes>,
    /// By endpoint: public or internal.
    pub service: Option<BTreeMap<String, ServiceOverride>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServiceOverride {
    /// The URL to register in Keystone. A Route's replaces it.
    #[serde(rename = "endpointURL")]
    pub endpoint_url: Option<String>,
    pub metadata: Option<Marks>,
    pub spec: Option<ServiceSpec>,
}

/// As in a Service.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ServiceSpec {
    pub r#type: Option<String>,
    pub external_name: Option<String>,
    pub external_traffic_policy: Option<String>,
    pub internal_traffic_policy: Option<String>,
    pub ip_family_policy: Option<String>,
    pub load_balancer_class: Option<String>,
    pub load_balancer_source_ranges: Option<Vec<String>>,
    pub session_affinity: Option<String>,
    pub session_affinity_config: Option<Object>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Probes {
    pub liveness_probes: Option<Probe>,
    pub readiness_probes: Option<Probe>,
    pub startup_probes: Option<Probe>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Probe {
    /// HTTP if empty. Exec needs a command.
    #[schemars(extend("enum" = ["HTTP", "Exec", ""]))]
    pub r#type: Option<String>,
    pub command: Option<Vec<String>>,
    pub path: Option<String>,
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    pub scheme: Option<String>,
    #[schemars(range(min = 0))]
    pub initial_delay_seconds: Option<i32>,
    #[schemars(range(min = 1))]
    pub period_seconds: Option<i32>,
    #[schemars(range(min = 1))]
    pub timeout_seconds: Option<i32>,
    #[schemars(range(min = 1))]
    pub failure_threshold: Option<i32>,
}
