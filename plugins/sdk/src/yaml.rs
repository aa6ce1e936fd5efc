//! YAML for a product's configuration files. Build a value and print it: no string in it can end
//! its place in the document, or be read back as a number, a boolean or a date, in YAML 1.1 or 1.2.

use std::fmt::Write;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::SyntaxError;

/// One document in block style, with keys sorted. Equal values give equal text.
pub fn to_string(value: impl Serialize) -> Result<String, serde_json::Error> {
    Ok(print(&serde_json::to_value(value)?))
}

/// As [`to_string`], for a value that is already JSON.
pub fn print(value: &Value) -> String {
    let mut text = String::new();
    block(&mut text, value, 0);
    text
}

/// Reads one document of YAML or JSON. As in Kubernetes, a bare `yes` or `off` is a boolean.
/// Empty text is null.
pub fn parse(text: &str) -> Result<Value, SyntaxError> {
    serde_saphyr::from_str_with_options(text, options()).map_err(invalid)
}

/// As [`parse`], for several documents. Empty ones are left out.
pub fn parse_all(text: &str) -> Result<Vec<Value>, SyntaxError> {
    serde_saphyr::from_multiple_with_options(text, options()).map_err(invalid)
}

/// As [`parse`], into a type, with an error that names the field at fault.
pub fn from_str<T: DeserializeOwned>(text: &str) -> Result<T, SyntaxError> {
    // Going through JSON keeps a second deserializer for `T` out of the component.
    crate::decode(parse(text)?.to_string().as_bytes()).map_err(SyntaxError)
}

// The text may be a Secret's, so an error must not quote its lines.
fn options() -> serde_saphyr::Options {
    serde_saphyr::options! { with_snippet: false }
}

fn invalid(error: serde_saphyr::Error) -> SyntaxError {
    SyntaxError(format!("not valid YAML: {error}"))
}

/// Writes `value` and a line break. The caller has indented its first line.
fn block(out: &mut String, value: &Value, depth: usize) {
    let indent = |out: &mut String, depth| out.extend(std::iter::repeat_n("  ", depth));
    match value {
        Value::Object(members) if !members.is_empty() => {
            for (index, (key, member)) in members.iter().enumerate() {
                indent(out, if index == 0 { 0 } else { depth });
                let start = out.len();
                string(out, key);
                // YAML looks at most 1024 characters ahead for the colon of an unmarked key.
                if out.len() - start > 1000 {
                    out.insert_str(start, "? ");
                    out.push('\n');
                    indent(out, depth);
                }
                out.push(':');
                let nested = match member {
                    Value::Object(inner) => !inner.is_empty(),
                    Value::Array(inner) => !inner.is_empty(),
                    _ => false,
                };
                out.push(if nested { '\n' } else { ' ' });
                indent(out, if nested { depth + 1 } else { 0 });
                block(out, member, depth + 1);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                indent(out, if index == 0 { 0 } else { depth });
                out.push_str("- ");
                block(out, item, depth + 1);
            }
        }
        Value::String(text) => {
            string(out, text);
            out.push('\n');
        }
        Value::Number(number) => {
            let text = number.to_string();
            // YAML 1.1 reads an exponent with no point before it as a string.
            out.push_str(&if text.contains('.') { text } else { text.replace('e', ".0e") });
            out.push('\n');
        }
        other => drop(writeln!(out, "{other}")),
    }
}

fn string(out: &mut String, text: &str) {
    if is_plain(text) {
        return out.push_str(text);
    }
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\0'..' '
            | '\x7f'..='\u{a0}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => drop(write!(out, "\\u{:04x}", u32::from(c))),
            _ => out.push(c),
        }
    }
    out.push('"');
}

fn is_plain(text: &str) -> bool {
    const WORDS: [&str; 12] =
        ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity"];
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && !text.ends_with(':')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte))
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn prints_block_style() {
        let value = json!({"a": [{"b": 1, "c": []}, ["x", null]], "d": {"e": "1h", "f": {}}});
        let expected = "a:\n  - b: 1\n    c: []\n  - - x\n    - null\nd:\n  e: \"1h\"\n  f: {}\n";
        assert_eq!(print(&value), expected);
    }

    #[test]
    fn every_string_comes_back_as_it_went_in() {
        let long = "k".repeat(2000);
        for text in [
            "",
            " ",
            "no",
            "Off",
            "~",
            "null",
            "1e3",
            "0x1f",
            "2026-01-01",
            "1:30",
            "<<",
            "a: b",
            "a:",
            "a #b",
            "x\ninjected: true",
            "\"\\",
            "*a",
            "!!int 1",
            "- a",
            "{a}",
            "---",
            "\u{85}\u{2028}\t\r\0é",
            &long,
        ] {
            let value = json!({"outer": {text: [text, {text: {"a": text}}]}});
            assert_eq!(parse(&print(&value)), Ok(value), "{text:?}");
        }
    }

    #[test]
    fn an_error_gives_the_place_and_not_the_text() {
        let error = parse("password: hunter2\nlist: [1").unwrap_err().to_string();
        assert!(error.contains("line 2") && !error.contains("hunter2"), "{error}");
        assert_eq!(parse(""), Ok(Value::Null));
    }
}
