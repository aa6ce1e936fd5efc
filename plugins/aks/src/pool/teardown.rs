//! Deletion of a pool. It needs no valid spec, and none of the pool's owners.

use pintle_sdk::conditions;
use pintle_sdk::prelude::*;

use super::{agent_pool, control_plane, kind, managed_cluster, other_system_pools};
use crate::api::inputs::{self, CLUSTER, Cluster, MachinePool};
use crate::api::pool::Pool;
use crate::api::{CLUSTER_NAME, ControlPlane, MOVED};
use crate::aso::{self, DETACH, Live, POLICY, Step, object_name};
use crate::pause;
use crate::report::{Problem, Reason, Report};
use crate::resource_id::ResourceId;
use crate::teardown::{remove, resume, set_policy};

pub fn finalize(
    parent: &Pool,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    let machines = MachinePool::owning(&parent.metadata, observed)?;
    let owner = machines.as_ref().and_then(|it| inputs::owner(&it.metadata, CLUSTER));
    let name = owner.or(parent.label(CLUSTER_NAME)).unwrap_or_default();
    let cluster = if name.is_empty() { None } else { Cluster::get(observed, name)? };
    let plane = cluster.as_ref().map(|it| control_plane(it, observed)).transpose()?.flatten();
    let kind = kind(plane.as_ref());
    if cluster.as_ref().unwrap_or(&Cluster::default()).pauses(parent) {
        return pause::park(parent, &[kind], observed, desired);
    }
    if parent.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == "orphan") {
        return Err(Halt::waiting("the garbage collector is orphaning the children"));
    }

    let is_resumed = pause::is_resumed(parent, cluster.as_ref());
    let object = kind.named(object_name(parent.name()));
    // Cluster API deletes the pools first, and Azure never deletes a cluster's last System pool. ASO
    // has made the ManagedCluster a second owner of the object, so that it goes with the cluster.
    if !name.is_empty() && cluster.is_none_or(|cluster| cluster.is_being_deleted) {
        desired.keep(object);
        return Ok(desired.complete());
    }
    let mut report = Report::new(&parent.status.conditions, observed);
    let problem = match observed.get_as::<Live>(kind, &object.name)? {
        Some(live) if parent.controls(&live.metadata) => {
            match is_resumed.then(|| resume(&live, observed, desired)).flatten() {
                Some(problem) => problem,
                None => delete(parent, &live, name, plane.as_ref(), observed, desired)?,
            }
        }
        Some(_) => Reason::Deleted.because("its object is not the pool's to delete"),
        None => {
            if let Some(plane) = &plane {
                claim(parent, &object, name, plane, observed, desired)?;
            }
            Reason::Deleted.because("its object has gone")
        }
    };
    report.set(Step::Pool.condition(), Some(&problem));
    report.write(desired);
    match problem.reason {
        Reason::Deleted => Ok(desired.complete()),
        _ => Err(Halt::Waiting(problem.message)),
    }
}

/// A pool that was made with the cluster, and is deleted before the control plane is initialized, has
/// never had an object by which ASO could delete it. This makes one, and halts.
fn claim(
    parent: &Pool,
    name: &ObjectRef,
    cluster: &str,
    plane: &ControlPlane,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<(), Halt> {
    let place = agent_pool::place(parent, plane);
    let id = ResourceId::of_spec(Step::Pool, &name.name, &place, "", observed)?;
    if conditions::find(&parent.status.conditions, Step::Pool.condition()).is_some()
        || !is_in_azure(parent, plane, observed)?
        || agent_pool::rival(kind(Some(plane)), &name.name, &id, observed)?.is_some()
    {
        return Ok(());
    }
    let mut object = json!({"spec": place});
    aso::mark(&mut object, name, cluster, Some("skip"));
    desired.run(object);
    Err(Halt::waiting(format!("{name} is being made, so that ASO can delete the pool")))
}

fn is_in_azure(parent: &Pool, plane: &ControlPlane, observed: &Observed) -> Result<bool, Halt> {
    let cluster = managed_cluster(plane, &["/status/agentPoolProfiles"], observed)?;
    let pools = cluster.as_ref().and_then(|it| it.status["agentPoolProfiles"].as_array());
    Ok(plane.metadata.deletion_timestamp.is_none()
        && pools.into_iter().flatten().any(|pool| pool["name"] == parent.azure_name()))
}

fn delete(
    parent: &Pool,
    live: &Live,
    cluster: &str,
    plane: Option<&ControlPlane>,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Problem, Halt> {
    if !live.is_being_deleted() {
        let id = ResourceId::of(Step::Pool, live, observed)?;
        let is_shared = agent_pool::rival(kind(plane), live.name(), &id, observed)?.is_some();
        if is_shared && live.deletes() {
            return Ok(set_policy(live, DETACH, observed, desired));
        }
        if !is_shared && is_last_system_pool(parent, cluster, plane, observed)? {
            let need = "AKS needs a System pool, so this one stays until another is ready";
            desired.warning("LastSystemPool", need);
            return Ok(Reason::DeletionFailed.because(need));
        }
        let is_untaken = live.annotation(POLICY) == Some("skip") && !pause::is_parked(live);
        if let Some(plane) = plane.filter(|_| is_untaken && !is_shared)
            && is_in_azure(parent, plane, observed)?
        {
            // ASO deletes nothing for an object that it has not seen.
            return Ok(match live.ready() {
                Some(_) => set_policy(live, "manage", observed, desired),
                None => Reason::Deleting.because(format!("ASO is reading {}", live.reference())),
            });
        }
    }
    desired.status(json!({"ready": false}));
    Ok(remove(live, observed, desired))
}

fn is_last_system_pool(
    parent: &Pool,
    cluster: &str,
    plane: Option<&ControlPlane>,
    observed: &Observed,
) -> Result<bool, Halt> {
    let Some(plane) = plane.filter(|plane| plane.metadata.deletion_timestamp.is_none()) else {
        return Ok(false);
    };
    Ok(parent.is_system()
        && parent.annotation(MOVED).is_none()
        && managed_cluster(plane, &["/metadata/name"], observed)?.is_some()
        && !other_system_pools(parent, cluster, observed)?.iter().any(|pool| pool.status.ready))
}
