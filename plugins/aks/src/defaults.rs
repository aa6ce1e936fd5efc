//! The defaults that depend on other fields. Admission stores them; reconcile only works them out.

use crate::admission::names::{MEMBER, NODE_GROUP};
use crate::api::spec::{Sku, Spec, Tier};
use crate::given;

/// The address ranges of a network and a subnet that name none.
#[derive(Clone, Copy)]
pub struct Ranges {
    pub network: &'static str,
    pub subnet: &'static str,
}

impl Ranges {
    pub const FLAT: Self = Self { network: "10.0.0.0/8", subnet: "10.240.0.0/16" };
    const OVERLAY: Self = Self { network: "10.224.0.0/12", subnet: "10.224.0.0/16" };

    /// `subnet` is the range that the subnet already has. It decides before the spec does, so
    /// that turning overlay on later does not move the network.
    pub fn choose(spec: &Spec, subnet: Option<&str>) -> Self {
        let built = [Self::FLAT, Self::OVERLAY].into_iter().find(|it| Some(it.subnet) == subnet);
        built.unwrap_or(if spec.has_overlay() { Self::OVERLAY } else { Self::FLAT })
    }
}

/// `name` is the control plane's. `cluster` is the Cluster's, or empty if that is not known.
pub fn fill(mut spec: Spec, name: &str, cluster: &str, ranges: Ranges) -> Spec {
    if !spec.version.starts_with('v') {
        spec.version.insert(0, 'v');
    }
    let Sku { tier } = spec.sku.get_or_insert_default();
    if *tier == Tier::Paid {
        *tier = Tier::Standard;
    }
    spec.oidc_issuer_profile.get_or_insert_default().enabled.get_or_insert(false);
    or(&mut spec.resource_group_name, cluster);
    let nodes = node_group(&spec.resource_group_name, name, &spec.location);
    or(&mut spec.node_resource_group_name, &nodes);
    or(&mut spec.dns_prefix, name);

    let network = &mut spec.virtual_network;
    or(&mut network.name, name);
    or(&mut network.resource_group, &spec.resource_group_name);
    or(&mut network.cidr_block, ranges.network);
    or(&mut network.subnet.name, name);
    or(&mut network.subnet.cidr_block, ranges.subnet);

    if let Some(member) = &mut spec.fleets_member {
        or(&mut member.name, &MEMBER.fit(cluster));
    }
    for plan in spec.extensions.iter_mut().filter_map(|extension| extension.plan.as_mut()) {
        if given(&plan.name).is_none() {
            plan.name = Some(format!("{name}-{}", given(&plan.product).unwrap_or_default()));
        }
    }
    spec
}

pub fn node_group(group: &str, name: &str, location: &str) -> String {
    NODE_GROUP.fit(&format!("MC_{group}_{name}_{location}"))
}

fn or(field: &mut String, default: &str) {
    if field.is_empty() {
        default.clone_into(field);
    }
}
