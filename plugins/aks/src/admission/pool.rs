//! Admission of pools. Reconcile makes the same checks, but for those of a change.

use pintle_sdk::prelude::*;
use pintle_sdk::{merge, prune};

use super::changes::{CANNOT_CHANGE, at};
use super::network::is_resource_id;
use super::{Faults, is_word};
use crate::api::CLUSTER_NAME;
use crate::api::pool::{Kubelet, Mode, OsType, Pool, PoolSpec};
use crate::objects::pools::price;
use crate::{given, pool};

const MODE_LABEL: &str = "azuremanagedmachinepool.infrastructure.cluster.x-k8s.io/agentpoolmode";

/// Fields that can be neither set, changed nor unset.
const FIXED: &[&str] = &[
    "name",
    "osType",
    "sku",
    "osDiskSizeGB",
    "osDiskType",
    "availabilityZones",
    "maxPods",
    "scaleSetPriority",
    "enableUltraSSD",
    "enableNodePublicIP",
    "nodePublicIPPrefixID",
    "kubeletConfig",
    "kubeletDiskType",
    "linuxOSConfig",
];

const FIXED_ONCE_SET: &[&str] = &["subnetName", "enableFIPS", "enableEncryptionAtHost"];

pub fn admit(
    review: &Review<Value>,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    let old = review.old.as_ref().and_then(|old| Pool::deserialize(old).ok());
    let mut new = Pool::deserialize(&review.object)?;
    // Whatever is wrong with a pool, it can still be annotated, and so be paused.
    if old.as_ref().is_some_and(|old| old.spec == new.spec) {
        return Ok(());
    }
    let written = new.typed_spec()?;
    // A manifest that is put in place of the pool lacks what was filled in.
    let mut defaults = json!({"osType": written.os_type});
    if given(&written.name).is_none() {
        defaults["name"] = old.as_ref().unwrap_or(&new).azure_name().into();
    }
    if let Some(old) = old.as_ref().filter(|_| given(&written.subnet_name).is_none()) {
        defaults["subnetName"] = old.spec["subnetName"].clone();
    }
    merge::patch(&mut new.spec, &defaults);

    let spec = new.typed_spec()?;
    let mut faults = Faults(faults(&new, &spec));
    match &old {
        Some(old) => changes(old, &new, &spec, observed, &mut faults)?,
        None => faults.require(
            given(&spec.subnet_name).is_none_or(is_subnet_name),
            "subnetName",
            "must be 2 to 80 letters, digits and ._-, with a letter or digit at each end",
        ),
    }
    let mut object = review.object.clone();
    let label = json!({"labels": {MODE_LABEL: spec.mode}});
    merge::patch(&mut object, &json!({"metadata": label, "spec": defaults}));
    if faults.0.is_empty() && object != review.object {
        verdict.replace(object);
    }
    faults.0.into_iter().for_each(|fault| verdict.deny(fault));
    Ok(())
}

/// What is wrong with a pool, each naming its field.
pub fn faults(pool: &Pool, spec: &PoolSpec) -> Vec<String> {
    let mut faults = Faults::default();
    let (name, most) = (pool.azure_name(), if spec.os_type == OsType::Windows { 6 } else { 12 });
    faults.require(
        name.len() <= most
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit()),
        "name",
        format_args!(
            "{name:?} must be at most {most} lower-case letters and digits, a letter first"
        ),
    );
    faults.require(!spec.sku.is_empty(), "sku", "must be given");
    let is_linux = spec.os_type == OsType::Linux;
    faults.require(is_linux || spec.mode == Mode::User, "osType", "must be Linux in a System pool");
    faults.require(
        spec.max_pods.is_none_or(|pods| (10..=250).contains(&pods)),
        "maxPods",
        "must be from 10 to 250",
    );
    let sizes = spec.scaling.as_ref().and_then(|it| it.min_size.zip(it.max_size));
    let is_range = sizes.is_none_or(|(least, most)| least <= most);
    faults.require(is_range, "scaling.minSize", "must be at most maxSize");
    faults.0.extend(price(&spec.spot_max_price).err().map(|fault| fault.to_string()));
    for key in spec.node_labels.keys() {
        let fault = format_args!("{key} begins with kubernetes.azure.com, which AKS reserves");
        faults.require(!key.starts_with("kubernetes.azure.com"), "nodeLabels", fault);
    }
    if let Some(id) = &spec.node_public_ip_prefix_id {
        let is_prefix =
            id.to_lowercase().contains("/providers/microsoft.network/publicipprefixes/");
        let fault = "must be the resource ID of a Microsoft.Network/publicIPPrefixes";
        faults.require(is_prefix && is_resource_id(id), "nodePublicIPPrefixID", fault);
        let is_on = spec.enable_node_public_ip == Some(true);
        faults.require(is_on, "enableNodePublicIP", "must be true with nodePublicIPPrefixID");
    }
    let kubelet = spec.kubelet_config.clone().unwrap_or_default();
    check_kubelet(&kubelet, &mut faults);
    let linux = spec.linux_os_config.clone().unwrap_or_default();
    faults.require(
        linux.swap_file_size_mb.is_none() || kubelet.fail_swap_on == Some(false),
        "linuxOSConfig.swapFileSizeMB",
        "needs kubeletConfig.failSwapOn false",
    );
    faults.require(
        linux.sysctls.and_then(|it| it.net_ipv4_ip_local_port_range).is_none_or(|it| is_ports(&it)),
        "linuxOSConfig.sysctls.netIpv4IPLocalPortRange",
        "must be \"A B\", with A from 1024 to 60999, B from 32768 to 65000, and A at most B",
    );
    faults.0
}

