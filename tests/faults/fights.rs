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
    ];
    let fight = |name: &str, step: &Value| {
        if name != "child" {
            rival.create(&config_map(name, "theirs"));
        }
        api.apply(&puppet(name, json!([step])));
        let is_ours = |map: &Value| map["data"]["value"] == "ours";
        let undo = || rival.patch("ConfigMap", name, &json!({"data": {"value": "theirs"}}));
        // The ninth repair in a row waits for two seconds.
        for _ in 0..9 {
            api.wait("ConfigMap", name, is_ours);
            undo();
        }
        let event = warning(&api, name, "FieldFight");
        assert!(text(&event["message"]).contains(r#""rival" keeps undoing data.value"#), "{event}");
        let start = std::time::Instant::now();
        api.wait("ConfigMap", name, is_ours);
        undo();
        api.wait("ConfigMap", name, is_ours);
        assert!(start.elapsed() > Duration::from_secs(1), "the repairs of {name} are not put off");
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
