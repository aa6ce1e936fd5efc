//! Stands between an operator and the API server, and notes when each edit's tag first passes in
//! either direction: to the operator in the parent's event, and from it in the write of a child.
//!
//! It only copies bytes, so it suits any version of HTTP and any encoding. It can hold them back, as
//! a long way would.

use anyhow::Context;
use pintle_tests::ControlPlane;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_rustls::{TlsAcceptor, TlsConnector};

const PREFIX: &str = "edit-";
const DIGITS: usize = 8;

/// The text that stands for the edit of this number.
pub fn tag(edit: usize) -> String {
    format!("{PREFIX}{edit:0DIGITS$}")
}

pub struct Relay {
    pub url: String,
    route: Arc<Route>,
    _runtime: tokio::runtime::Runtime,
}

struct Route {
    server: String,
    /// In each direction.
    delay: Duration,
    acceptor: TlsAcceptor,
    client: ClientConfig,
    events: Sightings,
    writes: Sightings,
}

type Sightings = Mutex<HashMap<usize, Instant>>;

impl Relay {
    pub fn start(cluster: &ControlPlane) -> anyhow::Result<Self> {
        Self::with_round_trip(cluster, Duration::ZERO)
    }

    pub fn with_round_trip(cluster: &ControlPlane, time: Duration) -> anyhow::Result<Self> {
        let file = |name| cluster.folder().join(name);
        let provider = CryptoProvider::get_default().context("no TLS provider is installed")?;
        let server = ServerConfig::builder_with_provider(provider.clone());
        let client = ClientConfig::builder_with_provider(provider.clone());
        let mut server =
            server.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(
                vec![CertificateDer::from_pem_file(file("tls.crt"))?],
                PrivateKeyDer::from_pem_file(file("tls.key"))?,
            )?;
        server.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(file("ca.crt"))?)?;
        let route = Arc::new(Route {
            server: cluster.url().trim_start_matches("https://").into(),
            delay: time / 2,
            acceptor: Arc::new(server).into(),
            client: client
                .with_safe_default_protocol_versions()?
                .with_root_certificates(roots)
                .with_no_client_auth(),
            events: Sightings::default(),
            writes: Sightings::default(),
        });

        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let (url, serving) = (format!("https://{}", listener.local_addr()?), route.clone());
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(stream));
            }
        });
        Ok(Self { url, route, _runtime: runtime })
    }

    /// From an edit's event to its first write, once both have passed.
    pub fn reaction(&self, edit: usize) -> Option<Duration> {
        Some(self.written(edit)? - *self.route.events.lock().unwrap().get(&edit)?)
    }

    pub fn written(&self, edit: usize) -> Option<Instant> {
        self.route.writes.lock().unwrap().get(&edit).copied()
    }
}

impl Route {
    async fn serve(self: Arc<Self>, operator: TcpStream) -> anyhow::Result<()> {
        let server = TcpStream::connect(&self.server).await?;
        [&operator, &server].iter().try_for_each(|stream| stream.set_nodelay(true))?;
        let (operator, mut client) = (self.acceptor.accept(operator).await?, self.client.clone());
        client.alpn_protocols.extend(operator.get_ref().1.alpn_protocol().map(Vec::from));
        let server = TlsConnector::from(Arc::new(client)).connect("localhost".try_into()?, server);
        let (operator, server) = (tokio::io::split(operator), tokio::io::split(server.await?));
        tokio::select! {
            ended = copy(server.0, operator.1, &self.events, self.delay) => ended,
            ended = copy(operator.0, server.1, &self.writes, self.delay) => ended,
        }
    }
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    sightings: &Sightings,
    delay: Duration,
) -> anyhow::Result<()> {
    let (underway, mut arriving) = mpsc::unbounded_channel();
    let read = async move {
        let finder = memchr::memmem::Finder::new(PREFIX);
        let mut buffer = Vec::with_capacity(64 << 10);
        loop {
            let sent = buffer.len();
            if from.read_buf(&mut buffer).await? == 0 {
                return anyhow::Ok(());
            }
            let now = Instant::now();
            let number = |at: usize| {
                str::from_utf8(buffer.get(at + PREFIX.len()..)?.get(..DIGITS)?).ok()?.parse().ok()
            };
            for edit in finder.find_iter(&buffer).filter_map(number) {
                sightings.lock().unwrap().entry(edit).or_insert(now);
            }
            underway.send((now + delay, buffer[sent..].to_vec()))?;
            // A tag may be cut in two.
            buffer.drain(..buffer.len().saturating_sub(PREFIX.len() + DIGITS));
        }
    };
    let write = async {
        while let Some((due, bytes)) = arriving.recv().await {
            if due > Instant::now() {
                tokio::time::sleep_until(due.into()).await;
            }
            to.write_all(&bytes).await?;
            to.flush().await?;
        }
        anyhow::Ok(())
    };
    tokio::try_join!(biased; read, write).map(drop)
}
