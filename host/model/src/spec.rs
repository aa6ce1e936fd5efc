//! The `spec` of a Plugin: the same type in a bundle's file and in the cluster.

pub mod overrides;
mod steps;
mod trust;

use anyhow::ensure;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub use steps::{Reach, Step};
pub use trust::TrustedNamespaces;

pub const API_VERSION: &str = "pintle.dev/v1alpha1";
/// Half of the calls that a host runs at once, so that no plugin can keep the others waiting.
pub const MAX_WORKERS: u32 = 128;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Spec {
    /// Where the component comes from. If absent, the bundle's module of this name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The plugin's own settings, checked against its schema.
    pub config: Map<String, Value>,
    /// The namespaces whose parents may reach into others, and get cluster-wide rights: a list of
    /// names, or "*". If absent, none.
    #[serde(skip_serializing_if = "is_default")]
    pub trusted_namespaces: TrustedNamespaces,
    /// Changes to the children that the plugin asks for, applied in order.
    #[serde(skip_serializing_if = "is_default")]
    pub overrides: Vec<overrides::Override>,
    /// The other clusters that the plugin may write to.
    pub remote: Remote,
    /// What the plugin may take over from others.
    pub adoption: Adoption,
    /// What the plugin may use, and its deletion brake.
    pub limits: Limits,
    /// How a new revision replaces the running one.
    pub rollout: Rollout,
    /// Stops all reconciles and any rollout. Admission goes on.
    #[serde(skip_serializing_if = "is_default")]
    pub suspend: bool,
    /// Lets what is held go ahead. The value is in `status.approval`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Source {
    /// An OCI reference, by tag or by digest.
    pub oci: String,
    /// Secrets with Docker credentials, in the host's namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pull_secrets: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Remote {
    /// The hosts that the plugin may send requests to, other clusters included, each exact or `*.suffix`.
    pub allow: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Adoption {
    /// Take over an object that has a child's name and no owner.
    pub unowned: bool,
    /// Field managers of a former operator, besides those that the plugin names.
    pub managers: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    /// Processor time for one call.
    pub cpu_milliseconds: u32,
    /// Memory for one call.
    #[serde(rename = "memoryMiB")]
    pub memory_mib: u32,
    /// All that one call returns.
    #[serde(rename = "outputMiB")]
    pub output_mib: u32,
    /// Reads in one call.
    pub reads: u32,
    /// Parents that are reconciled at once. At most 128.
    pub workers: u32,
    /// The deletion brake engages when more than this many parents lose children within the
    /// window, although their specs did not change. If absent, a tenth of the parents, and at least one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brake_parents: Option<u32>,
    /// The deletion brake's window.
    pub brake_window_seconds: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            // This is for an RSA key, the slowest thing that a plugin has reason to make.
            cpu_milliseconds: 10_000,
            memory_mib: 128,
            output_mib: 16,
            reads: 10_000,
            workers: 16,
            brake_parents: None,
            brake_window_seconds: 600,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Rollout {
    /// The order in which the parents get it. A step of 100 is implied after the last percentage.
    pub steps: Vec<Step>,
    /// How long a step's parents must stay healthy before the next step begins.
    #[serde(skip_serializing_if = "is_default")]
    pub soak_seconds: u32,
    /// How long a step's parents have to be healthy again.
    pub deadline_seconds: u32,
    /// How many objects a new revision, or a rollback, may delete or recreate without approval.
    pub deletion_budget: u32,
    /// How many parents may fail, or stay unhealthy, with no rollback.
    pub failure_budget: u32,
    /// Raise it to try a revision again that was rolled back.
    pub attempt: u32,
}

impl Default for Rollout {
    fn default() -> Self {
        Self {
            steps: vec![Step::percent(10), Step::percent(50)],
            soak_seconds: 0,
            deadline_seconds: 600,
            deletion_budget: 0,
            failure_budget: 0,
            attempt: 0,
        }
    }
}

impl Spec {
    /// Checks a spec that is asked for. One that is on record runs with [`MAX_WORKERS`] at most.
    pub fn check_new(&self) -> anyhow::Result<()> {
        ensure!(
            self.limits.workers <= MAX_WORKERS,
            "spec.limits.workers must be at most {MAX_WORKERS}"
        );
        Ok(())
    }

    pub fn check(&self) -> anyhow::Result<()> {
        let Limits {
            cpu_milliseconds,
            memory_mib,
            output_mib,
            reads,
            workers,
            brake_window_seconds,
            ..
        } = self.limits;
        for (field, value) in [
            ("limits.cpuMilliseconds", cpu_milliseconds),
            ("limits.memoryMiB", memory_mib),
            ("limits.outputMiB", output_mib),
            ("limits.reads", reads),
            ("limits.workers", workers),
            ("limits.brakeWindowSeconds", brake_window_seconds),
            ("rollout.deadlineSeconds", self.rollout.deadline_seconds),
        ] {
            ensure!(value > 0, "spec.{field} must be at least 1");
        }
        steps::check(&self.rollout.steps)
    }

    /// Without the controls, which take effect at once and are no part of a revision's record.
    pub fn without_controls(&self) -> Self {
        Self { suspend: false, approval: None, ..self.clone() }
    }

    /// Whether the two would make one component write the same.
    pub fn has_effect_of(&self, other: &Self) -> bool {
        self.trusted_namespaces == other.trusted_namespaces && self.has_settings_of(other)
    }

    /// As [`Self::has_effect_of`], whomever each trusts.
    pub fn has_settings_of(&self, other: &Self) -> bool {
        (&self.config, &self.overrides, &self.remote, &self.adoption)
            == (&other.config, &other.overrides, &other.remote, &other.adoption)
    }

    /// The name of a revision with this spec, given its name with no trust and no overrides.
    pub fn revision_from(&self, plain: String) -> String {
        if is_default(&self.trusted_namespaces) && self.overrides.is_empty() {
            return plain;
        }
        let effect = serde_json::json!([plain, self.trusted_namespaces, self.overrides]);
        hex::encode(crate::marks::hash_of(&effect))
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
