//! AzureClusterIdentity. Its doc comments become the CRD's descriptions.

use pintle_sdk::conditions::Condition;
use pintle_sdk::k8s::api::core::v1::SecretReference;
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::LabelSelector;
use pintle_sdk::prelude::*;

custom_resource! {
    /// Credentials for Azure, and the namespaces whose clusters may use them.
    pub struct AzureClusterIdentity: "infrastructure.cluster.x-k8s.io/v1beta1",
        "azureclusteridentities" { spec: IdentitySpec, status: IdentityStatus }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct IdentitySpec {
    /// It cannot change.
    pub r#type: IdentityType,
    #[serde(rename = "tenantID")]
    pub tenant_id: String,
    #[serde(rename = "clientID")]
    pub client_id: String,
    /// The Secret of a service principal, with the key clientSecret, or certificate and password.
    #[serde(default)]
    pub client_secret: SecretReference,
    /// If absent, no namespace may use the identity. If empty, all may.
    pub allowed_namespaces: Option<AllowedNamespaces>,
    /// Only with the type UserAssignedMSI, for which clientID decides.
    #[serde(rename = "resourceID")]
    pub resource_id: Option<String>,
    /// Not supported: put the certificate in the Secret.
    pub cert_path: Option<String>,
    /// Only with the type UserAssignedIdentityCredential, which is not supported.
    pub user_assigned_identity_credentials_path: Option<String>,
    /// Only with the type UserAssignedIdentityCredential, which is not supported.
    pub user_assigned_identity_credentials_cloud_type: Option<String>,
}

records! {
    /// A namespace is allowed if it is in the list or matches the selector.
    pub struct AllowedNamespaces {
        pub list: Option<Vec<String>>,
        pub selector: Option<LabelSelector>,
    }
}

choices! {
    pub enum IdentityType {
        ServicePrincipal,
        ManualServicePrincipal,
        ServicePrincipalCertificate,
        WorkloadIdentity,
        #[serde(rename = "UserAssignedMSI")]
        UserAssignedMsi,
        UserAssignedIdentityCredential,
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IdentityStatus {
    conditions: Vec<Condition>,
}
