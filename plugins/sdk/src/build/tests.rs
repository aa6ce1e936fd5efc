use serde_json::json;

use super::*;

fn web() -> Meta {
    meta("web").selected_by([("app", "web")])
}

#[test]
fn one_call_sets_what_must_agree() {
    let settings = || config_map("web.settings");
    let built = deployment(web().label("tier", "front").annotation("note", "ours"))
        .pod_labels([("app", "other"), ("team", "a")])
        .init_container(container("check", "i").mount("/in", settings()))
        .container(container("web", "i").env("A", "1").env("A", "2").mount("/etc", settings()))
        .build();
    let mount = |path| json!([{"name": "web-settings", "mountPath": path}]);
    let pod = json!({
        "containers": [{
            "name": "web", "image": "i",
            "env": [{"name": "A", "value": "2"}],
            "volumeMounts": mount("/etc"),
        }],
        "initContainers": [{"name": "check", "image": "i", "volumeMounts": mount("/in")}],
        "volumes": [{"name": "web-settings", "configMap": {"name": "web.settings"}}],
    });
    let expected = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {
            "name": "web",
            "labels": {"app": "web", "tier": "front"},
            "annotations": {"note": "ours"},
        },
        "spec": {
            "selector": {"matchLabels": {"app": "web"}},
            "template": {
                "metadata": {"labels": {"app": "web", "tier": "front", "team": "a"}},
                "spec": pod,
            },
        },
    });
    assert_eq!(json!(built.unwrap()), expected);
}

#[test]
fn build_names_the_clash() {
    let main = || container("main", "i");
    for (container, clash) in [
        (main().mount("/a", secret("x")).mount("/b", config_map("x")), "different volumes"),
        (main().mount("/a", empty_dir("x")).mount("/a", empty_dir("y")), "two mounts at \"/a\""),
        (main().mount("/a", existing("data")), "mounts \"data\", which is not"),
        (main().port("a", 1).port("a", 2), "two ports named \"a\""),
        (main().port("a", 1).port("b", 1), "port 1/TCP twice"),
    ] {
        let error = deployment(web()).container(container).build().unwrap_err().to_string();
        assert!(error.starts_with("Deployment web: ") && error.contains(clash), "{error}");
    }
    assert!(deployment(web()).container(main()).init_container(main()).build().is_err());
    assert!(daemon_set(meta("web")).container(main()).build().is_err());
}

#[test]
fn a_claim_template_counts_as_a_volume() {
    let built = stateful_set(web())
        .claim_template(meta("data").volume_claim("1Gi", None))
        .container(container("main", "i").mount("/data", existing("data")))
        .build();
    assert_eq!(built.unwrap().spec.unwrap().template.spec.unwrap().volumes, None);
}

#[test]
fn only_a_floating_image_needs_a_pull_policy() {
    for (image, policy) in [
        ("server", Some("IfNotPresent")),
        ("registry:5000/server", Some("IfNotPresent")),
        ("server:latest", Some("IfNotPresent")),
        ("server:latest@sha256:00", Some("IfNotPresent")),
        ("registry:5000/server:1.2", None),
        ("server@sha256:00", None),
    ] {
        let (built, _) = container("web", image).pull_once().build();
        assert_eq!(built.image_pull_policy.as_deref(), policy, "{image}");
    }
    let (chosen, _) = container("web", "server").pull_policy("Always").pull_once().build();
    assert_eq!(chosen.image_pull_policy.as_deref(), Some("Always"));
}
