//! Loki on S3. Each check has a stack of its own, as the gates are settings of the whole plugin.
//!
//! No stack has `spec.tenants`, as the gateway is another product's image.

mod client;
mod healing;
mod store;

use super::Part;
use crate::Args;
use crate::cluster::Cluster;
use crate::image::{self, Image, Source};
use crate::node::WRITABLE_CLASS;
use crate::release::{Release, assert_replaced, enforce_restricted, rolled_out};
use anyhow::{Context, ensure};
use client::{Client, TENANT};
use pintle_tests::*;

const IMAGE: &str = "docker.io/grafana/loki:3.7.3";
const ZONE: &str = "topology.kubernetes.io/zone";

pub const PART: Part = Part {
    name: "loki",
    plugin: "loki",
    programs: &["weed"],
    images,
    checks: &[
        ("defaults", defaults),
        ("tls", tls),
        ("restricted", restricted),
        ("zones", zones),
        ("rules", rules),
        ("values", values),
        ("upgrade", upgrade),
        ("bad-image", healing::bad_image),
        ("quick-edits", healing::quick_edits),
    ],
};

fn images(args: &Args) -> anyhow::Result<Vec<Image>> {
    let file = args.loki.clone().with_context(|| {
        format!(
            "the part loki needs --loki with a program or an archive of {IMAGE}, or a named cluster"
        )
    })?;
    let is_archive = file.extension().is_some_and(|extension| extension == "tar");
    let source = if is_archive { Source::Archive(file) } else { Source::Program(file, &["loki"]) };
    let earlier = args.upgrade_from.clone().map(|component| Image {
        name: image::EARLIER_HOST,
        source: Source::Host(vec![("loki", component)]),
    });
    Ok([Image { name: IMAGE, source }, store::image()].into_iter().chain(earlier).collect())
}

fn defaults(cluster: &Cluster) {
    let release = Release::install(cluster, "loki", &json!({}));
    start(&release, json!({}));
    let client = Client::plain(&release);
    client.round_trip("with the default config");
    flush(&release, &client);
}

fn with_tls() -> Value {
    let gates = json!({
        "httpEncryption": true,
        "grpcEncryption": true,
        "builtInCertManagement": {"enabled": true},
    });
    json!({"featureGates": gates})
}

fn tls(cluster: &Cluster) {
    let release = Release::install(cluster, "loki", &with_tls());
    start(&release, json!({}));
    Client::mutual(&release).round_trip("over mutual TLS");
    for (stranger, refusal) in [
        (Client::plain(&release), "HTTP request to an HTTPS server"),
        (Client::anonymous(&release), "CertificateRequired"),
    ] {
        // A broken connection is no refusal, so it is tried again.
        release.wait(&format!("Loki refuses a client: {refusal}"), || {
            let error = stranger.get("distributor", "/ring").expect_err("it was let in");
            ensure!(format!("{error:#}").contains(refusal), error);
            Ok(())
        });
    }
}

fn restricted(cluster: &Cluster) {
    let config = json!({"featureGates": {"restrictedPodSecurityStandard": true}});
    let release = Release::install(cluster, "loki", &config);
    enforce_restricted(&release.api);
    start(&release, json!({}));
    Client::plain(&release).round_trip("under the restricted profile");
}

fn zones(cluster: &Cluster) {
    let release = Release::install(cluster, "loki", &json!({}));
    start(&release, json!({"replication": {"zones": [{"topologyKey": ZONE, "maxSkew": 1}]}}));
    let client = Client::plain(&release);
    client.round_trip("with zones");

    let pod = release.api.get("Pod", "logs-ingester-0");
    let node = release.api.get("Node", text(&pod["spec"]["nodeName"]));
    let zone = text(&node["metadata"]["labels"][ZONE]);
    let ring = release.wait("the ring can be read", || client.get("distributor", "/ring"));
    let member = items(&ring["shards"]).find(|it| it["id"] == "logs-ingester-0");
    assert_eq!(member.map(|it| &it["zone"]), Some(&json!(zone)), "the ingester's zone in the ring");
}

