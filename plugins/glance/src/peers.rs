//! Other operators' kinds, with just the fields that this plugin reads.

use std::collections::BTreeMap;

use pintle_sdk::conditions::{self, Condition, is_true};
use pintle_sdk::prelude::*;

use crate::api::{EndpointSecrets, given};

pub const CERTIFICATE: Kind = Kind::new("cert-manager.io/v1", "Certificate", "certificates");
pub const ISSUER: Kind = Kind::new("cert-manager.io/v1", "Issuer", "issuers");
pub const TOPOLOGY: Kind = Kind::new("topology.openstack.org/v1beta1", "Topology", "topologies");

custom_resource! {
    pub struct Glance: "glance.openstack.org/v1beta1", "glances" {
        spec: GlanceSpec,
        status: GlanceStatus,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GlanceSpec {
    pub container_image: Option<String>,
    #[serde(rename = "glanceAPIs", default)]
    apis: BTreeMap<String, GlanceApi>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct GlanceApi {
    tls: Option<GlanceApiTls>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct GlanceApiTls {
    api: Option<EndpointSecrets>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GlanceStatus {
    observed_generation: Option<i64>,
    #[serde(default)]
    conditions: Vec<Condition>,
}

impl Glance {
    pub fn conditions(&self) -> &[Condition] {
        self.status.as_ref().map_or(&[], |status| &status.conditions)
    }

    /// A True that was given to an earlier spec does not count.
    pub fn is_ready(&self) -> bool {
        let seen = self.status.as_ref().and_then(|status| status.observed_generation);
        seen == self.metadata.generation && is_true(self.conditions(), "Ready")
    }

    pub fn endpoint_secrets(&self, api: &str) -> Option<EndpointSecrets> {
        self.spec.apis.get(api)?.tls.as_ref()?.api.clone()
    }
}

custom_resource! {
    pub struct OpenStackVersion: "core.openstack.org/v1beta1", "openstackversions" {
        spec: VersionSpec,
        status: VersionStatus,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VersionSpec {
    #[serde(default)]
    pub target_version: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct VersionStatus {
    pub conditions: Vec<Condition>,
    pub container_images: Images,
    pub service_defaults: ServiceDefaults,
    pub deployed_version: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Images {
    #[serde(rename = "glanceAPIImage")]
    pub glance: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ServiceDefaults {
    #[serde(rename = "glanceWsgi")]
    pub wsgi: Option<String>,
    #[serde(rename = "glanceLocationAPI")]
    pub location_api: Option<String>,
}

custom_resource! {
    pub struct KeystoneApplicationCredential:
        "keystone.openstack.org/v1beta1", "keystoneapplicationcredentials" {
        spec: Value,
        status: CredentialStatus,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CredentialStatus {
    #[serde(default)]
    pub conditions: Vec<Condition>,
    pub secret_name: Option<String>,
}

custom_resource! {
    pub struct Route: "route.openshift.io/v1", "routes" { spec: RouteSpec, status: RouteStatus }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RouteSpec {
    pub host: Option<String>,
    pub tls: Option<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RouteStatus {
    ingress: Option<Vec<RouteIngress>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct RouteIngress {
    host: Option<String>,
    conditions: Option<Vec<Condition>>,
}

impl Route {
    /// The host under which the first router serves it.
    pub fn served_host(&self) -> Option<&str> {
        given(&self.ingress()?.host)
    }

    /// The first router's `Admitted` condition, if it is not True.
    pub fn rejection(&self) -> Option<&Condition> {
        conditions::find(self.ingress()?.conditions.as_ref()?, "Admitted")
            .filter(|it| !it.is_true())
    }

    fn ingress(&self) -> Option<&RouteIngress> {
        self.status.as_ref()?.ingress.as_ref()?.first()
    }
}
