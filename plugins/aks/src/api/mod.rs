//! The kinds that the plugin serves, and the marks that Cluster API knows on them.

/// Objects of a spec, which refuse a field that they do not know.
macro_rules! records {
    ($($record:item)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $record
    )*};
}

/// Fields that take one of a few words.
macro_rules! choices {
    ($($choice:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        $choice
    )*};
}

pub mod crds;
pub mod identity;
pub mod inputs;
pub mod pool;
pub mod spec;
pub mod templates;

use pintle_sdk::conditions::Condition;
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;

use self::spec::{Endpoint, Spec};
use crate::aso::Step;

pub const FINALIZER: &str = "azuremanagedcontrolplane.infrastructure.cluster.x-k8s.io";
/// Holds a pool. Older releases of the stock operator held a control plane with it too.
pub const OLD_FINALIZER: &str = "azurecluster.infrastructure.cluster.x-k8s.io";
pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
/// While an object has this annotation, `clusterctl move` waits.
pub const BLOCK_MOVE: &str = "clusterctl.cluster.x-k8s.io/block-move";
/// `clusterctl move` puts this on what it deletes from the old management cluster.
pub const MOVED: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

/// Selects a Cluster's objects.
pub fn members_of(cluster: &str) -> String {
    format!("{CLUSTER_NAME}={cluster}")
}

custom_resource! {
    /// An AKS cluster, as the control plane of a Cluster.
    pub struct AzureManagedControlPlane: "infrastructure.cluster.x-k8s.io/v1beta1",
        "azuremanagedcontrolplanes" { spec: Spec, status: Status }
}

/// An [`AzureManagedControlPlane`] whose spec is still JSON, so that one which the plugin cannot
/// read can still be filtered out, paused and deleted.
#[derive(Debug, Deserialize)]
pub struct ControlPlane {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Status,
}

impl Resource for ControlPlane {
    const KIND: Kind = AzureManagedControlPlane::KIND;

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }
}

impl ControlPlane {
    /// The spec as the user wrote it, before any default that depends on other fields.
    pub fn typed_spec(&self) -> Result<Spec, Halt> {
        let json = json!({"spec": self.spec}).to_string();
        let typed = pintle_sdk::decode::<AzureManagedControlPlane>(json.as_bytes());
        typed.map(|typed| typed.spec).map_err(Halt::Invalid)
    }

    pub fn previews(&self) -> bool {
        self.spec["enablePreviewFeatures"] == true
    }

    /// The kinds of its ASO objects.
    pub fn kinds(&self) -> [Kind; 7] {
        Step::ALL.map(|step| step.kind(self.previews()))
    }

    pub fn finalizers(&self) -> &[String] {
        self.metadata.finalizers.as_deref().unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The cluster has been reached with its kubeconfig. It is never taken back.
    ready: bool,
    /// Set together with ready.
    pub initialized: bool,
    pub version: Option<String>,
    /// The version that Azure has reached on an upgrade channel.
    pub auto_upgrade_version: Option<String>,
    oidc_issuer_profile: Option<IssuerStatus>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct IssuerStatus {
    #[serde(rename = "issuerURL")]
    issuer_url: Option<String>,
}

custom_resource! {
    /// The infrastructure of a Cluster on AKS, which only mirrors the control plane's endpoint.
    pub struct AzureManagedCluster: "infrastructure.cluster.x-k8s.io/v1beta1",
        "azuremanagedclusters" { spec: ClusterSpec, status: ClusterStatus }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ClusterSpec {
    /// Copied from the control plane.
    pub control_plane_endpoint: Endpoint,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClusterStatus {
    ready: bool,
}
