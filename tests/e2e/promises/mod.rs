//! The host's promises, each on its own, with a scripted plugin. `docs/guarantees.md` states them.

mod access;
mod deletion;
mod gauges;
mod handover;
mod mutation;
mod narrowing;
mod ownership;
mod pods;
mod reads;
mod recreation;
mod requests;
mod restores;
mod stateful_sets;
mod teardown;
mod visibility;
mod waves;
mod writes;

use pintle_tests::{Api, ControlPlane, Host, Value, eventually_some, json, text};

/// A namespace, and a host that runs the puppet in it.
struct Stage {
    api: Api,
    host: Host,
}

impl Stage {
    fn new(topic: &str) -> Self {
        Self::with(topic, &json!({}))
    }

    /// `spec` is the Plugin's.
    fn with(topic: &str, spec: &Value) -> Self {
        Self::on(ControlPlane::shared(), topic, spec)
    }

    fn on(cluster: &ControlPlane, topic: &str, spec: &Value) -> Self {
        cluster.install_crds("puppet");
        let api = cluster.namespace(topic);
        let host =
            cluster.host().plugin("puppet").spec("puppet", spec).namespace(api.namespace()).start();
        Self { api, host }
    }

    /// Gives the Puppet `p` these steps.
    fn script(&self, steps: Value) -> Value {
        self.parent("Puppet", "p", json!({"steps": steps}))
    }

    fn parent(&self, kind: &str, name: &str, spec: Value) -> Value {
        self.api.apply(&json!({"apiVersion": "test.example/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}))
    }

    /// Waits for an Event on `p` whose message holds `part`.
    #[track_caller]
    fn event(&self, part: &str) -> Value {
        let find = || {
            self.api.events("p").into_iter().find(|event| text(&event["message"]).contains(part))
        };
        eventually_some(&format!("an Event that says {part:?}"), find)
    }

    #[track_caller]
    fn exists(&self, kind: &str, name: &str) -> Value {
        self.api.wait(kind, name, |_| true)
    }

    /// Plays the kubelet, for a Pod that is there or about to be.
    #[track_caller]
    fn start_pod(&self, name: &str) -> Value {
        self.exists("Pod", name);
        let conditions = json!([{"type": "Ready", "status": "True"}]);
        let status = json!({"phase": "Running", "podIP": "127.0.0.1", "conditions": conditions});
        self.api.set_status("Pod", name, &status)
    }

    /// Waits until the ConfigMap's value is `wanted`.
    #[track_caller]
    fn holds(&self, name: &str, wanted: &str) -> Value {
        self.api.wait("ConfigMap", name, |map| map["data"]["value"] == wanted)
    }
}

fn map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}})
}

fn secret(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"value": value}})
}

fn deployment(name: &str, app: &str) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": {"app": app}},
            "template": {
                "metadata": {"labels": {"app": app}},
                "spec": {"containers": [{"name": "main", "image": "example/main:1", "ports": [{"containerPort": 80}]}]},
            },
        },
    })
}

/// With a claim of this size for each Pod, which all start at once.
fn stateful_set(name: &str, replicas: u32, size: &str) -> Value {
    let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "elastic", "resources": {"requests": {"storage": size}}});
    let spec = json!({
        "replicas": replicas,
        "podManagementPolicy": "Parallel",
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    });
    with(deployment(name, name), json!({"kind": "StatefulSet", "spec": spec}))
}

fn service(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"ports": [{"port": 80}]}})
}

fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

fn controlled_by(owner: &Value) -> Value {
    let Value::Object(metadata) = &owner["metadata"] else { panic!("{owner} is no object") };
    json!({"metadata": {"ownerReferences": [{
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": metadata["name"],
        "uid": metadata["uid"],
        "controller": true,
    }]}})
}

fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}
