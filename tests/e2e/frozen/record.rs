//! How the frozen state was made. It is here to be read, and to freeze a later release beside it.

use super::state::{self, BRAKE, HOME};
use pintle_model::share::percentile;
use pintle_tests::*;
use std::fs;
use std::process::Command;

const STEP: u8 = 50;

/// Events, and what the API server makes by itself.
const LEFT_OUT: [&str; 4] = ["Event", "IPAddress", "APIService", "Lease"];

#[test]
#[ignore = "writes target/frozen/etcd.json.gz, with the build in PINTLE_DIST"]
fn record() {
    let cluster = ControlPlane::start_with(&["--storage-media-type=application/json"]);
    let (api, empty) = (cluster.api(), cluster.stored());
    api.apply_yaml(&output(pintle().arg("crds")));
    ask_for_relic(api, "old");
    let host = state::host(&cluster, "2030-01-01T00:00:00Z").start();
    for name in ["aks", "glance"] {
        Samples::apply(api, name).unwrap();
    }
    Samples::put(api, &state::scene()).unwrap();
    host.settle();

    // A parent's UID decides whether it is in the first step.
    host.freeze();
    for (name, is_early) in [("early", true), ("gate", true), ("late", false), ("braked", false)] {
        let api = api.within(&format!("relic-{name}"));
        let relic = json!({
            "apiVersion": "test.example/v1",
            "kind": "Relic",
            "metadata": {"name": "one"},
            "spec": {"do": "report"},
        });
        Samples::put(&api, &[]).unwrap();
        give_input(&api);
        while (percentile(text(&api.apply(&relic)["metadata"]["uid"])) < STEP) != is_early {
            api.delete("Relic", "one");
        }
    }
    host.thaw();
    api.wait("Plugin", "relic", |plugin| plugin["status"]["healthy"] == "4/4");

    // The host writes each move before it makes it, so it cannot leave a step while that is refused.
    let policy = hold_the_step(api);
    ask_for_relic(api, "new");
    for name in ["relic-early", "relic-gate"] {
        let is_new = |report: &Value| text(&report["data"]["config"]).contains("new");
        api.within(name).wait("ConfigMap", "report", is_new);
    }
    // With no input a relic is unhealthy and removes its report. The second is one too many.
    api.within("relic-gate").delete("ConfigMap", "input");
    api.within("relic-gate").wait_gone("ConfigMap", "report");
    api.within("relic-braked").delete("ConfigMap", "input");
    api.within(HOME).wait("ConfigMap", BRAKE, |_| true);
    policy.iter().for_each(|object| api.delete(&kind_of(object), "hold"));
    api.wait("Plugin", "relic", |plugin| plugin["status"]["scopes"][0]["brake"].is_string());

    // Fields of others, beside the host's.
    let tracing = api.within("tracing");
    let replicas = json!({"spec": {"replicas": 3}});
    tracing.as_manager("autoscaler").patch("Deployment", "archive-collector", &replicas);
    let bundle = json!({"data": {"service-ca.crt": "a CA"}});
    tracing.as_manager("service-ca").patch("ConfigMap", "traces-service-ca", &bundle);
    host.settle();
    assert!(host.terminate().success());

    let mut stored = cluster.stored();
    stored.retain(|key, it| !empty.contains_key(key) && !LEFT_OUT.contains(&text(&it["kind"])));
    stored.retain(|_, it| !text(&it["metadata"]["namespace"]).starts_with("kube-"));
    let file = repo().join("target/frozen/etcd.json");
    fs::create_dir_all(file.with_file_name("")).unwrap();
    fs::write(&file, json!(stored).to_string()).unwrap();
    output(Command::new("gzip").args(["--force", "--best", "--no-name"]).arg(file));
}

pub fn give_input(api: &Api) {
    api.apply_yaml("{apiVersion: v1, kind: ConfigMap, metadata: {name: input}, data: {a: b}}");
}

fn ask_for_relic(api: &Api, word: &str) {
    api.apply(&json!({
        "apiVersion": "pintle.dev/v1alpha1",
        "kind": "Plugin",
        "metadata": {"name": "relic"},
        "spec": {
            "config": {"word": word},
            "limits": {"brakeParents": 1},
            "rollout": {"steps": [STEP], "deadlineSeconds": 86_400},
        },
    }));
}

fn hold_the_step(api: &Api) -> Vec<Value> {
    let objects = api.apply_yaml(&format!(
        r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: hold}}
spec:
  matchConstraints:
    resourceRules:
    - {{apiGroups: [pintle.dev], apiVersions: ["*"], resources: [plugins/status], operations: [UPDATE]}}
  validations:
  - expression: object.status.scopes[0].?candidate.?step.?percent.orValue(0) <= {STEP}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: hold}}
spec: {{policyName: hold, validationActions: [Deny]}}
"#
    ));
    let mut plugin = api.get("Plugin", "relic");
    plugin["status"]["scopes"][0]["candidate"] = json!({"step": {"percent": 100}});
    let path = format!("{}?dryRun=All", api.path("Plugin", "relic/status").unwrap());
    eventually("the policy is in force", || {
        let reply = api.request("PUT", &path, Some(&plugin));
        reply.is_err_and(|error| error.message.contains("ValidatingAdmissionPolicy"))
    });
    objects
}
