//! A new Pod, as `helm upgrade` starts it: with another image, other values and an empty cache.

use std::time::Duration;

use super::*;
use crate::oci::Registry;

/// A version that also stamps what it admits.
fn admitting(number: u32, more: &[Value]) -> Value {
    let mut spec = version(number, more);
    spec["config"]["admit"] = number.to_string().into();
    spec
}

/// The flags of a replica that listens at `port`, while the API server calls `called`.
fn webhook_flags(stage: &Stage, port: u16, called: u16) -> [String; 3] {
    [
        format!("--webhook-listen=127.0.0.1:{port}"),
        format!("--webhook-url=https://127.0.0.1:{called}"),
        format!("--webhook-service={}", stage.api.namespace()),
    ]
}

/// The version that admits a new parent.
fn answerer(stage: &Stage) -> Option<String> {
    let admitted = stage.api.dry_run(&parent("Puppet", "probe", json!([]))).ok()?;
    admitted["metadata"]["annotations"]["test.example/by"].as_str().map(String::from)
}

#[test]
fn a_new_image_goes_out_in_steps_and_is_rolled_back_to_a_component_that_it_lacks() {
    let mut fleet = Fleet::start("image", Origin::Bundle, &[]);
    let mut broken = fleet.staged(version(2, &gated()));
    fleet.upgrade(&broken, &[]);
    fleet.wait(&broken, "RollingOut");
    fleet.wait_for(&fleet.first, 2);
    fleet.assert_rest_untouched();
    fleet.assert_repairs(&fleet.rest[0], 1);

    broken["rollout"]["deadlineSeconds"] = json!(1);
    fleet.apply(&broken, "RolledBack");
    fleet.wait_for(&fleet.first, 1);

    // Only the stable component and the one before it stay archived.
    let good = version(3, &[]);
    fleet.apply(&good, "Running");
    eventually("both are archived", || fleet.stage.own("-wasm-").len() == 2);
    fleet.apply(&version(4, &[]), "Running");
    eventually("the first is deleted", || fleet.stage.own("-wasm-").len() == 1);
}

#[test]
fn a_pod_whose_values_lost_a_setting_deletes_nothing() {
    let mut fleet = Fleet::start("values", Origin::Bundle, &[]);
    let lost = json!({"config": {}});
    fleet.upgrade(&lost, &[]);
    assert_eq!(condition(&fleet.wait(&lost, "Held"), "Held")["reason"], "Deletes");
    assert_says(&fleet.stage.rollout("status", 3), &["would delete or recreate 8 objects"]);
    fleet.assert_repairs(&fleet.first[0], 1);
    assert!(!changes(&fleet.host).iter().any(|write| write.verb == "delete"));

    fleet.stage.rollout("approve", 0);
    fleet.stage.rollout("status", 0);
    fleet.rest.iter().for_each(|name| fleet.stage.api.wait_gone("ConfigMap", name));
}

#[test]
fn a_rejected_config_stays_out_under_another_component() {
    for is_archived in [true, false] {
        let mut fleet = Fleet::start("rejected", Origin::Resource, &[]);
        let mut broken = fleet.staged(version(2, &gated()));
        broken["rollout"]["deadlineSeconds"] = json!(1);
        let digest = fleet.apply(&broken, "RolledBack")["digest"].take();
        fleet.wait_for(&fleet.first, 1);
        fleet.host.kill();
        if !is_archived {
            fleet.stage.lose("-wasm-");
        }
        fleet.upgrade(&broken, &[]);
        if !is_archived {
            // The new component takes the old one's place, with the old one's config.
            fleet.stage.api.wait("Plugin", "puppet", |it| it["status"]["digest"] != digest);
        }
        fleet.assert_repairs(&fleet.first[0], 1);
        fleet.wait(&broken, "RolledBack");
        assert_eq!(changes(&fleet.host).len(), 1, "{:#?}", changes(&fleet.host));
    }
}

