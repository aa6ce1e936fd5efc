//! Machine pools as inputs: the first ones go out with the ManagedCluster. They are never written.

use pintle_sdk::build::StringMap;
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;
use pintle_sdk::prune;
use pintle_sdk::quantity;
use serde_json::Map;

use super::{patch, subnet_id};
use crate::api::inputs::{self, MACHINE_POOL, POOL};
use crate::control_plane::Plane;
use crate::{given, version};

/// An AzureManagedMachinePool with the MachinePool that owns it.
pub struct Pool {
    name: String,
    /// Read only while the cluster has no pools, so a later fault in it holds nothing up.
    spec: Value,
    machines: Value,
}

impl Pool {
    /// Waits while one of the Cluster's pools lacks its MachinePool.
    pub fn list(plane: &Plane, observed: &Observed) -> Result<Vec<Self>, Halt> {
        #[derive(Deserialize)]
        struct Object {
            metadata: ObjectMeta,
            #[serde(default)]
            spec: Value,
        }
        let pools = observed.fields(&["/metadata/ownerReferences", "/spec"]);
        let owners = observed.fields(&["/spec/replicas", "/spec/template/spec/version"]);
        let pair = |Object { metadata, spec }| {
            let owner = inputs::owner(&metadata, MACHINE_POOL);
            let owner =
                owner.map(|name| owners.get_as::<Object>(MACHINE_POOL, name)).transpose()?;
            let name = metadata.name.unwrap_or_default();
            match owner.flatten() {
                Some(owner) => Ok(Self { name, spec, machines: owner.spec }),
                None => Err(Halt::waiting(format!("no MachinePool owns {} yet", POOL.named(name)))),
            }
        };
        pools.list_as(POOL, &plane.selector())?.into_iter().map(pair).collect()
    }

    fn profile(&self, plane: &Plane) -> Result<Value, Halt> {
        let spec = pintle_sdk::decode::<PoolSpec>(self.spec.to_string().as_bytes());
        let spec = spec.map_err(|fault| Halt::Invalid(format!("spec: {fault}")))?;
        let wanted = self.machines["template"]["spec"]["version"].as_str();
        if let Some(wanted) = wanted.filter(|wanted| version::is_lower(&plane.spec.version, wanted))
        {
            let limit = &plane.spec.version;
            return Err(Halt::invalid(format!(
                "its MachinePool's version {wanted} is newer than the control plane's {limit}"
            )));
        }
        let upgraded = plane.parent.status.auto_upgrade_version.as_deref();
        let subnet = given(&spec.subnet_name).unwrap_or(&plane.spec.virtual_network.subnet.name);
        let taints = spec.taints.iter().map(|it| format!("{}={}:{}", it.key, it.value, it.effect));
        let scaling = spec.scaling.as_ref();
        let profile = json!({
            "name": given(&spec.name).unwrap_or(&self.name),
            "mode": spec.mode,
            "type": "VirtualMachineScaleSets",
            "orchestratorVersion": version::highest([wanted, upgraded]),
            "tags": spec.additional_tags,

            "count": self.machines["replicas"].as_i64().unwrap_or(1),
            "enableAutoScaling": scaling.is_some(),
            "minCount": scaling.map(|scaling| scaling.min_size),
            "maxCount": scaling.map(|scaling| scaling.max_size),
            "scaleDownMode": given(&spec.scale_down_mode).unwrap_or("Delete"),
            "scaleSetPriority": spec.scale_set_priority,
            "spotMaxPrice": price(&spec.spot_max_price)?,
            "availabilityZones": spec.availability_zones,

            "vmSize": spec.sku,
            "osType": given(&spec.os_type).unwrap_or("Linux"),
            "osDiskType": given(&spec.os_disk_type).unwrap_or("Managed"),
            "osDiskSizeGB": spec.os_disk_size_gb,
            "enableUltraSSD": spec.enable_ultra_ssd,
            "enableFIPS": spec.enable_fips,
            "enableEncryptionAtHost": spec.enable_encryption_at_host,
            "linuxOSConfig": linux(spec.linux_os_config),

            "vnetSubnetReference": subnet_id(plane, subnet),
            "enableNodePublicIP": spec.enable_node_public_ip,
            "nodePublicIPPrefixReference": {"armId": given(&spec.node_public_ip_prefix_id)},

            "maxPods": spec.max_pods,
            "nodeLabels": spec.node_labels,
            "nodeTaints": taints.collect::<Value>(),
            "kubeletConfig": spec.kubelet_config,
            "kubeletDiskType": spec.kubelet_disk_type,
        });
        let mut object = json!({"spec": prune::empties(profile)});
        let patches = &spec.aso_managed_clusters_agent_pool_patches;
        patch(&mut object, patches, "spec.asoManagedClustersAgentPoolPatches")?;
        Ok(object["spec"].take())
    }
}

