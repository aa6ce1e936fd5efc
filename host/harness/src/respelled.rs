//! The values that an API server parses and prints anew: quantities and times.
//!
//! Invariant: two spellings are the same only in a field of such a type, so `1.10` is never `1.1`
//! in a label or a ConfigMap.

use jiff::Timestamp;
use pintle_model::quantity::{nanos, round_up};
use serde_json::Value;

/// What a field of a built-in kind holds, as its name and its parent's tell.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Other,
    /// A map whose keys and values are the user's own.
    Texts,
    /// A map from resources to amounts.
    Resources,
    /// A quantity that the server rounds up to thousandths.
    Amount,
    /// The target or the current value of an autoscaler's metric.
    Metric,
    Quantity,
    Time,
}

impl Field {
    pub fn member(self, name: &str) -> Self {
        match (self, name) {
            (Self::Texts, _) => Self::Texts,
            (
                _,
                "data" | "stringData" | "labels" | "annotations" | "matchLabels" | "nodeSelector",
            )
            | (_, "parameters" | "volumeAttributes") => Self::Texts,
            // A LimitRange has a list under `limits`, so these go before the amounts.
            (
                _,
                "limits" | "requests" | "hard" | "used" | "capacity" | "allocatable" | "overhead",
            )
            | (
                _,
                "podFixed" | "allocatedResources" | "min" | "max" | "default" | "defaultRequest",
            )
            | (_, "maxLimitRequestRatio") => Self::Resources,
            (Self::Resources, _) => Self::Amount,
            (_, "target" | "current") => Self::Metric,
            (Self::Metric, "value" | "averageValue")
            | (_, "sizeLimit" | "divisor" | "tolerance" | "maximumVolumeSize") => Self::Quantity,
            _ if name.ends_with("Time") || name.ends_with("Timestamp") || name.ends_with("At") => {
                Self::Time
            }
            _ => Self::Other,
        }
    }

    /// Whether a server that was given `wanted` may have stored `found`.
    pub fn means_the_same(self, wanted: &Value, found: &Value) -> bool {
        let Some(found) = found.as_str() else { return false };
        let wanted = wanted.as_str().map_or_else(|| wanted.to_string(), String::from);
        match self {
            Self::Amount | Self::Quantity => {
                let Some((wanted, found)) = nanos(&wanted).zip(nanos(found)) else { return false };
                wanted == found
                    || (self == Self::Amount && round_up(wanted, 1_000_000) * 1_000_000 == found)
            }
            Self::Time => {
                let (Ok(wanted), Ok(found)) =
                    (wanted.parse::<Timestamp>(), found.parse::<Timestamp>())
                else {
                    return false;
                };
                // Most times are kept to the second, and a few to the microsecond.
                wanted.as_microsecond() == found.as_microsecond()
                    || (found.subsec_nanosecond() == 0 && wanted.as_second() == found.as_second())
            }
            Self::Other | Self::Texts | Self::Resources | Self::Metric => false,
        }
    }
}
