//! A whole take-over and hand-back, interrupted at each place where it waits.

use std::time::Duration;

use super::*;

const OPERATOR: &str = "jaeger-operator";
const KINDS: [&str; 6] =
    ["Deployment", "Service", "ConfigMap", "CronJob", "Ingress", "ServiceAccount"];

#[test]
fn there_and_back_and_there_again_restarts_no_pod() {
    let stage = Stage::new(&["jaeger"]);
    let (team, operators) = (&stage.team, &stage.operators);
    let parent = install(&stage);
    let hooks = || HOOKS.map(|kind| team.find(kind, "stock").map(|it| it["webhooks"].clone()));
    let replicas = || operators.get("Deployment", OPERATOR)["spec"]["replicas"].clone();
    let (before, stock_hooks) = (stage.identities(&KINDS), hooks());

    let user = stage.cluster.user();
    let kubeconfig = stage.folder.join("kubeconfig");
    fs::write(&kubeconfig, stage.cluster.kubeconfig_for(&user, &stage.cluster.url()).to_string())
        .unwrap();
    let plan = [
        "Deployment operators/jaeger-operator, by scaling it from 2 to 0",
        "ValidatingWebhookConfiguration stock: jaeger-operator.hooks.example\n",
        "identity: operators.jaeger-operator",
        "collector: mirror.example/collector",
        "httpsProxy: http://proxy.example:3128",
        "the flag --kafka-provisioning-minimal",
        "the variable NO_PROXY, whose value",
        "leave behind Service",
        "0 deleted, 0 recreated, 1 left behind; workloads that restart: 0",
    ];
    let said =
        stage.pintle(&format!("take-over jaeger --kubeconfig {}", kubeconfig.display()), 0, &plan);
    assert!(!said.contains("log-level") && !said.contains("hunter2"), "{said}");
    let requests = stage.cluster.requests(&user);
    assert!(requests.iter().all(|it| !it.is_write()), "{requests:#?}");

    stage.pintle(
        "take-over jaeger --apply --timeout 1s",
        1,
        &["waiting for a host", "run the command again"],
    );
    assert_eq!(
        (replicas(), hooks()),
        (json!(2), stock_hooks.clone()),
        "nothing stops without a host"
    );

    let host = admitting_host(&stage);
    let mut pod = operators.get("Deployment", OPERATOR)["spec"]["template"].take();
    json_patch::merge(
        &mut pod,
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "last"}}),
    );
    operators.apply(&pod);
    team.wait("Plugin", "jaeger", |it| it["status"]["phase"] == "Suspended");
    stage.pintle(
        "take-over jaeger --apply --timeout 3s",
        1,
        &["timed out waiting for Pod operators/last to end"],
    );
    assert_eq!((replicas(), hooks()), (json!(0), stock_hooks.clone()));
    assert!(
        !is_ours(&team.get("Deployment", "traces-collector")),
        "the two must not write at once"
    );

    operators.delete("Pod", "last");
    stage.pintle("take-over jaeger --apply", 0, &["0 recreated; workloads restarted: 0"]);
    assert!(is_ours(&team.get("Deployment", "traces-collector")));
    assert_eq!(stage.identities(&KINDS), before);
    let [mutating, validating] = hooks();
    assert_eq!(
        (mutating, items(&validating.unwrap()).count()),
        (None, 1),
        "another's webhook stays"
    );
    eventually("the plugin admits", || own_hooks(&stage) > Some(0));
    let is_named = |event: &Value| {
        event["reason"] == "LeftBehind" && text(&event["message"]).ends_with("/traces-agent")
    };
    eventually("the leftover is named", || team.events("traces").iter().any(is_named));

    let plugin = team.get("Plugin", "jaeger");
    stage.pintle("take-over jaeger --apply", 0, &["Keep this Plugin", "workloads restarted: 0"]);
    assert_eq!(
        team.get("Plugin", "jaeger")["metadata"]["generation"],
        plugin["metadata"]["generation"]
    );

    let orphan_of_olm = json!({"metadata": {"labels": {"olm.owner": "jaeger-operator.v1.65.0"}}});
    operators.patch("Deployment", OPERATOR, &orphan_of_olm);
    let said = ["create its Subscription again", "jaeger-operator to be ready"];
    stage.pintle("hand-back jaeger --timeout 3s", 1, &said);
    let by_name = |hooks: [Option<Value>; 2]| {
        hooks.map(|it| {
            let mut all: Vec<_> = items(&it.unwrap()).cloned().collect();
            all.sort_by_key(|webhook| webhook["name"].to_string());
            all
        })
    };
    assert_eq!((replicas(), by_name(hooks())), (json!(2), by_name(stock_hooks)));
    let generation = operators.get("Deployment", OPERATOR)["metadata"]["generation"].take();
    let ready = json!({"observedGeneration": generation, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2});
    operators.set_status("Deployment", OPERATOR, &ready);
    stage.pintle("hand-back jaeger", 0, &["jaeger-operator has the parents again"]);
    stage.pintle("hand-back jaeger", 0, &["with jaeger-operator already"]);
    assert_eq!(stage.identities(&KINDS), before);
    assert!(KINDS.iter().flat_map(|kind| team.list(kind)).all(|it| !is_ours(&it)));
    assert!(
        !team.get("Jaeger", "traces")["metadata"]["annotations"]
            .to_string()
            .contains("pintle.dev/")
    );
    assert!(
        team.get(HOOKS[0], "stock")["metadata"]["annotations"]
            .to_string()
            .contains("inject-ca-from")
    );
    eventually("the plugin admits nothing", || own_hooks(&stage) == Some(0));

    // The revision of the first take-over must not get to put its proxy back.
    let without_proxy = json!([{"op": "remove", "path": "/spec/template/spec/containers/0/env/1"}]);
    operators.patch("Deployment", OPERATOR, &without_proxy);
    for name in ["traces-collector", "traces-query"] {
        let mut pod = team.get("Deployment", name)["spec"]["template"]["spec"].take();
        for container in pod["containers"].as_array_mut().unwrap() {
            let env = container["env"].as_array_mut().unwrap();
            env.retain(|it| !text(&it["name"]).eq_ignore_ascii_case("https_proxy"));
        }
        team.as_manager(OPERATOR).patch(
            "Deployment",
            name,
            &json!({"spec": {"template": {"spec": pod}}}),
        );
    }
    let generations =
        || team.list("Deployment").into_iter().map(|it| it["spec"]["template"].clone());
    let (before, writes) = (generations().collect::<Vec<_>>(), host.writes().len());
    stage.pintle("take-over jaeger --apply", 0, &["workloads restarted: 0"]);
    assert!(generations().eq(before));
    let later = host.settle().split_off(writes);
    assert!(
        later.iter().filter(|it| it.path().contains("/deployments/traces-collector")).count() <= 2,
        "{later:#?}"
    );
    assert!(team.get("Plugin", "jaeger")["spec"]["config"]["proxy"].is_null());

    let mut edited = parent;
    edited["spec"]["collector"] = json!({"options": {"log-level": "debug"}});
    team.apply(&edited);
    team.wait("Deployment", "traces-collector", |it| {
        !it["spec"].to_string().contains("cluster.local")
    });
}

