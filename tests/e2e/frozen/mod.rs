//! What was built for version 1.0.0 of the contract keeps working, and what version 0.1.0 of the
//! host stored is taken over.
//!
//! If one of these fails, mend the host or the plugin. The files in `tests/frozen` stand for those
//! that users have, and cannot change.

mod record;
mod state;
mod wanted;

use pintle_tests::*;
use state::{BRAKE, HOME, Id, OWNER, State};
use std::path::PathBuf;
use wanted::Wanted;

fn folder() -> PathBuf {
    repo().join("tests/frozen")
}

#[test]
fn a_component_plugin_file_and_case_of_version_1_still_pass() {
    output(pintle().args(["test", "relic.wasm", "case.yaml"]).current_dir(folder()));
}

#[test]
fn the_frozen_files_are_as_they_were() {
    let mut check = std::process::Command::new("sha256sum");
    output(check.args(["--check", "SHA256SUMS"]).current_dir(folder()));
}

#[test]
fn stored_children_stay_and_get_only_what_their_plugin_now_wants() {
    let state = State::restore();
    let wanted = Wanted::of(&state);
    let host = state.start_host();

    // The last reconcile may be some way off, so a difference counts only if it lasts.
    let differences = || wanted.differences(&state);
    poll(PATIENCE, || differences().is_empty().then_some(()));
    let mut writes = host.settle();
    assert_eq!(differences(), [""; 0]);

    let is_the_hosts_own = |write: &Request| {
        ["events", "customresourcedefinitions"].contains(&&*write.resource)
            || write.is_health_report()
    };
    let is_a_products_status =
        |write: &Request| write.resource.ends_with("/status") && write.resource != "relics/status";
    writes.retain(|write| !is_the_hosts_own(write) && !is_a_products_status(write));
    let needless = writes.iter().filter(|write| !wanted.calls_for(write));
    assert_eq!(needless.map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);

    // Whatever a plugin wants, others hold copies of these.
    for (kind, namespace, name) in [
        ("Secret", "logging", "logs-signing-ca"),
        ("ConfigMap", "logging", "logs-ca-bundle"),
        ("Secret", "maps", "atlas-ems-http-ca-internal"),
        ("Secret", "maps", "atlas-maps-user"),
        ("Secret", "search", "maps-atlas-maps-user"),
    ] {
        let id = Id::new(kind, namespace, name);
        assert_eq!(state.live(&id).unwrap()["data"], state.objects[&id]["data"], "{id}");
    }
    let id = Id::new("Deployment", "tracing", "traces");
    let cookie = |deployment: &Value| {
        let containers = items(&deployment["spec"]["template"]["spec"]["containers"]);
        let mut flags = containers.flat_map(|container| items(&container["args"]));
        flags.find(|flag| text(flag).starts_with("--cookie-secret=")).unwrap().clone()
    };
    assert_eq!(cookie(&state.live(&id).unwrap()), cookie(&state.objects[&id]));
    let id = Id::new("LokiStack", "logging", "logs");
    let schemas = |stack: &Value| stack.pointer("/status/storage/schemas").unwrap().clone();
    assert_eq!(schemas(&state.live(&id).unwrap()), schemas(&state.objects[&id]));
}

