//! Tells which of the selected rules the ruler is not given, and why.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;

/// A pass may send ten Events, each of 1,024 bytes.
const MAX_CAUSES: usize = 5;
const NAMES_BYTES: usize = 640;

/// The names of the objects, by cause.
#[derive(Default)]
pub struct LeftOut(BTreeMap<String, Vec<String>>);

impl LeftOut {
    pub fn add(&mut self, object: String, cause: &str) {
        self.0.entry(cause.into()).or_default().push(object);
    }

    pub fn warn(&self, desired: &mut Desired) {
        for (cause, objects) in self.0.iter().take(MAX_CAUSES) {
            desired.warning("RuleLeftOut", format!("{}: {cause}", listed(objects)));
        }
        let others: Vec<_> = self.0.values().skip(MAX_CAUSES).flatten().cloned().collect();
        if !others.is_empty() {
            let message =
                format!("{}: each has a fault that shows once those are mended", listed(&others));
            desired.warning("RuleLeftOut", message);
        }
    }

    /// For the status. None if all are loaded.
    pub fn summary(&self) -> Option<String> {
        let (cause, first) = self.0.first_key_value()?;
        let all: Vec<_> = self.0.values().flatten().cloned().collect();
        let cause = pintle_sdk::names::cut(cause, NAMES_BYTES);
        Some(format!("the ruler is not given {}. In {}, {cause}", listed(&all), first.first()?))
    }
}

/// As many as fit in a message, and how many more there are.
fn listed(objects: &[String]) -> String {
    let mut bytes = 0;
    let fits = |object: &&String| {
        bytes += object.len() + 2;
        bytes <= NAMES_BYTES
    };
    let (named, more) = objects.split_at(objects.iter().take_while(fits).count());
    match more.len() {
        0 => named.join(", "),
        count => format!("{} and {count} more", named.join(", ")),
    }
}