fn check_kubelet(kubelet: &Kubelet, faults: &mut Faults) {
    faults.require(
        kubelet.cpu_cfs_quota_period.as_ref().is_none_or(|period| period.ends_with("ms")),
        "kubeletConfig.cpuCfsQuotaPeriod",
        "must be in milliseconds, such as 100ms",
    );
    let thresholds = kubelet.image_gc_low_threshold.zip(kubelet.image_gc_high_threshold);
    faults.require(
        thresholds.is_none_or(|(low, high)| low <= high),
        "kubeletConfig.imageGcLowThreshold",
        "must be at most imageGcHighThreshold",
    );
    const FAMILIES: [&str; 4] = ["kernel.shm", "kernel.msg", "fs.mqueue.", "net."];
    for sysctl in &kubelet.allowed_unsafe_sysctls {
        let is_in = |family: &&str| sysctl.strip_prefix(family).is_some_and(|it| !it.is_empty());
        faults.require(
            sysctl == "kernel.sem" || FAMILIES.iter().any(is_in),
            "kubeletConfig.allowedUnsafeSysctls",
            format_args!("{sysctl} must be kernel.sem, or under {}", FAMILIES.join(" or ")),
        );
    }
}

fn changes(
    old: &Pool,
    new: &Pool,
    spec: &PoolSpec,
    observed: &Observed,
    faults: &mut Faults,
) -> Result<(), Halt> {
    // Azure has built nothing from a spec that it refuses, so all of that can be corrected.
    let before = old.typed_spec().ok();
    let Some(before) = before.filter(|it| old.status.ready || self::faults(old, it).is_empty())
    else {
        return Ok(());
    };
    let [was, is] = [(old, &before), (new, spec)].map(|(pool, spec)| {
        let mut spec = PoolSpec { name: Some(pool.azure_name().into()), ..spec.clone() };
        spec.availability_zones.sort();
        prune::empties(json!(spec))
    });
    let set = FIXED_ONCE_SET.iter().filter(|field| at(&was, field).is_some());
    for field in FIXED.iter().chain(set) {
        faults.require(at(&was, field) == at(&is, field), field, CANNOT_CHANGE);
    }
    if let Some(cluster) = new.label(CLUSTER_NAME).filter(|_| old.is_system() && !new.is_system()) {
        let others = pool::other_system_pools(new, cluster, observed)?;
        let fault = "AKS needs a System pool, and this is the last; add another first";
        faults.require(!others.is_empty(), "mode", fault);
    }
    Ok(())
}

fn is_subnet_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    (2..=80).contains(&name.len())
        && is_word(name, "._-")
        && name.starts_with(is_plain)
        && name.ends_with(is_plain)
}

fn is_ports(range: &str) -> bool {
    let port = |text: &str| text.parse::<u16>().ok().filter(|_| is_word(text, ""));
    let ports = range.split_once(' ').and_then(|(first, last)| port(first).zip(port(last)));
    ports.is_some_and(|(first, last)| {
        (1024..=60999).contains(&first) && (32768..=65000).contains(&last) && first <= last
    })
}
