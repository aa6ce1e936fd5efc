//! The host as the chart runs it: two replicas under the restricted profile, behind a Service.

use super::Part;
use crate::cluster::{Cluster, restarts};
use crate::image::{Image, Source};
use crate::node;
use crate::release::{ENFORCE, Release, assert_replaced};
use anyhow::{Context, ensure};
use pintle_tests::*;
use std::time::Duration;

const BUSYBOX: &str = "docker.io/library/busybox:1.36.1";

pub const PART: Part = Part {
    name: "host",
    plugin: "jaeger",
    programs: &[],
    images: |_| {
        let source = Source::Program(node::runtime("bin/busybox"), &["busybox"]);
        Ok(vec![Image { name: BUSYBOX, source }])
    },
    checks: &[("rolling-update", rolling_update), ("killed-leader", killed_leader)],
};

fn rolling_update(cluster: &Cluster) {
    let release = start(cluster);
    let before = release.wait_for_host();
    assert_eq!(before.len(), 2);

    // Another config rolls the Pods, as another image does.
    let config = json!({"documentationUrl": "/manual"});
    let mut edits = 0;
    let after = std::thread::scope(|scope| {
        let update = scope.spawn(|| {
            release.apply(&cluster.host_image, &config);
            release.wait_for_host()
        });
        while !update.is_finished() {
            edits += 1;
            edit(&release, edits)
                .unwrap_or_else(|error| panic!("edit {edits} was refused: {error}"));
            is_checked(&release).unwrap();
            std::thread::sleep(Duration::from_millis(100));
        }
        update.join().unwrap()
    });
    eprintln!("All {edits} edits were admitted");
    assert_replaced(&before, &after);
    assert_eq!(after.iter().map(restarts).collect::<Vec<_>>(), [0, 0]);
    wait_for_edit(&release, edits);
}

fn killed_leader(cluster: &Cluster) {
    let release = start(cluster);
    let holder = || release.home.get("Lease", release.name())["spec"]["holderIdentity"].take();
    let leader = holder();
    let name = |pod: &Value| text(&pod["metadata"]["name"]).to_owned();
    let pods = release.wait_for_host();
    let pod = pods.iter().find(|pod| text(&leader).starts_with(&name(pod))).unwrap();

    kill(&release, pod);
    release.wait("the leader has died of SIGKILL", || {
        let status = &release.home.get("Pod", &name(pod))["status"]["containerStatuses"][0];
        ensure!(status["lastState"]["terminated"]["exitCode"] == 137, "its status is {status}");
        Ok(())
    });
    // Until the Service has dropped the dead replica, a review that is sent there fails.
    release.wait("an edit is admitted", || Ok(edit(&release, 1)?));
    wait_for_edit(&release, 1);
    assert_ne!(holder(), leader);
    release.wait_for_host();
}

/// A host with one parent, whose Pod is never scheduled and so needs no image.
fn start(cluster: &Cluster) -> Release<'_> {
    let release = Release::install(cluster, "jaeger", &json!({}));
    release.apply_parent(&parent(0));
    release.wait("the webhook checks parents", || is_checked(&release));
    wait_for_edit(&release, 0);
    release
}

fn parent(edit: u32) -> Value {
    let nowhere = json!({"key": "pintle.dev/nowhere", "operator": "Exists"});
    let nodes = json!({"nodeSelectorTerms": [{"matchExpressions": [nowhere]}]});
    json!({
        "apiVersion": "jaegertracing.io/v1",
        "kind": "Jaeger",
        "metadata": {"name": "traces"},
        "spec": {
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": nodes}},
            "ingress": {"annotations": {"edit": edit.to_string()}},
        },
    })
}

fn edit(release: &Release, number: u32) -> Result<Value, ApiError> {
    release.api.try_apply(&parent(number))
}

fn wait_for_edit(release: &Release, number: u32) {
    release.wait(&format!("edit {number} reaches the child"), || {
        let child = release.api.find("Ingress", "traces-query").context("there is no Ingress")?;
        let found = &child["metadata"]["annotations"]["edit"];
        ensure!(text(found).parse() == Ok(number), "the child has edit {found}");
        Ok(())
    });
}

/// An edit would be admitted with no webhook too, so a bad one must be denied by the plugin.
fn is_checked(release: &Release) -> anyhow::Result<()> {
    let mut bad = parent(0);
    bad["spec"]["allInOne"] = json!({"options": {"log-level": [1]}});
    let error = release.api.dry_run(&bad).err().context("a bad edit was admitted")?;
    ensure!(error.message.contains("denied the request"), "a bad edit got no answer: {error}");
    Ok(())
}

/// Deleting a Pod sends SIGTERM, on which the host hands over. Only a process that shares the
/// node's PID namespace can send it SIGKILL, and it needs no more rights than the host's own user.
fn kill(release: &Release, pod: &Value) {
    let script = r#"
        for environment in $(busybox grep -l "POD_NAME=$1" /proc/[0-9]*/environ); do
          busybox kill -KILL "$(echo "$environment" | busybox cut -d/ -f3)"
        done"#;
    let labels = json!({"metadata": {"labels": {ENFORCE: "privileged"}}});
    release.api.patch("Namespace", release.api.namespace(), &labels);
    let command = json!(["busybox", "sh", "-c", script, "kill", pod["metadata"]["name"]]);
    let killer = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "kill"},
        "spec": {
            "nodeName": pod["spec"]["nodeName"],
            "hostPID": true,
            "restartPolicy": "Never",
            "securityContext": pod["spec"]["securityContext"],
            "containers": [{"name": "kill", "image": BUSYBOX, "command": command}],
        },
    });
    release.wait("a Pod may kill the leader", || Ok(release.api.try_apply(&killer)?));
}
