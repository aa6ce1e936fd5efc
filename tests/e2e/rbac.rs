//! What `pintle rbac` prints is enough, and a permission that is missing is named.

use pintle_tests::*;

#[test]
fn a_missing_permission_is_reported_by_verb_and_kind_and_can_be_given_later() {
    let cluster = ControlPlane::shared();
    cluster.install_crds("website");
    let api = cluster.namespace("rbac");
    let namespace = api.namespace();
    let mut rbac = pintle();
    rbac.arg("rbac").arg(plugin("website")).args(["--namespace", namespace]);
    let roles = output(rbac.args(["--service-account", &format!("{namespace}:host")]));
    let kinds: Vec<_> = api.apply_yaml(&roles).iter().map(|it| it["kind"].clone()).collect();
    assert_eq!(kinds, ["Role", "RoleBinding"]);

    let mut rules = api.get("Role", "pintle-website")["rules"].take();
    for (resource, verb) in [("services", "create"), ("secrets", "watch")] {
        let holds = |rule: &&mut Value| items(&rule["resources"]).any(|it| it == resource);
        let rule = rules.as_array_mut().unwrap().iter_mut().find(holds).unwrap();
        rule["verbs"].as_array_mut().unwrap().retain(|it| it != verb);
    }
    api.patch("Role", "pintle-website", &json!({"rules": rules}));
    let user = cluster.service_account(namespace, "host");
    let metrics = format!("127.0.0.1:{}", free_port());
    let host = cluster.host().plugin("website").namespace(namespace).user(user);
    let host = host.args(["--metrics-listen", &metrics]).start();
    api.apply_yaml(
        "
{apiVersion: v1, kind: Secret, metadata: {name: login}}
---
{apiVersion: example.com/v1, kind: Website, metadata: {name: open}, spec: {}}
---
{apiVersion: example.com/v1, kind: Website, metadata: {name: closed}, spec: {credentials: login}}",
    );

    eventually("an Event names the permission", || {
        let names =
            |event: &Value| text(&event["message"]).contains(r#"create resource "services""#);
        api.events("open").iter().any(names)
    });
    host.wait_for_log("may not list and watch Secret");
    let (_, page) = http_get(&format!("http://{metrics}/metrics")).unwrap();
    assert!(page.contains(r#"pintle_watch_failing{api_version="v1",kind="Secret"} 1"#), "{page}");

    api.apply_yaml(&roles);
    for name in ["open", "closed"] {
        api.wait("Service", name, |_| true);
    }
}

#[test]
fn the_config_switches_rules_on() {
    let folder = Scratch::new().unwrap();
    let reads_namespaces = |config: Value| {
        let file = folder.join("puppet.yaml");
        let spec = json!({"config": config});
        let settings = json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "Plugin", "spec": spec});
        std::fs::write(&file, settings.to_string()).unwrap();
        let roles = output(pintle().arg("rbac").arg(plugin("puppet")).arg("--config").arg(file));
        roles.contains("- namespaces\n")
    };
    assert!(!reads_namespaces(json!({})));
    assert!(reads_namespaces(json!({"readNamespaces": true})));
}
