//! Kubernetes quantities, such as `500m`, `1.5Gi` and `2e3`, as exact numbers.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::syntax::{self, SyntaxError};

/// A quantity's value, to a billionth. `1Gi` equals `1024Mi`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount(i128);

impl Amount {
    /// In whole units, such as bytes or CPUs, rounded away from zero.
    pub fn value(self) -> i64 {
        self.in_units_of(1_000_000_000)
    }

    /// In thousandths, rounded away from zero.
    pub fn milli(self) -> i64 {
        self.in_units_of(1_000_000)
    }

    /// For an API that takes a fraction, such as a price.
    pub fn as_f64(self) -> f64 {
        self.0 as f64 / 1e9
    }

    fn in_units_of(self, unit: i128) -> i64 {
        let rounded = self.0 / unit + (self.0 % unit).signum();
        i64::try_from(rounded).unwrap_or(if rounded < 0 { i64::MIN } else { i64::MAX })
    }
}

pub fn parse(text: &str) -> Result<Amount, SyntaxError> {
    let fix = "write one such as \"500m\" or \"2Gi\"";
    let fault = || SyntaxError(format!("{text:?} is not a quantity; {fix}"));
    billionths(text).map(Amount).ok_or_else(fault)
}

/// A count of bytes with the largest binary suffix that keeps it whole, such as `1536Mi`.
pub fn from_bytes(bytes: i64) -> Quantity {
    shortest(bytes, 1024, &["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"])
}

/// A count of thousandths with the largest decimal suffix that keeps it whole, such as `1500m`.
pub fn from_milli(milli: i64) -> Quantity {
    shortest(milli, 1000, &["m", "", "k", "M", "G", "T", "P"])
}

fn shortest(mut count: i64, base: i64, suffixes: &[&str]) -> Quantity {
    for suffix in suffixes {
        if count % base != 0 {
            return Quantity(format!("{count}{suffix}"));
        }
        count /= base;
    }
    // No other i64 is a multiple of the seventh power of either base.
    Quantity("0".into())
}

fn billionths(text: &str) -> Option<i128> {
    let (negative, rest) = syntax::sign(text);
    let (whole, fraction, suffix) = syntax::decimal(rest)?;
    let place =
        |suffixes: &[&str]| (0..).zip(suffixes).find(|(_, s)| **s == suffix).map(|(i, _)| i);
    let (twos, tens): (i32, i32) = if let Some(i) = place(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (10 * (i + 1), 0)
    } else if let Some(i) = place(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (0, 3 * (i - 3))
    } else {
        (0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)
    };
    let fraction = fraction.trim_end_matches('0');
    let digits = syntax::number(whole.bytes().chain(fraction.bytes()))?.checked_mul(1 << twos)?;
    let tens = tens.checked_add(9)?.checked_sub(fraction.len().try_into().ok()?)?;
    let size = match 10_i128.checked_pow(tens.unsigned_abs()) {
        Some(power) if tens < 0 => digits / power + (digits % power).signum(),
        None if tens < 0 => digits.signum(),
        power => digits.checked_mul(power?)?,
    };
    Some(if negative { -size } else { size })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_and_rounds_up() {
        for (text, value, milli) in [
            ("0", 0, 0),
            ("500m", 1, 500),
            ("2.5", 3, 2500),
            ("-1.5", -2, -1500),
            ("1.5Ki", 1536, 1_536_000),
            ("2k", 2000, 2_000_000),
            ("2e3", 2000, 2_000_000),
            ("1e-99", 1, 1),
            ("1E", 1_000_000_000_000_000_000, i64::MAX),
        ] {
            let amount = parse(text).unwrap();
            assert_eq!((amount.value(), amount.milli()), (value, milli), "{text}");
        }
        for text in ["", "Gi", "1GB", "1K", "1 Gi", "1e", "1e99", "1.2.3"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn prints_the_shortest_whole_form() {
        assert_eq!([0, 1000, 3 << 29].map(|bytes| from_bytes(bytes).0), ["0", "1000", "1536Mi"]);
        assert_eq!([0, 1500, 2000].map(|milli| from_milli(milli).0), ["0", "1500m", "2"]);
    }
}
