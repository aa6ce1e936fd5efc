//! Running commands and handling files, with errors that name them.

use anyhow::{Context, ensure};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// A command that runs at the root of the checkout, with the fetched programs on its `PATH`.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root()).env("PATH", join(search_path()));
    // Build scripts watch what cargo set for xtask itself, and would run again at every change.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// Shows and runs `command`, which must succeed.
pub fn run(command: &mut Command) -> anyhow::Result<()> {
    let line = show(command);
    eprintln!("$ {line}");
    let status = command.status().with_context(|| format!("starting `{line}`"))?;
    ensure!(status.success(), "`{line}` failed with {status}");
    Ok(())
}

/// The standard output of `command`, which must succeed.
pub fn read(command: &mut Command) -> anyhow::Result<String> {
    let line = show(command);
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("starting `{line}`"))?;
    ensure!(output.status.success(), "`{line}` failed with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

fn show(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args()).map(Path::new);
    let short = |word: &Path| word.strip_prefix(root()).unwrap_or(word).display().to_string();
    words.map(short).collect::<Vec<_>>().join(" ")
}

pub fn exists(program: &str) -> bool {
    search_path().any(|folder| folder.join(program).is_file())
}

/// Where programs are looked for, in the order in which the tests look.
pub fn search_path() -> impl Iterator<Item = PathBuf> {
    let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    assets.into_iter().chain(path).chain([tools().join("bin")])
}

pub fn join(folders: impl Iterator<Item = PathBuf>) -> OsString {
    folders.map(PathBuf::into_os_string).collect::<Vec<_>>().join(OsStr::new(":"))
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the checkout")
}

/// Where fetched programs go.
pub fn tools() -> PathBuf {
    root().join("target/tools")
}

/// Where cargo puts what it builds, however that is configured.
pub fn target() -> anyhow::Result<PathBuf> {
    let xtask = env::current_exe()?;
    Ok(xtask.ancestors().nth(2).context("run this as `cargo xtask`")?.to_owned())
}

/// The entries of `folder`, sorted.
pub fn entries(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).with_context(|| format!("listing {}", folder.display()))?;
    let mut paths = listing.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Replaces `to`, even if it is a program that is running.
pub fn copy(from: &Path, to: &Path) -> anyhow::Result<()> {
    let draft = to.with_extension("partial");
    let copied = fs::copy(from, &draft).and_then(|_| fs::rename(&draft, to));
    copied.with_context(|| format!("copying {} to {}", from.display(), to.display()))
}

/// Makes `folder` exist and be empty.
pub fn fresh(folder: &Path) -> anyhow::Result<()> {
    let removed = if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) };
    let made = removed.and_then(|()| fs::create_dir_all(folder));
    made.with_context(|| format!("emptying {}", folder.display()))
}
