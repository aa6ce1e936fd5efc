//! A plugin in Go: the stock toolchain makes a WASI module, which is initialised here, and then
//! joined with an adapter that answers its WASI calls.

mod snapshot;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use pintle_sandbox::MAX_COMPONENT_BYTES;
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use super::{output, read};
use crate::new::template;

/// The oldest Go that the SDK builds with, as in `go1.26`.
const OLDEST_MINOR: u32 = 26;
const WASI: &str = "wasi_snapshot_preview1";
/// From `go/adapter.wat`.
const ADAPTER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/adapter.wasm"));
const ADAPTER_WORLD: &str = "package pintle:go;
    world adapter {
        import pintle:operator/diagnostics@1.1.0;
        import pintle:operator/reads@1.1.0;
    }";

/// The plugin's name, and its component.
pub fn build(folder: &Path, package: Option<&str>) -> anyhow::Result<(String, Vec<u8>)> {
    let fix = format!("install Go 1.{OLDEST_MINOR} or later from https://go.dev/dl");
    let go = |arguments: &[&str]| {
        let mut go = Command::new("go");
        go.current_dir(folder).args(arguments);
        go
    };
    // In the module, Go names the toolchain that it would switch to, if it may.
    let version = output(go(&["env", "GOVERSION"]), &fix)?;
    ensure!(!is_too_old(&version), "{} is too old for a plugin; {fix}", version.trim());
    let is_go = |entry: fs::DirEntry| entry.path().extension().is_some_and(|it| it == "go");
    ensure!(
        package.is_some() || fs::read_dir(folder)?.flatten().any(is_go),
        "{} has no Go file; give --package the one that calls pintle.Main, such as ./cmd/plugin",
        folder.display()
    );
    // The CRDs are made again each time, so that they cannot fall behind the types.
    eprint!("{}", output(go(&["generate", "./..."]), &fix)?);

    let scratch = tempfile::tempdir()?;
    let file = scratch.path().join("module.wasm");
    // The SDK seeds the runtime's generator for each call, which the runtime has no public way to do.
    let mut compile = go(&[
        "build",
        "-trimpath",
        "-buildvcs=false",
        "-buildmode=c-shared",
        "-ldflags=-s -checklinkname=0",
        "-o",
    ]);
    compile.arg(&file).arg(package.unwrap_or(".")).envs([("GOOS", "wasip1"), ("GOARCH", "wasm")]);
    output(compile, &fix)?;

    let (name, module) = snapshot::take(&read(&file, MAX_COMPONENT_BYTES)?)?;
    Ok((name, encode(module).context("the module makes no component")?))
}

/// Go before 1.16 prints no version, and a development build is taken to be new.
fn is_too_old(version: &str) -> bool {
    let minor = version
        .strip_prefix("go1.")
        .and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok());
    version.trim().is_empty() || minor.is_some_and(|minor| minor < OLDEST_MINOR)
}

fn encode(mut module: Vec<u8>) -> anyhow::Result<Vec<u8>> {
    let (mut wit, mut adapter) = (wit_parser::Resolve::new(), ADAPTER.to_vec());
    let contract = template::under("wit/").find(|(name, _)| *name == "operator.wit");
    let (path, text) = contract.context("this program holds no contract")?;
    for (module, package, world) in [
        (&mut module, wit.push_str(path, text)?, "replacing-operator"),
        (&mut adapter, wit.push_str("adapter.wit", ADAPTER_WORLD)?, "adapter"),
    ] {
        let world = wit.select_world(&[package], Some(world))?;
        embed_component_metadata(module, &wit, world, StringEncoding::UTF8)?;
    }
    ComponentEncoder::default().module(&module)?.adapter(WASI, &adapter)?.encode()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_an_old_toolchain() {
        for (version, is_old) in [
            ("\n", true),
            ("go1.9.7\n", true),
            ("go1.25.11\n", true),
            ("go1.26rc1\n", false),
            ("go1.26.8 X:nodwarf5\n", false),
            ("go1.100\n", false),
            ("devel go1.28-abcdef\n", false),
        ] {
            assert_eq!(is_too_old(version), is_old, "{version}");
        }
    }
}
