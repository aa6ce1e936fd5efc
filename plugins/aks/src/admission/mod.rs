//! Admission, here of control planes. Reconcile makes the same checks, but for those of a change.

mod changes;
pub mod identity;
pub mod names;
mod network;
mod options;
pub mod pool;
pub mod templates;

use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_sdk::prelude::*;
use pintle_sdk::{merge, prune};

use crate::api::inputs::Cluster;
use crate::api::spec::Spec;
use crate::api::{CLUSTER_NAME, ControlPlane};
use crate::aso::object_name;
use crate::defaults::{self, Ranges};
use crate::{given, ssh};

pub fn admit(
    review: &Review<Value>,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    let new = ControlPlane::deserialize(&review.object)?;
    let old = review.old.as_ref().and_then(|old| ControlPlane::deserialize(old).ok());
    // Whatever is wrong with a control plane, it can still be annotated, and so be paused.
    if old.as_ref().is_some_and(|old| old.spec == new.spec && cluster_of(old) == cluster_of(&new)) {
        return Ok(());
    }
    let before = old.as_ref().and_then(|old| {
        let spec = old.typed_spec().ok()?;
        let ranges = Ranges::choose(&spec, None);
        Some(defaults::fill(spec, old.name(), cluster_of(old), ranges))
    });
    let written = new.typed_spec()?;
    let subnet = before.as_ref().map(|before| before.virtual_network.subnet.cidr_block.as_str());
    let ranges = Ranges::choose(&written, subnet);
    let mut spec = defaults::fill(written.clone(), new.name(), cluster_of(&new), ranges);
    let wants_key = spec.ssh_public_key.as_deref() == Some("");
    if let Some(key) =
        before.as_ref().and_then(|it| it.ssh_public_key.as_ref()).filter(|_| wants_key)
    {
        // Applying the same manifest again must not ask for another key.
        spec.ssh_public_key = Some(key.clone());
    }

    let mut denials = faults(&new, &spec, observed)?;
    if let Some((before, old)) = before.as_ref().zip(old.as_ref()) {
        denials.extend(changes::faults(before, &spec, given(&old.status.auto_upgrade_version)));
    }
    if !denials.is_empty() {
        denials.into_iter().for_each(|denial| verdict.deny(denial));
        return Ok(());
    }
    unsupported(&spec).into_iter().chain(caution(&spec)).for_each(|warning| verdict.warn(warning));
    if wants_key && old.is_none() {
        spec.ssh_public_key = Some(BASE64_STANDARD.encode(ssh::generate(observed)?));
    }
    if spec != written {
        let mut object = review.object.clone();
        let defaults = prune::empties(merge::diff(&json!(written), &json!(spec)));
        merge::patch(&mut object, &json!({"spec": defaults}));
        verdict.replace(object);
    }
    Ok(())
}

/// What is wrong with a defaulted spec, each naming its field.
pub fn faults(
    parent: &ControlPlane,
    spec: &Spec,
    observed: &Observed,
) -> Result<Vec<String>, Halt> {
    let mut faults = Faults::default();
    names::check(parent.name(), spec, &mut faults);
    options::check(parent.name(), spec, &mut faults);
    network::check(spec, &mut faults);
    if let Some(name) = parent.label(CLUSTER_NAME) {
        match if name.is_empty() { None } else { Cluster::get(observed, name)? } {
            Some(cluster) => network::check_in_cluster(spec, &cluster, &mut faults),
            None => faults.0.push(format!("label {CLUSTER_NAME}: Cluster {name} does not exist")),
        }
    }
    Ok(faults.0)
}

/// What the stock operator admits and this plugin cannot build. Admission warns of it, and
/// reconcile reports it as invalid.
pub fn unsupported(spec: &Spec) -> Vec<String> {
    let mut faults = Faults::default();
    faults.require(
        spec.has_local_accounts() || spec.has_managed_entra(),
        "disableLocalAccounts",
        "true needs aadProfile.managed, or nobody could sign in",
    );
    faults.require(
        !spec.subscription_id.is_empty(),
        "subscriptionID",
        "must be given, since none is taken from the environment",
    );
    let network = &spec.virtual_network;
    let mut groups = vec![&spec.resource_group_name, &network.resource_group];
    groups.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
    let endpoints = network.subnet.private_endpoints.iter().map(|it| &it.name).collect();
    for (field, names) in [
        ("resourceGroupName and virtualNetwork.resourceGroup", groups),
        ("virtualNetwork.name", vec![&network.name]),
        ("virtualNetwork.subnet.privateEndpoints", endpoints),
        ("extensions", spec.extensions.iter().map(|it| &it.name).collect()),
    ] {
        let mut taken = vec![String::new()];
        for name in names {
            let object = object_name(name);
            let fault =
                format_args!("{name:?} needs letters or digits that tell it from the others");
            faults.require(!taken.contains(&object), field, fault);
            taken.push(object);
        }
    }
    faults.0
}

/// The cloud is a setting of ASO as a whole, which no object can choose.
pub fn caution(spec: &Spec) -> Option<String> {
    let cloud = given(&spec.azure_environment).filter(|cloud| *cloud != "AzurePublicCloud")?;
    Some(format!("spec.azureEnvironment: Azure Service Operator must itself be set up for {cloud}"))
}

fn cluster_of(parent: &ControlPlane) -> &str {
    parent.label(CLUSTER_NAME).unwrap_or_default()
}

#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    /// `field` is a path below `spec`.
    fn require(&mut self, holds: bool, field: impl Display, fault: impl Display) {
        if !holds {
            self.0.push(format!("spec.{field}: {fault}"));
        }
    }
}

/// Whether text has only ASCII letters, digits and the given punctuation, and is not empty.
fn is_word(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Letters, digits and inner hyphens.
fn is_label(text: &str) -> bool {
    is_word(text, "-") && !text.starts_with('-') && !text.ends_with('-')
}
