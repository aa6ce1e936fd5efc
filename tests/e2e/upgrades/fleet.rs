//! Parents that run version 1, split by a first step.

use pintle_model::share::percentile;

use super::*;

/// Where a fleet's spec comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Resource,
    Bundle,
}

pub struct Fleet {
    pub host: Host,
    pub origin: Origin,
    pub step: u8,
    pub first: Vec<String>,
    pub rest: Vec<String>,
    /// Those of earlier Pods.
    caches: Vec<Scratch>,
    pub stage: Stage,
}

impl Fleet {
    pub fn start(prefix: &str, origin: Origin, flags: &[&str]) -> Self {
        let stage = Stage::new(prefix);
        let create = |i| {
            let created = stage.api.apply(&parent("Puppet", &format!("p{i}"), json!([])));
            (percentile(text(&created["metadata"]["uid"])), format!("p{i}"))
        };
        let mut parents: Vec<_> = (0..8).map(create).collect();
        parents.sort();
        let step = parents[1].0 + 1;
        let (first, rest): (Vec<_>, Vec<_>) =
            parents.into_iter().partition(|(place, _)| *place < step);
        let [first, rest] =
            [first, rest].map(|part| part.into_iter().map(|(_, name)| name).collect());
        let host = stage.host().plugin("puppet").args(flags);
        let host = match origin {
            Origin::Bundle => host.spec("puppet", &version(1, &[])).start(),
            Origin::Resource => {
                stage.ask("puppet", &version(1, &[]));
                host.start()
            }
        };
        stage.api.wait("Plugin", "puppet", |plugin| plugin["status"]["healthy"] == "8/8");
        eventually("the component is archived", || !stage.own("-wasm-").is_empty());
        Self { stage, host, origin, step, first, rest, caches: Vec::new() }
    }

    pub fn staged(&self, spec: Value) -> Value {
        with(spec, "rollout", json!({"steps": [self.step]}))
    }

    pub fn ask(&self, spec: &Value) {
        match self.origin {
            Origin::Resource => self.stage.ask("puppet", spec),
            Origin::Bundle => self.host.set_spec("puppet", spec),
        }
    }

    /// Asks for a spec, and waits for the status in this phase.
    #[track_caller]
    pub fn apply(&self, spec: &Value, phase: &str) -> Value {
        self.ask(spec);
        self.wait(spec, phase)
    }

    /// Waits until the status is about this spec's config, and in this phase.
    #[track_caller]
    pub fn wait(&self, spec: &Value, phase: &str) -> Value {
        let reached = |plugin: &Value| {
            let (status, scope) = (&plugin["status"], &plugin["status"]["scopes"][0]);
            let newest =
                if scope["candidate"].is_null() { &scope["stable"] } else { &scope["candidate"] };
            status["observedGeneration"] == plugin["metadata"]["generation"]
                && status["phase"] == phase
                && (phase == "Failed" || newest["spec"]["config"] == spec["config"])
        };
        self.stage.api.wait("Plugin", "puppet", reached)["status"].take()
    }

    /// A Pod of a new image: its component has another digest, and it has never seen the old one.
    pub fn new_pod(&mut self, spec: &Value, flags: &[&str]) -> Host {
        self.caches.push(Scratch::new().unwrap());
        let host = self.stage.host().file("puppet.wasm", &rebuilt_puppet()).args(flags);
        let host = host.env("PINTLE_CACHE_DIR", self.caches.last().unwrap().join("cache"));
        match self.origin {
            Origin::Bundle => host.spec("puppet", spec).start(),
            Origin::Resource => {
                self.ask(spec);
                host.start()
            }
        }
    }

    /// Replaces the host with a [`Self::new_pod`].
    pub fn upgrade(&mut self, spec: &Value, flags: &[&str]) {
        self.host.kill();
        self.host = self.new_pod(spec, flags);
    }

    /// Stops the host, and leaves the cluster as a host that kept no record would have.
    pub fn forget(&self) {
        self.host.kill();
        ["-wasm-", "-rollout-"].iter().for_each(|part| self.stage.lose(part));
        self.stage.api.delete("Plugin", "puppet");
    }

    #[track_caller]
    pub fn wait_for(&self, names: &[String], number: u32) {
        names.iter().for_each(|name| wait_for_version(&self.stage.api, name, number));
    }

    /// Asserts that the children beyond the first step are as they were made.
    #[track_caller]
    pub fn assert_rest_untouched(&self) {
        self.host.settle();
        for name in &self.rest {
            assert_eq!(self.stage.api.get("ConfigMap", name)["data"]["version"], "1", "{name}");
        }
        let mut writes = changes(&self.host);
        writes
            .retain(|it| self.rest.iter().any(|name| it.name.starts_with(name)) && it.code != 201);
        assert_eq!(writes.len(), 0, "{writes:#?}");
    }

    /// Deletes a parent's child, and waits until this version has made it again.
    #[track_caller]
    pub fn assert_repairs(&self, name: &str, number: u32) {
        self.stage.api.delete("ConfigMap", name);
        wait_for_version(&self.stage.api, name, number);
    }

    pub fn open_gate(&self) {
        self.stage.api.apply(&config_map("gate", json!({})));
    }
}

/// Steps that keep a parent unhealthy until there is a ConfigMap named `gate`.
pub fn gated() -> Vec<Value> {
    vec![
        json!({"get": {"as": "gate", "kind": "ConfigMap", "name": "gate"}}),
        json!({"healthy": "$gate"}),
    ]
}
