//! A LokiStack's tenants: how the gateway knows them, and what each may do.

use pintle_sdk::prelude::*;

use super::text;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tenants {
    #[serde(default)]
    pub mode: Mode,
    /// The tenants of the `static` and `dynamic` modes.
    pub authentication: Option<Vec<Authentication>>,
    /// Roles and bindings in the `static` mode; an outside OPA in the `dynamic` mode.
    pub authorization: Option<Authorization>,
    /// For the `openshift-logging` and `openshift-network` modes.
    pub openshift: Option<OpenShift>,
    /// For the `passthrough` mode.
    pub passthrough: Option<Passthrough>,
    /// Leaves out the Ingress or Route.
    pub disable_ingress: Option<bool>,
    pub gateway: Option<Gateway>,
}

impl Tenants {
    pub fn tls(&self) -> Option<&GatewayTls> {
        self.gateway.as_ref()?.tls.as_ref()
    }

    pub fn opa(&self) -> Option<&Opa> {
        self.authorization.as_ref()?.opa.as_ref()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Static,
    Dynamic,
    #[default]
    OpenshiftLogging,
    OpenshiftNetwork,
    Passthrough,
}

impl Mode {
    pub fn is_openshift(self) -> bool {
        matches!(self, Self::OpenshiftLogging | Self::OpenshiftNetwork)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Authentication {
    pub tenant_name: String,
    pub tenant_id: String,
    /// Wins over `mTLS`.
    pub oidc: Option<Oidc>,
    #[serde(rename = "mTLS")]
    pub mtls: Option<Mtls>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Oidc {
    /// Holds `clientID`, and may hold `clientSecret`.
    pub secret: SecretName,
    #[serde(rename = "issuerCA")]
    pub issuer_ca: Option<CaReference>,
    #[serde(rename = "issuerURL")]
    pub issuer_url: String,
    #[serde(rename = "redirectURL")]
    pub redirect_url: Option<String>,
    pub group_claim: Option<String>,
    pub username_claim: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SecretName {
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Mtls {
    /// The CA of the tenant's clients.
    pub ca: CaReference,
}

/// A CA in a ConfigMap.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CaReference {
    pub ca_name: String,
    /// If unset, `service-ca.crt`.
    pub ca_key: Option<String>,
}

/// The entry in which a ConfigMap usually holds a CA.
pub const CA_KEY: &str = "service-ca.crt";

impl CaReference {
    pub fn key(&self) -> &str {
        text(&self.ca_key).unwrap_or(CA_KEY)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Authorization {
    pub opa: Option<Opa>,
    pub roles: Option<Vec<Role>>,
    pub role_bindings: Option<Vec<RoleBinding>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Opa {
    /// Where the gateway asks for a decision.
    pub url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Role {
    pub name: String,
    pub resources: Vec<String>,
    pub tenants: Vec<String>,
    pub permissions: Vec<Permission>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    Read,
    Write,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RoleBinding {
    pub name: String,
    pub subjects: Vec<Subject>,
    pub roles: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Subject {
    pub name: String,
    pub kind: SubjectKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SubjectKind {
    User,
    Group,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OpenShift {
    /// Groups that may read every log. Replaces the default list, even when empty.
    pub admin_groups: Option<Vec<String>>,
    pub otlp: Option<OpenShiftOtlp>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OpenShiftOtlp {
    /// Adds the stream labels that the OpenShift console filters by.
    pub enable_console_labels: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Passthrough {
    /// The CA of the clients. Needed with HTTP encryption.
    pub ca: Option<Entry>,
    /// The tenant of a request that names none.
    pub default_tenant: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Gateway {
    /// A certificate of your own for the gateway to serve.
    pub tls: Option<GatewayTls>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GatewayTls {
    pub ca: Option<Entry>,
    pub certificate: Option<Entry>,
    pub private_key: Option<SecretEntry>,
}

/// One entry of a ConfigMap or a Secret.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.configMapName) != has(self.secretName)",
    "message": "set exactly one of configMapName and secretName",
}]))]
pub struct Entry {
    pub key: String,
    pub config_map_name: Option<String>,
    pub secret_name: Option<String>,
}

/// One entry of a Secret.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SecretEntry {
    pub key: String,
    pub secret_name: String,
}
