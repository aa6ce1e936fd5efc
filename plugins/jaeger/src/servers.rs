//! The Deployments: all-in-one, or collector, query and ingester.

use pintle_sdk::build::{
    self, ContainerBuilder, StringMap, Workload, container, empty_dir, meta, non_empty,
};
use pintle_sdk::k8s::api::apps::v1::{Deployment, DeploymentSpec, DeploymentStrategy};
use pintle_sdk::k8s::apimachinery::pkg::util::intstr::IntOrString;
use pintle_sdk::prelude::*;

use crate::config::Image;
use crate::files::Files;
use crate::instance::{Backend, Instance, Strategy};
use crate::openshift::{proxy, trust};
use crate::options::Flags;
use crate::services::{COLLECTOR_ADMIN, QUERY_ADMIN, otlp_ports};
use crate::spec::Common;
use crate::workload::{self, Process, with_probes, with_secret};
use crate::{agent, sidecar};

const INGESTER_ADMIN: i32 = 14270;

pub fn deployments(
    instance: &Instance,
    files: &Files,
    observed: &Observed,
) -> Result<Vec<Deployment>, Halt> {
    if instance.strategy == Strategy::AllInOne {
        return Ok(vec![all_in_one(instance, files, observed)?]);
    }
    let mut all = vec![collector(instance, files, observed)?, query(instance, files, observed)?];
    if instance.strategy == Strategy::Streaming {
        all.push(ingester(instance, observed)?);
    }
    Ok(all)
}

fn all_in_one(instance: &Instance, files: &Files, observed: &Observed) -> Result<Deployment, Halt> {
    let spec = &instance.spec.all_in_one;
    let flags = &instance.flags.all_in_one;
    let mut server = Server::new(instance, "all-in-one", &spec.common, flags, COLLECTOR_ADMIN);
    for file in files.ui.iter().chain(&files.sampling) {
        file.give_to(&mut server.process, instance);
    }
    trust::serve_tls(instance, &mut server.process);
    trust::mount_both(instance, &mut server.process);
    server.use_storage(instance.storage);

    let jaeger = server
        .container("jaeger", Image::AllInOne, &spec.image)
        .env("METRICS_STORAGE_TYPE", &spec.metrics_storage.type_)
        .env("COLLECTOR_ZIPKIN_HOST_PORT", ":9411")
        .env("JAEGER_DISABLED", (spec.tracing_enabled == Some(false)).to_string())
        .udp_port("zk-compact-trft", 5775)
        .port("config-rest", 5778)
        .udp_port("jg-compact-trft", 6831)
        .udp_port("jg-binary-trft", 6832)
        .port("zipkin", 9411)
        .port("c-tchan-trft", 14267)
        .port("c-binary-trft", 14268)
        .port("grpc-query", 16685)
        .port("query", 16686)
        .port("admin-http", server.admin_port)
        .port("grpc", 14250);
    let prometheus = spec.metrics_storage.prometheus().and_then(non_empty);
    let jaeger = instance.config.with_proxy(with_prometheus(jaeger, prometheus));

    let deployment = server
        .deployment(&spec.strategy, with_otlp(jaeger, flags))
        .pod(|pod| pod.priority_class_name = non_empty(spec.priority_class_name.clone()));
    finish(proxy::guard(instance, &server.name, deployment, observed)?, observed)
}

