//! What must neither promote a bad revision nor roll back a good one.

use std::time::Duration;

use pintle_model::share::percentile;

use super::*;

#[test]
fn a_stuck_step_is_not_promoted_while_the_parents_cannot_be_listed() {
    let mut fleet = Fleet::start("unlisted", Origin::Resource, &[]);
    let stuck = fleet.staged(version(2, &gated()));
    fleet.apply(&stuck, "RollingOut");
    fleet.wait_for(&fleet.first, 2);
    fleet.host.kill();

    let (api, rbac) = (fleet.stage.api.clone(), "rbac.authorization.k8s.io");
    let (api_version, metadata) = (format!("{rbac}/v1"), json!({"name": api.namespace()}));
    let allow = |groups: &[&str]| {
        let rules = json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]);
        api.apply(&json!({"apiVersion": api_version, "kind": "ClusterRole", "metadata": metadata, "rules": rules}));
    };
    allow(&["", "apps", "batch", "pintle.dev", rbac]);
    api.apply(&json!({
        "apiVersion": api_version, "kind": "ClusterRoleBinding", "metadata": metadata,
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": api.namespace()},
        "subjects": [{"kind": "ServiceAccount", "namespace": api.namespace(), "name": "host"}],
    }));
    let user = fleet.stage.cluster.service_account(api.namespace(), "host");
    fleet.host = fleet.stage.host().plugin("puppet").user(user).start();
    api.wait("Plugin", "puppet", |plugin| {
        condition(&plugin["status"], "Watching")["status"] == "False"
    });
    let is_stuck = || api.get("Plugin", "puppet")["status"]["phase"] == "RollingOut";
    consistently("the step waits", Duration::from_secs(3), is_stuck);
    allow(&["*"]);
    fleet.assert_repairs(&fleet.first[0], 2);
    fleet.assert_rest_untouched();
}

#[test]
fn a_second_edit_during_a_stuck_step_goes_no_further_and_is_never_ready() {
    let fleet = Fleet::start("second", Origin::Resource, &[]);
    // As a Pod does, a parent that was made ill stays so for a while under the stable revision.
    let ill = json!([{"get": {"as": "ill", "kind": "ConfigMap", "name": "ill-{name}"}}, {"if": ["$ill", [{"healthy": false}]]}]);
    fleet
        .first
        .iter()
        .for_each(|name| _ = fleet.stage.api.apply(&parent("Puppet", name, ill.clone())));
    fleet.host.settle();
    fleet.apply(&fleet.staged(version(2, &gated())), "RollingOut");
    fleet.wait_for(&fleet.first, 2);
    fleet
        .first
        .iter()
        .for_each(|name| _ = fleet.stage.api.apply(&config_map(&format!("ill-{name}"), json!({}))));
    let before = fleet.stage.api.get("Plugin", "puppet")["metadata"]["resourceVersion"].take();

    fleet.apply(&fleet.staged(version(3, &gated())), "RollingOut");
    fleet.wait_for(&fleet.first, 3);
    fleet.assert_rest_untouched();
    let path = fleet.stage.api.path("Plugin", "").unwrap();
    let watch = format!("{path}?watch=true&timeoutSeconds=1&resourceVersion={}", text(&before));
    let events = fleet.stage.api.request("GET", &watch, None).unwrap();
    assert!(text(&events).lines().count() > 2, "{events}");
    for event in text(&events).lines().map(|line| line.parse::<Value>().unwrap()) {
        assert_eq!(condition(&event["object"]["status"], "Ready")["status"], "False", "{event}");
    }
}

#[test]
fn the_first_step_that_changes_a_parent_changes_one() {
    let fleet = Fleet::start("witness", Origin::Resource, &[]);
    let place =
        |name: &String| percentile(text(&fleet.stage.api.get("Puppet", name)["metadata"]["uid"]));
    fleet
        .first
        .iter()
        .for_each(|name| _ = fleet.stage.api.apply(&parent("Puppet", name, json!(["pause"]))));
    let spec = fleet.staged(version(2, &gated()));
    let (lowest, rest): (Vec<_>, Vec<_>) =
        fleet.rest.iter().cloned().partition(|name| place(name) == place(&fleet.rest[0]));
    fleet.apply(&spec, "RollingOut");
    fleet.wait_for(&lowest, 2);
    fleet.host.settle();
    fleet.wait_for(&rest, 1);
}

