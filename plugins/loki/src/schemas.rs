//! Storage schemas. Loki reads each day's logs by the schema that its config gives for that day.
//!
//! Invariant: a schema that is in force never changes, as that would make stored logs unreadable.

use std::time::Duration;

use pintle_sdk::jiff::civil::Date;
use pintle_sdk::jiff::tz::TimeZone;
use pintle_sdk::jiff::{SignedDuration, Timestamp};

use crate::api::{Schema, SchemaVersion};

pub const REASON: &str = "InvalidObjectStorageSchema";

/// A change must reach every Pod before its day begins, so a schema is in force this much earlier.
const MARGIN: SignedDuration = SignedDuration::from_hours(2);

/// What Loki is given.
pub struct Schemas {
    /// By date, less any that repeats the version before it.
    pub periods: Vec<Schema>,
    /// The version that logs are written in now.
    pub current: Option<SchemaVersion>,
}

/// Whether an entry in force that only repeats the version before it counts as a change. Such an
/// entry is never recorded, and Loki never sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeats {
    Count,
    Pass,
}

impl Schemas {
    /// `recorded` is the status's list. An error names the field.
    pub fn check(
        wanted: &[Schema],
        recorded: &[Schema],
        repeats: Repeats,
        now: Timestamp,
    ) -> Result<Self, String> {
        let fault = |problem: String| format!("spec.storage.schemas: {problem}");
        let wanted = by_date(wanted).map_err(fault)?;
        if let Some(pair) = wanted.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(fault(format!("two start on {}; move one", pair[0].1.effective_date)));
        }
        let mut periods = wanted.clone();
        periods.dedup_by_key(|(_, schema)| schema.version);

        let in_force = |list: &[(Timestamp, &Schema)]| -> Vec<Schema> {
            let begun = list.iter().filter(|(start, _)| start.duration_since(now) <= MARGIN);
            begun.map(|(_, schema)| (*schema).clone()).collect()
        };
        let ours = in_force(if repeats == Repeats::Count { &wanted } else { &periods });
        let fixed =
            in_force(&by_date(recorded).map_err(|it| format!("status.storage.schemas: {it}"))?);
        if ours.is_empty() {
            return Err(fault("none is in force; give one a date in the past".into()));
        }
        if !fixed.is_empty() && ours != fixed {
            return Err(fault(format!(
                "those in force must stay exactly {}; restore them, and give a new one a future date",
                fixed.iter().map(Schema::describe).collect::<Vec<_>>().join(", ")
            )));
        }

        let current = periods.iter().rfind(|(start, _)| *start <= now);
        Ok(Self {
            current: current.map(|(_, schema)| schema.version),
            periods: periods.into_iter().map(|(_, schema)| schema.clone()).collect(),
        })
    }
}

/// How long until a schema comes into force, or its day begins.
pub fn next_change(wanted: &[Schema], now: Timestamp) -> Option<Duration> {
    let starts = wanted.iter().filter_map(|schema| midnight(&schema.effective_date));
    let delays = starts.map(|start| start.duration_since(now)).flat_map(|it| [it - MARGIN, it]);
    delays.filter(SignedDuration::is_positive).min().map(SignedDuration::unsigned_abs)
}

fn by_date(schemas: &[Schema]) -> Result<Vec<(Timestamp, &Schema)>, String> {
    let mut dated = Vec::new();
    for schema in schemas {
        let date = &schema.effective_date;
        let start =
            midnight(date).ok_or_else(|| format!("{date:?} is not a day; write YYYY-MM-DD"))?;
        dated.push((start, schema));
    }
    dated.sort_by_key(|(start, _)| *start);
    Ok(dated)
}

fn midnight(text: &str) -> Option<Timestamp> {
    let date: Date = text.parse().ok().filter(|date: &Date| date.to_string() == text)?;
    // The calendar's last day begins after the last Timestamp.
    Some(TimeZone::UTC.to_timestamp(date.at(0, 0, 0, 0)).unwrap_or(Timestamp::MAX))
}

impl Schema {
    fn describe(&self) -> String {
        format!("{:?} from {}", self.version, self.effective_date).to_lowercase()
    }
}
