//! The Helm chart and the image, as near to a real install as a cluster with no nodes gets.

mod release;

use pintle_tests::*;
use release::Release;
use std::fs;
use std::process::Command;

const NAMESPACE: &str = "pintle-system";
const STRICT: &str = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement";

#[test]
fn the_image_converges_every_sample_with_the_charts_rights_and_uninstalls_cleanly() {
    install_upgrade_and_uninstall(ControlPlane::start_with(&[STRICT]));
}

#[test]
fn all_that_works_on_the_oldest_kubernetes_that_is_supported() {
    let cluster = ControlPlane::oldest(&[STRICT]);
    assert_eq!(cluster.api().request("GET", "/version", None).unwrap()["minor"], "29");
    install_upgrade_and_uninstall(cluster);
}

fn install_upgrade_and_uninstall(cluster: ControlPlane) {
    let api = cluster.api();
    let release = Release::install(&cluster, json!({"plugins": all_enabled()}));
    let (host, root) = release.run_pod();
    for name in products().unwrap() {
        let entry = api.wait("Plugin", &name, |plugin| plugin["status"]["phase"] == "Running");
        assert_eq!(entry["status"]["origin"], "Bundle");
    }
    assert_converges(&host, &apply_samples(api));
    api.apply_yaml(
        "{apiVersion: pintle.dev/v1alpha1, kind: Plugin, metadata: {name: maps}, spec: {}}",
    );
    api.wait("Plugin", "maps", |plugin| plugin["status"]["origin"] == "Resource");
    assert_eq!(forbidden(&host), [""; 0]);
    let compiled = fs::read_dir(root.join("var/cache/pintle/compiled")).map_or(0, Iterator::count);
    assert_eq!(compiled, 0, "the image's plugins were not precompiled");
    let webhooks = || {
        let kinds = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
        kinds.map(|kind| api.list(kind)).concat()
    };
    assert!(webhooks().iter().any(|it| items(&it["webhooks"]).count() > 0));

    api.apply_yaml("{apiVersion: v1, kind: ServiceAccount, metadata: {name: prometheus}}");
    let token = cluster.service_account("default", "prometheus").token;
    let codes = ["", "forged", &token].map(|token| release.scrape(token).0);
    assert_eq!(codes, [401, 401, 403]);
    let mut bind = cluster.command("kubectl");
    bind.args(["create", "clusterrolebinding", "scrape", "--clusterrole=pintle-metrics-reader"]);
    output(bind.arg("--serviceaccount=default:prometheus"));
    eventually("the API server asks the host's webhook", || {
        api.within("jaeger").patch("Jaeger", "traces", &json!({}));
        let (_, page) = release.scrape(&token);
        page.contains(r#"admissions_total{plugin="jaeger",phase="validate",result="allowed"}"#)
    });
    for line in host.log().lines() {
        assert!(line.parse::<Value>().is_ok_and(|it| it["message"].is_string()), "{line}");
    }

    let registered = webhooks().into_iter().map(|it| it["webhooks"].clone()).collect::<Vec<_>>();
    let writes = host.settle().len();
    let mut upgrade = helm(&cluster);
    upgrade.args(["upgrade", "pintle", "--reuse-values", "--set=replicas=3"]);
    output(upgrade.arg(repo().join("deploy/chart")));
    host.assert_no_writes_since(writes);
    assert!(webhooks().iter().map(|it| &it["webhooks"]).eq(&registered));

    // Helm returns before a new Pod leads, and until then the old one's word does not count.
    let status = || {
        let mut command = cluster.command("pintle");
        output(command.args(["rollout", "status", "jaeger", "--watch=false"]))
    };
    assert!(status().contains("serves every parent"));
    let mut upgrade = helm(&cluster);
    upgrade.args(["upgrade", "pintle", "--reuse-values", "--set=image.tag=next"]);
    output(upgrade.arg(repo().join("deploy/chart")));
    assert!(status().contains("waiting for a Pod with the new image"));

    let kept = || {
        let kinds = ["CustomResourceDefinition", "Deployment", "StatefulSet"];
        let objects = kinds.map(|kind| api.within("").list(kind)).concat();
        let theirs = objects.iter().filter(|it| it["metadata"]["namespace"] != NAMESPACE);
        theirs.map(|it| it["metadata"]["uid"].clone()).collect::<Vec<_>>()
    };
    let before = kept();
    // The host outlives its objects for a moment, as a Pod does.
    output(helm(&cluster).args(["uninstall", "pintle"]));
    host.settle();
    assert!(host.terminate().success());
    assert_eq!(webhooks(), [Value::Null; 0]);
    assert_eq!(api.within(NAMESPACE).list("Secret"), [Value::Null; 0]);
    assert_eq!(kept(), before);
    eventually("only the user's Plugin is left", || api.list("Plugin").len() == 1);
    api.get("Plugin", "maps");
}

#[test]
fn the_last_good_revision_keeps_its_rights_when_new_values_switch_them_off() {
    let cluster = ControlPlane::start();
    let stream =
        json!({"oauthProxyImageStream": {"namespace": "openshift", "name": "oauth-proxy"}});
    let release = Release::install(
        &cluster,
        json!({"plugins": {"jaeger": {"enabled": true, "config": stream}}}),
    );
    let (host, _root) = release.run_pod();
    cluster.api().wait("Plugin", "jaeger", |plugin| plugin["status"]["phase"] == "Running");
    host.kill();
    let may_read_streams = || {
        let mut upgrade = helm(&cluster);
        output(
            upgrade
                .args(["upgrade", "pintle", "--set=plugins.jaeger.enabled=true"])
                .arg(repo().join("deploy/chart")),
        );
        cluster.api().get("ClusterRole", "pintle-jaeger")["rules"]
            .to_string()
            .contains("imagestreams")
    };
    assert!(may_read_streams());
    cluster.api().within(NAMESPACE).delete("ConfigMap", "pintle-rollout-jaeger");
    assert!(!may_read_streams());
}

#[test]
fn works_with_roles_alone() {
    let cluster = ControlPlane::start_with(&[STRICT]);
    let products = products().unwrap();
    for name in &products {
        cluster.api().apply_yaml(&output(pintle().arg("crds").arg(plugin(name))));
    }
    let samples = apply_samples(cluster.api());
    let release = Release::install(
        &cluster,
        json!({
            "plugins": all_enabled(),
            "watchNamespaces": products,
            "rbac": {"clusterWide": false},
            "installCRDs": false,
            "webhook": {"enabled": false},
        }),
    );
    let (host, _root) = release.run_pod();
    assert_converges(&host, &samples);
    assert!(!host.log().contains("ReconcileFailed") && !host.log().contains("WriteRefused"));
    let within_namespaces = forbidden(&host).into_iter().filter(|it| it.contains("/namespaces/"));
    assert_eq!(within_namespaces.collect::<Vec<_>>(), [""; 0]);
    let mut status = cluster.command("pintle");
    assert!(output(status.args(["rollout", "status", "loki"])).contains("serves every parent"));
    assert!(!host.log().contains("not archived") && !host.log().contains("no last good revision"));
    let (code, said) = release.scrape(&cluster.user().token);
    assert!(code == 503 && said.contains("system:auth-delegator"), "{said}");
    let bindings = cluster.api().list("ClusterRoleBinding");
    assert!(!bindings.iter().any(|it| it["subjects"].to_string().contains(NAMESPACE)));
}

#[test]
fn works_as_a_subchart_that_is_only_rendered_and_applied_again() {
    let cluster = ControlPlane::start();
    let (api, umbrella) = (cluster.api().within(NAMESPACE), cluster.folder().join("umbrella"));
    fs::create_dir_all(umbrella.join("charts")).unwrap();
    output(
        Command::new("cp")
            .arg("-r")
            .arg(repo().join("deploy/chart"))
            .arg(umbrella.join("charts/pintle")),
    );
    let dependency = json!({"name": "pintle", "version": "*", "condition": "pintle.enabled"});
    let chart = json!({"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": [dependency]});
    fs::write(umbrella.join("Chart.yaml"), chart.to_string()).unwrap();
    let (release, values) = Release::on_loopback(
        &cluster,
        json!({
            "plugins": {"jaeger": {"enabled": true, "overrides": [{"patch": {"metadata": {"labels": {"cost": "ops"}}}}]}},
            "trustedNamespaces": "*",
            "networkPolicy": {"enabled": true, "webhookFrom": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]},
            "metrics": {"dashboard": {"enabled": true}},
        }),
    );
    fs::write(
        umbrella.join("values.yaml"),
        json!({"global": {"region": "north"}, "pintle": values}).to_string(),
    )
    .unwrap();
    let render = |enabled: bool| {
        let mut helm = Command::new(program("helm"));
        helm.env("KUBECONFIG", "/dev/null").args(["template", "pintle", "--namespace", NAMESPACE]);
        output(helm.arg(&umbrella).arg(format!("--set=pintle.enabled={enabled}")))
    };
    assert_eq!(render(false).trim(), "");
    assert_eq!(render(true), render(true));
    fs::write(umbrella.join("rendered"), render(true)).unwrap();
    let kubectl = |verb: &str| {
        output(cluster.command("kubectl").args([verb, "--filename"]).arg(umbrella.join("rendered")))
    };
    Samples::put(&api, &[]).unwrap();
    kubectl("apply");

    let (host, _root) = release.run_pod();
    let plugin = api.wait("Plugin", "jaeger", |plugin| plugin["status"]["phase"] == "Running");
    assert_eq!(plugin["status"]["scopes"][0]["stable"]["spec"]["trustedNamespaces"], json!(["*"]));
    assert_converges(&host, &[Samples::apply(&api, "jaeger").unwrap()]);
    assert_eq!(
        api.within("jaeger").get("Service", "traces-query")["metadata"]["labels"]["cost"],
        "ops"
    );
    assert_eq!(forbidden(&host), [""; 0]);
    // What the host has filled in is no drift, and another sync leaves it.
    kubectl("diff");
    let writes = host.settle().len();
    kubectl("apply");
    host.assert_no_writes_since(writes);

    let policy = api.get("NetworkPolicy", "pintle")["spec"].take();
    let open: Vec<_> = items(&policy["ingress"])
        .map(|it| (&it["ports"][0]["port"], it["from"].is_array()))
        .collect();
    assert_eq!(open, [(&values["metrics"]["port"], true), (&values["webhook"]["port"], true)]);
    assert_eq!(policy["podSelector"], api.get("Deployment", "pintle")["spec"]["selector"]);
    let dashboard = api.get("ConfigMap", "pintle-dashboard")["data"]["pintle.json"].take();
    assert_eq!(text(&dashboard), include_str!("../../deploy/chart/dashboard.json"));
}

