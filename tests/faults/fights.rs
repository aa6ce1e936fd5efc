//! Another controller keeps undoing what the host writes.

use crate::{cluster, config_map, puppet, warning};
use pintle_tests::*;
use std::time::Duration;

#[test]
fn a_fight_is_named_slowed_down_and_still_won() {
    let api = cluster().namespace("fight");
    let _host = cluster().host().plugin("puppet").namespace(api.namespace()).start();
    let rival = api.as_manager("rival");
    let amend = json!([{"kind": "ConfigMap", "name": "amend"}, {"data": {"value": "ours"}}]);
    let cases = [
        ("child", json!({"child": config_map("child", "ours")})),
        ("contribute", json!({"contribute": config_map("contribute", "ours")})),
        ("amend", json!({"amend": amend})),
        ("status", json!({"status": {"value": "ours"}})),
    ];
    let fight = |name: &str, step: &Value| {
        if ["contribute", "amend"].contains(&name) {
            rival.create(&config_map(name, "theirs"));
        }
        api.apply(&puppet(name, json!([step])));
        let (kind, part, path) = match name {
            "status" => ("Puppet", "status", "status/status"),
            _ => ("ConfigMap", "data", name),
        };
        let wait_for_repair = || api.wait(kind, name, |object| object[part]["value"] == "ours");
        let undo = || rival.patch(kind, path, &json!({part: {"value": "theirs"}}));
        wait_for_repair();
        for _ in 0..7 {
            undo();
            wait_for_repair();
        }
        // Pauses double from the sixth repair on, and the next two take three seconds together.
        let start = std::time::Instant::now();
        for _ in 0..2 {
            undo();
            wait_for_repair();
        }
        assert!(start.elapsed() > Duration::from_secs(1), "the repairs of {name} are not put off");
        warning(&api, name, &format!(r#""rival" keeps undoing {part}.value"#));
    };
    std::thread::scope(|scope| {
        cases.iter().for_each(|(name, step)| _ = scope.spawn(|| fight(name, step)))
    });
}

#[test]
fn many_events_and_edits_are_no_fight() {
    let api = cluster().namespace("busy");
    let host = cluster().host().plugin("puppet").namespace(api.namespace()).start();
    let neighbour = api.as_manager("neighbour");
    for n in (0..40).map(|n| n.to_string()) {
        let read = json!({"get": {"kind": "ConfigMap", "name": "busy"}});
        api.apply(&puppet(
            "busy",
            json!([read, {"child": config_map("busy", &n)}, {"status": {"n": n}}]),
        ));
        api.wait("ConfigMap", "busy", |map| map["data"]["value"] == n);
        neighbour.patch("ConfigMap", "busy", &json!({"data": {"theirs": n}}));
    }
    host.settle();
    assert_eq!(api.events("busy"), [] as [Value; 0]);
}
