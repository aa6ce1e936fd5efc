//! `pintle build`: compiles a plugin's folder to a component.

mod go;
mod python;
mod rust;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, bail, ensure};
use pintle_cluster::bounded;

use crate::common::Exit;

/// Compile a plugin in Rust, Go or Python to a component
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle build
  pintle build plugins/loki --out dist/plugins/
  pintle build --package pintle-plugin-loki --out loki.wasm")]
pub struct Args {
    /// The folder with Cargo.toml, go.mod or app.py; or a core .wasm module that is built already
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// The crate of a Rust workspace, or the main package of a Go module, such as ./cmd
    #[arg(long, short, value_name = "PACKAGE")]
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
        (stem.trim_start_matches("pintle_plugin_").replace('_', "-"), rust::wrap(&folder)?)
    } else if exists(&folder.join("Cargo.toml"))? {
        rust::build(&folder, package.as_deref())?
    } else if exists(&folder.join("app.py"))? {
        ensure!(
            package.is_none(),
            "--package names a crate, and {} has no Cargo.toml",
            folder.display()
        );
        python::build(&folder)?
    } else if exists(&folder.join("go.mod"))? {
        go::build(&folder, package.as_deref())?
    } else {
        bail!(
            "{} has no Cargo.toml, go.mod or app.py; `pintle new` starts a plugin",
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

/// The user sees the program's own errors. `fix` is for when it is missing.
fn output(mut command: Command, fix: &str) -> anyhow::Result<String> {
    let program =
        Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {program}; {fix}"))?;
    ensure!(output.status.success(), "{program} failed");
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
