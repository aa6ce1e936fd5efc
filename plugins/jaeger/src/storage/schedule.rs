//! A CronJob's schedule, checked before anything is written.

use pintle_sdk::duration;

const DESCRIPTORS: [&str; 7] =
    ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

/// The least and the greatest value of each field, and the names that count up from the least.
const FIELDS: [(u32, u32, &str); 5] = [
    (0, 59, ""),
    (0, 23, ""),
    (1, 31, ""),
    (1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    (0, 6, "sun mon tue wed thu fri sat"),
];

pub struct Schedule<'a> {
    pub times: &'a str,
    /// Kubernetes takes this only as a field of its own.
    pub zone: Option<&'a str>,
}

impl<'a> Schedule<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let zoned = text.strip_prefix("CRON_TZ=").or(text.strip_prefix("TZ="));
        let (zone, times) = match zoned {
            Some(rest) => rest.split_once(' ').map(|(zone, times)| (Some(zone), times.trim()))?,
            None => (None, text),
        };
        let fields: Vec<&str> = times.split_whitespace().collect();
        let is_good = match times.strip_prefix("@every ") {
            Some(interval) => duration::parse(interval).is_ok(),
            None if fields.len() == FIELDS.len() => fields
                .iter()
                .zip(FIELDS)
                .all(|(field, bounds)| field.split(',').all(|range| is_range(range, bounds))),
            None => DESCRIPTORS.contains(&times),
        };
        is_good.then_some(Self { times, zone })
    }
}

fn is_range(text: &str, (min, max, names): (u32, u32, &str)) -> bool {
    let (range, step) = text.split_once('/').unwrap_or((text, "1"));
    let value = |text: &str| {
        let mut named = (min..).zip(names.split_whitespace());
        let by_name = named.find(|(_, name)| name.eq_ignore_ascii_case(text));
        by_name.map(|(value, _)| value).or_else(|| text.parse().ok())
    };
    let (start, end) = range.split_once('-').unwrap_or((range, range));
    let is_inside = |(start, end)| min <= start && start <= end && end <= max;
    step.parse::<u32>().is_ok_and(|step| step > 0)
        && (["*", "?"].contains(&range) || value(start).zip(value(end)).is_some_and(is_inside))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_what_kubernetes_takes() {
        for (text, is_good) in [
            ("55 23 * * *", true),
            ("*/5 1-3,7 ? JAN-mar mon", true),
            ("@daily", true),
            ("@every 90m", true),
            ("CRON_TZ=Europe/Oslo 0 0 * * *", true),
            ("0 0 * * * *", false),
            ("0 24 * * *", false),
            ("0 0 * * 7", false),
            ("*/0 * * * *", false),
            ("daily", false),
        ] {
            assert_eq!(Schedule::parse(text).is_some(), is_good, "{text}");
        }
    }
}
