//! Writes block YAML in kubectl's layout. Text that a reader could take for anything else is quoted.

use serde_json::Value;

use super::scalar;

/// One document, ending in a newline, which kubectl and [`documents`](super::documents) read back
/// unchanged.
pub fn to_string(value: &Value) -> String {
    let mut out = String::new();
    write(value, 0, &mut out);
    out
}

/// Continues the current line with `value`, whose further lines begin at column `indent`.
fn write(value: &Value, indent: usize, out: &mut String) {
    let pad = |out: &mut String, width| out.extend(std::iter::repeat_n(' ', width));
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (i, item) in items.iter().enumerate() {
                pad(out, if i == 0 { 0 } else { indent });
                out.push_str("- ");
                write(item, indent + 2, out);
            }
        }
        Value::Object(map) if !map.is_empty() => {
            for (i, (key, member)) in map.iter().enumerate() {
                pad(out, if i == 0 { 0 } else { indent });
                let key = inline(key);
                // YAML allows a key of over 1024 characters only on a line of its own.
                if key.len() > 1000 {
                    out.extend(["? ", &key, "\n"]);
                    pad(out, indent);
                } else {
                    out.push_str(&key);
                }
                let below = match member {
                    Value::Array(items) if !items.is_empty() => Some(indent),
                    Value::Object(map) if !map.is_empty() => Some(indent + 2),
                    _ => None,
                };
                out.push_str(if below.is_some() { ":\n" } else { ": " });
                pad(out, below.unwrap_or(0));
                write(member, below.unwrap_or(indent + 2), out);
            }
        }
        Value::String(text) if indent > 0 && fits_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                pad(out, if line.is_empty() { 0 } else { indent });
                out.extend([line, "\n"]);
            }
        }
        Value::String(text) => out.extend([&inline(text), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

/// Whether `text` needs none of a literal block's finer points, and survives an editor that trims lines.
fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.lines().all(|line| !line.ends_with([' ', '\t']))
        && text.chars().all(|c| matches!(c, '\n' | '\t') || is_printable(c))
}

fn inline(text: &str) -> String {
    if is_plain(text) {
        return text.into();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\t' => quoted.push_str("\\t"),
            _ if is_printable(c) => quoted.push(c),
            _ => quoted.push_str(&format!("\\u{:04X}", u32::from(c))),
        }
    }
    quoted + "\""
}

fn is_plain(text: &str) -> bool {
    let word = text.strip_prefix("--").or(text.strip_prefix('-')).unwrap_or(text);
    // Other tools read dates, `1:30` and huge numbers as such, though kubectl does not.
    let numeric = word.starts_with(|c: char| c.is_ascii_digit())
        && (word.contains([':', '-', '+', 'x', 'e', 'E']) || !word.contains(char::is_alphabetic));
    word.starts_with(|c: char| c.is_ascii_alphanumeric() || matches!(c, '/' | '_' | '$'))
        && !numeric
        && text.chars().all(|c| c == ' ' || c.is_ascii_graphic())
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && scalar::plain(text).is_ok_and(|value| value.is_string())
}

/// YAML 1.1 forbids the others, or takes them for line breaks.
fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
