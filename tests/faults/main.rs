//! Pintle under faults, bad plugins and bad input, on a real control plane.
//!
//! `cargo xtask test` runs the quick tests, and `cargo xtask faults` the ignored ones. Whatever is
//! random follows from `PINTLE_FAULTS_SEED`, though the timing of a real cluster does not.

mod bad_parents;
mod bad_plugins;
mod churn;
mod compile_cache;
mod drift;
mod fights;
mod mutate;
mod outages;
mod ownership;
mod parsers;
mod proxy;
mod secrets;
mod specs;
mod story;
mod watches;

use pintle_tests::*;
use proxy::Proxy;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng as Random;
use std::sync::LazyLock;

fn setting(name: &str, default: u64) -> u64 {
    let name = format!("PINTLE_FAULTS_{name}");
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is no number"));
    std::env::var(&name).map_or(default, parse)
}

fn random() -> Random {
    let seed = setting("SEED", 1);
    println!("PINTLE_FAULTS_SEED={seed}");
    Random::seed_from_u64(seed)
}

/// The shared control plane, with the CRDs of the two examples.
fn cluster() -> &'static ControlPlane {
    static READY: LazyLock<&ControlPlane> = LazyLock::new(|| {
        let cluster = ControlPlane::shared();
        ["puppet", "website"]
            .iter()
            .flat_map(|name| crds(name))
            .for_each(|crd| _ = cluster.api().apply(&crd));
        cluster.refresh_collector();
        cluster
    });
    &READY
}

fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

fn puppet(name: &str, steps: Value) -> Value {
    let mut puppet = object("test.example/v1", "Puppet", name);
    puppet["spec"]["steps"] = steps;
    puppet
}

fn config_map(name: &str, value: &str) -> Value {
    let mut map = object("v1", "ConfigMap", name);
    map["data"]["value"] = value.into();
    map
}

/// Starts a host of the puppet in one namespace, behind a proxy.
fn behind_proxy(api: &Api, prepare: impl FnOnce(&Proxy)) -> (Proxy, Host) {
    let proxy = Proxy::start(cluster(), 1, || {});
    prepare(&proxy);
    let host = cluster().host().plugin("puppet").namespace(api.namespace()).server(&proxy.url);
    (proxy, host.env("POD_NAMESPACE", api.namespace()).start())
}

fn yaml(text: &str) -> Value {
    pintle_manager::yaml::documents("a test's YAML", text.as_bytes()).unwrap().remove(0).value
}

/// Waits for a Warning about `name` that has these words in its reason or message.
#[track_caller]
fn warning(api: &Api, name: &str, words: &str) -> Value {
    let says = |event: &Value| format!("{}: {}", text(&event["reason"]), text(&event["message"]));
    let is_it = |event: &Value| event["type"] == "Warning" && says(event).contains(words);
    let Some(event) = poll(PATIENCE, || api.events(name).into_iter().find(is_it)) else {
        let events: Vec<_> = api.events(name).iter().map(says).collect();
        panic!("no Warning about {name} says {words:?}; there are {events:#?}")
    };
    event
}

/// Edits a Website, and waits for its Deployment to follow.
#[track_caller]
fn assert_website_converges(api: &Api, replicas: u32) {
    let mut site = object("example.com/v1", "Website", "healthy");
    site["spec"]["replicas"] = replicas.into();
    api.apply(&site);
    api.wait("Deployment", "healthy", |pods| pods["spec"]["replicas"] == replicas);
}
