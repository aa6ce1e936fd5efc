//! What passes and what fails must be the same in memory and on a real API server.

use std::path::PathBuf;
use std::process::Command;

use pintle_tests::*;

use super::{assert_holds, documents, run};

#[test]
fn every_action_and_expectation_works_and_survives_faults() {
    output(test(pintle(), "sound").arg("--faults"));
}

#[test]
fn the_free_checks_catch_faulty_plugins() {
    assert_all_fail(pintle(), "faulty", &[]);
}

#[test]
fn an_expectation_that_does_not_hold_says_why() {
    assert_all_fail(pintle(), "mistaken", &[]);
}

#[test]
fn only_faults_catch_fragile_plugins_and_do_so_repeatably() {
    output(&mut test(pintle(), "fragile"));
    let failures = || {
        let report = assert_all_fail(pintle(), "fragile", &["--faults"]);
        report.rsplit_once("0 passed").unwrap().0.to_owned()
    };
    assert_eq!(failures(), failures());
}

#[test]
fn the_crate_runs_cases_for_cargo_test() {
    pintle_harness::assert_cases(plugin("website"), repo().join("plugins/examples/website/cases"));
    let wrong = std::panic::catch_unwind(|| {
        pintle_harness::assert_cases(plugin("website"), cases("sound"))
    });
    assert_holds(wrong.unwrap_err().downcast_ref::<String>().unwrap(), &["sound/timers: step 1"]);
}

#[test]
fn a_real_server_agrees_and_keeps_what_it_had() {
    let cluster = ControlPlane::start();
    let api = cluster.api();
    // The plugin's guest controller would serve this, were it shown.
    let bystander = api.apply(&json!({
        "apiVersion": "v1", "kind": "ServiceAccount",
        "metadata": {"name": "theirs", "labels": {"test.example/guest": ""}, "annotations": {"test.example/steps": r#"[{"panic": "seen"}]"#}},
    }));
    output(test(cluster.command("pintle"), "sound").arg("--cluster"));
    assert_all_fail(cluster.command("pintle"), "faulty", &["--cluster"]);
    assert_eq!(api.get("ServiceAccount", "theirs"), bystander);
    assert_eq!(api.list("Secret"), [json!(null); 0]);
    eventually("the CRDs go", || api.list("CustomResourceDefinition").is_empty());

    let theirs =
        api.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "minted"}}));
    let clash =
        run(test(cluster.command("pintle"), "sound").args(["--cluster", "--filter=children"]));
    assert_holds(&clash.stdout, &["the cluster already has Secret/default/minted"]);
    assert_eq!(api.get("Secret", "minted"), theirs);
}

#[test]
fn a_value_that_the_server_respells_is_the_same_and_no_other_is() {
    let cluster = ControlPlane::start();
    output(test(cluster.command("pintle"), "respelled").arg("--cluster"));
    assert_all_fail(cluster.command("pintle"), "different", &["--cluster"]);
}

/// `cargo xtask test` runs the same cases in memory.
#[test]
fn our_plugins_cases_pass_on_a_real_server() {
    let cluster = ControlPlane::start();
    let products =
        std::fs::read_dir(repo().join("plugins")).unwrap().map(|entry| entry.unwrap().path());
    let folders =
        products.filter(|path| !["sdk", "sdk-go", "examples"].iter().any(|it| path.ends_with(it)));
    let failures = folders.chain([repo().join("plugins/examples/website")]).filter_map(|folder| {
        let component = plugin(folder.file_name().unwrap().to_str().unwrap());
        let ended = run(cluster
            .command("pintle")
            .arg("test")
            .arg(component)
            .arg(folder.join("cases"))
            .arg("--cluster"));
        (!ended.ok).then(|| format!("{}:\n{}{}", folder.display(), ended.stdout, ended.stderr))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}

/// Each case of the file must fail with the text in its `about`. Returns the report.
#[track_caller]
fn assert_all_fail(pintle: Command, file: &str, flags: &[&str]) -> String {
    let ended = run(test(pintle, file).args(flags));
    assert!(!ended.ok, "{ended:?}");
    for case in documents(&std::fs::read_to_string(cases(file)).unwrap()) {
        let title = format!("{file}/{}\n", text(&case["name"]));
        let failure = ended.stdout.split("FAIL  ").find(|failure| failure.starts_with(&title));
        assert_holds(
            failure.unwrap_or_else(|| panic!("{title} did not fail: {ended:#?}")),
            &[text(&case["about"])],
        );
    }
    ended.stdout
}

fn test(mut pintle: Command, file: &str) -> Command {
    pintle.arg("test").arg(plugin("puppet")).arg(cases(file));
    pintle
}

fn cases(file: &str) -> PathBuf {
    repo().join(format!("tests/e2e/harness/cases/{file}.yaml"))
}
