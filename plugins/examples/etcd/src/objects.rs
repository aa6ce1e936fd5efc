//! The Kubernetes objects of a cluster.

use pintle_sdk::build::*;
use pintle_sdk::k8s::api::apps::v1::StatefulSet;
use pintle_sdk::k8s::api::batch::v1::Job;
use pintle_sdk::k8s::api::core::v1::{ConfigMap, PodSecurityContext};
use pintle_sdk::prelude::*;
use pintle_sdk::stateful::disruption_budget;

use crate::api::EtcdCluster;
use crate::etcd::{CLIENT_PORT, PEER_PORT, Quorum};

pub fn ask_for(
    cluster: &EtcdCluster,
    quorum: Option<&Quorum>,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<(), Halt> {
    let files = match (quorum, observed.get::<ConfigMap>(cluster.name())?) {
        (Some(Quorum { members, .. }), _) => config_files(
            cluster,
            "existing",
            members.iter().map(|it| (it.ordinal, it.name.clone())).collect(),
        ),
        // Not to know the members is no reason to change them.
        (None, Some(live)) => live.data.unwrap_or_default(),
        (None, None) if cluster.status.as_ref().is_some_and(|it| !it.members.is_empty()) => {
            let fix = "restore it, or clear status.members to start a new cluster";
            return Err(Halt::waiting(format!(
                "there is no leader, and no ConfigMap that lists the members; {fix}"
            )));
        }
        (None, None) => config_files(
            cluster,
            "new",
            (0..cluster.spec.replicas).map(|it| (it, cluster.pod_name(it))).collect(),
        ),
    };
    let last = (0..9).rfind(|&ordinal| files.contains_key(&cluster.pod_name(ordinal)));

    let own = meta(cluster.name()).selected_by([("etcd.example.com/cluster", cluster.name())]);
    desired.child(own.clone().config_map(files));
    desired.child(service(own.clone()).port("client", CLIENT_PORT, "client").build());
    // Members must find each other before any of them is ready.
    let peers =
        service(own.clone().named(cluster.peers())).headless().port("peer", PEER_PORT, "peer");
    desired.child(peers.with(|it| it.publish_not_ready_addresses = Some(true)).build());
    desired.child(disruption_budget(own.clone()));
    desired.next_wave();
    desired.stateful_child(&members(cluster, own, last.map_or(0, |last| last as i32 + 1))?);
    Ok(())
}

/// A file for each member, under the name of its Pod. `members` are ordinals and names.
fn config_files(cluster: &EtcdCluster, state: &str, members: Vec<(u32, String)>) -> StringMap {
    let peers: Vec<_> = members
        .iter()
        .map(|(it, name)| format!("{name}={}", cluster.url(*it, PEER_PORT)))
        .collect();
    string_map(members.iter().map(|(ordinal, name)| {
        let file = json!({
            "name": name,
            "data-dir": format!("/data/{name}"),
            "initial-cluster": peers.join(","),
            "initial-cluster-state": state,
            "listen-peer-urls": format!("http://0.0.0.0:{PEER_PORT}"),
            "listen-client-urls": format!("http://0.0.0.0:{CLIENT_PORT}"),
            "initial-advertise-peer-urls": cluster.url(*ordinal, PEER_PORT),
            "advertise-client-urls": cluster.url(*ordinal, CLIENT_PORT),
            "enable-grpc-gateway": true,
        });
        (cluster.pod_name(*ordinal), format!("{file:#}"))
    }))
}

fn members(cluster: &EtcdCluster, own: Meta, replicas: i32) -> Result<StatefulSet, BuildError> {
    let storage = &cluster.spec.storage;
    let etcd = container("etcd", &cluster.spec.image)
        .command(["etcd", "--config-file=/etc/etcd/$(POD_NAME)"])
        .env_from("POD_NAME", field_ref("metadata.name"))
        .port("client", CLIENT_PORT)
        .port("peer", PEER_PORT)
        .readiness(http_get("client", "/health").period(2).timeout(2))
        .mount("/etc/etcd", config_map(cluster.name()).named("config"))
        .mount("/data", existing("data"));
    stateful_set(own)
        .replicas(replicas)
        .service_name(cluster.peers())
        .parallel()
        .updated_on_delete()
        .claim_template(meta("data").volume_claim(&storage.size, storage.class_name.as_deref()))
        .security_context(&unprivileged())
        .container(etcd)
        .build()
}

pub fn backup(cluster: &EtcdCluster, volume: &str) -> Result<Job, BuildError> {
    let (name, uid) = (cluster.name(), cluster.metadata.uid.as_deref().unwrap_or_default());
    let etcdctl = container("backup", &cluster.spec.image)
        .command(["etcdctl", "snapshot", "save", &format!("/backup/{name}-{uid}.db")])
        .env("ETCDCTL_ENDPOINTS", format!("http://{name}:{CLIENT_PORT}"))
        .mount("/backup", claim(volume));
    job(meta(format!("{name}-backup"))).security_context(&unprivileged()).container(etcdctl).build()
}

fn unprivileged() -> PodSecurityContext {
    let (run_as_user, fs_group) = (Some(10001), Some(10001));
    PodSecurityContext { run_as_user, fs_group, ..PodSecurityContext::default() }
}
