//! The spec of an AzureManagedControlPlane. Its doc comments become the CRD's descriptions.
//!
//! Text that has a default is empty until [`crate::defaults`] fills it in. A type whose fields
//! ASO names alike serialises straight into ASO's object.

use pintle_sdk::build::StringMap;
use pintle_sdk::k8s::api::core::v1::ObjectReference;
use pintle_sdk::prelude::*;

pub use self::network::*;
pub use self::options::*;

mod network;
mod options;

records! {
    pub struct Spec {
        /// The Kubernetes version, such as v1.33.2. It can only go up.
        pub version: String,
        /// The Azure region.
        pub location: String,
        #[serde(default, rename = "subscriptionID")]
        pub subscription_id: String,
        /// The group of the AKS cluster. Defaults to the Cluster's name.
        #[serde(default)]
        pub resource_group_name: String,
        /// The group that AKS makes for the nodes. Defaults to MC_GROUP_NAME_LOCATION, shortened
        /// to 80 characters.
        #[serde(default)]
        pub node_resource_group_name: String,
        /// The Azure cloud. It must be the one that Azure Service Operator is set up for.
        pub azure_environment: Option<String>,
        /// The AzureClusterIdentity whose credentials Azure Service Operator uses.
        pub identity_ref: ObjectReference,
        /// Set by the operator once Azure has named the cluster.
        #[serde(default)]
        pub control_plane_endpoint: Endpoint,
        /// For the groups, the network, the cluster and the private endpoints.
        #[serde(default)]
        pub additional_tags: StringMap,
        /// The base64 of an authorized_keys line. If empty, a key is made whose private half
        /// nobody has. If absent, the nodes get none.
        pub ssh_public_key: Option<String>,
        pub sku: Option<Sku>,

        #[serde(default)]
        pub virtual_network: Network,
        #[serde(default)]
        pub network_plugin: NetworkPlugin,
        pub network_plugin_mode: Option<PluginMode>,
        pub network_policy: Option<NetworkPolicy>,
        pub network_dataplane: Option<Dataplane>,
        pub outbound_type: Option<OutboundType>,
        /// Defaults to the name of the control plane.
        #[serde(default)]
        pub dns_prefix: String,
        /// An address in the Cluster's service range that ends in .10.
        #[serde(rename = "dnsServiceIP")]
        pub dns_service_ip: Option<String>,
        #[serde(default, rename = "loadBalancerSKU")]
        pub load_balancer_sku: LoadBalancerSku,
        pub load_balancer_profile: Option<LoadBalancer>,
        pub api_server_access_profile: Option<ApiServerAccess>,
        pub http_proxy_config: Option<HttpProxy>,

        /// The identity that the cluster itself acts as.
        pub identity: Option<ClusterIdentity>,
        /// The resource ID of an identity for the kubelets.
        pub kubelet_user_assigned_identity: Option<String>,
        /// Sign-in through Microsoft Entra.
        pub aad_profile: Option<Entra>,
        /// Needs aadProfile. With true, you keep the Secret CLUSTER-kubeconfig fresh yourself.
        pub disable_local_accounts: Option<bool>,
        pub oidc_issuer_profile: Option<OidcIssuer>,
        pub security_profile: Option<Security>,

        #[serde(default)]
        pub addon_profiles: Vec<Addon>,
        pub autoscaler_profile: Option<Autoscaler>,
        pub auto_upgrade_profile: Option<AutoUpgrade>,
        pub fleets_member: Option<FleetMember>,
        #[serde(default)]
        pub extensions: Vec<Extension>,
        /// JSON merge patches, in JSON or YAML, applied in order to the whole ManagedCluster.
        #[serde(default)]
        pub aso_managed_cluster_patches: Vec<String>,
        /// Writes the ManagedCluster in Azure's preview API.
        #[serde(default)]
        pub enable_preview_features: bool,
        /// Cluster API's topology controller expects this field. It holds nothing.
        pub machine_template: Option<MachineTemplate>,
    }

    #[serde(default)]
    pub struct Endpoint {
        pub host: String,
        pub port: i32,
    }

    #[serde(default)]
    pub struct Sku {
        pub tier: Tier,
    }

    pub struct MachineTemplate {}
}

choices! {
    /// Paid is an old name of Standard.
    #[derive(Default)]
    pub enum Tier {
        #[default]
        Free,
        Paid,
        Standard,
    }
}

impl Spec {
    pub fn has_overlay(&self) -> bool {
        self.network_plugin_mode == Some(PluginMode::Overlay)
    }

    pub fn has_managed_entra(&self) -> bool {
        self.aad_profile.as_ref().is_some_and(|entra| entra.managed)
    }

    pub fn has_local_accounts(&self) -> bool {
        self.disable_local_accounts != Some(true)
    }

    pub fn has_oidc_issuer(&self) -> bool {
        self.oidc_issuer_profile.as_ref().is_some_and(|issuer| issuer.enabled == Some(true))
    }

    pub fn has_user_assigned_identity(&self) -> bool {
        self.identity.as_ref().is_some_and(|identity| identity.r#type == IdentityType::UserAssigned)
    }

    pub fn upgrade_channel(&self) -> Option<Channel> {
        self.auto_upgrade_profile.as_ref()?.upgrade_channel
    }
}
