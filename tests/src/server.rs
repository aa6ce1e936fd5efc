//! An HTTP server on loopback that answers as a test says, and notes what it is asked.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::control_plane::ControlPlane;
use crate::process::lock;
use crate::wait::eventually_some;

pub struct Server {
    pub port: u16,
    scheme: &'static str,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Whole replies, by the start of the paths that get them. The longest counts.
    replies: BTreeMap<String, String>,
    requests: Vec<String>,
}

impl Server {
    pub fn plain() -> Self {
        Self::start(None)
    }

    /// It shows the certificate of this control plane.
    pub fn secure(cluster: &ControlPlane) -> Self {
        Self::start(Some(Self::tls(cluster)))
    }

    /// As [`Self::secure`], and a client must show a certificate of the same CA.
    pub fn mutual(cluster: &ControlPlane) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(cluster.folder().join("ca.crt")).unwrap()).unwrap();
        let provider = CryptoProvider::get_default().unwrap().clone();
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
        Self::start(Some(Self::tls_for(cluster, clients.build().unwrap())))
    }

    /// For any server that is to show the certificate of this control plane.
    pub fn tls(cluster: &ControlPlane) -> Arc<ServerConfig> {
        Self::tls_for(cluster, WebPkiClientVerifier::no_client_auth())
    }

    fn tls_for(cluster: &ControlPlane, clients: Arc<dyn ClientCertVerifier>) -> Arc<ServerConfig> {
        let chain = CertificateDer::pem_file_iter(cluster.folder().join("tls.crt")).unwrap();
        let key = PrivateKeyDer::from_pem_file(cluster.folder().join("tls.key")).unwrap();
        let provider = CryptoProvider::get_default().unwrap().clone();
        let config =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config.unwrap().with_client_cert_verifier(clients);
        config.with_single_cert(chain.flatten().collect(), key).unwrap().into()
    }

    fn start(tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, scheme) =
            (listener.local_addr().unwrap().port(), if tls.is_some() { "https" } else { "http" });
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, tls) = (shared.clone(), tls.clone());
                std::thread::spawn(move || match tls.map(ServerConnection::new) {
                    Some(tls) => serve(StreamOwned::new(tls.unwrap(), stream), &state),
                    None => serve(stream, &state),
                });
            }
        });
        Self { port, scheme, state }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}://127.0.0.1:{}{path}", self.scheme, self.port)
    }

    /// `status` may go on with more lines of the head. Until it has an answer, a request waits.
    pub fn answer(&self, path: &str, status: &str, body: &str) {
        let reply = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        lock(&self.state).replies.insert(path.into(), reply);
    }

    pub fn hang_up(&self, path: &str) {
        lock(&self.state).replies.insert(path.into(), String::new());
    }

    /// The requests so far that start like this, each with its head and its body.
    pub fn requests(&self, start: &str) -> Vec<String> {
        lock(&self.state).requests.iter().filter(|it| it.starts_with(start)).cloned().collect()
    }
}

fn serve(stream: impl Read + Write, state: &Mutex<State>) -> io::Result<()> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut request)? > "\r\n".len() {}
    let length = request.lines().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
    stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request)?;
    let path = request.split(' ').nth(1).ok_or(io::ErrorKind::UnexpectedEof)?.to_owned();
    lock(state).requests.push(request);
    let reply = eventually_some("the test gives an answer", || {
        let state = lock(state);
        state.replies.iter().rfind(|(start, _)| path.starts_with(*start)).map(|it| it.1.clone())
    });
    stream.get_mut().write_all(reply.as_bytes())?;
    stream.get_mut().flush()
}
