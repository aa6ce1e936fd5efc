//! What a call knows, and what wakes it.

use super::*;

#[test]
fn each_call_is_fresh() {
    let stage = Stage::new("fresh");
    for round in ["1", "2", "3"] {
        stage.script(json!([{"status": {"calls": "$calls", "round": round}}]));
        let parent = stage.api.wait("Puppet", "p", |parent| parent["status"]["round"] == round);
        assert_eq!(parent["status"]["calls"], 1, "the plugin's memory outlived a call");
    }
}

#[test]
fn a_miss_and_an_empty_list_subscribe() {
    let stage = Stage::new("miss");
    stage.script(json!([
        {"get": {"as": "one", "kind": "ConfigMap", "name": "input"}},
        {"list": {"as": "all", "kind": "Secret", "selector": "role=input"}},
        {"child": map("got", "$one/data/value|none")},
        {"child": map("listed", "$all/0/metadata/name|none")},
    ]));
    stage.holds("got", "none");
    stage.holds("listed", "none");
    stage.api.apply(&map("input", "here"));
    stage.holds("got", "here");
    stage.api.apply(&with(
        secret("late", "whatever"),
        json!({"metadata": {"labels": {"role": "input"}}}),
    ));
    stage.holds("listed", "late");
    stage.api.patch("Secret", "late", &json!({"metadata": {"labels": null}}));
    stage.holds("listed", "none");
    stage.api.delete("ConfigMap", "input");
    stage.holds("got", "none");
}

#[test]
fn a_change_to_what_was_not_read_wakes_nobody() {
    let stage = Stage::new("narrow");
    stage.api.apply(&map("input", "1"));
    stage.script(json!([
        {"get": {"as": "in", "kind": "ConfigMap", "name": "input", "fields": ["/data/value"]}},
        {"log": "called"},
        {"child": map("out", "$in/data/value")},
    ]));
    stage.holds("out", "1");
    stage.host.settle();
    let calls = || stage.host.log().matches("called").count();
    let before = calls();
    assert!(before > 0);
    stage.api.apply(&map("unrelated", "1"));
    stage.api.apply(&secret("unrelated", "1"));
    stage.api.patch("ConfigMap", "input", &json!({"data": {"other": "2"}}));
    stage.host.settle();
    assert_eq!(calls(), before);
    stage.api.apply(&map("input", "2"));
    stage.holds("out", "2");
}

#[test]
fn a_kind_can_come_and_go() {
    let cluster = ControlPlane::start();
    cluster.install_crds("puppet");
    let stage =
        Stage { api: cluster.namespace("kinds"), host: cluster.host().plugin("puppet").start() };
    stage.script(json!([
        {"availability": {"as": "kind", "apiVersion": "test.example/v1", "kind": "Widget"}},
        {"get": {"as": "widget", "apiVersion": "test.example/v1", "kind": "Widget", "name": "w"}},
        {"child": map("kind", "$kind")},
        {"child": map("widget", "$widget/spec/size|none")},
    ]));
    stage.holds("kind", "NotServed");
    stage.api.apply_yaml(
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.test.example},
          spec: {group: test.example, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1,
            served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}",
    );
    stage.holds("kind", "Available");
    stage.api.apply_yaml(
        "{apiVersion: test.example/v1, kind: Widget, metadata: {name: w}, spec: {size: big}}",
    );
    stage.holds("widget", "big");
    stage.api.delete("CustomResourceDefinition", "widgets.test.example");
    stage.holds("widget", "none");
    stage.holds("kind", "NotServed");
}

#[test]
fn a_forbidden_kind_never_reads_as_empty() {
    let cluster = ControlPlane::shared();
    cluster.install_crds("puppet");
    let api = cluster.namespace("forbidden");
    let grant = |resources: &str| {
        api.apply_yaml(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: host}},
              rules: [{{apiGroups: ['', test.example], resources: [puppets, events, configmaps, {resources}], verbs: ['*']}}]}}"
        ))
    };
    grant("puppets/finalizers");
    api.apply_yaml(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: host},
          roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: host}, subjects: [{kind: ServiceAccount, name: host}]}",
    );
    let user = cluster.service_account(api.namespace(), "host");
    let host = cluster.host().plugin("puppet").namespace(api.namespace()).user(user).start();
    let stage = Stage { api, host };
    stage.api.apply(&secret("input", "whatever"));
    stage.script(json!([{"get": {"as": "in", "kind": "Secret", "name": "input"}}, {"child": map("out", "$in/kind|none")}]));
    stage.event("may not list and watch Secret");
    assert!(stage.api.find("ConfigMap", "out").is_none());
    stage.api.patch(
        "Role",
        "host",
        &json!([{"op": "add", "path": "/rules/0/resources/-", "value": "secrets"}]),
    );
    stage.holds("out", "Secret");
}

#[test]
fn a_password_is_minted_once() {
    let mut stage = Stage::new("mint");
    let names: Vec<_> = (0..12).map(|i| format!("p{i}")).collect();
    for name in &names {
        let password = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "{name}"}, "data": {"value": "$old/data/value|$random"}});
        let steps = json!([
            {"get": {"as": "old", "kind": "Secret", "name": "{name}"}},
            {"child": password},
            // The change of status brings the next call before any watch could have delivered.
            {"status": {"saw": "$old/metadata/uid|nothing"}},
        ]);
        stage.parent("Puppet", name, json!({"steps": steps}));
    }
    for name in &names {
        let made = stage.exists("Secret", name);
        stage.api.wait("Puppet", name, |parent| parent["status"]["saw"] == uid(&made));
    }
    stage.host.restart();
    let writes = stage.host.settle();
    assert_eq!(writes.iter().filter(|write| write.resource == "secrets").count(), names.len());
}

#[test]
fn a_timer_brings_a_call() {
    let stage = Stage::new("timer");
    stage.script(json!([{"log": "tick"}, {"wakeAfter": 150}]));
    pintle_tests::eventually("there are five calls", || {
        stage.host.log().matches("tick").count() >= 5
    });
}

#[test]
fn the_servers_version_is_what_the_server_says() {
    let stage = Stage::new("version");
    stage.script(json!([{"serverVersion": "version"}, {"child": map("version", "$version")}]));
    stage
        .holds("version", text(&stage.api.request("GET", "/version", None).unwrap()["gitVersion"]));
}
