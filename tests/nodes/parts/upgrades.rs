//! `helm upgrade` and `helm rollback` over ten running Jaegers, followed as a pipeline would.

use super::{Part, jaeger};
use crate::cluster::{Cluster, restarts};
use crate::image::{self, Image, Source};
use crate::release::{Release, rolled_out};
use anyhow::ensure;
use pintle_model::share::percentile;
use pintle_tests::*;
use std::collections::BTreeMap;

const FLEET: usize = 10;
/// Its plugin gives every Pod an annotation of another name.
const GOOD_HOST: &str = "localhost/pintle:good";
/// Its plugin gives Jaeger a flag that Jaeger does not have.
const BROKEN_HOST: &str = "localhost/pintle:broken";
const ANNOTATIONS: [&str; 2] = ["linkerd.io/inject", "linkerd.io/marker"];

pub const PART: Part = Part {
    name: "upgrades",
    plugin: "jaeger",
    programs: jaeger::PART.programs,
    images: |_| {
        let flags = ["sampling.strategies-file", "sampling.strategies-path"];
        let edited = |name, words| Image { name, source: Source::EditedHost("jaeger", words) };
        Ok(vec![jaeger::image(), edited(GOOD_HOST, ANNOTATIONS), edited(BROKEN_HOST, flags)])
    },
    checks: &[("helm", helm)],
};

fn helm(cluster: &Cluster) {
    let release = Release::install(cluster, "jaeger", &json!({}));
    for number in 0..FLEET {
        let metadata = json!({"name": format!("traces-{number}")});
        let parent = json!({"apiVersion": "jaegertracing.io/v1", "kind": "Jaeger", "metadata": metadata, "spec": {}});
        release.apply_parent(&parent);
    }
    settle(&release, ANNOTATIONS[0]);

    eprintln!("Upgrading to a good image");
    release.apply_spec(GOOD_HOST, json!({}));
    follow(&release, 0);
    assert!(steps(&release) > 1, "it did not go out in steps");
    settle(&release, ANNOTATIONS[1]);
    roll_back(&release);

    let rollout = json!({"deadlineSeconds": 20});
    let absent = json!({"images": {"allInOne": "localhost/absent:1"}});
    for (what, image, spec) in [
        ("an image with a broken plugin", BROKEN_HOST, json!({"rollout": rollout})),
        ("a broken image of Jaeger", image::HOST, json!({"rollout": rollout, "config": absent})),
    ] {
        eprintln!("Upgrading to {what}");
        let before = settle(&release, ANNOTATIONS[0]);
        release.apply_spec(image, spec);
        let said = follow(&release, 1);
        assert!(
            said.contains("was rolled back") && said.contains("did not become healthy"),
            "{said}"
        );
        assert_eq!(steps(&release), 1, "it went beyond its first step");
        settle(&release, ANNOTATIONS[0]);
        let first = first_step(&release);
        roll_back(&release);
        let after = settle(&release, ANNOTATIONS[0]);
        let restarted: Vec<_> =
            before.keys().filter(|name| before[*name] != after[*name]).cloned().collect();
        eprintln!("{} of {FLEET} Jaegers restarted", restarted.len());
        assert!(
            restarted == first && first.len() < FLEET,
            "{restarted:?} restarted, and not just {first:?}"
        );
    }
}

fn roll_back(release: &Release) {
    eprintln!("Rolling the release back");
    output(release.cluster.helm(release.name()).args(["rollback", release.name()]));
    follow(release, 0);
    release.wait_for_host();
}

/// Runs `pintle rollout status`, and returns its output once it has exited with `code`.
fn follow(release: &Release, code: i32) -> String {
    let mut status = release.cluster.pintle(&["rollout", "status", "jaeger", "--timeout=10m"]);
    let ran = status.args(["--host-namespace", release.name()]).output().unwrap();
    let said = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
    eprint!("{said}");
    assert_eq!(ran.status.code(), Some(code));
    said
}

/// Waits until every Jaeger is ready and has this annotation. Returns each one's Pod and restarts.
fn settle(release: &Release, annotation: &str) -> BTreeMap<String, (Value, u64)> {
    let pods = release.wait("all Jaegers are ready", || {
        let pods = rolled_out(&release.api)?;
        let annotated =
            pods.iter().filter(|pod| pod["metadata"]["annotations"][annotation].is_string());
        ensure!(annotated.count() == FLEET, "some Pod lacks {annotation}");
        let healthy = release.api.get("Plugin", "jaeger")["status"]["healthy"].take();
        ensure!(healthy == format!("{FLEET}/{FLEET}"), "{healthy} are healthy");
        Ok(pods)
    });
    let name =
        |pod: &Value| text(&pod["metadata"]["labels"]["app.kubernetes.io/instance"]).to_owned();
    pods.iter().map(|pod| (name(pod), (pod["metadata"]["uid"].clone(), restarts(pod)))).collect()
}

/// How many steps the latest revision has had.
fn steps(release: &Release) -> usize {
    let status = release.api.get("Plugin", "jaeger")["status"].take();
    let moves: Vec<_> =
        items(&status["history"]).filter(|it| it["phase"] == "RollingOut").collect();
    let revision = |it: &Value| text(&it["message"]).split(' ').nth(1).map(String::from);
    moves.iter().rev().take_while(|it| revision(it) == revision(moves[moves.len() - 1])).count()
}

/// The Jaegers below 10%, or with none there the lowest.
fn first_step(release: &Release) -> Vec<String> {
    let place = |it: &Value| {
        (text(&it["metadata"]["name"]).to_owned(), percentile(text(&it["metadata"]["uid"])))
    };
    let places: BTreeMap<_, _> = release.api.list("Jaeger").iter().map(place).collect();
    let last = places.values().copied().min().unwrap().max(9);
    places.into_iter().filter(|(_, place)| *place <= last).map(|(name, _)| name).collect()
}
