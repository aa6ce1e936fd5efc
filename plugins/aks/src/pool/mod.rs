//! One pass over a machine pool: its owners, its marks, its ASO object, and then its Nodes.
//!
//! Invariant: no ASO object is written before the pool has its finalizer and blocks a move, and
//! none for a spec that admission would refuse.

mod agent_pool;
mod nodes;
mod teardown;

use pintle_sdk::prelude::*;

pub use self::nodes::NODE;
pub use self::teardown::finalize;
use crate::api::inputs::{Cluster, MachinePool};
use crate::api::pool::{Pool, PoolSpec};
use crate::api::{BLOCK_MOVE, ControlPlane, members_of};
use crate::aso::{self, Live, Step};
use crate::report::Report;
use crate::site::Site;
use crate::{admission, given, pause};

/// Tells Cluster API that a MachinePool's replicas follow the autoscaler.
const AUTOSCALED: &str = "cluster.x-k8s.io/replicas-managed-by";

/// A pool that has passed every check, with what it belongs to.
struct Member<'a> {
    parent: &'a Pool,
    spec: PoolSpec,
    machines: &'a MachinePool,
    cluster_name: &'a str,
    plane: ControlPlane,
    site: Site,
}

pub fn reconcile(
    parent: &Pool,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    let machines = &MachinePool::owning(&parent.metadata, observed)?.ok_or(Halt::Paused)?;
    let (cluster_name, cluster) = Cluster::owning(&machines.metadata, observed)?;
    let plane = control_plane(&cluster, observed)?;
    if cluster.pauses(parent) {
        return pause::park(parent, &[kind(plane.as_ref())], observed, desired);
    }
    let plane = plane.filter(|plane| plane.status.initialized).ok_or_else(|| {
        Halt::waiting(format!("the control plane of Cluster {cluster_name} is not initialized yet"))
    })?;
    let spec = parent.typed_spec()?;
    let faults = admission::pool::faults(parent, &spec);
    if !faults.is_empty() {
        return Err(Halt::Invalid(faults.join("; ")));
    }
    let member = Member { parent, spec, machines, cluster_name, site: Site::of(&plane), plane };
    mark(&member, desired)?;

    let mut report = Report::new(&parent.status.conditions, observed);
    let built = build(&member, observed, desired, &mut report);
    report.write(desired);
    built
}

fn build(
    member: &Member,
    observed: &Observed,
    desired: &mut Desired,
    report: &mut Report,
) -> Result<Complete, Halt> {
    let agent = agent_pool::write(member, observed, desired)?;
    report.set(Step::Pool.condition(), agent.problem.as_ref());
    desired.status(json!({"ready": agent.problem.is_none()}));
    if let Some(live) = &agent.live {
        if let Some(count) = live.status["count"].as_i64() {
            desired.status(json!({"replicas": count}));
        }
        if agent.problem.is_none() {
            follow_autoscaler(member.machines, live, agent.autoscales, desired);
        }
        nodes::publish(member, live, observed, desired, report)?;
    }
    match agent.problem.map(|problem| problem.message).or(agent.held) {
        Some(cause) => Err(Halt::Waiting(cause)),
        None => Ok(desired.complete()),
    }
}

/// Halts until the pool blocks a move. It names its subnet from then on.
fn mark(Member { parent, spec, site, .. }: &Member, desired: &mut Desired) -> Result<(), Halt> {
    let is_marked = parent.annotation(BLOCK_MOVE).is_some();
    if is_marked && given(&spec.subnet_name).is_some() {
        return Ok(());
    }
    let mut patch = aso::annotations(json!({BLOCK_MOVE: "true"}));
    patch["spec"] = json!({"subnetName": spec.subnet(&site.subnet)});
    desired.amend(parent.reference(), patch);
    Err(Halt::waiting("the pool does not block a move yet"))
}

/// These are amendments, since withdrawing `replicas` would resize the pool. `is_asked` is whether
/// the autoscaler is still wanted: if not, the replicas are the user's again, whatever Azure says.
fn follow_autoscaler(machines: &MachinePool, live: &Live, is_asked: bool, desired: &mut Desired) {
    let mark = machines.metadata.annotations.as_ref().and_then(|all| all.get(AUTOSCALED));
    if live.status["enableAutoScaling"] != true {
        if mark.is_some() {
            desired.amend(machines.reference(), aso::annotations(json!({AUTOSCALED: null})));
        }
    } else if is_asked {
        let count = live.status["count"].as_i64().unwrap_or(machines.replicas);
        if mark.is_none() || count != machines.replicas {
            let mut patch = aso::annotations(json!({AUTOSCALED: "true"}));
            patch["spec"] = json!({"replicas": count});
            desired.amend(machines.reference(), patch);
        }
    }
}

/// The Cluster's other System pools that are not being deleted.
pub fn other_system_pools(
    pool: &Pool,
    cluster: &str,
    observed: &Observed,
) -> Result<Vec<Pool>, Halt> {
    let fields = ["/metadata/deletionTimestamp", "/spec/mode", "/status/ready"];
    let mut pools = observed.fields(&fields).list::<Pool>(&members_of(cluster))?;
    pools.retain(|it| it.name() != pool.name() && it.is_system() && !it.is_being_deleted());
    Ok(pools)
}

fn control_plane(cluster: &Cluster, observed: &Observed) -> Result<Option<ControlPlane>, Halt> {
    let more = [
        "/metadata/deletionTimestamp",
        "/spec/enablePreviewFeatures",
        "/spec/version",
        "/status/autoUpgradeVersion",
        "/status/initialized",
    ];
    match &*cluster.control_plane_ref.name {
        "" => Ok(None),
        name => observed.fields(&[&Site::FIELDS[..], &more].concat()).get(name),
    }
}

/// The kind of a pool's ASO object.
fn kind(plane: Option<&ControlPlane>) -> Kind {
    Step::Pool.kind(plane.is_some_and(ControlPlane::previews))
}

/// The control plane's ManagedCluster, with these fields.
fn managed_cluster(
    plane: &ControlPlane,
    fields: &[&str],
    observed: &Observed,
) -> Result<Option<Live>, Halt> {
    let kind = Step::Cluster.kind(plane.previews());
    observed.fields(fields).get_as(kind, &aso::object_name(plane.name()))
}
