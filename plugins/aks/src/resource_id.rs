//! Which resource in Azure a name or an ASO object stands for.

use pintle_sdk::prelude::*;

use crate::api::ControlPlane;
use crate::aso::{Live, Step};

/// The subscription, the group, and then a type and a name for each level below it. All are in
/// lower case, as Azure ignores case. A part that is not known is empty, and matches any.
#[derive(Clone, Debug)]
pub struct ResourceId(Vec<String>);

/// What [`ResourceId::of`] needs of an object.
pub const PLACE: [&str; 4] =
    ["/metadata/ownerReferences", "/spec/azureName", "/spec/owner", "/status/id"];

impl ResourceId {
    pub fn group(subscription: &str, name: &str) -> Self {
        Self(vec![subscription.to_lowercase(), name.to_lowercase()])
    }

    pub fn fleet(&self, name: &str) -> Self {
        self.below("fleets", name)
    }

    /// The resource of this step and name, in this one. A group is in nothing but the subscription.
    pub fn child(&self, step: Step, name: &str) -> Self {
        let sort = match step {
            Step::Groups => return Self::group(&self.0[0], name),
            Step::Network => "virtualnetworks",
            Step::Subnet => "subnets",
            Step::Cluster => "managedclusters",
            Step::Endpoints => "privateendpoints",
            Step::Member => "members",
            Step::Extensions => "extensions",
            Step::Pool => "agentpools",
        };
        self.below(sort, name)
    }

    fn below(&self, sort: &str, name: &str) -> Self {
        Self([&self.0[..], &[sort.into(), name.to_lowercase()]].concat())
    }

    /// Reads `/subscriptions/ID/resourceGroups/GROUP`, and any `/providers/PROVIDER/TYPE/NAME`.
    pub fn parse(id: &Value) -> Option<Self> {
        let id = id.as_str()?.to_lowercase();
        match id.trim_matches('/').split('/').collect::<Vec<_>>()[..] {
            ["subscriptions", subscription, "resourcegroups", group, ref rest @ ..] => {
                let levels = rest.chunks_exact(2).filter(|level| level[0] != "providers");
                let group = Self::group(subscription, group);
                Some(levels.fold(group, |above, level| above.below(level[0], level[1])))
            }
            _ => None,
        }
    }

    /// Every ID that is written somewhere in this value.
    pub fn all_in(value: &Value) -> Vec<Self> {
        match value {
            Value::Object(fields) => fields.values().flat_map(Self::all_in).collect(),
            Value::Array(items) => items.iter().flat_map(Self::all_in).collect(),
            _ => Self::parse(value).into_iter().collect(),
        }
    }

    /// What an object stands for: as Azure has said, or else by its spec and those of its owners.
    /// `observed` is a view of the object's namespace.
    pub fn of(step: Step, live: &Live, observed: &Observed) -> Result<Self, Halt> {
        if let Some(id) = Self::parse(&live.status["id"]) {
            return Ok(id);
        }
        let plane = live.controller().filter(|owner| owner.kind == ControlPlane::KIND.kind);
        let subscriptions = observed.fields(&["/spec/subscriptionID"]);
        let plane =
            plane.map(|owner| subscriptions.get::<ControlPlane>(&owner.name)).transpose()?;
        let spec = plane.flatten().map(|plane| plane.spec).unwrap_or_default();
        let subscription = spec["subscriptionID"].as_str().unwrap_or_default();
        Self::of_spec(step, live.name(), &live.spec, subscription, observed)
    }

    /// What an object of this name and spec would stand for.
    pub fn of_spec(
        step: Step,
        name: &str,
        spec: &Value,
        subscription: &str,
        observed: &Observed,
    ) -> Result<Self, Halt> {
        let some_group = Self::group(subscription, "");
        let (above, unknown) = match step {
            Step::Groups => (None, some_group),
            Step::Network | Step::Cluster | Step::Endpoints => (Some(Step::Groups), some_group),
            Step::Subnet => (Some(Step::Network), some_group.child(Step::Network, "")),
            Step::Member => (None, some_group.fleet("")),
            Step::Extensions | Step::Pool => {
                (Some(Step::Cluster), some_group.child(Step::Cluster, ""))
            }
        };
        let mut owner = Self::parse(&spec["owner"]["armId"]);
        if let Some((above, name)) = above.zip(spec["owner"]["name"].as_str())
            && let Some(live) = observed.fields(&PLACE).get_as(above.kind(false), name)?
        {
            owner = Some(Self::of(above, &live, observed)?);
        }
        Ok(owner.unwrap_or(unknown).child(step, spec["azureName"].as_str().unwrap_or(name)))
    }

    /// Whether `other` is this resource or lies in it, so that deleting this one deletes it.
    pub fn holds(&self, other: &Self) -> bool {
        let mut parts = self.0.iter().zip(&other.0);
        self.0.len() <= other.0.len() && parts.all(|(a, b)| a == b || a.is_empty() || b.is_empty())
    }

    pub fn is(&self, other: &Self) -> bool {
        self.holds(other) && other.holds(self)
    }

    pub fn has_known_group(&self) -> bool {
        !self.0[1].is_empty()
    }

    pub fn digest(&self) -> String {
        pintle_sdk::hash::of(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_holds_itself_and_what_lies_in_it_in_any_spelling() {
        let id = "/subscriptions/S/resourceGroups/Ops/providers/Microsoft.ContainerService/\
            managedClusters/Prod/providers/Microsoft.KubernetesConfiguration/extensions/flux";
        let id = ResourceId::parse(&id.into()).unwrap();
        let group = ResourceId::group("s", "ops");
        let cluster = group.child(Step::Cluster, "prod");
        assert!(id.is(&cluster.child(Step::Extensions, "Flux")));
        assert!(group.holds(&id) && cluster.holds(&id) && !id.holds(&cluster));
        assert!(ResourceId::group("", "ops").holds(&id));
        assert!(!ResourceId::group("other", "ops").holds(&id));
        assert!(!group.child(Step::Network, "prod").holds(&id));
    }
}
