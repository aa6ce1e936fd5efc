//! Changing what runs: bundle files, Plugin resources, new Pods, preflight, rollout and the brake.
//!
//! A puppet's config stands in for its version, as it can add steps to every parent's own.

mod brake;
mod controls;
mod diff;
mod entries;
mod files;
mod fleet;
mod fooled;
mod kills;
mod overlap;
mod overrides;
mod pods;
mod powers;
mod pulled;
mod resources;
mod staged;
mod trust;

use std::fs;
use std::sync::{Mutex, MutexGuard, OnceLock, TryLockError};

use fleet::{Fleet, Origin, gated};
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

/// A built plugin with another first letter for each word that `picks` finds, by what is before it
/// and what starts with it.
fn altered(name: &str, picks: fn(&[u8], &[u8]) -> bool, letter: u8) -> Vec<u8> {
    let wasm = fs::read(plugin(name)).unwrap();
    (0..wasm.len()).map(|i| if picks(&wasm[..i], &wasm[i..]) { letter } else { wasm[i] }).collect()
}

/// The contract has a field of that name too, which follows its length and must stay.
fn website_with_kredentials() -> Vec<u8> {
    altered(
        "website",
        |before, at| at.starts_with(b"credentials") && !before.ends_with(&[11]),
        b'k',
    )
}

/// The plugin's writes, but for its Events.
fn changes(host: &Host) -> Vec<Request> {
    let mut writes = host.writes();
    writes.retain(|write| write.resource != "events");
    writes
}

/// A namespace on a control plane that serves Plugins. They are cluster-wide, so a test has it to itself.
struct Stage {
    cluster: &'static ControlPlane,
    api: Api,
    _turn: MutexGuard<'static, ()>,
}

impl Stage {
    fn new(prefix: &str) -> Self {
        static CLUSTERS: [(Mutex<()>, OnceLock<ControlPlane>); 3] =
            [const { (Mutex::new(()), OnceLock::new()) }; 3];
        let take = |(turn, cluster): &'static (Mutex<()>, _)| match turn.try_lock() {
            Ok(turn) => Some((turn, cluster)),
            Err(TryLockError::Poisoned(turn)) => Some((turn.into_inner(), cluster)),
            Err(TryLockError::WouldBlock) => None,
        };
        let (turn, cluster) = poll(PATIENCE * 10, || CLUSTERS.iter().find_map(take)).unwrap();
        let cluster: &ControlPlane = OnceLock::get_or_init(cluster, || {
            let cluster = ControlPlane::start();
            cluster.api().apply(&pintle_manager::rollout::crd());
            cluster.install_crds("puppet");
            cluster
        });
        let api = cluster.namespace(prefix);
        for left in api.list("Plugin") {
            let name = text(&left["metadata"]["name"]);
            api.delete("Plugin", name);
            api.try_patch("Plugin", name, &json!({"metadata": {"finalizers": null}})).ok();
            api.wait_gone("Plugin", name);
        }
        Self { cluster, api, _turn: turn }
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

    /// Restarts the host, and asserts that it changes nothing, its record and the status included.
    #[track_caller]
    fn assert_resumes_quietly(&self, host: &mut Host) {
        let starts =
            |host: &Host| host.log().matches("Widget (test.example/v1) is not served").count();
        host.settle();
        let (writes, started) = (host.all_writes().len(), starts(host));
        host.restart();
        eventually("the plugin runs again", || starts(host) > started);
        host.settle();
        let later = host.all_writes().split_off(writes);
        assert!(
            later.iter().all(|it| it.resource == "events" && !it.is_bookkeeping()),
            "{later:#?}"
        );
    }

    /// The exit status and output of `pintle`.
    fn pintle(&self, arguments: &[&str]) -> (i32, String) {
        let ran = self.cluster.command("pintle").args(arguments).output().unwrap();
        (ran.status.code().unwrap(), String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap())
    }

    /// Runs `pintle rollout VERB puppet`, and returns its output once it has exited with `code`.
    #[track_caller]
    fn rollout(&self, verb: &str, code: i32) -> String {
        let patience = (verb == "status").then_some("--timeout=180s");
        let (exit, said) =
            self.pintle(&[&["rollout", verb, "puppet"], patience.as_slice()].concat());
        assert_eq!(exit, code, "{said}");
        said
    }

    /// The names of the host's own ConfigMaps that have this in them.
    fn own(&self, part: &str) -> Vec<String> {
        let all = self.api.list("ConfigMap").into_iter();
        all.map(|it| text(&it["metadata"]["name"]).to_owned())
            .filter(|it| it.contains(part))
            .collect()
    }

    /// Deletes them: `-wasm-` for the archive, and `-rollout-` for the record.
    fn lose(&self, part: &str) {
        let names = self.own(part);
        assert!(!names.is_empty());
        names.iter().for_each(|name| self.api.delete("ConfigMap", name));
    }
}

/// A host's probes and metrics.
struct Probe(String);

impl Probe {
    fn new() -> Self {
        Self(format!("127.0.0.1:{}", free_port()))
    }

    fn flags(&self) -> [&str; 4] {
        ["--health-listen", &self.0, "--metrics-listen", &self.0]
    }

    fn page(&self, path: &str) -> String {
        http_get(&format!("http://{}{path}", self.0)).unwrap_or_default().1
    }

    #[track_caller]
    fn wait(&self, path: &str, words: &str) {
        eventually(&format!("{path} says {words}"), || self.page(path).contains(words));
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
