//! Reads and writes manifests as kubectl does.
//!
//! A file may hold several documents, empty ones, comments, anchors, merges, a `kind: List` or a
//! stream of JSON objects, in UTF-8 or UTF-16. serde-saphyr does the YAML. What is ours is the
//! meaning that kubectl gives a scalar, the line of each field, and the limits.

mod document;
mod limits;
mod read;
mod scalar;
#[cfg(test)]
mod tests;
mod tree;
mod write;

use std::io::{self, ErrorKind, Read};
use std::path::Path;

use anyhow::anyhow;
use pintle_cluster::bounded;

pub use self::document::Document;
pub use self::limits::{Budget, MAX_BYTES};
pub use self::write::to_string;

/// The documents in `bytes`, without the empty ones, and with each list's items in its place.
/// `name` is what errors call the file.
pub fn documents(name: &str, bytes: &[u8]) -> anyhow::Result<Vec<Document>> {
    read::documents(name, bytes, &mut Budget::default())
}

/// The [`documents`] of the file at `path`.
pub fn read(path: &Path) -> anyhow::Result<Vec<Document>> {
    read_within(path, &mut Budget::default())
}

/// As [`read()`], with a budget that is smaller, or that several files share.
pub fn read_within(path: &Path, budget: &mut Budget) -> anyhow::Result<Vec<Document>> {
    let name = path.display().to_string();
    let bytes = bounded::read(path, MAX_BYTES).map_err(|error| unreadable(&name, error))?;
    read::documents(&name, &bytes, budget)
}

/// The [`documents`] of a stream, of which no more than the limit is read.
pub fn read_from(name: &str, input: impl Read) -> anyhow::Result<Vec<Document>> {
    documents(name, &bounded::read_from(input, MAX_BYTES).map_err(|error| unreadable(name, error))?)
}

fn unreadable(name: &str, error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::FileTooLarge => anyhow!("{name}: {}", limits::too_large()),
        _ => anyhow::Error::new(error).context(format!("cannot read {name}")),
    }
}
