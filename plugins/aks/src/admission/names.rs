//! The names that Azure accepts. Most can never change, so one that it would refuse must not get in,
//! and one that has got in can be corrected.

use pintle_sdk::names;

use super::Faults;
use crate::api::spec::Spec;
use crate::aso::Step;
use crate::given;

/// The rule for the names of one sort of resource.
pub struct Rule {
    least: usize,
    most: usize,
    shape: Shape,
}

enum Shape {
    Group,
    Network,
    Cluster,
    Label,
}

const GROUP: Rule = Rule { least: 1, most: 90, shape: Shape::Group };
pub const NODE_GROUP: Rule = Rule { least: 1, most: 80, shape: Shape::Group };
const NETWORK: Rule = Rule { least: 2, most: 64, shape: Shape::Network };
const SUBNET: Rule = Rule { least: 1, most: 80, shape: Shape::Network };
const CLUSTER: Rule = Rule { least: 1, most: 63, shape: Shape::Cluster };
const FLEET: Rule = Rule { least: 1, most: 63, shape: Shape::Label };
pub const MEMBER: Rule = Rule { least: 1, most: 50, shape: Shape::Label };

impl Rule {
    /// A default, shortened if it must be.
    pub fn fit(&self, name: &str) -> String {
        if name.chars().count() <= self.most { name.into() } else { names::unique(name, self.most) }
    }

    fn allows(&self, name: &str) -> bool {
        let is_plain = |c: char| c.is_ascii_alphanumeric();
        let has_only = |others: &str| name.chars().all(|c| is_plain(c) || others.contains(c));
        (self.least..=self.most).contains(&name.chars().count())
            && match self.shape {
                Shape::Group => {
                    name.chars().all(|c| c.is_alphanumeric() || "_-.()".contains(c))
                        && !name.ends_with('.')
                }
                Shape::Network => {
                    has_only("_-.") && name.starts_with(is_plain) && !name.ends_with(['-', '.'])
                }
                Shape::Cluster => {
                    has_only("_-") && name.starts_with(is_plain) && name.ends_with(is_plain)
                }
                Shape::Label => names::is_dns_label(name),
            }
    }

    fn fault(&self, name: &str) -> Option<String> {
        let shape = match self.shape {
            Shape::Group => "letters, digits and _-.(), with no dot at the end",
            Shape::Network => {
                "letters, digits and _-., that begin with a letter or digit and end with one or _"
            }
            Shape::Cluster => "letters, digits, and inner hyphens and underscores",
            Shape::Label => "lower-case letters, digits and inner hyphens",
        };
        let Self { least, most, .. } = self;
        (!self.allows(name)).then(|| format!("{name:?} must be {least} to {most} {shape}"))
    }
}

/// Whether Azure can have a group, network or subnet of this name.
pub fn is_possible(step: Step, name: &str) -> bool {
    match step {
        Step::Groups => GROUP.allows(name),
        Step::Network => NETWORK.allows(name),
        Step::Subnet => SUBNET.allows(name),
        _ => true,
    }
}

pub(super) fn check(name: &str, spec: &Spec, faults: &mut Faults) {
    faults.0.extend(CLUSTER.fault(name).map(|fault| format!("metadata.name: {fault}")));
    for (field, fault) in refused(spec) {
        faults.require(false, field, fault);
    }
}

/// Each field whose name Azure refuses, with the reason. One that is still empty is passed over.
pub fn refused(spec: &Spec) -> Vec<(String, String)> {
    let (network, nodes) = (&spec.virtual_network, &spec.node_resource_group_name);
    let mut all: Vec<(String, &str, &Rule)> = vec![
        ("resourceGroupName".into(), &spec.resource_group_name, &GROUP),
        ("nodeResourceGroupName".into(), nodes, &NODE_GROUP),
        ("virtualNetwork.resourceGroup".into(), &network.resource_group, &GROUP),
        ("virtualNetwork.name".into(), &network.name, &NETWORK),
        ("virtualNetwork.subnet.name".into(), &network.subnet.name, &SUBNET),
    ];
    for (index, endpoint) in network.subnet.private_endpoints.iter().enumerate() {
        let field = format!("virtualNetwork.subnet.privateEndpoints[{index}].name");
        all.push((field, &endpoint.name, &NETWORK));
    }
    if let Some(member) = &spec.fleets_member {
        all.extend([
            ("fleetsMember.name".into(), &*member.name, &MEMBER),
            ("fleetsMember.group".into(), given(&member.group).unwrap_or_default(), &MEMBER),
            ("fleetsMember.managerName".into(), &member.manager_name, &FLEET),
            ("fleetsMember.managerResourceGroup".into(), &member.manager_resource_group, &GROUP),
        ]);
    }
    let given = all.into_iter().filter(|(_, name, _)| !name.is_empty());
    let mut refused: Vec<_> =
        given.filter_map(|(field, name, rule)| Some((field, rule.fault(name)?))).collect();
    let groups = [&spec.resource_group_name, &network.resource_group];
    if groups.iter().any(|group| group.to_lowercase() == nodes.to_lowercase()) {
        let fault = "must differ from the other groups, since AKS makes it and deletes it";
        refused.push(("nodeResourceGroupName".into(), fault.into()));
    }
    refused
}
