//! Hot swap of a bundle's files.

use std::io::Write;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::*;

fn start(prefix: &str, spec: &Value) -> (Api, Host) {
    let cluster = ControlPlane::shared();
    cluster.install_crds("puppet");
    let api = cluster.namespace(prefix);
    let host =
        cluster.host().plugin("puppet").spec("puppet", spec).namespace(api.namespace()).start();
    (api, host)
}

fn swaps(host: &Host) -> usize {
    host.log().lines().filter(|line| line.contains(" running ")).count()
}

fn plugin_file(spec: &Value) -> String {
    json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "Plugin", "spec": spec}).to_string()
}

#[test]
fn a_swap_with_the_same_output_writes_and_lists_nothing() {
    let (api, host) = start("same", &version(1, &[]));
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"key": "$random"}});
    let mut rewritten = workload("Deployment", "web:1");
    rewritten["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"limits": {"cpu": "1000m"}});
    api.apply(&parent(
        "Puppet",
        "a",
        json!([{"createOnly": secret}, {"child": rewritten}, {"status": {"done": true}}]),
    ));
    wait_for_version(&api, "a", 1);
    let writes = host.settle().len();
    let lists = || {
        host.requests()
            .iter()
            .filter(|it| it.verb == "list" && it.namespace == api.namespace())
            .count()
    };
    let listed = lists();

    host.write_file("puppet.wasm", &rebuilt_puppet());
    eventually("the new component runs", || swaps(&host) == 2);
    host.set_spec("puppet", &version(1, &[json!({"log": "another config"})]));
    host.wait_for_log("another config");
    assert_says(&host.wait_for_log("preflight"), &["1 unchanged, 0 changed"]);
    host.assert_no_writes_since(writes);
    assert_eq!(lists(), listed);
}

#[test]
fn a_broken_or_unfinished_file_leaves_the_running_version() {
    let (api, host) = start("broken", &version(1, &[]));
    api.apply(&parent("Puppet", "a", json!([])));
    wait_for_version(&api, "a", 1);

    let wasm = fs::read(plugin("puppet")).unwrap();
    host.write_file("puppet.wasm", &wasm[..wasm.len() / 2]);
    assert_says(&host.wait_for_log("cut short"), &["puppet.wasm"]);
    host.write_file("puppet.wasm", &wasm);
    host.set_spec("puppet", &json!({"config": {"befor": []}}));
    assert_says(&host.wait_for_log("befor"), &["puppet.yaml"]);

    // What is there of it so far is a valid Plugin, with no config.
    let mut file = fs::File::create(host.bundle().join("puppet.yaml")).unwrap();
    file.write_all(b"apiVersion: pintle.dev/v1alpha1\nkind: Plugin\n").unwrap();
    api.apply(&parent("Puppet", "b", json!([])));
    wait_for_version(&api, "b", 1);
    consistently("nothing is checked", Duration::from_millis(500), || {
        !host.log().contains("preflight")
    });
    writeln!(file, "spec: {}", version(2, &[])).unwrap();
    drop(file);
    wait_for_version(&api, "a", 2);
    host.settle();
    assert_eq!(swaps(&host), 2);
}

#[test]
fn a_file_that_is_replaced_or_cannot_be_read_is_not_removed() {
    let (api, host) = start("replaced", &version(1, &[]));
    api.apply(&parent("Puppet", "a", json!([])));
    wait_for_version(&api, "a", 1);
    let (path, uid) =
        (host.bundle().join("puppet.yaml"), api.get("ConfigMap", "a")["metadata"]["uid"].clone());

    // A new file is written at once, and its first lines are a valid Plugin.
    fs::remove_file(&path).unwrap();
    let mut file = fs::File::create(&path).unwrap();
    file.write_all(b"apiVersion: pintle.dev/v1alpha1\nkind: Plugin\n").unwrap();
    consistently("nothing is checked", Duration::from_millis(1500), || {
        !host.log().contains("preflight")
    });
    writeln!(file, "spec: {}", version(2, &[])).unwrap();
    drop(file);
    wait_for_version(&api, "a", 2);

    fs::remove_file(&path).unwrap();
    symlink("puppet.yaml", &path).unwrap();
    assert_says(&host.wait_for_log("cannot read"), &["puppet.yaml"]);
    api.apply(&parent("Puppet", "b", json!([])));
    wait_for_version(&api, "b", 2);
    host.settle();
    assert_eq!((swaps(&host), &api.get("ConfigMap", "a")["metadata"]["uid"]), (2, &uid));
}

