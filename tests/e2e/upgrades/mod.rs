//! Changing what runs: bundle files, Plugin resources, preflight, rollout and the brake.
//!
//! A puppet's config stands in for its version, as it can add steps to every parent's own.

mod brake;
mod diff;
mod files;
mod pulled;
mod resources;
mod staged;

use std::fs;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use pintle_tests::*;

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

fn workload(kind: &str, image: &str) -> Value {
    let labels = json!({"app": "{name}"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": pod});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "{name}"}, "spec": spec})
}

fn parent(kind: &str, name: &str, steps: Value) -> Value {
    json!({"apiVersion": "test.example/v1", "kind": kind, "metadata": {"name": name}, "spec": {"steps": steps}})
}

/// The spec of a version that gives each parent a ConfigMap with its number, then takes `more` steps.
fn version(number: u32, more: &[Value]) -> Value {
    let child = json!({"child": config_map("{name}", json!({"version": number.to_string()}))});
    json!({"config": {"after": ([&[child], more].concat())}})
}

fn with(mut spec: Value, field: &str, value: Value) -> Value {
    spec[field] = value;
    spec
}

#[track_caller]
fn wait_for_version(api: &Api, parent: &str, number: u32) {
    let version = number.to_string();
    api.wait("ConfigMap", parent, |child| child["data"]["version"] == version);
}

/// The puppet under another digest: a custom section is added.
fn rebuilt_puppet() -> Vec<u8> {
    [fs::read(plugin("puppet")).unwrap(), b"\0\x02\x01x".to_vec()].concat()
}

/// A built plugin with another first letter for each word that `picks` finds.
fn altered(name: &str, picks: fn(&[u8]) -> bool, letter: u8) -> Vec<u8> {
    let wasm = fs::read(plugin(name)).unwrap();
    (0..wasm.len()).map(|i| if picks(&wasm[i..]) { letter } else { wasm[i] }).collect()
}

/// The writes to anything but Plugins and Events.
fn changes(host: &Host) -> Vec<Request> {
    let mut writes = host.writes();
    writes.retain(|write| !write.resource.starts_with("plugins") && write.resource != "events");
    writes
}

/// A namespace on a control plane that serves Plugins. They are cluster-wide, so tests take turns.
struct Stage {
    cluster: &'static ControlPlane,
    api: Api,
    _turn: MutexGuard<'static, ()>,
}

impl Stage {
    fn new(prefix: &str) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        static CLUSTER: LazyLock<ControlPlane> = LazyLock::new(|| {
            let cluster = ControlPlane::start();
            cluster.api().apply(&pintle_manager::rollout::crd());
            cluster.install_crds("puppet");
            cluster
        });
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let api = CLUSTER.namespace(prefix);
        for left in api.list("Plugin") {
            let name = text(&left["metadata"]["name"]);
            api.delete("Plugin", name);
            api.try_patch("Plugin", name, &json!({"metadata": {"finalizers": null}})).ok();
            api.wait_gone("Plugin", name);
        }
        Self { cluster: &CLUSTER, api, _turn: turn }
    }

    fn host(&self) -> HostBuilder<'static> {
        self.cluster
            .host()
            .namespace(self.api.namespace())
            .env("POD_NAMESPACE", self.api.namespace())
    }

    fn ask(&self, name: &str, spec: &Value) {
        let plugin = json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": name}, "spec": spec});
        self.api.apply(&plugin);
    }

    /// Applies the puppet's Plugin, and waits for its status in this phase.
    #[track_caller]
    fn apply(&self, spec: &Value, phase: &str) -> Value {
        self.ask("puppet", spec);
        self.wait(phase)
    }

    #[track_caller]
    fn wait(&self, phase: &str) -> Value {
        let reached = |plugin: &Value| {
            let status = &plugin["status"];
            let settled = phase != "Running" || condition(status, "Ready")["status"] == "True";
            status["observedGeneration"] == plugin["metadata"]["generation"]
                && status["phase"] == phase
                && settled
        };
        self.api.wait("Plugin", "puppet", reached)["status"].take()
    }

    /// Restarts the host, and asserts that it changes nothing, the Plugin's status included.
    #[track_caller]
    fn assert_resumes_quietly(&self, host: &mut Host) {
        let (writes, started) = (host.settle().len(), host.log().matches("running").count());
        host.restart();
        eventually("the plugin runs again", || host.log().matches("running").count() > started);
        let later = host.settle().split_off(writes);
        assert!(later.iter().all(|write| write.resource == "events"), "{later:#?}");
    }
}

fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    items(&status["conditions"]).find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

#[track_caller]
fn assert_says(said: &str, parts: &[&str]) {
    for part in parts {
        assert!(said.contains(part), "{part:?} is not in:\n{said}");
    }
}
