//! Nothing is deleted by accident, and nothing is taken.

use super::*;

#[test]
fn only_a_complete_result_prunes() {
    let stage = Stage::with("prune", &json!({"limits": {"cpuMilliseconds": 300}}));
    stage.script(json!([{"child": map("a", "1")}]));
    let child = stage.holds("a", "1");
    for (step, sign) in [
        (json!({"panic": "it broke"}), "it broke"),
        (json!("spin"), "processor time"),
        (json!({"fail": "it failed"}), "it failed"),
        (json!({"invalid": "it is invalid"}), "it is invalid"),
        (json!({"child": {"kind": "ConfigMap"}}), "no apiVersion"),
    ] {
        stage.script(json!([step]));
        stage.event(sign);
    }
    for (step, sign) in [(json!({"wait": "x"}), "waiting"), (json!("pause"), "paused")] {
        stage.script(json!([{"status": {"phase": sign}}, step]));
        stage.api.wait("Puppet", "p", |parent| parent["status"]["phase"] == sign);
    }
    assert_eq!(uid(&stage.api.get("ConfigMap", "a")), uid(&child));
    stage.script(json!([]));
    stage.api.wait_gone("ConfigMap", "a");
}

#[test]
fn only_what_the_plugin_wrote_is_pruned() {
    let stage = Stage::new("theirs");
    let parent = stage.script(json!([{"child": map("ours", "1")}, {"child": map("kept", "1")}]));
    let ours = stage.holds("ours", "1");
    stage.holds("kept", "1");
    stage.api.create(&with(map("another-operators", "1"), controlled_by(&parent)));
    let copy = with(map("copy", "1"), json!({"metadata": {"labels": ours["metadata"]["labels"]}}));
    stage.api.create(&with(copy, controlled_by(&parent)));
    stage.script(json!([{"keep": {"kind": "ConfigMap", "name": "kept"}}]));
    stage.api.wait_gone("ConfigMap", "ours");
    let deletes: Vec<_> =
        stage.host.settle().into_iter().filter(|write| write.verb == "delete").collect();
    assert_eq!(deletes.len(), 1, "{deletes:#?}");
}

#[test]
fn an_object_of_another_or_of_nobody_is_not_taken() {
    let stage = Stage::new("taken");
    let other = stage.api.apply(&secret("other", "whatever"));
    stage.api.apply(&with(map("controlled", "theirs"), controlled_by(&other)));
    stage.api.apply(&map("unowned", "theirs"));
    stage.parent("Puppet", "sibling", json!({"steps": [{"child": map("siblings", "theirs")}]}));
    stage.holds("siblings", "theirs");

    let names = ["controlled", "unowned", "siblings"];
    stage.script(names.iter().map(|name| json!({"child": map(name, "ours")})).collect());
    ["controlled by Secret other", "has no owner", "child of Puppet sibling"]
        .iter()
        .for_each(|sign| _ = stage.event(sign));
    names
        .iter()
        .for_each(|name| assert_eq!(stage.api.get("ConfigMap", name)["data"]["value"], "theirs"));

    stage.script(names.iter().map(|name| json!({"adopt": map(name, "ours")})).collect());
    stage.holds("unowned", "ours");
    stage.script(
        names.iter().map(|name| json!({"remove": {"kind": "ConfigMap", "name": name}})).collect(),
    );
    stage.api.wait_gone("ConfigMap", "unowned");
    stage.host.settle();
    ["controlled", "siblings"]
        .iter()
        .for_each(|name| assert_eq!(stage.api.get("ConfigMap", name)["data"]["value"], "theirs"));
}

#[test]
fn a_former_operators_child_is_adopted_in_place() {
    let stage = Stage::new("former");
    let parent = stage.script(json!(["pause"]));
    let old = with(
        deployment("web", "web"),
        json!({"metadata": {"labels": {"stale": "1"}}, "spec": {"replicas": 5}}),
    );
    let old = stage.api.as_manager("former-operator").create(&with(old, controlled_by(&parent)));
    stage.api.patch("Deployment", "web", &json!({"metadata": {"labels": {"users": "1"}}}));
    stage.script(json!([{"child": deployment("web", "web")}]));
    let new = stage
        .api
        .wait("Deployment", "web", |web| web["metadata"]["labels"]["pintle.dev/owner"].is_string());
    assert_eq!(uid(&new), uid(&old));
    assert_eq!(new["spec"], old["spec"]);
    assert!(new["metadata"]["labels"]["stale"].is_null());
    assert_eq!(new["metadata"]["labels"]["users"], "1");
    stage.host.assert_silent();
}
