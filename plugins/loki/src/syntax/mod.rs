//! The small languages in which users write values for Loki: LogQL, regular expressions, alert
//! templates and durations.
//!
//! These only recognise a text; Loki gives it its meaning. What they accept, Loki 3.7 loads. Where
//! Loki takes an oddity that its manual does not describe, they may refuse it.

pub mod duration;
pub mod logql;
mod quoted;
pub mod regex;
pub mod template;

/// The deepest nesting that is followed. It keeps the recursion far from the end of the stack.
const MAX_DEPTH: usize = 64;

/// Whether Prometheus takes this as the name of a label.
pub fn is_label_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Checks the name of a tenant, which becomes a header, a folder and a prefix in the bucket.
pub fn tenant(text: &str) -> Result<(), &'static str> {
    let fits = (1..=150).contains(&text.len())
        && text != "."
        && !text.starts_with("..")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "!-_.*'()".contains(c));
    fits.then_some(()).ok_or("is no tenant's name; use up to 150 letters, digits and !-_.*'()")
}

fn is_word(c: char) -> bool {
    c == '_' || c.is_ascii_digit() || (c.is_alphabetic() && !c.is_numeric())
}

/// Splits off the characters at the start that fit.
fn span(text: &str, fits: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !fits(c)).unwrap_or(text.len()))
}

/// The start of a text, short enough for a message.
fn excerpt(text: &str) -> &str {
    pintle_sdk::names::cut(text, 24)
}
