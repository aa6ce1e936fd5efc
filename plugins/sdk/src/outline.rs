//! What can be read of any parent, even one that does not fit its type.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Halt;
use crate::build::StringMap;

/// A parent as [`Controller::guard`](crate::Controller::guard) sees it.
#[derive(Debug, Deserialize)]
pub struct Outline<'a> {
    #[serde(default)]
    metadata: Marks,
    #[serde(borrow, default)]
    spec: Option<&'a RawValue>,
    #[serde(skip)]
    given_up: AtomicBool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Marks {
    deletion_timestamp: Option<String>,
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

    pub fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// As [`Desired::give_up`](crate::Desired::give_up): `Err(parent.give_up())` ends the call.
    ///
    /// A parent that is being deleted then goes without the controller's finalizer having run. Where
    /// that would leave something behind, look at [`Self::is_being_deleted`] first.
    pub fn give_up(&self) -> Halt {
        self.given_up.store(true, Relaxed);
        Halt::Paused
    }

    pub(crate) fn is_given_up(&self) -> bool {
        self.given_up.load(Relaxed)
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        self.metadata.namespace.as_deref()
    }
}
