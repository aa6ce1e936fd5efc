//! The deletion brake.

use super::*;

const BRAKE: &str = "pintle-brake-puppet";

#[test]
fn a_plugin_that_prunes_everywhere_is_stopped_until_released() {
    let stage = Stage::new("brake");
    let api = &stage.api;
    api.apply(&config_map("switch", json!({})));
    let steps = json!([
        {"get": {"as": "switch", "kind": "ConfigMap", "name": "switch"}},
        {"if": ["$switch", [{"child": workload("StatefulSet", "db:1")}]]},
    ]);
    let names = ["a", "b", "c", "d", "e", "f"];
    names.iter().for_each(|name| _ = api.apply(&parent("Puppet", name, steps.clone())));
    let limited = |spec| with(spec, "limits", json!({"brakeParents": 2}));
    stage.ask(
        "puppet",
        &limited(version(1, &[json!({"child": config_map("{name}-old", json!({}))})])),
    );
    let mut host = stage.host().plugin("puppet").start();
    names.iter().for_each(|name| _ = api.wait("ConfigMap", &format!("{name}-old"), |_| true));
    let left = || api.list("StatefulSet");

    // What a preflight has shown to be within the budget is not counted.
    stage
        .apply(&with(limited(version(1, &[])), "rollout", json!({"deletionBudget": 6})), "Running");
    names.iter().for_each(|name| api.wait_gone("ConfigMap", &format!("{name}-old")));

    api.delete("ConfigMap", "switch");
    let status = stage.wait("Braked");
    assert_says(
        text(&status["message"]),
        &[&format!("kubectl delete configmap -n {} {BRAKE}", api.namespace())],
    );
    stage.assert_resumes_quietly(&mut host);
    assert_eq!(left().len(), 4);
    let spared = text(&left()[0]["metadata"]["name"]).to_owned();
    assert!(api.events(&spared).iter().any(|event| event["reason"] == "DeletionBraked"));

    // A user's own edit still takes effect.
    api.apply(&parent("Puppet", &spared, json!([])));
    api.wait_gone("StatefulSet", &spared);
    assert_eq!(left().len(), 3);

    api.delete("ConfigMap", BRAKE);
    eventually("the rest are deleted", || left().is_empty());
    stage.wait("Running");
}
