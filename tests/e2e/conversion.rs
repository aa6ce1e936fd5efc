//! A CRD gains a version: the host converts between the two, and moves what is stored to the new one.

use pintle_tests::*;

const CRD: &str = "etcdclusters.etcd.example.com";

/// A host with the etcd example as it would have been before `v1`, and two parents.
struct Stage {
    cluster: ControlPlane,
    host: Host,
}

impl Stage {
    fn new() -> Self {
        let listen = format!("127.0.0.1:{}", free_port());
        Self::with(&["--webhook-listen", &listen, "--webhook-url", &format!("https://{listen}")])
    }

    fn with(flags: &[&str]) -> Self {
        let cluster = ControlPlane::start_with(&["--storage-media-type=application/json"]);
        let api = cluster.api();
        api.apply(&pintle_manager::rollout::crd());
        let host = cluster.host().file("etcd.wasm", &earlier()).env("POD_NAMESPACE", "default");
        let host = host.args(["--install-crds"]).args(flags).start();
        // Only a migration writes to one that is paused.
        let mut paused = old("b");
        paused["metadata"]["annotations"]["pintle.dev/paused"] = "true".into();
        api.apply(&paused);
        api.apply(&old("a"));
        api.wait("ConfigMap", "etcd", |_| true);
        Self { cluster, host }
    }

