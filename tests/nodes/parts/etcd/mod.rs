//! The etcd example through its whole life, with a client that writes throughout, and a host that
//! is killed in the middle of each change.

mod client;

use super::Part;
use crate::cluster::Cluster;
use crate::image::{Image, Source};
use crate::node::{SMALL_CLASS, WRITABLE_CLASS};
use crate::release::{Release, assert_replaced};
use anyhow::{Context, ensure};
use client::{Writer, call};
use pintle_tests::*;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const OLDER: &str = "localhost/etcd:3.4.9";
const NEWER: &str = "localhost/etcd:3.4.16";

pub const PART: Part = Part {
    name: "etcd",
    plugin: "etcd",
    programs: &["etcd-releases"],
    images: |_| {
        let image = |name, release| Image {
            name,
            source: Source::Programs(programs(release), &["etcd", "etcdctl"]),
        };
        Ok(vec![image(OLDER, "older-etcd"), image(NEWER, "etcd")])
    },
    checks: &[("lifecycle", lifecycle)],
};

fn programs(release: &str) -> PathBuf {
    repo().join("target/tools").join(release).join("bin")
}

fn lifecycle(cluster: &Cluster) {
    let release = Release::install(cluster, "etcd", &json!({}));
    bootstrap(&release);
    let writer = Writer::start(&release.api);
    scale(&release, 5);
    scale(&release, 3);
    replace_lost_member(&release);
    upgrade(&release);
    grow(&release);
    explain(&release);
    let revision = writer.stop_and_check();
    delete(&release, revision);
}

/// The cluster is made at the old version, so the host's webhook must convert it.
fn bootstrap(release: &Release) {
    release.api.apply(&json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": SMALL_CLASS},
        "provisioner": "kubernetes.io/no-provisioner", "allowVolumeExpansion": true,
    }));
    let spec =
        json!({"members": 3, "image": OLDER, "volumeSize": "1Gi", "storageClass": SMALL_CLASS});
    release.apply_parent(&json!({
        "apiVersion": "etcd.example.com/v1alpha1", "kind": "EtcdCluster", "metadata": {"name": "db"}, "spec": spec,
    }));
    settle(release, 3);
}

fn scale(release: &Release, replicas: usize) {
    let before = members(release).unwrap().len();
    edit(release, json!({"replicas": replicas}));
    let mut is_killed = false;
    release.wait_through_crashes(&format!("etcd has {replicas} voters"), || {
        let members = members(release)?;
        let learners = members.iter().filter(|it| it["isLearner"] == true).count();
        assert!(learners <= 1, "members join one at a time: {members:?}");
        if members.len() != before && !std::mem::replace(&mut is_killed, true) {
            kill_host(release);
        }
        ensure!(members.len() == replicas && learners == 0, "it has {members:?}");
        Ok(())
    });
    settle(release, replicas);
}

fn replace_lost_member(release: &Release) {
    let (api, before) = (&release.api, members(release).unwrap());
    let leader = status(release)["leader"].take();
    let name = ["db-0", "db-1"].into_iter().find(|it| leader != *it).unwrap();
    let lost = before.iter().find(|it| it["name"] == name).unwrap()["ID"].clone();
    eprintln!("Wiping the volume of {name}");
    fs::remove_dir_all(volume(api, &format!("data-{name}")).join(name)).unwrap();
    api.delete("Pod", name);
    release.wait_through_crashes("the member is removed", || {
        ensure!(members(release)?.iter().all(|it| it["ID"] != lost), "it is still a member");
        Ok(())
    });
    kill_host(release);
    settle(release, 3);
    let after = members(release).unwrap();
    assert_eq!(after.iter().filter(|it| before.iter().any(|old| old["ID"] == it["ID"])).count(), 2);
}

fn upgrade(release: &Release) {
    let (api, leader) = (&release.api, status(release)["leader"].take());
    let before = api.list("Pod");
    edit(release, json!({"image": NEWER}));
    let mut order = Vec::new();
    release.wait_through_crashes("every Pod is of the new image", || {
        let pods = api.list("Pod");
        let is_up = |pod: &&Value| {
            pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["phase"] == "Running"
        };
        assert!(pods.iter().filter(is_up).count() >= 2, "two members are down at once");
        for pod in pods.iter().filter(|pod| pod["spec"]["containers"][0]["image"] == NEWER) {
            if !order.contains(&pod["metadata"]["name"]) {
                order.push(pod["metadata"]["name"].clone());
                if order.len() == 1 {
                    kill_host(release);
                }
            }
        }
        ensure!(order.len() == 3, "only {order:?} are");
        Ok(())
    });
    assert_eq!(order[2], leader, "the leader goes last: {order:?}");
    assert_replaced(&before, &settle(release, 3));
    assert_eq!(status(release)["version"], "3.4.16");
}

