//! A plugin's own metrics.
//!
//! Invariant: their number is bounded for each plugin and for each parent.

use anyhow::{Context, ensure};
use serde::Deserialize;

const MAX_GAUGES: usize = 32;
const MAX_LABELS: usize = 4;
const MAX_SAMPLES: usize = 100;
const MAX_LABEL_BYTES: usize = 253;
/// The host adds these to every sample.
const RESERVED: [&str; 4] = ["plugin", "kind", "namespace", "name"];

/// As a plugin declares it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gauge {
    pub name: String,
    pub help: String,
    #[serde(default)]
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub name: String,
    /// The values, in the order of the gauge's labels.
    pub labels: Vec<String>,
    pub value: f64,
}

impl Gauge {
    /// Its name in Prometheus.
    pub fn metric(&self, plugin: &str) -> String {
        format!("pintle_plugin_{}_{}", plugin.replace('-', "_"), self.name)
    }
}

pub(crate) fn check_declared(gauges: &[Gauge]) -> anyhow::Result<()> {
    ensure!(gauges.len() <= MAX_GAUGES, "it has more than {MAX_GAUGES} gauges");
    for (i, Gauge { name, help, labels }) in gauges.iter().enumerate() {
        for word in labels.iter().chain([name]) {
            let allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
            ensure!(
                word.len() <= 63
                    && word.starts_with(|c: char| c.is_ascii_lowercase())
                    && word.bytes().all(allowed),
                "the gauge or label {word:?} must be up to 63 small letters, digits and underscores, with a letter first"
            );
        }
        ensure!(gauges[..i].iter().all(|it| it.name != *name), "two gauges are named {name}");
        ensure!(
            help.len() <= 256
                && !help.contains(|c: char| c.is_control() || matches!(c, '\\' | '"')),
            "the help of the gauge {name} must be one line of at most 256 bytes, with no quote or backslash"
        );
        ensure!(labels.len() <= MAX_LABELS, "the gauge {name} has more than {MAX_LABELS} labels");
        for (i, label) in labels.iter().enumerate() {
            let is_taken = RESERVED.contains(&&**label) || labels[..i].contains(label);
            ensure!(!is_taken, "the gauge {name} already has the label {label}; choose another");
        }
    }
    Ok(())
}

/// Adds a sample to those of one call. It replaces one with the same name and labels.
pub(crate) fn add(
    declared: &[Gauge],
    samples: &mut Vec<Sample>,
    new: Sample,
) -> anyhow::Result<()> {
    let Sample { name, labels, .. } = &new;
    let gauge = declared.iter().find(|gauge| gauge.name == *name);
    let gauge = gauge.with_context(|| format!("the plugin does not declare the gauge {name}"))?;
    ensure!(
        labels.len() == gauge.labels.len(),
        "the gauge {name} needs a value for each of its labels: [{}]",
        gauge.labels.join(", ")
    );
    ensure!(
        labels.iter().all(|value| value.len() <= MAX_LABEL_BYTES),
        "a label of the gauge {name} is longer than {MAX_LABEL_BYTES} bytes"
    );
    samples.retain(|old| (&old.name, &old.labels) != (name, labels));
    ensure!(samples.len() < MAX_SAMPLES, "it has more than {MAX_SAMPLES} samples of gauges");
    samples.push(new);
    Ok(())
}
