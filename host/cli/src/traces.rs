//! Sends the engine's spans to an OTLP receiver.
//!
//! They go through a bounded queue to a thread of their own, so a receiver that is slow or dead
//! loses spans and delays no reconcile. With no endpoint, no span is even made.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use opentelemetry::KeyValue;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::{Layer, Registry};

use crate::leader::Identity;
use crate::pod::variable;

/// How long the last spans may hold up the host's exit.
const FLUSH: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
#[group(id = "traces")]
#[command(next_help_heading = "Observability")]
pub struct Args {
    /// Send traces to this OTLP/HTTP receiver, such as http://collector:4318 [default: $OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL", value_parser = endpoint)]
    otlp_endpoint: Option<String>,
}

/// Sends what is left when it is dropped.
pub struct Traces(SdkTracerProvider);

impl Args {
    pub fn start(&self, identity: &Identity) -> anyhow::Result<Option<Traces>> {
        let exporter = SpanExporter::builder().with_http();
        let exporter = match &self.otlp_endpoint {
            Some(endpoint) => exporter.with_endpoint(endpoint),
            None if is_asked_by_environment()? => exporter,
            None => return Ok(None),
        };
        let exporter = exporter.with_protocol(Protocol::HttpBinary).build();
        let name = variable("OTEL_SERVICE_NAME").unwrap_or_else(|| identity.name.clone());
        let resource = Resource::builder().with_service_name(name);
        let resource = resource.with_attributes([
            KeyValue::new("service.namespace", identity.namespace.clone()),
            KeyValue::new("service.instance.id", identity.instance.clone()),
            KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        ]);
        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter.context("cannot send traces")?);
        Ok(Some(Traces(provider.build())))
    }
}

impl Traces {
    pub fn layer(&self) -> Box<dyn Layer<Registry> + Send + Sync> {
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer("pintle"))
            .with_location(false)
            .with_target(false)
            .with_threads(false)
            .with_filter(Targets::new().with_target(pintle_engine::TRACE, LevelFilter::TRACE))
            .boxed()
    }
}

impl Drop for Traces {
    fn drop(&mut self) {
        self.0.shutdown_with_timeout(FLUSH).ok();
    }
}

/// Whether OpenTelemetry's own variables name a receiver. The exporter reads them itself, but would
/// pass over a malformed one for its default.
fn is_asked_by_environment() -> anyhow::Result<bool> {
    let setting = |name: &str| {
        let names =
            [format!("OTEL_EXPORTER_OTLP_TRACES_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")];
        names.into_iter().find_map(|name| Some((variable(&name)?, name)))
    };
    let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"))
        || variable("OTEL_TRACES_EXPORTER").is_some_and(|it| !it.contains("otlp"));
    let Some((url, name)) = setting("ENDPOINT").filter(|_| !is_off) else { return Ok(false) };
    endpoint(&url).map_err(|fix| anyhow!("{name}: {fix}"))?;
    if let Some((protocol, name)) = setting("PROTOCOL") {
        ensure!(protocol.starts_with("http/"), "{name}: only http/protobuf is supported");
    }
    Ok(true)
}

/// Takes a receiver's base URL, or the whole one for traces.
fn endpoint(url: &str) -> Result<String, &'static str> {
    const PATH: &str = "/v1/traces";
    let is_web = |url: http::Uri| matches!(url.scheme_str(), Some("http" | "https"));
    match url.parse().is_ok_and(is_web) {
        true => Ok(format!("{}{PATH}", url.trim_end_matches('/').trim_end_matches(PATH))),
        false => Err("give an http or https URL, such as http://collector:4318"),
    }
}
