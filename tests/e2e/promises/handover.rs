//! A parent can be left to another operator, and is never fought over with one.

use pintle_tests::{Scratch, eventually, free_port, http_get, plugin};

use super::*;

#[test]
fn a_parent_that_is_given_up_loses_only_the_hosts_marks_and_can_be_served_again() {
    let stage = Stage::new("given-up");
    let (api, far) = (&stage.api, ControlPlane::shared().namespace("far"));
    let away = with(map("far", "1"), json!({"metadata": {"namespace": far.namespace()}}));
    let serve =
        json!([{"child": secret("near", "1")}, {"retain": map("kept", "1")}, {"child": away}]);
    let children =
        || [api.get("Secret", "near"), api.get("ConfigMap", "kept"), far.get("ConfigMap", "far")];
    let is_ours = |child: &Value| child["metadata"]["labels"]["pintle.dev/owner"].is_string();
    let script = |steps: Value| stage.parent("Marionette", "p", json!({"steps": steps}));
    let is_free = |parent: &Value| parent["metadata"]["finalizers"].is_null();
    script(serve.clone());
    api.wait("Marionette", "p", |it| {
        it["metadata"]["annotations"]["pintle.dev/health"] == "Ready/1"
    });
    let before = children();

    script(json!([{"status": {"phase": "Paused"}}, "pause"]));
    let paused = api.wait("Marionette", "p", |parent| parent["status"]["phase"] == "Paused");
    assert_eq!(
        paused["metadata"]["finalizers"],
        json!(["test.example/strings", "pintle.dev/puppet"])
    );
    assert_eq!(children(), before);

    script(json!(["giveUp"]));
    assert!(api.wait("Marionette", "p", is_free)["metadata"]["annotations"].is_null());
    for (child, before) in children().iter().zip(&before) {
        assert_eq!((uid(child), &child["data"]), (uid(before), &before["data"]));
        assert!(child["metadata"]["labels"].is_null(), "{child}");
    }

    script(serve);
    api.wait("Marionette", "p", |it| {
        it["metadata"]["annotations"]["pintle.dev/health"] == "Ready/4"
    });
    assert!(children().iter().all(is_ours));

    // A new parent of the name would prune whatever still bore its label.
    script(json!(["giveUp"]));
    api.wait("Marionette", "p", is_free);
    api.delete("Marionette", "p");
    script(json!([{"status": {"phase": "New"}}]));
    api.wait("Marionette", "p", |parent| parent["status"]["phase"] == "New");
    assert_eq!(uid(&far.get("ConfigMap", "far")), uid(&before[2]));
}

#[test]
fn a_parent_that_is_given_up_while_it_is_being_deleted_goes_with_no_teardown() {
    let (stage, far) = (Stage::new("given-up-late"), ControlPlane::shared().namespace("far"));
    let away = with(map("far", "1"), json!({"metadata": {"namespace": far.namespace()}}));
    stage.parent("Marionette", "p", json!({"steps": [{"child": away}], "finalize": ["giveUp"]}));
    far.wait("ConfigMap", "far", |_| true);
    stage.api.delete("Marionette", "p");
    stage.api.wait_gone("Marionette", "p");
    assert!(far.get("ConfigMap", "far")["metadata"]["labels"].is_null());
}

#[test]
fn diff_and_explain_foretell_that_a_parent_is_given_up_and_write_nothing() {
    let stage = Stage::new("given-up-soon");
    stage.script(json!([{"child": map("a", "1")}]));
    let child = stage.holds("a", "1");
    stage.host.kill();
    let folder = Scratch::new().unwrap();
    let spec = json!({"config": {"before": ["giveUp"]}});
    let file = json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "Plugin", "spec": spec});
    std::fs::write(folder.join("new.yaml"), file.to_string()).unwrap();
    let running = stage.host.bundle().join("puppet.wasm");
    for (verb, more, parts) in [
        (
            "diff",
            &["--against", running.to_str().unwrap()][..],
            ["would be given up", "pintle.dev/owner"],
        ),
        ("explain", &["Puppet/p"], ["given up", "disown ConfigMap"]),
    ] {
        let mut command = ControlPlane::shared().command("pintle");
        command.current_dir(&*folder).arg(verb).arg(plugin("puppet")).args(more);
        let ran =
            command.args(["--config", "new.yaml", "-n", stage.api.namespace()]).output().unwrap();
        let said = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
        assert!(parts.iter().all(|part| said.contains(part)), "{said}");
    }
    assert_eq!(stage.api.get("ConfigMap", "a"), child);
}

