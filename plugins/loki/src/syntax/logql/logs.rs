//! The parts of a query that choose and shape log lines: the stream selector, and the pipeline.

use std::collections::BTreeSet;

use super::tokens::{Token, Tokens};
use crate::syntax::{MAX_DEPTH, is_label_name, regex};

const MATCHES: [&str; 4] = ["=", "!=", "=~", "!~"];
const LINE_FILTERS: [&str; 6] = ["|=", "!=", "|~", "!~", "|>", "!>"];

/// The matchers between one pair of braces.
pub struct Selector<'a> {
    /// Those written with `=`.
    exact: Vec<(&'a str, String)>,
}

impl Selector<'_> {
    /// The values that `label` is matched to with `=`.
    pub fn equals(&self, label: &str) -> impl Iterator<Item = &str> {
        self.exact.iter().filter(move |(name, _)| *name == label).map(|(_, value)| value.as_str())
    }
}

impl<'a> Tokens<'a> {
    pub(super) fn selector(&mut self) -> Result<Selector<'a>, String> {
        if !self.skip("{") {
            return Err(self.unexpected("a selector such as {app=\"shop\"}"));
        }
        let (mut exact, mut narrows) = (Vec::new(), false);
        self.list(|tokens| {
            let label = tokens.label()?;
            let sign = tokens.any(&MATCHES).ok_or_else(|| tokens.unexpected("=, !=, =~ or !~"))?;
            let value = tokens.text()?;
            narrows |= takes_empty(sign, &value)? == sign.starts_with('!');
            exact.extend((sign == "=").then_some((label, value)));
            Ok(())
        })?;
        self.expect("}")?;
        let fault = "a selector also matches streams that lack all of its labels; add a matcher \
            such as app=~\".+\"";
        narrows.then_some(Selector { exact }).ok_or(fault.into())
    }

    /// Reads any stages up to an `unwrap`, and returns whether there was one.
    pub(super) fn stages(&mut self) -> Result<bool, String> {
        let mut staged = false;
        loop {
            if let Some(sign) = self.any(&LINE_FILTERS) {
                self.line_filter(sign)?;
            } else if !self.is(1, "unwrap") && self.skip("|") {
                self.stage()?;
            } else {
                return Ok(staged);
            }
            staged = true;
        }
    }

    /// Returns whether a label is unwrapped here. Only filters of labels may follow that.
    pub(super) fn unwrapping(&mut self) -> Result<bool, String> {
        if !(self.is(1, "unwrap") && self.skip("|") && self.skip("unwrap")) {
            return Ok(false);
        }
        let converted = self.call(&["bytes", "duration", "duration_seconds"]);
        self.label()?;
        if converted {
            self.expect(")")?;
        }
        while self.skip("|") {
            self.label_filters(0)?;
        }
        Ok(true)
    }

    /// One item or more, with commas between them.
    pub(super) fn list(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<(), String>,
    ) -> Result<(), String> {
        item(self)?;
        while self.skip(",") {
            item(self)?;
        }
        Ok(())
    }

    fn line_filter(&mut self, sign: &str) -> Result<(), String> {
        loop {
            if !self.address()? {
                takes_empty(sign, &self.text()?)?;
            }
            if !self.skip("or") {
                return Ok(());
            }
        }
    }

    /// Returns whether `ip("…")` came next.
    fn address(&mut self) -> Result<bool, String> {
        if !self.call(&["ip"]) {
            return Ok(false);
        }
        self.text()?;
        self.expect(")").map(|()| true)
    }

    fn stage(&mut self) -> Result<(), String> {
        const STAGES: &str =
            "decolorize drop json keep label_format line_format logfmt pattern regexp unpack";
        let is_stage = |word: &str| STAGES.split(' ').any(|stage| stage == word);
        let stage = self.take(|token| match token {
            Token::Fixed(word) if is_stage(word) => Some(*word),
            _ => None,
        });
        match stage {
            None => self.label_filters(0),
            Some("json") => self.extractions(),
            Some("logfmt") => {
                while self.any(&["--strict", "--keep-empty"]).is_some() {}
                self.extractions()
            }
            Some("regexp") => distinct(regex::check(&self.text()?)?.names, "(?P<name>…)"),
            Some("pattern") => pattern(&self.text()?),
            Some("line_format") => self.text().map(drop),
            Some("label_format") => self.list(|tokens| {
                tokens.label()?;
                tokens.expect("=")?;
                tokens.label().map(drop).or_else(|_| tokens.text().map(drop))
            }),
            Some("drop" | "keep") => self.list(|tokens| {
                tokens.label()?;
                match tokens.any(&MATCHES) {
                    Some(sign) => takes_empty(sign, &tokens.text()?).map(drop),
                    None => Ok(()),
                }
            }),
            Some(_) => Ok(()),
        }
    }

    fn extractions(&mut self) -> Result<(), String> {
        if !matches!(self.peek(0), Token::Name(_)) {
            return Ok(());
        }
        self.list(|tokens| {
            tokens.label()?;
            if tokens.skip("=") { tokens.text().map(drop) } else { Ok(()) }
        })
    }

    /// Filters that only stand side by side are joined as by `and`.
    fn label_filters(&mut self, depth: usize) -> Result<(), String> {
        loop {
            if depth < MAX_DEPTH && self.skip("(") {
                self.label_filters(depth + 1)?;
                self.expect(")")?;
            } else {
                self.label_filter()?;
            }
            let joined = self.any(&["and", "or", ","]).is_some();
            if !joined && !matches!(self.peek(0), Token::Name(_) | Token::Fixed("(")) {
                return Ok(());
            }
        }
    }

    fn label_filter(&mut self) -> Result<(), String> {
        self.label()?;
        let sign = self.any(&["=", "!=", "=~", "!~", "==", ">", ">=", "<", "<="]);
        let sign = sign.ok_or_else(|| self.unexpected("a comparison"))?;
        let is_text = matches!(self.peek(0), Token::Text(_));
        if sign.ends_with('~') || (is_text && MATCHES.contains(&sign)) {
            return takes_empty(sign, &self.text()?).map(drop);
        }
        let with_unit =
            |token: &Token| matches!(token, Token::Duration | Token::Bytes).then_some(());
        if (MATCHES.contains(&sign) && self.address()?) || self.take(with_unit).is_some() {
            return Ok(());
        }
        self.any(&["+", "-"]);
        self.number().map(drop)
    }
}

/// Checks the value after a sign, and returns whether the empty text fits that value.
fn takes_empty(sign: &str, value: &str) -> Result<bool, String> {
    if sign.ends_with('~') {
        Ok(regex::anchored(value)?.matches_empty)
    } else {
        Ok(value.is_empty())
    }
}

fn pattern(text: &str) -> Result<(), String> {
    let (mut names, mut adjoins) = (Vec::new(), false);
    for piece in text.split('<').skip(1) {
        let capture = piece.split_once('>').filter(|(name, _)| is_label_name(name));
        if adjoins && capture.is_some() {
            return Err("a pattern has two captures in a row; put text between them".into());
        }
        adjoins = capture.is_some_and(|(_, rest)| rest.is_empty());
        names.extend(capture.map(|(name, _)| name).filter(|name| *name != "_"));
    }
    distinct(names, "<name>")
}

/// A parser must extract some label, and none twice.
fn distinct(names: Vec<&str>, example: &str) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    match names.iter().find(|name| !seen.insert(**name)) {
        Some(name) => Err(format!("a parser extracts {name:?} twice; rename one")),
        None if names.is_empty() => Err(format!("a parser extracts no label; add {example}")),
        None => Ok(()),
    }
}
