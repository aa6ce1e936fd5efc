//! Cuts a query into tokens, and steps through them.

use pintle_sdk::duration;

use crate::syntax::duration::is_prometheus;
use crate::syntax::{excerpt, is_word, quoted, span};

const MAX_BYTES: usize = 128 << 10;

/// Longer ones come before those that they start with.
const SIGNS: [&str; 27] = [
    "--keep-empty",
    "--strict",
    "!=",
    "!~",
    "!>",
    "=~",
    "==",
    "|=",
    "|~",
    "|>",
    ">=",
    "<=",
    "=",
    "|",
    ">",
    "<",
    "(",
    ")",
    "{",
    "}",
    ",",
    "+",
    "-",
    "*",
    "/",
    "%",
    "^",
];

/// No label can have one of these names, in any case.
const KEYWORDS: &str = "and bool by decolorize drop group_left group_right ignoring json keep \
    label_format line_format logfmt of offset on or pattern regexp unless unpack unwrap variants \
    without";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A sign, or a keyword in lower case.
    Fixed(&'static str),
    /// A label or a function.
    Name(&'a str),
    Text(String),
    Number(&'a str),
    Duration,
    Bytes,
    /// A duration in square brackets.
    Window,
    End,
}

pub(super) struct Tokens<'a> {
    /// Each with the query from there on. The next is last, and the first is the end.
    ahead: Vec<(Token<'a>, &'a str)>,
}

impl<'a> Tokens<'a> {
    pub fn of(query: &'a str) -> Result<Self, String> {
        if query.len() >= MAX_BYTES {
            return Err("is longer than Loki's limit of 128 KiB; shorten it".into());
        }
        if query.contains('\0') {
            return Err("holds a null character; remove it".into());
        }
        let (mut ahead, mut rest) = (Vec::new(), blank(query)?);
        while !rest.is_empty() {
            let (token, tail) = token(rest)?;
            ahead.push((token, rest));
            rest = blank(tail)?;
        }
        ahead.push((Token::End, ""));
        ahead.reverse();
        Ok(Self { ahead })
    }

    /// The token that many after the next.
    pub fn peek(&self, skipped: usize) -> &Token<'a> {
        self.ahead.iter().nth_back(skipped).map_or(&Token::End, |(token, _)| token)
    }

    pub fn is(&self, skipped: usize, fixed: &str) -> bool {
        matches!(self.peek(skipped), Token::Fixed(next) if *next == fixed)
    }

    /// Takes the next token if `pick` makes something of it.
    pub fn take<T>(&mut self, pick: impl FnOnce(&Token<'a>) -> Option<T>) -> Option<T> {
        let picked = pick(self.peek(0))?;
        self.ahead.pop();
        Some(picked)
    }

    /// Takes the next token if it is one of these signs or keywords.
    pub fn any(&mut self, choices: &[&str]) -> Option<&'static str> {
        self.take(|token| match token {
            Token::Fixed(next) if choices.contains(next) => Some(*next),
            _ => None,
        })
    }

    pub fn skip(&mut self, fixed: &str) -> bool {
        self.any(&[fixed]).is_some()
    }

    pub fn expect(&mut self, fixed: &str) -> Result<(), String> {
        self.any(&[fixed]).map(drop).ok_or_else(|| self.unexpected(&format!("'{fixed}'")))
    }

    pub fn expect_token(&mut self, wanted: &Token, what: &str) -> Result<(), String> {
        self.take(|token| (token == wanted).then_some(())).ok_or_else(|| self.unexpected(what))
    }

    pub fn label(&mut self) -> Result<&'a str, String> {
        let name =
            self.take(|token| if let Token::Name(name) = token { Some(*name) } else { None });
        name.ok_or_else(|| self.unexpected("the name of a label"))
    }

    pub fn text(&mut self) -> Result<String, String> {
        let text =
            self.take(|token| if let Token::Text(it) = token { Some(it.clone()) } else { None });
        text.ok_or_else(|| self.unexpected("a string in double quotes or backticks"))
    }

    pub fn number(&mut self) -> Result<&'a str, String> {
        let number =
            self.take(|token| if let Token::Number(it) = token { Some(*it) } else { None });
        number.ok_or_else(|| self.unexpected("a number"))
    }

    /// Takes one of these functions, in any case, with its opening bracket.
    pub fn call(&mut self, names: &[&str]) -> bool {
        let is_named = |name: &str| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        matches!(self.peek(0), Token::Name(name) if is_named(name))
            && self.is(1, "(")
            && self.label().is_ok()
            && self.skip("(")
    }

    pub fn unexpected(&self, wanted: &str) -> String {
        match self.ahead.last() {
            None | Some((_, "")) => format!("ends too soon; add {wanted}"),
            Some((_, rest)) => format!("expected {wanted} at {:?}", excerpt(rest)),
        }
    }
}

