//! Checks of the network, the load balancer and access to the API server.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Faults, is_word};
use crate::api::inputs::Cluster;
use crate::api::spec::{
    ApiServerAccess, Dataplane, LoadBalancer, NetworkPlugin, NetworkPolicy, PrivateEndpoint, Spec,
};
use crate::given;

const NO_CIDR: &str = "must be a range such as 10.0.0.0/16";
const BAD_NAME: &str = "must be letters, digits, hyphens, underscores and dots";

pub fn check(spec: &Spec, faults: &mut Faults) {
    faults.require(
        !(spec.has_overlay() && spec.network_plugin == NetworkPlugin::Kubenet),
        "networkPluginMode",
        "overlay does not go with networkPlugin kubenet",
    );
    let has_cilium = spec.network_policy == Some(NetworkPolicy::Cilium);
    faults.require(
        !(has_cilium && spec.network_dataplane == Some(Dataplane::Azure)),
        "networkPolicy",
        "cilium needs networkDataplane cilium",
    );
    faults.require(
        spec.network_dataplane != Some(Dataplane::Cilium) || has_cilium && spec.has_overlay(),
        "networkDataplane",
        "cilium needs networkPluginMode overlay and networkPolicy cilium",
    );

    let network = range(&spec.virtual_network.cidr_block);
    let subnet = range(&spec.virtual_network.subnet.cidr_block);
    faults.require(network.is_some(), "virtualNetwork.cidrBlock", NO_CIDR);
    faults.require(subnet.is_some(), "virtualNetwork.subnet.cidrBlock", NO_CIDR);
    if let Some((network, subnet)) = network.zip(subnet) {
        let fault = format_args!("{subnet} must lie in the network's {network}");
        faults.require(network.contains(&subnet.addr()), "virtualNetwork.subnet.cidrBlock", fault);
    }
    if let Some(profile) = &spec.load_balancer_profile {
        load_balancer(profile, faults);
    }
    if let Some(profile) = &spec.api_server_access_profile {
        access(profile, faults);
    }
}

/// The checks that apply once the control plane is labelled with its Cluster.
pub fn check_in_cluster(spec: &Spec, cluster: &Cluster, faults: &mut Faults) {
    let ranges = &cluster.cluster_network;
    for (field, ranges) in [("services", &ranges.services), ("pods", &ranges.pods)] {
        if ranges.cidr_blocks.len() > 1 {
            faults
                .0
                .push(format!("the Cluster's spec.clusterNetwork.{field}: AKS takes one range"));
        }
    }
    if let Some(address) = &spec.dns_service_ip {
        let is_inside = ranges.services.only().is_some_and(|services| is_in(address, services));
        faults.require(
            is_inside && address.ends_with(".10"),
            "dnsServiceIP",
            "must lie in the Cluster's spec.clusterNetwork.services, and end in .10",
        );
    }
    let subnet = &spec.virtual_network.subnet;
    for (index, it) in subnet.private_endpoints.iter().enumerate() {
        let field = format!("virtualNetwork.subnet.privateEndpoints[{index}]");
        endpoint(it, &field, &subnet.cidr_block, faults);
    }
}

fn load_balancer(profile: &LoadBalancer, faults: &mut Faults) {
    for (field, value, least, most) in [
        ("managedOutboundIPs", profile.managed_outbound_ips, 1, 100),
        ("allocatedOutboundPorts", profile.allocated_outbound_ports, 0, 64000),
        ("idleTimeoutInMinutes", profile.idle_timeout_in_minutes, 4, 120),
    ] {
        faults.require(
            value.is_none_or(|value| (least..=most).contains(&value)),
            format_args!("loadBalancerProfile.{field}"),
            format_args!("must be from {least} to {most}"),
        );
    }
    let egresses = [
        profile.managed_outbound_ips.is_some(),
        !profile.outbound_ip_prefixes.is_empty(),
        !profile.outbound_ips.is_empty(),
    ];
    faults.require(
        egresses.into_iter().filter(|is_given| *is_given).count() <= 1,
        "loadBalancerProfile",
        "give only one of managedOutboundIPs, outboundIPPrefixes and outboundIPs",
    );
}

fn access(profile: &ApiServerAccess, faults: &mut Faults) {
    for (index, text) in profile.authorized_ip_ranges.iter().enumerate() {
        let field = format_args!("apiServerAccessProfile.authorizedIPRanges[{index}]");
        faults.require(range(text).is_some(), field, NO_CIDR);
    }
    let zone = profile.private_dns_zone.as_deref().map(str::to_ascii_lowercase);
    if let Some(zone) = zone.filter(|zone| zone != "system" && zone != "none") {
        let field = "apiServerAccessProfile.privateDNSZone";
        let is_private = profile.enable_private_cluster == Some(true);
        faults.require(is_private, field, "must be System or None without enablePrivateCluster");
        faults.require(
            is_aks_zone(&zone),
            field,
            "must be System, None, or end in privateDnsZones/[SUB.]private[link].REGION.azmk8s.io",
        );
    }
}

fn endpoint(endpoint: &PrivateEndpoint, field: &str, subnet: &str, faults: &mut Faults) {
    faults.require(!endpoint.name.is_empty(), format_args!("{field}.name"), "must be given");
    for (index, address) in endpoint.private_ip_addresses.iter().enumerate() {
        faults.require(
            is_in(address, subnet),
            format_args!("{field}.privateIPAddresses[{index}]"),
            format_args!("must be an address in the subnet's {subnet}"),
        );
    }
    let connections = &endpoint.private_link_service_connections;
    let field = format!("{field}.privateLinkServiceConnections");
    faults.require(!connections.is_empty(), &field, "needs at least one");
    for (index, connection) in connections.iter().enumerate() {
        faults.require(
            given(&connection.private_link_service_id).is_some_and(is_resource_id),
            format_args!("{field}[{index}].privateLinkServiceID"),
            "must be like /subscriptions/ID/resourceGroups/GROUP/providers/PROVIDER/TYPE/NAME",
        );
        let is_named_well = given(&connection.name).is_none_or(|name| is_word(name, "-_."));
        faults.require(is_named_well, format_args!("{field}[{index}].name"), BAD_NAME);
    }
}

fn range(text: &str) -> Option<IpNet> {
    text.parse().ok()
}

fn is_in(address: &str, cidr: &str) -> bool {
    range(cidr).zip(address.parse::<IpAddr>().ok()).is_some_and(|(range, it)| range.contains(&it))
}

/// `id` is in lower case.
fn is_aks_zone(id: &str) -> bool {
    let Some((_, zone)) = id.rsplit_once("/privatednszones/") else { return false };
    match zone.split('.').collect::<Vec<_>>().as_slice() {
        [sub @ .., "private" | "privatelink", region, "azmk8s", "io"] => {
            sub.len() <= 1
                && sub.iter().all(|it| it.len() <= 32 && is_word(it, "-"))
                && is_word(region, "-")
        }
        _ => false,
    }
}

pub fn is_resource_id(id: &str) -> bool {
    let id = id.to_ascii_lowercase();
    let parts: Vec<&str> = id.trim_matches('/').split('/').collect();
    !parts.contains(&"")
        && matches!(parts[..], ["subscriptions", _, "resourcegroups", _, "providers", _, _, _, ..])
}
