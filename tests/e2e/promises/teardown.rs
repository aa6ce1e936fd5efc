//! `finalize` can run a last Job and wait for it, and that never keeps a namespace from going.

use super::*;

fn marionette(stage: &Stage) {
    let pod =
        json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "backup:1"}]});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "backup"}, "spec": {"template": {"spec": pod}}});
    let finalize = json!([{"run": job}, {"child": map("too-late", "1")}, {"require": {"kind": "ConfigMap", "name": "done"}}]);
    stage.parent(
        "Marionette",
        "p",
        json!({"steps": [{"child": map("data", "1")}], "finalize": finalize}),
    );
    stage.holds("data", "1");
}

#[test]
fn the_parent_stays_until_its_last_job_is_done_and_takes_it_along() {
    let stage = Stage::with("last-job", &json!({"config": {"stateful": true}}));
    let api = &stage.api;
    for propagation in ["Background", "Foreground"] {
        marionette(&stage);
        api.delete_with("Marionette", "p", propagation);
        let job = stage.exists("Job", "backup");
        stage.host.assert_silent();
        assert_eq!(uid(&api.get("Job", "backup")), uid(&job), "{propagation}");
        assert_eq!(api.find("ConfigMap", "data").is_some(), propagation == "Background");
        assert_eq!(api.find("ConfigMap", "too-late"), None);

        api.apply(&map("done", "1"));
        api.wait_gone("Marionette", "p");
        api.wait_gone("Job", "backup");
        api.wait_gone("ConfigMap", "data");
        api.delete("ConfigMap", "done");
    }
}

#[test]
fn a_namespace_that_is_being_deleted_goes_without_the_job_and_an_event_says_so() {
    let cluster = ControlPlane::shared();
    cluster.install_crds("puppet");
    let (api, home) = (cluster.namespace("ending"), cluster.namespace("home"));
    let host =
        cluster.host().plugin("puppet").spec("puppet", &json!({"config": {"stateful": true}}));
    let host = host.namespace(api.namespace()).env("POD_NAMESPACE", home.namespace()).start();
    let stage = Stage { api, host };
    marionette(&stage);

    home.delete("Namespace", stage.api.namespace());
    home.wait_gone("Namespace", stage.api.namespace());
    let is_skip = |it: &Value| it["reason"] == "RunSkipped" && it["type"] == "Warning";
    let event = eventually_some("an Event", || home.list("Event").into_iter().find(is_skip));
    assert!(
        text(&event["message"]).contains(&format!("Job {}/backup", stage.api.namespace())),
        "{event}"
    );
}
