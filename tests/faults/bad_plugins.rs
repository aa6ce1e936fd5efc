//! Each bad plugin is contained and named, and a healthy one beside it goes on converging.

use crate::{assert_website_converges, cluster, config_map, object, puppet, warning};
use pintle_tests::*;
use std::time::Duration;

fn start(api: &Api, limits: Value) -> Host {
    let host = cluster().host().plugin("puppet").plugin("website").namespace(api.namespace());
    let host = host.spec("puppet", &json!({"limits": limits})).start();
    assert_website_converges(api, 1);
    host
}

#[test]
fn a_call_that_goes_too_far_writes_and_prunes_nothing() {
    let api = cluster().namespace("too-far");
    let host =
        start(&api, json!({"cpuMilliseconds": 500, "memoryMiB": 32, "outputMiB": 1, "reads": 50}));
    let mut elsewhere = object("v1", "Secret", "elsewhere");
    elsewhere["metadata"]["namespace"] = "default".into();
    let mut marked = config_map("marked", "");
    marked["metadata"]["labels"]["pintle.dev/owner"] = "someone".into();
    let mut role = object("rbac.authorization.k8s.io/v1", "Role", "greedy");
    role["rules"] = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]);
    let large = config_map("large-{i}", &"x".repeat(20_000));
    let cases = [
        ("loop", json!("spin"), "more than 500 ms of processor time"),
        ("growth", json!({"grow": 64}), "more than 32 MiB of memory"),
        ("recursion", json!("recurse"), "the plugin trapped"),
        ("panic", json!({"panic": "out of string"}), "out of string"),
        ("output", json!({"repeat": [60, [{"child": large}]]}), "more than 1 MiB"),
        (
            "reads",
            json!({"repeat": [51, [{"get": {"kind": "ConfigMap", "name": "{i}"}}]]}),
            "more than 50 reads",
        ),
        (
            "nameless",
            json!({"child": {"apiVersion": "v1", "kind": "ConfigMap"}}),
            "no metadata.name",
        ),
        ("path", json!({"child": config_map("../secrets/x", "")}), "is no name"),
        ("twice", json!({"repeat": [2, [{"child": config_map("twice", "")}]]}), "asked for twice"),
        ("read-kind", json!({"get": {"kind": "Pod", "name": "a"}}), "does not declare"),
        ("own-kind", json!({"child": object("v1", "Pod", "a")}), "does not declare"),
        (
            "read-far",
            json!({"get": {"kind": "Secret", "name": "a", "namespace": "default"}}),
            "not in namespace default",
        ),
        ("own-far", json!({"child": elsewhere}), "not in namespace default"),
        ("mark", json!({"child": marked}), "is the host's"),
        ("grant", json!({"child": role}), "Role"),
    ];
    let child = |name| json!({"child": config_map(name, "")});
    cases.iter().for_each(|(name, ..)| _ = api.apply(&puppet(name, json!([child("{name}-old")]))));
    cases.iter().for_each(|(name, ..)| _ = api.wait("ConfigMap", &format!("{name}-old"), |_| true));
    cases.iter().for_each(|(name, step, _)| {
        _ = api.apply(&puppet(name, json!([child("{name}-new"), step])))
    });

    assert_website_converges(&api, 2);
    for (name, _, words) in cases {
        assert_eq!(warning(&api, name, words)["source"]["component"], "pintle.dev/puppet");
        assert!(api.find("ConfigMap", &format!("{name}-old")).is_some(), "{name} pruned");
        assert!(api.find("ConfigMap", &format!("{name}-new")).is_none(), "{name} wrote");
    }
    assert_website_converges(&api, 3);
    assert!(host.writes().iter().all(|write| write.namespace == api.namespace()));
}

