//! A plugin in Python: componentize-py snapshots `app.py`, behind an entry module of ours.

use std::path::Path;
use std::process::Command;

use pintle_sandbox::MAX_COMPONENT_BYTES;

use super::{exists, output, read};
use crate::new::{self, template};

/// The largest `app.py` or `pyproject.toml`.
const MAX_SOURCE_BYTES: usize = 32 << 20;
/// Gives the language's own clock and randomness the call's, and reports exceptions.
const ENTRY: &str = include_str!("python/pintle_entry.py");

/// The plugin's name, and its component.
pub fn build(folder: &Path) -> anyhow::Result<(String, Vec<u8>)> {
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
    let entry = scratch.path().join("entry");
    new::write(&entry.join("pintle_entry.py"), ENTRY)?;
    let arguments =
        ["componentize", "pintle_entry", "--stub-wasi", "--python-path=."].map(AsRef::as_ref);
    let paths =
        ["--python-path".as_ref(), entry.as_os_str(), "--output".as_ref(), file.as_os_str()];
    componentize(world, &[arguments, paths].concat())?;

    let mut section = project.lines().skip_while(|line| line.trim() != "[project]");
    let name = section.find_map(|line| line.strip_prefix("name")?.split(['"', '\'']).nth(1));
    Ok((name.unwrap_or("app").into(), read(&file, MAX_COMPONENT_BYTES)?))
}
