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

/// Parents that each have a StatefulSet and a Job while there is a ConfigMap of that kind's name.
fn start(prefix: &str, size: usize) -> (Stage, Host) {
    let stage = Stage::new(prefix);
    let mut job = workload("Job", "backup:1");
    job["apiVersion"] = json!("batch/v1");
    job["spec"]["selector"] = Value::Null;
    job["spec"]["template"]["spec"]["restartPolicy"] = json!("Never");
    let mut steps = vec![json!({"routine": {"apiVersion": "batch/v1", "kind": "Job"}})];
    for (switch, child) in [("sets", workload("StatefulSet", "db:1")), ("jobs", job)] {
        stage.api.apply(&config_map(switch, json!({})));
        steps.push(json!({"get": {"as": switch, "kind": "ConfigMap", "name": switch}}));
        steps.push(json!({"if": [format!("${switch}"), [{"child": child}]]}));
    }
    (0..size).for_each(|i| _ = stage.api.apply(&parent("Puppet", &format!("p{i}"), json!([]))));
    let host =
        stage.host().plugin("puppet").spec("puppet", &json!({"config": {"after": steps}})).start();
    eventually("all have their children", || {
        ["StatefulSet", "Job"].map(|it| stage.api.list(it).len()) == [size; 2]
    });
    (stage, host)
}

#[test]
fn by_default_a_fault_costs_a_tenth_of_the_fleet_or_one_parent_and_routine_deletes_go_on() {
    for (size, cost) in [(3, 1), (25, 2)] {
        let (stage, host) = start("tenth", size);
        stage.api.delete("ConfigMap", "jobs");
        eventually("the Jobs are deleted", || stage.api.list("Job").is_empty());
        stage.api.delete("ConfigMap", "sets");
        stage.wait("Braked");
        host.settle();
        assert_eq!(stage.api.list("StatefulSet").len(), size - cost);
    }
}

#[test]
fn a_routine_delete_holds_no_upgrade() {
    let (stage, host) = start("routine", 3);
    let jobs = json!({"routine": {"apiVersion": "batch/v1", "kind": "Job"}});
    let one = json!({"routine": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "p0"}});
    host.set_spec("puppet", &json!({"config": {"after": [jobs, one]}}));
    assert_says(text(&stage.wait("Held")["message"]), &["2 objects", "/p1", "/p2"]);
}

#[test]
fn edits_that_were_made_while_no_host_ran_explain_their_deletes() {
    let (stage, mut host) = start("unseen", 3);
    host.settle();
    host.kill();
    (0..3).for_each(|i| {
        _ = stage.api.apply(&parent("Puppet", &format!("p{i}"), json!([{"log": "edited"}])))
    });
    stage.api.delete("ConfigMap", "sets");
    host.restart();
    eventually("all are deleted", || stage.api.list("StatefulSet").is_empty());
}
