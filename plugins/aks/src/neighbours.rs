//! The other clusters that stand in a control plane's resources, in any namespace.
//!
//! Azure deletes all that is in a group, so whoever made a resource may not delete it from under
//! a neighbour. Of one in another namespace, no message tells more than that it exists.

use pintle_sdk::conditions;
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;

use crate::api::pool::Pool;
use crate::api::{ControlPlane, members_of};
use crate::aso::{Live, Step};
use crate::resource_id::{PLACE, ResourceId};
use crate::site::{self, Site};

/// The parts of a control plane that name resources which its cluster uses, such as its identity.
const REFERENCES: [&str; 6] = [
    "/spec/apiServerAccessProfile",
    "/spec/fleetsMember",
    "/spec/identity",
    "/spec/kubeletUserAssignedIdentity",
    "/spec/loadBalancerProfile",
    "/spec/securityProfile",
];

pub struct Neighbours<'a> {
    parent: &'a ControlPlane,
    site: Site,
    all: Vec<Neighbour>,
}

pub struct Neighbour {
    /// For messages.
    pub name: String,
    /// Its cluster has run, and so may hold somebody's work.
    pub has_run: bool,
    /// It is being deleted, and worth waiting for. One in another namespace never is, so that it
    /// cannot hold a deletion here.
    pub is_leaving: bool,
    uid: Option<String>,
    ground: Vec<ResourceId>,
    /// It runs the very same AKS cluster, and so needs all that the control plane has.
    is_twin: bool,
}

impl<'a> Neighbours<'a> {
    /// The other control planes, by their specs.
    pub fn read(parent: &'a ControlPlane, observed: &Observed) -> Result<Self, Halt> {
        let more =
            ["/metadata/uid", "/metadata/deletionTimestamp", "/spec/controlPlaneEndpoint/host"];
        let fields = [&Site::FIELDS[..], &REFERENCES, &more].concat();
        let mut neighbours = Self { parent, site: Site::of(parent), all: Vec::new() };
        for plane in observed.everywhere().fields(&fields).list::<ControlPlane>("")? {
            if plane.metadata.uid != parent.metadata.uid {
                neighbours.add_plane(&plane, &observed.in_namespace(plane.namespace()))?;
            }
        }
        Ok(neighbours)
    }

    fn add_plane(&mut self, plane: &ControlPlane, there: &Observed) -> Result<(), Halt> {
        let is_deleted = plane.metadata.deletion_timestamp.is_some();
        if is_deleted && has_left(plane, there)? {
            return Ok(());
        }
        let site = Site::of(plane);
        let mut ground = [site.ground(), ResourceId::all_in(&plane.spec)].concat();
        let fleet = plane.spec["fleetsMember"]["managerResourceGroup"].as_str();
        ground.extend(fleet.map(|group| site.group(group)));
        let subnet = |site: &Site| site.subnet(&site.subnet);
        // Its pools may be in our subnet though it is not.
        if site.network().is(&self.site.network()) && !subnet(&site).is(&subnet(&self.site)) {
            let selector = members_of(site::cluster_of(plane));
            let pools = there.fields(&["/spec/subnetName"]).list::<Pool>(&selector)?;
            let subnets = pools.iter().filter_map(|pool| pool.spec["subnetName"].as_str());
            ground.extend(subnets.filter(|name| !name.is_empty()).map(|name| site.subnet(name)));
        }
        let host = plane.spec["controlPlaneEndpoint"]["host"].as_str();
        let has_run = host.is_some_and(|host| !host.is_empty());
        self.all.push(Neighbour {
            name: self.name(ControlPlane::KIND, &plane.metadata),
            has_run,
            is_leaving: is_deleted && plane.namespace() == self.parent.namespace(),
            uid: plane.metadata.uid.clone(),
            ground,
            is_twin: has_run && is_surely(&site.cluster(), &self.site.cluster()),
        });
        Ok(())
    }