/// Skips spaces and comments.
fn blank(mut text: &str) -> Result<&str, String> {
    loop {
        text = text.trim_start_matches([' ', '\t', '\r', '\n']);
        text = if text.starts_with('#') || text.starts_with("//") {
            text.split_once('\n').map_or("", |(_, rest)| rest)
        } else if let Some(comment) = text.strip_prefix("/*") {
            comment.split_once("*/").ok_or("a comment is never closed; add */")?.1
        } else {
            return Ok(text);
        };
    }
}

fn token(text: &str) -> Result<(Token<'_>, &str), String> {
    let starts_number =
        |text: &str| text.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
    if text.starts_with(['"', '`']) {
        return quoted::read(text).map(|(value, rest)| (Token::Text(value), rest));
    }
    if let Some(inside) = text.strip_prefix('[') {
        let window = inside.split_once(']').filter(|(length, _)| is_prometheus(length));
        let fault = || format!("{:?} is no range; write one such as [5m]", excerpt(text));
        return window.map(|(_, rest)| (Token::Window, rest)).ok_or_else(fault);
    }
    if starts_number(text) {
        return amount(text);
    }
    if let Some(positive) = text.strip_prefix('-').filter(|rest| starts_number(rest))
        && let Ok((Token::Duration, rest)) = amount(positive)
        && duration::parse(&text[..text.len() - rest.len()]).is_ok()
    {
        return Ok((Token::Duration, rest));
    }
    if let Some(sign) = SIGNS.into_iter().find(|sign| text.starts_with(sign)) {
        let rest = &text[sign.len()..];
        if !sign.starts_with("--") || !rest.starts_with(|c| c == '-' || is_word(c)) {
            return Ok((Token::Fixed(sign), rest));
        }
    }
    let (word, rest) = span(text, is_word);
    if word.is_empty() {
        return Err(format!("LogQL has no such sign as at {:?}", excerpt(text)));
    }
    let keyword = KEYWORDS.split(' ').find(|keyword| keyword.eq_ignore_ascii_case(word));
    Ok((keyword.map_or(Token::Name(word), Token::Fixed), rest))
}

/// A number, with any unit of time or of bytes.
fn amount(text: &str) -> Result<(Token<'_>, &str), String> {
    const BYTES: &str = "B k K kB KB Ki KiB kiB M MB Mi MiB G GB Gi GiB T TB Ti TiB P PB";
    let is_part = |c| c == '.' || is_word(c);
    let (mut whole, mut rest) = span(text, is_part);
    if whole.ends_with(['e', 'E']) && rest.starts_with(['+', '-']) {
        (whole, rest) = text.split_at(whole.len() + 1 + span(&rest[1..], is_part).0.len());
    }
    let (digits, unit) = span(whole, |c| c == '.' || c.is_ascii_digit());
    // Go's scanner reads a leading zero as the start of another base.
    let is_decimal =
        !digits.starts_with('0') || digits.contains('.') || !digits.contains(['8', '9']);
    let token = match whole {
        _ if !is_decimal => None,
        _ if whole.parse().is_ok_and(f64::is_finite) => Some(Token::Number(whole)),
        _ if is_prometheus(whole) || (duration::parse(whole).is_ok() && !whole.contains('μ')) => {
            Some(Token::Duration)
        }
        _ => {
            let size = if unit.starts_with(['T', 'P']) { 1e4 } else { 1e10 };
            let fits = digits.parse().is_ok_and(|count: f64| count < size) && whole != "0B";
            (fits && BYTES.split(' ').any(|known| known == unit)).then_some(Token::Bytes)
        }
    };
    let fault = || format!("{:?} is no number, duration or size; check its unit", excerpt(whole));
    token.map(|token| (token, rest)).ok_or_else(fault)
}
