//! The plain HTTP listeners for probes and metrics. Each is off unless it is given an address.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Context;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use pintle_engine::Engine;
use pintle_manager::supervisor::Supervisor;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// With these, clients that never finish cannot use up the host's file descriptors.
const MAX_CONNECTIONS: usize = 64;
const DEADLINE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[group(id = "listeners")]
#[command(next_help_heading = "Observability")]
pub struct Args {
    /// Serve /healthz and /readyz at this address, such as 127.0.0.1:8081
    #[arg(long, value_name = "ADDR")]
    health_listen: Option<String>,
    /// Serve /metrics at this address, which may be the same
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<String>,
}

/// Says what the host still waits for, if anything.
pub type Readiness = Arc<dyn Fn() -> Option<&'static str> + Send + Sync>;
pub type Scrape = Arc<dyn Fn() -> String + Send + Sync>;

#[derive(Clone)]
struct Pages {
    readiness: Option<Readiness>,
    scrape: Option<Scrape>,
}

/// A host that has been ready stays so: a new plugin's first list must not take every replica out
/// of the webhook's Service at once.
pub fn readiness(engine: &Engine, supervisor: &Supervisor) -> Readiness {
    let (engine, loaded, ready) = (engine.clone(), supervisor.loaded(), AtomicBool::new(false));
    Arc::new(move || {
        if !*loaded.borrow() {
            return Some("the plugins are being loaded");
        }
        ready.fetch_or(engine.cache().is_synced(), Relaxed);
        (!ready.load(Relaxed)).then_some("the API server has not answered every first list")
    })
}

impl Args {
    pub fn wants_metrics(&self) -> bool {
        self.metrics_listen.is_some()
    }

    pub async fn start(&self, readiness: Readiness, scrape: Option<Scrape>) -> anyhow::Result<()> {
        let shared = self.health_listen == self.metrics_listen;
        if let Some(address) = &self.health_listen {
            let scrape = scrape.clone().filter(|_| shared);
            Pages { readiness: Some(readiness), scrape }.listen("--health-listen", address).await?;
        }
        if let Some(address) = self.metrics_listen.as_ref().filter(|_| !shared) {
            Pages { readiness: None, scrape }.listen("--metrics-listen", address).await?;
        }
        Ok(())
    }
}

impl Pages {
    async fn listen(self, flag: &str, address: &str) -> anyhow::Result<()> {
        let listener = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen at {address}; give {flag} a free address such as 127.0.0.1:8080")
        })?;
        tracing::info!("listening at {} for {flag}", listener.local_addr()?);
        tokio::spawn(self.serve(listener));
        Ok(())
    }

    async fn serve(self, listener: TcpListener) {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let pages = self.clone();
            let service = service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(pages.answer(&request)))
            });
            let connection = http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(stream), service);
            tokio::spawn(async move {
                // A client that hangs up is its own problem.
                timeout(DEADLINE, connection).await.ok();
                drop(place);
            });
        }
    }

    fn answer<B>(&self, request: &Request<B>) -> Response<String> {
        let (status, media, body) = match (request.uri().path(), &self.readiness, &self.scrape) {
            ("/healthz", Some(_), _) => (StatusCode::OK, TEXT, "ok\n".into()),
            ("/readyz", Some(readiness), _) => match readiness() {
                None => (StatusCode::OK, TEXT, "ok\n".into()),
                Some(why) => (StatusCode::SERVICE_UNAVAILABLE, TEXT, format!("{why}\n")),
            },
            ("/metrics", _, Some(scrape)) => (StatusCode::OK, OPEN_METRICS, scrape()),
            _ => (StatusCode::NOT_FOUND, TEXT, "not found\n".into()),
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media));
        response
    }
}
