//! AzureManagedMachinePool. Its doc comments become the CRD's descriptions.

mod node;

use pintle_sdk::build::StringMap;
use pintle_sdk::conditions::Condition;
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::k8s::apimachinery::pkg::util::intstr::IntOrString;
use pintle_sdk::prelude::*;

pub use self::node::{Kubelet, Linux};
use crate::given;

custom_resource! {
    /// A node pool of an AKS cluster, as the infrastructure of a MachinePool.
    pub struct AzureManagedMachinePool: "infrastructure.cluster.x-k8s.io/v1beta1",
        "azuremanagedmachinepools" { spec: PoolSpec, status: PoolStatus }
}

/// An [`AzureManagedMachinePool`] whose spec is still JSON, so that one which the plugin cannot
/// read can still be paused and deleted.
#[derive(Debug, Deserialize)]
pub struct Pool {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: PoolStatus,
}

impl Resource for Pool {
    const KIND: Kind = AzureManagedMachinePool::KIND;

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }
}

impl Pool {
    pub fn typed_spec(&self) -> Result<PoolSpec, Halt> {
        let json = json!({"spec": self.spec}).to_string();
        let typed = pintle_sdk::decode::<AzureManagedMachinePool>(json.as_bytes());
        typed.map(|typed| typed.spec).map_err(Halt::Invalid)
    }

    pub fn azure_name(&self) -> &str {
        self.spec["name"].as_str().filter(|name| !name.is_empty()).unwrap_or(self.name())
    }

    pub fn is_system(&self) -> bool {
        self.spec["mode"] == "System"
    }

    pub fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }
}

records! {
    pub struct PoolSpec {
        /// The pool's name in Azure: lower-case letters and digits, at most 12, or 6 for Windows.
        /// Defaults to the object's name.
        pub name: Option<String>,
        /// A cluster needs at least one System pool.
        pub mode: Mode,
        /// The size of the machines, such as Standard_D4s_v5.
        pub sku: String,
        #[serde(default)]
        pub additional_tags: StringMap,

        /// Turns the autoscaler on. The MachinePool's replicas then follow the pool.
        pub scaling: Option<Scaling>,
        #[serde(default)]
        #[schemars(extend("x-server-default" = "Delete"))]
        pub scale_down_mode: ScaleDownMode,
        pub scale_set_priority: Option<Priority>,
        /// The most to pay for a Spot machine, in US dollars an hour, or -1 for the regular price.
        #[serde(default)]
        #[schemars(with = "Option<IntOrString>")]
        pub spot_max_price: Value,
        #[serde(default)]
        pub availability_zones: Vec<String>,

        #[serde(default)]
        #[schemars(extend("x-server-default" = "Linux"))]
        pub os_type: OsType,
        #[serde(default)]
        #[schemars(extend("x-server-default" = "Managed"))]
        pub os_disk_type: OsDiskType,
        /// With 0, Azure chooses.
        #[serde(default, rename = "osDiskSizeGB")]
        pub os_disk_size_gb: i64,
        #[serde(rename = "enableUltraSSD")]
        pub enable_ultra_ssd: Option<bool>,
        #[serde(rename = "enableFIPS")]
        pub enable_fips: Option<bool>,
        pub enable_encryption_at_host: Option<bool>,
        #[serde(rename = "linuxOSConfig")]
        pub linux_os_config: Option<Linux>,

        /// A subnet of the control plane's network. Defaults to the control plane's own.
        pub subnet_name: Option<String>,
        #[serde(rename = "enableNodePublicIP")]
        pub enable_node_public_ip: Option<bool>,
        /// The resource ID of a prefix for those addresses.
        #[serde(rename = "nodePublicIPPrefixID")]
        pub node_public_ip_prefix_id: Option<String>,

        /// For each Node, from 10 to 250.
        pub max_pods: Option<i64>,
        #[serde(default)]
        pub node_labels: StringMap,
        #[serde(default)]
        pub taints: Vec<Taint>,
        pub kubelet_config: Option<Kubelet>,
        pub kubelet_disk_type: Option<KubeletDiskType>,

        /// JSON merge patches, in JSON or YAML, applied in order to the whole
        /// ManagedClustersAgentPool.
        #[serde(default)]
        pub aso_managed_clusters_agent_pool_patches: Vec<String>,
        /// Set by the operator from the pool's Nodes. Cluster API deletes a Node that leaves it.
        #[serde(default, rename = "providerIDList")]
        pub provider_id_list: Vec<String>,
    }

    pub struct Scaling {
        pub min_size: Option<i64>,
        pub max_size: Option<i64>,
    }

    pub struct Taint {
        pub key: String,
        pub value: String,
        pub effect: Effect,
    }
}

choices! {
    #[derive(Default)]
    pub enum Mode {
        System,
        #[default]
        User,
    }

    #[derive(Default)]
    pub enum ScaleDownMode {
        #[default]
        Delete,
        Deallocate,
    }

    pub enum Priority {
        Regular,
        Spot,
    }

    #[derive(Default)]
    pub enum OsType {
        #[default]
        Linux,
        Windows,
    }

    #[derive(Default)]
    pub enum OsDiskType {
        #[default]
        Managed,
        Ephemeral,
    }

    pub enum KubeletDiskType {
        #[serde(rename = "OS")]
        Os,
        Temporary,
    }

    #[derive(Default)]
    pub enum Effect {
        #[default]
        NoSchedule,
        NoExecute,
        PreferNoSchedule,
    }
}

impl PoolSpec {
    /// The nearest count that Azure takes: with the autoscaler, none outside its range.
    pub fn count(&self, replicas: i64) -> i64 {
        let Scaling { min_size, max_size } = self.scaling.clone().unwrap_or_default();
        replicas.max(min_size.unwrap_or(0)).min(max_size.unwrap_or(i64::MAX))
    }

    pub fn subnet<'a>(&'a self, default: &'a str) -> &'a str {
        given(&self.subnet_name).unwrap_or(default)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PoolStatus {
    /// Azure has the pool, and is not changing it.
    pub ready: bool,
    /// How many machines Azure counts.
    replicas: i32,
    pub conditions: Vec<Condition>,
}
