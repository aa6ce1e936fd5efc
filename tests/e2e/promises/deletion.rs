//! Deletion ends.

use super::*;

fn cluster_role(name: &str) -> Value {
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}})
}

#[test]
fn there_is_no_finalizer_where_the_garbage_collector_will_do() {
    let stage = Stage::new("collected");
    stage.script(json!([{"child": map("a", "1")}]));
    stage.holds("a", "1");
    assert!(stage.api.get("Puppet", "p")["metadata"]["finalizers"].is_null());
    stage.api.delete_with("Puppet", "p", "Foreground");
    stage.api.wait_gone("Puppet", "p");
    stage.api.wait_gone("ConfigMap", "a");
    assert_eq!(stage.host.settle().len(), 1);
}

#[test]
fn teardown_needs_no_working_plugin() {
    let mut stage = Stage::with("teardown", &json!({"trustedNamespaces": "*"}));
    let (role, far) = (stage.api.namespace().to_owned(), ControlPlane::shared().namespace("far"));
    stage.api.apply(&map("shared", "theirs"));
    stage.script(json!([
        {"child": cluster_role(&role)},
        {"child": with(map("far", "1"), json!({"metadata": {"namespace": far.namespace()}}))},
        {"contribute": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shared"}, "data": {"ours": "1"}}},
    ]));
    stage.exists("ClusterRole", &role);
    assert!(far.wait("ConfigMap", "far", |_| true)["metadata"]["ownerReferences"].is_null());
    stage.api.wait("ConfigMap", "shared", |map| map["data"]["ours"] == "1");
    assert_eq!(
        stage.api.get("Puppet", "p")["metadata"]["finalizers"],
        json!(["pintle.dev/puppet"])
    );

    stage.host.kill();
    stage.parent("Puppet", "p", json!({"steps": "this does not parse"}));
    stage.api.delete("Puppet", "p");
    stage.host.restart();
    stage.api.wait_gone("Puppet", "p");
    assert!(stage.api.find("ClusterRole", &role).is_none());
    assert!(far.find("ConfigMap", "far").is_none());
    assert_eq!(stage.api.get("ConfigMap", "shared")["data"], json!({"value": "theirs"}));
}

#[test]
fn the_finalizer_goes_with_the_last_child_that_needed_it() {
    let stage = Stage::with("unneeded", &json!({"trustedNamespaces": "*"}));
    stage.script(json!([{"child": cluster_role(stage.api.namespace())}]));
    stage.exists("ClusterRole", stage.api.namespace());
    stage.script(json!([]));
    stage.api.wait("Puppet", "p", |parent| parent["metadata"]["finalizers"].is_null());
    assert!(stage.api.find("ClusterRole", stage.api.namespace()).is_none());
}

#[test]
fn a_declared_finalizer_waits_for_the_plugin_which_creates_nothing() {
    let stage = Stage::new("finalize");
    let finalize = json!([{"child": map("late", "1")}, {"status": {"phase": "Leaving"}}, {"require": {"kind": "ConfigMap", "name": "consent"}}]);
    stage.parent("Marionette", "p", json!({"finalize": finalize}));
    stage.api.wait("Marionette", "p", |parent| {
        parent["metadata"]["finalizers"] == json!(["test.example/strings"])
    });
    stage.api.delete("Marionette", "p");
    stage.api.wait("Marionette", "p", |parent| parent["status"]["phase"] == "Leaving");
    stage.api.apply(&map("consent", "1"));
    stage.api.wait_gone("Marionette", "p");
    assert!(stage.host.writes().iter().all(|write| write.name != "late"));
}

#[test]
fn a_paused_parent_is_not_touched() {
    let stage = Stage::new("paused");
    stage.parent("Marionette", "p", json!({"steps": [{"log": "called"}, "pause"]}));
    stage.host.wait_for_log("called");
    stage.host.assert_no_writes_since(0);
}

#[test]
fn orphaned_children_stay() {
    let stage = Stage::with("orphan", &json!({"trustedNamespaces": "*"}));
    stage.script(json!([{"child": map("a", "1")}, {"child": cluster_role(stage.api.namespace())}]));
    let child = stage.holds("a", "1");
    stage.exists("ClusterRole", stage.api.namespace());
    stage.api.delete_with("Puppet", "p", "Orphan");
    stage.api.wait_gone("Puppet", "p");
    stage.host.settle();
    assert_eq!(uid(&stage.api.get("ConfigMap", "a")), uid(&child));
    assert!(stage.api.find("ClusterRole", stage.api.namespace()).is_some());
}

#[test]
fn a_contributed_finalizer_goes_with_the_plugin_or_by_remove_finalizers() {
    let mut stage = Stage::new("contributed");
    let held = |finalizer: &str| {
        with(map("shared", "1"), json!({"metadata": {"finalizers": [finalizer]}}))
    };
    let theirs = stage.api.apply(&held("test.example/theirs"));
    let is_free = |map: &Value| map["metadata"]["finalizers"] == theirs["metadata"]["finalizers"];
    stage.script(json!([{"contribute": held("test.example/ours")}]));
    stage.api.wait("ConfigMap", "shared", |map| !is_free(map));
    stage.host.kill();
    let mut remove = pintle_tests::pintle();
    remove.env("KUBECONFIG", ControlPlane::shared().kubeconfig());
    remove.arg("remove-finalizers").arg(pintle_tests::plugin("puppet"));
    pintle_tests::output(remove.args(["--namespace", stage.api.namespace()]));
    assert!(is_free(&stage.api.get("ConfigMap", "shared")));

    stage.host.restart();
    stage.api.wait("ConfigMap", "shared", |map| !is_free(map));
    std::fs::remove_file(stage.host.bundle().join("puppet.wasm")).unwrap();
    stage.api.wait("ConfigMap", "shared", is_free);
}
