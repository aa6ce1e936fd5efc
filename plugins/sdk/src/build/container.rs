//! A container, with the volumes that its mounts need.

use k8s_openapi::api::core::v1::{
    Container, ContainerPort, EnvFromSource, EnvVar, EnvVarSource, Probe, ResourceRequirements,
    SecretEnvSource, SecurityContext, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::{Mount, append, non_empty};

#[derive(Clone, Debug)]
#[must_use]
pub struct ContainerBuilder {
    container: Container,
    volumes: Vec<Volume>,
}

pub fn container(name: impl Into<String>, image: impl Into<String>) -> ContainerBuilder {
    Container { name: name.into(), image: Some(image.into()), ..Container::default() }.into()
}

/// Requests and limits, as in `requirements(&[("cpu", "100m")], &[("memory", "1Gi")])`.
pub fn requirements(requests: &[(&str, &str)], limits: &[(&str, &str)]) -> ResourceRequirements {
    let list = |amounts: &[(&str, &str)]| {
        let entry = |&(name, amount): &(&str, &str)| (name.to_owned(), Quantity(amount.into()));
        non_empty(amounts.iter().map(entry).collect())
    };
    ResourceRequirements { requests: list(requests), limits: list(limits), claims: None }
}

/// A user's text for an argument or a variable's value, where Kubernetes would expand `$(NAME)`.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

impl ContainerBuilder {
    pub fn command(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        append(&mut self.container.command, words.into_iter().map(Into::into));
        self
    }

    /// Adds to the arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        append(&mut self.container.args, args.into_iter().map(Into::into));
        self
    }

    pub fn arg(self, arg: impl Into<String>) -> Self {
        self.args([arg.into()])
    }

    pub fn port(self, name: &str, number: i32) -> Self {
        self.port_with(name, number, "TCP")
    }

    pub fn udp_port(self, name: &str, number: i32) -> Self {
        self.port_with(name, number, "UDP")
    }

    /// Sets a variable. A later one of the same name takes its place.
    pub fn env(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env_var(EnvVar { name: name.into(), value: non_empty(value.into()), value_from: None })
    }

    /// Sets a variable from [`secret_key`](super::secret_key) or its like.
    pub fn env_from(self, name: impl Into<String>, source: EnvVarSource) -> Self {
        self.env_var(EnvVar { name: name.into(), value: None, value_from: Some(source) })
    }

    pub fn env_vars(self, variables: impl IntoIterator<Item = EnvVar>) -> Self {
        variables.into_iter().fold(self, Self::env_var)
    }

    /// Makes a variable of every key of a Secret.
    pub fn env_from_secret(mut self, name: impl Into<String>) -> Self {
        let secret_ref = Some(SecretEnvSource { name: name.into(), optional: None });
        append(&mut self.container.env_from, [EnvFromSource { secret_ref, ..Default::default() }]);
        self
    }

    /// Mounts a volume, and gives it to the Pod.
    pub fn mount(mut self, path: impl Into<String>, Mount { volume, mount }: Mount) -> Self {
        self.volumes.extend(volume);
        self.mounts([VolumeMount { mount_path: path.into(), ..mount }])
    }

    /// Adds mounts whose volumes the Pod gets in another way.
    pub fn mounts(mut self, mounts: impl IntoIterator<Item = VolumeMount>) -> Self {
        append(&mut self.container.volume_mounts, mounts);
        self
    }

    pub fn readiness(mut self, probe: impl Into<Probe>) -> Self {
        self.container.readiness_probe = Some(probe.into());
        self
    }

    pub fn liveness(mut self, probe: impl Into<Probe>) -> Self {
        self.container.liveness_probe = Some(probe.into());
        self
    }

    pub fn resources<'a>(mut self, resources: impl Into<Option<&'a ResourceRequirements>>) -> Self {
        self.container.resources = resources.into().cloned().and_then(non_empty);
        self
    }

    pub fn security_context<'a>(mut self, context: impl Into<Option<&'a SecurityContext>>) -> Self {
        self.container.security_context = context.into().cloned();
        self
    }

    pub fn pull_policy<'a>(mut self, policy: impl Into<Option<&'a str>>) -> Self {
        self.container.image_pull_policy = policy.into().map(Into::into).and_then(non_empty);
        self
    }

    /// Keeps a Node from pulling a floating image (`latest`, or no tag) again at each start, as
    /// Kubernetes would by default. A pull policy that is already set stays.
    pub fn pull_once(mut self) -> Self {
        let image = self.container.image.as_deref().unwrap_or_default();
        let name = image.split('@').next().unwrap_or_default();
        let tag = name.rsplit('/').next().and_then(|name| name.split_once(':')).map(|it| it.1);
        if tag.map_or(name == image, |tag| tag == "latest") {
            self.container.image_pull_policy.get_or_insert_with(|| "IfNotPresent".into());
        }
        self
    }

    /// Sets any other field.
    pub fn with(mut self, edit: impl FnOnce(&mut Container)) -> Self {
        edit(&mut self.container);
        self
    }

    /// The container and the volumes that it needs, as for a sidecar in someone else's Pod.
    pub fn build(self) -> (Container, Vec<Volume>) {
        (self.container, self.volumes)
    }

    fn port_with(mut self, name: &str, container_port: i32, protocol: &str) -> Self {
        let (name, protocol) = (non_empty(name.to_owned()), Some(protocol.into()));
        let port = ContainerPort { name, container_port, protocol, ..ContainerPort::default() };
        append(&mut self.container.ports, [port]);
        self
    }

    // Server-side apply refuses two variables of one name.
    fn env_var(mut self, variable: EnvVar) -> Self {
        let variables = self.container.env.get_or_insert_default();
        match variables.iter_mut().find(|earlier| earlier.name == variable.name) {
            Some(earlier) => *earlier = variable,
            None => variables.push(variable),
        }
        self
    }
}

impl From<Container> for ContainerBuilder {
    fn from(container: Container) -> Self {
        Self { container, volumes: Vec::new() }
    }
}
