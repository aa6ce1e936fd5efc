//! Reads and writes manifests as kubectl does.
//!
//! A file may hold several documents, empty ones, comments, anchors, merges, a `kind: List` or a
//! stream of JSON objects, in UTF-8 or UTF-16. Every value remembers its line, so that a mistake
//! can be named. Input beyond the limits below is refused before it costs time or memory.

mod parse;
mod scalar;
#[cfg(test)]
mod tests;
mod write;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use write::to_string;

/// The largest file.
pub const MAX_BYTES: usize = 32 << 20;
/// How deep maps and lists may nest.
pub const MAX_DEPTH: usize = 100;
/// How much data a file's anchors and aliases may stand for, in all.
pub const MAX_ALIAS_BYTES: usize = 16 << 20;

/// The documents in `bytes`, without the empty ones, and with each list's items in its place.
/// `name` is what errors call the file.
pub fn documents(name: &str, bytes: &[u8]) -> anyhow::Result<Vec<Document>> {
    ensure!(bytes.len() <= MAX_BYTES, "{name}: larger than {} MiB; split it", MAX_BYTES >> 20);
    let text = decode_text(name, bytes)?;
    let nodes = parse::stream(&text).map_err(|e| anyhow!("{name}:{}: {}", e.line, e.message))?;
    let file = Arc::<str>::from(name);
    let mut documents = Vec::new();
    for (value, lines) in nodes {
        Document { value, file: file.clone(), field: String::new(), lines }.unpack(&mut documents);
    }
    Ok(documents)
}

/// The [`documents`] of the file at `path`.
pub fn read(path: &Path) -> anyhow::Result<Vec<Document>> {
    let name = path.display().to_string();
    let file = std::fs::File::open(path).with_context(|| format!("cannot read {name}"))?;
    read_from(&name, file)
}

/// The [`documents`] of a stream, of which no more than the limit is read.
pub fn read_from(name: &str, input: impl Read) -> anyhow::Result<Vec<Document>> {
    let mut bytes = Vec::new();
    let mut input = input.take(MAX_BYTES as u64 + 1);
    input.read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    documents(name, &bytes)
}

/// A value, and where in its file each part of it stands.
#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    file: Arc<str>,
    /// The path to this value in the document that it was taken from.
    field: String,
    lines: Arc<Lines>,
}

/// The line of a value and of its members, by key or index.
#[derive(Debug, Default)]
struct Lines {
    line: usize,
    members: BTreeMap<String, Arc<Lines>>,
}

impl Document {
    /// `FILE:LINE` of a field such as `spec.ports[0].name`, or of the nearest one above it that
    /// exists. The empty path is the document itself.
    pub fn locate(&self, field: &str) -> String {
        let (mut lines, mut rest) = (&*self.lines, field);
        loop {
            rest = rest.trim_start_matches(['.', '[', ']']);
            // Keys may hold dots, so the longest one that fits is meant.
            let fitting = lines.members.iter().filter_map(|(key, member)| {
                let tail = rest.strip_prefix(key.as_str()).filter(|_| !key.is_empty())?;
                (tail.is_empty() || tail.starts_with(['.', '[', ']'])).then_some((member, tail))
            });
            match fitting.min_by_key(|(_, tail)| tail.len()) {
                Some((member, tail)) => (lines, rest) = (member, tail),
                None => return format!("{}:{}", self.file, lines.line),
            }
        }
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    /// `FILE:LINE: FIELD: MESSAGE`.
    pub fn error(&self, field: &str, message: impl Display) -> anyhow::Error {
        match join(&self.field, field).as_str() {
            "" => anyhow!("{}: {message}", self.locate(field)),
            path => anyhow!("{}: {path}: {message}", self.locate(field)),
        }
    }

    /// The value as a `T`, or an [`error`](Self::error) about the field that does not fit.
    pub fn decode<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        serde_path_to_error::deserialize(&self.value).map_err(|error| {
            let message = error.inner().to_string();
            // `off`, `no` and `1.20` look like text to whoever typed them.
            let bare = ["boolean", "integer", "floating"].iter().any(|it| message.contains(it));
            let fix = if bare && message.ends_with("a string") { "; put it in quotes" } else { "" };
            self.error(error.path().to_string().trim_start_matches('.'), message + fix)
        })
    }

    /// The member `key` of a map, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<Document> {
        let value = self.value.get(key).filter(|value| !value.is_null())?;
        Some(self.member(key, key, value.clone()))
    }

    /// The members of a map, the null ones too. Anything else has none.
    pub fn members(&self) -> Vec<(String, Document)> {
        let members = self.value.as_object().into_iter().flatten();
        members.map(|(key, value)| (key.clone(), self.member(key, key, value.clone()))).collect()
    }

    /// The items of a list. Anything else is its own only item.
    pub fn items(&self) -> Vec<Document> {
        let Value::Array(items) = &self.value else { return vec![self.clone()] };
        let item = |(i, item): (usize, &Value)| {
            self.member(&i.to_string(), &format!("[{i}]"), item.clone())
        };
        items.iter().enumerate().map(item).collect()
    }

    fn member(&self, key: &str, field: &str, value: Value) -> Document {
        let unknown = || Arc::new(Lines { line: self.lines.line, ..Lines::default() });
        let lines = self.lines.members.get(key).cloned().unwrap_or_else(unknown);
        Document { value, file: self.file.clone(), field: join(&self.field, field), lines }
    }

    fn unpack(self, into: &mut Vec<Document>) {
        let item_kind = self.value["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
        let items = self.value.get("items").filter(|items| items.is_array() || items.is_null());
        let Some(item_kind) = item_kind.filter(|_| items.is_some()) else {
            into.extend((!self.value.is_null()).then_some(self));
            return;
        };
        for mut item in self.get("items").iter().flat_map(Document::items) {
            // The API server leaves the type out of the items of, say, a PodList.
            if let Some(object) = item.value.as_object_mut().filter(|_| !item_kind.is_empty()) {
                object.entry("kind").or_insert_with(|| item_kind.into());
                object.entry("apiVersion").or_insert_with(|| self.value["apiVersion"].clone());
            }
            item.unpack(into);
        }
    }
}

fn join(path: &str, field: &str) -> String {
    let dot = if path.is_empty() || field.is_empty() || field.starts_with('[') { "" } else { "." };
    format!("{path}{dot}{field}")
}

/// Like kubectl, goes by a byte order mark, and otherwise takes UTF-8.
fn decode_text<'a>(name: &str, bytes: &'a [u8]) -> anyhow::Result<Cow<'a, str>> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>();
        let text = text.ok().filter(|_| odd.is_empty()).map(Cow::Owned);
        text.with_context(|| format!("{name}: not valid UTF-16; save it as UTF-8"))
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => str::from_utf8(rest).map(Cow::from).map_err(|e| {
            let line = 1 + rest.iter().take(e.valid_up_to()).filter(|b| **b == b'\n').count();
            anyhow!("{name}:{line}: not valid UTF-8; save the file as UTF-8")
        }),
    }
}
