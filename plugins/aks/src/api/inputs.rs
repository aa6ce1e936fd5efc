//! Other operators' objects that a control plane is built from.

use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;

const CLUSTER_API: &str = "cluster.x-k8s.io/v1beta2";
const PROVIDER: &str = "infrastructure.cluster.x-k8s.io/v1beta1";

pub const CLUSTER: Kind = Kind::new(CLUSTER_API, "Cluster", "clusters");
pub const MACHINE_POOL: Kind = Kind::new(CLUSTER_API, "MachinePool", "machinepools");
pub const POOL: Kind = Kind::new(PROVIDER, "AzureManagedMachinePool", "azuremanagedmachinepools");
pub const IDENTITY: Kind = Kind::new(PROVIDER, "AzureClusterIdentity", "azureclusteridentities");

/// The name of the object's owner of one of Cluster API's kinds, at any version.
pub fn owner(object: &ObjectMeta, kind: Kind) -> Option<&str> {
    let mut owners = object.owner_references.iter().flatten();
    let owner =
        owners.find(|it| it.kind == kind.kind && it.api_version.starts_with("cluster.x-k8s.io/"));
    owner.map(|owner| owner.name.as_str())
}

/// What matters here of Cluster API's Cluster.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cluster {
    pub paused: bool,
    pub cluster_network: ClusterNetwork,
    pub control_plane_ref: Named,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClusterNetwork {
    pub services: Ranges,
    pub pods: Ranges,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ranges {
    pub cidr_blocks: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Named {
    pub name: String,
}

impl Cluster {
    pub fn get(observed: &Observed, name: &str) -> Result<Option<Self>, Halt> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Object {
            spec: Cluster,
        }
        let fields = ["/spec/paused", "/spec/clusterNetwork", "/spec/controlPlaneRef"];
        Ok(observed.fields(&fields).get_as::<Object>(CLUSTER, name)?.map(|object| object.spec))
    }

    /// The Cluster that owns `parent`, with its name. A parent with no owner is left alone.
    pub fn owning<'a>(
        parent: &'a impl Resource,
        observed: &Observed,
    ) -> Result<(&'a str, Self), Halt> {
        let name = owner(parent.meta(), CLUSTER).ok_or(Halt::Paused)?;
        let missing = || Halt::waiting(format!("Cluster {name} does not exist"));
        Ok((name, Self::get(observed, name)?.ok_or_else(missing)?))
    }

    /// Whether this Cluster, or one of its parts by its own annotation, is paused.
    pub fn pauses(&self, part: &impl Resource) -> bool {
        self.paused || part.annotation("cluster.x-k8s.io/paused").is_some()
    }
}

impl Ranges {
    /// AKS takes a single range.
    pub fn only(&self) -> Option<&str> {
        match self.cidr_blocks.as_slice() {
            [only] => Some(only),
            _ => None,
        }
    }
}
