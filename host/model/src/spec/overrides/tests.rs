use super::*;

fn deployments() -> Kind {
    Kind::namespaced("apps/v1", "Deployment", "deployments")
}

fn child() -> Value {
    let main = json!({"name": "main", "image": "docker.io/shop/web:1", "args": ["-a"], "env": [{"name": "A", "value": "1"}]});
    let pod =
        json!({"containers": [main], "tolerations": [{"key": "own"}], "serviceAccountName": "web"});
    json!({"metadata": {"name": "blog-web", "labels": {"tier": "front"}}, "spec": {"template": {"spec": pod}}})
}

fn overridden(one: &Value) -> anyhow::Result<Value> {
    let (overrides, mut child) = ([serde_json::from_value(one.clone())?], child());
    let roles = Kind::namespaced("rbac.authorization.k8s.io/v1", "Role", "roles");
    check(&overrides, &[&deployments(), &roles])?;
    apply(&overrides, &deployments().key("shop", "blog-web"), &mut child)?;
    Ok(child)
}

fn in_pod(fields: Value) -> Value {
    json!({"patch": {"spec": {"template": {"spec": fields}}}})
}

#[test]
fn changes_what_it_names_and_keeps_the_rest() {
    let main = |fields: Value| {
        let mut container = fields;
        container["name"] = "main".into();
        in_pod(json!({"containers": [container]}))
    };
    let mirror = |name: &str| json!({"images": [{"name": name, "newName": "mirror.example/hub"}]});
    let add = |path: &str| json!({"jsonPatch": [{"op": "add", "path": format!("/spec/template/spec/{path}"), "value": "x"}]});
    for (one, pointer, expected) in [
        (
            in_pod(json!({"tolerations": [{"key": "spot"}]})),
            "/tolerations",
            json!([{"key": "own"}, {"key": "spot"}]),
        ),
        (in_pod(json!({"tolerations": null})), "/tolerations", json!(null)),
        (
            main(json!({"env": [{"name": "B"}]})),
            "/containers/0/env",
            json!([{"name": "A", "value": "1"}, {"name": "B"}]),
        ),
        (main(json!({"args": ["-b"]})), "/containers/0/args", json!(["-b"])),
        (main(json!({"args": ["-b"]})), "/containers/0/image", json!("docker.io/shop/web:1")),
        (mirror("docker.io"), "/containers/0/image", json!("mirror.example/hub/shop/web:1")),
        (mirror("docker.io/shop/web"), "/containers/0/image", json!("mirror.example/hub:1")),
        (mirror("docker.io/sho"), "/containers/0/image", json!("docker.io/shop/web:1")),
        (add("containers/0/args/-"), "/containers/0/args", json!(["-a", "x"])),
        (add("containers/0/command/-"), "/containers/0/command", json!(["x"])),
        (add("nodeSelector/disk"), "/nodeSelector", json!({"disk": "x"})),
    ] {
        let child = overridden(&one).unwrap();
        let found = child["spec"]["template"]["spec"].pointer(pointer);
        assert_eq!(found.unwrap_or(&Value::Null), &expected, "{one}");
    }
}

#[test]
fn chooses_by_kind_name_namespace_and_labels() {
    for (target, is_chosen) in [
        (json!({}), true),
        (
            json!({"kind": "Deployment", "name": "*-web", "namespace": "shop", "selector": "tier=front"}),
            true,
        ),
        (json!({"name": "b*g*w*"}), true),
        (json!({"name": "blog"}), false),
        (json!({"name": "blog-web*web"}), false),
        (json!({"namespace": "team-*"}), false),
        (json!({"selector": "tier!=front"}), false),
    ] {
        let changed = overridden(&json!({"target": target, "patch": {"a": 1}})).unwrap();
        assert_eq!(changed != child(), is_chosen, "{target}");
    }
    let all = [serde_json::from_value(json!({"patch": {"a": 1}})).unwrap()];
    let role = Kind::cluster("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles");
    assert!(!apply(&all, &role.key("", "a"), &mut json!({})).unwrap());
}

#[test]
fn refuses_what_would_change_ownership_or_access() {
    let operation = |operation: Value| json!({"jsonPatch": [operation]});
    for (one, expected) in [
        (
            json!({"patch": {"metadata": {"ownerReferences": null}}}),
            "patch: metadata.ownerReferences decides",
        ),
        (json!({"patch": {"metadata": {"namespace": "other"}}}), "metadata.namespace"),
        (
            json!({"patch": {"metadata": {"labels": {"pintle.dev/retain": "true"}}}}),
            "pintle.dev/retain",
        ),
        (in_pod(json!({"serviceAccountName": "admin"})), "serviceAccountName"),
        (
            operation(json!({"op": "add", "path": "/spec/selector/a", "value": "b"})),
            "jsonPatch: spec.selector",
        ),
        (
            operation(json!({"op": "replace", "path": "/metadata", "value": {}})),
            "on Deployment shop/blog-web: metadata.name",
        ),
        (
            operation(
                json!({"op": "move", "from": "/spec/template/spec/serviceAccountName", "path": "/a"}),
            ),
            "serviceAccountName",
        ),
        (operation(json!({"op": "remove", "path": "/spec/absent"})), "jsonPatch at /spec/absent"),
        (json!({"target": {"kind": "Role"}, "patch": {"rules": []}}), "a Role gives access"),
        (json!({"target": {"kind": "deployment"}, "patch": {"a": 1}}), "only Deployment"),
        (in_pod(json!({"containers": [{"name": "main", "$patch": "delete"}]})), "use jsonPatch"),
        (json!({"target": {"kind": "Deployment"}}), "give it a patch"),
    ] {
        let error = format!("{:#}", overridden(&one).unwrap_err());
        assert!(error.starts_with("spec.overrides[0]") && error.contains(expected), "{error}");
    }
}
