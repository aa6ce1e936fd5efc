//! Leader election, with two processes.
//!
//! A host that must not lose its Lease holds it for an hour, so no test depends on speed.

use pintle_tests::*;
use std::time::{Duration, Instant};

const HOUR: u64 = 3600;
const BRIEF: u64 = 3;

#[test]
fn a_leader_that_is_stopped_hands_over_to_a_warm_standby() {
    // The standby installs the Plugin CRD, which other tests do not expect.
    let cluster = ControlPlane::start();
    let site = Site::on(&cluster, "handover");
    let leader = site.host("first", HOUR).start();
    site.reconciles("before");
    let health = format!("127.0.0.1:{}", free_port());
    let standby = site.host("second", HOUR).args(["--install-crds", "--health-listen", &health]);
    let standby = standby.start();
    eventually("the standby is ready", || {
        matches!(http_get(&format!("http://{health}/readyz")), Some((200, _)))
    });
    site.reconciles("beside");
    standby.settle();
    assert_eq!(standby.all_writes().len(), 0);
    let lists = || {
        let requests = standby.requests();
        requests.iter().filter(|it| it.verb == "list" && it.resource == "puppets").count()
    };
    assert_eq!(lists(), 1);

    assert!(leader.terminate().success());
    site.wait_for_leader("second");
    site.reconciles("after");
    let mut written: Vec<_> = standby.settle().into_iter().map(|write| write.name).collect();
    written.retain(|name| name != "plugins.pintle.dev");
    assert_eq!(written, ["after"]);
    assert_eq!(lists(), 1);
}

#[test]
fn the_standby_takes_over_from_a_leader_that_is_killed() {
    let site = Site::new("killed");
    let leader = site.host("first", BRIEF).start();
    site.reconciles("before");
    let standby = site.host("second", HOUR).start();
    standby.wait_for_log("standing by");
    leader.kill();
    site.reconciles("after");
    assert_eq!(site.wait_for_leader("second")["spec"]["leaseTransitions"], 1);
}

#[test]
fn a_leader_that_thaws_after_its_time_writes_nothing() {
    let site = Site::new("frozen");
    let first = site.host("first", BRIEF).start();
    site.reconciles("before");
    let writes = first.settle().len();
    first.freeze();
    let frozen = Instant::now();
    let second = site.host("second", HOUR).start();
    site.wait_for_leader("second");
    assert!(frozen.elapsed() >= Duration::from_secs(BRIEF), "the Lease was taken too soon");

    // Only the former leader can now see this work, and it does so before it hears of the Lease.
    second.freeze();
    site.add("after");
    first.thaw();
    first.wait_for_log("no longer leading");
    first.assert_no_writes_since(writes);

    second.thaw();
    site.api.wait("ConfigMap", "after", |_| true);
    assert!(second.terminate().success());
    site.reconciles("again");
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_until_it_can() {
    let site = Site::new("renewal");
    let (api, namespace) = (&site.api, site.api.namespace());
    let mut rbac = pintle();
    rbac.arg("rbac").arg(plugin("puppet")).args(["--namespace", namespace, "--name", namespace]);
    api.apply_yaml(&output(rbac.args(["--service-account", &format!("{namespace}:host")])));
    let allow = |verbs: &str| {
        api.apply_yaml(&format!(
            "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{name: leases}}
rules: [{{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [{verbs}]}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: leases}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: leases}}
subjects: [{{kind: ServiceAccount, name: host}}]"
        ))
    };
    allow("get, create, update");
    let user = ControlPlane::shared().service_account(namespace, "host");
    let host = site.host("first", BRIEF).user(user).start();
    site.reconciles("before");
    let writes = host.settle().len();

    allow("get");
    host.wait_for_log(r#"cannot update resource "leases""#);
    // Whenever the last renewal was, the Lease has run out after this.
    std::thread::sleep(Duration::from_secs(BRIEF));
    site.add("after");
    host.assert_no_writes_since(writes);
    allow("get, create, update");
    api.wait("ConfigMap", "after", |_| true);
}

#[test]
fn each_share_has_its_own_lease_and_watches_only_its_namespace() {
    let sites = [Site::new("share"), Site::new("share")];
    let home = sites[0].api.namespace();
    let hosts = sites.each_ref().map(|site| {
        let host = ControlPlane::shared().host().plugin("puppet").args(["--leader-elect"]);
        let host = host.env("POD_NAMESPACE", home).env("OPERATOR_NAME", "team");
        host.env("WATCH_NAMESPACE", site.api.namespace()).start()
    });
    for (site, host) in sites.iter().zip(&hosts) {
        site.reconciles("a");
        let read = |it: &&Request| ["puppets", "configmaps", "secrets"].contains(&&*it.resource);
        for request in host
            .requests()
            .iter()
            .filter(read)
            .filter(|it| it.verb != "get" && !it.is_bookkeeping())
        {
            assert_eq!(request.namespace, site.api.namespace(), "{request}");
        }
    }
    let leases = sites[0].api.list("Lease");
    assert_eq!(leases.len(), 2);
    assert!(leases.iter().all(|lease| text(&lease["metadata"]["name"]).starts_with("team-")));
}

#[test]
fn outside_a_cluster_there_is_no_election() {
    let site = Site::new("alone");
    let host = ControlPlane::shared().host().plugin("puppet").namespace(site.api.namespace());
    let host = host.start();
    site.reconciles("a");
    assert!(host.requests().iter().all(|request| request.resource != "leases"));
}

/// A namespace that holds both the parents and the Lease.
struct Site<'a> {
    cluster: &'a ControlPlane,
    api: Api,
}

impl<'a> Site<'a> {
    fn new(name: &str) -> Self {
        Self::on(ControlPlane::shared(), name)
    }

    fn on(cluster: &'a ControlPlane, name: &str) -> Self {
        cluster.install_crds("puppet");
        Self { cluster, api: cluster.namespace(name) }
    }

    fn host(&self, pod: &str, seconds: u64) -> HostBuilder<'a> {
        let namespace = self.api.namespace();
        let host = self.cluster.host().plugin("puppet").namespace(namespace);
        host.args(["--leader-elect", "--lease-name=lease", &format!("--lease-duration={seconds}")])
            .env("POD_NAMESPACE", namespace)
            .env("POD_NAME", pod)
    }

    /// Adds a parent that wants a ConfigMap of its own name.
    fn add(&self, name: &str) {
        let child = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
        self.api.apply(&json!({
            "apiVersion": "test.example/v1",
            "kind": "Puppet",
            "metadata": {"name": name},
            "spec": {"steps": [{"child": child}]},
        }));
    }

    #[track_caller]
    fn reconciles(&self, name: &str) {
        self.add(name);
        self.api.wait("ConfigMap", name, |_| true);
    }

    #[track_caller]
    fn wait_for_leader(&self, pod: &str) -> Value {
        self.api.wait("Lease", "lease", |it| text(&it["spec"]["holderIdentity"]).starts_with(pod))
    }
}
