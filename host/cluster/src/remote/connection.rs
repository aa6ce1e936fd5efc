//! One request on a connection of its own, which ends when the future is dropped.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use bytes::Bytes;
use http::header::{HOST, USER_AGENT};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_util::rt::TokioIo;
use pintle_model::outside::check_address;
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::TlsConnector;

pub(super) type Fault = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct Connection<'a> {
    pub host: &'a str,
    pub port: u16,
    /// The host and any port, as in the URL.
    pub authority: &'a str,
    /// With none, the host's name is looked up.
    pub address: Option<IpAddr>,
    pub allow: &'a [String],
    pub tls: Option<(ServerName<'static>, Arc<ClientConfig>)>,
    pub max_reply_bytes: usize,
}

impl Connection<'_> {
    pub async fn exchange(
        self,
        mut request: Request<Full<Bytes>>,
    ) -> Result<(StatusCode, Bytes), Fault> {
        let (headers, agent) =
            (request.headers_mut(), concat!("pintle/", env!("CARGO_PKG_VERSION")));
        headers.insert(HOST, self.authority.parse()?);
        headers.entry(USER_AGENT).or_insert(agent.parse()?);
        let tcp = TcpStream::connect(&*self.addresses().await?).await?;
        match self.tls {
            Some((name, config)) => {
                let tls = TlsConnector::from(config).connect(name, tcp).await?;
                converse(tls, request, self.max_reply_bytes).await
            }
            None => converse(tcp, request, self.max_reply_bytes).await,
        }
    }

    /// What is checked is what is dialled, as a name may lead elsewhere when it is looked up again.
    async fn addresses(&self) -> Result<Vec<SocketAddr>, Fault> {
        let (host, found): (_, Vec<_>) = match self.address {
            Some(address) => ("", vec![(address, self.port).into()]),
            None => (self.host, lookup_host((self.host, self.port)).await?.collect()),
        };
        found.iter().try_for_each(|it| check_address(self.allow, host, it.ip()))?;
        Ok(found)
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Full<Bytes>>,
    max_reply_bytes: usize,
) -> Result<(StatusCode, Bytes), Fault> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let reply = async {
        let (head, body) = sender.send_request(request).await?.into_parts();
        Ok((head.status, collect(body, max_reply_bytes).await?))
    };
    let drive = async {
        // A fault of the connection reaches `reply` too, which reports it.
        _ = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        reply = reply => reply,
        never = drive => never,
    }
}

pub(super) async fn collect<B>(body: B, max_bytes: usize) -> Result<Bytes, Fault>
where
    B: hyper::body::Body<Error: Into<Fault>>,
{
    match Limited::new(body, max_bytes).collect().await {
        Err(error) if error.is::<LengthLimitError>() => {
            Err(format!("its answer is larger than {} MiB", max_bytes >> 20).into())
        }
        collected => Ok(collected?.to_bytes()),
    }
}

pub(super) fn crypto() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the host's TLS")]
    Arc::new(rustls::crypto::ring::default_provider())
}