#[test]
fn another_parents_child_cannot_be_taken_or_deleted() {
    let api = cluster().namespace("theft");
    let _host = start(&api, json!({}));
    let service = api.wait("Service", "healthy", |_| true);
    let mut wanted = object("v1", "Service", "healthy");
    wanted["spec"]["ports"] = json!([{"port": 1}]);
    api.apply(&puppet("taker", json!([{"adopt": wanted}])));
    let remove = json!({"remove": {"kind": "Service", "name": "healthy"}});
    api.apply(&puppet("remover", json!([remove, {"status": {"done": true}}])));

    warning(&api, "taker", "already a child of Website healthy");
    api.wait("Puppet", "remover", |parent| parent["status"]["done"] == true);
    assert_eq!(api.get("Service", "healthy"), service);
}

#[test]
fn floods_of_logs_and_events_are_cut_short() {
    let api = cluster().namespace("flood");
    let host = start(&api, json!({}));
    api.apply(&puppet("logs", json!([{"repeat": [5000, [{"log": "chatter {i}"}]]}])));
    let events = json!({"repeat": [1000, [{"event": "$random"}]]});
    api.apply(&puppet("events", json!([events, {"wakeAfter": 0}])));
    let start = std::time::Instant::now();

    assert!(host.wait_for_log("the rest is dropped").contains("puppet"));
    eventually("the burst is spent", || api.events("events").len() >= 30);
    assert_website_converges(&api, 2);
    let allowed = || 31 + start.elapsed().as_secs() as usize / 10;
    consistently("Events are rationed", Duration::from_secs(2), || {
        api.events("events").len() <= allowed()
    });
    assert!(!host.log().contains("chatter 100"));
}

#[test]
fn a_flood_of_reads_costs_the_host_no_memory() {
    let api = cluster().namespace("reads");
    let host = start(&api, json!({"cpuMilliseconds": 120_000}));
    let mut secret = object("v1", "Secret", "large");
    secret["stringData"]["value"] = "x".repeat(500_000).into();
    api.apply(&secret);
    let before = Usage::of(host.pid()).unwrap().peak_mb;
    let read = json!({"get": {"kind": "Secret", "name": "large", "fields": ["/type"]}});
    api.apply(&puppet("reader", json!([{"repeat": [300, [read]]}, {"status": {"done": true}}])));

    api.wait("Puppet", "reader", |parent| parent["status"]["done"] == true);
    let grown = Usage::of(host.pid()).unwrap().peak_mb - before;
    assert!(grown < 60.0, "300 reads of one Secret took {grown} MB");
}

#[test]
fn output_that_changes_on_every_call_is_slowed_down() {
    let api = cluster().namespace("restless");
    let host = start(&api, json!({}));
    let read = json!({"get": {"kind": "ConfigMap", "name": "noise"}});
    api.apply(&puppet("child", json!([read, {"child": config_map("noise", "$random")}])));
    api.apply(&puppet("status", json!([{"status": {"noise": "$random"}}])));
    api.apply(&puppet(
        "timer",
        json!([{"child": config_map("tick", "$random")}, {"wakeAfter": 0}]),
    ));

    warning(&api, "timer", "Unsettled: each reconcile changes ConfigMap");
    warning(&api, "child", "Unsettled: each reconcile changes ConfigMap");
    warning(&api, "status", "Unsettled: each reconcile changes Puppet");
    let before = host.writes().len();
    assert_website_converges(&api, 2);
    std::thread::sleep(Duration::from_secs(2));
    // Pauses double from 250 ms to 30 s, so a slow machine cannot make these many more.
    let since = host.writes().len() - before;
    assert!(since < 40, "{since} more writes");
}

#[test]
fn no_call_finds_what_another_left_in_its_memory() {
    /// Grows past what the pool keeps, and marks a word of each page; it traps if one is marked.
    const STAIN: &str = "(drop (memory.grow (i32.const 28)))
        (local.set 0 (i32.const 4092))
        (loop $page
          (if (i32.load (local.get 0)) (then unreachable))
          (i32.store (local.get 0) (i32.const 1))
          (local.set 0 (i32.add (local.get 0) (i32.const 4096)))
          (br_if $page (i32.lt_u (local.get 0) (i32.const 2097152))))
        (call $give)";
    let api = cluster().namespace("stains");
    let tinies = ["one", "other"].map(|name| Tiny { reconcile: STAIN, ..Tiny::new(name) });
    let host = cluster().host().namespace(api.namespace());
    let host = tinies.iter().fold(host, |host, it| host.file(&it.file(), &it.build())).start();
    tinies.iter().for_each(|tiny| _ = api.apply(&tiny.parent()));
    for tiny in tinies.iter().cycle().take(8) {
        let is_made = || api.find("ConfigMap", tiny.name).is_some();
        eventually("a call ends", || is_made() || host.log().contains("trapped"));
        assert!(!host.log().contains("trapped"));
        api.delete("ConfigMap", tiny.name);
    }
}

