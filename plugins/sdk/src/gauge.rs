//! A plugin's own metrics.

use serde::Serialize;

/// A gauge that each parent may have samples of: see [`Desired::gauge`](crate::Desired::gauge). The
/// host serves it as `pintle_plugin_PLUGIN_NAME`, and adds labels that name the parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[must_use]
pub struct Gauge {
    pub(crate) name: &'static str,
    help: &'static str,
    labels: &'static [&'static str],
}

impl Gauge {
    /// `name` is made of small letters, digits and underscores. `help` gets a full stop added.
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, help, labels: &[] }
    }

    /// At most four.
    pub const fn labels(self, labels: &'static [&'static str]) -> Self {
        Self { labels, ..self }
    }
}