fn collector(instance: &Instance, files: &Files, observed: &Observed) -> Result<Deployment, Halt> {
    let spec = &instance.spec.collector;
    let flags = &instance.flags.collector;
    let streaming = instance.strategy == Strategy::Streaming;
    let mut server = Server::new(instance, "collector", &spec.common, flags, COLLECTOR_ADMIN);
    files.sampling.iter().for_each(|file| file.give_to(&mut server.process, instance));
    trust::serve_tls(instance, &mut server.process);
    trust::mount_trusted(instance, &mut server.process);
    server.use_storage(if streaming { Backend::Kafka } else { instance.storage });

    let jaeger = server
        .container("jaeger-collector", Image::Collector, &spec.image)
        .env("COLLECTOR_ZIPKIN_HOST_PORT", ":9411")
        .port("zipkin", 9411)
        .port("c-tchan-trft", 14267)
        .port("c-binary-trft", 14268)
        .port("admin-http", server.admin_port)
        .port("grpc", 14250)
        .with(|container| container.lifecycle.clone_from(&spec.lifecycle));
    let jaeger = with_secret(jaeger, if streaming { &spec.kafka_secret_name } else { "" });

    let deployment = server
        .deployment(&spec.strategy, with_otlp(instance.config.with_proxy(jaeger), flags))
        .replicas(spec.replicas)
        .node_selector(spec.node_selector.iter().flatten())
        .pod(|pod| {
            pod.priority_class_name = non_empty(spec.priority_class_name.clone());
            pod.termination_grace_period_seconds = spec.termination_grace_period_seconds;
        });
    finish(deployment, observed)
}

fn query(instance: &Instance, files: &Files, observed: &Observed) -> Result<Deployment, Halt> {
    let spec = &instance.spec.query;
    let traced = spec.tracing_enabled != Some(false);
    let mut server =
        Server::new(instance, "query", &spec.common, &instance.flags.query, QUERY_ADMIN);
    if traced {
        server.annotations.insert(sidecar::INJECT.into(), instance.name.into());
    }
    files.ui.iter().for_each(|file| file.give_to(&mut server.process, instance));
    trust::mount_trusted(instance, &mut server.process);
    server.use_storage(instance.storage);

    let jaeger = server
        .container("jaeger-query", Image::Query, &spec.image)
        .env("METRICS_STORAGE_TYPE", &spec.metrics_storage.type_)
        .env("JAEGER_DISABLED", (!traced).to_string())
        .port("grpc-query", 16685)
        .port("query", 16686)
        .port("admin-http", server.admin_port);
    let jaeger =
        instance.config.with_proxy(with_prometheus(jaeger, spec.metrics_storage.prometheus()));

    let deployment = server
        .deployment(&spec.strategy, jaeger)
        .replicas(spec.replicas)
        .node_selector(spec.node_selector.iter().flatten())
        .pod(|pod| pod.priority_class_name = non_empty(spec.priority_class_name.clone()));
    let mut query = finish(proxy::guard(instance, &server.name, deployment, observed)?, observed)?;
    if traced {
        agent::inject(instance, &mut query);
    }
    Ok(query)
}

fn ingester(instance: &Instance, observed: &Observed) -> Result<Deployment, Halt> {
    let spec = &instance.spec.ingester;
    let flags = &instance.flags.ingester;
    let mut server = Server::new(instance, "ingester", &spec.common, flags, INGESTER_ADMIN);
    trust::mount_trusted(instance, &mut server.process);
    server.use_storage(instance.storage);

    let jaeger = server
        .container("jaeger-ingester", Image::Ingester, &spec.image)
        .port("admin-http", server.admin_port);
    let jaeger = instance.config.with_proxy(with_secret(jaeger, &spec.kafka_secret_name));

    let deployment = server
        .deployment(&spec.strategy, jaeger)
        .replicas(spec.replicas)
        .node_selector(spec.node_selector.iter().flatten());
    let mut ingester = finish(deployment, observed)?;
    // Unlike the others, it has its annotations on the Pods alone.
    ingester.metadata.annotations = None;
    Ok(ingester)
}

/// What the four Deployments share.
struct Server<'a> {
    instance: &'a Instance<'a>,
    name: String,
    component: &'static str,
    process: Process,
    storage: Backend,
    admin_port: i32,
    /// Ours, for both the Deployment and its Pods.
    annotations: StringMap,
}

impl<'a> Server<'a> {
    fn new(
        instance: &'a Instance,
        component: &'static str,
        own: &Common,
        flags: &Flags,
        default_admin_port: i32,
    ) -> Self {
        let admin_port = flags.admin_port(default_admin_port);
        Self {
            instance,
            name: match instance.strategy {
                Strategy::AllInOne => instance.name.to_owned(),
                _ => instance.named(&format!("-{component}")),
            },
            component,
            process: Process::new(instance.merged(own), flags.clone()),
            storage: instance.storage,
            admin_port,
            annotations: workload::annotations(Some(admin_port)),
        }
    }

