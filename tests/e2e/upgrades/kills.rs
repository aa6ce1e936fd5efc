//! A host that is killed in any phase goes on from there, whichever way the change came.

use super::*;

#[test]
fn a_kill_at_each_phase_of_a_plugin_resource_resumes_there() {
    kill_at_each_phase(Fleet::start("kills", Origin::Resource, &[]));
}

#[test]
fn a_kill_at_each_phase_of_the_bundle_resumes_there() {
    kill_at_each_phase(Fleet::start("kills", Origin::Bundle, &[]));
}

fn kill_at_each_phase(mut fleet: Fleet) {
    // Spinning keeps the preflight going, and then has the revision held.
    let spinning = with(version(2, &[json!("spin")]), "limits", json!({"cpuMilliseconds": 150}));
    fleet.apply(&spinning, "Preflight");
    fleet.host.restart();
    fleet.wait(&spinning, "Held");
    fleet.stage.assert_resumes_quietly(&mut fleet.host);
    assert_eq!(changes(&fleet.host).len(), 8);

    // From here on the old component is only in the archive.
    let extra = json!({"child": config_map("{name}-extra", json!({}))});
    let waiting = fleet.staged(version(3, &[gated(), vec![extra]].concat()));
    fleet.upgrade(&waiting, &[]);
    let scope = fleet.wait(&waiting, "RollingOut")["scopes"][0].take();
    assert_ne!(scope["stable"]["digest"], scope["candidate"]["digest"]);
    assert_eq!(scope["stable"]["spec"]["config"], version(1, &[])["config"]);
    fleet.wait_for(&fleet.first, 3);
    let ill = format!("{}/8", fleet.rest.len());
    fleet.stage.api.wait("Plugin", "puppet", |plugin| plugin["status"]["healthy"] == ill);
    fleet.stage.assert_resumes_quietly(&mut fleet.host);

    // RollingBack is over too soon to be hit, so the record is left as such a kill would leave it.
    fleet.host.kill();
    let name = &fleet.stage.own("-rollout-")[0];
    let mut record: Value =
        text(&fleet.stage.api.get("ConfigMap", name)["data"]["record"]).parse().unwrap();
    record["rollback"] =
        json!({"revision": record["candidate"]["revision"], "percent": fleet.step});
    (record["candidate"]["state"], record["candidate"]["cause"]) =
        (json!("Rejected"), json!("it was slow"));
    fleet.stage.api.patch("ConfigMap", name, &json!({"data": {"record": record.to_string()}}));
    fleet.host.restart();
    fleet.wait(&waiting, "RollbackHeld");
    fleet.wait_for(&fleet.first, 1);
    fleet.stage.api.wait("Plugin", "puppet", |plugin| plugin["status"]["healthy"] == "8/8");
    fleet.stage.assert_resumes_quietly(&mut fleet.host);
    let extras = |fleet: &Fleet| fleet.stage.own("-extra").len();
    assert_eq!(extras(&fleet), fleet.first.len(), "the rollback stays within the deletion budget");

    // An approval waits for the next host.
    fleet.host.kill();
    fleet.stage.rollout("approve", 0);
    fleet.host.restart();
    fleet.wait(&waiting, "RolledBack");
    eventually("what the rejected version made is deleted", || extras(&fleet) == 0);
    fleet.open_gate();
    fleet.stage.assert_resumes_quietly(&mut fleet.host);
    fleet.assert_rest_untouched();
}

#[test]
fn a_kill_at_each_phase_with_no_earlier_revision_resumes_there() {
    let mut fleet = Fleet::start("kills", Origin::Bundle, &[]);
    fleet.forget();
    let dropping = json!({"config": {}});
    fleet.upgrade(&dropping, &[]);
    fleet.wait(&dropping, "Held");
    fleet.stage.assert_resumes_quietly(&mut fleet.host);

    // It reads as healthy until its own child is there.
    let own = json!({"get": {"as": "own", "kind": "ConfigMap", "name": "{name}"}});
    let breaks = json!({"if": ["$own/data/broken", [{"healthy": false}]]});
    let child = json!({"child": config_map("{name}", json!({"version": "2", "broken": "yes"}))});
    let mut broken = fleet.staged(json!({"config": {"after": [own, breaks, child]}}));
    fleet.apply(&broken, "RollingOut");
    fleet.wait_for(&fleet.first, 2);
    fleet.stage.assert_resumes_quietly(&mut fleet.host);

    broken["rollout"]["deadlineSeconds"] = json!(1);
    assert_says(
        text(&fleet.apply(&broken, "RolledBack")["message"]),
        &["was stopped", "did not become healthy"],
    );
    fleet.stage.assert_resumes_quietly(&mut fleet.host);
    fleet.assert_rest_untouched();

    fleet.apply(&version(3, &[]), "Running");
    fleet.wait_for(&[&fleet.first[..], &fleet.rest].concat(), 3);
}
