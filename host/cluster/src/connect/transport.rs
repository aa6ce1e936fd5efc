//! A client that speaks HTTP/2 where it can.

use std::sync::{Arc, OnceLock};

use anyhow::Context;
use http::Request;
use http::uri::Scheme;
use http_body_util::BodyExt;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{Builder, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use rustls::pki_types::ServerName;
use tower::{BoxError, ServiceBuilder};

use super::http2::{self, Dialer, Pool, Reply};

/// Through a proxy, or without TLS, it speaks HTTP/1.1, and each watch has a connection of its own.
pub fn client(config: kube::Config) -> anyhow::Result<kube::Client> {
    let client = match config.cluster_url.scheme() == Some(&Scheme::HTTPS) {
        true if config.proxy_url.is_none() => direct(config),
        _ => kube::Client::try_from(config).map_err(Into::into),
    };
    client.context("cannot use the kubeconfig")
}

fn direct(config: kube::Config) -> anyhow::Result<kube::Client> {
    let (mut tls, url) = (config.rustls_client_config()?, config.cluster_url.clone());
    tls.alpn_protocols = vec![http2::PROTOCOL.into(), b"http/1.1".into()];
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let name = config.tls_server_name.as_deref().unwrap_or(host);
    let name = ServerName::try_from(name.to_owned())
        .with_context(|| format!("{name:?} is no server's name"))?;
    let dialer = Dialer { url, name, tls: Arc::new(tls).into() };
    let layers = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?);
    let namespace = config.default_namespace.clone();
    let (watches, others) = (Pool::new(dialer.clone()), Pool::new(dialer));
    let transport = Arc::new(Transport { watches, others, config, http1: OnceLock::new() });
    let service = layers.service_fn(move |request| transport.clone().send(request));
    Ok(kube::Client::new(service, namespace))
}

struct Transport {
    /// Apart from the others, so that a write is not queued behind a flood of events.
    watches: Arc<Pool>,
    others: Arc<Pool>,
    config: kube::Config,
    /// Set once the server has been found to speak nothing newer.
    http1: OnceLock<Client<HttpsConnector<HttpConnector>, Body>>,
}

impl Transport {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Reply, BoxError> {
        let is_watch = request.uri().query().is_some_and(|it| it.contains("watch=true"));
        let pool = if is_watch { &self.watches } else { &self.others };
        let http1 = match self.http1.get() {
            Some(http1) => http1,
            None => match pool.stream().await? {
                Some(stream) => return stream.send(request).await,
                None => {
                    let connector = self.config.rustls_https_connector()?;
                    let mut builder = Builder::new(TokioExecutor::new());
                    self.http1
                        .get_or_init(|| builder.pool_timer(TokioTimer::new()).build(connector))
                }
            },
        };
        let reply = http1.request(request).await?;
        Ok(reply.map(|body| body.map_err(BoxError::from).boxed_unsync()))
    }
}
