//! What a pool is to Azure. The first ones go out with the ManagedCluster, and after that each has
//! an object of its own.

use pintle_sdk::prelude::*;
use pintle_sdk::{merge, quantity};

use super::{patch, with_spec};
use crate::api::inputs::MachinePool;
use crate::api::pool::{Pool, PoolSpec};
use crate::control_plane::Plane;
use crate::site::Site;
use crate::{given, version};

/// A pool with the MachinePool that owns it. Its spec is read only while the cluster has no pools,
/// so a later fault in it holds nothing up.
pub struct FirstPool {
    pool: Pool,
    machines: MachinePool,
}

impl FirstPool {
    /// Waits while one of the Cluster's pools lacks its MachinePool.
    pub fn list(plane: &Plane, observed: &Observed) -> Result<Vec<Self>, Halt> {
        let fields = ["/metadata/deletionTimestamp", "/metadata/ownerReferences", "/spec"];
        let pools = observed.fields(&fields).list::<Pool>(&plane.selector())?;
        let pair = |pool: Pool| match MachinePool::owning(&pool.metadata, observed)? {
            Some(machines) => Ok(Self { pool, machines }),
            None => {
                let pool = Pool::KIND.named(pool.name());
                Err(Halt::waiting(format!("no MachinePool owns {pool} yet")))
            }
        };
        pools.into_iter().filter(|pool| !pool.is_being_deleted()).map(pair).collect()
    }

    fn profile(&self, plane: &Plane) -> Result<Value, Halt> {
        let (wanted, limit) = (given(&self.machines.version), &plane.spec.version);
        if let Some(wanted) = wanted.filter(|wanted| version::is_lower(limit, wanted)) {
            return Err(Halt::invalid(format!(
                "its MachinePool's version {wanted} is newer than the control plane's {limit}"
            )));
        }
        let upgraded = plane.parent.status.auto_upgrade_version.as_deref();
        let spec = self.pool.typed_spec()?;
        let rest = json!({
            "name": self.pool.azure_name(),
            "orchestratorVersion": version::highest([wanted, upgraded]),
            "count": spec.count(self.machines.replicas),
        });
        Ok(agent_pool(&spec, &plane.site, &rest)?["spec"].take())
    }
}

/// The ManagedCluster's `agentPoolProfiles`, sorted by name.
pub fn profiles(plane: &Plane, pools: &[FirstPool]) -> Result<Vec<Value>, Halt> {
    if !pools.iter().any(|first| first.pool.is_system()) {
        let (kind, label) = (Pool::KIND.kind, plane.selector());
        return Err(Halt::invalid(format!("AKS needs an {kind} of mode System, labelled {label}")));
    }
    let profile = |first: &FirstPool| {
        let pool = Pool::KIND.named(first.pool.name());
        first.profile(plane).map_err(|fault| Halt::invalid(format!("{pool}: {fault}")))
    };
    let mut profiles = pools.iter().map(profile).collect::<Result<Vec<_>, _>>()?;
    profiles.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
    if let Some([twice, _]) = profiles.windows(2).find(|pair| pair[0]["name"] == pair[1]["name"]) {
        let name = &twice["name"];
        return Err(Halt::invalid(format!("two pools have the spec.name {name}; rename one")));
    }
    Ok(profiles)
}

/// An object with the pool's spec and the fields in `rest`, under the user's patches.
pub fn agent_pool(spec: &PoolSpec, site: &Site, rest: &Value) -> Result<Value, Halt> {
    let taints = spec.taints.iter().map(|it| format!("{}={}:{:?}", it.key, it.value, it.effect));
    let scaling = spec.scaling.as_ref();
    let mut profile = json!({
        "mode": spec.mode,
        "type": "VirtualMachineScaleSets",
        "tags": spec.additional_tags,

        "enableAutoScaling": scaling.is_some(),
        "minCount": scaling.map(|scaling| scaling.min_size),
        "maxCount": scaling.map(|scaling| scaling.max_size),
        "scaleDownMode": spec.scale_down_mode,
        "scaleSetPriority": spec.scale_set_priority,
        "spotMaxPrice": price(&spec.spot_max_price)?,
        "availabilityZones": spec.availability_zones,

        "vmSize": spec.sku,
        "osType": spec.os_type,
        "osDiskType": spec.os_disk_type,
        "osDiskSizeGB": spec.os_disk_size_gb,
        "enableUltraSSD": spec.enable_ultra_ssd,
        "enableFIPS": spec.enable_fips,
        "enableEncryptionAtHost": spec.enable_encryption_at_host,
        "linuxOSConfig": spec.linux_os_config,

        "vnetSubnetReference": site.subnet_reference(spec.subnet(&site.subnet)),
        "enableNodePublicIP": spec.enable_node_public_ip,
        "nodePublicIPPrefixReference": {"armId": given(&spec.node_public_ip_prefix_id)},

        "maxPods": spec.max_pods,
        "nodeLabels": spec.node_labels,
        "nodeTaints": taints.collect::<Value>(),
        "kubeletConfig": spec.kubelet_config,
        "kubeletDiskType": spec.kubelet_disk_type,
    });
    merge::patch(&mut profile, rest);
    let (mut object, patches) = (with_spec(profile), &spec.aso_managed_clusters_agent_pool_patches);
    patch(&mut object, patches, "spec.asoManagedClustersAgentPoolPatches")?;
    Ok(object)
}

/// A Kubernetes quantity as a number.
pub fn price(price: &Value) -> Result<Value, Halt> {
    let Some(text) = price.as_str() else { return Ok(price.clone()) };
    let amount = quantity::parse(text).map_err(|error| error.at("spec.spotMaxPrice"))?;
    let fraction = amount.as_f64();
    Ok(if fraction.fract() == 0.0 { amount.value().into() } else { fraction.into() })
}
