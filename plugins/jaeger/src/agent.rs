//! The agent: on every node, or as a sidecar in an application's Pod.

use pintle_sdk::build::{self, ContainerBuilder, StringMap, append, field_ref, meta, non_empty};
use pintle_sdk::k8s::api::apps::v1::{DaemonSet, Deployment};
use pintle_sdk::k8s::api::core::v1::{Container, EnvVar, LocalObjectReference, Volume};
use pintle_sdk::names::{label_value, service_host};
use pintle_sdk::prelude::*;
use pintle_sdk::selector;

use crate::instance::{Instance, or};
use crate::openshift::trust;
use crate::ports::{self, COLLECTOR_GRPC};
use crate::program::Role;
use crate::services;
use crate::sidecar::INJECTED;
use crate::spec::Common;
use crate::workload::{self, Process, with_probes};

pub const SIDECAR_NAME: &str = "jaeger-agent";
pub const COLLECTOR_FLAG: &str = "reporter.grpc.host-port";

pub fn is_on_every_node(instance: &Instance) -> bool {
    instance.spec.agent.strategy.eq_ignore_ascii_case("DaemonSet")
}

pub fn daemon_set(instance: &Instance, observed: &Observed) -> Result<DaemonSet, Halt> {
    let spec = &instance.spec.agent;
    let mut process = process(instance, instance.merged(&spec.common));
    trust::report_over_tls(instance, &mut process, true);
    let agent = container(instance, &process, "jaeger-agent-daemonset").with(|container| {
        for port in container.ports.iter_mut().flatten() {
            port.host_port = Some(port.container_port);
        }
    });
    let agent = with_probes(agent, &instance.agent, spec.common.liveness_probe.as_ref());

    let name = instance.named("-agent-daemonset");
    let meta = meta(&name)
        .selected_by(instance.labels(&instance.named("-agent"), "agent"))
        .selected_by(&process.settings.labels);
    let dns_policy = if spec.host_network.is_some() { "ClusterFirstWithHostNet" } else { "" };
    let mut daemon_set = process
        .pod(build::daemon_set(meta), &workload::annotations(Some(&instance.agent)))
        .container(instance.config.with_proxy(agent))
        .pod(|pod| {
            pod.host_network = spec.host_network.and_then(non_empty);
            pod.dns_policy = non_empty(or(&spec.dns_policy, dns_policy).to_owned());
            pod.priority_class_name = non_empty(spec.priority_class_name.clone());
            pod.enable_service_links = Some(false);
        })
        .build()?;
    selector::keep_live(&mut daemon_set, observed)?;
    Ok(daemon_set)
}

/// The Deployment that a sidecar goes into, without the sidecar.
pub struct Application<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub containers: Vec<&'a str>,
    pub ports: Vec<i64>,
    pub pod_labels: &'a StringMap,
}

/// All that comes with an agent.
pub struct Sidecar {
    pub container: Container,
    pub volumes: Vec<Volume>,
    pub pull_secrets: Vec<LocalObjectReference>,
    /// For the application's containers.
    pub variables: Vec<(&'static str, String)>,
    pub admin_port: i32,
}

impl Sidecar {
    pub fn new(instance: &Instance, application: &Application) -> Self {
        let spec = &instance.spec.agent;
        // The Pod is not Jaeger's, so of the top-level settings only resources apply.
        let settings = Common {
            resources: instance.merged(&spec.common).resources,
            container_security_context: spec.sidecar_security_context.clone(),
            ..spec.common.clone()
        };
        let mut process = process(instance, settings);
        trust::report_over_tls(instance, &mut process, false);
        process.flags.set_default("agent.tags", &application.tags());

        let admin_port = ports::admin(Role::Agent).port(&process.flags);
        let mut agent = container(instance, &process, SIDECAR_NAME)
            .env_from("POD_NAME", field_ref("metadata.name"))
            .env_from("HOST_IP", field_ref("status.hostIP"));
        if !application.ports.contains(&admin_port.into()) {
            agent = with_probes(agent, &instance.agent, None);
        }
        let (container, ours) = instance.config.with_proxy(agent).build();
        let Common { mut volumes, image_pull_secrets: pull_secrets, .. } = process.settings;
        volumes.extend(ours);
        Self { container, volumes, pull_secrets, variables: application.variables(), admin_port }
    }
}

impl Application<'_> {
    fn tags(&self) -> String {
        let Self { name, namespace, .. } = self;
        let container = match self.containers[..] {
            [only] => format!("container.name={only},"),
            _ => String::new(),
        };
        // The agent fills in the variables itself.
        format!(
            "cluster=undefined,{container}deployment.name={name},host.ip=${{HOST_IP:}},\
             pod.name=${{POD_NAME:}},pod.namespace={namespace}"
        )
    }

    fn variables(&self) -> Vec<(&'static str, String)> {
        let keys = ["app.kubernetes.io/instance", "app.kubernetes.io/name", "app"];
        let Some(service) = keys.iter().find_map(|key| self.pod_labels.get(*key)) else {
            return Vec::new();
        };
        vec![
            ("JAEGER_SERVICE_NAME", format!("{service}.{}", self.namespace)),
            ("JAEGER_PROPAGATION", "jaeger,b3,w3c".into()),
        ]
    }
}

/// Gives one of the instance's own Deployments a sidecar.
pub fn inject(instance: &Instance, deployment: &mut Deployment) {
    let Deployment { metadata, spec, .. } = deployment;
    let template = &mut spec.get_or_insert_default().template;
    let pod = template.spec.get_or_insert_default();
    let ports = pod.containers.iter().flat_map(|container| container.ports.iter().flatten());
    let application = Application {
        name: metadata.name.as_deref().unwrap_or_default(),
        namespace: instance.namespace,
        containers: pod.containers.iter().map(|container| container.name.as_str()).collect(),
        ports: ports.map(|port| port.container_port.into()).collect(),
        pod_labels: template.metadata.get_or_insert_default().labels.get_or_insert_default(),
    };
    let Sidecar { container, mut volumes, mut pull_secrets, variables, .. } =
        Sidecar::new(instance, &application);

    for container in &mut pod.containers {
        let variables = variables.iter().cloned().map(|(name, value)| EnvVar {
            name: name.into(),
            value: Some(value),
            value_from: None,
        });
        append(&mut container.env, variables);
    }
    pod.containers.push(container);
    volumes.retain(|new| !pod.volumes.iter().flatten().any(|old| old.name == new.name));
    append(&mut pod.volumes, volumes);
    pull_secrets.retain(|new| !pod.image_pull_secrets.iter().flatten().any(|old| old == new));
    append(&mut pod.image_pull_secrets, pull_secrets);
    let labels = metadata.labels.get_or_insert_default();
    labels.insert(INJECTED.into(), label_value(instance.name).into());
}

fn process(instance: &Instance, settings: Common) -> Process {
    let mut process = Process::of(&instance.agent, settings);
    // A headless Service leads straight to the Pods, and so to the port that they listen on.
    let host = service_host(&services::headless_name(instance), instance.namespace);
    let port = COLLECTOR_GRPC.port(&instance.collector().flags);
    process.flags.set_default(COLLECTOR_FLAG, &format!("dns:///{host}:{port}"));
    trust::mount_both(instance, &mut process);
    process
}

fn container(instance: &Instance, process: &Process, name: &str) -> ContainerBuilder {
    ports::declare(process.container(name, &instance.agent.release), &instance.agent)
}