#[test]
fn a_component_that_breaks_the_contract_fails_alone() {
    let api = cluster().namespace("contract");
    let with_child = |name, child: &[u8]| Tiny { child: child.into(), ..Tiny::new(name) };
    let doing = |name, reconcile| Tiny { reconcile, ..Tiny::new(name) };
    let calls = [
        (with_child("cut-json", br#"{"apiVersion": "v1", "ki"#), "not JSON"),
        (with_child("not-utf8", b"{\"kind\": \"\xff\xfe\"}"), "not JSON"),
        (with_child("not-object", b"[]"), "not a JSON object"),
        (with_child("deep-json", &[b'['; 50_000]), "not JSON"),
        (doing("endless-output", "(loop $more (call $give) (br $more))"), "more than 16 MiB"),
        (
            doing("endless-handles", "(loop $more (drop (call $new)) (br $more))"),
            "more than 16 MiB",
        ),
        (
            doing(
                "wild-pointer",
                "(call $child (i32.load (i32.const 16)) (i32.const -8) (i32.const 64) (i32.const 0))",
            ),
            "trapped",
        ),
        (doing("wild-handle", "(call $give) (i32.store (i32.const 16) (i32.const 99))"), "trapped"),
        (
            doing("wild-outcome", "(call $give) (i32.store (i32.const 20) (i32.const 99))"),
            "trapped",
        ),
        (
            doing(
                "deep-stack",
                "(drop (call $self (local.get 0) (local.get 1) (local.get 2) (local.get 3) (local.get 4)))",
            ),
            "stack",
        ),
        (
            doing("huge-memory", "(drop (memory.grow (i32.const 60000)))"),
            "more than 128 MiB of memory",
        ),
    ];
    let describing = |name, describe| Tiny { describe, ..Tiny::new(name) }.build();
    let sound = Tiny::new("sound");
    let files = [
        ("traps.wasm", describing("traps", "unreachable"), "trapped"),
        (
            "mumbles.wasm",
            describing("mumbles", "(i32.store (i32.const 4) (i32.const 9))"),
            "descri",
        ),
        ("cut.wasm", sound.build()[..300].to_vec(), "damaged or cut short"),
        ("text.wasm", b"hello".to_vec(), "not a Wasm component"),
        ("core.wasm", wat::parse_str("(module)").unwrap(), "core Wasm module"),
        (
            "wasi.wasm",
            wat::parse_str(r#"(component (import "wasi:cli/exit@0.2.0" (instance)))"#).unwrap(),
            "imports wasi:cli/exit",
        ),
    ];

    let tinies = || calls.iter().map(|(tiny, _)| tiny).chain([&sound]);
    let host = cluster().host().plugin("website").namespace(api.namespace());
    let host = tinies().fold(host, |host, tiny| host.file(&tiny.file(), &tiny.build()));
    let host = host.start();
    tinies().for_each(|tiny| _ = api.apply(&tiny.parent()));
    api.wait("ConfigMap", "sound", |_| true);
    files.iter().for_each(|(name, wasm, _)| host.write_file(name, wasm));

    for (tiny, words) in &calls {
        let event = warning(&api, tiny.name, words);
        assert_eq!(event["source"]["component"], format!("pintle.dev/{}", tiny.name));
        assert!(api.find("ConfigMap", tiny.name).is_none(), "{} wrote", tiny.name);
    }
    for (name, _, words) in files {
        let line = host.wait_for_log(name);
        assert!(line.contains(words), "{line}");
    }
    assert_website_converges(&api, 1);
}
