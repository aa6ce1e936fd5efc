//! Rollout in steps, rollback, and resuming either.

use pintle_model::share::percentile;

use super::*;

/// Parents that run version 1, split by a first step.
struct Fleet {
    stage: Stage,
    host: Host,
    step: u8,
    first: Vec<String>,
    rest: Vec<String>,
}

impl Fleet {
    fn start(prefix: &str, flags: &[&str]) -> Self {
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
        stage.ask("puppet", &version(1, &[]));
        let host = stage.host().plugin("puppet").args(flags).start();
        stage.api.wait("Plugin", "puppet", |plugin| plugin["status"]["healthy"] == "8/8");
        Self { stage, host, step, first, rest }
    }

    fn staged(&self, spec: Value) -> Value {
        with(spec, "rollout", json!({"steps": [self.step]}))
    }

    #[track_caller]
    fn wait_for(&self, names: &[String], number: u32) {
        names.iter().for_each(|name| wait_for_version(&self.stage.api, name, number));
    }

    /// Asserts that the parents beyond the first step have had no write but their child's creation.
    #[track_caller]
    fn assert_rest_untouched(&self) {
        let mut writes = self.host.writes();
        writes.retain(|write| self.rest.iter().any(|name| write.name.starts_with(name)));
        assert_eq!(writes.len(), self.rest.len(), "{writes:#?}");
    }
}

/// Steps that keep a parent unhealthy until there is a ConfigMap named `gate`.
fn gated() -> Vec<Value> {
    vec![
        json!({"get": {"as": "gate", "kind": "ConfigMap", "name": "gate"}}),
        json!({"healthy": "$gate"}),
    ]
}

#[test]
fn a_version_that_fails_on_its_first_step_is_rolled_back() {
    let fleet = Fleet::start("rollback", &[]);
    let Fleet { stage, first, .. } = &fleet;

    // Only the API server can tell that this is wrong.
    let refused = fleet.staged(version(
        2,
        &[json!({"child": config_map("{name}-bad", json!({"not a key": ""}))})],
    ));
    let status = stage.apply(&refused, "RolledBack");
    assert_says(text(&status["message"]), &["not a key"]);
    assert_eq!(condition(&status, "Ready")["status"], "False");
    fleet.wait_for(first, 1);

    let trapping = fleet.staged(version(3, &[json!({"panic": "oops"})]));
    let approval = stage.apply(&trapping, "Held")["approval"].take();
    assert_says(
        text(&stage.apply(&with(trapping, "approval", approval), "RolledBack")["message"]),
        &["oops"],
    );

    let mut slow = fleet.staged(version(4, &gated()));
    slow["rollout"]["deadlineSeconds"] = json!(1);
    assert_says(
        text(&stage.apply(&slow, "RolledBack")["message"]),
        &["did not become healthy within 1 s"],
    );
    fleet.wait_for(first, 1);
    fleet.assert_rest_untouched();

    // A parent that was failing before holds nothing up.
    stage.api.apply(&parent("Puppet", "wrong", json!([{"invalid": "a typo"}])));
    stage.api.apply(&config_map("gate", json!({})));
    slow["rollout"] = json!({"attempt": 1});
    stage.apply(&slow, "Running");
    fleet.wait_for(&fleet.rest, 4);
}

