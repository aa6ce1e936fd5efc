//! The Deployments: all-in-one, or collector, query and ingester.

use pintle_sdk::build::{
    self, ContainerBuilder, StringMap, Workload, container, empty_dir, meta, non_empty,
};
use pintle_sdk::k8s::api::apps::v1::{Deployment, DeploymentSpec, DeploymentStrategy};
use pintle_sdk::k8s::apimachinery::pkg::util::intstr::IntOrString;
use pintle_sdk::names::service_host;
use pintle_sdk::prelude::*;
use pintle_sdk::selector;

use crate::files::Files;
use crate::instance::{Backend, Instance, Strategy};
use crate::openshift::{proxy, trust};
use crate::ports::{self, OTLP_GRPC, WITHOUT_AGENT};
use crate::program::{Program, Role};
use crate::storage::{badger, cassandra, kafka};
use crate::workload::{self, Process, with_probes, with_secret};
use crate::{agent, live, restarts, sampling, services, sidecar};

pub fn deployments(
    instance: &Instance,
    files: &Files,
    observed: &Observed,
) -> Result<Vec<Deployment>, Halt> {
    let deployment = |program: &Program| {
        let server = Server::new(instance, program, files, observed)?;
        match program.role {
            Role::AllInOne => all_in_one(server, observed),
            Role::Collector => collector(server, observed),
            Role::Query => query(server, observed),
            Role::Ingester | Role::Agent => ingester(server, observed),
        }
    };
    instance.servers().map(deployment).collect()
}

/// Whether the collector takes the traces that a query makes of itself.
pub fn takes_plain_otlp(instance: &Instance) -> bool {
    let collector = instance.collector();
    ports::of(collector).contains(&OTLP_GRPC)
        && !collector.flags.is_true("collector.otlp.grpc.tls.enabled")
}

fn all_in_one(mut server: Server, observed: &Observed) -> Result<Deployment, Halt> {
    let Server { instance, program, .. } = server;
    let spec = &instance.spec.all_in_one;
    // A built-in agent that reports elsewhere has no use for the instance's own certificate.
    let reports_here = !program.flags.has(agent::COLLECTOR_FLAG);
    if reports_here {
        trust::serve_tls(instance, &mut server.process);
    }
    trust::mount_both(instance, &mut server.process);
    server.use_storage();
    // After the storage, which would narrow the CAs that the agent needs.
    if reports_here && instance.openshift && program.release.predates(WITHOUT_AGENT) {
        trust::report_over_tls(instance, &mut server.process, true);
    }

    let is_untraced = spec.tracing_enabled == Some(false);
    let mut jaeger = server
        .container("jaeger")
        .env("METRICS_STORAGE_TYPE", &spec.metrics_storage.type_)
        .env("COLLECTOR_ZIPKIN_HOST_PORT", ":9411")
        .env("JAEGER_DISABLED", is_untraced.to_string());
    if is_untraced {
        // Jaeger traces itself with OpenTelemetry, which does not read that variable.
        jaeger = jaeger.env("OTEL_TRACES_SAMPLER", "always_off");
    }
    let prometheus = spec.metrics_storage.prometheus().and_then(non_empty);
    let jaeger = instance.config.with_proxy(server.with_prometheus(jaeger, prometheus));

    let deployment = server
        .deployment(&spec.strategy, server.with_otlp(jaeger))
        .pod(|pod| pod.priority_class_name = non_empty(spec.priority_class_name.clone()));
    server.finish(proxy::guard(instance, (program, &server.live), deployment, observed)?, observed)
}

fn collector(mut server: Server, observed: &Observed) -> Result<Deployment, Halt> {
    let instance = server.instance;
    let spec = &instance.spec.collector;
    trust::serve_tls(instance, &mut server.process);
    server.use_storage();

    let jaeger = server
        .container("jaeger-collector")
        .env("COLLECTOR_ZIPKIN_HOST_PORT", ":9411")
        .with(|container| container.lifecycle.clone_from(&spec.lifecycle));
    let streaming = instance.strategy == Strategy::Streaming;
    let jaeger = with_secret(jaeger, if streaming { &spec.kafka_secret_name } else { "" });

    let deployment = server
        .deployment(&spec.strategy, server.with_otlp(instance.config.with_proxy(jaeger)))
        .replicas(spec.replicas)
        .node_selector(spec.node_selector.iter().flatten())
        .pod(|pod| {
            pod.priority_class_name = non_empty(spec.priority_class_name.clone());
            pod.termination_grace_period_seconds = spec.termination_grace_period_seconds;
        });
    server.finish(deployment, observed)
}

