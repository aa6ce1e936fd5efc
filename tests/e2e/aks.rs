//! AKS clusters from creation to deletion, with no manager of Cluster API's Azure provider.
//!
//! Cluster API's controllers, webhooks and CRDs are real, and so are the schemas of Azure Service
//! Operator. A second API server is the new cluster. The tests play that operator and Azure.

mod azure;
mod management;

use azure::Azure;
use pintle_tests::*;
use std::time::Duration;

const POOL: &str = "AzureManagedMachinePool";

/// Lets the host remember through a kill that its revision is proven, as the chart does.
const RECORDS: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: records}
rules: [{apiGroups: [''], resources: [configmaps], verbs: ['*']}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: records}
roleRef: {kind: Role, name: records}
subjects: [{kind: ServiceAccount, name: host}]";

struct Story {
    host: Host,
    azure: Azure,
    api: Api,
    /// With some, the host is killed whenever it has made a further write, and this counts those.
    kills: Option<(usize, usize)>,
    cluster_api: Process,
    management: ControlPlane,
}

impl Story {
    /// The host has the rights that `pintle rbac` gives, unless it is to serve admission too.
    fn start(admission: bool) -> Self {
        let management = ControlPlane::start();
        let cluster_api = management::set_up(&management);
        let (api, home) = (management.namespace("aks"), management.namespace("host"));
        let mut host = management
            .host()
            .plugin("aks")
            .spec("aks", &json!({"remote": {"allow": ["127.0.0.1"]}}));
        host = host.args(["--leader-elect=false"]).env("POD_NAMESPACE", home.namespace());
        if admission {
            let address = format!("127.0.0.1:{}", free_port());
            host = host.args([
                format!("--webhook-listen={address}"),
                format!("--webhook-url=https://{address}"),
            ]);
        } else {
            let account = format!("--service-account={}:host", home.namespace());
            api.apply_yaml(&output(pintle().arg("rbac").arg(plugin("aks")).arg(account)));
            home.apply_yaml(RECORDS);
            host = host.user(management.service_account(home.namespace(), "host"));
        }
        let (host, azure) = (host.start(), Azure::new(&api));
        Self { host, azure, api, kills: None, cluster_api, management }
    }

    #[track_caller]
    fn until(&mut self, what: &str, check: impl Fn(&Self) -> bool) {
        let reached = poll(PATIENCE, || {
            self.azure.tend();
            if let Some((kills, seen)) = &mut self.kills {
                let writes = self.host.writes().len();
                if std::mem::replace(seen, writes) < writes {
                    *kills += 1;
                    self.host.restart();
                }
            }
            check(self).then_some(())
        });
        if reached.is_none() {
            for object in ["AzureManagedControlPlane", "MachinePool", POOL]
                .map(|it| self.api.list(it))
                .concat()
            {
                println!("{} {}: {}", object["kind"], object["metadata"]["name"], object["status"]);
            }
            panic!(
                "timed out waiting until {what}; Cluster API says:\n{}",
                self.cluster_api.tail(20)
            );
        }
    }

    /// The MachinePool of the pool that has this name in Azure.
    fn machine_pool(&self, name: &str) -> Option<Value> {
        let pool = self.api.list(POOL).into_iter().find(|it| it["spec"]["name"] == name)?;
        let mut owners = items(&pool["metadata"]["ownerReferences"]);
        self.api.find("MachinePool", text(&owners.find(|it| it["kind"] == "MachinePool")?["name"]))
    }

    /// Waits until Azure runs exactly these pools, and Cluster API has found each of their Nodes.
    #[track_caller]
    fn until_running(&mut self, version: &str, pools: &[(&str, u64)]) {
        self.until(&format!("{pools:?} run {version}"), |story| {
            let runs = |(name, count): &(&str, u64)| {
                let machines = story.machine_pool(name).unwrap_or_default();
                story.azure.pool(name) == Some((version, *count))
                    && machines["spec"]["replicas"] == *count
                    && machines["status"]["readyReplicas"] == *count
                    && items(&machines["status"]["nodeRefs"]).count() as u64 == *count
            };
            story.azure.pool_count() == pools.len() && pools.iter().all(runs)
        });
    }

    #[track_caller]
    fn delete_cluster(&mut self, name: &str) {
        self.api.delete("Cluster", name);
        self.until("all has gone", |story| {
            let kinds = ["Cluster", "AzureManagedControlPlane", POOL].into_iter();
            kinds.chain(azure::KINDS).all(|kind| story.api.list(kind).is_empty())
        });
        assert_eq!(self.azure.resources(), [""; 0], "these stay in Azure");
    }
}

