//! The other tests can be trusted only if their control plane does what they assume.

use pintle_tests::*;
use std::net::TcpStream;
use std::process::Command;

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
}

#[test]
fn collects_the_children_of_a_new_kind() {
    let cluster = ControlPlane::shared();
    let api = cluster.namespace("collector");
    api.apply_yaml(
        "
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: owners.collector.example}
        spec:
          group: collector.example
          names: {kind: Owner, plural: owners}
          scope: Namespaced
          versions:
          - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}",
    );
    cluster.refresh_collector();
    let mut owner = json!({"apiVersion": "collector.example/v1", "kind": "Owner"});
    let mut child = config_map("child");
    child["metadata"]["ownerReferences"] = json!([owner]);
    owner["metadata"] = json!({"name": "owner"});
    let reference = &mut child["metadata"]["ownerReferences"][0];
    reference["uid"] = api.apply(&owner)["metadata"]["uid"].clone();
    reference["name"] = json!("owner");
    api.apply(&child);

    api.delete("Owner", "owner");
    api.wait_gone("ConfigMap", "child");
}

#[test]
fn audits_each_user_apart_and_enforces_rbac() {
    let cluster = ControlPlane::shared();
    let api = cluster.namespace("audit");
    let (admin, account) = (cluster.user(), cluster.service_account(api.namespace(), "nobody"));

    api.with_token(&admin.token).apply(&config_map("allowed"));
    api.with_token(&account.token).try_apply(&config_map("denied")).unwrap_err();

    for (user, name, code) in [(admin, "allowed", 201), (account, "denied", 403)] {
        let write = || cluster.requests(&user).into_iter().find(Request::is_write);
        let write = eventually_some("the write is in the audit log", write);
        assert_eq!((&*write.resource, &*write.name, write.code), ("configmaps", name, code));
    }
}

#[test]
fn keeps_its_data_across_restarts_and_ends_on_drop() {
    let cluster = ControlPlane::start();
    let api = cluster.namespace("restart");
    api.apply(&config_map("kept"));

    cluster.restart_etcd();
    cluster.restart_apiserver();
    api.get("ConfigMap", "kept");

    let (url, folder) = (cluster.url(), cluster.folder().to_owned());
    drop(cluster);
    assert!(TcpStream::connect(url.trim_start_matches("https://")).is_err());
    assert!(!folder.exists());
}

/// Runs itself again as the process to be killed.
#[test]
fn nothing_outlives_a_killed_test() {
    let scratch = Scratch::new().unwrap();
    if let Some(report) = std::env::var_os("PINTLE_TEST_REPORT") {
        let sleep = Process::spawn(Command::new("sleep").arg("600"), &scratch.join("log")).unwrap();
        sleep.freeze();
        std::fs::write(report, format!("{} {}\n", sleep.pid(), scratch.display())).unwrap();
        sleep.wait();
        return;
    }
    let report = scratch.join("report");
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.arg("nothing_outlives_a_killed_test").env("PINTLE_TEST_REPORT", &report);
    let victim = Process::spawn(&mut again, &scratch.join("log")).unwrap();
    let read = || std::fs::read_to_string(&report).ok().filter(|text| text.ends_with('\n'));
    let report = eventually_some("the victim reports", read);
    let (pid, folder) = report.trim_end().split_once(' ').unwrap();
    let is_alive = || {
        let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
        state.first().is_some_and(|&state| state != b'Z')
    };
    assert!(is_alive());

    victim.kill();
    eventually("its process is gone", || !is_alive());
    eventually("its folder is gone", || !std::path::Path::new(folder).exists());
}
