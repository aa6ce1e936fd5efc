//! The options of `pintle test`.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::Duration;

use pintle_tests::*;

use super::{assert_holds, documents, run, write};

const MINTS: &str = "
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - createOnly: {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {token: $random, user: admin}}
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {size: small}}
- config: {omit: ConfigMap}
";
const EMPTY: &str = "steps: [{expect: {children: []}}]";

#[test]
fn update_writes_whole_objects_and_later_runs_compare_with_them() {
    let folder = Scratch::new().unwrap();
    write(&folder, "mints.yaml", MINTS);
    let missing = run(&mut test(&folder));
    assert!(!missing.ok);
    assert_holds(&missing.stdout, &["there is no", "mints.expected.yaml", "--update"]);

    assert_holds(&output(test(&folder).arg("--update")), &[", updated)"]);
    let pages = documents(&std::fs::read_to_string(folder.join("mints.expected.yaml")).unwrap());
    assert_eq!(
        pages[0]["objects"]["Secret/s"]["stringData"],
        json!({"token": {"$any": true}, "user": "admin"})
    );
    assert_eq!(pages[1], json!({"step": "step 2", "objects": {"ConfigMap/c": null}}));
    output(test(&folder).arg("--seed=7"));
    assert!(!output(test(&folder).arg("--update")).contains("updated"));

    write(&folder, "mints.yaml", MINTS.replace("size: small", "size: large, extra: x"));
    let changed = run(&mut test(&folder));
    assert!(!changed.ok);
    let lines = [
        r#"ConfigMap/c data.size: expected "small", found "large""#,
        "ConfigMap/c data.extra: expected nothing",
    ];
    assert_holds(&changed.stdout, &lines);
}

#[test]
fn it_fails_when_no_case_ran() {
    let folder = Scratch::new().unwrap();
    let refused = |command: &mut Command| {
        let ended = run(command);
        assert!(!ended.ok && ended.stderr.contains("no case ran"), "{ended:?}");
    };
    refused(&mut test(&folder));
    write(&folder, "quiet.yaml", EMPTY);
    write(&folder, "broken.yaml", "steps: [");
    refused(test(&folder).arg("--filter=loud"));
    assert_holds(&output(test(&folder).arg("--filter=q*t")), &["1 passed, 0 failed"]);
}

#[test]
fn a_case_that_would_never_end_or_fit_is_refused() {
    let folder = Scratch::new().unwrap();
    write(&folder, "big.yaml", "config: {a: &a {$repeat: [20000000, x]}, b: *a}");
    write(&folder, "loop.yaml", "include: [loop.yaml]");
    write(&folder, "off.yaml", "steps: [{name: off}]");
    let errors = [
        "big.yaml:1: config.b: $file and $repeat make more",
        "includes nest more than 8",
        "put it in quotes",
    ];
    assert_holds(&run(&mut test(&folder)).stdout, &errors);
}

#[test]
fn the_junit_report_has_every_case_and_escapes_its_text() {
    let folder = Scratch::new().unwrap();
    write(&folder, "quiet.yaml", EMPTY);
    write(&folder, "a&b.yaml", "steps: [{name: \"<\\e>\", expect: {outcome: paused}}]");
    let report = folder.join("reports/junit.xml");
    assert!(!run(test(&folder).arg("--junit").arg(&report)).ok);
    let parts = [
        r#"tests="2" failures="1""#,
        r#"name="a&amp;b""#,
        r#"<failure message="step 1 (&lt;\u{1b}&gt;)"#,
        r#"name="quiet""#,
    ];
    assert_holds(&std::fs::read_to_string(report).unwrap(), &parts);
}

#[test]
fn a_step_swaps_in_another_plugin() {
    let folder = Scratch::new().unwrap();
    let site = json!({"apiVersion": "example.com/v1", "kind": "Website", "metadata": {"name": "blog"}, "spec": {}});
    let step =
        json!({"plugin": plugin("website"), "apply": [site], "expect": {"children": ["*/blog"]}});
    write(&folder, "swap.json", json!({"steps": [step]}).to_string());
    assert_holds(&run(test(&folder).arg("--verbose")).stderr, &["create Deployment default/blog"]);
    output(&mut test(&folder));
}

#[test]
fn watch_runs_again_after_an_edit() {
    let (folder, logs) = (Scratch::new().unwrap(), Scratch::new().unwrap());
    write(&folder, "one.yaml", "steps: [");
    let watcher = Process::spawn(test(&folder).arg("--watch"), &logs.join("log")).unwrap();
    eventually("the first run", || watcher.log().contains("0 passed, 1 failed"));
    write(&folder, "one.yaml", EMPTY);
    eventually("a run with the fix", || watcher.log().contains("1 passed, 0 failed"));
    write(&folder, "two.yaml", EMPTY);
    eventually("a run with the new case", || watcher.log().contains("2 passed, 0 failed"));
}

#[test]
fn watch_waits_for_a_new_file_to_be_closed() {
    let (folder, logs) = (Scratch::new().unwrap(), Scratch::new().unwrap());
    write(&folder, "one.yaml", EMPTY);
    let watcher = Process::spawn(test(&folder).arg("--watch"), &logs.join("log")).unwrap();
    eventually("the first run", || watcher.log().contains("Waiting for a change"));
    let (mut file, (start, end)) =
        (File::create(folder.join("two.yaml")).unwrap(), EMPTY.split_at(10));
    file.write_all(start.as_bytes()).unwrap();
    consistently("no run", Duration::from_secs(1), || !watcher.log().contains("FAIL"));
    file.write_all(end.as_bytes()).unwrap();
    drop(file);
    eventually("a run with the new case", || watcher.log().contains("2 passed, 0 failed"));
}

#[test]
fn what_cannot_be_read_is_not_taken_for_absent() {
    let (folder, bundle) = (Scratch::new().unwrap(), Scratch::new().unwrap());
    write(&folder, "quiet.yaml", EMPTY);
    symlink(plugin("puppet"), bundle.join("puppet.wasm")).unwrap();
    for target in ["puppet.yaml", "nowhere"] {
        symlink(target, bundle.join("puppet.yaml")).unwrap();
        let ended = run(pintle().arg("test").arg(bundle.join("puppet.wasm")).arg(&*folder));
        assert_holds(&ended.stderr, &["cannot read", "puppet.yaml"]);
        std::fs::remove_file(bundle.join("puppet.yaml")).unwrap();
    }
    symlink("nowhere", bundle.join("lost.wasm")).unwrap();
    assert_holds(&run(pintle().arg("crds").arg(&*bundle)).stderr, &["cannot load", "lost.wasm"]);
    symlink("nowhere", folder.join("more")).unwrap();
    assert_holds(&run(&mut test(&folder)).stderr, &["cannot read", "more"]);
}

fn test(folder: &Scratch) -> Command {
    let mut command = pintle();
    command.arg("test").arg(plugin("puppet")).arg(&**folder);
    command
}
