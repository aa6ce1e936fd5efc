//! Faults of the whole cluster. Each strikes while the proxy holds one of the host's writes.

use super::chapter::Chapter;
use super::stage::{HOME, Stage};
use crate::proxy::Upset;
use crate::{Random, yaml};
use pintle_tests::*;
use rand::RngExt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Upheaval {
    ApiServerRestart,
    EtcdRestart,
    /// Every watch stays open and falls silent for ever.
    DeadWatches,
    DeadApiService,
    /// For a while, the host may do nothing with some of its kinds.
    RevokedRight,
    /// The leader stops in mid-write. It, and that write, go on after a standby has done the work.
    FrozenLeader,
}

use Upheaval::*;

const API_SERVICE: &str = "v1.dead.test.example";

/// An upheaval under way.
pub struct Aftermath {
    upheaval: Upheaval,
    leader: Option<Host>,
}

impl Upheaval {
    pub const ALL: [Self; 6] =
        [ApiServerRestart, EtcdRestart, DeadWatches, DeadApiService, RevokedRight, FrozenLeader];

    pub fn suits(self, chapter: Chapter) -> bool {
        use Chapter::*;
        match (self, chapter) {
            (_, Restart) => false,
            (FrozenLeader, _) => matches!(chapter, Create | Update | Delete),
            // A server that is starting lists no custom kinds yet, so Kubernetes can finish deleting a
            // namespace that still has such objects. Nobody may write to those any more.
            (ApiServerRestart, DeleteNamespaces) => false,
            // A refused write rightly rolls the new revision back.
            (RevokedRight, Swap) => false,
            // It keeps Kubernetes itself from removing a namespace.
            (DeadApiService, DeleteNamespaces) => false,
            _ => true,
        }
    }

    pub fn prepare(self, stage: &mut Stage) -> Aftermath {
        let leader = (self == FrozenLeader).then(|| {
            stage.stop_host();
            let api = stage.cluster.api().within(HOME);
            api.request("DELETE", &api.path("Lease", "").unwrap(), None).unwrap();
            let start =
                |name| stage.builder().args(["--leader-elect"]).env("POD_NAME", name).start();
            let leader = start("leader");
            eventually("the first host leads", || !api.list("Lease").is_empty());
            *stage.host() = Some(start("standby"));
            leader
        });
        if self == DeadApiService {
            // No such Service exists, so the API server has nothing to call.
            stage.cluster.api().apply(&yaml(&format!(
                "apiVersion: apiregistration.k8s.io/v1\nkind: APIService\nmetadata: {{name: {API_SERVICE}}}\n\
                 spec: {{group: dead.test.example, version: v1, groupPriorityMinimum: 100, \
                 versionPriority: 1, service: {{namespace: {HOME}, name: absent}}}}"
            )));
        }
        Aftermath { upheaval: self, leader }
    }
}

impl Aftermath {
    pub fn strike(&self, stage: &mut Stage, random: &mut Random) {
        // A chapter may end with fewer writes than the hold waits for.
        poll(Duration::from_secs(20), || stage.proxy.is_holding().then_some(()));
        match self.upheaval {
            ApiServerRestart => stage.cluster.restart_apiserver(),
            EtcdRestart => stage.cluster.restart_etcd(),
            DeadWatches => stage.proxy.upset_all_watches(Upset::Stall(Duration::from_secs(3600))),
            DeadApiService => stage.host().as_mut().unwrap().restart(),
            RevokedRight => {
                let mut resources: Vec<_> = stage.proxy.state().resources.iter().cloned().collect();
                resources.retain(|resource| !resource.is_empty() && random.random_bool(0.7));
                stage.allow(&resources);
                // Rights are checked only when a watch begins.
                stage.proxy.upset_all_watches(Upset::Expire);
                stage.proxy.release();
                std::thread::sleep(Duration::from_millis(1500));
                stage.allow(&["*".into()]);
            }
            FrozenLeader => return self.leader.as_ref().unwrap().freeze(),
        }
        stage.proxy.release();
    }

    /// For when the chapter has reached its end state.
    pub fn end(self, stage: &mut Stage) {
        if self.upheaval == DeadApiService {
            stage.cluster.api().delete("APIService", API_SERVICE);
        }
        let Some(leader) = self.leader else { return };
        let api = stage.cluster.api().within(HOME);
        let holder = || text(&api.list("Lease")[0]["spec"]["holderIdentity"]).to_owned();
        eventually("the standby leads", || holder().starts_with("standby"));
        stage.proxy.release();
        leader.thaw();
        consistently("the standby leads", Duration::from_secs(5), || {
            holder().starts_with("standby")
        });
        stage.retire(leader);
        stage.stop_host();
        stage.start_host();
    }
}
