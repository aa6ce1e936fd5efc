//! Kubernetes quantities, such as `10Gi`, as numbers.

/// A quantity in billionths, which is as fine as a server keeps it.
pub fn nanos(quantity: &str) -> Option<i128> {
    let (number, unit) =
        quantity.split_at(quantity.find(char::is_alphabetic).unwrap_or(quantity.len()));
    let decimal =
        ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|it| *it == unit);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|it| *it == unit);
    let (tens, twos) = match (decimal, binary) {
        (Some(i), _) => (3 * i as i64, 0),
        (_, Some(i)) => (9, 10 * (i + 1)),
        _ => (9 + i64::from(unit.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?), 0),
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(1 << twos)?;
    let tens = tens - fraction.len() as i64;
    let scale = 10i128.checked_pow(tens.unsigned_abs().try_into().ok()?)?;
    let nanos = if tens < 0 { round_up(digits, scale) } else { digits.checked_mul(scale)? };
    // Far more than a server takes, and with room to round.
    (nanos.unsigned_abs() < 1 << 120).then_some(nanos)
}

/// Divides, and rounds away from zero.
pub fn round_up(number: i128, divisor: i128) -> i128 {
    number / divisor + (number % divisor).signum()
}
