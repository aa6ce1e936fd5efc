//! A Plugin whose source is a registry.

use super::*;
use crate::oci::Registry;

#[test]
fn a_plugin_comes_signed_from_a_registry_and_leaves_no_finalizer() {
    let (stage, registry) = (Stage::new("pulled"), Registry::start());
    let api = &stage.api;
    api.apply(&parent("Marionette", "a", json!([])));
    let pinned = registry.push("puppet:1");
    registry.make_key("ours");
    let mut host =
        stage.host().args(["--public-key"]).args([registry.folder.join("ours.pub")]).start();
    let spec =
        |number| with(version(number, &[]), "source", json!({"oci": registry.at("puppet:1")}));
    assert_says(text(&stage.apply(&spec(1), "Failed")["message"]), &["is not signed"]);
    registry.sign("ours", &pinned, true);
    let status = stage.wait("Running");
    assert!(pinned.ends_with(text(&status["digest"])) && status["digest"].is_string());
    wait_for_version(api, "a", 1);

    stage.ask("other", &spec(1));
    api.wait("Plugin", "other", |other| {
        text(&other["status"]["message"]).contains("must be the plugin's name, puppet")
    });

    registry.process.kill();
    host.restart();
    assert_eq!(stage.apply(&spec(2), "Running")["digest"], status["digest"]);
    wait_for_version(api, "a", 2);

    host.kill();
    api.delete("Plugin", "puppet");
    assert!(!api.get("Marionette", "a")["metadata"]["finalizers"].is_null());
    host.restart();
    api.wait_gone("Plugin", "puppet");
    assert!(api.get("Marionette", "a")["metadata"]["finalizers"].is_null());
    assert_eq!(api.get("ConfigMap", "a")["data"]["version"], "2");
}

#[test]
fn a_private_registry_needs_the_pull_secret() {
    let (stage, registry) = (Stage::new("private"), Registry::private());
    stage.api.apply(&parent("Puppet", "a", json!([])));
    registry.write("config.json", registry.logins("ci:letmein"));
    registry.push("puppet:1");
    let _host = stage.host().start();

    let source = json!({"oci": registry.at("puppet:1"), "pullSecrets": ["login"]});
    let status = stage.apply(&with(version(1, &[]), "source", source), "Failed");
    assert_says(
        text(&status["message"]),
        &["denies access", "login is not used: it does not exist"],
    );
    stage.api.apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "login"},
        "type": "kubernetes.io/dockerconfigjson",
        "stringData": {".dockerconfigjson": registry.logins("ci:letmein")},
    }));
    wait_for_version(&stage.api, "a", 1);
}
