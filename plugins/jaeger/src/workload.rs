//! What every Pod of an instance has in common: flags, mounts, merged settings and probes.

use pintle_sdk::build::{
    ContainerBuilder, Mount, StringMap, Workload, container, empty_dir, http_get, string_map,
};
use pintle_sdk::k8s::api::core::v1::{Probe, TCPSocketAction, VolumeMount};
use pintle_sdk::k8s::apimachinery::pkg::util::intstr::IntOrString;

use crate::options::Flags;
use crate::ports;
use crate::program::Program;
use crate::release::Release;
use crate::spec::Common;
use crate::variables::Variables;

const ISTIO_OFF: [(&str, &str); 1] = [("sidecar.istio.io/inject", "false")];
const ADMIN_TLS: &str = "admin.http.tls.enabled";

/// A container in the making, to which each feature adds its flags and files.
pub struct Process {
    pub settings: Common,
    pub flags: Flags,
    /// Those that a value may refer to.
    pub variables: Variables,
    /// Variables to set. A later one takes the place of an earlier one of its name.
    pub env: Vec<(String, String)>,
    /// Those beyond the user's, by path.
    pub mounts: Vec<(&'static str, Mount)>,
}

impl Process {
    pub fn new(settings: Common, flags: Flags, variables: Variables) -> Self {
        Self { settings, flags, variables, env: Vec::new(), mounts: Vec::new() }
    }

    pub fn of(program: &Program, settings: Common) -> Self {
        Self::new(settings, program.flags.clone(), program.variables.clone())
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.to_owned(), value.to_owned()));
    }

    /// For a program that writes to /tmp, which a read-only root would forbid.
    pub fn allow_temporary_files(&mut self) {
        let Common { container_security_context: context, volume_mounts, .. } = &self.settings;
        if context.as_ref().is_some_and(|it| it.read_only_root_filesystem == Some(true))
            && !volume_mounts.iter().any(|mount| holds_path(mount, "/tmp"))
        {
            self.mounts.push(("/tmp", empty_dir("temporary-files")));
        }
    }

    pub fn container(&self, name: &str, release: &Release) -> ContainerBuilder {
        let escape = |text: &String| self.variables.escape(text);
        let container = self
            .with_mounts(container(name, &release.image))
            .args(self.flags.args().iter().map(escape))
            .resources(&self.settings.resources)
            .pull_policy(self.settings.image_pull_policy.as_str())
            .security_context(&self.settings.container_security_context);
        let container = if release.is_chosen { container } else { container.pull_once() };
        self.env.iter().fold(container, |all, (name, value)| all.env(name, escape(value)))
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

/// Whether `path` is the mount's own, or lies under it.
pub fn holds_path(mount: &VolumeMount, path: &str) -> bool {
    let rest = path.strip_prefix(mount.mount_path.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Asks Prometheus to scrape a program, or with none not to scrape, and keeps Linkerd out.
pub fn annotations(program: Option<&Program>) -> StringMap {
    let mut annotations = string_map([("linkerd.io/inject", "disabled")]);
    annotations.insert("prometheus.io/scrape".into(), program.is_some().to_string());
    if let Some(Program { role, flags, .. }) = program {
        let route = flags.get("metrics-http-route").filter(|&route| route != "/metrics");
        let port = ports::admin(*role).port(flags);
        annotations.insert("prometheus.io/port".into(), port.to_string());
        annotations.extend(route.map(|route| ("prometheus.io/path".into(), route.into())));
        if flags.is_true(ADMIN_TLS) {
            annotations.insert("prometheus.io/scheme".into(), "https".into());
        }
    }
    annotations
}

pub fn with_probes(
    container: ContainerBuilder,
    Program { role, flags, .. }: &Program,
    liveness: Option<&Probe>,
) -> ContainerBuilder {
    let port = ports::admin(*role).port(flags);
    let probe: Probe = if !flags.text("admin.http.tls.client-ca").is_empty() {
        // The kubelet has no client certificate.
        let action = TCPSocketAction { port: IntOrString::Int(port), host: None };
        Probe { tcp_socket: Some(action), ..Probe::default() }
    } else if flags.is_true(ADMIN_TLS) {
        http_get(port, "/").https(true).into()
    } else {
        http_get(port, "/").into()
    };
    let default = || Probe {
        initial_delay_seconds: Some(5),
        period_seconds: Some(15),
        failure_threshold: Some(5),
        ..probe.clone()
    };
    container
        .liveness(liveness.cloned().unwrap_or_else(default))
        .readiness(Probe { initial_delay_seconds: Some(1), ..probe })
}

/// Adds a variable for each key of a Secret, if one is named.
pub fn with_secret(container: ContainerBuilder, secret: &str) -> ContainerBuilder {
    if secret.is_empty() { container } else { container.env_from_secret(secret) }
}