fn rules(cluster: &Cluster) {
    let release = Release::install(cluster, "loki", &json!({}));
    let rule = json!({"alert": "Noisy", "expr": r#"sum(count_over_time({app="shop"}[1h])) > 0"#});
    release.apply_parent(&json!({
        "apiVersion": "loki.grafana.com/v1",
        "kind": "AlertingRule",
        "metadata": {"name": "shop"},
        "spec": {"tenantID": TENANT, "groups": [{"name": "shop", "interval": "10s", "rules": [rule]}]},
    }));
    start(&release, json!({"rules": {"enabled": true, "selector": {}}}));
    let client = Client::plain(&release);
    client.round_trip("to set off the alert");
    release.wait("the ruler has loaded the rule, and it fires", || {
        let reply = client.get("ruler", "/prometheus/api/v1/rules")?;
        let rule = &reply["data"]["groups"][0]["rules"][0];
        ensure!(rule["name"] == "Noisy" && rule["state"] == "firing", "it has {reply}");
        Ok(())
    });
}

/// As they are written, these values would stop Loki, or put the storage key on an alert. Those that
/// are credentials have the ruler start from its Secret.
fn values(cluster: &Cluster) {
    let release = Release::install(cluster, "loki", &json!({}));
    let (ruler, rule) = (include_str!("ruler.yaml"), include_str!("rule.yaml"));
    for manifest in [ruler, rule] {
        release.apply_parent(&serde_saphyr::from_str(manifest).unwrap());
    }
    let streams = json!([{"days": 1, "selector": r#"{app=~"a\\.b|{"}"#}]);
    let limits = json!({
        "queries": {"queryTimeout": "1.5m", "blocked": [{"hash": u32::MAX}]},
        "retention": {"days": 7, "streams": streams},
    });
    let limits = json!({"global": limits, "tenants": {TENANT: limits}});
    start(&release, json!({"rules": {"enabled": true, "selector": {}}, "limits": limits}));
    let client = Client::plain(&release);
    client.round_trip("with odd values");

    let config = release.wait("the ruler shows its config", || client.text("ruler", "/config"));
    for line in [
        "query_timeout: 1m30s",
        "evaluation_interval: 24h0m0s",
        "key: ${AWS_ACCESS_KEY_SECRET}",
        "basic_auth_username: ruler",
    ] {
        assert!(config.contains(line), "Loki's config lacks {line}");
    }
    release.wait("the ruler has loaded every rule", || {
        let reply = client.get("ruler", "/prometheus/api/v1/rules")?;
        let loaded = items(&reply["data"]["groups"][0]["rules"]).count();
        ensure!(loaded == rule.matches("- alert:").count(), "it has {reply}");
        Ok(())
    });
}

fn upgrade(cluster: &Cluster) {
    let image = cluster.earlier_image.unwrap_or(&cluster.host_image);
    let release = Release::install_image(cluster, image, "loki", &json!({}));
    // The Pods of a plugin that sets no `fsGroup` run only on volumes that anyone may write to.
    let class = cluster.earlier_image.map_or(cluster.storage_class.as_str(), |_| WRITABLE_CLASS);
    start(&release, json!({"storageClassName": class}));
    let client = Client::plain(&release);
    let lines = ["in the object store", "only in the write-ahead log"];
    client.round_trip(lines[0]);
    flush(&release, &client);
    client.round_trip(lines[1]);

    let is_loki = |pod: &&Value| text(&pod["metadata"]["name"]).starts_with("logs-");
    let before: Vec<_> = release.api.list("Pod").iter().filter(is_loki).cloned().collect();
    let volumes = || {
        let claims = release.api.list("PersistentVolumeClaim");
        claims.iter().map(|claim| claim["spec"]["volumeName"].clone()).collect::<Vec<_>>()
    };
    let claimed = volumes();
    // This gate changes every Pod's template, so the Pods restart even if the component is the same.
    release.apply(&cluster.host_image, &json!({"featureGates": {"defaultNodeAffinity": true}}));
    release.wait_for_host();
    let after = release.wait("every Pod of the stack is of the new revision", || {
        let pods = rolled_out(&release.api)?;
        let is_new = |pod: &Value| pod["spec"]["affinity"]["nodeAffinity"].is_object();
        ensure!(pods.iter().filter(is_loki).all(is_new), "some have not been replaced");
        Ok(pods)
    });
    assert_replaced(&before, &after);
    assert_eq!(volumes(), claimed);
    lines.into_iter().for_each(|line| client.wait_for(line));
    client.round_trip("after the upgrade");
}

/// Starts an object store and the stack `logs`, which has `more` in its spec, and waits for both.
fn start(release: &Release, more: Value) {
    store::start(release);
    let mut spec = json!({
        "size": "1x.demo",
        "storageClassName": release.cluster.storage_class,
        "storage": {
            "secret": {"name": store::NAME, "type": "s3"},
            "schemas": [{"version": "v13", "effectiveDate": "2024-04-01"}],
        },
    });
    json_patch::merge(&mut spec, &more);
    release.apply_parent(&json!({
        "apiVersion": "loki.grafana.com/v1",
        "kind": "LokiStack",
        "metadata": {"name": "logs"},
        "spec": spec,
    }));
    release.wait("the stack is ready", || {
        release.api.find("StatefulSet", "logs-ingester").context("there is no ingester")?;
        rolled_out(&release.api)?;
        let status = &release.api.get("LokiStack", "logs")["status"];
        let mut conditions = items(&status["conditions"]);
        ensure!(conditions.any(|it| it["type"] == "Ready" && it["status"] == "True"), "{status}");
        Ok(())
    });
}

/// A fresh line is served from the ingester's memory, which says nothing of the object store.
fn flush(release: &Release, client: &Client) {
    assert!(store::list(release, TENANT).is_err(), "the bucket has chunks already");
    release.wait("the ingester starts to flush", || client.post("ingester", "/flush", &json!({})));
    release.wait("the bucket has a chunk", || store::list(release, TENANT));
}
