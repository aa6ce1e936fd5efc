//! The parts of the spec that shape the cluster's network.

use pintle_sdk::prelude::*;

records! {
    /// A network that exists in Azure is used as it is, and never deleted.
    #[serde(default)]
    pub struct Network {
        /// Defaults to the name of the control plane.
        pub name: String,
        /// Defaults to resourceGroupName.
        pub resource_group: String,
        #[schemars(extend("x-server-default" = "10.0.0.0/8"))]
        pub cidr_block: String,
        pub subnet: Subnet,
    }

    #[serde(default)]
    pub struct Subnet {
        /// Defaults to the name of the control plane.
        pub name: String,
        #[schemars(extend("x-server-default" = "10.240.0.0/16"))]
        pub cidr_block: String,
        #[schemars(extend("x-kubernetes-list-type" = "map"))]
        #[schemars(extend("x-kubernetes-list-map-keys" = ["service"]))]
        pub service_endpoints: Vec<ServiceEndpoint>,
        #[schemars(extend("x-kubernetes-list-type" = "map"))]
        #[schemars(extend("x-kubernetes-list-map-keys" = ["name"]))]
        pub private_endpoints: Vec<PrivateEndpoint>,
    }

    pub struct ServiceEndpoint {
        pub service: String,
        pub locations: Vec<String>,
    }

    pub struct PrivateEndpoint {
        pub name: String,
        /// Defaults to the cluster's.
        pub location: Option<String>,
        pub custom_network_interface_name: Option<String>,
        /// Addresses within the subnet.
        #[serde(default, rename = "privateIPAddresses")]
        pub private_ip_addresses: Vec<String>,
        /// Resource IDs.
        #[serde(default)]
        pub application_security_groups: Vec<String>,
        /// The owner of each service must approve its connection.
        #[serde(default)]
        pub manual_approval: bool,
        #[serde(default)]
        pub private_link_service_connections: Vec<Connection>,
    }

    #[serde(default)]
    pub struct Connection {
        pub name: Option<String>,
        #[serde(rename = "privateLinkServiceID")]
        pub private_link_service_id: Option<String>,
        #[serde(rename = "groupIDs")]
        pub group_ids: Vec<String>,
        #[schemars(length(max = 140))]
        pub request_message: Option<String>,
    }

    /// Give at most one of managedOutboundIPs, outboundIPPrefixes and outboundIPs.
    #[serde(default)]
    pub struct LoadBalancer {
        /// How many addresses Azure makes, from 1 to 100.
        #[serde(rename = "managedOutboundIPs")]
        pub managed_outbound_ips: Option<i64>,
        /// Resource IDs.
        #[serde(rename = "outboundIPPrefixes")]
        pub outbound_ip_prefixes: Vec<String>,
        /// Resource IDs.
        #[serde(rename = "outboundIPs")]
        pub outbound_ips: Vec<String>,
        /// For each node, from 0 to 64000.
        pub allocated_outbound_ports: Option<i64>,
        /// From 4 to 120.
        pub idle_timeout_in_minutes: Option<i64>,
    }

    /// Only authorizedIPRanges can change after creation.
    #[serde(default)]
    pub struct ApiServerAccess {
        #[serde(rename = "authorizedIPRanges")]
        pub authorized_ip_ranges: Vec<String>,
        pub enable_private_cluster: Option<bool>,
        #[serde(rename = "enablePrivateClusterPublicFQDN")]
        pub enable_private_cluster_public_fqdn: Option<bool>,
        /// System, None, or the resource ID of a zone.
        #[serde(rename = "privateDNSZone")]
        pub private_dns_zone: Option<String>,
    }

    #[serde(default)]
    pub struct HttpProxy {
        pub http_proxy: Option<String>,
        pub https_proxy: Option<String>,
        pub no_proxy: Vec<String>,
        pub trusted_ca: Option<String>,
    }
}

choices! {
    #[derive(Default)]
    #[serde(rename_all = "camelCase")]
    pub enum NetworkPlugin {
        #[default]
        Azure,
        Kubenet,
        None,
    }

    #[serde(rename_all = "camelCase")]
    pub enum PluginMode {
        Overlay,
    }

    #[serde(rename_all = "camelCase")]
    pub enum NetworkPolicy {
        Azure,
        Calico,
        Cilium,
    }

    #[serde(rename_all = "camelCase")]
    pub enum Dataplane {
        Azure,
        Cilium,
    }

    #[serde(rename_all = "camelCase")]
    pub enum OutboundType {
        LoadBalancer,
        #[serde(rename = "managedNATGateway")]
        ManagedNatGateway,
        #[serde(rename = "userAssignedNATGateway")]
        UserAssignedNatGateway,
        UserDefinedRouting,
    }

    #[derive(Default)]
    #[serde(rename_all(serialize = "lowercase"))]
    pub enum LoadBalancerSku {
        Basic,
        #[default]
        Standard,
    }
}
