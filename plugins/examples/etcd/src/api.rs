//! The EtcdCluster resource, in its two versions.

use pintle_sdk::conversion::{Conversion, move_field};
use pintle_sdk::prelude::*;
use pintle_sdk::{crd, names, quantity};

custom_resource! {
    pub struct EtcdCluster: "etcd.example.com/v1", "etcdclusters" { spec: Spec, status: Status }
}

/// An etcd cluster.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// How many members it has. It takes three to outlast the loss of one.
    #[schemars(range(min = 1, max = 9))]
    pub replicas: u32,
    /// An image with etcd 3.4 or later and etcdctl on its path.
    pub image: String,
    pub storage: Storage,
    /// A PersistentVolumeClaim that gets a snapshot when the cluster is deleted.
    pub backup_claim: Option<String>,
}

/// Each member's volume.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Storage {
    /// Such as 10Gi. Raising it grows the volumes, and lowering it shrinks none.
    pub size: String,
    /// For volumes that are yet to be made. Default: the cluster's.
    pub class_name: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// Their names in etcd, when it last had a leader.
    pub members: Vec<String>,
    /// The leader's Pod.
    leader: Option<String>,
    /// The version of etcd that the leader runs.
    version: Option<String>,
}

mod v1alpha1 {
    use super::*;

    custom_resource! {
        #[allow(dead_code, reason = "only its schema is used")]
        pub struct EtcdCluster: "etcd.example.com/v1alpha1", "etcdclusters" { spec: Spec, status: Status }
    }

    /// An etcd cluster.
    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub struct Spec {
        #[schemars(range(min = 1, max = 9))]
        members: u32,
        image: String,
        volume_size: String,
        storage_class: Option<String>,
        backup_claim: Option<String>,
    }
}

/// Each field's place in v1alpha1, and in v1.
const MOVED: [(&str, &str); 3] = [
    ("/spec/members", "/spec/replicas"),
    ("/spec/volumeSize", "/spec/storage/size"),
    ("/spec/storageClass", "/spec/storage/className"),
];

pub fn conversion() -> Conversion {
    Conversion::of::<EtcdCluster>().version(
        "v1alpha1",
        |object| MOVED.iter().try_for_each(|(old, new)| move_field(object, old, new)),
        |object| MOVED.iter().try_for_each(|(old, new)| move_field(object, new, old)),
    )
}

pub fn definition() -> Value {
    crd::of::<EtcdCluster>()
        .column("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#)
        .column("Leader", "string", ".status.leader")
        .column("Version", "string", ".status.version")
        .tracks_generation()
        .also_serves(crd::of::<v1alpha1::EtcdCluster>().tracks_generation())
        .build()
}

impl EtcdCluster {
    /// What the CRD's schema cannot say.
    pub fn check(&self) -> Result<(), Halt> {
        let name = self.name();
        if name.len() > 50
            || !names::is_dns_label(name)
            || name.starts_with(|c: char| c.is_ascii_digit())
        {
            return Err(Halt::invalid(
                "metadata.name: start with a letter, and use no dots and at most 50 characters",
            ));
        }
        let size = quantity::parse(&self.spec.storage.size);
        size.map(drop).map_err(|fault| Halt::invalid(format!("spec.storage.size: {fault}")))
    }

    pub fn pod_name(&self, ordinal: u32) -> String {
        format!("{}-{ordinal}", self.name())
    }

    /// The headless Service that gives each Pod its name in DNS.
    pub fn peers(&self) -> String {
        format!("{}-peers", self.name())
    }

    pub fn url(&self, ordinal: u32, port: i32) -> String {
        format!(
            "http://{}.{}.{}.svc:{port}",
            self.pod_name(ordinal),
            self.peers(),
            self.namespace()
        )
    }
}
