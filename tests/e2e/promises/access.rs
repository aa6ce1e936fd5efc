//! Declared access is all the access.

use super::*;

#[test]
fn nothing_is_written_if_any_part_is_beyond_the_declaration() {
    let stage = Stage::new("access");
    let rbac = "rbac.authorization.k8s.io";
    let role = |resource: &str| {
        let rules = json!([{"apiGroups": [""], "resources": [resource], "verbs": ["get"]}]);
        json!({"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": {"name": "r"}, "rules": rules})
    };
    let admin = json!({"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"});
    let other = stage.api.apply(&map("other", "1"));
    for (step, sign) in [
        (json!({"get": {"kind": "Pod", "name": "a"}}), "`read` to Pod"),
        (json!({"get": {"kind": "Namespace", "name": "default"}}), "`read` to Namespace"),
        (json!({"list": {"kind": "Secret", "namespace": "*"}}), "not in every namespace"),
        (
            json!({"child": with(secret("a", "whatever"), json!({"metadata": {"namespace": "default"}}))}),
            "not in namespace default",
        ),
        (
            json!({"child": {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}}}),
            "`own` to ServiceAccount",
        ),
        (json!({"amend": [{"kind": "Secret", "name": "a"}, {}]}), "`amend` to Secret"),
        (json!({"child": role("secrets")}), "get secrets"),
        (
            json!({"child": {"apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": {"name": "b"}, "roleRef": admin}}),
            "cluster-admin",
        ),
        (
            json!({"child": with(map("a", "1"), json!({"metadata": {"labels": {"pintle.dev/owner": "x"}}}))}),
            "sets pintle.dev/owner",
        ),
        (json!({"child": with(map("a", "1"), controlled_by(&other))}), "as its controller"),
    ] {
        stage.script(json!([{"child": map("innocent", "1")}, step]));
        stage.event(sign);
    }
    assert!(stage.host.writes().iter().all(|write| write.resource == "events"));
    stage.script(json!([{"child": role("configmaps")}]));
    stage.exists("Role", "r");
}

#[test]
fn a_switch_in_the_config_adds_access() {
    let stage = Stage::with("switch", &json!({"config": {"readNamespaces": true}}));
    stage.script(json!([{"get": {"as": "in", "kind": "Namespace", "name": "default"}}, {"child": map("out", "$in/kind")}]));
    stage.holds("out", "Namespace");
}

#[test]
fn in_a_cluster_the_hosts_namespace_is_out_of_reach() {
    let cluster = ControlPlane::shared();
    cluster.install_crds("puppet");
    let (api, home) = (cluster.namespace("tenant"), cluster.namespace("home"));
    let host = cluster.host().plugin("puppet").namespace(api.namespace());
    let host = host
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("POD_NAMESPACE", home.namespace())
        .start();
    let stage = Stage { api, host };
    stage.script(json!([{"child": with(map("a", "1"), json!({"metadata": {"namespace": home.namespace()}}))}]));
    stage.event("host's own namespace");
    assert!(home.find("ConfigMap", "a").is_none());
}
