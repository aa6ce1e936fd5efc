//! A value that knows the file and line of each of its fields, so that a mistake can be named.
//!
//! Parts are moved out of a document and never copied, as it may be most of the process's memory.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use anyhow::anyhow;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A value, and where in its file each part of it stands.
#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    file: Arc<str>,
    /// The path to this value in the document that it was taken from.
    field: String,
    lines: Lines,
}

impl Document {
    pub(super) fn new(value: Value, file: Arc<str>, lines: Lines) -> Self {
        Self { value, file, field: String::new(), lines }
    }

    /// `FILE:LINE` of a field such as `spec.ports[0].name`, or of the nearest one above it that
    /// exists. The empty path is the document itself. A field that was taken keeps its line.
    pub fn locate(&self, field: &str) -> String {
        let (mut lines, mut rest) = (&self.lines, field);
        while let Some(below) = lines.step(rest.trim_start_matches(SEPARATORS)) {
            (lines, rest) = below;
        }
        format!("{}:{}", self.file, lines.line)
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

    /// Removes the member `key` of a map, and returns it unless it is absent or null.
    pub fn take(&mut self, key: &str) -> Option<Document> {
        let value = self.value.as_object_mut()?.remove(key).filter(|value| !value.is_null())?;
        Some(self.part(key, value, self.lines.member(key)))
    }

    /// The members of a map, the null ones too. Anything else has none.
    pub fn into_members(mut self) -> impl Iterator<Item = (String, Document)> {
        let members = self.value.as_object_mut().map(std::mem::take).into_iter().flatten();
        members.map(move |(key, value)| {
            let member = self.part(&key, value, self.lines.member(&key));
            (key, member)
        })
    }

    /// The items of a list. Anything else is its own only item.
    pub fn into_items(mut self) -> impl Iterator<Item = Document> {
        let (items, only) = match self.value.take() {
            Value::Array(items) => (items, None),
            value => (Vec::new(), Some(self.part("", value, Some(&self.lines)))),
        };
        let item = move |(i, item)| self.part(&format!("[{i}]"), item, self.lines.item(i));
        items.into_iter().enumerate().map(item).chain(only)
    }

    fn part(&self, field: &str, value: Value, lines: Option<&Lines>) -> Document {
        let lines = lines.cloned().unwrap_or(Lines::at(self.lines.line));
        Document { value, file: self.file.clone(), field: join(&self.field, field), lines }
    }
}

const SEPARATORS: [char; 3] = ['.', '[', ']'];

/// The line of a value and of its parts. Clones share those.
#[derive(Clone, Debug)]
pub(super) struct Lines {
    line: u32,
    parts: Parts,
}

#[derive(Clone, Debug)]
enum Parts {
    None,
    Items(Arc<[Lines]>),
    /// In the order of their keys.
    Members(Arc<[(Box<str>, Lines)]>),
}

impl Lines {
    pub fn at(line: u32) -> Self {
        Self { line, parts: Parts::None }
    }

    pub fn list(line: u32, items: Vec<Lines>) -> Self {
        Self { line, parts: Parts::Items(items.into()) }
    }

    pub fn map(line: u32, members: BTreeMap<Box<str>, Lines>) -> Self {
        Self { line, parts: Parts::Members(members.into_iter().collect()) }
    }

    pub fn moved_to(self, line: u32) -> Self {
        Self { line, ..self }
    }

    pub fn members(&self) -> &[(Box<str>, Lines)] {
        if let Parts::Members(members) = &self.parts { members } else { &[] }
    }

    fn member(&self, key: &str) -> Option<&Lines> {
        let members = self.members();
        members.binary_search_by(|(other, _)| (**other).cmp(key)).ok().map(|i| &members[i].1)
    }

    fn item(&self, index: usize) -> Option<&Lines> {
        if let Parts::Items(items) = &self.parts { items.get(index) } else { None }
    }

    /// The part that a path starts with, and the rest of the path.
    fn step<'a>(&self, path: &'a str) -> Option<(&Lines, &'a str)> {
        // Keys may hold dots, so the longest one that fits is meant.
        let ends = path.match_indices(SEPARATORS).map(|(end, _)| end).chain([path.len()]);
        ends.rev().filter(|end| *end > 0).find_map(|end| {
            let (name, rest) = path.split_at(end);
            Some((self.member(name).or_else(|| self.item(name.parse().ok()?))?, rest))
        })
    }
}

fn join(path: &str, field: &str) -> String {
    let dot = if path.is_empty() || field.is_empty() || field.starts_with('[') { "" } else { "." };
    format!("{path}{dot}{field}")
}
