//! Loki reads some durations as Go does, with fractions but no days, and others as Prometheus does,
//! with days but no fractions. Users may write either for any field.

use pintle_sdk::duration::{self, SignedDuration};

/// It leaves room for the timeouts that are added to a query's.
const LONGEST: SignedDuration = SignedDuration::from_hours(100 * 365 * 24);

/// A length of time in whole milliseconds, which is all that Prometheus can express.
pub fn parse(text: &str) -> Result<SignedDuration, String> {
    match duration::parse_with_days(text).map_err(|error| error.to_string())? {
        length if length.is_negative() => Err(format!("{text:?} is negative; remove the sign")),
        length if length > LONGEST => Err(format!("{text:?} is too long; write 100y at most")),
        length if length.subsec_nanos() % 1_000_000 != 0 => {
            Err(format!("{text:?} is too fine; write whole milliseconds"))
        }
        length => Ok(length),
    }
}

pub fn parse_positive(text: &str) -> Result<SignedDuration, String> {
    let length = parse(text)?;
    if length.is_zero() {
        Err("is zero; give a longer time, or remove it".into())
    } else {
        Ok(length)
    }
}

/// The same length, written so that both read it: `1d` is `24h`, and `1.5m` is `1m30s`. None for
/// the empty text, which means unset, and for what [`parse`] has refused.
pub fn portable(text: &str) -> Option<String> {
    let mut rest = parse(text).ok()?.as_millis();
    if is_prometheus(text) && duration::parse(text).is_ok() {
        return Some(text.into());
    }
    let mut printed = String::new();
    for (unit, size) in [("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)] {
        if rest >= size {
            printed += &format!("{}{unit}", rest / size);
            rest %= size;
        }
    }
    Some(if printed.is_empty() { "0s".into() } else { printed })
}

/// Whole numbers of each unit, largest first.
pub fn is_prometheus(text: &str) -> bool {
    let mut units = ["y", "w", "d", "h", "m", "s", "ms"].into_iter();
    let mut written = text.split(|c: char| c.is_ascii_digit()).filter(|unit| !unit.is_empty());
    text.starts_with(|c: char| c.is_ascii_digit())
        && written.all(|unit| units.any(|known| known == unit))
        && duration::parse_with_days(text).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prometheus_takes_whole_units_in_falling_order() {
        for good in ["0", "0s", "90m", "1d12h", "1y2w3d4h5m6s7ms", "5ms"] {
            assert!(is_prometheus(good), "{good}");
        }
        for bad in [
            "", "5", "00", "m", "1.5m", "1m1h", "1m1m", "1ms1s", "5 m", "-1m", "1h5", "1us", "999y",
        ] {
            assert!(!is_prometheus(bad), "{bad}");
        }
    }

    #[test]
    fn only_what_one_reader_lacks_is_rewritten() {
        for (text, written) in [
            ("90s", "90s"),
            ("0", "0"),
            ("1d", "24h"),
            ("1w1s", "168h1s"),
            ("1.5m", "1m30s"),
            ("30s1m", "1m30s"),
            ("1500000us", "1s500ms"),
            ("0d", "0s"),
        ] {
            assert_eq!(portable(text).as_deref(), Some(written), "{text}");
        }
        for bad in ["", "5", "soon", "-1m", "1ns", "101y"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
