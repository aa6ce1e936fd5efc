//! `spec.overrides`, as a part of the revision.

use super::*;

#[test]
fn an_override_is_previewed_goes_out_in_steps_and_is_withdrawn() {
    let fleet = Fleet::start("overrides", Origin::Resource, &[]);
    let (stage, api) = (&fleet.stage, &fleet.stage.api);
    let patch = json!({"metadata": {"annotations": {"example.com/backup": "daily"}}});
    let mut spec = with(
        version(1, &[]),
        "overrides",
        json!([{"target": {"kind": "ConfigMap", "name": "p*"}, "patch": patch}]),
    );
    let is_patched = |it: &Value| it["metadata"]["annotations"]["example.com/backup"] == "daily";

    let file = Scratch::new().unwrap();
    let settings = json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": "puppet"}, "spec": spec});
    fs::write(file.join("puppet.yaml"), settings.to_string()).unwrap();
    let (wasm, config) = (plugin("puppet"), file.join("puppet.yaml"));
    let (exit, said) =
        stage.pintle(&["diff", wasm.to_str().unwrap(), "--config", config.to_str().unwrap()]);
    assert_eq!(exit, 1, "{said}");
    assert_says(&said, &["example.com/backup", "8 changed"]);

    spec["rollout"] = json!({"steps": [fleet.step, {"percent": 100, "approval": true}]});
    stage.apply(&spec, "Held");
    fleet.first.iter().for_each(|name| _ = api.wait("ConfigMap", name, is_patched));
    assert!(!fleet.rest.iter().any(|name| is_patched(&api.get("ConfigMap", name))));
    let (_, listed) = stage.pintle(&["status", "--output=json"]);
    let listed: Value = listed.parse().unwrap();
    let revision =
        |name: &str| &items(&listed["parents"]).find(|it| it["name"] == name).unwrap()["revision"];
    assert_ne!(revision(&fleet.first[0]), revision(&fleet.rest[0]));
    stage.rollout("approve", 0);
    stage.wait("Running");
    fleet.rest.iter().for_each(|name| _ = api.wait("ConfigMap", name, is_patched));

    stage.apply(&version(1, &[]), "Running");
    for name in fleet.first.iter().chain(&fleet.rest) {
        api.wait("ConfigMap", name, |it| !is_patched(it));
    }
}

#[test]
fn an_override_adds_a_toleration_and_a_mirror_and_cannot_touch_ownership_or_access() {
    let stage = Stage::new("mirror");
    let api = &stage.api;
    api.apply(&parent(
        "Puppet",
        "p",
        json!([{"child": workload("Deployment", "docker.io/shop/web:1")}]),
    ));
    let host = stage.host().plugin("puppet").start();
    let pod = json!({"tolerations": [{"key": "spot", "operator": "Exists"}]});
    let good = json!({"patch": {"spec": {"template": {"spec": pod}}}, "images": [{"name": "docker.io", "newName": "mirror.example"}]});
    stage.apply(&json!({"overrides": [good]}), "Running");
    let live = api.wait("Deployment", "p", |it| {
        it["spec"]["template"]["spec"]["tolerations"] == pod["tolerations"]
    });
    assert_eq!(
        live["spec"]["template"]["spec"]["containers"][0]["image"],
        "mirror.example/shop/web:1"
    );

    host.settle();
    let before = changes(&host).len();
    for (bad, phase, words) in [
        (
            json!({"patch": {"metadata": {"ownerReferences": []}}}),
            "Failed",
            "metadata.ownerReferences",
        ),
        (
            json!({"target": {"kind": "RoleBinding"}, "patch": {"subjects": []}}),
            "Failed",
            "gives access",
        ),
        (
            json!({"jsonPatch": [{"op": "replace", "path": "/metadata", "value": {"name": "q"}}]}),
            "Held",
            "metadata.name",
        ),
    ] {
        let status = stage.apply(&json!({"overrides": [good, bad]}), phase);
        assert_says(text(&status["message"]), &["spec.overrides[1]", words]);
    }
    assert_eq!(changes(&host).len(), before);
}
