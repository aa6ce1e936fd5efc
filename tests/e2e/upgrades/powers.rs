//! The powers of contract 1.1 are access like any other, and a Pod's removal is a delete.

use super::*;

#[test]
fn each_new_power_holds_an_upgrade_and_a_preflight_lists_the_pods_that_would_go() {
    let stage = Stage::new("powers");
    let api = &stage.api;
    api.apply(&parent("Puppet", "a", json!([{"child": workload("StatefulSet", "db:1")}])));
    stage.ask("puppet", &version(1, &[]));
    let _host = stage.host().plugin("puppet").start();
    stage.wait("Running");
    let set = api.wait("StatefulSet", "a", |_| true);
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "a", "uid": set["metadata"]["uid"], "controller": true});
    let [evicted, deleted] = ["a-0", "a-1"].map(|name| {
        let (metadata, spec) =
            (json!({"name": name, "ownerReferences": [owner]}), &set["spec"]["template"]["spec"]);
        let pod = api.create(
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
        );
        json!([name, pod["metadata"]["uid"]])
    });
    let powerful = |more: &[Value]| {
        let mut spec = version(1, more);
        json_patch::merge(&mut spec, &json!({"config": {"stateful": true, "outside": true}}));
        spec
    };

    let held = stage.apply(&powerful(&[]), "Held");
    assert_says(
        &held.to_string(),
        &[
            "MoreAccess",
            "evict Pod",
            "delete Pod",
            "orphan StatefulSet",
            "grow PersistentVolumeClaim",
            "run Job",
            "list-remote ConfigMap",
            "send requests to",
            "have effects on",
            "poll /query",
        ],
    );
    stage.apply(&with(powerful(&[]), "approval", held["approval"].clone()), "Running");

    let removals = [json!({"evict": evicted}), json!({"deletePod": deleted})];
    let held = stage.apply(&powerful(&removals), "Held");
    assert_says(&held.to_string(), &["Deletes", "a-0", "a-1"]);
    assert_eq!(api.list("Pod").len(), 2);

    let routine = json!({"routine": {"kind": "Pod"}});
    stage.apply(&powerful(&[&removals[..], &[routine]].concat()), "Running");
    eventually("both Pods go", || api.list("Pod").is_empty());
}

#[test]
fn inspect_and_rbac_show_each_power() {
    let shown = |verb: &str| output(pintle().arg(verb).arg(plugin("etcd")));
    assert_says(
        &shown("inspect"),
        &[
            "evict",
            "orphan",
            "grow",
            "run",
            "reads, effects",
            "Converts",
            "pintle_plugin_etcd_has_leader",
        ],
    );
    let roles = output(pintle().arg("rbac").arg(plugin("etcd")));
    assert_says(&roles, &["pods/eviction", "persistentvolumeclaims", "jobs"]);
    assert!(!roles.contains("pods/proxy") && !roles.contains("pods/exec"), "{roles}");
}

#[test]
fn a_host_that_is_too_old_for_a_plugin_says_so() {
    let (folder, newer) =
        (Scratch::new().unwrap(), Tiny { contract: "1.2.0", ..Tiny::new("newer") });
    fs::write(folder.join(newer.file()), newer.build()).unwrap();
    let ran = pintle().arg("inspect").arg(folder.join(newer.file())).output().unwrap();
    assert!(!ran.status.success());
    assert_says(
        &String::from_utf8(ran.stderr).unwrap(),
        &["newer.wasm", "built for contract 1.2, and this host has only 1.1; upgrade the host"],
    );
}