/// The ManagedCluster's `agentPoolProfiles`, sorted by name.
pub fn profiles(plane: &Plane, pools: &[Pool]) -> Result<Vec<Value>, Halt> {
    if !pools.iter().any(|pool| pool.spec["mode"] == "System") {
        let (kind, label) = (POOL.kind, plane.selector());
        return Err(Halt::invalid(format!("AKS needs an {kind} of mode System, labelled {label}")));
    }
    let profile = |pool: &Pool| {
        let name_it = |fault| Halt::invalid(format!("{}: {fault}", POOL.named(&pool.name)));
        pool.profile(plane).map_err(name_it)
    };
    let mut profiles = pools.iter().map(profile).collect::<Result<Vec<_>, _>>()?;
    profiles.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
    Ok(profiles)
}

/// ASO spells the acronyms in the names of sysctls as words.
fn linux(mut config: Map<String, Value>) -> Map<String, Value> {
    if let Some(Value::Object(sysctls)) = config.get_mut("sysctls") {
        let respell =
            |(name, value): (String, _)| (name.replace("TCP", "Tcp").replace("IP", "Ip"), value);
        *sysctls = std::mem::take(sysctls).into_iter().map(respell).collect();
    }
    config
}

/// A Kubernetes quantity as a number.
fn price(price: &Value) -> Result<Value, Halt> {
    let Some(text) = price.as_str() else { return Ok(price.clone()) };
    let amount = quantity::parse(text).map_err(|error| error.at("spec.spotMaxPrice"))?;
    let fraction = amount.as_f64();
    Ok(if fraction.fract() == 0.0 { amount.value().into() } else { fraction.into() })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct PoolSpec {
    name: Option<String>,
    mode: String,
    sku: String,
    additional_tags: StringMap,
    aso_managed_clusters_agent_pool_patches: Vec<String>,
    availability_zones: Vec<String>,
    enable_encryption_at_host: Option<bool>,
    #[serde(rename = "enableFIPS")]
    enable_fips: Option<bool>,
    #[serde(rename = "enableNodePublicIP")]
    enable_node_public_ip: Option<bool>,
    #[serde(rename = "enableUltraSSD")]
    enable_ultra_ssd: Option<bool>,
    kubelet_config: Map<String, Value>,
    kubelet_disk_type: Option<String>,
    #[serde(rename = "linuxOSConfig")]
    linux_os_config: Map<String, Value>,
    max_pods: Option<i64>,
    node_labels: StringMap,
    #[serde(rename = "nodePublicIPPrefixID")]
    node_public_ip_prefix_id: Option<String>,
    #[serde(rename = "osDiskSizeGB")]
    os_disk_size_gb: i64,
    os_disk_type: Option<String>,
    os_type: Option<String>,
    /// The pool's own operator reports its machines here.
    #[serde(rename = "providerIDList")]
    _provider_id_list: Vec<String>,
    scale_down_mode: Option<String>,
    scale_set_priority: Option<String>,
    scaling: Option<Scaling>,
    spot_max_price: Value,
    subnet_name: Option<String>,
    taints: Vec<Taint>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Scaling {
    min_size: Option<i64>,
    max_size: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Taint {
    key: String,
    value: String,
    effect: String,
}