#[test]
fn a_misspelt_key_or_a_damaged_component_shows_in_the_status_and_stops_nothing() {
    let (mut fleet, probe) = (Fleet::start("misspelt", Origin::Bundle, &[]), Probe::new());
    let misspelt = json!({"config": {"aftr": []}});
    fleet.upgrade(&misspelt, &probe.flags());
    probe.wait("/readyz", "ok");
    assert_says(text(&fleet.wait(&misspelt, "Failed")["message"]), &["aftr"]);
    fleet.assert_repairs(&fleet.first[0], 1);
    assert_says(&fleet.stage.rollout("status", 1), &["aftr"]);
    assert_says(&fleet.stage.rollout("undo", 0), &["has never run"]);

    fleet.host.kill();
    fleet.host.write_file("puppet.wasm", b"<html>");
    fleet.host.restart();
    probe.wait("/readyz", "ok");
    fleet.stage.api.wait("Plugin", "puppet", |it| {
        text(&it["status"]["message"]).contains("not a Wasm component")
    });
    fleet.assert_repairs(&fleet.first[0], 1);
}

#[test]
fn with_no_last_good_revision_a_misspelt_key_keeps_only_an_upgraded_pod_from_being_ready() {
    let (stage, probe) = (Stage::new("unready"), Probe::new());
    stage.api.apply(&parent("Puppet", "a", json!([{"status": {"done": true}}])));
    let misspelt = json!({"config": {"aftr": []}});
    let mut host =
        stage.host().plugin("puppet").spec("puppet", &misspelt).args(probe.flags()).start();
    probe.wait("/readyz", "ok");

    host.set_spec("puppet", &version(1, &[]));
    stage.api.wait("Puppet", "a", |parent| parent["status"]["done"] == true);
    host.settle();
    host.kill();
    ["-wasm-", "-rollout-"].iter().for_each(|part| stage.lose(part));
    host.set_spec("puppet", &misspelt);
    host.restart();
    probe.wait("/readyz", "plugin puppet cannot be served: spec.config is wrong");
    host.set_spec("puppet", &version(1, &[]));
    probe.wait("/readyz", "ok");
}

#[test]
fn a_pod_that_cannot_pull_serves_from_the_archive_or_is_not_ready_and_keeps_the_webhooks() {
    let (stage, registry, probe) = (Stage::new("pull"), Registry::start(), Probe::new());
    let (api, port) = (&stage.api, free_port());
    api.apply(&parent("Puppet", "a", json!([])));
    let spec = with(admitting(1, &[]), "source", json!({"oci": registry.push("puppet:1")}));
    let pod = |cache: &Scratch| {
        let host = stage.host().args(webhook_flags(&stage, port, port)).args(probe.flags());
        host.env("PINTLE_CACHE_DIR", cache.join("cache")).start()
    };
    let caches = [(); 3].map(|()| Scratch::new().unwrap());
    let host = pod(&caches[0]);
    stage.apply(&spec, "Running");
    eventually("it admits", || answerer(&stage).is_some());
    eventually("it is archived", || !stage.own("-wasm-").is_empty());
    registry.process.kill();

    drop(host);
    let host = pod(&caches[1]);
    probe.wait("/readyz", "ok");
    assert_says(text(&stage.wait("Failed")["message"]), &["cannot pull"]);
    api.delete("ConfigMap", "a");
    wait_for_version(api, "a", 1);

    drop(host);
    stage.lose("-wasm-");
    let webhooks = || api.get("ValidatingWebhookConfiguration", api.namespace())["webhooks"].take();
    let (before, host) = (webhooks(), pod(&caches[2]));
    probe.wait("/readyz", "plugin puppet cannot be served");
    host.wait_for_log("serving webhooks");
    consistently("the webhooks stay", Duration::from_secs(3), || webhooks() == before);
}

#[test]
fn a_standby_of_a_new_image_is_ready_and_admits_by_the_stable_revision() {
    let (stage, probe, called) = (Stage::new("standby"), Probe::new(), free_port());
    let replica =
        |port| stage.host().args(["--leader-elect"]).args(webhook_flags(&stage, port, called));
    let leader = replica(free_port()).plugin("puppet").spec("puppet", &admitting(1, &[])).start();
    eventually("it is archived", || !stage.own("-wasm-").is_empty());
    let cache = Scratch::new().unwrap();
    let standby =
        replica(called).file("puppet.wasm", &rebuilt_puppet()).spec("puppet", &admitting(2, &[]));
    let standby = standby.args(probe.flags()).env("PINTLE_CACHE_DIR", cache.join("cache")).start();
    probe.wait("/readyz", "ok");
    eventually("version 1 answers", || answerer(&stage).as_deref() == Some("1"));
    assert_eq!(standby.all_writes().len(), 0);

    leader.terminate();
    eventually("version 2 answers", || answerer(&stage).as_deref() == Some("2"));
}

