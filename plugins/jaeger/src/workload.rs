//! What every Pod of an instance has in common: flags, mounts, merged settings and probes.

use pintle_sdk::build::{
    ContainerBuilder, Mount, StringMap, Workload, container, http_get, non_empty, string_map,
};
use pintle_sdk::k8s::api::core::v1::{PodTemplateSpec, Probe};
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::LabelSelector;
use pintle_sdk::prelude::*;

use crate::live;
use crate::options::Flags;
use crate::spec::Common;

const ISTIO_OFF: [(&str, &str); 1] = [("sidecar.istio.io/inject", "false")];

/// A container in the making, to which each feature adds its flags and files.
pub struct Process {
    pub settings: Common,
    pub flags: Flags,
    /// Those beyond the user's, by path.
    pub mounts: Vec<(&'static str, Mount)>,
}

impl Process {
    pub fn new(settings: Common, flags: Flags) -> Self {
        Self { settings, flags, mounts: Vec::new() }
    }

    pub fn container(&self, name: &str, image: String) -> ContainerBuilder {
        self.with_mounts(container(name, image))
            .args(self.flags.args())
            .resources(&self.settings.resources)
            .pull_policy(self.settings.image_pull_policy.as_str())
            .security_context(&self.settings.container_security_context)
    }

    pub fn with_mounts(&self, container: ContainerBuilder) -> ContainerBuilder {
        let container = container.mounts(self.settings.volume_mounts.iter().cloned());
        self.mounts.iter().fold(container, |all, (path, mount)| all.mount(*path, mount.clone()))
    }

    /// Gives a workload the settings that belong to the Pod. The user's annotations win over ours.
    pub fn pod<S>(&self, workload: Workload<S>, annotations: &StringMap) -> Workload<S> {
        let settings = &self.settings;
        workload
            .pod_annotations(ISTIO_OFF)
            .pod_annotations(annotations)
            .pod_annotations(&settings.annotations)
            .volumes(settings.volumes.iter().cloned())
            .service_account(&settings.service_account)
            .affinity(&settings.affinity)
            .tolerations(&settings.tolerations)
            .security_context(&settings.security_context)
            .pull_secrets(&settings.image_pull_secrets)
    }
}

/// Asks Prometheus to scrape an admin port, or with none not to scrape, and keeps Linkerd out.
pub fn annotations(admin_port: Option<i32>) -> StringMap {
    let mut annotations = string_map([("linkerd.io/inject", "disabled")]);
    annotations.insert("prometheus.io/scrape".into(), admin_port.is_some().to_string());
    annotations.extend(admin_port.map(|port| ("prometheus.io/port".into(), port.to_string())));
    annotations
}

pub fn with_probes(
    container: ContainerBuilder,
    admin_port: i32,
    liveness: Option<&Probe>,
) -> ContainerBuilder {
    let probe = || http_get(admin_port, "/");
    let default = || probe().initial_delay(5).period(15).failure_threshold(5).into();
    container
        .liveness(liveness.cloned().unwrap_or_else(default))
        .readiness(probe().initial_delay(1))
}

/// Adds a variable for each key of a Secret, if one is named.
pub fn with_secret(container: ContainerBuilder, secret: &str) -> ContainerBuilder {
    if secret.is_empty() { container } else { container.env_from_secret(secret) }
}

/// A selector can never change, so a workload keeps its live one, and its Pods those labels.
pub fn keep_selector(
    (kind, name): (Kind, &str),
    selector: &mut LabelSelector,
    template: &mut PodTemplateSpec,
    observed: &Observed,
) -> Result<(), Halt> {
    let labels = live::field(observed, kind, name, "/spec/selector/matchLabels")?;
    if let Some(labels) = non_empty(live::string_map(&labels)) {
        let metadata = template.metadata.get_or_insert_default();
        metadata.labels.get_or_insert_default().append(&mut labels.clone());
        selector.match_labels = Some(labels);
    }
    Ok(())
}
