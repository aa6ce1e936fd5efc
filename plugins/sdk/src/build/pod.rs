//! The Pod template that every workload has, and the clashes that it can hold.

use std::fmt;

use k8s_openapi::api::core::v1::{
    Affinity, Container, LocalObjectReference, PodSecurityContext, PodSpec, PodTemplateSpec,
    Toleration, Volume,
};

use super::{ContainerBuilder, Meta, Pairs, StringMap, append, non_empty};

/// A workload whose spec is `S`, with its Pod template.
#[derive(Clone, Debug)]
#[must_use]
pub struct Workload<S> {
    pub(super) spec: S,
    pub(super) pod: Pod,
}

/// A Pod template by itself, with the labels of `meta`.
pub fn pod_template(meta: Meta) -> Workload<()> {
    Workload::new(meta, ())
}

impl Workload<()> {
    pub fn build(self) -> Result<PodTemplateSpec, BuildError> {
        Ok(self.pod.finish("Pod template", &[])?.1)
    }
}

impl<S> Workload<S> {
    pub(super) fn new(meta: Meta, spec: S) -> Self {
        Self { spec, pod: Pod { meta, ..Pod::default() } }
    }

    pub fn container(mut self, container: impl Into<ContainerBuilder>) -> Self {
        let container = self.pod.take(container.into());
        self.pod.spec.containers.push(container);
        self
    }

    pub fn init_container(mut self, container: impl Into<ContainerBuilder>) -> Self {
        let container = self.pod.take(container.into());
        append(&mut self.pod.spec.init_containers, [container]);
        self
    }

    /// Adds volumes beyond those that the containers' mounts bring.
    pub fn volumes(mut self, volumes: impl IntoIterator<Item = Volume>) -> Self {
        volumes.into_iter().for_each(|volume| self.pod.add_volume(volume));
        self
    }

    pub fn service_account(mut self, name: impl Into<String>) -> Self {
        self.pod.spec.service_account_name = non_empty(name.into());
        self
    }

    /// Labels for the Pods alone. They cannot overrule the selector.
    pub fn pod_labels(mut self, labels: impl Pairs) -> Self {
        self.pod.labels.append(&mut labels.into_map());
        self
    }

    pub fn pod_annotations(mut self, annotations: impl Pairs) -> Self {
        self.pod.annotations.append(&mut annotations.into_map());
        self
    }

    /// With a [`hash`](crate::hash) of the configuration as its value, a change restarts the Pods.
    pub fn pod_annotation(self, key: &str, value: &str) -> Self {
        self.pod_annotations([(key, value)])
    }

    pub fn node_selector(mut self, labels: impl Pairs) -> Self {
        self.pod.spec.node_selector = non_empty(labels.into_map());
        self
    }

    pub fn tolerations<'a>(mut self, all: impl IntoIterator<Item = &'a Toleration>) -> Self {
        append(&mut self.pod.spec.tolerations, all.into_iter().cloned());
        self
    }

    pub fn affinity<'a>(mut self, affinity: impl Into<Option<&'a Affinity>>) -> Self {
        self.pod.spec.affinity = affinity.into().cloned();
        self
    }

    pub fn security_context<'a>(mut self, to: impl Into<Option<&'a PodSecurityContext>>) -> Self {
        self.pod.spec.security_context = to.into().cloned();
        self
    }

    pub fn pull_secrets<'a>(
        mut self,
        secrets: impl IntoIterator<Item = &'a LocalObjectReference>,
    ) -> Self {
        append(&mut self.pod.spec.image_pull_secrets, secrets.into_iter().cloned());
        self
    }

    /// Sets any other field of the Pods.
    pub fn pod(mut self, edit: impl FnOnce(&mut PodSpec)) -> Self {
        edit(&mut self.pod.spec);
        self
    }

    /// Sets any other field of the workload's spec. `build` fills in its template and selector.
    pub fn with(mut self, edit: impl FnOnce(&mut S)) -> Self {
        edit(&mut self.spec);
        self
    }
}

/// The part of a builder that is the same for every kind, and so is compiled once.
#[derive(Clone, Debug, Default)]
pub(super) struct Pod {
    pub(super) meta: Meta,
    pub(super) spec: PodSpec,
    labels: StringMap,
    annotations: StringMap,
}

impl Pod {
    fn take(&mut self, builder: ContainerBuilder) -> Container {
        let (container, volumes) = builder.build();
        volumes.into_iter().for_each(|volume| self.add_volume(volume));
        container
    }

    fn add_volume(&mut self, volume: Volume) {
        let volumes = self.spec.volumes.get_or_insert_default();
        if !volumes.contains(&volume) {
            volumes.push(volume);
        }
    }

    /// `claims` name the volumes that the workload itself provides.
    pub(super) fn finish(
        self,
        kind: &str,
        claims: &[&str],
    ) -> Result<(Meta, PodTemplateSpec), BuildError> {
        let Self { meta, spec, labels, annotations } = self;
        if let Some(clash) = clash(&spec, claims) {
            return Err(BuildError::new(kind, &meta, &clash));
        }
        let own = Meta { name: String::new(), namespace: None, annotations, ..meta.clone() };
        let metadata = Some(own.labels(labels).build());
        Ok((meta, PodTemplateSpec { metadata, spec: Some(spec) }))
    }
}

fn clash(spec: &PodSpec, claims: &[&str]) -> Option<String> {
    let containers = || spec.containers.iter().chain(spec.init_containers.iter().flatten());
    let volumes: Vec<&str> = spec.volumes.iter().flatten().map(|v| v.name.as_str()).collect();
    if spec.containers.is_empty() {
        return Some("it has no container".into());
    }
    if let Some(name) = repeated(containers().map(|container| container.name.clone()).collect()) {
        return Some(format!("two containers are named {name:?}; rename one"));
    }
    if let Some(name) = repeated(volumes.iter().map(|&name| name.into()).collect()) {
        return Some(format!("two different volumes are named {name:?}; rename one"));
    }
    containers().find_map(|container| {
        let clash = container_clash(container, &[&volumes, claims].concat())?;
        Some(format!("container {:?} {clash}", container.name))
    })
}

fn container_clash(container: &Container, volumes: &[&str]) -> Option<String> {
    let mounts = || container.volume_mounts.iter().flatten();
    let ports = || container.ports.iter().flatten();
    if let Some(mount) = mounts().find(|mount| !volumes.contains(&mount.name.as_str())) {
        return Some(format!("mounts {:?}, which is not a volume of the Pod; add it", mount.name));
    }
    if let Some(path) = repeated(mounts().map(|mount| mount.mount_path.clone()).collect()) {
        return Some(format!("has two mounts at {path:?}; move one"));
    }
    if let Some(name) = repeated(ports().filter_map(|port| port.name.clone()).collect()) {
        return Some(format!("has two ports named {name:?}; rename one"));
    }
    let addresses = ports().map(|port| {
        format!("{}/{}", port.container_port, port.protocol.as_deref().unwrap_or("TCP"))
    });
    repeated(addresses.collect()).map(|port| format!("has port {port} twice; change one"))
}

fn repeated(mut items: Vec<String>) -> Option<String> {
    while let Some(item) = items.pop() {
        if items.contains(&item) {
            return Some(item);
        }
    }
    None
}

/// A workload that the API server would refuse. `?` makes it a [`Halt::Invalid`](crate::Halt).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError(String);

impl BuildError {
    pub(super) fn new(kind: &str, meta: &Meta, fault: &str) -> Self {
        Self(format!("{kind} {}: {fault}", meta.name))
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BuildError {}
