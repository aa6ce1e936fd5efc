//! Makes documents of a file's bytes, with the meaning that kubectl gives keys, merges and lists.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::document::{Document, Lines};
use super::limits::Budget;
use super::scalar;
use super::tree::{self, Fault, Node, Shape};

/// serde-saphyr recurses, and at the deepest nesting may need more than the caller's thread has.
const STACK_BYTES: usize = 16 << 20;

pub fn documents(name: &str, bytes: &[u8], budget: &mut Budget) -> anyhow::Result<Vec<Document>> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
        let reader = builder.spawn_scoped(scope, || read(name, bytes, budget));
        let read = reader.with_context(|| format!("cannot read {name}"))?.join();
        read.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn read(name: &str, bytes: &[u8], budget: &mut Budget) -> anyhow::Result<Vec<Document>> {
    ensure!(budget.bytes.spend(bytes.len()), "{name}: {}", budget.too_many_bytes());
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let line_of = |sign| 1 + text.chars().take_while(|c| *c != sign).filter(|c| *c == '\n').count();
    if is_damaged {
        let line = line_of(char::REPLACEMENT_CHARACTER);
        bail!("{name}:{line}: not valid {}; save the file as UTF-8", encoding.name());
    }
    // The parser takes a NUL for the end, which would silently drop the rest.
    if text.contains('\0') {
        bail!("{name}:{}: a NUL character; save the file as UTF-8 text", line_of('\0'));
    }
    let (file, mut documents, mut lines_before) = (Arc::<str>::from(name), Vec::new(), 0);
    for (text, is_json) in streams(&text) {
        let text = &*if is_json { escape(text) } else { text.into() };
        let located = |Fault(line, message)| anyhow!("{name}:{}: {message}", lines_before + line);
        let nodes = tree::parse(text, budget).map_err(located)?;
        nodes.iter().try_for_each(|node| charge(node, budget)).map_err(located)?;
        for node in nodes {
            let (value, lines) =
                Reader { text, is_json, lines_before }.value(node).map_err(located)?;
            unpack(Document::new(value, file.clone(), lines), &mut documents);
        }
        lines_before += text.matches('\n').count() as u32;
    }
    Ok(documents)
}

/// JSON objects need no `---` between them, so each is a stream of its own. Says which are JSON.
fn streams(mut text: &str) -> impl Iterator<Item = (&str, bool)> {
    let is_object = |text: &str| text.trim_start().starts_with('{');
    std::iter::from_fn(move || {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        let end =
            (is_object(text) && matches!(values.next(), Some(Ok(_)))).then(|| values.byte_offset());
        let end = end.filter(|end| is_object(&text[*end..]) || text[*end..].trim().is_empty());
        let stream;
        (stream, text) = text.split_at(end.unwrap_or(text.len()));
        (!stream.is_empty()).then_some((stream, end.is_some()))
    })
}

/// JSON as YAML, which refuses or rewrites some characters that JSON leaves raw.
fn escape(json: &str) -> Cow<'_, str> {
    let is_special = |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(is_special) {
        return json.into();
    }
    let spell = |c| if is_special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    json.chars().map(spell).collect::<String>().into()
}

/// Counts a tree before it is made into values, which take many times its memory.
fn charge(node: &Node, budget: &mut Budget) -> Result<(), Fault> {
    if !budget.nodes.spend(1) {
        return Err(Fault(node.line, budget.too_many_nodes()));
    }
    match &node.shape {
        Shape::Map(members) if !members.is_empty() && !budget.maps.spend(1) => {
            Err(Fault(node.line, budget.too_many_maps()))
        }
        Shape::Map(members) => members
            .iter()
            .try_for_each(|(key, value)| charge(key, budget).and_then(|()| charge(value, budget))),
        Shape::List(items) => items.iter().try_for_each(|item| charge(item, budget)),
        Shape::Text(_) | Shape::Bare => Ok(()),
    }
}

struct Reader<'a> {
    text: &'a str,
    /// There the last of two equal keys wins.
    is_json: bool,
    lines_before: u32,
}

