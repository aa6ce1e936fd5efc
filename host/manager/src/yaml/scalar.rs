//! What a scalar means to kubectl: YAML 1.1, where `on` is true and `0644` is octal, but with
//! dates and `1:30` left as text, and whole floats as integers.

use serde_json::{Number, Value};

/// The meaning of a scalar without quotes or a tag.
pub fn plain(text: &str) -> Result<Value, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF"
        | "-.inf" | "-.Inf" | "-.INF" => {
            return Err(format!("{text} is not a number that JSON has; put it in quotes"));
        }
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    })
}

fn number(text: &str) -> Option<Number> {
    if text.starts_with('.') {
        return float(text);
    }
    text.strip_prefix(|c: char| c.is_ascii_digit() || c == '+' || c == '-')?;
    let text = text.replace('_', "");
    integer(&text).or_else(|| float(&text))
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    match text.starts_with('-') {
        true => 0i64.checked_sub_unsigned(size).map(Number::from),
        false => Some(size.into()),
    }
}

fn float(text: &str) -> Option<Number> {
    // Words such as `-inf` parse, but are not finite, and so stay text.
    let float: f64 = text.parse().ok()?;
    match float.fract() == 0.0 && float.abs() < i64::MAX as f64 {
        true => Some((float as i64).into()),
        false => Number::from_f64(float),
    }
}