    /// Adds what the ManagedClusters say, of which some have no control plane. Only a deletion
    /// needs that, as their status changes often.
    pub fn with_clusters(mut self, observed: &Observed) -> Result<Self, Halt> {
        let pools = ["/spec/agentPoolProfiles", "/status/agentPoolProfiles"];
        for (live, id) in self.clusters(&pools, observed)? {
            let profiles = [&live.spec, &live.status].map(|it| &it["agentPoolProfiles"]);
            let ground = profiles.into_iter().flat_map(ResourceId::all_in).chain([id]);
            let controller = live.controller().map(|owner| &owner.uid);
            match self
                .all
                .iter_mut()
                .find(|it| controller.is_some() && it.uid.as_ref() == controller)
            {
                Some(plane) => plane.ground.extend(ground),
                None => self.all.push(Neighbour {
                    name: self.name(Step::Cluster.kind(false), &live.metadata),
                    has_run: true,
                    is_leaving: live.is_being_deleted() && self.is_beside(&live.metadata),
                    uid: None,
                    ground: ground.collect(),
                    is_twin: false,
                }),
            }
        }
        Ok(self)
    }

    /// Another's ManagedCluster that stands for this AKS cluster.
    pub fn rival(&self, cluster: &ResourceId, observed: &Observed) -> Result<Option<String>, Halt> {
        let found =
            self.clusters(&[], observed)?.into_iter().find(|(_, id)| is_surely(id, cluster));
        Ok(found.map(|(live, _)| self.name(Step::Cluster.kind(false), &live.metadata)))
    }

    /// Those that would lose something if this resource were deleted.
    pub fn in_resource(&self, id: &ResourceId) -> impl Iterator<Item = &Neighbour> {
        self.all.iter().filter(|neighbour| neighbour.is_twin || neighbour.stands_in(id))
    }

    /// One that stands in the group which AKS deletes with the cluster.
    pub fn in_node_group(&self) -> Option<&Neighbour> {
        self.all.iter().find(|neighbour| neighbour.stands_in(&self.site.node_group()))
    }

    /// The ManagedClusters that the control plane does not control, with these further fields.
    fn clusters(
        &self,
        more: &[&str],
        observed: &Observed,
    ) -> Result<Vec<(Live, ResourceId)>, Halt> {
        let fields = [&PLACE[..], &["/metadata/deletionTimestamp"], more].concat();
        let kind = Step::Cluster.kind(self.parent.previews());
        let all = observed.everywhere().fields(&fields).list_as::<Live>(kind, "")?;
        let others = all.into_iter().filter(|live| !self.parent.controls(&live.metadata));
        let place = |live: Live| {
            let there =
                observed.in_namespace(live.metadata.namespace.as_deref().unwrap_or_default());
            let id = ResourceId::of(Step::Cluster, &live, &there)?;
            Ok((live, id))
        };
        others.map(place).collect()
    }

    fn name(&self, kind: Kind, object: &ObjectMeta) -> String {
        match self.is_beside(object) {
            true => kind.named(object.name.as_deref().unwrap_or_default()).to_string(),
            false => "a cluster of another namespace".into(),
        }
    }

    fn is_beside(&self, object: &ObjectMeta) -> bool {
        object.namespace == self.parent.metadata.namespace
    }
}

impl Neighbour {
    fn stands_in(&self, id: &ResourceId) -> bool {
        self.ground.iter().any(|part| part.has_known_group() && id.holds(part))
    }
}

fn is_surely(id: &ResourceId, other: &ResourceId) -> bool {
    id.has_known_group() && other.has_known_group() && id.is(other)
}

/// Whether a teardown has got past the cluster. Two that share resources then never wait for each
/// other.
fn has_left(plane: &ControlPlane, there: &Observed) -> Result<bool, Halt> {
    let plane = there.fields(&["/status/conditions"]).get::<ControlPlane>(plane.name())?;
    let running = Step::Cluster.condition();
    Ok(plane.is_none_or(|it| {
        conditions::find_by_reason(&it.status.conditions, running, "Deleted").is_some()
    }))
}
