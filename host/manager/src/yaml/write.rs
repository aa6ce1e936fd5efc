//! Writes block YAML in kubectl's layout.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

use super::scalar;

/// One document, ending in a newline, which kubectl and [`documents`](super::documents) read back
/// unchanged.
pub fn to_string(value: &Value) -> String {
    // A long line stays whole, so that it can be searched for.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    // JSON is YAML too, and can hold whatever the writer might refuse.
    serde_saphyr::to_string_with_options(&Guarded(value), options)
        .unwrap_or_else(|_| format!("{value}\n"))
}

struct Guarded<'a>(&'a Value);

impl Serialize for Guarded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Guarded)),
            Value::Object(map) => {
                serializer.collect_map(map.iter().map(|(key, value)| (key, Guarded(value))))
            }
            Value::String(text) if needs_quotes(text) => DoubleQuoted(text).serialize(serializer),
            other => other.serialize(serializer),
        }
    }
}

/// Whether kubectl would take it for something else, or an editor that trims lines would change it.
fn needs_quotes(text: &str) -> bool {
    !scalar::plain(text).is_ok_and(|value| value.is_string())
        || text.starts_with(char::is_whitespace)
        || text.ends_with("\n\n")
        || text.lines().any(|line| line.ends_with([' ', '\t']))
}