    fn use_storage(&mut self, storage: Backend) {
        let instance = self.instance;
        self.storage = storage;
        self.process.flags.add_storage(&instance.flags.storage, storage.prefix());
        if let (Backend::Elasticsearch, Some(cluster)) = (storage, &instance.elasticsearch) {
            cluster.connect_server(&mut self.process);
        }
        if instance.storage == Backend::GrpcPlugin {
            self.process.mounts.push(("/plugin", empty_dir("plugin-volume")));
        }
    }

    fn container(&self, name: &str, image: Image, chosen: &str) -> ContainerBuilder {
        let container = self
            .process
            .container(name, self.instance.config.image(image, chosen))
            .env("SPAN_STORAGE_TYPE", self.storage.name());
        let container = with_secret(container, &self.instance.spec.storage.secret_name);
        with_probes(container, self.admin_port, self.process.settings.liveness_probe.as_ref())
    }

    fn deployment(
        &self,
        strategy: &Option<DeploymentStrategy>,
        jaeger: ContainerBuilder,
    ) -> Workload<DeploymentSpec> {
        let meta = meta(&self.name)
            .selected_by(self.instance.labels(&self.name, self.component))
            .selected_by(&self.process.settings.labels)
            .annotations(&self.annotations);
        let deployment = self
            .process
            .pod(build::deployment(meta), &self.annotations)
            .pod(|pod| pod.enable_service_links = Some(false))
            .with(|spec| spec.strategy = Some(rollout(strategy.clone())))
            .container(jaeger);
        if self.instance.storage != Backend::GrpcPlugin {
            return deployment;
        }
        let installer = container("install-plugin", &self.instance.spec.storage.grpc_plugin.image);
        deployment.init_container(self.process.with_mounts(installer))
    }
}

fn finish(deployment: Workload<DeploymentSpec>, observed: &Observed) -> Result<Deployment, Halt> {
    let mut deployment = deployment.build()?;
    let name = deployment.name().to_owned();
    let DeploymentSpec { selector, template, .. } = deployment.spec.get_or_insert_default();
    workload::keep_selector((Deployment::KIND, &name), selector, template, observed)?;
    Ok(deployment)
}

/// Spells out a rolling update's defaults. Left to the server they would belong to nobody, stay for
/// ever, and bar the way back to `Recreate`.
fn rollout(chosen: Option<DeploymentStrategy>) -> DeploymentStrategy {
    let recreate = || DeploymentStrategy { type_: Some("Recreate".into()), rolling_update: None };
    let mut strategy = chosen.unwrap_or_else(recreate);
    if strategy.type_.get_or_insert_with(|| "RollingUpdate".into()) == "RollingUpdate" {
        let limits = strategy.rolling_update.get_or_insert_default();
        for limit in [&mut limits.max_surge, &mut limits.max_unavailable] {
            limit.get_or_insert_with(|| IntOrString::String("25%".into()));
        }
    }
    strategy
}

fn with_prometheus(container: ContainerBuilder, url: Option<&str>) -> ContainerBuilder {
    url.into_iter().fold(container, |container, url| container.env("PROMETHEUS_SERVER_URL", url))
}

fn with_otlp(mut container: ContainerBuilder, flags: &Flags) -> ContainerBuilder {
    if !flags.has("collector.otlp.enabled") {
        container = container
            .env("COLLECTOR_OTLP_ENABLED", "true")
            .env("COLLECTOR_OTLP_GRPC_HOST_PORT", "0.0.0.0:4317")
            .env("COLLECTOR_OTLP_HTTP_HOST_PORT", "0.0.0.0:4318");
    }
    otlp_ports(flags).iter().fold(container, |container, &(name, port)| container.port(name, port))
}
