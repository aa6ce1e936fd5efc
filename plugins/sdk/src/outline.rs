//! What can be read of any parent, even one that does not fit its type.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::build::StringMap;

/// A parent as [`Controller::guard`](crate::Controller::guard) sees it.
#[derive(Debug, Deserialize)]
pub struct Outline<'a> {
    #[serde(default)]
    metadata: Marks,
    #[serde(borrow, default)]
    spec: Option<&'a RawValue>,
}

#[derive(Debug, Default, Deserialize)]
struct Marks {
    namespace: Option<String>,
    labels: Option<StringMap>,
    annotations: Option<StringMap>,
}

impl Outline<'_> {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.as_ref()?.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// A field at the top of the spec, if it is text.
    pub fn spec_text(&self, field: &str) -> Option<String> {
        let fields: BTreeMap<String, &RawValue> =
            serde_json::from_slice(self.spec?.get().as_bytes()).ok()?;
        serde_json::from_slice(fields.get(field)?.get().as_bytes()).ok()
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        self.metadata.namespace.as_deref()
    }
}