impl Reader<'_> {
    fn value(&self, node: Node) -> Result<(Value, Lines), Fault> {
        let (line, (before, spelled)) = (self.lines_before + node.line, self.spelling(&node));
        let scalar = match node.shape {
            Shape::Map(members) => return self.map(members, line),
            Shape::List(nodes) => {
                let mut items = Vec::with_capacity(nodes.len());
                let mut lines = Vec::with_capacity(nodes.len());
                for node in nodes {
                    let (item, item_lines) = self.value(node)?;
                    items.push(item);
                    lines.push(item_lines);
                }
                return Ok((items.into(), Lines::list(line, lines)));
            }
            // Only a tag such as `!!int` makes anything but text of what is in quotes.
            Shape::Bare => scalar::plain(spelled.trim_matches(['"', '\'']).trim()),
            // kubectl allows an underscore anywhere in a number.
            Shape::Text(text) if text.contains('_') && *text == *spelled && is_plain(before) => {
                scalar::plain(spelled)
            }
            Shape::Text(text) => Ok(text.into_string().into()),
        };
        Ok((scalar.map_err(|message| Fault(node.line, message))?, Lines::at(line)))
    }

    /// As in kubectl, a merge overrides the keys before it, and the first of its maps wins.
    fn map(&self, members: Box<[(Node, Node)]>, line: u32) -> Result<(Value, Lines), Fault> {
        let (mut map, mut lines, mut written) = (Map::new(), BTreeMap::new(), BTreeSet::new());
        for (key, value) in members {
            let key_line = key.line;
            let fault = |message: &str| Err(Fault(key_line, message.into()));
            if self.spelling(&key).1 == "<<" {
                let sources = match value.shape {
                    Shape::List(sources) => sources.into_vec(),
                    _ => vec![value],
                };
                for source in sources.into_iter().rev() {
                    let (Value::Object(source), source_lines) = self.value(source)? else {
                        return fault("<< takes a map or a list of maps");
                    };
                    map.extend(source);
                    lines.extend(source_lines.members().iter().cloned());
                }
                continue;
            }
            let key = match self.value(key)?.0 {
                Value::String(key) => key,
                key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                _ => return fault("a key must be text; put it in quotes"),
            };
            if !self.is_json && !written.insert(key.clone()) {
                return fault(&format!("{key:?} is given twice; remove one"));
            }
            let (value, value_lines) = self.value(value)?;
            lines.insert(key.as_str().into(), value_lines.moved_to(self.lines_before + key_line));
            map.insert(key, value);
        }
        Ok((map.into(), Lines::map(line, lines)))
    }

    /// The text before a scalar, and the scalar as it was typed.
    fn spelling(&self, node: &Node) -> (&str, &str) {
        let (before, rest) = self.text.split_at_checked(node.start as usize).unwrap_or_default();
        (before, rest.get(..node.length as usize).unwrap_or_default())
    }
}

/// Whether what follows this text has neither a tag nor the header of a block.
fn is_plain(before: &str) -> bool {
    let last = before.trim_end().rsplit([' ', '\t', '\n', '[', '{', ',']).next();
    !last.is_some_and(|word| word.starts_with(['!', '|', '>']))
}

/// Puts a list's items in its place, and leaves out an empty document.
fn unpack(mut document: Document, into: &mut Vec<Document>) {
    let list = &document.value;
    let has_items = list.get("items").is_some_and(|items| items.is_array() || items.is_null());
    let item_kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
    let Some(item_kind) = item_kind.filter(|_| has_items).map(String::from) else {
        into.extend((!list.is_null()).then_some(document));
        return;
    };
    for mut item in document.take("items").into_iter().flat_map(Document::into_items) {
        // The API server leaves the type out of the items of, say, a PodList.
        if let Some(object) = item.value.as_object_mut().filter(|_| !item_kind.is_empty()) {
            object.entry("kind").or_insert_with(|| item_kind.as_str().into());
            object.entry("apiVersion").or_insert_with(|| document.value["apiVersion"].clone());
        }
        unpack(item, into);
    }
}
