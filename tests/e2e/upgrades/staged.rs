//! Rollout in steps, and rollback.

use super::*;

#[test]
fn a_version_that_fails_on_its_first_step_is_rolled_back() {
    let fleet = Fleet::start("rollback", Origin::Resource, &[]);
    let Fleet { stage, first, .. } = &fleet;

    // Only the API server can tell that this is wrong.
    let refused = fleet.staged(version(
        2,
        &[json!({"child": config_map("{name}-bad", json!({"not a key": ""}))})],
    ));
    let status = stage.apply(&refused, "RolledBack");
    assert_says(text(&status["message"]), &["not a key"]);
    assert_eq!(condition(&status, "Ready")["status"], "False");
    fleet.wait_for(first, 1);

    let trapping = fleet.staged(version(3, &[json!({"panic": "oops"})]));
    let approval = stage.apply(&trapping, "Held")["approval"].take();
    assert_says(
        text(&stage.apply(&with(trapping, "approval", approval), "RolledBack")["message"]),
        &["oops"],
    );

    let mut slow = fleet.staged(version(4, &gated()));
    slow["rollout"]["deadlineSeconds"] = json!(1);
    assert_says(
        text(&stage.apply(&slow, "RolledBack")["message"]),
        &["did not become healthy within 1 s"],
    );
    fleet.wait_for(first, 1);
    fleet.assert_rest_untouched();

    // A parent that was failing before holds nothing up.
    stage.api.apply(&parent("Puppet", "wrong", json!([{"invalid": "a typo"}])));
    stage.api.apply(&config_map("gate", json!({})));
    slow["rollout"] = json!({"attempt": 1});
    stage.apply(&slow, "Running");
    fleet.wait_for(&fleet.rest, 4);
}

#[test]
fn a_new_leader_finishes_the_rollout() {
    let fleet = Fleet::start("leaders", Origin::Resource, &["--leader-elect"]);
    let standby = fleet.stage.host().plugin("puppet").args(["--leader-elect"]).start();
    standby.wait_for_log(" running ");
    fleet.stage.apply(&fleet.staged(version(2, &gated())), "RollingOut");
    fleet.wait_for(&fleet.first, 2);
    assert!(standby.all_writes().is_empty());
    fleet.assert_rest_untouched();

    fleet.host.terminate();
    fleet.stage.api.apply(&config_map("gate", json!({})));
    fleet.stage.wait("Running");
    fleet.wait_for(&fleet.rest, 2);
    assert_eq!(
        changes(&standby).len(),
        fleet.rest.len(),
        "the first step is not undone or repeated"
    );
}

#[test]
fn the_old_version_admits_until_the_rollout_ends() {
    let listen = format!("127.0.0.1:{}", free_port());
    let flags = ["--webhook-listen", &listen, "--webhook-url", &format!("https://{listen}")];
    let fleet = Fleet::start("admitting", Origin::Resource, &flags);
    let (stage, parent) = (&fleet.stage, &fleet.first[0]);
    let admitting = |number: u32, more: &[Value]| {
        let mut spec = fleet.staged(version(number, more));
        spec["config"]["admit"] = number.to_string().into();
        spec
    };
    let answerer = || {
        let path = format!("{}?dryRun=All", stage.api.path("Puppet", parent).unwrap());
        let reply = stage.api.request("PUT", &path, Some(&stage.api.get("Puppet", parent)));
        reply.map(|it| text(&it["metadata"]["annotations"]["test.example/by"]).to_owned()).ok()
    };
    // Admitting is more access than version 1 had.
    let held = stage.apply(&admitting(2, &[]), "Held");
    stage.apply(&with(admitting(2, &[]), "approval", held["approval"].clone()), "Running");
    eventually("version 2 answers", || answerer().as_deref() == Some("2"));

    let gate = json!({"get": {"as": "gate", "kind": "ConfigMap", "name": "gate"}});
    stage.apply(&admitting(3, &[gate, json!({"healthy": "$gate"})]), "RollingOut");
    fleet.wait_for(&fleet.first, 3);
    // A dry run fails if the host has written to the parent since it was read.
    assert_eq!(eventually_some("a dry run is answered", answerer), "2");

    stage.api.apply(&config_map("gate", json!({})));
    eventually("version 3 answers", || answerer().as_deref() == Some("3"));
}
