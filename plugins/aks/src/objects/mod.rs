//! What each step's ASO objects are called, and what they hold.

mod attachments;
mod cluster;
mod network;
pub mod pools;

use pintle_sdk::build::StringMap;
use pintle_sdk::prelude::*;
use pintle_sdk::{merge, prune, yaml};

pub use self::cluster::cluster_place;
use self::pools::FirstPool;
use crate::api::spec::{Extension, FleetMember, PrivateEndpoint};
use crate::aso::{self, Live, Step, object_name};
use crate::control_plane::Plane;
use crate::resource_id::ResourceId;

const ROLE_TAG: &str = "sigs.k8s.io_cluster-api-provider-azure_role";

/// One object that the spec asks for.
pub struct Wanted<'a> {
    pub name: String,
    /// In the user's spelling.
    pub azure_name: &'a str,
    pub id: ResourceId,
    source: Source<'a>,
}

enum Source<'a> {
    Group,
    NetworkGroup,
    Network,
    Subnet,
    Cluster,
    Endpoint(&'a PrivateEndpoint),
    Member(&'a FleetMember),
    Extension(&'a Extension),
}

pub fn wanted<'a>(step: Step, plane: &'a Plane) -> Vec<Wanted<'a>> {
    let (spec, network, site) = (&plane.spec, &plane.spec.virtual_network, &plane.site);
    let one = |azure_name: &'a str, id, source| Wanted {
        name: plane.object_name(step, azure_name),
        azure_name,
        id,
        source,
    };
    match step {
        Step::Groups => {
            let group = |name, source| one(name, site.group(name), source);
            let mut groups = vec![
                group(&spec.resource_group_name, Source::Group),
                group(&network.resource_group, Source::NetworkGroup),
            ];
            groups.dedup_by(|second, first| second.name == first.name);
            groups
        }
        Step::Network => vec![one(&network.name, site.network(), Source::Network)],
        Step::Subnet => {
            let subnet = &network.subnet.name;
            let name = plane.object_name(step, &format!("{}-{subnet}", network.name));
            vec![Wanted { name, ..one(subnet, site.subnet(subnet), Source::Subnet) }]
        }
        Step::Cluster => vec![one(plane.parent.name(), site.cluster(), Source::Cluster)],
        Step::Endpoints => {
            let endpoints = network.subnet.private_endpoints.iter();
            endpoints
                .map(|it| one(&it.name, site.endpoint(&it.name), Source::Endpoint(it)))
                .collect()
        }
        Step::Member => {
            let member = |it: &'a FleetMember| {
                let fleet = site.group(&it.manager_resource_group).fleet(&it.manager_name);
                one(&it.name, fleet.child(step, &it.name), Source::Member(it))
            };
            spec.fleets_member.iter().map(member).collect()
        }
        Step::Extensions => {
            let extension = |it: &'a Extension| {
                one(&it.name, site.cluster().child(step, &it.name), Source::Extension(it))
            };
            spec.extensions.iter().map(extension).collect()
        }
        Step::Pool => Vec::new(),
    }
}

impl Wanted<'_> {
    /// The object, less its marks. It is [`Halt::Invalid`] if a pool or a patch is at fault.
    pub fn content(
        &self,
        plane: &Plane,
        pools: &[FirstPool],
        live: Option<&Live>,
        observed: &Observed,
    ) -> Result<Value, Halt> {
        let spec = match self.source {
            Source::Group => network::group(plane, self.azure_name, self.azure_name, live),
            Source::NetworkGroup => {
                network::group(plane, self.azure_name, &object_name(self.azure_name), live)
            }
            Source::Network => network::network(plane, live),
            Source::Subnet => network::subnet(plane),
            Source::Cluster => return cluster::managed_cluster(plane, pools, live, observed),
            Source::Endpoint(endpoint) => network::endpoint(plane, endpoint),
            Source::Member(member) => attachments::member(plane, member),
            Source::Extension(extension) => attachments::extension(plane, extension),
        };
        Ok(with_spec(spec))
    }
}

fn with_spec(spec: Value) -> Value {
    json!({"spec": prune::empties(spec)})
}

/// The user's tags, under those that mark a resource as the cluster's.
fn tags(plane: &Plane, name: &str) -> StringMap {
    let mut tags = plane.spec.additional_tags.clone();
    tags.insert(aso::owner_tag(plane.cluster_name), "owned".into());
    tags.insert("Name".into(), name.into());
    tags
}

/// As [`tags`], for a resource that all of the cluster shares.
fn common_tags(plane: &Plane, name: &str) -> StringMap {
    let mut tags = tags(plane, name);
    tags.insert(ROLE_TAG.into(), "common".into());
    tags
}

/// Applies a user's merge patches, each in JSON or YAML, in order.
fn patch(object: &mut Value, patches: &[String], field: &str) -> Result<(), Halt> {
    for (index, text) in patches.iter().enumerate() {
        let field = format!("{field}[{index}]");
        let parsed = serde_json::from_str(text).or_else(|_| yaml::parse(text));
        match parsed.map_err(|error| error.at(&field))? {
            Value::Null => {}
            patch @ Value::Object(_) => merge::patch(object, &patch),
            _ => return Err(Halt::invalid(format!("{field}: a merge patch must be a map"))),
        }
    }
    Ok(())
}

/// ASO's form of a list of resource IDs.
fn references(ids: &[String]) -> Value {
    ids.iter().map(|id| json!({"reference": {"armId": id}})).collect()
}

fn owner(plane: &Plane, step: Step, azure_name: &str) -> Value {
    json!({"name": plane.object_name(step, azure_name)})
}