#[test]
fn a_mounted_volume_is_followed_through_its_links() {
    let cluster = ControlPlane::shared();
    cluster.install_crds("puppet");
    let api = cluster.namespace("volume");
    api.apply(&parent("Marionette", "a", json!([])));
    let host = cluster.host().namespace(api.namespace()).start();
    let folder = host.bundle();
    // As the kubelet does it.
    let mount = |number: u32| {
        let data = folder.join(format!("..{number}"));
        fs::create_dir(&data).unwrap();
        fs::copy(plugin("puppet"), data.join("puppet.wasm")).unwrap();
        fs::write(data.join("puppet.yaml"), plugin_file(&version(number, &[]))).unwrap();
        symlink(format!("..{number}"), folder.join("..data_tmp")).unwrap();
        fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
    };
    let names = ["puppet.yaml", "puppet.wasm"];
    mount(1);
    names.iter().for_each(|name| symlink(format!("..data/{name}"), folder.join(name)).unwrap());
    wait_for_version(&api, "a", 1);
    mount(2);
    fs::remove_dir_all(folder.join("..1")).unwrap();
    wait_for_version(&api, "a", 2);

    assert_eq!(
        api.get("Marionette", "a")["metadata"]["finalizers"],
        json!(["test.example/strings"])
    );
    names.iter().rev().for_each(|name| fs::remove_file(folder.join(name)).unwrap());
    api.wait("Marionette", "a", |parent| parent["metadata"]["finalizers"].is_null());
    assert_eq!(api.get("ConfigMap", "a")["data"]["version"], "2");
}

#[test]
fn a_file_that_drops_a_stateful_set_is_held_until_approved() {
    let (api, host) = start("held", &version(1, &[]));
    api.apply(&parent("Puppet", "a", json!([{"child": workload("StatefulSet", "db:1")}])));
    wait_for_version(&api, "a", 1);
    let writes = host.settle().len();

    let mut dropping = version(2, &[]);
    dropping["config"]["omit"] = json!("StatefulSet");
    host.set_spec("puppet", &dropping);
    let advice = host.wait_for_log("is held");
    assert_says(
        &advice,
        &[&format!("StatefulSet {}/a", api.namespace()), "spec.approval", "puppet.yaml"],
    );
    let approval = json!(advice.split("spec.approval to \"").nth(1).unwrap()[..16]);

    // The approval is of that config alone.
    let mut other = with(version(3, &[]), "approval", approval.clone());
    other["config"]["omit"] = json!("StatefulSet");
    host.set_spec("puppet", &other);
    eventually("that is held too", || host.log().matches("is held").count() == 2);
    host.assert_no_writes_since(writes);

    host.set_spec("puppet", &with(dropping, "approval", approval));
    api.wait_gone("StatefulSet", "a");
    wait_for_version(&api, "a", 2);
}

#[test]
fn a_file_that_needs_a_new_crd_field_waits_for_it() {
    let stage = Stage::new("schema");
    let apply_crds = |file| stage.api.apply_yaml(&output(pintle().arg("crds").arg(file)));
    apply_crds(plugin("website"));
    let host = stage.host().plugin("website").start();
    host.wait_for_log(" running ");
    host.write_file("website.wasm", &website_with_kredentials());
    assert_says(&host.wait_for_log("is held"), &["websites.example.com/v1 spec.kredentials"]);
    apply_crds(host.bundle().join("website.wasm"));
    eventually("it goes ahead by itself", || swaps(&host) == 2);
}

