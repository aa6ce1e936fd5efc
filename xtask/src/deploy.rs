//! The files in `deploy/` that follow from others: from each plugin the chart's rules and its copy
//! of the Plugin file, and from the chart the plain manifests.

use crate::build::{self, Plugin, staged};
use crate::setup::{self, Toolchain};
use crate::shell::{command, fresh, read, root};
use anyhow::{Context, ensure};
use std::fs;

const HEADER: &str = "# Written by `cargo xtask manifests`; do not edit.\n";

pub fn regenerate() -> anyhow::Result<()> {
    setup::programs(&["helm"])?;
    build::stage(&Toolchain::for_wasm()?, &Plugin::bundle()?)?;
    for folder in ["deploy/chart/rules", "deploy/chart/plugins"] {
        fresh(&root().join(folder))?;
    }
    generate(|file, text| {
        fs::write(root().join(file), text).with_context(|| format!("writing {file}"))
    })
}

/// Needs the bundle to be staged.
pub fn check() -> anyhow::Result<()> {
    generate(|file, text| {
        let is_current = fs::read_to_string(root().join(file)).is_ok_and(|found| found == text);
        ensure!(is_current, "{file} is out of date; run `cargo xtask manifests`");
        Ok(())
    })
}

fn generate(emit: impl Fn(&str, String) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let mut helm = command("helm");
    helm.args(["template", "pintle", "deploy/chart", "--namespace=pintle-system"]);
    helm.args(["--kube-version=1.34.0", "--set=helmLabels=false"]);
    for plugin in Plugin::bundle()? {
        let name = &plugin.name;
        let mut rbac = build::pintle();
        let rules = read(rbac.args(["rbac", "--rules"]).arg(plugin.component(&staged())))?;
        let file = fs::read_to_string(plugin.file())?;
        emit(&format!("deploy/chart/rules/{name}.yaml"), format!("{HEADER}{rules}"))?;
        emit(&format!("deploy/chart/plugins/{name}.yaml"), format!("{HEADER}{file}"))?;
        helm.arg(format!("--set=plugins.{name}.enabled=true"));
    }
    // Versions of Helm differ in the blank lines between documents.
    let manifests = read(&mut helm)?;
    let lines = manifests.lines().filter(|line| !line.trim().is_empty());
    emit("deploy/pintle.yaml", lines.fold(HEADER.to_owned(), |text, line| text + line + "\n"))
}