#[test]
fn with_no_record_a_parent_beyond_the_step_is_repaired_and_a_new_one_is_served() {
    let mut fleet = Fleet::start("baseline", Origin::Bundle, &[]);
    fleet.stage.api.apply(&parent(
        "Puppet",
        "whole",
        json!([{"child": config_map("kept", json!({"a": "1"}))}]),
    ));
    fleet.stage.api.wait("ConfigMap", "kept", |_| true);
    fleet.forget();
    let waiting =
        with(version(2, &[]), "rollout", json!({"steps": [{"percent": 100, "approval": true}]}));
    fleet.upgrade(&waiting, &[]);
    fleet.wait(&waiting, "Held");
    let api = &fleet.stage.api;
    eventually("it is told", || {
        api.events("whole").iter().any(|it| it["reason"] == "UpgradePending")
    });
    api.patch("ConfigMap", "kept", &json!({"data": {"a": "2"}}));
    api.wait("ConfigMap", "kept", |it| it["data"]["a"] == "1");
    api.apply(&parent("Puppet", "new", json!([])));
    wait_for_version(api, "new", 2);
    fleet.assert_rest_untouched();

    fleet.stage.rollout("approve", 0);
    fleet.stage.rollout("status", 0);
    fleet.wait_for(&fleet.rest, 2);
}

#[test]
fn with_no_record_a_stopped_rollout_keeps_the_finalizers_until_the_plugin_goes() {
    let (stage, registry) = (Stage::new("stopped"), Registry::start());
    let api = &stage.api;
    api.apply(&parent("Marionette", "a", json!([])));
    let mut host = stage.host().plugin("puppet").spec("puppet", &version(1, &[])).start();
    wait_for_version(api, "a", 1);
    eventually("the component is archived", || !stage.own("-wasm-").is_empty());
    host.kill();
    ["-wasm-", "-rollout-"].iter().for_each(|part| stage.lose(part));
    api.delete("Plugin", "puppet");

    let mut waiting = with(version(2, &[]), "source", json!({"oci": registry.push("puppet:1")}));
    waiting["rollout"] = json!({"steps": [{"percent": 100, "approval": true}]});
    host = stage.host().start();
    stage.apply(&waiting, "Held");
    stage.rollout("undo", 0);
    stage.wait("RolledBack");
    host.settle();
    let finalizers = || api.get("Marionette", "a")["metadata"]["finalizers"].take();
    assert_eq!(finalizers(), json!(["test.example/strings"]));

    host.kill();
    api.delete("Plugin", "puppet");
    host.restart();
    api.wait_gone("Plugin", "puppet");
    assert_eq!(finalizers(), Value::Null);
}

#[test]
fn a_host_with_no_plugin_crd_is_protected_and_steered_too() {
    let cluster = ControlPlane::shared();
    cluster.install_crds("puppet");
    let api = cluster.namespace("no-crd");
    api.apply(&parent("Puppet", "a", json!([])));
    let host =
        cluster.host().plugin("puppet").spec("puppet", &version(1, &[])).namespace(api.namespace());
    let mut host = host.env("POD_NAMESPACE", api.namespace()).start();
    wait_for_version(&api, "a", 1);
    host.settle();
    host.kill();
    host.set_spec("puppet", &json!({}));
    host.restart();
    host.wait_for_log("is held");
    let is_told =
        |event: &Value| event["reason"] == "Held" && event["involvedObject"]["kind"] == "ConfigMap";
    eventually("an Event says so", || api.list("v1/Event").iter().any(is_told));
    api.get("ConfigMap", "a");

    let mut approve = cluster.command("pintle");
    output(approve.args(["rollout", "approve", "puppet", "--host-namespace", api.namespace()]));
    api.wait_gone("ConfigMap", "a");
}

#[test]
fn a_record_under_the_hosts_former_namespaces_does_not_come_back() {
    let stage = Stage::new("renamed");
    stage.api.apply(&parent("Puppet", "a", json!([])));
    let run = |number, more: &[&str]| {
        let host =
            stage.host().plugin("puppet").spec("puppet", &version(number, &[])).args(more).start();
        wait_for_version(&stage.api, "a", number);
        host.settle();
        changes(&host).len()
    };
    run(1, &[]);
    run(2, &["--namespace=default"]);
    assert_eq!((stage.own("-rollout-").len(), stage.own("-wasm-").len()), (1, 1));
    assert_eq!(run(3, &[]), 1, "version 1 has run again");
}
