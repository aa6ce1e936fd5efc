//! Tests and lints. Each runs all of its steps, and then names those that failed.

use crate::build::{self, Plugin, staged};
use crate::deploy;
use crate::setup::{self, Toolchain, WASM};
use crate::shell::{command, read, root, run};
use anyhow::ensure;
use std::path::Path;

pub fn test() -> anyhow::Result<()> {
    setup::everything()?;
    let toolchain = Toolchain::for_wasm()?;
    let plugins = Plugin::all()?;
    build::stage(&toolchain, &plugins)?;

    let cargo_test = |flags: &[String]| {
        let mut cargo = toolchain.cargo();
        run(cargo.args(["test", "--no-fail-fast"]).args(flags).env("PINTLE_DIST", staged()))
    };
    // Apart from the host, whose dependencies would otherwise be built again with other features.
    let mut steps = vec![cargo_test(&[]), cargo_test(&guest_packages(&plugins))];
    for plugin in &plugins {
        // An example in another language passes the cases of the one in Rust.
        let cases =
            plugin.folder.with_file_name(plugin.name.trim_end_matches("-python")).join("cases");
        if cases.exists() {
            steps.extend([&[][..], &["--faults"]].map(|flags| {
                let mut pintle = command(staged().join("pintle"));
                pintle.env("PINTLE_CACHE_DIR", root().join("target/compile-cache"));
                run(pintle.arg("test").arg(plugin.component(&staged())).arg(&cases).args(flags))
            }));
        }
    }
    steps.push(deploy::check());
    // These include the same cases with `--cluster`.
    steps.push(cargo_test(&["--test=e2e".to_owned()]));
    report(steps)
}

pub fn lint() -> anyhow::Result<()> {
    let own = Toolchain::OWN;
    let plugins = Plugin::all()?;
    let guests = guest_packages(&plugins);
    let guests: Vec<&str> = guests.iter().map(String::as_str).collect();
    let clippy = |toolchain: &Toolchain, flags: &[&[&str]]| {
        let mut cargo = toolchain.cargo();
        run(cargo.args(["clippy", "--locked"]).args(flags.concat()).args(["--", "--deny=warnings"]))
    };
    let mut steps = vec![
        run(own.cargo().args(["fmt", "--all", "--check"])),
        // `--all-targets` leaves out a test that plain `cargo test` does not run.
        clippy(&own, &[&["--all-targets"]]),
        clippy(&own, &[&["--test=e2e"]]),
        clippy(&own, &[&["--package=xtask", "--package=xtask-fetch"]]),
        clippy(&own, &[&guests, &["--all-targets"]]),
        clippy(&Toolchain::for_wasm()?, &[&guests, &["--target", WASM]]),
    ];
    steps.extend(plugins.iter().filter(|it| it.is_python()).map(|it| python(&it.folder)));
    for module in read(command("git").args(["ls-files", "*go.mod"]))?.lines() {
        steps.push(go(root().join(module).with_file_name("").as_path()));
    }
    report(steps)
}

fn python(folder: &Path) -> anyhow::Result<()> {
    setup::componentize_py()?;
    let linters = setup::python("linters", &[])?;
    if !folder.join("bindings").exists() {
        let mut bindings = command("componentize-py");
        bindings.args(["--wit-path", "wit", "--world", "admitting-operator", "bindings"]);
        run(bindings.arg(folder.join("bindings")))?;
    }
    run(command(linters.join("ruff")).current_dir(folder).args(["format", "--check"]))?;
    run(command(linters.join("ruff")).current_dir(folder).arg("check"))?;
    run(command(linters.join("mypy")).current_dir(folder))
}

fn go(folder: &Path) -> anyhow::Result<()> {
    let unformatted = read(command("gofmt").arg("-l").arg(folder))?;
    ensure!(unformatted.is_empty(), "run `gofmt -w` on {}", unformatted.trim_end());
    run(command("go").current_dir(folder).args(["vet", "./..."]))
}

/// Cargo's flags that select the SDK and the plugins.
fn guest_packages(plugins: &[Plugin]) -> Vec<String> {
    let crates = plugins.iter().filter(|it| it.is_rust()).map(|it| format!("plugin-{}", it.name));
    crates.chain(["sdk".to_owned()]).map(|name| format!("--package=pintle-{name}")).collect()
}

fn report(steps: Vec<anyhow::Result<()>>) -> anyhow::Result<()> {
    let failures = steps.iter().filter_map(|step| step.as_ref().err());
    let failures: Vec<String> = failures.map(|error| format!("\n  {error:#}")).collect();
    ensure!(
        failures.is_empty(),
        "{} of {} steps failed:{}",
        failures.len(),
        steps.len(),
        failures.concat()
    );
    eprintln!("All {} steps passed.", steps.len());
    Ok(())
}
