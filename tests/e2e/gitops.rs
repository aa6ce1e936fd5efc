//! Health, as kubectl, Flux, Argo CD and `pintle status` read it. The judges are their real code.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use pintle_tests::*;

/// What kstatus alone, Flux with our checks, and Argo CD with our checks say.
type Verdict = [String; 3];

const READY: [&str; 3] = ["Current", "Current", "Healthy"];
const WAITING: [&str; 3] = ["InProgress", "InProgress", "Progressing"];
const FAILED: [&str; 3] = ["Failed", "Failed", "Degraded"];

#[test]
fn no_tool_gives_the_answer_for_an_earlier_generation() {
    let cluster = ControlPlane::start();
    cluster.install_crds("jaeger");
    let api = cluster.namespace("generations");
    let host = follow_a_jaeger(&cluster, &api, 0);

    // Each version of the object passes before `kubectl wait`.
    let wait = |seconds: u32| {
        let mut kubectl = cluster.command("kubectl");
        kubectl.args(["wait", "--for=condition=Ready", "jaeger/traces", "-n", api.namespace()]);
        kubectl
            .arg(format!("--timeout={seconds}s"))
            .stderr(Stdio::null())
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    assert!(wait(180).wait().unwrap().success());
    host.freeze();
    api.patch("Jaeger", "traces", &json!({"spec": {"allInOne": {"image": "example/next:2"}}}));
    let mut waiting = wait(180);
    std::thread::sleep(std::time::Duration::from_secs(2));
    host.thaw();
    api.wait("Jaeger", "traces", |it| {
        it["status"]["observedGeneration"] == it["metadata"]["generation"]
    });
    host.settle();
    assert_eq!(waiting.try_wait().unwrap(), None, "it was Ready before its Pods were");
    roll_out(&api);
    assert!(waiting.wait().unwrap().success());
}

#[test]
fn a_crd_with_no_room_for_a_condition_is_judged_by_the_annotation() {
    let cluster = ControlPlane::start();
    cluster.api().apply(&without_room(crds("jaeger").remove(0)));
    cluster.refresh_collector();
    let api = cluster.namespace("stock");
    let mut host = follow_a_jaeger(&cluster, &api, 1);
    let mut wait = cluster.command("kubectl");
    let generation = &api.get("Jaeger", "traces")["metadata"]["generation"];
    wait.arg("wait").arg(format!(
        r"--for=jsonpath={{.metadata.annotations.pintle\.dev/health}}=Ready/{generation}"
    ));
    output(wait.args(["jaeger/traces", "-n", api.namespace()]));

    host.settle();
    let before = host.all_writes().len();
    host.restart();
    api.delete("Service", "traces-query");
    api.wait("Service", "traces-query", |_| true);
    host.settle();
    let later = host.all_writes().split_off(before);
    assert!(!later.iter().any(|it| it.resource.starts_with("jaegers")), "{later:#?}");
}

/// Takes a Jaeger from new to ready, edited, invalid and ready again. The first `skip` judges do not count.
fn follow_a_jaeger(cluster: &ControlPlane, api: &Api, skip: usize) -> Host {
    let expect = |expected: [&str; 3]| {
        eventually(&format!("the tools say {expected:?}"), || {
            judge(&api.get("Jaeger", "traces"))[skip..] == expected[skip..]
        })
    };
    let edit = |spec: Value| judge(&api.patch("Jaeger", "traces", &json!({"spec": spec})));
    let new = judge(&api.apply(&Samples::read("jaeger").unwrap()[0]));
    assert!(new[skip..].iter().all(|it| !READY.contains(&&**it)), "{new:?}");
    let host = cluster.host().plugin("jaeger").start();
    let waits_for = || {
        let said = try_output(cluster.command("pintle").args(["status", "-o", "json"])).ok()?;
        Some(said.parse::<Value>().unwrap()["parents"][0]["message"].take())
    };
    eventually("it says what it waits for", || {
        waits_for().is_some_and(|it| text(&it).ends_with("traces has not rolled out"))
    });
    expect(WAITING);
    roll_out(api);
    expect(READY);
    assert_eq!(edit(json!({"storage": {"type": "clay"}}))[skip..], WAITING[skip..]);
    expect(FAILED);
    assert!(text(&waits_for().unwrap()).contains("spec.storage.type"));
    assert_eq!(edit(json!({"storage": {"type": null}}))[skip..], WAITING[skip..]);
    expect(READY);
    host
}

#[test]
fn every_products_parents_read_the_same_in_all_tools_and_in_pintle_status() {
    for has_room in [true, false] {
        let cluster = ControlPlane::start();
        let (api, products) = (cluster.api(), products().unwrap());
        api.apply(&pintle_manager::rollout::crd());
        for crd in products.iter().flat_map(|name| crds(name)) {
            api.apply(&if has_room { crd } else { without_room(crd) });
        }
        cluster.refresh_collector();
        products.iter().for_each(|name| _ = Samples::apply(api, name).unwrap());
        api.within("loki").apply_yaml(RULES);
        let host = products.iter().fold(cluster.host(), |host, name| host.product(name)).start();
        let status = |flags: &[&str]| {
            let said =
                try_output(cluster.command("pintle").args(["status", "-o=json"]).args(flags));
            items(&said.map_or(Value::Null, |it| it.parse().unwrap())["parents"])
                .cloned()
                .collect::<Vec<_>>()
        };
        eventually("all eleven parents are reported on", || {
            status(&[]).iter().filter(|it| it["health"] != "Unknown").count() == 11
        });
        host.settle();

        let mut seen = std::collections::BTreeSet::new();
        for row in status(&[]) {
            let live = api.within(text(&row["namespace"])).get(&kind_of(&row), text(&row["name"]));
            let expected = match text(&row["health"]) {
                "Ready" => READY,
                "Progressing" => WAITING,
                _ => FAILED,
            };
            let skip = usize::from(!has_room);
            assert_eq!(judge(&live)[skip..], expected[skip..], "{row}");
            assert_eq!(row["message"] == "", expected == READY, "{row}");
            assert_eq!(
                row["revision"],
                api.get("Plugin", text(&row["plugin"]))["status"]["revision"]
            );
            seen.insert(expected);
        }
        assert_eq!(seen.len(), 3);

        let names = |flags: &[&str]| {
            status(flags).iter().map(|it| text(&it["kind"]).to_owned()).collect::<Vec<_>>()
        };
        assert_eq!(names(&["-n", "jaeger,maps"]), ["Jaeger", "Jaeger", "ElasticMapsServer"]);
        assert_eq!(names(&["-l", "tier=gold"]), ["AlertingRule"]);
        let table = output(cluster.command("pintle").args(["status", "maps"]));
        assert!(
            table.starts_with("NAMESPACE ") && table.contains("needs a valid enterprise licence"),
            "{table}"
        );
    }
}

const RULES: &str = "
{apiVersion: loki.grafana.com/v1, kind: AlertingRule, metadata: {name: good, labels: {tier: gold}}, spec: {tenantID: shop}}
---
{apiVersion: loki.grafana.com/v1, kind: RecordingRule, metadata: {name: bad}, spec: {tenantID: ../elsewhere}}
---
{apiVersion: loki.grafana.com/v1, kind: RulerConfig, metadata: {name: logs}, spec: {}}";

#[test]
fn a_plugin_is_ready_only_for_its_current_spec() {
    let cluster = ControlPlane::start();
    let api = cluster.api();
    api.apply(&pintle_manager::rollout::crd());
    cluster.install_crds("puppet");
    let ask = |spec: Value| {
        judge(&api.apply(&json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": "puppet"}, "spec": spec})))
    };
    let expect = |expected: [&str; 3]| {
        eventually(&format!("the tools say {expected:?}"), || {
            judge(&api.get("Plugin", "puppet")) == expected
        })
    };
    let is_ready = || {
        let mut wait = cluster.command("kubectl");
        try_output(wait.args(["wait", "--for=condition=Ready", "plugin/puppet", "--timeout=0"]))
            .is_ok()
    };
    assert_eq!(ask(json!({})), WAITING);
    let host = cluster.host().plugin("puppet").start();
    expect(READY);
    assert!(is_ready());
    host.freeze();
    assert_eq!(ask(json!({"config": {"misspelt": true}})), WAITING);
    assert!(!is_ready());
    host.thaw();
    expect(FAILED);
    assert_eq!(ask(json!({"config": {"readNamespaces": true}})), WAITING);
    expect(["InProgress", "InProgress", "Suspended"]);
}

#[test]
fn pintle_status_tells_of_a_trap_a_pause_and_a_kind_that_it_may_not_list() {
    let cluster = ControlPlane::start();
    cluster.install_crds("puppet");
    let api = cluster.api();
    api.apply_yaml(
        "{apiVersion: test.example/v1, kind: Puppet, metadata: {name: traps}, spec: {steps: [{panic: as planned}]}}
---
{apiVersion: test.example/v1, kind: Puppet, metadata: {name: varies}, spec: {steps: [{invalid: $random}]}}
---
{apiVersion: test.example/v1, kind: Puppet, metadata: {name: rests, annotations: {pintle.dev/paused: 'true'}}, spec: {}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, rules: [{apiGroups: ['', test.example], resources: [configmaps, puppets], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader}, roleRef: {kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: reader, namespace: default}]}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}",
    );
    let host = cluster.host().plugin("puppet").start();
    api.wait("Puppet", "traps", |it| {
        it["metadata"]["annotations"]["pintle.dev/health"] == "Failed/1"
    });
    // A message that differs in every call must not keep the host writing.
    eventually("it is annotated no more", || {
        let version = || api.get("Puppet", "varies")["metadata"]["resourceVersion"].take();
        let before = version();
        poll(std::time::Duration::from_secs(2), || (version() != before).then_some(())).is_none()
    });
    drop(host);

    let kubeconfig = cluster.folder().join("reader");
    let reader =
        cluster.kubeconfig_for(&cluster.service_account("default", "reader"), &cluster.url());
    fs::write(&kubeconfig, reader.to_string()).unwrap();
    let ran = pintle()
        .args(["status", "-n", "default", "--kubeconfig"])
        .arg(kubeconfig)
        .output()
        .unwrap();
    let (table, error) =
        (String::from_utf8(ran.stdout).unwrap(), String::from_utf8(ran.stderr).unwrap());
    let has = |name: &str, words: [&str; 2]| {
        table.lines().any(|it| it.contains(name) && words.iter().all(|word| it.contains(word)))
    };
    assert!(
        has("traps", ["Failed", "as planned"]) && has("rests", ["Paused", "pintle.dev/paused"]),
        "{table}"
    );
    assert!(!ran.status.success() && error.contains("listing Marionette"), "{error}");
}

fn judge(object: &Value) -> Verdict {
    let folder = Scratch::new().unwrap();
    fs::write(folder.join("object"), object.to_string()).unwrap();
    let ask = |tool: &str| {
        let mut judge = Command::new(program(&format!("{tool}-health")));
        judge.arg(repo().join(format!("deploy/gitops/{tool}.yaml")));
        output(judge.stdin(File::open(folder.join("object")).unwrap()))
    };
    let said = ask("flux") + &ask("argocd");
    Vec::from_iter(said.split_whitespace().map(String::from)).try_into().unwrap()
}

/// The CRD with a status like the stock one's, which for Jaeger has no conditions at all.
fn without_room(mut crd: Value) -> Value {
    let kind = text(&crd["spec"]["names"]["kind"]).to_owned();
    let status = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/status");
    // A template has none.
    let Some(status) = status else { return crd };
    status.as_object_mut().unwrap().remove("default");
    let fields = status["properties"].as_object_mut().unwrap();
    match kind.as_str() {
        "ElasticMapsServer" => {
            _ = fields.insert("observedGeneration".into(), json!({"type": "integer"}))
        }
        "Jaeger" => fields.retain(|name, _| ["phase", "version"].contains(&&**name)),
        _ => _ = fields.remove("observedGeneration"),
    }
    crd
}

fn roll_out(api: &Api) {
    let generation = &api.get("Deployment", "traces")["metadata"]["generation"];
    let status = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1});
    api.set_status("Deployment", "traces", &status);
}
