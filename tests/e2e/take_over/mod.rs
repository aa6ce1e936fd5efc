//! `pintle take-over` and `pintle hand-back`. The former operator is played: its workload runs no Pod,
//! and its children are written under its field manager's name.

mod jaeger;
mod maps;
mod obstacles;

use std::fs;

use pintle_tests::*;

const NAMESPACE: &str = "operators";
const HOOKS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

/// A control plane of its own, as Plugins and webhooks are cluster-wide.
struct Stage {
    cluster: ControlPlane,
    team: Api,
    /// In the former operator's namespace.
    operators: Api,
    folder: Scratch,
}

impl Stage {
    fn new(plugins: &[&str]) -> Self {
        let cluster = ControlPlane::start();
        for name in plugins {
            cluster.api().apply_yaml(&output(pintle().arg("crds").arg(plugin(name))));
        }
        cluster.api().apply(&pintle_manager::rollout::crd());
        cluster.refresh_collector();
        for name in [NAMESPACE, "pintle-system"] {
            cluster.api().apply(
                &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
            );
        }
        let (team, operators) = (cluster.namespace("team"), cluster.api().within(NAMESPACE));
        Self { cluster, team, operators, folder: Scratch::new().unwrap() }
    }

    /// A host whose bundle has the plugin suspended, with this config.
    fn host(&self, name: &str, config: Value) -> HostBuilder<'_> {
        let host = self.cluster.host().plugin(name).env("POD_NAMESPACE", "pintle-system");
        host.spec(name, &json!({"suspend": true, "config": config}))
    }

    /// A Deployment of two replicas, whose one container has these fields.
    fn deploy(&self, name: &str, mut container: Value, volumes: Value) -> Value {
        container["name"] = "manager".into();
        let labels = json!({"name": name});
        let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [container], "volumes": volumes}});
        let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": pod});
        self.operators.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"selector": labels, "ports": [{"port": 443}]}}));
        self.operators.apply(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}))
    }

    /// Writes a parent's children as a former operator would have, each changed by `respell`.
    fn build(
        &self,
        name: &str,
        manager: &str,
        parent: &Value,
        config: &Value,
        respell: fn(&mut Value),
    ) {
        let live = self.team.apply(parent);
        fs::write(self.folder.join("parent.yaml"), parent.to_string()).unwrap();
        let mut render = pintle();
        render.arg("render").arg(plugin(name)).args(["--namespace", self.team.namespace()]);
        render.arg("--config").arg(self.plugin_file(&json!({"config": config})));
        let rendered = output(render.arg("--filename").arg(self.folder.join("parent.yaml")));
        for mut child in serde_saphyr::from_multiple::<Value>(&rendered).unwrap() {
            for marks in ["labels", "annotations"] {
                let marks = child["metadata"].get_mut(marks).and_then(Value::as_object_mut);
                marks
                    .into_iter()
                    .for_each(|it| it.retain(|key, _| !key.starts_with("pintle.dev/")));
            }
            child["metadata"]["ownerReferences"] = controlled_by(&live);
            respell(&mut child);
            self.team.as_manager(manager).create(&child);
        }
    }

    fn plugin_file(&self, spec: &Value) -> String {
        let file = self.folder.join("plugin.yaml");
        let plugin = json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "Plugin", "spec": spec});
        fs::write(&file, plugin.to_string()).unwrap();
        file.display().to_string()
    }

    /// Runs `pintle`, and asserts its exit status and parts of what it says.
    #[track_caller]
    fn pintle(&self, line: &str, code: i32, parts: &[&str]) -> String {
        let mut command = self.cluster.command("pintle");
        command.args(line.split(' '));
        if !line.starts_with("diff") && !line.contains("--timeout") {
            command.arg(format!("--timeout={}s", PATIENCE.as_secs()));
        }
        let ran = command.output().unwrap();
        let said = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
        assert_eq!(ran.status.code(), Some(code), "{said}");
        for part in parts {
            assert!(said.contains(part), "{part:?} is not in:\n{said}");
        }
        said
    }

    /// The UID of each object of these kinds in the team's namespace, and its Pod template if it has one.
    fn identities(&self, kinds: &[&str]) -> Vec<[Value; 2]> {
        let all = kinds.iter().flat_map(|kind| self.team.list(kind));
        all.map(|it| [it["metadata"]["uid"].clone(), it["spec"]["template"].clone()]).collect()
    }
}

fn controlled_by(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true}])
}

/// A configuration with a webhook for each of these Services. They are for a kind that there is not.
fn webhooks(kind: &str, services: &[&str]) -> Value {
    let webhook = |service: &&str| {
        json!({
            "name": format!("{service}.hooks.example"),
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": NAMESPACE, "name": service}},
            "rules": [{"apiGroups": ["none.example"], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"]}],
        })
    };
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": "stock", "annotations": {"cert-manager.io/inject-ca-from": "operators/serving"}},
        "webhooks": services.iter().map(webhook).collect::<Value>(),
    })
}

/// A CRD that takes any fields.
fn stand_in(api_version: &str, kind: &str, plural: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    })
}

fn is_ours(object: &Value) -> bool {
    object["metadata"]["labels"]["pintle.dev/owner"].is_string()
}
