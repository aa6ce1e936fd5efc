//! What an update may not change, because AKS cannot follow. Both specs have their defaults.

use pintle_sdk::prelude::*;
use pintle_sdk::prune;

use super::{Faults, names};
use crate::api::spec::{Extension, Spec};
use crate::version;

/// Fields that can be neither set, changed nor unset.
const FIXED: &[&str] = &[
    "subscriptionID",
    "resourceGroupName",
    "nodeResourceGroupName",
    "location",
    "azureEnvironment",
    "dnsServiceIP",
    "dnsPrefix",
    "networkPlugin",
    "networkPolicy",
    "networkDataplane",
    "loadBalancerSKU",
    "outboundType",
    "virtualNetwork.name",
    "virtualNetwork.resourceGroup",
    "virtualNetwork.cidrBlock",
    "virtualNetwork.subnet.name",
    "virtualNetwork.subnet.cidrBlock",
    "apiServerAccessProfile.enablePrivateCluster",
    "apiServerAccessProfile.enablePrivateClusterPublicFQDN",
    "apiServerAccessProfile.privateDNSZone",
];

/// Fields that must stay once they are there.
const KEPT: &[&str] = &[
    "aadProfile",
    "aadProfile.adminGroupObjectIDs",
    "autoUpgradeProfile.upgradeChannel",
    "securityProfile.azureKeyVaultKms",
    "securityProfile.defender",
    "securityProfile.imageCleaner",
    "securityProfile.workloadIdentity",
];

pub const CANNOT_CHANGE: &str = "cannot change after creation";
const CANNOT_STOP: &str = "cannot be turned off";

/// `upgraded` is the version that Azure has reached by itself.
pub fn faults(old: &Spec, new: &Spec, upgraded: Option<&str>) -> Vec<String> {
    let mut faults = Faults::default();
    let (before, after) = (prune::empties(json!(old)), prune::empties(json!(new)));
    // Azure has built nothing under a name that it refuses.
    let refused = names::refused(old);
    let is_fixed = |field: &str| refused.iter().all(|(other, _)| other != field);
    for field in FIXED.iter().filter(|field| is_fixed(field)) {
        faults.require(at(&before, field) == at(&after, field), field, CANNOT_CHANGE);
    }
    // For these two, empty is not the same as absent.
    faults.require(old.ssh_public_key == new.ssh_public_key, "sshPublicKey", CANNOT_CHANGE);
    faults.require(
        old.http_proxy_config == new.http_proxy_config,
        "httpProxyConfig",
        CANNOT_CHANGE,
    );
    for field in KEPT {
        let is_kept = at(&before, field).is_none() || at(&after, field).is_some();
        faults.require(is_kept, field, "cannot be removed or emptied");
    }
    if new.version != old.version {
        let floor = version::highest([Some(&old.version), upgraded]).unwrap_or_default();
        let fault = format_args!("cannot go below v{floor}, which the cluster has reached");
        faults.require(!version::is_lower(&new.version, floor), "version", fault);
    }
    faults.require(
        old.has_overlay() || !new.has_overlay() || old.network_policy.is_none(),
        "networkPluginMode",
        "overlay cannot be turned on under a networkPolicy",
    );
    faults.require(
        new.has_managed_entra() || !old.has_managed_entra(),
        "aadProfile.managed",
        CANNOT_STOP,
    );
    faults.require(
        new.has_oidc_issuer() || !old.has_oidc_issuer(),
        "oidcIssuerProfile.enabled",
        CANNOT_STOP,
    );
    faults.require(
        old.disable_local_accounts.is_none_or(|was| new.disable_local_accounts == Some(was)),
        "disableLocalAccounts",
        "cannot change once set",
    );
    if let Some((old, new)) = old.fleets_member.as_ref().zip(new.fleets_member.as_ref()) {
        faults.require(
            old.name.is_empty() || old.name == new.name || !is_fixed("fleetsMember.name"),
            "fleetsMember.name",
            CANNOT_CHANGE,
        );
    }
    for addon in &old.addon_profiles {
        faults.require(
            new.addon_profiles.iter().any(|other| other.name == addon.name),
            "addonProfiles",
            format_args!("{} cannot be removed; set its enabled to false", addon.name),
        );
    }
    for (index, new) in new.extensions.iter().enumerate() {
        if let Some(old) = old.extensions.iter().find(|old| old.name == new.name) {
            extension(old, new, index, &mut faults);
        }
    }
    faults.0
}

fn extension(old: &Extension, new: &Extension, index: usize, faults: &mut Faults) {
    fn swaps<T: PartialEq>(old: &Option<T>, new: &Option<T>) -> bool {
        old.is_some() && new.is_some() && old != new
    }
    for (field, has_changed) in [
        ("extensionType", old.extension_type != new.extension_type),
        ("scope", old.scope != new.scope),
        ("identity", old.identity != new.identity),
        ("plan", swaps(&old.plan, &new.plan)),
        ("releaseTrain", swaps(&old.release_train, &new.release_train)),
        ("version", swaps(&old.version, &new.version)),
    ] {
        faults.require(!has_changed, format_args!("extensions[{index}].{field}"), CANNOT_CHANGE);
    }
}

/// The value at a dotted path, unless it is absent or empty text.
pub fn at<'a>(spec: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(spec, |value, key| value.get(key)).filter(|value| *value != "")
}