#[test]
fn a_former_operator_that_still_writes_a_workload_stops_the_host_until_a_user_says() {
    let (cluster, address) = (ControlPlane::shared(), format!("127.0.0.1:{}", free_port()));
    cluster.install_crds("puppet");
    let api = cluster.namespace("contested");
    let host = cluster.host().plugin("puppet").namespace(api.namespace());
    let host = host.args(["--metrics-listen", &address]).start();
    let mut stage = Stage { api: api.clone(), host };
    let image = |it: &Value| it["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    let rewrite = || {
        let path = "/spec/template/spec/containers/0/image";
        let patch = json!([{"op": "replace", "path": path, "value": "former:1"}]);
        api.as_manager("former-operator").patch("Deployment", "web", &patch)
    };
    let wait_for_ours = || api.wait("Deployment", "web", |it| image(it) == "example/main:1");
    let wait_for_health = |health: &str| {
        api.wait("Puppet", "p", |it| it["metadata"]["annotations"]["pintle.dev/health"] == health)
    };
    stage.script(json!([{"child": deployment("web", "web")}]));
    wait_for_health("Ready/1");

    // A hand-back and a second take-over look like this, with the plugin suspended meanwhile.
    stage.host.set_spec("puppet", &json!({"suspend": true}));
    eventually("it is suspended", || {
        let page = http_get(&format!("http://{address}/metrics")).unwrap_or_default().1;
        page.contains(r#"pintle_plugin_suspended{plugin="puppet"} 1"#)
    });
    let writes = stage.host.settle().len();
    rewrite();
    stage.host.assert_no_writes_since(writes);
    stage.host.set_spec("puppet", &json!({}));
    wait_for_ours();

    let theirs = rewrite();
    let event = stage.event(r#"as the manager "former-operator""#);
    assert_eq!(event["type"], "Warning");
    wait_for_health("Failed/1");
    stage.host.kill();
    stage.script(json!([{"child": deployment("web", "web")}, {"child": map("new", "1")}]));
    stage.host.restart();
    wait_for_health("Failed/2");
    assert_eq!(api.get("Deployment", "web"), theirs);
    assert!(api.find("ConfigMap", "new").is_none());

    api.patch("Puppet", "p", &json!({"metadata": {"annotations": {"pintle.dev/contested": null}}}));
    wait_for_ours();
    wait_for_health("Ready/2");
}

#[test]
fn what_the_former_operator_set_after_a_hand_back_leaves_as_it_would_the_first_time() {
    let mut stage = Stage::new("second-take-over");
    let (api, pod) =
        (stage.api.clone(), |fields: Value| json!({"spec": {"template": {"spec": fields}}}));
    let wanted = json!({"tolerations": [{"key": "old", "operator": "Exists"}]});
    let children = |more: &Value| json!([{"child": with(deployment("a", "a"), pod(more.clone()))}, {"child": deployment("b", "b")}]);
    let live = |name| api.get("Deployment", name)["spec"]["template"].take();
    stage.script(children(&json!({})));
    ["a", "b"].iter().for_each(|name| _ = stage.exists("Deployment", name));
    stage.host.kill();

    stage.script(children(&wanted));
    let former = api.as_manager("former-operator");
    former.patch("Deployment", "a", &pod(wanted));
    former.patch("Deployment", "b", &pod(json!({"nodeSelector": {"no-longer": "wanted"}})));
    stage.host.restart();
    api.wait("Puppet", "p", |it| it["metadata"]["annotations"]["pintle.dev/health"] == "Ready/2");
    assert!(
        live("a")["spec"]["tolerations"].is_array() && live("b")["spec"]["nodeSelector"].is_null()
    );
    stage.script(children(&json!({})));
    api.wait("Deployment", "a", |it| it["spec"]["template"]["spec"]["tolerations"].is_null());

    // Other operators go by the same name, and a restart of the host must not undo their marks.
    let mark =
        json!({"spec": {"template": {"metadata": {"annotations": {"secrets/version": "2"}}}}});
    former.patch("Deployment", "b", &mark);
    let writes = stage.host.settle().len();
    stage.host.restart();
    api.delete("Deployment", "a");
    stage.exists("Deployment", "a");
    stage.host.assert_no_writes_since(writes + 1);
}

#[test]
fn a_former_operators_child_that_is_not_wanted_stays_and_is_named() {
    let stage = Stage::new("left-behind");
    let parent = stage.script(json!(["pause"]));
    for name in ["wanted", "kept", "stray"] {
        stage
            .api
            .as_manager("former-operator")
            .create(&with(map(name, "0"), controlled_by(&parent)));
    }
    stage.script(
        json!([{"child": map("wanted", "1")}, {"keep": {"kind": "ConfigMap", "name": "kept"}}]),
    );
    let event = stage.event("its former operator made these");
    assert!(
        text(&event["message"]).ends_with(&format!(": ConfigMap {}/stray", stage.api.namespace())),
        "{event}"
    );
    stage.holds("stray", "0");
}