#[test]
fn a_kill_at_each_phase_resumes_there() {
    let mut fleet = Fleet::start("kills", &[]);

    // Spinning keeps the preflight going, and then has the revision held.
    let spinning = with(version(2, &[json!("spin")]), "limits", json!({"cpuMilliseconds": 150}));
    fleet.stage.apply(&spinning, "Preflight");
    fleet.host.restart();
    fleet.stage.wait("Held");
    assert_eq!(changes(&fleet.host).len(), 8);

    // The old component leaves the bundle, and is still had from the cache.
    let extra = json!({"child": config_map("{name}-extra", json!({}))});
    let waiting = fleet.staged(version(3, &[gated(), vec![extra]].concat()));
    fleet.stage.ask("puppet", &waiting);
    fleet.host.kill();
    fleet.host.write_file("puppet.wasm", &rebuilt_puppet());
    fleet.host.restart();
    let digest = fleet.stage.api.get("Plugin", "puppet")["status"]["digest"].take();
    let stepped = |plugin: &Value| {
        let candidate = &plugin["status"]["scopes"][0]["candidate"];
        candidate["step"]["percent"] == fleet.step && candidate["digest"] != digest
    };
    let scope = fleet.stage.api.wait("Plugin", "puppet", stepped)["status"]["scopes"][0].take();
    assert_eq!(
        (&scope["stable"]["spec"]["config"], &scope["candidate"]["spec"]["config"]),
        (&version(1, &[])["config"], &waiting["config"])
    );
    fleet.wait_for(&fleet.first, 3);
    let ill = format!("{}/8", fleet.rest.len());
    fleet.stage.api.wait("Plugin", "puppet", |plugin| plugin["status"]["healthy"] == ill);
    fleet.stage.assert_resumes_quietly(&mut fleet.host);

    // RollingBack is over too soon to be hit, so the record is left as such a kill would leave it.
    fleet.host.kill();
    let mut leaving = scope.clone();
    leaving["rollback"] =
        json!({"revision": scope["candidate"]["revision"], "percent": fleet.step});
    leaving["candidate"] = with(
        with(leaving["candidate"].take(), "state", json!("Rejected")),
        "cause",
        json!("it was slow"),
    );
    fleet.stage.api.set_status("Plugin", "puppet", &json!({"scopes": [leaving]}));
    fleet.host.restart();
    let approval = fleet.stage.wait("RollbackHeld")["approval"].take();
    fleet.wait_for(&fleet.first, 1);
    fleet.stage.api.wait("Plugin", "puppet", |plugin| plugin["status"]["healthy"] == "8/8");
    fleet.stage.assert_resumes_quietly(&mut fleet.host);
    let extras = || {
        fleet
            .first
            .iter()
            .filter(|name| fleet.stage.api.find("ConfigMap", &format!("{name}-extra")).is_some())
            .count()
    };
    assert_eq!(extras(), fleet.first.len(), "the rollback stays within the deletion budget");

    fleet.stage.apply(&with(waiting, "approval", approval), "RolledBack");
    eventually("what the rejected version made is deleted", || extras() == 0);
    fleet.stage.api.apply(&config_map("gate", json!({})));
    fleet.stage.assert_resumes_quietly(&mut fleet.host);
    fleet.assert_rest_untouched();
}

#[test]
fn a_new_leader_finishes_the_rollout() {
    let fleet = Fleet::start("leaders", &["--leader-elect"]);
    let standby = fleet.stage.host().plugin("puppet").args(["--leader-elect"]).start();
    standby.wait_for_log(" running ");
    fleet.stage.apply(&fleet.staged(version(2, &gated())), "RollingOut");
    fleet.wait_for(&fleet.first, 2);
    assert!(standby.writes().is_empty());
    fleet.assert_rest_untouched();

    fleet.host.terminate();
    fleet.stage.api.apply(&config_map("gate", json!({})));
    fleet.stage.wait("Running");
    fleet.wait_for(&fleet.rest, 2);
    assert_eq!(
        changes(&standby).len(),
        fleet.rest.len(),
        "the first step is not undone or repeated"
    );
}

#[test]
fn the_old_version_admits_until_the_rollout_ends() {
    let listen = format!("127.0.0.1:{}", free_port());
    let flags = ["--webhook-listen", &listen, "--webhook-url", &format!("https://{listen}")];
    let fleet = Fleet::start("admitting", &flags);
    let (stage, parent) = (&fleet.stage, &fleet.first[0]);
    let admitting = |number: u32, more: &[Value]| {
        let mut spec = fleet.staged(version(number, more));
        spec["config"]["admit"] = number.to_string().into();
        spec
    };
    let answerer = || {
        let path = format!("{}?dryRun=All", stage.api.path("Puppet", parent).unwrap());
        let reply = stage.api.request("PUT", &path, Some(&stage.api.get("Puppet", parent)));
        reply.map(|it| text(&it["metadata"]["annotations"]["test.example/by"]).to_owned()).ok()
    };
    // Admitting is more access than version 1 had.
    let held = stage.apply(&admitting(2, &[]), "Held");
    stage.apply(&with(admitting(2, &[]), "approval", held["approval"].clone()), "Running");
    eventually("version 2 answers", || answerer().as_deref() == Some("2"));

    let gate = json!({"get": {"as": "gate", "kind": "ConfigMap", "name": "gate"}});
    stage.apply(&admitting(3, &[gate, json!({"healthy": "$gate"})]), "RollingOut");
    fleet.wait_for(&fleet.first, 3);
    assert_eq!(answerer().as_deref(), Some("2"));

    stage.api.apply(&config_map("gate", json!({})));
    eventually("version 3 answers", || answerer().as_deref() == Some("3"));
}
