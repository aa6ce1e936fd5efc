//! Which files make up a plugin.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, ensure};

use crate::watch::FileStamp;

/// The components at these paths, each a file or a folder. A folder with none is an error.
pub fn components(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        let files = fs::metadata(path)
            .and_then(|it| if it.is_dir() { plugins_in(path) } else { Ok(vec![path.clone()]) });
        let mut files = files.with_context(|| unreadable(path))?;
        files.retain(|file| !FileStamp::of(file).is_absent());
        ensure!(!files.is_empty(), "{} holds no .wasm file", path.display());
        found.extend(files);
    }
    found.sort();
    found.dedup();
    Ok(found)
}

pub fn settings_of(wasm: &Path) -> PathBuf {
    wasm.with_extension("yaml")
}

pub(super) fn unreadable(path: &Path) -> String {
    format!("cannot read the plugins at {}", path.display())
}

/// Settings with no component count too, as they may name one in a registry.
pub(super) fn plugins_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths: io::Result<Vec<_>> = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect();
    Ok(paths?
        .iter()
        .filter(|path| is_plugin_file(path))
        .map(|path| path.with_extension("wasm"))
        .collect())
}

/// Editors, and Kubernetes in a mounted volume, keep their drafts under hidden names.
fn is_plugin_file(path: &Path) -> bool {
    let shown = path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."));
    shown && (has_extension(path, "wasm") || has_extension(path, "yaml"))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|other| other == extension)
}
