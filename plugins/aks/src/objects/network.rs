//! The specs of the groups, the network, the subnet and its private endpoints.

use pintle_sdk::merge;
use pintle_sdk::prelude::*;

use super::{ROLE_TAG, common_tags, owner, references, tags};
use crate::admission::names;
use crate::api::spec::{Connection, PrivateEndpoint};
use crate::aso::{self, Live, Step};
use crate::control_plane::Plane;
use crate::given;

/// A group is written once. After that only the user's `additionalTags` follow the spec.
pub fn group(plane: &Plane, azure_name: &str, name_tag: &str, live: Option<&Live>) -> Value {
    let is_possible = |name| names::is_possible(Step::Groups, name);
    let mut spec = match live.filter(|it| it.spec["azureName"].as_str().is_none_or(is_possible)) {
        Some(live) => {
            let marks = ["Name", ROLE_TAG, &aso::owner_tag(plane.cluster_name)].map(str::to_owned);
            let marks = marks.into_iter().map(|key| (key.clone(), live.spec["tags"][key].clone()));
            let mut spec = live.spec.as_object().cloned().unwrap_or_default();
            spec.insert("tags".into(), marks.collect());
            spec.into()
        }
        None => json!({
            "azureName": azure_name,
            "location": plane.spec.location,
            "tags": common_tags(plane, name_tag),
        }),
    };
    merge::patch(&mut spec, &json!({"tags": plane.spec.additional_tags}));
    spec
}

/// The network's tags are set at its creation, and then kept.
pub fn network(plane: &Plane, live: Option<&Live>) -> Value {
    let network = &plane.spec.virtual_network;
    let new_tags = || json!(common_tags(plane, &network.name));
    json!({
        "azureName": network.name,
        "owner": owner(plane, Step::Groups, &network.resource_group),
        "location": plane.spec.location,
        "addressSpace": {"addressPrefixes": [network.cidr_block]},
        "tags": live.map_or_else(new_tags, |live| live.spec["tags"].clone()),
    })
}

pub fn subnet(plane: &Plane) -> Value {
    let network = &plane.spec.virtual_network;
    json!({
        "azureName": network.subnet.name,
        "owner": owner(plane, Step::Network, &network.name),
        "addressPrefix": network.subnet.cidr_block,
        "addressPrefixes": [network.subnet.cidr_block],
        "serviceEndpoints": network.subnet.service_endpoints,
    })
}

/// Lists are sorted, so that reordering them in the spec does not disturb Azure.
pub fn endpoint(plane: &Plane, endpoint: &PrivateEndpoint) -> Value {
    let network = &plane.spec.virtual_network;
    let mut endpoint = endpoint.clone();
    endpoint.application_security_groups.sort();
    endpoint.private_ip_addresses.sort();
    endpoint.private_link_service_connections.sort_by(|a, b| given(&a.name).cmp(&given(&b.name)));
    let addresses = endpoint.private_ip_addresses.iter().map(|it| json!({"privateIPAddress": it}));
    let connections = match endpoint.manual_approval {
        true => "manualPrivateLinkServiceConnections",
        false => "privateLinkServiceConnections",
    };
    json!({
        "azureName": endpoint.name,
        "owner": owner(plane, Step::Groups, &network.resource_group),
        "location": given(&endpoint.location).unwrap_or(&plane.spec.location),
        "subnet": {"reference": plane.site.subnet_reference(&network.subnet.name)},
        "customNetworkInterfaceName": given(&endpoint.custom_network_interface_name),
        "applicationSecurityGroups": references(&endpoint.application_security_groups),
        "ipConfigurations": addresses.collect::<Value>(),
        connections: endpoint.private_link_service_connections.iter().map(connection).collect::<Value>(),
        "tags": tags(plane, &endpoint.name),
    })
}

fn connection(connection: &Connection) -> Value {
    json!({
        "name": given(&connection.name),
        "privateLinkServiceReference": {"armId": given(&connection.private_link_service_id)},
        "groupIds": connection.group_ids,
        "requestMessage": given(&connection.request_message),
    })
}