fn query(mut server: Server, observed: &Observed) -> Result<Deployment, Halt> {
    let Server { instance, program, .. } = server;
    let spec = &instance.spec.query;
    let has_agent = spec.tracing_enabled != Some(false);
    if has_agent {
        server.annotations.insert(sidecar::INJECT.into(), instance.name.into());
    }
    // Since 1.49 the query traces itself only when asked, and then by OTLP and not by the agent.
    const TRACING: &str = "query.enable-tracing";
    if spec.tracing_enabled == Some(true)
        && program.release.is_at_least(49)
        && takes_plain_otlp(instance)
    {
        server.process.flags.set_default(TRACING, "true");
    }
    const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
    if server.process.flags.is_true(TRACING) && !program.variables.has(ENDPOINT) {
        let host = service_host(&services::headless_name(instance), instance.namespace);
        let port = OTLP_GRPC.port(&instance.collector().flags);
        server.process.set_env(ENDPOINT, &format!("http://{host}:{port}"));
    }
    server.use_storage();

    let jaeger = server
        .container("jaeger-query")
        .env("METRICS_STORAGE_TYPE", &spec.metrics_storage.type_)
        .env("JAEGER_DISABLED", (!has_agent).to_string());
    let jaeger = server.with_prometheus(jaeger, spec.metrics_storage.prometheus());

    let deployment = server
        .deployment(&spec.strategy, instance.config.with_proxy(jaeger))
        .replicas(spec.replicas)
        .node_selector(spec.node_selector.iter().flatten())
        .pod(|pod| pod.priority_class_name = non_empty(spec.priority_class_name.clone()));
    let deployment = proxy::guard(instance, (program, &server.live), deployment, observed)?;
    let mut query = server.finish(deployment, observed)?;
    if has_agent {
        agent::inject(instance, &mut query);
    }
    Ok(query)
}

fn ingester(mut server: Server, observed: &Observed) -> Result<Deployment, Halt> {
    let instance = server.instance;
    let spec = &instance.spec.ingester;
    server.use_storage();

    let jaeger = with_secret(server.container("jaeger-ingester"), &spec.kafka_secret_name);
    let deployment = server
        .deployment(&spec.strategy, instance.config.with_proxy(jaeger))
        .replicas(spec.replicas)
        .node_selector(spec.node_selector.iter().flatten());
    let mut ingester = server.finish(deployment, observed)?;
    // Unlike the others, it has its annotations on the Pods alone.
    ingester.metadata.annotations = None;
    Ok(ingester)
}

/// What the four Deployments share.
struct Server<'a> {
    instance: &'a Instance<'a>,
    program: &'a Program<'a>,
    name: String,
    component: &'static str,
    process: Process,
    /// Ours, for both the Deployment and its Pods.
    annotations: StringMap,
    /// The containers that the Deployment has now.
    live: Value,
}

impl<'a> Server<'a> {
    fn new(
        instance: &'a Instance,
        program: &'a Program,
        files: &Files,
        observed: &Observed,
    ) -> Result<Self, Halt> {
        let (name, component) = match program.role {
            Role::AllInOne => (instance.name.to_owned(), "all-in-one"),
            role => (instance.named(&format!("-{}", role.section())), role.section()),
        };
        let mut process = Process::of(program, instance.merged(program.settings));
        if program.role.serves_ui() {
            files.ui.iter().for_each(|file| file.give_to(&mut process, instance));
        }
        if program.role.receives_spans() {
            files.sampling.iter().for_each(|file| file.give_to(&mut process, instance));
            sampling::reload(instance, &mut process.flags);
        }
        let live =
            live::field(observed, Deployment::KIND, &name, "/spec/template/spec/containers")?;
        let annotations = workload::annotations(Some(program));
        Ok(Self { instance, program, name, component, process, annotations, live })
    }

    fn use_storage(&mut self) {
        let Self { instance, program, process, .. } = self;
        let has_metrics = program.metrics.is_some_and(|metrics| metrics.prometheus().is_some());
        match program.storage.is_shared() || has_metrics {
            true => trust::use_trusted(instance, process),
            false => trust::mount_trusted(instance, process),
        }
        if instance.provisions_kafka && program.role != Role::Query {
            process.flags.set_all(&kafka::flags(instance, program.role));
        }
        match (program.storage, &instance.elasticsearch) {
            (Backend::Elasticsearch, Some(cluster)) => cluster.connect_server(process),
            (Backend::Cassandra, _) => cassandra::connect_server(instance, &mut process.flags),
            (Backend::Badger, _) => badger::prepare(instance, process),
            _ => {}
        }
        if instance.storage == Backend::GrpcPlugin {
            process.mounts.push(("/plugin", empty_dir("plugin-volume")));
        }
    }

    fn container(&self, name: &str) -> ContainerBuilder {
        let Self { instance, program, process, .. } = self;
        let container = process
            .container(name, &program.release)
            .env("SPAN_STORAGE_TYPE", program.storage.name());
        let container =
            with_secret(ports::declare(container, program), &instance.spec.storage.secret_name);
        with_probes(container, program, process.settings.liveness_probe.as_ref())
    }

    fn with_prometheus(&self, container: ContainerBuilder, url: Option<&str>) -> ContainerBuilder {
        let url = url.map(|url| self.process.variables.escape(url));
        url.into_iter()
            .fold(container, |container, url| container.env("PROMETHEUS_SERVER_URL", url))
    }

    fn with_otlp(&self, container: ContainerBuilder) -> ContainerBuilder {
        if self.program.flags.has("collector.otlp.enabled") {
            return container;
        }
        container
            .env("COLLECTOR_OTLP_ENABLED", "true")
            .env("COLLECTOR_OTLP_GRPC_HOST_PORT", "0.0.0.0:4317")
            .env("COLLECTOR_OTLP_HTTP_HOST_PORT", "0.0.0.0:4318")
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

    fn finish(
        &self,
        deployment: Workload<DeploymentSpec>,
        observed: &Observed,
    ) -> Result<Deployment, Halt> {
        let mut deployment = deployment.build()?;
        selector::keep_live(&mut deployment, observed)?;
        let template = &mut deployment.spec.get_or_insert_default().template;
        if let Some(jaeger) = template.spec.as_mut().and_then(|pod| pod.containers.first_mut()) {
            restarts::keep_idle_ports(jaeger, &self.live)?;
        }
        Ok(deployment)
    }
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
