//! A stack whose children a Go operator wrote is taken over in place.

use std::fs;

use pintle_tests::*;

const KINDS: [&str; 8] = [
    "ConfigMap",
    "Secret",
    "Service",
    "ServiceAccount",
    "PodDisruptionBudget",
    "Ingress",
    "Deployment",
    "StatefulSet",
];
const HASH: &str = "loki.grafana.com/config-hash";
const MARK: &str = "loki.grafana.com/certRotationRequiredAt";
/// Its claim is smaller than the stack's size has it.
const OUTGROWN: &str = "logs-compactor";
const ZONE_AWARE: &str = "loki.grafana.com/zone-aware";

#[test]
fn a_running_stack_keeps_its_objects_claims_and_certificates() {
    let cluster = ControlPlane::shared();
    cluster.install_crds("loki");
    let api = cluster.namespace("loki-takeover");
    let stack = api.apply_yaml(super::STACK).remove(2);
    api.patch("LokiStack", "logs", &json!({"metadata": {"annotations": {MARK: "2025-03-01"}}}));
    api.create(&rsa_ca(&stack));
    let gates = json!({
        "lokiStackGateway": true,
        "httpEncryption": true,
        "grpcEncryption": true,
        "builtInCertManagement": {"enabled": true},
    });
    let spec = json!({"config": {"featureGates": gates}});
    let mut host =
        cluster.host().plugin("loki").spec("loki", &spec).namespace(api.namespace()).start();
    api.wait("Secret", "logs-gateway-token", |_| true);
    let writes = host.settle();
    host.kill();

    // A new stack costs one write for each child. Adopting the CA takes one more.
    let ours = children(&api);
    let (of_parent, of_children): (Vec<_>, Vec<_>) =
        writes.iter().filter(|write| write.path().contains(api.namespace())).partition(|write| {
            write.path().contains("/lokistacks/") || write.path().contains("/events")
        });
    assert!(of_children.len() <= ours.len() + 1, "{} writes for {}", of_children.len(), ours.len());
    assert!(of_parent.len() <= 5, "{} writes for the parent", of_parent.len());

    let operator = api.as_manager("manager");
    for child in ours.into_iter().filter(|child| name(child) != "logs-gateway-token") {
        api.delete(text(&child["kind"]), name(&child));
        api.wait_gone(text(&child["kind"]), name(&child));
        operator.create(&as_the_stock_operator_writes(child));
    }
    let mut theirs = children(&api);
    theirs.retain(|child| name(child) != "logs-gateway-token");

    // Without zones, the querier's Pods have the zone label only because its selector does.
    api.patch("LokiStack", "logs", &json!({"spec": {"replication": null}}));
    host.restart();
    for before in &theirs {
        let (kind, name) = (text(&before["kind"]), name(before));
        let (mut before, grows) = (before.clone(), (kind, name) == ("StatefulSet", OUTGROWN));
        let is_kept = |now: &Value| now["metadata"]["uid"] == before["metadata"]["uid"];
        let now = api.wait(kind, name, |now| is_marked(now) && !(grows && is_kept(now)));
        assert!(grows || is_kept(&now), "{kind} {name} was recreated");
        if grows {
            let claim = &mut before["spec"]["volumeClaimTemplates"][0]["spec"];
            claim["resources"]["requests"]["storage"] = "10Gi".into();
        }
        if kind == "Secret" || name == "logs-ca-bundle" {
            assert!(now["data"] == before["data"], "{kind} {name} was replaced");
        }
        if ["Deployment", "StatefulSet"].contains(&kind) {
            for field in ["selector", "volumeClaimTemplates", "podManagementPolicy"] {
                assert_eq!(now["spec"][field], before["spec"][field], "{field} of {name}");
            }
            let pod = &now["spec"]["template"];
            assert_eq!(pod["metadata"]["annotations"][MARK], "2025-03-01", "{name}");
            assert_ne!(pod["metadata"]["annotations"][HASH], "theirs", "{name}");
            assert!(!pod.to_string().contains("LEFT_BEHIND"), "{name} keeps a stale variable");
            assert_eq!(pod["metadata"]["labels"][ZONE_AWARE].is_string(), name == "logs-querier");
        }
    }
    // No Pod runs here, so a stack with no fault is Pending.
    let is_sound = |it: &Value| {
        it["type"] == "Pending" && it["status"] == "True" && it["observedGeneration"] == 2
    };
    api.wait("LokiStack", "logs", |stack| items(&stack["status"]["conditions"]).any(is_sound));

    let count = host.settle().len();
    host.restart();
    host.assert_no_writes_since(count);
}

fn rsa_ca(stack: &Value) -> Value {
    let read = |file: &str| {
        fs::read_to_string(repo().join("plugins/sdk/src/certs/testdata").join(file)).unwrap()
    };
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "kubernetes.io/tls",
        "metadata": {
            "name": "logs-signing-ca",
            "annotations": {
                "loki.grafana.com/certificate-not-before": "2098-01-01T00:00:00Z",
                "loki.grafana.com/certificate-not-after": "2099-01-01T00:00:00Z",
            },
            "ownerReferences": [{
                "apiVersion": stack["apiVersion"],
                "kind": "LokiStack",
                "name": "logs",
                "uid": stack["metadata"]["uid"],
                "controller": true,
            }],
        },
        "stringData": {"tls.crt": read("rsa.crt"), "tls.key": read("rsa.key")},
    })
}

/// With none of the host's marks, and with what the plugin would not have written.
fn as_the_stock_operator_writes(mut child: Value) -> Value {
    let metadata = child["metadata"].as_object_mut().unwrap();
    metadata
        .retain(|key, _| ["name", "labels", "annotations", "ownerReferences"].contains(&&**key));
    for map in metadata.values_mut().filter_map(Value::as_object_mut) {
        map.retain(|key, _| !key.starts_with("pintle.dev/"));
    }
    let name = name(&child).to_owned();
    if child["kind"] == "Service" && child["spec"]["clusterIP"] != "None" {
        (child["spec"]["clusterIP"], child["spec"]["clusterIPs"]) = (Value::Null, Value::Null);
    }
    if let Some(pod) = child.pointer_mut("/spec/template") {
        pod["metadata"]["name"] = format!("loki-{name}").into();
        pod["metadata"]["annotations"][HASH] = "theirs".into();
        pod["spec"]["containers"][0]["env"] = json!([{"name": "LEFT_BEHIND", "value": "1"}]);
    }
    if let Some(claim) = child.pointer_mut("/spec/volumeClaimTemplates/0/spec") {
        claim["resources"]["requests"]["storage"] =
            if name == OUTGROWN { "7Gi" } else { "170Gi" }.into();
        claim["storageClassName"] = "retired".into();
    }
    if child["kind"] == "Deployment" && name == "logs-querier" {
        child["spec"]["selector"]["matchLabels"][ZONE_AWARE] = "enabled".into();
    }
    child
}

fn children(api: &Api) -> Vec<Value> {
    let mut children = Vec::new();
    for kind in KINDS {
        // A list's items lack their kind.
        let owned = api
            .list(kind)
            .into_iter()
            .filter(|it| it["metadata"]["ownerReferences"][0]["kind"] == "LokiStack");
        children.extend(owned.map(|child| api.get(kind, name(&child))));
    }
    children
}

fn is_marked(object: &Value) -> bool {
    object["metadata"]["labels"].to_string().contains("pintle.dev/")
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}
