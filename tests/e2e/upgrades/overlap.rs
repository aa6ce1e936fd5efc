//! Two installations that would serve the same parents.

use super::*;

#[test]
fn both_are_told_and_the_second_writes_nothing_until_the_first_has_gone() {
    let stage = Stage::new("overlap");
    let api = &stage.api;
    api.apply(&parent("Puppet", "p", json!([])));
    let start = |name: &str, number| {
        stage
            .host()
            .plugin("puppet")
            .spec("puppet", &version(number, &[]))
            .env("OPERATOR_NAME", name)
            .start()
    };
    // By their names alone, the other would win.
    let mut first = start("zulu", 1);
    wait_for_version(api, "p", 1);
    stage.wait("Running");
    let second = start("alpha", 2);
    let is_told = |it: &Value| condition(&it["status"], "Ready")["reason"] == "Overlap";
    let told = api.wait("Plugin", "puppet", is_told);
    for said in [
        text(&told["status"]["message"]),
        &first.wait_for_log("would serve"),
        &second.wait_for_log("would serve"),
        &stage.rollout("status", 1),
    ] {
        assert_says(said, &["/alpha-", "would serve parents that the host", "/zulu-"]);
    }

    first.restart();
    api.apply(&parent("Puppet", "q", json!([])));
    wait_for_version(api, "q", 1);
    api.wait("Plugin", "puppet", |it| {
        it["status"]["contenders"][0]["answered"].as_u64() >= Some(3)
    });
    let is_question = |it: &Request| ["plugins/status", "events"].contains(&&*it.resource);
    assert!(second.all_writes().iter().all(is_question), "{:#?}", second.all_writes());

    first.kill();
    wait_for_version(api, "p", 2);
    assert_eq!(stage.wait("Running")["scopes"].as_array().unwrap().len(), 1);

    first.restart();
    api.wait("Plugin", "puppet", is_told);
    first.kill();
    api.wait("Plugin", "puppet", |it| !is_told(it));
    wait_for_version(api, "p", 2);
}