#[test]
fn its_pod_meets_the_restricted_profile_and_the_plain_manifests_apply() {
    let cluster = ControlPlane::shared();
    let api = cluster.api().within(NAMESPACE);
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let metadata = json!({"name": NAMESPACE, "labels": labels});
    api.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    let mut kubectl = cluster.command("kubectl");
    kubectl.args(["apply", "--dry-run=server", "--output=json", "--filename"]);
    let list: Value = output(kubectl.arg(repo().join("deploy/pintle.yaml"))).parse().unwrap();

    let deployment = items(&list["items"]).find(|it| it["kind"] == "Deployment").unwrap();
    let spec = &deployment["spec"]["template"]["spec"];
    let mut pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec});
    api.apply(&pod);
    pod["metadata"]["name"] = json!("b");
    pod["spec"]["securityContext"] = json!({});
    assert_eq!(api.try_apply(&pod).unwrap_err().code, 403, "the profile is not enforced");

    let rules = items(&list["items"]).flat_map(|it| items(&it["rules"]));
    let words = rules.flat_map(|rule| ["apiGroups", "resources", "verbs"].map(|key| &rule[key]));
    for word in words.flat_map(items).map(text) {
        assert!(!word.contains('*') && !["escalate", "bind", "impersonate"].contains(&word));
    }
}

