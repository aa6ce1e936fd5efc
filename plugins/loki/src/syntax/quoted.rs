//! Go's string literals, which LogQL and alert templates share.

/// Reads the literal at the start of `text`, in double quotes or backticks. Returns its value, and
/// what follows it.
pub(super) fn read(text: &str) -> Result<(String, &str), String> {
    let unclosed = || "a string is never closed; check the quotes".to_owned();
    if let Some(raw) = text.strip_prefix('`') {
        return raw.split_once('`').map(|(value, rest)| (value.into(), rest)).ok_or_else(unclosed);
    }
    let (mut value, mut chars) = (String::new(), text[1..].chars());
    loop {
        match chars.next() {
            None | Some('\n') => return Err(unclosed()),
            Some('"') => return Ok((value, chars.as_str())),
            Some('\\') => value.push(escape(&mut chars).ok_or(
                "a string has an unknown escape; double the backslash, or quote with backticks",
            )?),
            Some(c) => value.push(c),
        }
    }
}

/// A single byte beyond ASCII is refused, as it may leave the text invalid.
fn escape(chars: &mut std::str::Chars) -> Option<char> {
    let from = chars.as_str();
    let (digits, radix, count) = match chars.next()? {
        'x' => (chars.as_str(), 16, 2),
        'u' => (chars.as_str(), 16, 4),
        'U' => (chars.as_str(), 16, 8),
        '0'..='7' => (from, 8, 3),
        named => return "\x07\x08\x0c\n\r\t\x0b\\\"".chars().nth("abfnrtv\\\"".find(named)?),
    };
    let (code, rest) = digits.split_at_checked(count)?;
    *chars = rest.chars();
    let number = code.chars().try_fold(0, |sum, c| Some(sum * radix + c.to_digit(radix)?))?;
    char::from_u32(number).filter(|c| count > 3 || c.is_ascii())
}
