//! Where in Azure a control plane stands. It is read from any spec, valid or not, since teardown
//! must know it of each neighbour, and a pool of its control plane.

use pintle_sdk::prelude::*;

use crate::api::inputs::{self, CLUSTER};
use crate::api::{CLUSTER_NAME, ControlPlane};
use crate::aso::Step;
use crate::defaults;
use crate::resource_id::ResourceId;

/// The names are in the user's spelling, with the defaults of [`defaults::fill`].
pub struct Site {
    pub subscription: String,
    pub subnet: String,
    name: String,
    group: String,
    node_group: String,
    network_group: String,
    network: String,
    endpoints: Vec<String>,
}

impl Site {
    /// What [`Self::of`] needs of a control plane.
    pub const FIELDS: [&str; 7] = [
        "/metadata/labels",
        "/metadata/ownerReferences",
        "/spec/location",
        "/spec/nodeResourceGroupName",
        "/spec/resourceGroupName",
        "/spec/subscriptionID",
        "/spec/virtualNetwork",
    ];

    pub fn of(plane: &ControlPlane) -> Self {
        let or = |field: &Value, default: &str| {
            field.as_str().filter(|text| !text.is_empty()).unwrap_or(default).to_owned()
        };
        let (spec, name) = (&plane.spec, plane.name());
        let network = &spec["virtualNetwork"];
        let group = or(&spec["resourceGroupName"], cluster_of(plane));
        let nodes = defaults::node_group(&group, name, &or(&spec["location"], ""));
        let endpoints = network["subnet"]["privateEndpoints"].as_array().into_iter().flatten();
        Self {
            subscription: or(&spec["subscriptionID"], ""),
            name: name.into(),
            node_group: or(&spec["nodeResourceGroupName"], &nodes),
            network_group: or(&network["resourceGroup"], &group),
            network: or(&network["name"], name),
            subnet: or(&network["subnet"]["name"], name),
            endpoints: endpoints.filter_map(|it| Some(it["name"].as_str()?.into())).collect(),
            group,
        }
    }

    pub fn group(&self, name: &str) -> ResourceId {
        ResourceId::group(&self.subscription, name)
    }

    pub fn cluster(&self) -> ResourceId {
        self.group(&self.group).child(Step::Cluster, &self.name)
    }

    /// The group that AKS makes for the nodes, and deletes with the cluster.
    pub fn node_group(&self) -> ResourceId {
        self.group(&self.node_group)
    }

    pub fn network(&self) -> ResourceId {
        self.group(&self.network_group).child(Step::Network, &self.network)
    }

    pub fn subnet(&self, name: &str) -> ResourceId {
        self.network().child(Step::Subnet, name)
    }

    pub fn endpoint(&self, name: &str) -> ResourceId {
        self.group(&self.network_group).child(Step::Endpoints, name)
    }

    /// What the cluster cannot do without. With these goes all that holds one of them.
    pub fn ground(&self) -> Vec<ResourceId> {
        let endpoints = self.endpoints.iter().map(|name| self.endpoint(name));
        endpoints.chain([self.group(&self.group), self.subnet(&self.subnet)]).collect()
    }

    /// ASO's reference to a resource, such as `Microsoft.Network/virtualNetworks/NAME`.
    pub fn reference(&self, group: &str, resource: &str) -> Value {
        let subscription = &self.subscription;
        let id =
            format!("/subscriptions/{subscription}/resourceGroups/{group}/providers/{resource}");
        json!({"armId": id})
    }

    pub fn cluster_reference(&self) -> Value {
        let cluster = format!("Microsoft.ContainerService/managedClusters/{}", self.name);
        self.reference(&self.group, &cluster)
    }

    pub fn subnet_reference(&self, name: &str) -> Value {
        let subnet = format!("Microsoft.Network/virtualNetworks/{}/subnets/{name}", self.network);
        self.reference(&self.network_group, &subnet)
    }
}

/// The name of a control plane's Cluster, or empty text.
pub fn cluster_of(plane: &ControlPlane) -> &str {
    inputs::owner(&plane.metadata, CLUSTER).or(plane.label(CLUSTER_NAME)).unwrap_or_default()
}
