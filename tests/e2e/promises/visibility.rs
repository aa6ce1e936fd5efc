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
fn a_panic_is_logged_with_its_plugin_and_parent_and_counted_in_one_event() {
    let stage = Stage::new("panic");
    stage.script(json!([{"log": "called"}, {"panic": "it broke\nERROR forged"}]));
    let line = stage.host.wait_for_log("it broke");
    assert!(
        line.contains("puppet") && line.contains(&format!("{}/p", stage.api.namespace())),
        "{line}"
    );
    assert_eq!(stage.event("it broke")["type"], "Warning");
    pintle_tests::eventually("it is counted", || {
        stage.event("it broke")["count"].as_u64() > Some(1)
    });
    assert_eq!(stage.host.log().matches("PluginFailed").count(), 1);
    let [event] = &stage.api.events("p")[..] else { panic!("it is told in several Events") };
    // The server forgets an Event after an hour.
    stage.api.delete("Event", text(&event["metadata"]["name"]));
    stage.event("it broke");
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

#[test]
fn a_name_that_holds_a_secrets_value_is_masked_wherever_the_host_gives_it() {
    let (stage, name) = (Stage::new("named"), "correct-horse-battery");
    stage.api.apply(&secret("input", name));
    let read = json!({"get": {"as": "in", "kind": "Secret", "name": "input"}});
    stage.script(json!([read, {"child": map(name, "1")}]));
    let undo = || stage.api.try_patch("ConfigMap", name, &json!({"data": {"value": "theirs"}}));
    pintle_tests::eventually("there is a fight", || {
        undo().is_ok() && stage.api.events("p").iter().any(|event| event["reason"] == "FieldFight")
    });
    stage.script(json!([read, {"get": {"kind": "ConfigMap", "name": name}}, {"child": map(name, "$random")}]));
    stage.event("brings another");
    stage.api.patch("ConfigMap", name, &json!({"metadata": {"finalizers": ["test.example/hold"]}}));
    stage.api.delete("ConfigMap", name);
    stage.event("is being deleted");
    let shown = format!("{} {:?}", stage.host.log(), stage.api.events("p"));
    assert!(!shown.contains(name), "{shown}");
}
