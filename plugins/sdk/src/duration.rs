//! Durations as Go writes them, and so as manifests do: `1h30m`, `1.5s`, `300ms`.

pub use jiff::SignedDuration;

use crate::syntax::{self, SyntaxError};

const SECOND: u128 = 1_000_000_000;
const DAY: i128 = 86_400_000_000_000;

/// In nanoseconds. Go knows the first [`GO_UNITS`].
const UNITS: [(&str, i128); 11] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
    ("d", DAY),
    ("w", 7 * DAY),
    ("y", 365 * DAY),
];
const GO_UNITS: usize = 8;

/// Takes what Go's `time.ParseDuration` takes. The largest unit is `h`.
pub fn parse(text: &str) -> Result<SignedDuration, SyntaxError> {
    parse_in(text, &UNITS[..GO_UNITS], "ns, us, ms, s, m and h")
}

/// As [`parse`], with Prometheus' units too: `d` is 24 hours, `w` 7 days and `y` 365 days.
pub fn parse_with_days(text: &str) -> Result<SignedDuration, SyntaxError> {
    parse_in(text, &UNITS, "ms, s, m, h, d, w and y")
}

/// Gives what Go's `Duration.String` gives, such as `1h0m0s`.
pub fn format(duration: SignedDuration) -> String {
    let sign = if duration.is_negative() { "-" } else { "" };
    let total = duration.as_nanos().unsigned_abs();
    let (hours, minutes) = (total / (3600 * SECOND), total / (60 * SECOND) % 60);
    let seconds = scaled(total % (60 * SECOND), 9);
    match total {
        0 => "0s".into(),
        1..1_000 => format!("{sign}{total}ns"),
        1_000..1_000_000 => format!("{sign}{}µs", scaled(total, 3)),
        1_000_000..SECOND => format!("{sign}{}ms", scaled(total, 6)),
        _ if hours > 0 => format!("{sign}{hours}h{minutes}m{seconds}s"),
        _ if minutes > 0 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{seconds}s"),
    }
}

fn parse_in(
    text: &str,
    units: &[(&str, i128)],
    named: &str,
) -> Result<SignedDuration, SyntaxError> {
    nanoseconds(text, units).map(SignedDuration::from_nanos).ok_or_else(|| {
        let fix = format!("write one such as \"1h30m\", in the units {named}");
        SyntaxError(format!("{text:?} is not a duration; {fix}"))
    })
}

fn nanoseconds(text: &str, units: &[(&str, i128)]) -> Option<i64> {
    let (negative, mut rest) = syntax::sign(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0_i128;
    loop {
        let (whole, fraction, tail) = syntax::decimal(rest)?;
        let end = tail.find(|c: char| c == '.' || c.is_ascii_digit()).unwrap_or(tail.len());
        let (unit, tail) = tail.split_at(end);
        let (_, unit) = *units.iter().find(|(name, _)| *name == unit)?;
        let padded = fraction.bytes().chain(std::iter::repeat(b'0')).take(18);
        let part = syntax::number(padded)? * unit / 10_i128.pow(18);
        let whole = syntax::number(whole.bytes())?.checked_mul(unit)?;
        total = total.checked_add(whole)?.checked_add(part)?;
        if tail.is_empty() {
            return i64::try_from(if negative { -total } else { total }).ok();
        }
        rest = tail;
    }
}

/// `value` with its last `places` digits behind a point, less trailing zeros.
fn scaled(value: u128, places: u32) -> String {
    let (unit, width) = (10_u128.pow(places), places as usize);
    let text = format!("{}.{:0width$}", value / unit, value % unit);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_prints_as_go_does() {
        for (text, printed) in [
            ("0", "0s"),
            ("-0", "0s"),
            ("90m", "1h30m0s"),
            ("+1.5h", "1h30m0s"),
            ("-.5s", "-500ms"),
            ("1.s", "1s"),
            ("10s", "10s"),
            ("1m0.25s", "1m0.25s"),
            ("1500ns", "1.5µs"),
            ("2μs3us", "5µs"),
            ("9223372036854775807ns", "2562047h47m16.854775807s"),
        ] {
            assert_eq!(parse(text).map(format).as_deref(), Ok(printed), "{text}");
        }
    }

    #[test]
    fn days_weeks_and_years_become_hours() {
        for (text, printed) in [("1d", "24h0m0s"), ("1.5d30m", "36h30m0s"), ("1y1w", "8928h0m0s")] {
            assert_eq!(parse_with_days(text).map(format).as_deref(), Ok(printed), "{text}");
        }
        assert!(parse_with_days("293y").is_err());
    }

    #[test]
    fn refuses_what_go_refuses() {
        let huge = format!("{}h", "9".repeat(60));
        for text in ["", "-", "1", "1d", "s", ".s", "1h 2m", "1h-2m", "1h2", "2562048h", &huge] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
