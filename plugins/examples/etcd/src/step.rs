//! The one step that takes the members closer to the spec.
//!
//! Invariant: a member is added, removed or restarted only while all the others are healthy. A new
//! one has no vote until it has caught up.

use pintle_sdk::prelude::*;

use crate::api::EtcdCluster;
use crate::etcd::{self, Member, PEER_PORT, Quorum};

/// Returns what is under way, or none if the cluster is as its spec says.
pub fn take(cluster: &EtcdCluster, quorum: &Quorum, desired: &mut Desired) -> Option<String> {
    let Quorum { set, members, leader, term, .. } = quorum;
    let mut tell_leader = |key: String, path: &str, body: Value| {
        desired.effect(&key, etcd::post(&leader.pod_name, path, body));
    };
    let is_surplus = |member: &Member| member.ordinal >= cluster.spec.replicas;
    let is_outdated = |member: &Member| member.pod.is_some_and(|pod| pod.is_outdated);
    // A voter that has lost its data crashes at each start. One that is outdated gets a new Pod first.
    let is_lost = |member: &Member| {
        !member.is_learner
            && !is_outdated(member)
            && member.pod.is_some_and(|pod| pod.keeps_crashing)
    };

    let ailing: Vec<_> = members.iter().filter(|it| it.is_learner || !it.is_healthy).collect();
    let missing =
        (0..cluster.spec.replicas).find(|&it| members.iter().all(|member| member.ordinal != it));
    let next = match (&ailing[..], missing) {
        ([member], _) if is_surplus(member) || is_lost(member) => *member,
        ([member @ Member { id, pod_name, .. }], _) if member.is_learner && member.has_started => {
            tell_leader(format!("promote-{id}"), "/v3/cluster/member/promote", json!({"ID": id}));
            return Some(format!("{pod_name} is catching up"));
        }
        ([member, ..], _) => return Some(format!("{} is not healthy", member.pod_name)),
        ([], Some(ordinal)) => {
            let (pod, url) = (cluster.pod_name(ordinal), cluster.url(ordinal, PEER_PORT));
            let learner = json!({"peerURLs": [url], "isLearner": true});
            tell_leader(format!("add-{pod}"), "/v3/cluster/member/add", learner);
            return Some(format!("{pod} is being added"));
        }
        ([], None) if !set.is_observed => return Some("the StatefulSet has changed".into()),
        // The leader comes last, so the cluster changes its leader only once.
        ([], None) => {
            let due = members.iter().filter(|it| is_surplus(it) || is_outdated(it));
            due.max_by_key(|it| (is_surplus(it), it.id != leader.id, it.ordinal))?
        }
    };

    let Member { id, pod_name, .. } = next;
    let heir = members.iter().find(|it| it.id != *id).filter(|_| *id == leader.id);
    Some(if let Some(heir) = heir {
        let target = json!({"targetID": heir.id});
        tell_leader(format!("hand-over-{term}"), "/v3/maintenance/transfer-leadership", target);
        format!("{pod_name} is handing over to {}", heir.pod_name)
    } else if is_surplus(next) || is_lost(next) {
        tell_leader(format!("remove-{id}"), "/v3/cluster/member/remove", json!({"ID": id}));
        format!("{pod_name} is being removed")
    } else {
        desired.update_pod(next.pod?);
        format!("{pod_name} is being updated")
    })
}
