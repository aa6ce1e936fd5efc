//! A Service in front of the Pods that its metadata selects.

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};

use super::{Meta, Pairs, Port, append, non_empty};

#[derive(Clone, Debug)]
#[must_use]
pub struct ServiceBuilder {
    meta: Meta,
    spec: ServiceSpec,
}

pub fn service(meta: Meta) -> ServiceBuilder {
    let spec = ServiceSpec { selector: non_empty(meta.selector.clone()), ..ServiceSpec::default() };
    ServiceBuilder { meta, spec }
}

impl ServiceBuilder {
    /// `target` is the container's port, by name or number.
    pub fn port(self, name: &str, port: i32, target: impl Port) -> Self {
        self.port_with(name, port, target, "TCP")
    }

    pub fn udp_port(self, name: &str, port: i32, target: impl Port) -> Self {
        self.port_with(name, port, target, "UDP")
    }

    /// Gives it no address of its own: its name resolves to the Pods.
    pub fn headless(self) -> Self {
        self.with(|spec| spec.cluster_ip = Some("None".into()))
    }

    /// Selects other Pods than the metadata does.
    pub fn selector(self, labels: impl Pairs) -> Self {
        self.with(|spec| spec.selector = non_empty(labels.into_map()))
    }

    /// Sets any other field.
    pub fn with(mut self, edit: impl FnOnce(&mut ServiceSpec)) -> Self {
        edit(&mut self.spec);
        self
    }

    pub fn build(self) -> Service {
        Service { metadata: self.meta.build(), spec: Some(self.spec), status: None }
    }

    fn port_with(self, name: &str, port: i32, target: impl Port, protocol: &str) -> Self {
        let port = ServicePort {
            name: non_empty(name.to_owned()),
            port,
            target_port: Some(target.into_port()),
            protocol: Some(protocol.into()),
            ..ServicePort::default()
        };
        self.with(|spec| append(&mut spec.ports, [port]))
    }
}
