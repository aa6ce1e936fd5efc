//! The Jaeger plugin on a real API server, and what it generates in front of a real Jaeger.

use pintle_tests::*;
use std::fs;
use std::path::Path;
use std::process::Command;

/// The flags of every socket that all-in-one listens on, which here must be on loopback.
const LISTENERS: [&str; 10] = [
    "admin.http.host-port",
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "collector.zipkin.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
    "query.grpc-server.host-port",
    "query.http-server.host-port",
];

#[test]
fn a_real_jaeger_starts_with_the_generated_arguments_and_files() {
    let (api, host) = prepare("jaeger-real");
    let _host = host.start();
    let mut options = json!({"query": {"base-path": "/traces"}});
    for flag in LISTENERS {
        options[flag] = json!(format!("127.0.0.1:{}", free_port()));
    }
    let strategy = json!({"service": "shop", "type": "probabilistic", "param": 0.25});
    let spec = json!({
        "allInOne": {"options": options, "tracingEnabled": false},
        "storage": {"options": {"memory": {"max-traces": 1_000_000}}},
        "sampling": {"options": {"service_strategies": [strategy]}},
        "ui": {"options": {"menu": [{"label": "On call: \"ops\"", "url": "/help"}]}},
    });
    run(&api, &spec);

    let pod = &api.get("Deployment", "traces")["spec"]["template"]["spec"];
    let root = Scratch::new().unwrap();
    let jaeger = Process::spawn(&mut as_kubelet(&api, pod, &root), &root.join("log")).unwrap();
    let fetch = |address: &str, path: &str| {
        eventually_some(&format!("Jaeger answers {path}"), || {
            assert!(jaeger.is_running(), "Jaeger exited:\n{}", jaeger.tail(20));
            let (code, body) = http_get(&format!("http://{address}{path}"))?;
            (code == 200).then_some(body)
        })
    };

    let probe = &pod["containers"][0]["readinessProbe"]["httpGet"];
    fetch(&format!("127.0.0.1:{}", probe["port"]), text(&probe["path"]));
    let sampling = fetch(text(&options["http-server.host-port"]), "/sampling?service=shop");
    assert!(sampling.contains(r#""samplingRate":0.25"#), "{sampling}");
    let page = fetch(text(&options["query.http-server.host-port"]), "/traces/");
    assert!(page.contains(r#"On call: \"ops\""#), "{page}");
    assert!(jaeger.log().contains(r#""MaxTraces":1000000"#), "{}", jaeger.log());
}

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

/// The Pod's container as a command, with its ConfigMaps mounted under `root`.
fn as_kubelet(api: &Api, pod: &Value, root: &Path) -> Command {
    let container = &pod["containers"][0];
    let mut args: Vec<String> = items(&container["args"]).map(|arg| text(arg).into()).collect();
    for mount in items(&container["volumeMounts"]) {
        let volume = items(&pod["volumes"]).find(|it| it["name"] == mount["name"]).unwrap();
        let data = &api.get("ConfigMap", text(&volume["configMap"]["name"]))["data"];
        let path = text(&mount["mountPath"]);
        let folder = root.join(path.trim_start_matches('/'));
        fs::create_dir_all(&folder).unwrap();
        for item in items(&volume["configMap"]["items"]) {
            fs::write(folder.join(text(&item["path"])), text(&data[text(&item["key"])])).unwrap();
        }
        for arg in &mut args {
            *arg = arg.replace(&format!("={path}/"), &format!("={}/", folder.display()));
        }
    }
    let mut command = Command::new(program("jaeger-all-in-one"));
    let variables = items(&container["env"]).map(|it| (text(&it["name"]), text(&it["value"])));
    command.env_clear().envs(variables).args(args);
    command
}
