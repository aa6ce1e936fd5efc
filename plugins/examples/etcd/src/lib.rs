//! Runs an etcd cluster for each EtcdCluster. docs/stateful.md walks through it.
//!
//! Each call asks etcd who its members are, lays out the objects for just those members, and then
//! takes at most one step towards the spec. So it keeps no state, and can be stopped at any point.

mod api;
mod etcd;
mod objects;
mod step;

use pintle_sdk::k8s::api::apps::v1::StatefulSet;
use pintle_sdk::k8s::api::batch::v1::Job;
use pintle_sdk::k8s::api::core::v1::{ConfigMap, Pod, Service};
use pintle_sdk::k8s::api::policy::v1::PodDisruptionBudget;
use pintle_sdk::prelude::*;
use pintle_sdk::request::Requests;
use pintle_sdk::{Gauge, stateful};

use crate::api::EtcdCluster;
use crate::etcd::Quorum;

pintle_sdk::export!(plugin);

const HAS_LEADER: Gauge = Gauge::new("has_leader", "1 while the cluster has a leader");
const HEALTHY: Gauge =
    Gauge::new("member_healthy", "1 for a member that follows the leader").labels(&["pod"]);
const DB_SIZE: Gauge = Gauge::new("db_size_bytes", "The size of the leader's database");

pub fn plugin() -> Plugin {
    let controller = Controller::new("cluster", reconcile)
        .finalizer("etcd.example.com/backup", finalize)
        .status_despite_refusals()
        .reports_readiness();
    Plugin::new("etcd", env!("CARGO_PKG_VERSION"))
        .crd(api::definition)
        .conversion(api::conversion())
        .controller(controller)
        .access(stateful::access())
        .access([
            Access::to::<ConfigMap>().own(),
            Access::to::<Service>().own(),
            Access::to::<PodDisruptionBudget>().own(),
            Access::to::<Pod>().evict(),
            Access::to::<Job>().run(),
        ])
        .requests([Requests::to_pods().read_paths(&etcd::READS).effects()])
        .gauges([HAS_LEADER, HEALTHY, DB_SIZE])
}

fn reconcile(
    cluster: &EtcdCluster,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    cluster.check()?;
    let set = observed.stateful_set(cluster.name())?;
    let quorum = Quorum::find(cluster, set.as_ref(), observed)?;
    objects::ask_for(cluster, quorum.as_ref(), observed, desired)?;

    // No member is touched unless the objects above are in place.
    desired.next_wave();
    set.iter().for_each(|set| desired.replace_stuck_pods(set));
    desired.gauge(HAS_LEADER, &[], quorum.is_some().into());
    match quorum {
        Some(quorum) => {
            report(&quorum, desired);
            if let Some(doing) = step::take(cluster, &quorum, desired) {
                desired.unhealthy(doing);
            }
        }
        None => {
            desired.status(json!({"leader": null}));
            desired.unhealthy("no member is the leader");
        }
    }
    Ok(desired.complete())
}

fn report(quorum: &Quorum, desired: &mut Desired) {
    for member in &quorum.members {
        desired.gauge(HEALTHY, &[&member.pod_name], member.is_healthy.into());
    }
    desired.gauge(DB_SIZE, &[], quorum.db_size);
    let members: Vec<_> = quorum.members.iter().map(|it| &it.name).collect();
    desired.status(
        json!({"members": members, "leader": quorum.leader.pod_name, "version": quorum.version}),
    );
}

fn finalize(
    cluster: &EtcdCluster,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    match &cluster.spec.backup_claim {
        None => {}
        Some(claim) if observed.exists(StatefulSet::KIND, cluster.name()) => {
            desired.run_job(&objects::backup(cluster, claim)?, observed)?
        }
        // A deletion in the foreground takes the members first.
        Some(_) => desired.warning("NoBackup", "no member is left to back up; their claims stay"),
    }
    Ok(desired.complete())
}
