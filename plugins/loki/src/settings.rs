//! The Plugin's `config`: the images, the cluster's domain, and the stock operator's feature gates.

use pintle_sdk::duration::{self, SignedDuration};
use pintle_sdk::names::ClusterDomain;
use pintle_sdk::prelude::*;

use crate::api::Spec;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    pub images: Images,
    pub cluster_domain: ClusterDomain,
    pub feature_gates: Gates,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Images {
    pub loki: String,
    pub gateway: String,
    pub passthrough_gateway: String,
    /// The gateway's sidecar in the two OpenShift modes.
    pub opa: String,
}

impl Default for Images {
    fn default() -> Self {
        Self {
            loki: "docker.io/grafana/loki:3.7.3".into(),
            gateway: "quay.io/observatorium/api:main-2026-07-24-292b613".into(),
            // It is published under no other tag.
            passthrough_gateway: "quay.io/openshift-logging/passthrough-gateway:latest".into(),
            opa: "quay.io/observatorium/opa-openshift:main-2026-07-01-dbb77e0".into(),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Gates {
    /// Unset, a stack with `tenants` gets a gateway. If true, every stack must have `tenants`.
    /// If false, there is no gateway, and nothing authenticates.
    pub loki_stack_gateway: Option<bool>,
    pub service_monitors: bool,
    /// Needs `httpEncryption`.
    pub service_monitor_tls_endpoints: bool,
    /// Needs `serviceMonitors`.
    pub loki_stack_alerts: bool,
    pub http_encryption: bool,
    pub grpc_encryption: bool,
    pub built_in_cert_management: CertManagement,
    pub tls_profile: TlsProfile,
    pub restricted_pod_security_standard: bool,
    /// Keeps the Pods on Linux Nodes.
    pub default_node_affinity: bool,
    pub grafana_labs_usage_report: bool,
    pub loki_stack_webhook: bool,
    pub alerting_rule_webhook: bool,
    pub recording_rule_webhook: bool,
    pub ruler_config_webhook: bool,
    pub openshift: OpenShiftGates,
}

impl Gates {
    pub fn has_gateway(&self, spec: &Spec) -> bool {
        self.loki_stack_gateway.unwrap_or(spec.tenants.is_some())
    }

    pub fn any_encryption(&self) -> bool {
        self.http_encryption || self.grpc_encryption
    }

    pub fn scheme(&self) -> &'static str {
        if self.http_encryption { "https" } else { "http" }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct OpenShiftGates {
    /// A Route in place of the Ingress, and access for the cluster's Prometheus.
    pub enabled: bool,
    /// Asks OpenShift for the gateway's certificate.
    pub serving_certs_service: bool,
    /// Holds each rule to the tenant and the logs of its own namespace.
    pub rule_extended_validation: bool,
    /// Takes the TLS profile from the APIServer named `cluster`.
    #[serde(rename = "clusterTLSPolicy")]
    pub cluster_tls_policy: bool,
    /// Takes the proxy from the Proxy named `cluster`.
    pub cluster_proxy: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub enum TlsProfile {
    Old,
    #[default]
    Intermediate,
    Modern,
}

/// Go durations. A refresh is the age at which a certificate is renewed.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CertManagement {
    pub enabled: bool,
    ca_validity: String,
    ca_refresh: String,
    cert_validity: String,
    cert_refresh: String,
}

impl Default for CertManagement {
    fn default() -> Self {
        Self {
            enabled: false,
            ca_validity: "43830h".into(),
            ca_refresh: "35064h".into(),
            cert_validity: "2160h".into(),
            cert_refresh: "1728h".into(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    pub validity: SignedDuration,
    pub refresh: SignedDuration,
}

impl CertManagement {
    pub fn of_ca(&self) -> Result<Lifetime, String> {
        lifetime("ca", &self.ca_validity, &self.ca_refresh)
    }

    pub fn of_leaves(&self) -> Result<Lifetime, String> {
        lifetime("cert", &self.cert_validity, &self.cert_refresh)
    }
}

fn lifetime(prefix: &str, validity: &str, refresh: &str) -> Result<Lifetime, String> {
    let field = |name: &str| format!("featureGates.builtInCertManagement.{prefix}{name}");
    let parse = |name: &str, text: &str| match duration::parse(text) {
        Ok(duration) if duration >= SignedDuration::from_secs(1) => Ok(duration),
        Ok(_) => Err(format!("{}: must be a second or more", field(name))),
        Err(error) => Err(format!("{}: {error}", field(name))),
    };
    let (validity, refresh) = (parse("Validity", validity)?, parse("Refresh", refresh)?);
    if refresh > validity {
        return Err(format!("{}: must not exceed {prefix}Validity", field("Refresh")));
    }
    Ok(Lifetime { validity, refresh })
}

impl Settings {
    pub fn faults(&self) -> Vec<String> {
        let Self { images, feature_gates: gates, .. } = self;
        let mut faults = Vec::new();
        let mut lacks = |gate: &str, other: &str| {
            faults.push(format!("featureGates.{gate}: needs {other}; turn that on, or this off"));
        };
        if gates.service_monitor_tls_endpoints && !gates.http_encryption {
            lacks("serviceMonitorTlsEndpoints", "httpEncryption");
        }
        if gates.loki_stack_alerts && !gates.service_monitors {
            lacks("lokiStackAlerts", "serviceMonitors");
        }
        faults.extend(gates.built_in_cert_management.of_ca().err());
        faults.extend(gates.built_in_cert_management.of_leaves().err());
        for (key, image) in [
            ("loki", &images.loki),
            ("gateway", &images.gateway),
            ("passthroughGateway", &images.passthrough_gateway),
            ("opa", &images.opa),
        ] {
            if image.is_empty() {
                faults.push(format!("images.{key}: is empty; name an image, or remove the key"));
            }
        }
        faults
    }
}
