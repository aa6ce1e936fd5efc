//! Silence, repair and policies.

use super::*;

#[test]
fn a_converged_cluster_gets_no_write_even_across_a_restart() {
    let mut stage = Stage::new("silence");
    let odd = "a\u{85}b\u{7f}c: \"d\"\n\u{1f980}";
    stage.api.apply(&map("shared", "theirs"));
    stage.script(json!([
        {"log": "called"},
        {"child": deployment("web", "web")},
        {"child": secret("key", "whatever")},
        {"child": map("odd", odd)},
        {"child": {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "labels": {}}, "spec": {"ports": [{"port": 80}]}}},
        {"contribute": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shared"}, "data": {"ours": "1"}}},
        {"event": "all is well"},
        {"status": {"phase": "Ready"}},
    ]));
    stage.holds("odd", odd);
    stage.event("all is well");
    let writes = stage.host.settle();
    let children = writes
        .iter()
        .filter(|write| !write.resource.starts_with("puppets") && write.resource != "events");
    assert_eq!(children.count(), 5, "{writes:#?}");

    let (calls, all) = (stage.host.log().matches("called").count(), stage.host.all_writes().len());
    stage.host.restart();
    pintle_tests::eventually("the new host has called", || {
        stage.host.log().matches("called").count() > calls
    });
    stage.host.settle();
    assert_eq!(stage.host.all_writes().len(), all, "its record is not written either");
    stage.api.patch(
        "Deployment",
        "web",
        &json!({"spec": {"replicas": 3}, "metadata": {"labels": {"theirs": "1"}}}),
    );
    stage.host.assert_no_writes_since(writes.len());
}

#[test]
fn a_value_that_the_server_rewrites_is_applied_once() {
    let mut stage = Stage::new("rewritten");
    let mut web = deployment("web", "web");
    web["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"limits": {"cpu": "1000m"}});
    stage.script(json!([{"log": "called"}, {"child": web}]));
    stage.exists("Deployment", "web");
    stage.api.patch("Deployment", "web", &json!({"metadata": {"labels": {"theirs": "1"}}}));
    assert_eq!(stage.host.settle().len(), 1);
    let calls = stage.host.log().matches("called").count();
    stage.host.restart();
    pintle_tests::eventually("the new host has called", || {
        stage.host.log().matches("called").count() > calls
    });
    stage.api.patch("Deployment", "web", &json!({"metadata": {"labels": {"theirs": "2"}}}));
    stage.host.assert_no_writes_since(1);
}

#[test]
fn drift_is_repaired() {
    let stage = Stage::new("drift");
    stage.script(json!([{"child": map("a", "1")}, {"child": deployment("web", "web")}]));
    let first = stage.holds("a", "1");
    stage.api.patch("ConfigMap", "a", &json!({"data": {"value": "2", "theirs": "kept"}}));
    assert_eq!(stage.holds("a", "1")["data"]["theirs"], "kept");
    stage.api.patch("ConfigMap", "a", &json!({"metadata": {"labels": null}}));
    stage
        .api
        .wait("ConfigMap", "a", |map| map["metadata"]["labels"]["pintle.dev/owner"].is_string());
    stage.api.delete("ConfigMap", "a");
    stage.api.wait("ConfigMap", "a", |map| uid(map) != uid(&first));
    let image = "/spec/template/spec/containers/0/image";
    stage.exists("Deployment", "web");
    stage.api.patch(
        "Deployment",
        "web",
        &json!([{"op": "replace", "path": image, "value": "other"}]),
    );
    stage.api.wait("Deployment", "web", |web| web.pointer(image) == Some(&json!("example/main:1")));
}

#[test]
fn what_changed_while_no_host_ran_is_caught_up() {
    let mut stage = Stage::new("catch-up");
    stage.script(json!([{"child": map("edited", "1")}, {"child": map("deleted", "1")}, {"child": map("dropped", "1")}]));
    ["edited", "deleted", "dropped"].iter().for_each(|name| _ = stage.holds(name, "1"));
    stage.host.kill();
    stage.api.patch("ConfigMap", "edited", &json!({"data": {"value": "2"}}));
    stage.api.delete("ConfigMap", "deleted");
    stage.script(json!([{"child": map("edited", "1")}, {"child": map("deleted", "1")}]));
    stage.host.restart();
    stage.holds("edited", "1");
    stage.holds("deleted", "1");
    stage.api.wait_gone("ConfigMap", "dropped");
}

#[test]
fn policies_keep_content_recreate_and_retain() {
    let stage = Stage::new("policies");
    let script = |value: &str| {
        stage.script(json!([
            {"createOnly": map("once", value)},
            {"retain": map("retained", value)},
            {"recreate": deployment("anew", value)},
            {"child": deployment("fixed", value)},
        ]))
    };
    script("a");
    let (anew, fixed) = (stage.exists("Deployment", "anew"), stage.exists("Deployment", "fixed"));
    script("b");
    stage.holds("retained", "b");
    stage.api.wait("Deployment", "anew", |new| uid(new) != uid(&anew));
    stage.event("immutable");
    assert_eq!(uid(&stage.api.get("Deployment", "fixed")), uid(&fixed));
    stage.holds("once", "a");

    stage.script(json!([]));
    stage.api.wait_gone("ConfigMap", "once");
    stage.api.delete("Puppet", "p");
    stage.api.wait_gone("Puppet", "p");
    stage.host.settle();
    assert!(stage.api.get("ConfigMap", "retained")["metadata"]["ownerReferences"].is_null());
}

#[test]
fn a_guest_amends_only_what_passes_its_filter() {
    let stage = Stage::new("guest");
    let steps = json!([{"contribute": {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "{name}", "labels": {"seen": "yes"}}}}]);
    for (name, labels) in [("outside", json!({})), ("inside", json!({"test.example/guest": ""}))] {
        let metadata = json!({"name": name, "labels": labels, "annotations": {"test.example/steps": steps.to_string()}});
        stage
            .api
            .apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    }
    let inside = stage
        .api
        .wait("ServiceAccount", "inside", |account| account["metadata"]["labels"]["seen"] == "yes");
    assert!(inside["metadata"]["finalizers"].is_null());
    assert_eq!(stage.host.settle().len(), 1);
}

#[test]
fn a_child_that_is_known_by_its_text_is_repaired_to_just_what_it_was() {
    let stage = Stage::new("unparsed");
    let other = stage.api.apply(&map("other", "1"));
    let owner =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "other", "uid": uid(&other)});
    let child =
        with(secret("s", "1"), json!({"metadata": {"ownerReferences": [owner]}, "status": {}}));
    stage.script(json!([{"child": child}]));
    let first = stage.exists("Secret", "s");
    stage.host.settle();

    stage.api.delete("Secret", "s");
    let second = stage.api.wait("Secret", "s", |it| uid(it) != uid(&first));
    for field in ["/data", "/metadata/ownerReferences", "/metadata/labels", "/metadata/annotations"]
    {
        assert_eq!(second.pointer(field), first.pointer(field), "{field}");
    }
    assert_eq!(second["metadata"]["ownerReferences"][1], owner);
    stage.host.assert_silent();
}
