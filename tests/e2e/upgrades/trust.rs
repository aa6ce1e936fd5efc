//! `spec.trustedNamespaces`: what the host enforces, and the hold of an upgrade that would cut off.
//!
//! What each product does for a namespace that is not trusted is in its own cases.

use super::*;

fn cluster_role(name: &str) -> Value {
    let rule = json!({"verbs": ["get"], "apiGroups": [""], "resources": ["configmaps"]});
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}, "rules": [rule]})
}

#[test]
fn a_cluster_wide_role_needs_trust_and_goes_with_it_once_that_is_approved() {
    let stage = Stage::new("trust");
    let (api, team) = (&stage.api, stage.api.namespace());
    let mut role = cluster_role("own");
    role["kind"] = json!("Role");
    api.apply(&parent("Puppet", "p", json!([{"child": role}, {"child": cluster_role(team)}])));
    let _host = stage.host().plugin("puppet").start();
    let refusal = eventually_some("the refusal is told", || {
        api.events("p").into_iter().find(|it| it["reason"] == "WriteRefused")
    });
    assert_says(text(&refusal["message"]), &[team, "spec.trustedNamespaces of the Plugin puppet"]);
    api.wait("Role", "own", |_| true);
    assert_eq!(api.find("ClusterRole", team), None);

    stage.apply(&json!({"trustedNamespaces": [team]}), "Running");
    api.wait("ClusterRole", team, |_| true);
    let held = stage.apply(&json!({"trustedNamespaces": ["other"]}), "Held");
    assert_eq!(condition(&held, "Held")["reason"], "Untrusted");
    assert_says(text(&held["message"]), &[&format!("spec.trustedNamespaces: {team};")]);
    api.get("ClusterRole", team);
    stage.rollout("approve", 0);
    stage.wait("Running");
    api.wait_gone("ClusterRole", team);

    let failed = stage.apply(&json!({"trustedNamespaces": ["team-*"]}), "Failed");
    assert_says(text(&failed["message"]), &["trustedNamespaces", "give whole names"]);
}

#[test]
fn a_revision_from_a_record_of_the_first_format_keeps_the_trust_that_it_had() {
    let stage = Stage::new("first-format");
    let (api, team) = (&stage.api, stage.api.namespace());
    let mut host = stage.host().plugin("puppet").start();
    let mut record = stage.apply(&json!({}), "Running")["scopes"][0].take();
    stage.apply(&json!({"trustedNamespaces": "*"}), "Running");
    api.apply(&parent("Puppet", "p", json!([{"child": cluster_role(team)}])));
    api.wait("ClusterRole", team, |_| true);

    host.kill();
    stage.lose("-rollout-");
    stage.ask("puppet", &json!({"config": {}}));
    record.as_object_mut().unwrap().remove("host");
    api.set_status("Plugin", "puppet", &json!({"scopes": [record]}));
    host.restart();
    assert_says(
        text(&stage.wait("Held")["message"]),
        &[&format!("spec.trustedNamespaces: {team};")],
    );
    api.delete("ClusterRole", team);
    api.wait("ClusterRole", team, |_| true);
}

#[test]
fn an_upgrade_names_just_the_namespaces_that_products_rely_on_and_cuts_none_off() {
    let cluster = ControlPlane::start();
    let api = cluster.api();
    api.apply(&pintle_manager::rollout::crd());
    ["jaeger", "loki"].iter().for_each(|name| cluster.install_crds(name));
    let [jaeger, application, _] = Samples::read("jaeger").unwrap().try_into().unwrap();
    let [store, stack] = Samples::read("loki").unwrap().try_into().unwrap();
    let mut selecting = stack.clone();
    selecting["spec"]["rules"] = json!({"enabled": true, "selector": {}, "namespaceSelector": {}});
    let groups = json!([{"name": "g", "rules": [{"alert": "A", "expr": "vector(1)"}]}]);
    let rule = json!({"apiVersion": "loki.grafana.com/v1", "kind": "AlertingRule", "metadata": {"name": "a"}, "spec": {"tenantID": "shop", "groups": groups}});
    for (namespace, objects) in [
        ("tracing", vec![jaeger.clone()]),
        ("logging", vec![store.clone(), selecting]),
        ("shop", vec![application.clone(), rule]),
        ("unshared", vec![jaeger, application, store, stack]),
    ] {
        Samples::put(&api.within(namespace), &objects).unwrap();
    }
    let all = json!({"trustedNamespaces": "*"});
    let mut host = cluster
        .host()
        .plugin("jaeger")
        .spec("jaeger", &all)
        .plugin("loki")
        .spec("loki", &all)
        .start();
    api.within("shop").wait("Deployment", "hotrod", |it| it.to_string().contains(".tracing.svc"));
    api.within("logging").wait("ConfigMap", "logs-rules-0", |it| it["data"].is_object());
    host.settle();

    host.kill();
    for (plugin, own) in [("jaeger", "pintle-rollout-jaeger"), ("loki", "pintle-rollout-loki")] {
        api.delete("ConfigMap", own);
        api.delete("Plugin", plugin);
        host.set_spec(plugin, &json!({}));
    }
    let before = changes(&host).len();
    host.restart();
    let relied_on = [("jaeger", "tracing"), ("loki", "logging")];
    for (plugin, namespace) in relied_on {
        let held = api.wait("Plugin", plugin, |it| it["status"]["phase"] == "Held");
        assert_says(
            text(&held["status"]["message"]),
            &[&format!("spec.trustedNamespaces: {namespace};")],
        );
    }
    for (plugin, namespace) in relied_on {
        host.settle();
        host.set_spec(plugin, &json!({"trustedNamespaces": [namespace]}));
        api.wait("Plugin", plugin, |it| it["status"]["phase"] == "Running");
    }
    host.settle();
    assert_eq!(
        changes(&host).split_off(before).iter().map(ToString::to_string).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn a_first_install_does_not_strip_the_agents_that_a_former_operator_gave_across_namespaces() {
    let cluster = ControlPlane::start();
    let (api, shop) = (cluster.api(), cluster.api().within("shop"));
    api.apply(&pintle_manager::rollout::crd());
    cluster.install_crds("jaeger");
    let [jaeger, mut application, _] = Samples::read("jaeger").unwrap().try_into().unwrap();
    application["metadata"]["labels"] = json!({"sidecar.jaegertracing.io/injected": "traces"});
    let containers = application["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap();
    containers.push(json!({"name": "jaeger-agent", "image": "jaegertracing/jaeger-agent:1.62.0"}));
    application["status"] = json!({"observedGeneration": 1});
    Samples::put(&api.within("tracing"), &[jaeger]).unwrap();
    Samples::put(&shop, &[application]).unwrap();

    let host = cluster.host().plugin("jaeger").start();
    let held = api.wait("Plugin", "jaeger", |it| it["status"]["phase"] == "Held");
    assert_says(text(&held["status"]["message"]), &["spec.trustedNamespaces: tracing;"]);
    host.settle();
    assert_eq!(shop.get("Deployment", "hotrod")["metadata"]["generation"], 1);
}