#[test]
fn a_namespace_that_is_being_deleted_rolls_nothing_back() {
    let stage = Stage::new("stays");
    let leaving = stage.cluster.namespace("leaves");
    let input = json!([{"require": {"kind": "Secret", "name": "input"}}]);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "input"}});
    let _host = stage.host().plugin("puppet").namespace(leaving.namespace()).start();
    for (api, name) in [(&stage.api, "a"), (&leaving, "refused"), (&leaving, "waits")] {
        api.apply(&secret);
        api.apply(&parent("Puppet", name, if name == "waits" { input.clone() } else { json!([]) }));
    }
    let at_once = |spec| with(spec, "rollout", json!({"steps": [], "deadlineSeconds": 8}));
    stage.apply(&at_once(version(1, &[])), "Running");
    stage.api.wait("Plugin", "puppet", |plugin| plugin["status"]["healthy"] == "3/3");
    stage.apply(&at_once(version(2, &gated())), "RollingOut");
    wait_for_version(&leaving, "refused", 2);

    // No controller empties it here, so the test deletes a child and an input before their parents.
    leaving.delete("Namespace", leaving.namespace());
    eventually("it refuses new objects", || {
        leaving.dry_run(&config_map("new", json!({}))).is_err()
    });
    leaving
        .try_patch("ConfigMap", "refused", &json!({}))
        .map(|_| leaving.delete("ConfigMap", "refused"))
        .ok();
    leaving.find("Secret", "input").inspect(|_| leaving.delete("Secret", "input"));
    stage.api.apply(&config_map("gate", json!({})));
    stage.rollout("status", 0);
}

#[test]
fn a_broken_agent_image_stops_at_its_first_applications() {
    let stage = Stage::new("agents");
    let api = &stage.api;
    stage.cluster.install_crds("jaeger");
    let host = stage.host().plugin("jaeger").start();
    api.apply(&json!({"apiVersion": "jaegertracing.io/v1", "kind": "Jaeger", "metadata": {"name": "traces"}, "spec": {}}));
    let mut places = Vec::new();
    for name in ["a", "b", "c", "d", "e", "f"] {
        let mut shop: Value =
            workload("Deployment", "shop:1").to_string().replace("{name}", name).parse().unwrap();
        shop["metadata"]["annotations"] = json!({"sidecar.jaegertracing.io/inject": "traces"});
        places.push(percentile(text(&api.apply(&shop)["metadata"]["uid"])));
        let has_agent = |it: &Value| !it["spec"]["template"]["spec"]["containers"][1].is_null();
        let generation = api.wait("Deployment", name, has_agent)["metadata"]["generation"].take();
        let status = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1});
        api.set_status("Deployment", name, &status);
    }
    host.settle();
    let lowest = *places.iter().min().unwrap();
    let rollout = json!({"steps": [lowest + 1], "deadlineSeconds": 3});
    stage.ask("jaeger", &json!({"config": {"images": {"agent": "broken:1"}}, "rollout": rollout}));
    let plugin = api.wait("Plugin", "jaeger", |plugin| plugin["status"]["phase"] == "RolledBack");
    assert_says(text(&plugin["status"]["message"]), &["Deployment", "did not become healthy"]);
    let is_touched = |it: &&Value| {
        it["metadata"]["name"] != "traces"
            && it["metadata"]["generation"] != it["status"]["observedGeneration"]
    };
    assert_eq!(
        api.list("Deployment").iter().filter(is_touched).count(),
        places.iter().filter(|it| **it == lowest).count()
    );
}

#[test]
fn a_crd_that_would_prune_a_stored_value_is_held_before_it_is_applied() {
    let cluster = ControlPlane::start();
    let api = cluster.namespace("pruning");
    let mut host = cluster.host().plugin("website").args(["--install-crds"]).start();
    let phase = |phase: &str| {
        api.wait("Plugin", "website", |it| it["status"]["phase"] == phase)["status"].take()
    };
    phase("Running");
    api.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}));
    api.apply(&json!({"apiVersion": "example.com/v1", "kind": "Website", "metadata": {"name": "a"}, "spec": {"credentials": "login"}}));
    api.wait("Deployment", "a", |_| true);
    let is_kept = || api.get("Website", "a")["spec"]["credentials"] == "login";

    host.write_file("website.wasm", &website_with_kredentials());
    let held = phase("Held");
    assert_eq!(condition(&held, "Held")["reason"], "CrdPrunes");
    assert_says(text(&held["message"]), &["spec.credentials of Website"]);
    assert!(is_kept());

    // It is the same with no revision to compare with.
    host.kill();
    let home = api.within("default");
    home.list("ConfigMap")
        .iter()
        .for_each(|it| home.delete("ConfigMap", text(&it["metadata"]["name"])));
    api.delete("Plugin", "website");
    host.restart();
    assert_eq!(condition(&phase("Held"), "Held")["reason"], "CrdPrunes");
    host.settle();
    assert!(is_kept());

    // Once nothing would be lost, it goes ahead by itself.
    api.patch("Website", "a", &json!({"spec": {"credentials": null}}));
    phase("Running");
    let has_field = |field: &str| {
        api.wait("CustomResourceDefinition", "websites.example.com", |crd| {
            crd["spec"].to_string().contains(field)
        })
    };
    has_field("kredentials");

    // Only an approval lets a value go.
    let set = json!({"spec": {"kredentials": "login"}});
    eventually("it is stored", || {
        api.patch("Website", "a", &set)["spec"]["kredentials"] == "login"
    });
    host.write_file("website.wasm", &fs::read(plugin("website")).unwrap());
    phase("Held");
    output(cluster.command("pintle").args(["rollout", "approve", "website"]));
    has_field("\"credentials");
}