#[test]
fn with_the_stored_settings_those_that_reach_other_namespaces_are_held_and_not_cut_off() {
    let state = State::restore();
    let host = state::host(&state.cluster, state::NOW).start();
    for (plugin, namespace) in state::RELIED_ON {
        let held = state.cluster.api().wait("Plugin", plugin, |it| it["status"]["phase"] == "Held");
        let advice = format!("spec.trustedNamespaces: {namespace};");
        assert!(
            text(&held["status"]["message"]).contains(&advice),
            "{}",
            held["status"]["message"]
        );
    }
    let mut writes = host.settle();
    writes.retain(|it| {
        ["shop", "maps", "search"].contains(&&*it.namespace) && it.resource != "events"
    });
    assert_eq!(writes.iter().map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_stored_rollout_goes_on_from_its_step_and_the_brake_holds() {
    let state = State::restore();
    let api = state.cluster.api();
    let stood = &state.objects[&Id::new("Plugin", "", "relic")]["status"]["scopes"][0];
    let host = state.start_host();
    let relics_writes = || {
        let mut writes = host.settle();
        writes.retain(|it| it.namespace.starts_with("relic-") && it.resource != "events");
        writes
            .iter()
            .map(|it| format!("{} {}/{}", it.verb, it.namespace, it.name))
            .collect::<Vec<_>>()
    };
    let word = |namespace: &str| {
        let report = api.within(namespace).get("ConfigMap", "report");
        text(&report["data"]["config"]).parse::<Value>().unwrap()["word"].take()
    };

    let braked = api.within("relic-braked");
    eventually("the brake holds a delete", || {
        braked.events("one").iter().any(|event| event["reason"] == "DeletionBraked")
    });
    assert_eq!(relics_writes(), [""; 0]);
    assert_eq!([word("relic-early"), word("relic-late")], ["new", "old"]);
    let stands = api.get("Plugin", "relic")["status"]["scopes"][0].take();
    for part in ["stable", "candidate", "brake"] {
        assert_eq!(stands[part], stood[part], "{part}");
    }

    // The step waits for this parent, which waits for its input.
    record::give_input(&api.within("relic-gate"));
    let revision = &stood["candidate"]["revision"];
    let plugin = api.wait("Plugin", "relic", |plugin| plugin["status"]["revision"] == *revision);
    assert_eq!(plugin["status"]["phase"], "Braked");
    assert_eq!([word("relic-gate"), word("relic-late")], ["new", "new"]);
    let undone = |write: &String| write.contains("relic-early") || write.starts_with("delete");
    assert_eq!(relics_writes().into_iter().find(undone), None);

    api.within(HOME).delete("ConfigMap", BRAKE);
    braked.wait_gone("ConfigMap", "report");
    api.wait("Plugin", "relic", |plugin| plugin["status"]["phase"] == "Running");
}

/// The edits come before the host starts, so it has had no chance to write marks of its own.
#[test]
fn stored_marks_still_prune_withdraw_and_tear_down() {
    let state = State::restore();
    let api = |namespace| state.cluster.api().within(namespace);
    let cleaner = json!({"spec": {"storage": {"esIndexCleaner": {"enabled": false}}}});
    api("tracing").patch("Jaeger", "archive", &cleaner);
    api("maps").patch("ElasticMapsServer", "atlas", &json!({"spec": {"elasticsearchRef": null}}));
    // Each parent, with one of its children.
    let doomed = [
        (Id::new("Jaeger", "tracing", "traces"), Id::new("ConfigMap", "shop", "traces-service-ca")),
        (Id::new("Relic", "relic-late", "one"), Id::new("ConfigMap", "relic-late", "report")),
        (
            Id::new("AzureManagedControlPlane", "aks", "harbour"),
            Id::new("ManagedCluster", "aks", "harbour"),
        ),
    ];
    for (parent, _) in &doomed {
        api(&parent.namespace).delete(&parent.kind, &parent.name);
        assert!(state.live(parent).is_some(), "{parent} has no finalizer");
    }
    let _host = state.start_host();

    // That host kept no revision, so the edit cannot be told from the upgrade.
    let held = api("").wait("Plugin", "jaeger", |plugin| plugin["status"]["phase"] == "Held");
    assert!(text(&held["status"]["message"]).contains("archive-es-index-cleaner"), "{held}");
    for plugin in ["jaeger", "maps"] {
        api("").wait("Plugin", plugin, |plugin| plugin["status"]["approval"].is_string());
        output(state.cluster.command("pintle").args(["rollout", "approve", plugin]));
    }
    api("tracing").wait_gone("CronJob", "archive-es-index-cleaner");
    api("search").wait_gone("Secret", "maps-atlas-maps-user");

    let retained = Id::new("ConfigMap", "relic-late", "minted");
    let owner =
        |object: &Value| text(&object["metadata"]["labels"][OWNER]).get(..32).map(String::from);
    for (parent, child) in &doomed {
        let ours = owner(&state.objects[child]).unwrap();
        let children = state.objects.iter().filter(|(_, it)| owner(it).as_ref() == Some(&ours));
        for id in children.map(|(id, _)| id).filter(|id| **id != retained).chain([parent]) {
            eventually(&format!("{id} is gone"), || state.live(id).is_none());
        }
    }
    assert_eq!(state.live(&retained).unwrap()["data"], state.objects[&retained]["data"]);

    assert_eq!(api("relic-late").get("ConfigMap", "input")["data"], json!({"a": "b"}));
    let containers = |it: &Value| it["spec"]["template"]["spec"]["containers"].clone();
    let bare = api("shop").wait("Deployment", "web", |it| containers(it)[1].is_null());
    assert_eq!(containers(&bare)[0]["env"], Value::Null);
}
