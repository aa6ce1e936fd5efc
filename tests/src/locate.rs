//! Where the things under test and the real programs are. What is missing fails with its fix.

use anyhow::Context;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A command for the `pintle` under test, with the shared compile cache and no cluster of the
/// user's in reach.
#[track_caller]
pub fn pintle() -> Command {
    let mut command = Command::new(built("pintle"));
    command.env("PINTLE_CACHE_DIR", cache_dir()).env("KUBECONFIG", "/dev/null");
    for name in ["KUBERNETES_SERVICE_HOST", "WATCH_NAMESPACE", "POD_NAMESPACE", "OPERATOR_NAME"] {
        command.env_remove(name);
    }
    command
}

/// The component of this name: a product, `website` or `puppet`.
#[track_caller]
pub fn plugin(name: &str) -> PathBuf {
    built(&format!("plugins/{name}.wasm"))
}

/// A real program, such as `helm`.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    crate::must(try_program(name))
}

/// Looks in `KUBEBUILDER_ASSETS`, then `PATH`, then among what `cargo xtask setup` fetched.
pub fn try_program(name: &str) -> anyhow::Result<PathBuf> {
    let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = assets.into_iter().chain(env::split_paths(&path));
    folders
        .chain([repo().join("target/tools/bin")])
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())
        .with_context(|| {
            format!("{name} is in neither KUBEBUILDER_ASSETS nor PATH; run `cargo xtask setup`")
        })
}

/// The folder with `pintle` and `plugins/`: `PINTLE_DIST`, or what `cargo xtask build` left.
pub fn dist() -> PathBuf {
    from_env("PINTLE_DIST", "target/stage")
}

/// The compile cache that all hosts share, so that each plugin is compiled once.
pub fn cache_dir() -> PathBuf {
    from_env("PINTLE_CACHE_DIR", "target/compile-cache")
}

/// The root of the checkout.
pub fn repo() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is a folder of the checkout")
}

/// A relative path counts from the checkout's root, where the user typed it.
fn from_env(variable: &str, default: &str) -> PathBuf {
    repo().join(env::var_os(variable).unwrap_or_else(|| default.into()))
}

#[track_caller]
fn built(name: &str) -> PathBuf {
    let file = dist().join(name);
    assert!(
        file.is_file(),
        "{} is missing; run `cargo xtask build`, or set PINTLE_DIST to a folder that has {name}",
        file.display()
    );
    file
}
