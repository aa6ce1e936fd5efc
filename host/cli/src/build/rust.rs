//! A plugin in Rust: cargo makes a core module that holds its WIT.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, bail, ensure};
use pintle_model::json;
use pintle_sandbox::MAX_COMPONENT_BYTES;
use serde_json::Value;

use super::{output, read};

const TARGET: &str = "wasm32-unknown-unknown";

/// The plugin's name, and its component.
pub fn build(folder: &Path, package: Option<&str>) -> anyhow::Result<(String, Vec<u8>)> {
    let cargo = |arguments: &[&str]| {
        let program = std::env::var_os("CARGO").unwrap_or_else(|| OsString::from("cargo"));
        let mut cargo = Command::new(program);
        cargo.current_dir(folder).args(arguments);
        output(cargo, "install Rust, with rustup")
    };
    let metadata = cargo(&["metadata", "--no-deps", "--format-version=1"])?;
    let name = choose(&serde_json::from_str(&metadata)?, folder, package)?;
    let messages = cargo(&[
        "build",
        "--lib",
        &format!("--package={name}"),
        &format!("--target={TARGET}"),
        "--profile=plugin",
        // For a crate that does not define that profile.
        "--config=profile.plugin.inherits='release'",
        "--message-format=json-render-diagnostics",
    ]);
    let messages = messages.map_err(|error| match lacks_target(folder) {
        true => {
            anyhow::anyhow!("Rust lacks the target for plugins; run `rustup target add {TARGET}`")
        }
        false => error,
    })?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let module = |message: Value| {
        json::strings(&message["filenames"]).find(|it| it.ends_with(".wasm")).map(String::from)
    };
    // A crate comes after all that it depends on.
    let path = messages.rev().find_map(module).context("cargo made no .wasm file")?;
    Ok((name.strip_prefix("pintle-plugin-").unwrap_or(&name).into(), wrap(path.as_ref())?))
}

/// Makes a component of a core module.
pub fn wrap(path: &Path) -> anyhow::Result<Vec<u8>> {
    let name = path.display();
    let module = read(path, MAX_COMPONENT_BYTES)?;
    ensure!(module.starts_with(b"\0asm\x01\0\0\0"), "{name} is not a core Wasm module");
    let export = b"pintle:operator/reconciler@";
    let exports = module.windows(export.len()).any(|bytes| bytes == export);
    ensure!(exports, "{name} exports no plugin; add `pintle_sdk::export!(plugin);` to lib.rs");
    wit_component::ComponentEncoder::default()
        .module(&module)
        .and_then(|encoder| encoder.validate(true).encode())
        .with_context(|| {
            format!("{name} makes no component; does a dependency need JavaScript or WASI?")
        })
}

/// The name of the crate to build.
fn choose(metadata: &Value, folder: &Path, wanted: Option<&str>) -> anyhow::Result<String> {
    let manifest = folder.join("Cargo.toml").canonicalize()?;
    let is_plugin = |package: &&Value| {
        let mut types =
            json::items(&package["targets"]).flat_map(|it| json::strings(&it["crate_types"]));
        types.any(|it| it == "cdylib")
    };
    let packages = json::items(&metadata["packages"]);
    let found = packages.clone().find(|package| match wanted {
        Some(name) => package["name"] == name,
        None => Path::new(json::text(&package["manifest_path"]))
            .canonicalize()
            .is_ok_and(|it| it == manifest),
    });
    let Some(package) = found else {
        let names: Vec<_> = packages.filter(is_plugin).map(|it| json::text(&it["name"])).collect();
        ensure!(
            !names.is_empty(),
            "no crate in {} has crate-type = [\"cdylib\"]",
            manifest.display()
        );
        bail!("give --package one of the crates in {}: {}", manifest.display(), names.join(", "));
    };
    let (name, manifest) = (json::text(&package["name"]), json::text(&package["manifest_path"]));
    ensure!(
        is_plugin(&package),
        "{manifest}: a plugin needs crate-type = [\"cdylib\"] under [lib]"
    );
    Ok(name.into())
}

fn lacks_target(folder: &Path) -> bool {
    let mut rustc = Command::new("rustc");
    rustc.current_dir(folder).args(["--print", "target-libdir", "--target", TARGET]);
    output(rustc, "").is_ok_and(|libraries| !Path::new(libraries.trim_end()).is_dir())
}
