//! A child is deleted and made anew only on proof that it must be, and can be.

use pintle_tests::eventually;

use super::*;

#[test]
fn nothing_is_deleted_for_a_word_in_a_value_or_for_an_object_that_would_be_refused() {
    let stage = Stage::new("proof");
    stage.script(json!([{"recreate": service("web")}, {"recreate": deployment("web", "web")}]));
    let before = [stage.exists("Service", "web"), stage.exists("Deployment", "web")];

    let labelled =
        with(service("web"), json!({"metadata": {"labels": {"policy": "immutable infra"}}}));
    let named =
        with(service("web"), json!({"spec": {"ports": [{"name": "is immutable", "port": 80}]}}));
    for (bad, sign) in [(labelled, "metadata.labels"), (named, "spec.ports[0].name")] {
        stage.script(json!([{"recreate": bad}, {"recreate": deployment("web", "web")}]));
        stage.event(sign);
    }

    let none = json!({"count/deployments.apps": "0"});
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"}, "spec": {"hard": none}});
    stage.api.apply(&quota);
    stage.api.set_status("ResourceQuota", "full", &json!({"hard": none, "used": none}));
    eventually("the quota holds", || stage.api.dry_run(&deployment("probe", "probe")).is_err());
    stage.script(json!([{"recreate": service("web")}, {"recreate": deployment("web", "moved")}]));
    stage.event("a new one would be refused");
    for object in &before {
        assert_eq!(uid(&stage.api.get(text(&object["kind"]), "web")), uid(object));
    }

    stage.api.delete("ResourceQuota", "full");
    stage.api.wait("Deployment", "web", |new| uid(new) != uid(&before[1]));
}

#[test]
fn a_service_is_recreated_though_it_holds_its_own_node_port() {
    let stage = Stage::new("node-port");
    let script = |address: &str| {
        let ports = json!([{"port": 80, "nodePort": 31871}]);
        let spec = json!({"spec": {"type": "NodePort", "clusterIP": address, "ports": ports}});
        stage.script(json!([{"recreate": with(service("web"), spec)}]))
    };
    script("10.96.0.71");
    stage.exists("Service", "web");
    script("10.96.0.72");
    stage.api.wait("Service", "web", |web| web["spec"]["clusterIP"] == "10.96.0.72");
}

#[test]
fn the_brake_stops_recreates_and_the_waves_after_a_delete() {
    let cluster = ControlPlane::shared();
    cluster.install_crds("puppet");
    let api = cluster.namespace("braked");
    let host =
        cluster.host().plugin("puppet").spec("puppet", &json!({"limits": {"brakeParents": 0}}));
    let host = host.namespace(api.namespace()).env("POD_NAMESPACE", api.namespace()).start();
    let stage = Stage { api, host };
    let switch = |value: &str, on: Value| {
        stage.api.apply(&with(map("switch", value), json!({"data": {"on": on}})))
    };
    let (read, value) =
        (json!({"get": {"as": "in", "kind": "ConfigMap", "name": "switch"}}), "$in/data/value");
    switch("a", Value::Null);
    stage.script(json!([read, {"recreate": deployment("web", value)}, "wave", {"child": map("after-recreate", value)}]));
    let remove = json!({"if": ["$in/data/on", [{"remove": {"kind": "ConfigMap", "name": "old"}}, "wave", {"child": map("after-delete", "1")}, {"wait": "for ever"}]]});
    stage.parent("Puppet", "q", json!({"steps": [read, remove, {"child": map("old", "1")}]}));
    stage.holds("after-recreate", "a");
    let web = stage.exists("Deployment", "web");
    stage.exists("ConfigMap", "old");

    switch("b", json!("yes"));
    for parent in ["p", "q"] {
        let is_braked =
            || stage.api.events(parent).iter().any(|it| it["reason"] == "DeletionBraked");
        eventually("the parent is braked", is_braked);
    }
    assert_eq!(uid(&stage.api.get("Deployment", "web")), uid(&web));
    assert_eq!(stage.api.get("ConfigMap", "after-recreate")["data"]["value"], "a");
    assert!(stage.api.find("ConfigMap", "after-delete").is_none());

    stage.api.delete("ConfigMap", "pintle-brake-puppet");
    stage.holds("after-recreate", "b");
    stage.holds("after-delete", "1");
    stage.api.wait_gone("ConfigMap", "old");
}
