//! The frozen state, restored on a control plane of its own.

use super::folder;
use pintle_tests::*;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::{fmt, fs};

/// The plugins whose state it is, beside the relic, each with the namespaces that it has objects in.
pub const PRODUCTS: [(&str, &[&str]); 5] = [
    ("aks", &["aks"]),
    ("glance", &["glance"]),
    ("jaeger", &["tracing", "shop"]),
    ("loki", &["logging"]),
    ("maps", &["maps", "search"]),
];
/// The products whose parents reach beyond their namespace, each with that namespace.
pub const RELIED_ON: [(&str, &str); 2] = [("jaeger", "tracing"), ("maps", "maps")];
pub const HOME: &str = "pintle-system";
pub const BRAKE: &str = "pintle-brake-relic";
pub const OWNER: &str = "pintle.dev/owner";

/// An hour after the recording began, by the recording host's clock.
pub const NOW: &str = "2030-01-01T01:00:00Z";

pub struct State {
    pub cluster: ControlPlane,
    /// As the API server gave them before any host ran.
    pub objects: BTreeMap<Id, Value>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl State {
    pub fn restore() -> Self {
        let file = folder().join("state/etcd.json.gz");
        let json = output(Command::new("gzip").args(["--decompress", "--stdout"]).arg(file));
        let stored: BTreeMap<String, Value> = serde_json::from_str(&json).unwrap();
        let cluster = ControlPlane::restore(&stored);
        let served = |stored: &Value| {
            let id = Id::of(stored);
            let object = cluster.api().within(&id.namespace).get(&id.kind, &id.name);
            for field in ["uid", "managedFields"] {
                assert_eq!(object["metadata"][field], stored["metadata"][field], "{id}");
            }
            (id, object)
        };
        let objects: BTreeMap<_, _> = stored.values().map(served).collect();
        assert_eq!(objects.len(), stored.len());
        Self { cluster, objects }
    }

    /// Starts today's host and products, and waits until it has reconciled every parent.
    pub fn start_host(&self) -> Host {
        let metrics = format!("127.0.0.1:{}", free_port());
        let upgraded = PRODUCTS.into_iter().fold(host(&self.cluster, NOW), |host, (name, _)| {
            host.spec(name, &upgraded_plugin(name)["spec"])
        });
        let host = upgraded.args(["--metrics-listen", &metrics]).start();
        let is_parent = |object: &&Value| {
            let mut managers = items(&object["metadata"]["managedFields"]);
            managers.any(|it| {
                it["subresource"] == "status" && text(&it["manager"]).starts_with("pintle.dev/")
            })
        };
        for id in self.objects.values().filter(is_parent).map(Id::of) {
            let uid = format!("uid={}", self.objects[&id]["metadata"]["uid"]);
            eventually(&format!("{id} has been reconciled"), || {
                assert!(host.is_running(), "the host has exited");
                let page = http_get(&format!("http://{metrics}/metrics"));
                page.is_some_and(|(_, page)| page.contains(&uid)) || self.live(&id).is_none()
            });
        }
        host
    }

    /// What has become of one of the frozen objects.
    pub fn live(&self, id: &Id) -> Option<Value> {
        self.cluster.api().within(&id.namespace).find(&id.kind, &id.name)
    }
}

/// A host with the frozen Plugin files, whose clock starts at `time`. So no certificate, licence or
/// step's deadline runs out with the calendar, and the relic's report names the same day.
pub fn host<'a>(cluster: &'a ControlPlane, time: &str) -> HostBuilder<'a> {
    let add = |host: HostBuilder<'a>, (name, _): (&str, _)| {
        host.plugin(name).file(&format!("{name}.yaml"), &fs::read(plugin_file(name)).unwrap())
    };
    PRODUCTS
        .into_iter()
        .fold(cluster.host(), add)
        .file("relic.wasm", &fs::read(folder().join("relic.wasm")).unwrap())
        .args(["--install-crds"])
        .env("POD_NAMESPACE", HOME)
        .env("LD_PRELOAD", program("libfaketimeMT.so.1"))
        .env("FAKETIME", format!("@{}", time.replace('T', " ").replace('Z', "")))
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .env("FAKETIME_DISABLE_SHM", "1")
        .env("NO_FAKE_STAT", "1")
        .env("TZ", "UTC")
}

/// A product's frozen Plugin, after the upgrade step that the changelog gives.
pub fn upgraded_plugin(name: &str) -> Value {
    let mut plugin = pintle_manager::yaml::read(&plugin_file(name)).unwrap().remove(0).value;
    let trusted = RELIED_ON.iter().filter(|(plugin, _)| *plugin == name);
    plugin["spec"]["trustedNamespaces"] = trusted.map(|(_, namespace)| *namespace).collect();
    plugin
}

fn plugin_file(name: &str) -> PathBuf {
    folder().join(format!("state/plugins/{name}.yaml"))
}

/// The manifests that users had applied.
pub fn scene() -> Vec<Value> {
    let documents = pintle_manager::yaml::read(&folder().join("state/scene.yaml")).unwrap();
    documents.into_iter().map(|document| document.value).collect()
}

impl Id {
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self::new(text(&object["kind"]), text(&metadata["namespace"]), text(&metadata["name"]))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}