/// The node has no resizer, so this plays one.
fn grow(release: &Release) {
    let api = &release.api;
    let uids =
        |pods: Vec<Value>| pods.iter().map(|it| it["metadata"]["uid"].clone()).collect::<Vec<_>>();
    let (before, size) = (uids(api.list("Pod")), json!({"storage": "2Gi"}));
    edit(release, json!({"storage": {"size": "2Gi"}}));
    for name in (0..3).map(|ordinal| format!("data-db-{ordinal}")) {
        let claim = api
            .wait("PersistentVolumeClaim", &name, |it| it["spec"]["resources"]["requests"] == size);
        api.patch(
            "PersistentVolume",
            text(&claim["spec"]["volumeName"]),
            &json!({"spec": {"capacity": size}}),
        );
        api.set_status("PersistentVolumeClaim", &name, &json!({"capacity": size}));
    }
    kill_host(release);
    assert_eq!(uids(settle(release, 3)), before, "a Pod was replaced");
    let set = api.get("StatefulSet", "db");
    assert_eq!(set["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"], size);
}

/// From outside the cluster, requests go through the API server.
fn explain(release: &Release) {
    let mut explain = release.cluster.pintle(&["explain", "--namespace", release.api.namespace()]);
    let said = output(explain.arg(plugin("etcd")).arg("etcdcluster/db"));
    assert!(
        said.contains("POST Pod/db-0/v3/maintenance/status: 200")
            && said.contains("has_leader []: 1"),
        "{said}"
    );
}

fn delete(release: &Release, revision: u64) {
    let api = &release.api;
    let spec = json!({"storageClassName": WRITABLE_CLASS, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    api.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "snapshots"}, "spec": spec}));
    edit(release, json!({"backupClaim": "snapshots"}));
    api.delete("EtcdCluster", "db");
    api.wait("Job", "db-backup", |_| true);
    kill_host(release);
    release.wait("the cluster has gone", || {
        ensure!(
            api.find("EtcdCluster", "db").is_none() && api.list("Pod").is_empty(),
            "some of it is left"
        );
        Ok(())
    });
    let snapshot = fs::read_dir(volume(api, "snapshots"))
        .unwrap()
        .next()
        .expect("there is no snapshot")
        .unwrap();
    let mut etcdctl = Command::new(programs("etcd").join("etcdctl"));
    let said: Value =
        output(etcdctl.args(["snapshot", "status", "--write-out=json"]).arg(snapshot.path()))
            .parse()
            .unwrap();
    assert!(
        said["revision"].as_u64() >= Some(revision),
        "the snapshot has {said}, and lacks {revision}"
    );
}

fn edit(release: &Release, spec: Value) {
    eprintln!("Changing the spec: {spec}");
    release.wait("the change is taken", || {
        Ok(release.api.try_patch("EtcdCluster", "db", &json!({"spec": spec}))?)
    });
}

/// Both replicas die at once, with no time to finish anything or to give up the Lease.
fn kill_host(release: &Release) {
    eprintln!("Killing the host");
    for pod in release.home.list("Pod") {
        let id = text(&pod["status"]["containerStatuses"][0]["containerID"])
            .trim_start_matches("containerd://");
        crate::node::ctr(&["tasks", "kill", "--signal=SIGKILL", id]).ok();
        // A new Pod starts sooner than a container that has crashed many times.
        release.home.delete("Pod", text(&pod["metadata"]["name"]));
    }
}

/// Returns the Pods, once the plugin calls this generation ready and etcd agrees.
fn settle(release: &Release, replicas: usize) -> Vec<Value> {
    release.wait_through_crashes("the cluster is ready", || {
        let parent = release.api.find("EtcdCluster", "db").context("it has gone")?;
        let (status, members, pods) =
            (&parent["status"], members(release)?, release.api.list("Pod"));
        let is_ready = |it: &Value| {
            items(&it["status"]["conditions"])
                .any(|it| it["type"] == "Ready" && it["status"] == "True")
        };
        ensure!(
            status["observedGeneration"] == parent["metadata"]["generation"] && is_ready(&parent),
            "{status}"
        );
        ensure!(
            members.len() == replicas && members.iter().all(|it| it["isLearner"] != true),
            "{members:?}"
        );
        ensure!(pods.len() == replicas && pods.iter().all(is_ready), "some Pod is not ready");
        Ok(pods)
    })
}

fn status(release: &Release) -> Value {
    release.api.get("EtcdCluster", "db")["status"].take()
}

fn members(release: &Release) -> anyhow::Result<Vec<Value>> {
    let list = call(&release.api, "cluster/member/list", &json!({}))?;
    Ok(items(&list["members"]).cloned().collect())
}

fn volume(api: &Api, claim: &str) -> PathBuf {
    let claim = api.get("PersistentVolumeClaim", claim);
    text(&api.get("PersistentVolume", text(&claim["spec"]["volumeName"]))["spec"]["local"]["path"])
        .into()
}
