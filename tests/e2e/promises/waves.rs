//! Nothing new runs ahead of what it needs, and one child never freezes the others.

use super::*;

#[test]
fn a_refused_child_stops_later_waves_and_not_its_own() {
    let stage = Stage::new("waves");
    stage.script(json!([{"child": map("Bad Name", "1")}, {"child": map("beside", "1")}, "wave", {"child": map("after", "1")}]));
    stage.holds("beside", "1");
    stage.event("Bad Name");
    assert!(stage.api.find("ConfigMap", "after").is_none());
    stage.script(json!([{"child": map("beside", "1")}, "wave", {"child": map("after", "1")}]));
    stage.holds("after", "1");
}

#[test]
fn a_refused_child_holds_later_changes_and_no_repair() {
    let stage = Stage::new("repairs");
    let script = |first: Value, value: &str| {
        let later = [map("changed", value), map("edited", "1"), map("deleted", "1")];
        let later = later.map(|child| json!({"child": child}));
        stage.script([&[json!({"child": first}), json!("wave")], &later[..]].concat().into())
    };
    script(map("first", "1"), "1");
    let deleted = stage.holds("deleted", "1");
    script(with(map("first", "1"), json!({"data": {"bad key": ""}})), "2");
    stage.event("bad key");
    stage.api.delete("ConfigMap", "deleted");
    stage.api.patch("ConfigMap", "edited", &json!({"data": {"value": "theirs"}}));
    stage.api.wait("ConfigMap", "deleted", |new| uid(new) != uid(&deleted));
    stage.holds("edited", "1");
    assert_eq!(stage.api.get("ConfigMap", "changed")["data"]["value"], "1");
}

#[test]
fn a_child_that_is_stuck_on_a_finalizer_is_named_and_holds_only_what_needs_it() {
    let mut stage = Stage::new("stuck");
    let script = |config: &str, value: &str| {
        let mut reader = deployment("reader", "reader");
        reader["spec"]["template"]["spec"]["volumes"] =
            json!([{"name": value, "configMap": {"name": "config"}}]);
        json!([
            {"child": map("config", config)},
            "wave",
            {"child": reader},
            {"child": map("other", value)},
            {"child": service("web")},
        ])
    };
    let volume = |reader: &Value| reader["spec"]["template"]["spec"]["volumes"][0]["name"].clone();
    stage.script(script("a", "a"));
    let first = stage.exists("Service", "web");
    stage.api.patch(
        "ConfigMap",
        "config",
        &json!({"metadata": {"finalizers": ["test.example/hold"]}}),
    );
    stage.api.delete("ConfigMap", "config");
    let event = stage.event("test.example/hold");
    assert!(
        text(&event["message"]).starts_with("ConfigMap") && event["reason"] == "ChildTerminating"
    );

    // A new host has no memory of the Service.
    stage.host.kill();
    stage.api.delete("Service", "web");
    stage.host.restart();
    stage.api.wait("Service", "web", |new| uid(new) != uid(&first));
    stage.script(script("a", "b"));
    stage.holds("other", "b");
    stage.script(script("c", "c"));
    stage.host.settle();
    assert_eq!(volume(&stage.api.get("Deployment", "reader")), "a");
    stage.holds("other", "b");

    stage.api.patch("ConfigMap", "config", &json!({"metadata": {"finalizers": null}}));
    stage.holds("config", "c");
    stage.api.wait("Deployment", "reader", |reader| volume(reader) == "c");
}

#[test]
fn an_absent_target_is_told_of_and_stops_nothing() {
    let stage = Stage::new("absent");
    let steps = json!([
        {"contribute": map("late", "ours")},
        {"amend": [{"kind": "ConfigMap", "name": "never"}, {"data": {"value": "ours"}}]},
        "wave",
        {"child": map("after", "1")},
        {"status": {"phase": "Ready"}},
    ]);
    stage.script(steps.clone());
    stage.api.wait("Puppet", "p", |parent| parent["status"]["phase"] == "Ready");
    stage.holds("after", "1");
    let mut explain = pintle_tests::pintle();
    explain.env("KUBECONFIG", ControlPlane::shared().kubeconfig());
    explain.arg("explain").arg(pintle_tests::plugin("puppet"));
    let tree = pintle_tests::output(explain.args(["puppet/p", "-n", stage.api.namespace()]));
    for name in ["late", "never"] {
        assert_eq!(stage.event(&format!("/{name} does not exist"))["reason"], "TargetAbsent");
        assert!(tree.contains(&format!("/{name} to exist")), "{tree}");
    }
    stage.api.apply(&with(map("late", ""), json!({"data": null})));
    stage.holds("late", "ours");

    stage.parent("Marionette", "m", json!({"finalize": [steps[1]]}));
    stage.api.wait("Marionette", "m", |parent| parent["metadata"]["finalizers"].is_array());
    stage.api.delete("Marionette", "m");
    stage.api.wait_gone("Marionette", "m");
}
