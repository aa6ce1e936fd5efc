//! `pintle build`: compiles a plugin's folder to a component.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, bail, ensure};
use pintle_cluster::bounded;
use pintle_model::json;
use pintle_sandbox::MAX_COMPONENT_BYTES;
use serde_json::Value;

use crate::common::Exit;
use crate::new::{self, template};

const TARGET: &str = "wasm32-unknown-unknown";
/// The largest `app.py` or `pyproject.toml`.
const MAX_SOURCE_BYTES: usize = 32 << 20;

/// Compile a plugin in Rust or Python to a component
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle build
  pintle build plugins/loki --out dist/plugins/
  pintle build --package pintle-plugin-loki --out loki.wasm")]
pub struct Args {
    /// The folder with Cargo.toml or app.py; or a core .wasm module that is built already
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// The crate to build, if the folder is a workspace
    #[arg(long, short, value_name = "CRATE")]
    package: Option<String>,
    /// A .wasm file, or a folder for NAME.wasm [default: FOLDER]
    #[arg(long, short, value_name = "PATH")]
    out: Option<PathBuf>,
}

pub fn run(Args { folder, package, out }: Args) -> Exit {
    ensure!(exists(&folder)?, "{} does not exist", folder.display());
    let (name, component) = if !folder.is_dir() {
        ensure!(out.is_some() && package.is_none(), "a module needs --out, and takes no --package");
        let stem = folder.file_stem().unwrap_or_default().to_string_lossy();
        (stem.trim_start_matches("pintle_plugin_").replace('_', "-"), wrap(&folder)?)
    } else if exists(&folder.join("Cargo.toml"))? {
        rust(&folder, package.as_deref())?
    } else if exists(&folder.join("app.py"))? {
        ensure!(
            package.is_none(),
            "--package names a crate, and {} has no Cargo.toml",
            folder.display()
        );
        python(&folder)?
    } else {
        bail!(
            "{} has neither Cargo.toml nor app.py; `pintle new` starts a plugin",
            folder.display()
        );
    };
    let file = match out {
        Some(file) if file.extension().is_some_and(|it| it == "wasm") && !file.is_dir() => file,
        other => other.unwrap_or(folder).join(format!("{name}.wasm")),
    };
    replace(&file, &component).with_context(|| format!("cannot write {}", file.display()))?;
    eprintln!("Built {} ({} KiB)", file.display(), component.len().div_ceil(1024));
    Ok(ExitCode::SUCCESS)
}

fn exists(path: &Path) -> anyhow::Result<bool> {
    path.try_exists().with_context(|| format!("cannot read {}", path.display()))
}

fn read(path: &Path, max_bytes: usize) -> anyhow::Result<Vec<u8>> {
    bounded::read(path, max_bytes).with_context(|| format!("cannot read {}", path.display()))
}

/// In one step, as a host may be watching the file.
fn replace(file: &Path, content: &[u8]) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = file.with_extension(format!("{}.tmp", std::process::id()));
    let moved = fs::write(&draft, content).and_then(|()| fs::rename(&draft, file));
    moved.inspect_err(|_| _ = fs::remove_file(&draft))
}

fn rust(folder: &Path, package: Option<&str>) -> anyhow::Result<(String, Vec<u8>)> {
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
fn wrap(path: &Path) -> anyhow::Result<Vec<u8>> {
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

fn python(folder: &Path) -> anyhow::Result<(String, Vec<u8>)> {
    let source = |name: &str| {
        let bytes = read(&folder.join(name), MAX_SOURCE_BYTES)?;
        anyhow::Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    let has_project = exists(&folder.join("pyproject.toml"))?;
    let project = if has_project { source("pyproject.toml")? } else { String::new() };
    let admits = source("app.py")?.lines().any(|line| line.starts_with("class Admission"));
    let scratch = tempfile::tempdir()?;
    let (wit, file) = (scratch.path().join("wit"), scratch.path().join("component.wasm"));
    template::under("wit/").try_for_each(|(name, text)| new::write(&wit.join(name), text))?;
    let componentize = |world: &str, arguments: &[&std::ffi::OsStr]| {
        let mut command = Command::new("componentize-py");
        command
            .current_dir(folder)
            .arg("--wit-path")
            .arg(&wit)
            .args(["--world", world])
            .args(arguments);
        output(command, "run `pip install componentize-py`")
    };
    if !exists(&folder.join("bindings"))? {
        componentize("admitting-operator", &["bindings".as_ref(), "bindings".as_ref()])?;
    }
    let world = if admits { "admitting-operator" } else { "operator" };
    let arguments = ["componentize", "app", "--stub-wasi", "--output"].map(AsRef::as_ref);
    componentize(world, &[&arguments[..], &[file.as_os_str()]].concat())?;

    let mut section = project.lines().skip_while(|line| line.trim() != "[project]");
    let name = section.find_map(|line| line.strip_prefix("name")?.split(['"', '\'']).nth(1));
    Ok((name.unwrap_or("app").into(), read(&file, MAX_COMPONENT_BYTES)?))
}

/// The user sees the program's own errors. `fix` is for when it is missing.
fn output(mut command: Command, fix: &str) -> anyhow::Result<String> {
    let program =
        Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {program}; {fix}"))?;
    ensure!(output.status.success(), "{program} failed");
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
