//! Cluster API's objects, from which a control plane and its pools are built.

use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;

const CLUSTER_API: &str = "cluster.x-k8s.io/v1beta2";

pub const CLUSTER: Kind = Kind::new(CLUSTER_API, "Cluster", "clusters");
pub const MACHINE_POOL: Kind = Kind::new(CLUSTER_API, "MachinePool", "machinepools");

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
    #[serde(skip)]
    pub is_being_deleted: bool,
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
        let fields = [
            "/metadata/deletionTimestamp",
            "/spec/paused",
            "/spec/clusterNetwork",
            "/spec/controlPlaneRef",
        ];
        let object = observed.fields(&fields).get_as::<Object<Self>>(CLUSTER, name)?;
        Ok(object.map(|Object { metadata, spec }| Self {
            is_being_deleted: metadata.deletion_timestamp.is_some(),
            ..spec
        }))
    }

    /// The Cluster that owns `part`, with its name. A part with no owner is left alone.
    pub fn owning<'a>(part: &'a ObjectMeta, observed: &Observed) -> Result<(&'a str, Self), Halt> {
        let name = owner(part, CLUSTER).ok_or(Halt::Paused)?;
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

/// What matters here of Cluster API's MachinePool.
pub struct MachinePool {
    pub metadata: ObjectMeta,
    pub replicas: i64,
    pub version: Option<String>,
}

impl MachinePool {
    /// The MachinePool that owns a pool, if it is there.
    pub fn owning(pool: &ObjectMeta, observed: &Observed) -> Result<Option<Self>, Halt> {
        let Some(name) = owner(pool, MACHINE_POOL) else { return Ok(None) };
        let fields = [
            "/metadata/annotations",
            "/metadata/ownerReferences",
            "/spec/replicas",
            "/spec/template/spec/version",
        ];
        let object = observed.fields(&fields).get_as::<Object<Value>>(MACHINE_POOL, name)?;
        Ok(object.map(|Object { metadata, spec }| Self {
            metadata,
            replicas: spec["replicas"].as_i64().unwrap_or(1),
            version: spec["template"]["spec"]["version"].as_str().map(String::from),
        }))
    }

    pub fn reference(&self) -> ObjectRef {
        MACHINE_POOL.named(self.metadata.name.as_deref().unwrap_or_default())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object<Spec> {
    metadata: ObjectMeta,
    spec: Spec,
}
