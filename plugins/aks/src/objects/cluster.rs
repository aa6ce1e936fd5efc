//! The ManagedCluster. It is built anew in each call, so what leaves the spec or a patch leaves it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use pintle_sdk::prelude::*;
use pintle_sdk::{merge, prune};

use super::pools::{self, FirstPool};
use super::{common_tags, owner, patch, references, with_spec};
use crate::api::spec::{LoadBalancer, Security, Spec};
use crate::aso::{Live, Step};
use crate::control_plane::Plane;
use crate::kubeconfig::{ADMIN_EXPORT, KEY, USER_EXPORT};
use crate::{given, ssh, version};

const PATCHES: &str = "spec.asoManagedClusterPatches";
const SSH_KEY: &str = "/linuxProfile/ssh/publicKeys/0/keyData";

pub fn managed_cluster(
    plane: &Plane,
    pools: &[FirstPool],
    live: Option<&Live>,
    observed: &Observed,
) -> Result<Value, Halt> {
    let status = live.map_or(&Value::Null, |live| &live.status);
    // AKS cannot be created without a pool. Once it has them, each has an object of its own.
    let has_pools = status.pointer("/agentPoolProfiles/0").is_some();
    let pools = if has_pools { Vec::new() } else { pools::profiles(plane, pools)? };
    let mut object = with_spec(spec(plane, pools, status["currentKubernetesVersion"].as_str()));

    patch(&mut object, &plane.spec.aso_managed_cluster_patches, PATCHES)?;
    let tags = json!({"spec": {"tags": plane.spec.additional_tags}});
    merge::patch(&mut object, &prune::empties(tags));

    // Last, so that no key is made for a profile that a patch removes.
    if let Some(key) = object["spec"].pointer_mut(SSH_KEY).filter(|key| *key == "") {
        *key = match live.and_then(|live| live.spec.pointer(SSH_KEY)).filter(|key| *key != "") {
            Some(made) => made.clone(),
            None => ssh::generate(observed)?.into(),
        };
    }
    Ok(object)
}

/// The `azureName` and `owner` of the ManagedCluster's spec, or null while a patch is at fault.
pub fn cluster_place(plane: &Plane) -> Value {
    let owner = owner(plane, Step::Groups, &plane.spec.resource_group_name);
    let mut object = json!({"spec": {"azureName": plane.parent.name(), "owner": owner}});
    let patched = patch(&mut object, &plane.spec.aso_managed_cluster_patches, PATCHES);
    patched.map(|()| object["spec"].take()).unwrap_or_default()
}

fn spec(plane: &Plane, pools: Vec<Value>, current_version: Option<&str>) -> Value {
    let spec = &plane.spec;
    let addons = spec.addon_profiles.iter();
    let addons = addons.map(|it| (&it.name, json!({"enabled": it.enabled, "config": it.config})));
    let linux = spec.ssh_public_key.as_ref().map(|key| {
        let keys = json!([{"keyData": ssh::decode(key).unwrap_or_default()}]);
        json!({"adminUsername": "azureuser", "ssh": {"publicKeys": keys}})
    });
    let entra = spec.aad_profile.as_ref().map(|entra| {
        json!({
            "managed": entra.managed,
            "enableAzureRBAC": entra.managed,
            "adminGroupObjectIDs": entra.admin_group_object_ids,
        })
    });
    let kubelet =
        json!({"resourceReference": {"armId": given(&spec.kubelet_user_assigned_identity)}});
    json!({
        "azureName": plane.parent.name(),
        "owner": owner(plane, Step::Groups, &spec.resource_group_name),
        "location": spec.location,
        "nodeResourceGroup": spec.node_resource_group_name,
        "tags": common_tags(plane, plane.parent.name()),
        "sku": {"name": "Base", "tier": spec.sku.as_ref().map(|sku| sku.tier)},
        // Azure may have upgraded by itself, and cannot go back.
        "kubernetesVersion": version::highest([Some(&spec.version), current_version]),
        "agentPoolProfiles": pools,
        "linuxProfile": linux,

        "dnsPrefix": spec.dns_prefix,
        "networkProfile": network(plane),
        "apiServerAccessProfile": spec.api_server_access_profile,
        "httpProxyConfig": spec.http_proxy_config,

        "enableRBAC": true,
        "servicePrincipalProfile": {"clientId": "msi"},
        "identity": identity(spec),
        "identityProfile": {"kubeletidentity": kubelet},
        "aadProfile": entra,
        "disableLocalAccounts": spec.disable_local_accounts,
        "oidcIssuerProfile": spec.oidc_issuer_profile,
        "securityProfile": spec.security_profile.as_ref().map(security),

        "addonProfiles": addons.collect::<Value>(),
        "autoScalerProfile": spec.autoscaler_profile,
        "autoUpgradeProfile": spec.auto_upgrade_profile,
        "operatorSpec": exports(plane),
    })
}

