//! A restore in Velero's manner, into a namespace that has been deleted, while the host runs.

use std::collections::BTreeMap;

use pintle_tests::*;

const PARENTS: [&str; 3] = ["LokiStack", "Jaeger", "ElasticMapsServer"];
const OTHERS: [&str; 8] = [
    "Elasticsearch",
    "Secret",
    "ConfigMap",
    "ServiceAccount",
    "Service",
    "Deployment",
    "StatefulSet",
    "PodDisruptionBudget",
];

const ELASTICSEARCH_CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: elasticsearches.elasticsearch.k8s.elastic.co}
spec:
  group: elasticsearch.k8s.elastic.co
  scope: Namespaced
  names: {kind: Elasticsearch, plural: elasticsearches}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]";
const ELASTICSEARCH: &str = "
{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, metadata: {name: main}}
---
{apiVersion: v1, kind: Service, metadata: {name: main-es-http}, spec: {ports: [{name: https, port: 9200}]}}";

#[test]
fn nothing_is_lost_or_recreated_whether_children_come_before_or_after_their_parents() {
    let cluster = ControlPlane::start();
    let api = cluster.api().within("team");
    let gates = json!({"httpEncryption": true, "builtInCertManagement": {"enabled": true}});
    let mut objects = ["loki", "jaeger", "maps"].map(|name| Samples::read(name).unwrap()).concat();
    objects.last_mut().unwrap()["spec"]["elasticsearchRef"] = json!({"name": "main"});
    api.apply_yaml(ELASTICSEARCH_CRD);
    ["loki", "jaeger", "maps"].iter().for_each(|name| cluster.install_crds(name));
    Samples::put(&api, &objects).unwrap();
    api.apply_yaml(ELASTICSEARCH);
    let host = cluster.host().plugin("jaeger").plugin("maps").plugin("loki");
    let host = host.spec("loki", &json!({"config": {"featureGates": gates}})).start();
    for (kind, name) in [
        ("StatefulSet", "logs-ingester"),
        ("Deployment", "traces"),
        ("Secret", "team-atlas-maps-user"),
    ] {
        api.wait(kind, name, |_| true);
    }
    // The backup holds an edit that would make the stored logs unreadable.
    let schemas = json!([{"version": "v12", "effectiveDate": "2024-04-01"}]);
    api.patch("LokiStack", "logs", &json!({"spec": {"storage": {"schemas": schemas}}}));
    let is_refused = |stack: &Value| {
        stack["status"].to_string().contains("must stay exactly v13 from 2024-04-01")
    };
    api.wait("LokiStack", "logs", is_refused);
    host.settle();
    let before = contents(&api);
    assert!(before.contains_key("Secret logs-signing-ca"), "{:?}", before.keys());

    for parents_first in [false, true] {
        let [parents, others] = [&PARENTS[..], &OTHERS].map(|kinds| back_up(&api, kinds));
        let is_users = |it: &Value| it["metadata"]["labels"]["pintle.dev/owner"].is_null();
        let (inputs, children): (Vec<_>, Vec<_>) = others.into_iter().partition(is_users);
        api.delete("Namespace", "team");
        api.wait_gone("Namespace", "team");
        let deletes = || host.settle().iter().filter(|it| it.verb == "delete").count();
        let deleted = deletes();
        Samples::put(&api, &[]).unwrap();
        let order =
            if parents_first { [inputs, parents, children] } else { [inputs, children, parents] };
        for batch in order {
            // As Velero does, it passes over an object that exists.
            let lacking = batch
                .iter()
                .filter(|it| api.find(&kind_of(it), text(&it["metadata"]["name"])).is_none());
            lacking.for_each(|object| _ = api.as_manager("velero-server").create(object));
            host.settle();
        }
        api.wait("LokiStack", "logs", is_refused);
        let uid = api.get("ElasticMapsServer", "atlas")["metadata"]["uid"].take();
        api.wait("Secret", "atlas-maps-user", |it| {
            it["metadata"]["ownerReferences"][0]["uid"] == uid
        });
        assert_eq!(deletes(), deleted);
        let after = contents(&api);
        let changed: Vec<_> =
            before.keys().filter(|name| after.get(*name) != before.get(*name)).collect();
        assert_eq!(changed, [""; 0], "with the parents first: {parents_first}");
    }
}

#[test]
fn a_restored_parent_says_what_it_waits_for_and_a_copy_waits_for_nothing() {
    let cluster = ControlPlane::shared();
    cluster.install_crds("puppet");
    let api = cluster.namespace("restored");
    let _host = cluster.host().plugin("puppet").namespace(api.namespace()).start();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "{name}"}});
    for name in ["restored", "copy"] {
        let metadata =
            json!({"name": name, "annotations": {"pintle.dev/identity": "restored/earlier-uid"}});
        api.create(&json!({"apiVersion": "test.example/v1", "kind": "Puppet", "metadata": metadata, "spec": {"steps": [{"child": secret}]}}));
    }
    api.wait("Secret", "copy", |_| true);
    eventually("it says so", || {
        api.events("restored").iter().any(|it| it["reason"] == "AwaitingRestore")
    });
    assert_eq!(api.find("Secret", "restored"), None);
    api.patch(
        "Puppet",
        "restored",
        &json!({"metadata": {"annotations": {"pintle.dev/identity": null}}}),
    );
    api.wait("Secret", "restored", |_| true);
}

/// With no UID, owner, status or record of who wrote what.
fn back_up(api: &Api, kinds: &[&str]) -> Vec<Value> {
    let mut objects: Vec<_> = all(api, kinds);
    for object in &mut objects {
        let kept = ["name", "namespace", "labels", "annotations", "finalizers"];
        object["metadata"].as_object_mut().unwrap().retain(|field, _| kept.contains(&&**field));
        object.as_object_mut().unwrap().remove("status");
        if object["kind"] == "Service" && object["spec"]["clusterIP"] != "None" {
            object["spec"]
                .as_object_mut()
                .unwrap()
                .retain(|field, _| !field.starts_with("clusterIP"));
        }
    }
    objects
}

/// What each Secret and ConfigMap holds, and each workload's Pod template.
fn contents(api: &Api) -> BTreeMap<String, Value> {
    let content = |it: Value| {
        let name = format!("{} {}", text(&it["kind"]), text(&it["metadata"]["name"]));
        (name, json!([it["data"], it["spec"]["template"]]))
    };
    all(api, &OTHERS).into_iter().map(content).collect()
}

/// The items of a list may lack their kind.
fn all(api: &Api, kinds: &[&str]) -> Vec<Value> {
    let of = |kind| {
        api.list(kind).into_iter().map(move |it| api.get(kind, text(&it["metadata"]["name"])))
    };
    kinds.iter().copied().flat_map(of).collect()
}
