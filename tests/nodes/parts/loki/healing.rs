//! A StatefulSet never replaces a Pod that is not ready, so the plugin must.

use super::client::Client;
use super::{start, with_tls};
use crate::cluster::Cluster;
use crate::release::{Release, rolled_out};
use anyhow::ensure;
use pintle_tests::*;

const STATEFUL: [&str; 3] = ["logs-compactor-0", "logs-index-gateway-0", "logs-ingester-0"];

pub fn bad_image(cluster: &Cluster) {
    let release = Release::install(cluster, "loki", &json!({}));
    start(&release, json!({}));
    let client = Client::plain(&release);
    client.round_trip("before the bad image");
    let config = json!({"images": {"loki": "localhost/absent:1"}});
    release.apply_spec(
        &cluster.host_image,
        json!({"config": config, "rollout": {"deadlineSeconds": 90}}),
    );
    wait_for_all(&release, "cannot pull its image", |pod| {
        text(&pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"])
            .contains("ImagePull")
    });
    wait_until_healed(&release);
    client.wait_for("before the bad image");
    client.round_trip("after the rollback");
}

/// The Pods of a first edit start on the config of a second, which names certificates that they lack.
pub fn quick_edits(cluster: &Cluster) {
    let release = Release::install(cluster, "loki", &json!({}));
    start(&release, json!({}));
    let (api, policy) = (&release.api, hold_scheduling(&release));
    let limits = json!({"global": {"queries": {"queryTimeout": "2m"}}});
    api.patch("LokiStack", "logs", &json!({"spec": {"limits": limits}}));
    wait_for_all(&release, "is made anew", |pod| pod["spec"]["nodeName"].is_null());
    let config = api.get("ConfigMap", "logs-config")["data"].take();
    release.apply_spec(&cluster.host_image, json!({"config": with_tls()}));
    api.wait("ConfigMap", "logs-config", |it| it["data"] != config);
    api.delete("ValidatingAdmissionPolicyBinding", &policy);
    api.delete("ValidatingAdmissionPolicy", &policy);

    wait_until_healed(&release);
    Client::mutual(&release).round_trip("after two quick edits");
}

/// Keeps new Pods from their node, so that the second edit is in time. Returns the policy's name.
fn hold_scheduling(release: &Release) -> String {
    let (name, group) = (release.api.namespace(), "admissionregistration.k8s.io/v1");
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let spec = json!({"matchConstraints": {"resourceRules": [rule], "namespaceSelector": here}, "validations": [{"expression": "false"}]});
    release.api.apply(&json!({"apiVersion": group, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec}));
    let spec = json!({"policyName": name, "validationActions": ["Deny"]});
    release.api.apply(&json!({"apiVersion": group, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": spec}));
    let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "none"}, "target": {"name": "none"}});
    let path = format!("{}/binding?dryRun=All", release.api.path("Pod", "none").unwrap());
    eventually("the policy is in force", || {
        release
            .api
            .request("POST", &path, Some(&binding))
            .is_err_and(|it| it.message.contains("ValidatingAdmissionPolicy"))
    });
    name.into()
}

fn wait_for_all(release: &Release, what: &str, is_so: fn(&Value) -> bool) {
    release.wait(&format!("each Pod with a claim {what}"), || {
        let other = STATEFUL
            .iter()
            .find(|name| !release.api.find("Pod", name).is_some_and(|pod| is_so(&pod)));
        other.map_or(Ok(()), |name| anyhow::bail!("not so for {name}"))
    });
}

fn wait_until_healed(release: &Release) {
    release.wait_through_crashes("the stack has healed", || {
        let replaced = release.api.events("logs").iter().any(|it| it["reason"] == "ReplacingPod");
        ensure!(replaced, "the plugin has replaced no Pod");
        rolled_out(&release.api)
    });
}