#[test]
fn two_hundred_swaps_lose_no_edit_and_leak_no_memory() {
    let (api, host) = start("swaps", &version(0, &[]));
    let components = [rebuilt_puppet(), fs::read(plugin("puppet")).unwrap()];
    let names = ["a", "b", "c", "d"];
    // Each edit also replaces a child, which no preflight may take for the new version's doing.
    let edit = |name: &str, count: usize| {
        api.apply(&parent(
            "Puppet",
            name,
            json!([{"child": config_map(&format!("{name}-edit-{count}"), json!({}))}]),
        ));
    };
    names.iter().for_each(|name| edit(name, 0));
    names.iter().for_each(|name| wait_for_version(&api, name, 0));
    let usage = || {
        let read = |file: &str| fs::read_to_string(format!("/proc/{}/{file}", host.pid())).unwrap();
        let status = read("status");
        let anonymous = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        (
            anonymous.trim_end_matches("kB").trim().parse::<usize>().unwrap(),
            read("maps").matches(".cwasm").count(),
        )
    };

    let done = AtomicBool::new(false);
    let (early, late) = std::thread::scope(|scope| {
        // Every edit is waited for: a later one would cover up its loss.
        let editor = scope.spawn(|| {
            for (count, name) in (1..).zip(names.iter().cycle()).take_while(|_| !done.load(Relaxed))
            {
                edit(name, count);
                api.wait("ConfigMap", &format!("{name}-edit-{count}"), |_| true);
            }
        });
        let swapper = scope.spawn(|| {
            let mut early = (0, 0);
            for swap in 1..=200 {
                match swap % 10 {
                    5 => host.write_file("puppet.wasm", &components[swap / 10 % 2]),
                    // One in ten changes what is written.
                    _ => host.set_spec(
                        "puppet",
                        &version(swap as u32 / 10, &[json!({"if": [false, [{"log": swap}]]})]),
                    ),
                }
                eventually("the swap is made", || {
                    swaps(&host) > swap || host.log().contains("is held")
                });
                assert!(!host.log().contains("is held"));
                early = if swap == 50 { usage() } else { early };
            }
            (early, usage())
        });
        let usages = swapper.join();
        done.store(true, Relaxed);
        editor.join().unwrap();
        usages.unwrap()
    });
    names.iter().for_each(|name| wait_for_version(&api, name, 20));
    let edits = || {
        api.list("ConfigMap")
            .iter()
            .filter(|it| text(&it["metadata"]["name"]).contains("-edit-"))
            .count()
    };
    eventually("one child of each parent's edits is left", || edits() == names.len());
    println!("KiB of memory, and mappings of code: {early:?} after 50 swaps, {late:?} after 200");
    // A host that keeps every revision grows by over 3 MiB here, and a sound one by a tenth of that.
    assert!(late.0 < early.0 + 2048 && late.1 <= early.1 * 2, "{early:?} grew to {late:?}");
}

#[test]
fn finalizers_are_removed_with_no_host() {
    let (api, host) = start("stuck", &json!({"trustedNamespaces": "*"}));
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": api.namespace()}});
    let mut held = parent("Puppet", "a", json!([{"child": role}]));
    held["metadata"]["finalizers"] = json!(["other.example/keep"]);
    api.apply(&held);
    api.apply(&parent("Marionette", "b", json!([])));
    api.wait("ClusterRole", api.namespace(), |_| true);
    api.wait("Marionette", "b", |parent| !parent["metadata"]["finalizers"].is_null());
    host.kill();
    api.delete("Marionette", "b");

    let mut command = ControlPlane::shared().command("pintle");
    let said = output(
        command.arg("remove-finalizers").arg(plugin("puppet")).args(["-n", api.namespace()]),
    );
    assert_says(&said, &["released Puppet", "released Marionette"]);
    api.wait_gone("Marionette", "b");
    assert_eq!(api.get("Puppet", "a")["metadata"]["finalizers"], json!(["other.example/keep"]));
    api.get("ClusterRole", api.namespace());
}
