//! The specs of what is attached to a running cluster: its fleet membership and extensions.

use pintle_sdk::prelude::*;

use crate::api::spec::{Extension, FleetMember};
use crate::control_plane::Plane;
use crate::given;

pub fn member(plane: &Plane, member: &FleetMember) -> Value {
    let fleet = format!("Microsoft.ContainerService/fleets/{}", member.manager_name);
    json!({
        "azureName": member.name,
        "owner": plane.site.reference(&member.manager_resource_group, &fleet),
        "clusterResourceReference": plane.site.cluster_reference(),
        "group": given(&member.group).unwrap_or("default"),
    })
}

pub fn extension(plane: &Plane, extension: &Extension) -> Value {
    // Validation has seen to it that a scope has only the namespace of its type.
    let scope = extension.scope.as_ref().map(|scope| {
        json!({
            "cluster": {"releaseNamespace": given(&scope.release_namespace)},
            "namespace": {"targetNamespace": given(&scope.target_namespace)},
        })
    });
    json!({
        "azureName": extension.name,
        "owner": plane.site.cluster_reference(),
        "extensionType": extension.extension_type,
        "autoUpgradeMinorVersion": extension.auto_upgrade_minor_version.unwrap_or(true),
        "version": given(&extension.version),
        "releaseTrain": given(&extension.release_train),
        "configurationSettings": extension.configuration_settings,
        "aksAssignedIdentity": {"type": extension.aks_assigned_identity_type},
        "identity": {"type": extension.identity},
        "plan": extension.plan,
        "scope": scope,
    })
}