#[test]
fn refuses_bad_values_by_name() {
    for (setting, message) in [
        ("replica=3", "replica"),
        ("plugins.loki.enable=true", "enable"),
        ("log.format=xml", "format"),
        ("trustedNamespaces=shop", "trustedNamespaces"),
        ("plugins.lokki.config.a=1", "plugins.lokki is not in the bundle"),
        ("rbac.clusterWide=false", "needs watchNamespaces"),
    ] {
        let result = template().args(["--set", setting]).output().unwrap();
        let error = String::from_utf8_lossy(&result.stderr);
        assert!(!result.status.success() && error.contains(message), "{setting}: {error}");
    }
}

#[test]
fn monitoring_comes_only_where_its_kinds_are_served_and_promtool_accepts_the_rules() {
    let render = |flags: &[&str]| -> Vec<Value> {
        let manifests = output(template().arg("--set=fullnameOverride=ops").args(flags));
        let documents = pintle_manager::yaml::documents("chart", manifests.as_bytes()).unwrap();
        documents.into_iter().map(|document| document.value).collect()
    };
    let is_monitoring = |object: &Value| text(&object["apiVersion"]).starts_with("monitoring");
    assert!(!render(&[]).iter().any(is_monitoring));

    let objects = render(&[
        "--api-versions=monitoring.coreos.com/v1/ServiceMonitor",
        "--api-versions=monitoring.coreos.com/v1/PrometheusRule",
    ]);
    let find = |kind: &str, name: &str| {
        objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name).unwrap()
    };
    let (monitor, service) =
        (&find("ServiceMonitor", "ops")["spec"], find("Service", "ops-metrics"));
    for (label, value) in monitor["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(service["metadata"]["labels"][label], *value);
    }
    assert_eq!(monitor["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);

    let folder = Scratch::new().unwrap();
    let rules = find("PrometheusRule", "ops")["spec"].to_string();
    assert!(rules.contains("ops-metrics") && !rules.contains("pintle-metrics"));
    fs::write(folder.join("rules.yaml"), rules).unwrap();
    output(
        Command::new(program("promtool")).args(["check", "rules"]).arg(folder.join("rules.yaml")),
    );
}

fn all_enabled() -> Value {
    products().unwrap().into_iter().map(|name| (name, json!({"enabled": true}))).collect()
}

fn apply_samples(api: &Api) -> Vec<Samples> {
    products().unwrap().iter().map(|name| Samples::apply(api, name).unwrap()).collect()
}

fn assert_converges(host: &Host, samples: &[Samples]) {
    for sample in samples {
        // Maps makes nothing without a licence.
        let makes_nothing = sample.plugin == "maps";
        eventually(&format!("the samples of {} have converged", sample.plugin), || {
            let writes = host.writes();
            !sample.reconciled(&writes).is_empty()
                && sample.created(&writes).is_empty() == makes_nothing
        });
    }
    host.settle();
}

fn template() -> Command {
    let mut helm = Command::new(program("helm"));
    helm.env("KUBECONFIG", "/dev/null")
        .args(["template", "pintle"])
        .arg(repo().join("deploy/chart"));
    helm
}

fn helm(cluster: &ControlPlane) -> Command {
    let mut helm = cluster.command("helm");
    helm.args(["--namespace", NAMESPACE]).env("HELM_CACHE_HOME", cluster.folder());
    helm
}

fn forbidden(host: &Host) -> Vec<String> {
    host.requests().iter().filter(|it| it.code == 403).map(ToString::to_string).collect()
}
