//! The Jaeger plugin on a real API server. `tests/nodes` runs Jaeger itself.

use pintle_tests::*;

#[test]
fn writes_each_child_once_and_nothing_after_a_restart() {
    let (api, host) = prepare("jaeger-writes");
    let mut host = host.start();
    let storage = json!({"type": "elasticsearch", "options": {"es.server-urls": "http://es:9200"}});
    run(&api, &json!({"strategy": "production", "storage": storage}));

    let writes = host.settle();
    let (own, children): (Vec<_>, Vec<_>) =
        writes.iter().partition(|write| write.resource.starts_with("jaegers"));
    assert_eq!(own.len(), 2, "one label and one status: {own:#?}");
    assert_eq!(children.len(), 11, "{children:#?}");
    assert!(children.iter().all(|write| write.code == 201), "{children:#?}");

    host.restart();
    // A repair shows that the new process has made its pass.
    api.delete("Ingress", "traces-query");
    api.wait("Ingress", "traces-query", |_| true);
    host.assert_no_writes_since(writes.len() + 1);
}

#[test]
fn changes_that_a_plain_apply_gets_wrong_reach_the_collector() {
    let (api, host) = prepare("jaeger-changes");
    let _host = host.start();
    let collector = json!({"replicas": 3, "strategy": {"type": "RollingUpdate"}});
    run(
        &api,
        &json!({"strategy": "production", "storage": {"type": "kafka"}, "collector": collector}),
    );

    api.patch("Jaeger", "traces", &json!({"spec": {"collector": null}}));
    let is_recreated = |it: &Value| it["spec"]["strategy"] == json!({"type": "Recreate"});
    let collector = api.wait("Deployment", "traces-collector", is_recreated);
    api.wait("HorizontalPodAutoscaler", "traces-collector", |_| true);
    assert_eq!(collector["spec"]["replicas"], 3, "the autoscaler starts from the fixed count");
}

#[test]
fn a_new_deployment_rolls_out_once_and_keeps_only_its_own_when_the_agent_goes() {
    let (api, host) = prepare("jaeger-sidecar");
    let address = format!("127.0.0.1:{}", free_port());
    let host = host.args([
        format!("--webhook-listen={address}"),
        format!("--webhook-url=https://{address}"),
        format!("--webhook-service={}", api.namespace()),
    ]);
    let host = host.start();
    let own = json!([{"name": "JAEGER_PROPAGATION", "value": "jaeger,b3,w3c"}]);
    let labels = json!({"app": "shop"});
    let shop = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "shop", "annotations": {"sidecar.jaegertracing.io/inject": "traces"}},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": "web", "image": "shop", "env": own}]},
            },
        },
    });
    let containers = |it: &Value| it["spec"]["template"]["spec"]["containers"].clone();
    run(&api, &json!({}));
    let dry_run = format!("{}?dryRun=All", api.path("Deployment", "").unwrap());
    eventually("the webhook answers", || {
        containers(&api.request("POST", &dry_run, Some(&shop)).unwrap())[1].is_object()
    });

    let created = api.apply(&shop);
    assert_eq!(containers(&created)[1]["name"], "jaeger-agent");
    api.wait("Deployment", "shop", |it| items(&it["metadata"]["managedFields"]).count() > 1);
    host.settle();
    assert_eq!(api.get("Deployment", "shop")["metadata"]["generation"], 1);

    api.delete("Jaeger", "traces");
    let bare = api.wait("Deployment", "shop", |it| containers(it)[1].is_null());
    assert_eq!(containers(&bare)[0]["env"], own);
    assert_eq!(bare["metadata"]["annotations"], shop["metadata"]["annotations"]);
}

fn prepare(name: &str) -> (Api, HostBuilder<'static>) {
    let cluster = ControlPlane::shared();
    cluster.install_crds("jaeger");
    let api = cluster.namespace(name);
    let host = cluster.host().plugin("jaeger").namespace(api.namespace());
    (api, host)
}

/// Applies the instance `traces`, and waits until it is Running.
fn run(api: &Api, spec: &Value) {
    api.apply(&json!({
        "apiVersion": "jaegertracing.io/v1",
        "kind": "Jaeger",
        "metadata": {"name": "traces"},
        "spec": spec,
    }));
    api.wait("Jaeger", "traces", |jaeger| jaeger["status"]["phase"] == "Running");
}
