//! The `OpenStackControlPlane` resource, as far as Glance needs it.
//!
//! Under `spec.glance` every field is typed and an unknown one is refused. Elsewhere only what
//! Glance inherits is typed: the rest belongs to other services, and the CRD leaves it free-form.

mod overrides;
mod template;

use std::collections::BTreeMap;

pub use overrides::*;
use pintle_sdk::conditions::Condition;
pub use pintle_sdk::given;
use pintle_sdk::prelude::*;
pub use template::*;

pub type Labels = BTreeMap<String, String>;
pub type Object = serde_json::Map<String, Value>;

custom_resource! {
    /// An OpenStack control plane, of which this plugin serves the image service.
    pub struct OpenStackControlPlane: "core.openstack.org/v1beta1", "openstackcontrolplanes" {
        spec: Spec,
        status: Status,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct Spec {
    /// The Secret with the services' passwords.
    pub secret: String,
    /// The storage class of services that name none.
    pub storage_class: String,
    /// For services that have none of their own.
    pub node_selector: Option<Labels>,
    /// For services that have none of their own. Nothing is changed while it does not exist.
    pub topology_ref: Option<TopologyRef>,
    /// Added to each service's own.
    pub extra_mounts: Option<Vec<ExtraMounts>>,
    /// For services that have none of their own. It may not have a user.
    pub notifications_bus: Option<Bus>,
    /// Deprecated: use notificationsBus.cluster.
    pub notifications_bus_instance: Option<String>,
    #[serde(default)]
    pub tls: Tls,
    /// The switch for all application credentials, and the settings of services that have none.
    pub application_credential: Option<CredentialSettings>,
    pub galera: Option<OtherService>,
    pub memcached: Option<OtherService>,
    pub keystone: Option<OtherService>,
    pub glance: Option<Section>,
}

impl Spec {
    pub fn enabled_glance(&self) -> Option<&Section> {
        self.glance.as_ref().filter(|section| section.enabled)
    }
}

/// The image service.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Section {
    #[serde(default = "on")]
    pub enabled: bool,
    /// Gives the Glance a name that other control planes do not use.
    #[serde(default)]
    pub unique_pod_names: bool,
    /// The Glance's name. It counts only with uniquePodNames.
    pub service_name: Option<String>,
    pub template: Option<Template>,
    /// How each API is exposed, by the API's name.
    pub api_overrides: Option<BTreeMap<String, ApiOverride>>,
    pub application_credential: Option<CredentialSettings>,
}

/// A service that Glance depends on. This plugin does not run it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct OtherService {
    #[serde(default = "on")]
    pub enabled: bool,
}

/// A Keystone application credential, to use in place of a password.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CredentialSettings {
    #[serde(default)]
    pub enabled: bool,
    /// 730 if set nowhere.
    #[schemars(range(min = 2))]
    pub expiration_days: Option<i64>,
    /// How long before expiry it is rotated; 364 if set nowhere.
    #[schemars(range(min = 1))]
    pub grace_period_days: Option<i64>,
    /// admin and service if set nowhere.
    pub roles: Option<Vec<String>>,
    /// Whether it may create other credentials and trusts.
    pub unrestricted: Option<bool>,
    /// The only requests that it may make.
    pub access_rules: Option<Vec<AccessRule>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AccessRule {
    pub service: String,
    pub path: String,
    pub method: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct Tls {
    pub ingress: Option<IngressTls>,
    pub pod_level: Option<PodTls>,
}

impl Tls {
    pub fn at_ingress(&self) -> bool {
        self.ingress.as_ref().is_none_or(|ingress| ingress.enabled)
    }

    pub fn at_pods(&self) -> bool {
        self.pod_level.as_ref().is_none_or(|pods| pods.enabled)
    }

    pub fn public(&self) -> Option<&Issuing> {
        Some(&self.ingress.as_ref()?.issuing)
    }

    pub fn internal(&self) -> Option<&Issuing> {
        self.pod_level.as_ref()?.internal.as_ref()
    }
}

/// TLS at the Routes. Its issuer and lifetime also serve the public Services.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct IngressTls {
    #[serde(default = "on")]
    pub enabled: bool,
    #[serde(flatten)]
    pub issuing: Issuing,
}

/// TLS at the Services.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct PodTls {
    #[serde(default = "on")]
    pub enabled: bool,
    pub internal: Option<Issuing>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Issuing {
    pub ca: Option<Authority>,
    pub cert: Option<Lifetime>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct Authority {
    /// A cert-manager Issuer to use in place of rootca-public or rootca-internal.
    pub custom_issuer: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lifetime {
    /// 43800h if not set.
    pub duration: Option<String>,
    pub renew_before: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct Status {
    pub conditions: Option<Vec<Condition>>,
    /// The images that are running. This plugin writes glanceAPIImage.
    pub container_images: Option<Object>,
    /// A minor update is under way while this differs from the OpenStackVersion's target.
    pub deployed_version: Option<String>,
    pub tls: Option<CaStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct CaStatus {
    /// The Secret with the CAs that the services trust.
    pub ca_bundle_secret_name: Option<String>,
}

/// Gives a text that is absent or empty its default.
pub fn fill(text: &mut Option<String>, default: &str) {
    if given(text).is_none() {
        *text = Some(default.into());
    }
}

fn on() -> bool {
    true
}