    /// Approves the upgrade to the real example, as its access is wider.
    fn upgrade(&self, mut rollout: Value) {
        // Each of the two deletes the ConfigMap of the other.
        rollout["deletionBudget"] = 1.into();
        let api = self.cluster.api();
        let ask = |spec: Value| {
            api.apply(&json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": "etcd"}, "spec": spec}))
        };
        ask(json!({"rollout": rollout}));
        self.wait("Running");
        self.host.write_file("etcd.wasm", &std::fs::read(plugin("etcd")).unwrap());
        let approval = self.held("convert EtcdCluster");
        assert_eq!(self.served(), ["v1alpha1"]);
        ask(json!({"rollout": rollout, "approval": approval}));
    }

    /// Waits until the upgrade is held for this, and returns the approval.
    #[track_caller]
    fn held(&self, words: &str) -> Value {
        let is_held = |it: &Value| {
            it["status"]["phase"] == "Held" && text(&it["status"]["message"]).contains(words)
        };
        self.cluster.api().wait("Plugin", "etcd", is_held)["status"]["approval"].take()
    }

    #[track_caller]
    fn wait(&self, phase: &str) -> Value {
        self.cluster.api().wait("Plugin", "etcd", |it| it["status"]["phase"] == phase)["status"]
            .take()
    }

    fn served(&self) -> Vec<Value> {
        let crd = self.cluster.api().get("CustomResourceDefinition", CRD);
        items(&crd["spec"]["versions"]).map(|it| it["name"].clone()).collect()
    }

    fn read(&self, version: &str, name: &str) -> Option<Value> {
        let path =
            format!("/apis/etcd.example.com/{version}/namespaces/default/etcdclusters/{name}");
        self.cluster.api().request("GET", &path, None).ok()
    }

    /// The `apiVersion` of each parent in etcd.
    fn stored(&self) -> Vec<Value> {
        let all = self.cluster.stored().into_values();
        all.filter(|it| it["kind"] == "EtcdCluster").map(|it| it["apiVersion"].clone()).collect()
    }
}

fn earlier() -> Vec<u8> {
    let crds = output(pintle().arg("crds").arg(plugin("etcd")));
    let mut crd = pintle_manager::yaml::documents("crds", crds.as_bytes()).unwrap().remove(0).value;
    let mut version =
        items(&crd["spec"]["versions"]).find(|it| it["name"] == "v1alpha1").unwrap().clone();
    version["storage"] = true.into();
    version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["dropped"] =
        json!({"type": "string"});
    json_patch::merge(
        &mut crd,
        &json!({"metadata": {"annotations": null}, "spec": {"versions": [version], "conversion": null}}),
    );
    let parent_kind = json!({"apiVersion": "etcd.example.com/v1alpha1", "kind": "EtcdCluster", "plural": "etcdclusters"});
    Tiny { parent_kind, controller: "cluster", crd: Some(crd), ..Tiny::new("etcd") }.build()
}

fn old(name: &str) -> Value {
    json!({
        "apiVersion": "etcd.example.com/v1alpha1", "kind": "EtcdCluster",
        "metadata": {"name": name, "labels": {"plugin": "etcd"}},
        "spec": {"members": 3, "image": "etcd:1", "volumeSize": "1Gi", "storageClass": "fast"},
    })
}

#[test]
fn both_versions_are_served_and_what_is_stored_is_migrated() {
    let mut stage = Stage::new();
    let api = stage.cluster.api().clone();
    // With no Pods, no cluster becomes healthy.
    stage.upgrade(json!({"deadlineSeconds": 1, "failureBudget": 1}));
    stage.wait("Running");
    api.wait("CustomResourceDefinition", CRD, |it| it["status"]["storedVersions"] == json!(["v1"]));
    assert_eq!(stage.stored(), ["etcd.example.com/v1"; 2]);

    let new =
        json!({"replicas": 3, "image": "etcd:1", "storage": {"size": "1Gi", "className": "fast"}});
    assert_eq!(stage.read("v1", "a").unwrap()["spec"], new);
    assert_eq!(stage.read("v1alpha1", "a").unwrap()["spec"], old("a")["spec"]);
    api.apply(&old("c"));
    assert_eq!(stage.read("v1", "c").unwrap()["spec"], new);
    api.wait("StatefulSet", "c", |it| it["spec"]["replicas"] == 3);

    // The version that is stored needs no host.
    stage.host.kill();
    assert_eq!(stage.read("v1", "b").unwrap()["spec"], new);
    assert_eq!(stage.read("v1alpha1", "b"), None);
    stage.host.restart();
    eventually("the old version is back", || stage.read("v1alpha1", "b").is_some());
}

#[test]
fn a_host_that_serves_no_webhooks_holds_the_upgrade() {
    let stage = Stage::with(&[]);
    stage.upgrade(json!({}));
    stage.held("--webhook-listen");
    assert_eq!(stage.served(), ["v1alpha1"]);
}

#[test]
fn nothing_is_stored_at_the_new_version_while_the_rollout_can_go_back() {
    let stage = Stage::new();
    stage.upgrade(json!({"deadlineSeconds": 12}));
    roll_back(&stage);
}

#[test]
fn that_holds_too_for_a_rollout_that_drops_a_field() {
    let stage = Stage::new();
    let api = stage.cluster.api();
    api.patch("EtcdCluster", "b", &json!({"spec": {"dropped": "soon"}}));
    stage.upgrade(json!({"deadlineSeconds": 12}));
    api.patch("Plugin", "etcd", &json!({"spec": {"approval": stage.held("dropped")}}));
    roll_back(&stage);
}

fn roll_back(stage: &Stage) {
    let api = stage.cluster.api();
    stage.wait("RollingOut");
    eventually("a parent has the new revision", || !api.list("StatefulSet").is_empty());
    assert_eq!(stage.read("v1", "a").unwrap()["spec"]["replicas"], 3);
    assert_eq!(stage.stored(), ["etcd.example.com/v1alpha1"; 2]);

    stage.wait("RolledBack");
    eventually("the new version is withdrawn", || stage.served() == ["v1alpha1"]);
    api.wait("CustomResourceDefinition", CRD, |it| it["spec"]["conversion"]["strategy"] == "None");
    assert_eq!(stage.stored(), ["etcd.example.com/v1alpha1"; 2]);
    for name in ["a", "b"] {
        assert_eq!(stage.read("v1alpha1", name).unwrap()["spec"], old(name)["spec"]);
    }
}
