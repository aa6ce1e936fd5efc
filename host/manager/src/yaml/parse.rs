//! Builds values and their lines from the parser's events, within the limits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_json::{Map, Value};

use super::{Lines, MAX_ALIAS_BYTES, MAX_DEPTH, scalar};

pub struct Error {
    pub line: usize,
    pub message: String,
}

/// Every document of `text`, the empty ones as null.
pub fn stream(text: &str) -> Result<Vec<(Value, Arc<Lines>)>, Error> {
    // The parser takes a NUL for the end, which would silently drop the rest.
    if let Some((before, _)) = text.split_once('\0') {
        let line = 1 + before.matches('\n').count();
        return fail(line, "a NUL character; save the file as UTF-8 text");
    }
    json(text).map_or_else(|| Reader::new(text, 0).documents(), Ok)
}

/// JSON allows what YAML does not: objects with no `---` between them, and more characters.
fn json(text: &str) -> Option<Vec<(Value, Arc<Lines>)>> {
    text.trim_start().strip_prefix('{')?;
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut documents, mut start, mut lines_before) = (Vec::new(), 0, 0);
    while let Some(value) = stream.next() {
        let mut value = value.ok().filter(|value| height(value) <= MAX_DEPTH)?;
        scalar::make_whole(&mut value);
        let source = text.get(start..stream.byte_offset())?;
        let as_yaml = Reader::new(source, lines_before).documents().ok().and_then(|mut d| d.pop());
        let first_line = || Arc::new(Lines { line: lines_before + 1, ..Lines::default() });
        documents.push((value, as_yaml.map_or_else(first_line, |(_, lines)| lines)));
        start = stream.byte_offset();
        lines_before += source.matches('\n').count();
    }
    Some(documents)
}

fn height(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

/// Roughly the memory that a copy takes.
fn weight(value: &Value) -> usize {
    let inside = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(map) => map.iter().map(|(key, value)| key.len() + weight(value)).sum(),
        _ => 0,
    };
    size_of::<Value>() + inside
}

type Members = BTreeMap<String, Arc<Lines>>;

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    lines_before: usize,
    anchors: BTreeMap<usize, (Value, Members)>,
    copied: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, lines_before: usize) -> Self {
        let options = granit_parser::options! { emit_comments: false };
        let parser = Parser::new_from_str_with_options(text, options);
        Self { parser, lines_before, anchors: BTreeMap::new(), copied: 0 }
    }

    fn documents(mut self) -> Result<Vec<(Value, Arc<Lines>)>, Error> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(documents),
                (event, line) if event.is_node() => {
                    let (value, members) = self.node(event, line, 0)?;
                    documents.push((value, Arc::new(Lines { line, members })));
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, usize), Error> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, self.lines_before + span.start.line())),
            Some(Err(error)) => fail(self.lines_before + error.marker().line(), error.info()),
            None => fail(self.lines_before + 1, "the file ends too early"),
        }
    }

    fn node(&mut self, event: Event, line: usize, depth: usize) -> Result<(Value, Members), Error> {
        let anchor = event.anchor_id();
        let too_deep = || fail(line, format!("nested more than {MAX_DEPTH} deep"));
        let node = match event {
            Event::Scalar { value, style, tag, .. } => {
                let value = scalar::resolve(&value, style, tag.as_deref());
                (value.or_else(|message| fail(line, message))?, Members::new())
            }
            Event::Alias { anchor_id, .. } => match self.anchors.get(&anchor_id).cloned() {
                Some(node) if depth + height(&node.0) > MAX_DEPTH => return too_deep(),
                Some(node) => self.charge(&node.0, line).map(|()| node)?,
                None => return fail(line, "an alias within its own anchor"),
            },
            _ if depth == MAX_DEPTH => return too_deep(),
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            Event::MappingStart { .. } => self.map(depth + 1)?,
            _ => return fail(line, "expected a value"),
        };
        if let Some(anchor) = anchor {
            self.charge(&node.0, line)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn charge(&mut self, copy: &Value, line: usize) -> Result<(), Error> {
        self.copied += weight(copy);
        if self.copied > MAX_ALIAS_BYTES {
            return fail(line, format!("aliases expand to over {} MiB", MAX_ALIAS_BYTES >> 20));
        }
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Result<(Value, Members), Error> {
        let (mut items, mut lines) = (Vec::new(), Members::new());
        loop {
            let (event, line) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                return Ok((items.into(), lines));
            }
            let (item, members) = self.node(event, line, depth)?;
            lines.insert(items.len().to_string(), Arc::new(Lines { line, members }));
            items.push(item);
        }
    }

    fn map(&mut self, depth: usize) -> Result<(Value, Members), Error> {
        let (mut map, mut lines, mut written) = (Map::new(), Members::new(), BTreeSet::new());
        loop {
            let (event, line) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok((map.into(), lines));
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let (key, _) = self.node(event, line, depth)?;
            let (event, value_line) = self.next()?;
            let (value, members) = self.node(event, value_line, depth)?;
            if is_merge {
                merge(value, members, &mut map, &mut lines).or_else(|why| fail(line, why))?;
                continue;
            }
            let key = match key {
                Value::String(key) => key,
                Value::Bool(_) | Value::Number(_) => key.to_string(),
                _ => return fail(line, "a key must be text; put it in quotes"),
            };
            if !written.insert(key.clone()) {
                return fail(line, format!("{key:?} is given twice; remove one"));
            }
            lines.insert(key.clone(), Arc::new(Lines { line, members }));
            map.insert(key, value);
        }
    }
}

/// As in kubectl, a merge replaces the keys above it, and of several maps the first wins.
fn merge(
    source: Value,
    members: Members,
    map: &mut Map<String, Value>,
    lines: &mut Members,
) -> Result<(), &'static str> {
    match source {
        Value::Object(source) => {
            map.extend(source);
            lines.extend(members);
        }
        Value::Array(sources) if sources.iter().all(Value::is_object) => {
            for (i, source) in sources.into_iter().enumerate().rev() {
                let members = members.get(&i.to_string()).map(|item| item.members.clone());
                merge(source, members.unwrap_or_default(), map, lines)?;
            }
        }
        _ => return Err("<< takes a map or a list of maps"),
    }
    Ok(())
}

fn fail<T>(line: usize, message: impl Into<String>) -> Result<T, Error> {
    Err(Error { line, message: message.into() })
}
