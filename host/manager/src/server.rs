//! Serves axum's routes over HTTP/1.1, for the webhooks, the probes and the metrics.
//!
//! `axum::serve` bounds neither connections nor slow clients, so the loop that accepts is here.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::Router;
use axum::serve::Listener;
use futures::TryFutureExt;
use http::HeaderValue;
use http::header::CONNECTION;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::webhooks::Certificate;

/// With these, clients that never finish cannot use up the host's file descriptors.
#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: u32,
    /// A connection that is older is closed with its next answer.
    pub age: Duration,
    /// How long a connection may take to bring the head of a request.
    pub idle: Duration,
    /// A connection that is older is cut off, whatever it is doing.
    pub life: Duration,
}

/// Serves until `stop` is cancelled, and then until the requests under way have been answered.
/// `handshake` may put TLS on each connection.
pub async fn serve<Io, Handshake>(
    mut listener: TcpListener,
    routes: Router,
    limits: Limits,
    stop: CancellationToken,
    handshake: impl Fn(TcpStream) -> Handshake,
) where
    Io: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    Handshake: Future<Output = anyhow::Result<Io>> + Send + 'static,
{
    let places = Arc::new(Semaphore::new(limits.connections as usize));
    let accept = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            let (stream, peer) = Listener::accept(&mut listener).await;
            stream.set_nodelay(true).ok();
            let (routes, stop) = (routes.clone(), stop.clone());
            let talk = handshake(stream).and_then(move |io| converse(io, routes, limits, stop));
            tokio::spawn(async move {
                if let Ok(Err(error)) = timeout(limits.life, talk).await {
                    tracing::debug!("connection from {peer}: {error:#}");
                }
                drop(place);
            });
        }
    };
    stop.run_until_cancelled(accept).await;
    drop(listener);
    drop(places.acquire_many(limits.connections).await);
}

/// TLS with a certificate that lasts as long as the process, for clients that do not verify it.
pub fn self_signed() -> anyhow::Result<TlsAcceptor> {
    let secret = Certificate::issue(&["localhost".into()], jiff::Timestamp::now())?;
    Ok(Certificate::read(&secret).context("cannot make a certificate")?.tls.into())
}

async fn converse(
    io: impl AsyncRead + AsyncWrite + Unpin,
    routes: Router,
    limits: Limits,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let (opened, routes) = (Instant::now(), TowerToHyperService::new(routes));
    let service = service_fn(move |request| {
        routes.call(request).map_ok(move |mut response| {
            if opened.elapsed() >= limits.age {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response
        })
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits.idle);
    let mut connection = pin!(http.serve_connection(TokioIo::new(io), service));
    tokio::select! {
        // A request that has arrived is read first, and so counts as under way.
        biased;
        ended = connection.as_mut() => return Ok(ended?),
        () = stop.cancelled() => connection.as_mut().graceful_shutdown(),
    }
    Ok(connection.await?)
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn closes_a_connection_that_is_old_or_silent() {
        let request = "GET / HTTP/1.1\r\n\r\n";
        for (age, sent, answers) in [
            (Duration::MAX, request.repeat(2), 2),
            (Duration::ZERO, request.repeat(2), 1),
            (Duration::MAX, "GET /".into(), 0),
        ] {
            let idle = Duration::from_secs(1);
            let limits = Limits { connections: 1, age, idle, life: idle };
            let (mut client, io) = tokio::io::duplex(4096);
            client.write_all(sent.as_bytes()).await.unwrap();
            converse(io, Router::new(), limits, CancellationToken::new()).await.ok();
            let mut received = String::new();
            client.read_to_string(&mut received).await.unwrap();
            assert_eq!(received.matches("404 Not Found").count(), answers, "{received}");
        }
    }
}
