//! The Maps plugin on a real API server, beside an ECK that is played under its field manager's name.

use pintle_tests::*;

const SERVER: &str = "ElasticMapsServer";
const MANAGED: &str = "eck.k8s.elastic.co/managed";
const CONTESTED: &str = "pintle.dev/contested";
const HASH: &str = "maps.k8s.elastic.co/config-hash";

#[test]
fn a_server_that_was_handed_back_is_deleted_with_no_host() {
    let (api, host) = serve("maps-back");
    let account = format!("{}-atlas-maps-user", api.namespace());
    let is_held = |it: &Value| it["metadata"]["finalizers"] == json!(["pintle.dev/maps"]);
    api.wait(SERVER, "atlas", is_held);
    let before = api.get("Secret", &account);

    annotate(&api, MANAGED, Value::Null);
    api.wait(SERVER, "atlas", |it| !is_held(it));
    write_as_eck(&api);
    annotate(&api, MANAGED, json!("false"));
    let is_ours = |it: &Value| it["metadata"]["labels"]["pintle.dev/owner"].is_string();
    assert_eq!(hash(&api.wait("Deployment", "atlas-ems", is_ours)), "by-eck");
    api.wait(SERVER, "atlas", is_held);

    annotate(&api, MANAGED, Value::Null);
    let server = api.wait(SERVER, "atlas", |it| !is_held(it));
    assert!(!server["metadata"]["annotations"].to_string().contains("pintle.dev/"), "{server}");
    host.kill();
    api.delete(SERVER, "atlas");
    assert!(api.find(SERVER, "atlas").is_none());
    let after = api.get("Secret", &account);
    assert_eq!(
        (&after["metadata"]["uid"], &after["data"]),
        (&before["metadata"]["uid"], &before["data"])
    );
    assert!(after["metadata"]["labels"]["pintle.dev/owner"].is_null());
}

#[test]
fn a_server_that_eck_writes_is_left_alone_and_says_so() {
    let (api, mut host) = serve("maps-fight");
    let wait_for_stall = |generation: u64| {
        api.wait(SERVER, "atlas", |it| {
            let mut conditions = items(&it["status"]["conditions"]);
            it["status"]["observedGeneration"] == generation
                && conditions
                    .any(|it| it["type"] == "Stalled" && text(&it["message"]).contains("ECK"))
        })
    };
    let theirs = write_as_eck(&api);
    wait_for_stall(1);
    eventually("a Warning names ECK and the fix", || {
        api.events("atlas").iter().any(|event| {
            let says = |part| text(&event["message"]).contains(part);
            event["type"] == "Warning" && says("ECK also writes") && says(CONTESTED)
        })
    });

    host.kill();
    api.patch(SERVER, "atlas", &json!({"spec": {"count": 3}}));
    host.restart();
    wait_for_stall(2);
    assert_eq!(api.get("Deployment", "atlas-ems"), theirs);

    annotate(&api, CONTESTED, Value::Null);
    api.wait("Deployment", "atlas-ems", |it| hash(it) != "by-eck" && it["spec"]["replicas"] == 3);
}

/// A licensed server `atlas` that has been handed over, and has its account and its Deployment.
fn serve(topic: &str) -> (Api, Host) {
    let cluster = ControlPlane::shared();
    let api = cluster.namespace(topic);
    api.apply_yaml(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: elasticsearches.elasticsearch.k8s.elastic.co}
spec:
  group: elasticsearch.k8s.elastic.co
  scope: Namespaced
  names: {kind: Elasticsearch, plural: elasticsearches}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}",
    );
    cluster.install_crds("maps");
    let licence = include_str!("../../plugins/maps/cases/_licences/any-day.json");
    let key = serde_json::from_str::<Value>(licence).unwrap()["licensePublicKey"].take();
    api.apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "licence", "labels": {"license.k8s.elastic.co/scope": "operator"}},
        "stringData": {"license": licence},
    }));
    api.apply_yaml(
        r#"apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata: {name: main}
status: {version: 9.1.0}
---
apiVersion: v1
kind: Service
metadata: {name: main-es-http}
spec: {ports: [{name: https, port: 9200}]}
---
apiVersion: maps.k8s.elastic.co/v1alpha1
kind: ElasticMapsServer
metadata: {name: atlas, annotations: {eck.k8s.elastic.co/managed: "false"}}
spec: {version: 9.1.3, count: 1, elasticsearchRef: {name: main}}"#,
    );
    let spec = json!({"config": {"besideEck": true, "licensePublicKey": key}});
    let host = cluster.host().plugin("maps").spec("maps", &spec).namespace(api.namespace()).start();
    api.wait("Deployment", "atlas-ems", |_| true);
    (api, host)
}

fn annotate(api: &Api, key: &str, value: Value) {
    api.patch(SERVER, "atlas", &json!({"metadata": {"annotations": {key: value}}}));
}

/// ECK hashes the settings in its own way, so it always changes the Pod template.
fn write_as_eck(api: &Api) -> Value {
    let patch = json!({"spec": {"template": {"metadata": {"annotations": {HASH: "by-eck"}}}}});
    api.as_manager("elastic-operator").patch("Deployment", "atlas-ems", &patch)
}

fn hash(deployment: &Value) -> &str {
    text(&deployment["spec"]["template"]["metadata"]["annotations"][HASH])
}
