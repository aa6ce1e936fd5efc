//! The Plugin that a host makes to report on a plugin of its bundle.

use super::*;

#[test]
fn an_entry_reports_and_takes_controls_until_a_user_applies_a_plugin_over_it() {
    let fleet = Fleet::start("entry", Origin::Bundle, &[]);
    let Fleet { stage, first, .. } = &fleet;
    let kubectl = |arguments: &[&str]| output(stage.cluster.command("kubectl").args(arguments));
    assert_says(&kubectl(&["get", "plugins"]), &["puppet", "Running", "8/8", "Bundle"]);
    fleet.apply(&version(2, &[]), "Running");

    // To patch in an approval is not to ask for an empty config.
    let mut more = version(3, &[]);
    more["config"]["readNamespaces"] = json!(true);
    let approval = fleet.apply(&more, "Held")["approval"].take();
    for spec in [json!({"approval": approval}), json!({"approval": null})] {
        stage.api.patch("Plugin", "puppet", &json!({"spec": spec}));
        assert_eq!(fleet.wait(&more, "Running")["origin"], "Bundle");
    }

    // An empty spec is a spec.
    stage.ask("puppet", &json!({}));
    assert_eq!(fleet.wait(&json!({"config": {}}), "Held")["origin"], "Resource");
    stage.apply(&version(4, &[]), "Running");
    fleet.ask(&version(5, &[]));
    fleet.host.settle();
    fleet.wait_for(first, 4);
    assert!(stage.api.get("Plugin", "puppet")["metadata"]["labels"].is_null());

    stage.api.delete("Plugin", "puppet");
    assert_eq!(fleet.wait(&version(5, &[]), "Running")["origin"], "Bundle");

    ["puppet.wasm", "puppet.yaml"]
        .iter()
        .for_each(|it| fs::remove_file(fleet.host.bundle().join(it)).unwrap());
    stage.api.wait_gone("Plugin", "puppet");
    assert_eq!([stage.own("-rollout-"), stage.own("-wasm-")].concat(), [""; 0]);
}

#[test]
fn two_installations_share_an_entry_and_each_keeps_its_config() {
    let stage = Stage::new("ours");
    let sides = [(stage.api.clone(), 1), (stage.cluster.namespace("theirs"), 2)];
    let mut hosts = sides.each_ref().map(|(api, number)| {
        api.apply(&parent("Puppet", "a", json!([])));
        let host = stage.cluster.host().plugin("puppet").spec("puppet", &version(*number, &[]));
        host.namespace(api.namespace()).env("POD_NAMESPACE", api.namespace()).start()
    });
    stage.api.wait("Plugin", "puppet", |plugin| plugin["status"]["healthy"] == "2/2");
    for (host, (api, number)) in hosts.iter_mut().zip(&sides) {
        stage.assert_resumes_quietly(host);
        assert_eq!(changes(host).len(), 1);
        wait_for_version(api, "a", *number);
    }
    assert_eq!(stage.rollout("status", 0).matches("serves every parent").count(), 2);

    // A Pod whose values no longer enable the plugin.
    for (host, left) in hosts.iter_mut().zip([1, 0]) {
        host.kill();
        ["puppet.wasm", "puppet.yaml"]
            .iter()
            .for_each(|it| fs::remove_file(host.bundle().join(it)).unwrap());
        host.restart();
        let scopes = || {
            stage
                .api
                .find("Plugin", "puppet")
                .map_or(0, |it| items(&it["status"]["scopes"]).count())
        };
        eventually("it has left the entry", || scopes() == left);
    }
    stage.api.wait_gone("Plugin", "puppet");
}
