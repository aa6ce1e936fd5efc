//! The few fields of a Pod that the plugin reads.

use pintle_sdk::prelude::*;

use super::items;

custom_resource! {
    pub struct Pod: "v1", "pods" { spec: PodSpec, status: PodStatus }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodStatus {
    phase: Option<String>,
    container_statuses: Option<Vec<ContainerStatus>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ContainerStatus {
    #[serde(default)]
    ready: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum PodState {
    Failed,
    Pending,
    /// With a container that is not ready.
    Running,
    Ready,
    Unknown,
}

impl Pod {
    pub fn state(&self) -> PodState {
        let Some(status) = &self.status else { return PodState::Unknown };
        let ready = items(&status.container_statuses).iter().all(|container| container.ready);
        match status.phase.as_deref() {
            Some("Failed") => PodState::Failed,
            Some("Pending") => PodState::Pending,
            Some("Running") if ready => PodState::Ready,
            Some("Running") => PodState::Running,
            _ => PodState::Unknown,
        }
    }
}
