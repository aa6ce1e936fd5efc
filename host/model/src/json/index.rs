//! JSON that is looked into where it lies.
//!
//! Most of what the server sends is only compared or passed on. An index finds where each value
//! begins and ends, in one scan and one allocation, so a part keeps its exact text and no depth of
//! nesting is a problem. It checks brackets and quotes only: a part is checked when it is parsed.
//!
//! On a Deployment of 7 KB with `managedFields`, the reads of `Received::new` take 7 µs with the
//! index, 28 with `RawValue` and 15 with sonic-rs 0.5, or 6 with its unsafe reader, which trusts the
//! text. With those of `Digest::new` they take 22, 102, 58 and 39. That is thread CPU time, the best
//! of nine runs of 1,000 at `opt-level = 3`, of one generic walk that splits each level once.

use std::borrow::Cow;

use anyhow::{Context, ensure};
use serde::Deserialize;

pub struct Index<'a> {
    text: Cow<'a, str>,
    nodes: Vec<Node>,
}

/// A value, or the name of a member. What it holds follows it.
#[derive(Clone, Copy)]
struct Node {
    start: u32,
    end: u32,
    /// How many nodes it holds, at any depth.
    inner: u32,
    escaped: bool,
}

impl<'a> Index<'a> {
    pub fn new(json: impl Into<Cow<'a, [u8]>>) -> anyhow::Result<Self> {
        let text = match json.into() {
            Cow::Borrowed(bytes) => Cow::Borrowed(str::from_utf8(bytes)?),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8(bytes)?),
        };
        ensure!(u32::try_from(text.len()).is_ok(), "it is over 4 GiB");
        let nodes = scan(text.as_bytes()).context("it is not JSON")?;
        Ok(Self { text, nodes })
    }

    pub fn root(&self) -> Raw<'_> {
        Raw { source: &self.text, nodes: &self.nodes }
    }
}

fn scan(bytes: &[u8]) -> Option<Vec<Node>> {
    let (mut nodes, mut open) = (Vec::with_capacity(bytes.len() / 8), Vec::with_capacity(16));
    let mut at = 0;
    while let Some(&first) = bytes.get(at) {
        let (start, mut escaped) = (at as u32, false);
        at += 1;
        match first {
            b',' | b':' | b' ' | b'\n' | b'\r' | b'\t' => continue,
            b'{' | b'[' => open.push(nodes.len()),
            b'}' | b']' => {
                let (opener, count) = (open.pop()?, nodes.len());
                let node: &mut Node = &mut nodes[opener];
                (node.end, node.inner) = (at as u32, (count - opener - 1) as u32);
                matches!((bytes[node.start as usize], first), (b'{', b'}') | (b'[', b']'))
                    .then_some(())?;
                continue;
            }
            b'"' => loop {
                at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                if bytes[at - 1] == b'"' {
                    break;
                }
                (at, escaped) = (at + 1, true);
            },
            b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => {
                let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
                at += bytes[at..].iter().take_while(is_part).count();
            }
            _ => return None,
        }
        nodes.push(Node { start, end: at as u32, inner: 0, escaped });
    }
    (open.is_empty() && nodes.first()?.inner as usize + 1 == nodes.len()).then_some(nodes)
}

/// One value of an [`Index`], or by default none, which reads as null.
#[derive(Clone, Copy, Default)]
pub struct Raw<'a> {
    source: &'a str,
    nodes: &'a [Node],
}

impl<'a> Raw<'a> {
    pub fn exists(self) -> bool {
        !self.nodes.is_empty()
    }

    pub fn json(self) -> &'a str {
        self.nodes
            .first()
            .map_or("null", |node| &self.source[node.start as usize..node.end as usize])
    }

    pub fn is_object(self) -> bool {
        self.json().starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.json().starts_with('[')
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.json()).ok()
    }

    /// A string's text; empty if it is anything else.
    pub fn text(self) -> Cow<'a, str> {
        let json = self.json();
        match self.nodes.first() {
            Some(node) if node.escaped => self.parse::<String>().unwrap_or_default().into(),
            _ if json.starts_with('"') => json[1..json.len() - 1].into(),
            _ => "".into(),
        }
    }

    /// The items of an array; none if it is anything else.
    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        self.parts(self.is_array())
    }

    /// The names and values of an object; none if it is anything else.
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> + Clone {
        let mut parts = self.parts(self.is_object());
        std::iter::from_fn(move || Some((parts.next()?, parts.next()?)))
    }

    pub fn get(self, name: &str) -> Self {
        self.members().find(|(key, _)| key.text() == name).unwrap_or_default().1
    }

    fn parts(self, wanted: bool) -> impl Iterator<Item = Self> + Clone {
        let mut rest = if wanted { &self.nodes[1..] } else { &[] };
        std::iter::from_fn(move || {
            let nodes = rest.split_off(..=rest.first()?.inner as usize)?;
            Some(Self { source: self.source, nodes })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_keep_their_text() {
        let json = r#" {"a\"": [1.50, {"b": "é\\"}, [], null], "c": "x\u0041" } "#;
        let index = Index::new(json.as_bytes()).unwrap();
        let items: Vec<_> = index.root().get("a\"").items().map(Raw::json).collect();
        assert_eq!(items, ["1.50", r#"{"b": "é\\"}"#, "[]", "null"]);
        assert_eq!(index.root().get("c").text(), "xA");
        assert!(!index.root().get("b").get("b").exists());
    }

    #[test]
    fn no_depth_is_too_great() {
        let json = format!(r#"{{"a":{}{},"b":"c"}}"#, "[".repeat(100_000), "]".repeat(100_000));
        assert_eq!(Index::new(json.as_bytes()).unwrap().root().get("b").text(), "c");
    }

    #[test]
    fn what_is_cut_short_or_runs_on_is_refused() {
        for json in ["", "{", r#"{"a"#, r#"{"a\"#, "[}", "{}}", "{}{}", "<html>", "404 page"] {
            assert!(Index::new(json.as_bytes()).is_err(), "{json}");
        }
    }
}
