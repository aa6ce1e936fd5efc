//! What was built for version 1.0.0 of the contract keeps working.

use pintle_tests::*;

/// If this fails, mend the host. The files stand for those that users have, and cannot change.
#[test]
fn a_component_plugin_file_and_case_of_version_1_still_pass() {
    let folder = repo().join("tests/frozen");
    output(
        std::process::Command::new("sha256sum")
            .args(["--check", "SHA256SUMS"])
            .current_dir(&folder),
    );
    output(pintle().args(["test", "relic.wasm", "case.yaml"]).current_dir(&folder));
}