#[test]
fn a_plugin_that_is_installed_suspended_admits_nothing_until_it_has_started() {
    let stage = Stage::new(&["jaeger"]);
    let host = admitting_host(&stage);
    stage.team.wait("Plugin", "jaeger", |it| it["status"]["phase"] == "Suspended");
    consistently("the stock operator's webhooks are alone", Duration::from_secs(2), || {
        own_hooks(&stage).unwrap_or(0) == 0
    });
    host.set_spec("jaeger", &json!({}));
    eventually("the plugin admits", || own_hooks(&stage) > Some(0));
}

#[test]
fn diff_foretells_what_leaves_and_who_is_not_served() {
    let stage = Stage::new(&["jaeger"]);
    install(&stage);
    let diff = |config: Value, code, parts: &[&str]| {
        let file = stage.plugin_file(&json!({"config": config}));
        stage.pintle(&format!("diff {} --config {file}", plugin("jaeger").display()), code, parts)
    };
    let mut config = config();
    config["proxy"] = json!({});
    let said = diff(config, 1, &["traces-collector (restarts its Pods)", "env[name=HTTPS_PROXY]"]);
    assert!(!said.contains("terminationMessage"), "a default comes back, and is no change: {said}");
    diff(json!({"identity": "another"}), 2, &["the plugin leaves it alone", "could not be judged"]);
}

fn admitting_host(stage: &Stage) -> Host {
    let address = format!("127.0.0.1:{}", free_port());
    let flags = [format!("--webhook-listen={address}"), format!("--webhook-url=https://{address}")];
    stage.host("jaeger", json!({})).args(flags).start()
}

fn own_hooks(stage: &Stage) -> Option<usize> {
    stage.team.find(HOOKS[0], "pintle-webhook").map(|it| items(&it["webhooks"]).count())
}

fn config() -> Value {
    json!({
        "identity": "operators.jaeger-operator",
        "images": {"collector": "mirror.example/collector"},
        "proxy": {"httpsProxy": "http://proxy.example:3128"},
    })
}

/// The operator, its webhooks, and an instance with all its children. Returns that instance.
fn install(stage: &Stage) -> Value {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "proxy"}, "stringData": {"except": "hunter2"}});
    stage.operators.apply(&secret);
    let container = json!({
        "image": "quay.io/jaegertracing/jaeger-operator:1.65.0",
        "args": ["start", "--log-level", "debug", "--jaeger-collector-image=$(MIRROR)/collector", "--kafka-provisioning-minimal"],
        "env": [
            {"name": "POD_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
            {"name": "HTTPS_PROXY", "value": "http://proxy.example:3128"},
            {"name": "NO_PROXY", "valueFrom": {"secretKeyRef": {"name": "proxy", "key": "except"}}},
            {"name": "MIRROR", "value": "mirror.example"},
        ],
    });
    stage.deploy(OPERATOR, container, Value::Null);
    stage.team.apply(&webhooks(HOOKS[0], &[OPERATOR]));
    stage.team.apply(&webhooks(HOOKS[1], &[OPERATOR, "another"]));

    let storage = json!({"type": "elasticsearch", "options": {"es.server-urls": "http://search.logs.svc:9200"}});
    let parent = json!({
        "apiVersion": "jaegertracing.io/v1",
        "kind": "Jaeger",
        "metadata": {"name": "traces", "labels": {"jaegertracing.io/operated-by": config()["identity"]}},
        "spec": {"strategy": "production", "storage": storage},
    });
    stage.build("jaeger", OPERATOR, &parent, &config(), |child| {
        let Some(container) = child.pointer_mut("/spec/template/spec/containers/0") else { return };
        for list in ["env", "args"] {
            container[list].as_array_mut().unwrap().reverse();
        }
        let text = container.to_string().replace("logs.svc:", "logs.svc.cluster.local:");
        *container = serde_json::from_str(&text).unwrap();
    });
    let metadata = json!({"name": "traces-agent", "ownerReferences": controlled_by(&stage.team.get("Jaeger", "traces"))});
    let idle = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "None"}});
    stage.team.as_manager(OPERATOR).create(&idle);
    parent
}
