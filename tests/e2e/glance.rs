//! The Glance plugin on a real API server.

use std::{env, fs};

use pintle_tests::*;

const PLANE: &str = "OpenStackControlPlane";

#[test]
fn the_pages_change_of_the_stock_crd_lets_manifests_in_and_loses_nothing() {
    // The shared server has the plugin's own CRD of this name.
    let cluster = ControlPlane::start();
    let (old, new) = (cluster.namespace("old"), cluster.namespace("new"));
    old.apply_yaml(include_str!("glance/strict-crd.yaml"));

    old.apply(&plane(&json!({
        "galera": {"templates": {"openstack": {"storageClass": "fast"}}},
        "barbican": {"template": {"serviceAccount": "", "claims": [{"name": "hsm"}]}},
        "glance": {"template": {"imageCache": {}, "fieldOfALaterRelease": true}},
    })));
    let stored = old.set_status(PLANE, "openstack", &json!({"deployedVersion": "18.0.15"}));
    let as_written = plane(&json!({
        "galera": {"templates": {"openstack": {}}},
        "barbican": {"template": {"api": {}}},
        "glance": {"template": {}},
    }));
    let refusal = new.try_apply(&as_written).expect_err("the CRD requires more").message;
    assert!(refusal.contains("barbican.template.serviceAccount: Required"), "{refusal}");

    run_the_pages_command(&cluster);

    let accepted = eventually_some("the manifest is accepted", || new.try_apply(&as_written).ok());
    assert_eq!(accepted["spec"]["galera"]["templates"]["openstack"]["replicas"], 1);
    assert!(new.dry_run(&plane(&json!({"topologyRef": {}}))).is_err(), "other checks stay");
    // A write is what would drop a field from storage.
    let rewritten = old.patch(PLANE, "openstack", &json!({"metadata": {"labels": {"a": "b"}}}));
    assert_eq!((&rewritten["spec"], &rewritten["status"]), (&stored["spec"], &stored["status"]));

    let mut beside = Samples::read("glance").unwrap();
    beside.retain(|object| object["kind"] != PLANE);
    Samples::put(&new, &beside).unwrap();
    let _host = cluster.host().plugin("glance").namespace(new.namespace()).start();
    assert_eq!(new.wait("Glance", "glance", |_| true)["spec"]["secret"], "passwords");
}

fn plane(sections: &Value) -> Value {
    let mut spec =
        json!({"secret": "passwords", "storageClass": "standard", "keystone": {}, "memcached": {}});
    spec.as_object_mut().unwrap().extend(sections.as_object().unwrap().clone());
    json!({
        "apiVersion": "core.openstack.org/v1beta1",
        "kind": PLANE,
        "metadata": {"name": "openstack"},
        "spec": spec,
    })
}

fn run_the_pages_command(cluster: &ControlPlane) {
    let page = fs::read_to_string(repo().join("docs/plugins/glance.md")).unwrap();
    let (_, section) = page.split_once("## The stock CRD\n").expect("the page has the section");
    let script = section.split("```").nth(1).and_then(|block| block.strip_prefix("sh\n")).unwrap();
    let inherited = env::var_os("PATH").unwrap_or_default();
    let tools = ["kubectl", "jq"].map(|name| program(name).with_file_name(""));
    let path = env::join_paths(tools.into_iter().chain(env::split_paths(&inherited))).unwrap();
    output(cluster.command("bash").args(["-e", "-o", "pipefail", "-c", script]).env("PATH", path));
}
