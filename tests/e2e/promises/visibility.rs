//! Failures show, and Secrets do not.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

#[test]
fn a_secrets_value_is_in_no_log_or_event() {
    let (stage, password) = (Stage::new("mask"), "correct-horse-battery");
    let encoded = BASE64_STANDARD.encode(password);
    stage.api.apply(&secret("input", password));
    let read = json!({"get": {"as": "in", "kind": "Secret", "name": "input"}});
    let quoted =
        with(map("a", "1"), json!({"metadata": {"labels": {"bad": format!("{password}!")}}}));
    for (step, sign) in [
        (json!({"panic": "$in/data/value"}), "trapped"),
        (json!({"event": format!("told {password}")}), "told"),
        (json!({"child": quoted}), "metadata.labels"),
    ] {
        stage.script(json!([read, {"log": "$in/data"}, step]));
        assert!(text(&stage.event(sign)["message"]).contains("[masked]"), "{sign}");
    }
    let shown = format!("{} {:?}", stage.host.log(), stage.api.events("p"));
    assert!(!shown.contains(password) && !shown.contains(&encoded), "{shown}");
}

#[test]
fn a_panic_is_logged_with_its_plugin_and_parent_and_told_once() {
    let stage = Stage::new("panic");
    stage.script(json!([{"log": "called"}, {"panic": "it broke\nERROR forged"}]));
    let line = stage.host.wait_for_log("it broke");
    assert!(
        line.contains("puppet") && line.contains(&format!("{}/p", stage.api.namespace())),
        "{line}"
    );
    assert_eq!(stage.event("it broke")["type"], "Warning");
    pintle_tests::eventually("it is retried", || stage.host.log().matches("called").count() >= 3);
    assert_eq!(stage.host.writes().len(), 1);
    assert!(!stage.host.log().contains("\nERROR forged"));
}

#[test]
fn status_never_claims_what_was_refused() {
    let stage = Stage::new("honest");
    stage.script(json!([{"child": map("Bad Name", "1")}, {"status": {"refused": "$refusals/0/code|nothing"}}]));
    stage.api.wait("Puppet", "p", |parent| parent["status"]["refused"] == 422);
    let statuses =
        || stage.host.writes().iter().filter(|write| write.resource == "puppets/status").count();
    pintle_tests::eventually("the write is in the audit log", || statuses() > 0);
    assert_eq!(statuses(), 1);
    stage.script(json!([{"status": {"refused": "$refusals/0/code|nothing"}}]));
    stage.api.wait("Puppet", "p", |parent| parent["status"]["refused"] == "nothing");
}
