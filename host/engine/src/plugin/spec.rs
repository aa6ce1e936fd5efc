//! The `spec` of a Plugin: the same type in a bundle's file and in the cluster.

use std::path::Path;
use std::time::Duration;

use anyhow::ensure;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::yaml;

pub const API_VERSION: &str = "pintle.dev/v1alpha1";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Spec {
    /// Where the component comes from. If absent, the bundle's module of this name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The plugin's own settings, checked against its schema.
    pub config: Map<String, Value>,
    /// The other clusters that the plugin may write to.
    pub remote: Remote,
    /// What the plugin may take over from others.
    pub adoption: Adoption,
    /// What the plugin may use, and its deletion brake.
    pub limits: Limits,
    /// How a new revision replaces the running one.
    pub rollout: Rollout,
    /// Lets what is held go ahead. The value is in `status.approval`, or in the host's log.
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
    /// The hosts of other clusters that the plugin may write to, each exact or `*.suffix`.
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
    /// Parents that are reconciled at once.
    pub workers: u32,
    /// The deletion brake engages when more than this many parents lose children within the
    /// window, although their specs did not change.
    pub brake_parents: u32,
    /// The deletion brake's window.
    pub brake_window_seconds: u32,
}

impl Default for Limits {
    fn default() -> Self {
        let call = pintle_sandbox::Limits::default();
        Self {
            cpu_milliseconds: call.cpu.as_millis() as u32,
            memory_mib: (call.memory_bytes >> 20) as u32,
            output_mib: (call.output_bytes >> 20) as u32,
            reads: call.reads as u32,
            workers: 16,
            brake_parents: 10,
            brake_window_seconds: 600,
        }
    }
}

impl Limits {
    pub fn per_call(&self) -> pintle_sandbox::Limits {
        pintle_sandbox::Limits {
            cpu: Duration::from_millis(self.cpu_milliseconds.into()),
            memory_bytes: (self.memory_mib as usize) << 20,
            output_bytes: (self.output_mib as usize) << 20,
            reads: self.reads as usize,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Rollout {
    /// Rising percentages of the parents. A last step of 100 is implied.
    pub steps: Vec<u8>,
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
            steps: vec![10, 50],
            deadline_seconds: 600,
            deletion_budget: 0,
            failure_budget: 0,
            attempt: 0,
        }
    }
}

impl Spec {
    /// Reads a Plugin file. Returns its `metadata.name` too, if it has one.
    pub fn read(path: &Path) -> anyhow::Result<(Option<String>, Self)> {
        let documents = yaml::read(path)?;
        let [document] = &documents[..] else {
            anyhow::bail!(
                "{} holds {} documents, and should hold one Plugin",
                path.display(),
                documents.len()
            );
        };
        for (field, wanted) in [("apiVersion", API_VERSION), ("kind", "Plugin")] {
            ensure!(
                document.value[field] == wanted,
                document.error(field, format!("it must be {wanted}"))
            );
        }
        let known = ["apiVersion", "kind", "metadata", "spec", "status"];
        if let Some((field, _)) =
            crate::json::members(&document.value).find(|(key, _)| !known.contains(&key.as_str()))
        {
            return Err(document.error(field, "a Plugin has no such field; settings go under spec"));
        }
        let spec = document.get("spec").filter(|spec| !spec.value.is_null());
        let name = document.value["metadata"]["name"].as_str().map(String::from);
        Ok((name, spec.map(|spec| spec.decode()).transpose()?.unwrap_or_default()))
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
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
        let steps = &self.rollout.steps;
        let rising =
            steps.is_sorted_by(|a, b| a < b) && steps.iter().all(|step| (1..=100).contains(step));
        ensure!(rising, "spec.rollout.steps must be rising percentages from 1 to 100");
        Ok(())
    }
}
