//! Whatever the API server accepts as a parent affects that parent only.

use crate::{assert_website_converges, cluster, config_map, object, puppet, warning};
use pintle_tests::*;

/// What YAML, JSON, a shell, a URL or a log might take for something else.
pub const AWKWARD_TEXT: &str = "é 漢字 🦀 \u{7f}\u{85}\u{9b}\u{2028}\u{feff}\u{fffe} \"' \\ %2F ${x} {{y}} # a: b\r\n---\n\t\0";

#[test]
fn a_bad_parent_affects_only_itself() {
    let api = cluster().namespace("bad-parents");
    let host = cluster().host().plugin("puppet").plugin("website").namespace(api.namespace());
    let mut host = host.start();
    let done = json!({"status": {"done": true}});
    let is_done = |parent: &Value| parent["status"]["done"] == true;

    for (name, steps) in [("number", json!(5)), ("unknown", json!([{"dance": 1}]))] {
        api.apply(&puppet(name, steps));
        warning(&api, name, "spec.steps");
    }

    let longest = ["a".repeat(63), "b".repeat(63), "c".repeat(63), "d".repeat(61)].join(".");
    api.apply(&puppet(
        &longest,
        json!([{"child": config_map("{name}", "")}, {"event": "hello"}, done]),
    ));
    api.wait("Puppet", &longest, is_done);
    api.get("ConfigMap", &longest);
    eventually("it has its Event", || !api.events(&longest).is_empty());
    let mut site = object("example.com/v1", "Website", &longest);
    site["spec"] = json!({});
    api.apply(&site);
    warning(&api, &longest, "at most 63 characters");

    // By POST, as an apply is parsed as YAML and would spoil the text before the host saw it.
    let says = [
        json!({"child": config_map("text", AWKWARD_TEXT)}),
        json!({"status": {"text": AWKWARD_TEXT}}),
    ];
    api.create(&puppet(
        "text",
        json!([says[0], says[1], {"log": AWKWARD_TEXT}, {"event": AWKWARD_TEXT}]),
    ));
    api.wait("Puppet", "text", |parent| parent["status"]["text"] == AWKWARD_TEXT);
    assert_eq!(api.get("ConfigMap", "text")["data"]["value"], AWKWARD_TEXT);
    assert!(!host.log().contains(['\0', '\r', '\u{9b}']) && !host.log().contains("\n---"));

    api.create(&puppet(
        "large",
        json!([{"child": config_map("large", &"x".repeat(1_000_000))}, done]),
    ));
    api.wait("Puppet", "large", is_done);
    let too_large = json!([{"child": config_map("too-large", &"x".repeat(1_100_000))}, done]);
    api.create(&puppet("too-large", too_large));
    warning(&api, "too-large", "WriteRefused");

    // It holds the host's finalizer, and is then nested deeper than any parser here will go.
    let far = cluster().namespace("bad-parents-far");
    let mut child = config_map("far", "");
    child["metadata"]["namespace"] = far.namespace().into();
    api.apply(&puppet("deep", json!([{"child": child}, done])));
    api.wait("Puppet", "deep", is_done);
    let nested = (0..300).fold(json!(1), |inner, _| json!({"a": inner}));
    api.patch("Puppet", "deep", &json!({"spec": {"steps": [{"log": nested}]}}));
    warning(&api, "deep", "recursion limit");

    // A refused write is rightly tried again.
    api.delete("Puppet", "too-large");

    // A start lists all of them together.
    host.restart();
    assert_website_converges(&api, 2);
    host.assert_silent();
    far.get("ConfigMap", "far");
    api.delete("Puppet", "deep");
    api.wait_gone("Puppet", "deep");
    assert!(far.find("ConfigMap", "far").is_none());
    assert!(!host.log().contains("panicked"));
}