fn network(plane: &Plane) -> Value {
    let (spec, ranges) = (&plane.spec, &plane.cluster.cluster_network);
    let services = ranges.services.only();
    let dns = services.and_then(|range| spec.dns_service_ip.clone().or_else(|| tenth(range)));
    json!({
        "networkPlugin": spec.network_plugin,
        "networkPluginMode": spec.network_plugin_mode,
        "networkPolicy": spec.network_policy,
        "networkDataplane": spec.network_dataplane,
        "outboundType": spec.outbound_type,
        "loadBalancerSku": spec.load_balancer_sku,
        "loadBalancerProfile": spec.load_balancer_profile.as_ref().map(load_balancer),
        "podCidr": ranges.pods.only(),
        "serviceCidr": services,
        "dnsServiceIP": dns,
    })
}

/// The range's address, with 10 as its last byte.
fn tenth(range: &str) -> Option<String> {
    Some(match range.parse::<IpNet>().ok()?.addr() {
        IpAddr::V4(address) => Ipv4Addr::from_bits(address.to_bits() & !0xff | 10).to_string(),
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & !0xff | 10).to_string(),
    })
}

fn load_balancer(profile: &LoadBalancer) -> Value {
    json!({
        "managedOutboundIPs": {"count": profile.managed_outbound_ips},
        "outboundIPs": {"publicIPs": references(&profile.outbound_ips)},
        "outboundIPPrefixes": {"publicIPPrefixes": references(&profile.outbound_ip_prefixes)},
        "allocatedOutboundPorts": profile.allocated_outbound_ports,
        "idleTimeoutInMinutes": profile.idle_timeout_in_minutes,
    })
}

fn identity(spec: &Spec) -> Value {
    let identity = spec.identity.clone().unwrap_or_default();
    let id = given(&identity.user_assigned_identity_resource_id);
    json!({"type": identity.r#type, "userAssignedIdentities": [{"reference": {"armId": id}}]})
}

fn security(profile: &Security) -> Value {
    let kms = profile.azure_key_vault_kms.as_ref().map(|kms| {
        json!({
            "enabled": kms.enabled,
            "keyId": kms.key_id,
            "keyVaultNetworkAccess": kms.key_vault_network_access,
            "keyVaultResourceReference": {"armId": given(&kms.key_vault_resource_id)},
        })
    });
    let defender = profile.defender.as_ref().map(|defender| {
        let workspace = json!({"armId": defender.log_analytics_workspace_resource_id});
        json!({
            "logAnalyticsWorkspaceResourceReference": workspace,
            "securityMonitoring": defender.security_monitoring,
        })
    });
    json!({
        "azureKeyVaultKms": kms,
        "defender": defender,
        "imageCleaner": profile.image_cleaner,
        "workloadIdentity": profile.workload_identity,
    })
}

/// What ASO is to write into Secrets and ConfigMaps.
fn exports(plane: &Plane) -> Value {
    let export = |suffix, key| json!({"name": plane.named(suffix), "key": key});
    let admin = plane.spec.has_local_accounts().then(|| export(ADMIN_EXPORT, KEY));
    let user = plane.spec.has_managed_entra().then(|| export(USER_EXPORT, KEY));
    let issuer = || export("aso-oidc-issuer-profile", "oidc-issuer-profile-url");
    json!({
        "secrets": {"adminCredentials": admin, "userCredentials": user},
        "configMaps": {"oidcIssuerProfile": plane.spec.has_oidc_issuer().then(issuer)},
    })
}
