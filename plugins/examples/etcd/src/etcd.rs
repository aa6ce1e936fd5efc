//! What etcd says of itself, through its HTTP API.

use std::time::Duration;

use pintle_sdk::prelude::*;
use pintle_sdk::request::Request;
use pintle_sdk::stateful::{Set, SetPod};

use crate::api::EtcdCluster;

pub const CLIENT_PORT: i32 = 2379;
pub const PEER_PORT: i32 = 2380;
const STATUS: &str = "/v3/maintenance/status";
const MEMBERS: &str = "/v3/cluster/member/list";
/// etcd takes a POST for these, though they change nothing.
pub const READS: [&str; 2] = [STATUS, MEMBERS];
const EVERY: Duration = Duration::from_secs(5);

/// The cluster, as its leader sees it.
pub struct Quorum<'a> {
    pub set: &'a Set,
    /// By their ordinals.
    pub members: Vec<Member<'a>>,
    pub leader: Member<'a>,
    pub term: u64,
    pub version: String,
    pub db_size: f64,
}

#[derive(Clone)]
pub struct Member<'a> {
    pub id: String,
    /// Its directory on the volume has this name too, so no member starts on another's data.
    pub name: String,
    pub ordinal: u32,
    pub pod_name: String,
    pub pod: Option<&'a SetPod>,
    pub is_learner: bool,
    /// Its Pod is ready, and it follows the leader.
    pub is_healthy: bool,
    pub has_started: bool,
}

/// etcd writes its 64-bit numbers as text, and leaves out what is zero or false.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    header: Value,
    leader: String,
    raft_term: String,
    version: String,
    db_size: String,
}

#[derive(Deserialize)]
struct List {
    members: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "ID")]
    id: String,
    /// None until the member has started.
    name: Option<String>,
    #[serde(rename = "peerURLs")]
    peer_urls: Vec<String>,
    #[serde(default, rename = "isLearner")]
    is_learner: bool,
}

pub fn post(pod: &str, path: &str, body: Value) -> Request {
    Request::post(format!("http://{pod}:{CLIENT_PORT}{path}"), &body).via_pod(pod)
}

impl<'a> Quorum<'a> {
    /// None while no member is known to lead. It waits until each Pod has answered or failed.
    pub fn find(
        cluster: &EtcdCluster,
        set: Option<&'a Set>,
        observed: &Observed,
    ) -> Result<Option<Self>, Halt> {
        let Some(set) = set else { return Ok(None) };
        // All are asked before any is waited for, so that the host asks them side by side.
        let ask = |pod: &SetPod, path| observed.fetch(&post(&pod.name, path, json!({})), EVERY);
        let replies: Vec<_> = set.pods.iter().map(|pod| (pod, ask(pod, STATUS))).collect();
        let mut statuses = Vec::new();
        for (pod, reply) in replies {
            statuses.extend(reply.json::<Status>()?.ok().map(|status| (pod, status)));
        }
        let term = |status: &Status| status.raft_term.parse().unwrap_or(0);
        let leaders = statuses.iter().filter(|(_, it)| it.header["member_id"] == it.leader);
        let Some((pod, status)) = leaders.max_by_key(|(_, it)| term(it)) else { return Ok(None) };
        let Ok(list) = ask(pod, MEMBERS).json::<List>()? else { return Ok(None) };

        let mut members = Vec::new();
        for Listed { id, name, peer_urls, is_learner } in list.members {
            let ordinal = (0..9).find(|&it| peer_urls == [cluster.url(it, PEER_PORT)]);
            let stranger = || {
                Halt::invalid(format!(
                    "the member at {peer_urls:?} is no Pod's; remove it with etcdctl"
                ))
            };
            let ordinal = ordinal.ok_or_else(stranger)?;
            let (pod_name, pod) =
                (cluster.pod_name(ordinal), set.pods.iter().find(|it| it.ordinal == ordinal));
            let follows = statuses
                .iter()
                .any(|(_, it)| it.header["member_id"] == id && it.leader == status.leader);
            let (is_healthy, has_started) =
                (follows && pod.is_some_and(|it| it.is_ready), name.is_some());
            let name = name.unwrap_or_else(|| format!("{pod_name}-{id}"));
            members.push(Member {
                id,
                name,
                ordinal,
                pod_name,
                pod,
                is_learner,
                is_healthy,
                has_started,
            });
        }
        members.sort_by_key(|member| member.ordinal);
        let Some(leader) = members.iter().find(|it| it.id == status.leader).cloned() else {
            return Ok(None);
        };
        let (version, db_size) = (status.version.clone(), status.db_size.parse().unwrap_or(0.0));
        Ok(Some(Self { set, members, leader, term: term(status), version, db_size }))
    }
}