#[test]
fn a_cluster_with_two_pools_lives_and_goes_though_the_host_is_killed_after_its_writes() {
    let mut story = Story::start(false);
    let api = story.api.clone();
    story.kills = Some((0, 0));
    api.apply_yaml(include_str!("aks/cluster.yaml"));
    story.until_running("1.33.2", &[("system", 1), ("workers", 2)]);
    story.until("the control plane is ready", |story| {
        story.api.get("AzureManagedControlPlane", "harbour")["status"]["ready"] == true
    });
    story.azure.workload().api().within("kube-public").get("ConfigMap", "cluster-info");

    api.patch("MachinePool", "workers", &json!({"spec": {"replicas": 4}}));
    story.until_running("1.33.2", &[("system", 1), ("workers", 4)]);

    // The pools are asked first, and Azure would refuse them.
    let version = json!({"spec": {"version": "v1.34.1"}});
    for pool in ["system", "workers"] {
        api.patch("MachinePool", pool, &json!({"spec": {"template": version}}));
    }
    story.until("a pool waits", |story| {
        story.api.events("workers").iter().any(|event| event["reason"] == "UpgradeWaits")
    });
    api.patch("AzureManagedControlPlane", "harbour", &version);
    story.until_running("1.34.1", &[("system", 1), ("workers", 4)]);
    assert_eq!(story.azure.nodes_deleted_by_others(), 0);

    // The cluster goes away. Its pool still scales, and no Node leaves the lists.
    let listed = |kind| api.get(kind, "workers")["spec"]["providerIDList"].take();
    let nodes = listed(POOL);
    assert_eq!(items(&nodes).count(), 4);
    story.azure.lose_workload();
    api.patch("MachinePool", "workers", &json!({"spec": {"replicas": 3}}));
    story.until("the pool has scaled, and says that it cannot list its Nodes", |story| {
        let status = story.api.get(POOL, "workers")["status"].take();
        let is_cut_off = |it: &Value| it["type"] == "NodesListed" && it["status"] == "False";
        status["replicas"] == 3 && items(&status["conditions"]).any(is_cut_off)
    });
    consistently("the lists are whole", Duration::from_secs(2), || {
        listed(POOL) == nodes && listed("MachinePool") == nodes
    });

    story.delete_cluster("harbour");
    let (kills, _) = story.kills.unwrap();
    assert!(kills >= 15, "the host was killed only {kills} times");
    println!("the host was killed {kills} times");
}

#[test]
fn a_cluster_class_makes_a_cluster_whose_pools_autoscale_upgrade_pause_and_go() {
    let mut story = Story::start(true);
    let api = story.api.clone();
    let objects = management::documents(include_bytes!("aks/class.yaml"));
    let workers = objects.iter().find(|it| it["metadata"]["name"] == "workers").unwrap();
    eventually("admission gives a template its default", || {
        api.dry_run(workers).is_ok_and(|it| it["spec"]["template"]["spec"]["name"] == "workers")
    });
    let (cluster, class) = objects.split_last().unwrap();
    class.iter().for_each(|object| _ = api.apply(object));
    api.wait("ClusterClass", "standard", |class| {
        items(&class["status"]["conditions"])
            .any(|it| it["type"] == "VariablesReady" && it["status"] == "True")
    });
    api.apply(cluster);
    story.until_running("1.33.2", &[("system", 1), ("workers", 2)]);

    story.azure.autoscale("workers", 3);
    story.until_running("1.33.2", &[("system", 1), ("workers", 3)]);

    api.patch("Cluster", "harbour", &json!({"spec": {"topology": {"version": "v1.34.1"}}}));
    story.until_running("1.34.1", &[("system", 1), ("workers", 3)]);

    // What `clusterctl move` waits for, and then relies on.
    api.patch("Cluster", "harbour", &json!({"spec": {"paused": true}}));
    story.until("nothing blocks a move", |story| {
        let parents = ["AzureManagedControlPlane", POOL].map(|kind| story.api.list(kind)).concat();
        let block = "clusterctl.cluster.x-k8s.io/block-move";
        parents.iter().all(|it| it["metadata"]["annotations"][block].is_null())
    });
    for object in azure::KINDS.map(|kind| api.list(kind)).concat() {
        assert_eq!(object["metadata"]["annotations"][azure::POLICY], "skip", "{object}");
    }
    api.patch("Cluster", "harbour", &json!({"spec": {"paused": false}}));
    story.until("all is managed again", |story| {
        let objects = azure::KINDS.map(|kind| story.api.list(kind)).concat();
        objects.iter().all(|it| it["metadata"]["annotations"][azure::POLICY] == "manage")
    });
    story.until_running("1.34.1", &[("system", 1), ("workers", 3)]);
    assert_eq!(story.azure.nodes_deleted_by_others(), 0);
    story.host.assert_silent();

    let path = "/spec/topology/workers/machinePools/1";
    api.patch("Cluster", "harbour", &json!([{"op": "remove", "path": path}]));
    story.until_running("1.34.1", &[("system", 1)]);
    story.delete_cluster("harbour");
    let refused = story.management.requests(story.host.user());
    let refused: Vec<_> = refused.iter().filter(|it| matches!(it.code, 400 | 403 | 422)).collect();
    assert!(refused.is_empty(), "{refused:#?}");
}
