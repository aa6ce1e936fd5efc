//! The Helm chart and the image, as near to a real install as a cluster with no nodes gets.
//!
//! [`Release::run_pod`] plays the kubelet: it runs the Deployment's container, with its arguments,
//! mounts, user and token, in the root file system that the Containerfile assembles.

use pintle_tests::*;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

const NAMESPACE: &str = "pintle-system";
const STRICT: &str = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement";

/// Assembled once, as that compiles every plugin.
static IMAGE: LazyLock<Scratch> = LazyLock::new(|| {
    let folder = Scratch::new().unwrap();
    output(Command::new(repo().join("deploy/rootfs.sh")).arg(dist()).arg(folder.join("root")));
    folder
});

#[test]
fn the_image_converges_every_sample_with_the_charts_rights_and_uninstalls_cleanly() {
    let cluster = ControlPlane::start_with(&[STRICT]);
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

    eventually("the API server asks the host's webhook", || {
        api.within("jaeger").patch("Jaeger", "traces", &json!({}));
        let (_, page) = http_get(&format!("http://127.0.0.1:{}/metrics", release.metrics)).unwrap();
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
    let bindings = cluster.api().list("ClusterRoleBinding");
    assert!(!bindings.iter().any(|it| it["subjects"].to_string().contains(NAMESPACE)));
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

struct Release<'a> {
    cluster: &'a ControlPlane,
    health: u16,
    metrics: u16,
}

impl<'a> Release<'a> {
    /// With no Pod network, the listeners go on loopback and the webhook is registered by URL.
    fn install(cluster: &'a ControlPlane, mut values: Value) -> Self {
        let [health, metrics, webhook] = [(); 3].map(|()| free_port());
        values["listenAddress"] = json!("127.0.0.1");
        values["health"]["port"] = json!(health);
        values["metrics"]["port"] = json!(metrics);
        values["webhook"]["port"] = json!(webhook);
        values["webhook"]["url"] = json!(format!("https://127.0.0.1:{webhook}"));
        let file = cluster.folder().join("values.json");
        fs::write(&file, values.to_string()).unwrap();
        let mut install = helm(cluster);
        install.args(["install", "pintle", "--create-namespace", "--values"]).arg(file);
        output(install.arg(repo().join("deploy/chart")));
        Self { cluster, health, metrics }
    }

    /// Returns once the readiness probe passes, with the container's root.
    fn run_pod(&self) -> (Host, std::path::PathBuf) {
        let api = self.cluster.api().within(NAMESPACE);
        let pod = &api.get("Deployment", "pintle")["spec"]["template"]["spec"];
        let container = &pod["containers"][0];
        let user = self.cluster.service_account(NAMESPACE, text(&pod["serviceAccountName"]));

        let root = self.cluster.folder().join("root");
        output(Command::new("cp").arg("-a").arg(IMAGE.join("root")).arg(&root));
        // All that the host needs of /proc.
        fs::create_dir_all(root.join("proc/self")).unwrap();
        symlink("/usr/bin/pintle", root.join("proc/self/exe")).unwrap();
        mount(&api, pod, &root);
        let secrets = root.join("var/run/secrets/kubernetes.io/serviceaccount");
        fs::create_dir_all(&secrets).unwrap();
        fs::copy(self.cluster.folder().join("ca.crt"), secrets.join("ca.crt")).unwrap();
        fs::write(secrets.join("token"), &user.token).unwrap();
        fs::write(secrets.join("namespace"), NAMESPACE).unwrap();

        let mut command = enter(&root, &pod["securityContext"]["runAsUser"].to_string());
        command.arg("/usr/bin/pintle").args(items(&container["args"]).map(text)).env_clear();
        command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
        command.env("KUBERNETES_SERVICE_PORT", self.cluster.url().rsplit(':').next().unwrap());
        for variable in items(&container["env"]) {
            let value = match text(&variable["valueFrom"]["fieldRef"]["fieldPath"]) {
                "metadata.namespace" => NAMESPACE,
                "metadata.name" => "pintle-0",
                _ => text(&variable["value"]),
            };
            command.env(text(&variable["name"]), value);
        }
        let host = Host::from_command(self.cluster, command, user);
        for probe in ["livenessProbe", "readinessProbe"] {
            let path = text(&container[probe]["httpGet"]["path"]);
            eventually(&format!("the {probe} passes"), || {
                assert!(host.is_running(), "the host has exited");
                matches!(
                    http_get(&format!("http://127.0.0.1:{}{path}", self.health)),
                    Some((200, _))
                )
            });
        }
        (host, root)
    }
}

/// Puts in `root` what the Pod's volumes would.
fn mount(api: &Api, pod: &Value, root: &Path) {
    for mount in items(&pod["containers"][0]["volumeMounts"]) {
        let volume = items(&pod["volumes"]).find(|it| it["name"] == mount["name"]).unwrap();
        let path = root.join(text(&mount["mountPath"]).trim_start_matches('/'));
        match volume["configMap"]["name"].as_str() {
            Some(name) => {
                let data = &api.get("ConfigMap", name)["data"];
                fs::write(path, text(&data[text(&mount["subPath"])])).unwrap();
            }
            None => fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap(),
        }
    }
}

/// Runs what follows as `user` with `root` as its root. Only root can become another user; anyone
/// else gets a user namespace, in which that user also owns the files.
fn enter(root: &Path, user: &str) -> Command {
    let is_root = fs::metadata(root).unwrap().uid() == 0;
    let mut command = Command::new(program(if is_root { "chroot" } else { "unshare" }));
    if is_root {
        command.arg(format!("--userspec={user}:{user}"));
    } else {
        command.args([
            format!("--map-user={user}"),
            format!("--map-group={user}"),
            "--root".into(),
        ]);
    }
    command.arg(root);
    command
}
