//! Finds a resource that the spec asks for and another cluster has. Groups, networks and subnets
//! can be shared. A cluster cannot, nor can a fleet's member, or an endpoint between two subnets.

use pintle_sdk::prelude::*;

use crate::aso::{Live, POLICY, Step};
use crate::control_plane::Plane;
use crate::neighbours::Neighbours;
use crate::objects::{self, Wanted};
use crate::resource_id::ResourceId;

/// What stands in the way, with the fix. `live` is the object that has the wanted name.
pub fn find(
    step: Step,
    wanted: &Wanted,
    live: Option<&Live>,
    plane: &Plane,
    neighbours: &Neighbours,
    observed: &Observed,
) -> Result<Option<String>, Halt> {
    let (site, name) = (&plane.site, wanted.azure_name);
    let theirs = live.filter(|live| !plane.parent.controls(&live.metadata));
    let differs =
        |id: &Value, ours: ResourceId| ResourceId::parse(id).is_some_and(|it| !it.is(&ours));
    Ok(match (step, live, theirs) {
        (Step::Cluster, None, _) => {
            neighbours.rival(&cluster(plane, observed)?, observed)?.map(|rival| {
                let fix = "give the control plane another name or group";
                format!("{rival} already stands for the AKS cluster {name}; {fix}")
            })
        }
        (Step::Cluster, _, Some(live)) => {
            let is_same = ResourceId::of(step, live, observed)?.is(&cluster(plane, observed)?);
            let (object, fix) = (live.reference(), "give the control plane another name");
            (!is_same).then(|| format!("{object} stands for another AKS cluster; {fix}"))
        }
        (Step::Endpoints, _, Some(live)) => {
            differs(&live.spec["subnet"]["reference"]["armId"], site.subnet(&site.subnet)).then(
                || {
                    let fix = "give it another name in spec.virtualNetwork.subnet.privateEndpoints";
                    format!("{} has the endpoint {name} in another subnet; {fix}", live.reference())
                },
            )
        }
        // One that we manage is being moved to our cluster.
        (Step::Member, Some(live), _)
            if theirs.is_some() || live.annotation(POLICY) == Some("skip") =>
        {
            let asked = theirs.map(|live| &live.spec["clusterResourceReference"]["armId"]);
            let mut clusters = asked.into_iter().chain([&live.status["clusterResourceId"]]);
            clusters.any(|id| differs(id, site.cluster())).then(|| {
                let fix = "leave spec.fleetsMember out, and then add it with another name";
                format!(
                    "the fleet's member {name} is another cluster ({}); {fix}",
                    live.reference()
                )
            })
        }
        _ => None,
    })
}

/// The AKS cluster that the control plane would make, which a patch may have moved or renamed.
fn cluster(plane: &Plane, observed: &Observed) -> Result<ResourceId, Halt> {
    let (name, place) = (plane.parent.name(), objects::cluster_place(plane));
    ResourceId::of_spec(Step::Cluster, name, &place, &plane.site.subscription, observed)
}
