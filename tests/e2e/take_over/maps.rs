//! An operator that keeps running, and parents that move one by one.

use super::*;

const SERVER: &str = "ElasticMapsServer";
const MANAGED: &str = "eck.k8s.elastic.co/managed";
const PAUSE: &str = "common.k8s.elastic.co/pause";

#[test]
fn eck_keeps_running_while_its_servers_move_there_and_back() {
    let stage = Stage::new(&["maps"]);
    let (team, operators) = (&stage.team, &stage.operators);
    let file = "container-registry: mirror.example\r\nenforce-rbac-on-refs: true\r\nca-dir: /ca\r\nmetrics-port: 0\r\n";
    operators.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "eck"}, "data": {"eck.yaml": file}}));
    let container = json!({
        "image": "docker.elastic.co/eck/eck-operator:3.5.0",
        "args": ["manager", "--config=/conf/eck.yaml"],
        "volumeMounts": [{"name": "conf", "mountPath": "/conf"}],
    });
    let eck = stage.deploy(
        "elastic-operator",
        container,
        json!([{"name": "conf", "configMap": {"name": "eck"}}]),
    );
    let hooks = team.apply(&webhooks(HOOKS[1], &["elastic-operator"]));
    let licence = include_str!("../../../plugins/maps/cases/_licences/any-day.json");
    let labels = json!({"license.k8s.elastic.co/scope": "operator"});
    team.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "licence", "labels": labels}, "stringData": {"license": licence}}));
    for (name, annotations) in
        [("atlas", json!({})), ("globe", json!({})), ("frozen", json!({MANAGED: "false"}))]
    {
        let metadata = json!({"name": name, "annotations": annotations});
        let spec = json!({"version": "9.1.3", "count": 1});
        team.apply(&json!({"apiVersion": "maps.k8s.elastic.co/v1alpha1", "kind": SERVER, "metadata": metadata, "spec": spec}));
    }
    let annotations = |name| team.get(SERVER, name)["metadata"]["annotations"].take();
    let _host = stage.host("maps", json!({})).start();
    stage.pintle("take-over maps", 1, &["atlas would not be served in full", "licensePublicKey"]);

    let key = serde_json::from_str::<Value>(licence).unwrap()["licensePublicKey"].take();
    let file = stage.plugin_file(&json!({"config": {"licensePublicKey": key}}));
    let said = [
        "keeps running",
        "containerRegistry: mirror.example",
        "the key ca-dir",
        "globe over",
        "Done",
    ];
    stage.pintle(&format!("take-over maps --apply --config {file}"), 0, &said);
    assert!(team.get("Deployment", "globe-ems").to_string().contains("mirror.example/"));
    assert_eq!(
        (&annotations("atlas")[MANAGED], &annotations("frozen")[PAUSE]),
        (&json!("false"), &json!("true"))
    );
    assert!(team.find("Deployment", "frozen-ems").is_none());

    stage.pintle("take-over maps --apply", 0, &["Keep this Plugin"]);
    stage.pintle("hand-back maps", 0, &["ECK has the parents again"]);
    assert_eq!(
        ["atlas", "globe", "frozen"].map(annotations),
        [Value::Null, Value::Null, json!({MANAGED: "false"})]
    );
    assert!(!is_ours(&team.get("Deployment", "globe-ems")));
    assert_eq!(
        (operators.get("Deployment", "elastic-operator"), team.get(HOOKS[1], "stock")),
        (eck, hooks)
    );

    let hash = json!({"metadata": {"annotations": {"maps.k8s.elastic.co/config-hash": "1234"}}});
    let by_eck = json!({"spec": {"template": hash}});
    team.as_manager("elastic-operator").patch("Deployment", "globe-ems", &by_eck);
    let before = stage.identities(&["Deployment", "Secret", "Service"]);
    stage.pintle("take-over maps --apply", 0, &["workloads restarted: 0"]);
    assert!(is_ours(&team.get("Deployment", "globe-ems")));
    assert_eq!(stage.identities(&["Deployment", "Secret", "Service"]), before);
    team.patch(SERVER, "globe", &json!({"spec": {"config": {"logging.level": "debug"}}}));
    team.wait("Deployment", "globe-ems", |it| !it["spec"].to_string().contains(r#""1234""#));
}
