//! Checks of names, versions, identities and the features of AKS.

use pintle_sdk::duration;

use super::{Faults, is_label};
use crate::api::spec::{Autoscaler, Extension, ScopeType, Security, Spec, VaultAccess};
use crate::{given, ssh, version};

pub fn check(name: &str, spec: &Spec, faults: &mut Faults) {
    for word in
        ["microsoft", "windows"].into_iter().filter(|word| name.to_lowercase().contains(word))
    {
        faults.0.push(format!("metadata.name: must not hold {word:?}, which Azure reserves"));
    }
    faults.require(version::is_valid(&spec.version), "version", "must be like v1.33.2");
    faults.require(!spec.resource_group_name.is_empty(), "resourceGroupName", "must be given");
    faults.require(
        given(&spec.ssh_public_key).is_none_or(|key| ssh::decode(key).is_some()),
        "sshPublicKey",
        "must be the base64 of an authorized_keys line",
    );
    faults.require(
        (2..=54).contains(&spec.dns_prefix.len()) && is_label(&spec.dns_prefix),
        "dnsPrefix",
        format_args!("{:?} must be 2 to 54 letters, digits and inner hyphens", spec.dns_prefix),
    );
    let identity =
        spec.identity.as_ref().and_then(|it| given(&it.user_assigned_identity_resource_id));
    faults.require(
        identity.is_some() == spec.has_user_assigned_identity(),
        "identity.userAssignedIdentityResourceID",
        "must be given with the type UserAssigned, and only then",
    );
    faults.require(
        spec.disable_local_accounts.is_none() || spec.aad_profile.is_some(),
        "disableLocalAccounts",
        "needs aadProfile",
    );
    if let Some(profile) = &spec.autoscaler_profile {
        autoscaler(profile, faults);
    }
    if let Some(profile) = &spec.security_profile {
        security(profile, spec, faults);
    }
    for (index, it) in spec.extensions.iter().enumerate() {
        extension(it, &format!("extensions[{index}]"), faults);
    }
}

fn autoscaler(profile: &Autoscaler, faults: &mut Faults) {
    let count = |text: &str| text.parse::<i64>().ok().filter(|count| *count >= 0);
    for (field, text) in [
        ("maxEmptyBulkDelete", &profile.max_empty_bulk_delete),
        ("maxGracefulTerminationSec", &profile.max_graceful_termination_sec),
        ("okTotalUnreadyCount", &profile.ok_total_unready_count),
    ] {
        let field = format_args!("autoscalerProfile.{field}");
        faults.require(count(text).is_some(), field, "must be a whole number from 0");
    }
    faults.require(
        count(&profile.max_total_unready_percentage).is_some_and(|percentage| percentage <= 100),
        "autoscalerProfile.maxTotalUnreadyPercentage",
        "must be a whole number from 0 to 100",
    );
    faults.require(
        profile
            .scale_down_utilization_threshold
            .parse()
            .is_ok_and(|it: f64| (0.0..=1.0).contains(&it)),
        "autoscalerProfile.scaleDownUtilizationThreshold",
        "must be a number from 0 to 1",
    );
    faults.require(
        duration::parse(&profile.new_pod_scale_up_delay).is_ok(),
        "autoscalerProfile.newPodScaleUpDelay",
        "must be a duration such as 1m30s",
    );
}

fn security(profile: &Security, spec: &Spec, faults: &mut Faults) {
    if let Some(kms) = &profile.azure_key_vault_kms {
        let field = "securityProfile.azureKeyVaultKms";
        faults.require(
            spec.has_user_assigned_identity(),
            field,
            "needs identity.type UserAssigned",
        );
        let is_private = kms.key_vault_network_access == VaultAccess::Private;
        faults.require(
            given(&kms.key_vault_resource_id).is_some() == is_private,
            format_args!("{field}.keyVaultResourceID"),
            "must be given with keyVaultNetworkAccess Private, and only then",
        );
    }
    faults.require(
        profile.workload_identity.is_none() || spec.has_oidc_issuer(),
        "securityProfile.workloadIdentity",
        "needs oidcIssuerProfile.enabled",
    );
}

fn extension(extension: &Extension, field: &str, faults: &mut Faults) {
    faults.require(
        extension.version.is_none() || extension.auto_upgrade_minor_version == Some(false),
        format_args!("{field}.version"),
        "needs autoUpgradeMinorVersion false",
    );
    let Some(scope) = &extension.scope else { return };
    for (name, namespace, sort) in [
        ("releaseNamespace", &scope.release_namespace, ScopeType::Cluster),
        ("targetNamespace", &scope.target_namespace, ScopeType::Namespace),
    ] {
        faults.require(
            given(namespace).is_some() == (scope.scope_type == sort),
            format_args!("{field}.scope.{name}"),
            format_args!("must be given with scopeType {sort:?}, and only then"),
        );
    }
}
