//! The error of the SDK's parsers.

use std::fmt;

/// Text that is not what it should be. The message gives the fix; add the field with [`Self::at`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError(pub(crate) String);

impl SyntaxError {
    /// Names the field that held the text.
    pub fn at(self, field: &str) -> Self {
        Self(format!("{field}: {}", self.0))
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SyntaxError {}

/// Splits off a leading sign, and says whether it was a minus.
pub(crate) fn sign(text: &str) -> (bool, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Splits `12.5rest` into its whole digits, those of its fraction, and the rest.
pub(crate) fn decimal(text: &str) -> Option<(&str, &str, &str)> {
    fn digits(text: &str) -> (&str, &str) {
        text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
    }
    let (whole, rest) = digits(text);
    let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), digits);
    (!whole.is_empty() || !fraction.is_empty()).then_some((whole, fraction, rest))
}

/// The number that these digits spell, unless it overflows.
pub(crate) fn number(mut digits: impl Iterator<Item = u8>) -> Option<i128> {
    digits.try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))
}
