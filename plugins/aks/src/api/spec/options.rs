//! The parts of the spec that turn on features of AKS.

use pintle_sdk::build::StringMap;
use pintle_sdk::prelude::*;

records! {
    #[serde(default)]
    pub struct ClusterIdentity {
        pub r#type: IdentityType,
        /// Needed by the type UserAssigned, and refused with the other.
        #[serde(rename = "userAssignedIdentityResourceID")]
        pub user_assigned_identity_resource_id: Option<String>,
    }

    pub struct Entra {
        /// Also turns on Azure RBAC and a second kubeconfig, for users.
        pub managed: bool,
        #[serde(rename = "adminGroupObjectIDs")]
        pub admin_group_object_ids: Vec<String>,
    }

    pub struct OidcIssuer {
        /// Cannot be turned off again.
        pub enabled: Option<bool>,
    }

    /// A part can be disabled later, but not removed.
    pub struct Security {
        pub azure_key_vault_kms: Option<Kms>,
        pub defender: Option<Defender>,
        pub image_cleaner: Option<ImageCleaner>,
        /// Needs the OIDC issuer.
        pub workload_identity: Option<Switch>,
    }

    /// Needs a UserAssigned identity.
    pub struct Kms {
        pub enabled: bool,
        #[serde(rename = "keyID")]
        pub key_id: String,
        #[serde(default)]
        pub key_vault_network_access: VaultAccess,
        /// Needed by Private access, and refused with Public.
        #[serde(rename = "keyVaultResourceID")]
        pub key_vault_resource_id: Option<String>,
    }

    pub struct Defender {
        #[serde(rename = "logAnalyticsWorkspaceResourceID")]
        pub log_analytics_workspace_resource_id: String,
        pub security_monitoring: Switch,
    }

    pub struct ImageCleaner {
        pub enabled: bool,
        #[schemars(range(min = 24, max = 2160))]
        pub interval_hours: Option<i64>,
    }

    pub struct Switch {
        pub enabled: bool,
    }

    /// An add-on can be disabled later, but not removed.
    pub struct Addon {
        pub name: String,
        pub enabled: bool,
        #[serde(default)]
        pub config: StringMap,
    }

    pub struct AutoUpgrade {
        pub upgrade_channel: Option<Channel>,
    }

    pub struct FleetMember {
        /// Defaults to the Cluster's name.
        #[serde(default)]
        pub name: String,
        /// The update group. Defaults to "default".
        pub group: Option<String>,
        pub manager_name: String,
        pub manager_resource_group: String,
    }

    pub struct Extension {
        pub name: String,
        pub extension_type: String,
        /// Defaults to true, which rules out version.
        pub auto_upgrade_minor_version: Option<bool>,
        pub version: Option<String>,
        pub release_train: Option<String>,
        #[serde(default)]
        pub configuration_settings: StringMap,
        pub aks_assigned_identity_type: Option<IdentityType>,
        pub identity: Option<ExtensionIdentity>,
        pub plan: Option<Plan>,
        pub scope: Option<Scope>,
    }

    /// A plan of Azure Marketplace.
    pub struct Plan {
        /// Defaults to the name of the control plane, a hyphen and the product.
        pub name: Option<String>,
        pub product: Option<String>,
        pub publisher: Option<String>,
        pub promotion_code: Option<String>,
        pub version: Option<String>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Scope {
    pub scope_type: ScopeType,
    /// For the type Cluster.
    pub release_namespace: Option<String>,
    /// For the type Namespace.
    pub target_namespace: Option<String>,
}

/// Flags of the cluster autoscaler. If this is given at all, every flag is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(rename_all(deserialize = "camelCase", serialize = "kebab-case"))]
pub struct Autoscaler {
    balance_similar_node_groups: Flag,
    expander: Expander,
    pub max_empty_bulk_delete: String,
    pub max_graceful_termination_sec: String,
    #[schemars(pattern(MINUTES))]
    max_node_provision_time: String,
    pub max_total_unready_percentage: String,
    pub new_pod_scale_up_delay: String,
    pub ok_total_unready_count: String,
    #[schemars(pattern(MINUTES))]
    scale_down_delay_after_add: String,
    #[schemars(pattern(SECONDS))]
    scale_down_delay_after_delete: String,
    #[schemars(pattern(MINUTES))]
    scale_down_delay_after_failure: String,
    #[schemars(pattern(MINUTES))]
    scale_down_unneeded_time: String,
    #[schemars(pattern(MINUTES))]
    scale_down_unready_time: String,
    pub scale_down_utilization_threshold: String,
    #[schemars(pattern(SECONDS))]
    scan_interval: String,
    skip_nodes_with_local_storage: Flag,
    skip_nodes_with_system_pods: Flag,
}

const MINUTES: &str = "^[0-9]+m$";
const SECONDS: &str = "^[0-9]+s$";

impl Default for Autoscaler {
    fn default() -> Self {
        Self {
            balance_similar_node_groups: Flag::False,
            expander: Expander::Random,
            max_empty_bulk_delete: "10".into(),
            max_graceful_termination_sec: "600".into(),
            max_node_provision_time: "15m".into(),
            max_total_unready_percentage: "45".into(),
            new_pod_scale_up_delay: "0s".into(),
            ok_total_unready_count: "3".into(),
            scale_down_delay_after_add: "10m".into(),
            scale_down_delay_after_delete: "10s".into(),
            scale_down_delay_after_failure: "3m".into(),
            scale_down_unneeded_time: "10m".into(),
            scale_down_unready_time: "20m".into(),
            scale_down_utilization_threshold: "0.5".into(),
            scan_interval: "10s".into(),
            skip_nodes_with_local_storage: Flag::False,
            skip_nodes_with_system_pods: Flag::True,
        }
    }
}

choices! {
    #[derive(Default)]
    pub enum IdentityType {
        #[default]
        SystemAssigned,
        UserAssigned,
    }

    pub enum ExtensionIdentity {
        SystemAssigned,
    }

    pub enum ScopeType {
        Cluster,
        Namespace,
    }

    #[derive(Default)]
    pub enum VaultAccess {
        #[default]
        Public,
        Private,
    }

    #[serde(rename_all = "kebab-case")]
    pub enum Channel {
        None,
        NodeImage,
        Patch,
        Stable,
        Rapid,
    }

    #[serde(rename_all = "kebab-case")]
    enum Expander {
        LeastWaste,
        MostPods,
        Priority,
        Random,
    }

    #[serde(rename_all = "lowercase")]
    enum Flag {
        True,
        False,
    }
}
