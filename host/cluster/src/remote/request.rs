//! A plugin's HTTP request, with the credentials that the host adds.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::AUTHORIZATION;
use pintle_model::json::text;
use pintle_model::key::{Key, escape};
use pintle_model::outside::{Request, is_listed};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;
use serde_json::Value;
use url::Position;

use super::connection::{Connection, Fault, collect, crypto};
use crate::api::Api;

const DEADLINE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;

#[derive(Clone, PartialEq)]
pub struct Exchange {
    pub request: Request,
    /// Of the Pod or the Service that it goes to.
    pub address: Option<IpAddr>,
    /// That object's, as another may get its name and its address.
    pub uid: String,
    pub credentials: Credentials,
    pub allow: Vec<String>,
}

/// What a Secret holds for a request. A part that it lacks is empty.
#[derive(Clone, Default, PartialEq)]
pub struct Credentials {
    authorization: Vec<u8>,
    authorities: Vec<u8>,
    chain: Vec<u8>,
    key: Vec<u8>,
}

impl Credentials {
    pub fn of(secret: &Value) -> Self {
        let entry =
            |key: &str| BASE64_STANDARD.decode(text(&secret["data"][key])).unwrap_or_default();
        // A value that was read from a file often ends in a line break.
        let line = |key: &str| {
            let mut line = entry(key);
            while line.pop_if(|byte| matches!(byte, b'\r' | b'\n')).is_some() {}
            line
        };
        let authorization = match (line("token"), line("username")) {
            (token, _) if !token.is_empty() => [b"Bearer ", &*token].concat(),
            (_, user) if !user.is_empty() => {
                let pair = BASE64_STANDARD.encode([user, line("password")].join(&b':'));
                format!("Basic {pair}").into()
            }
            _ => Vec::new(),
        };
        Self {
            authorization,
            authorities: entry("ca.crt"),
            chain: entry("tls.crt"),
            key: entry("tls.key"),
        }
    }

    fn tls(&self) -> Result<ClientConfig, Fault> {
        let certificates = |pem| CertificateDer::pem_slice_iter(pem).flatten();
        let builder =
            ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions()?;
        let builder = if self.authorities.is_empty() {
            builder.dangerous().with_custom_certificate_verifier(system_authorities()?)
        } else {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(&self.authorities));
            if roots.is_empty() {
                return Err("ca.crt in its Secret holds no PEM certificate".into());
            }
            builder.with_root_certificates(roots)
        };
        if self.key.is_empty() {
            return Ok(builder.with_no_client_auth());
        }
        let (chain, key) =
            (certificates(&self.chain).collect(), PrivateKeyDer::from_pem_slice(&self.key));
        let config = key.ok().and_then(|key| builder.with_client_auth_cert(chain, key).ok());
        Ok(config.ok_or("tls.crt and tls.key in its Secret are not a PEM pair")?)
    }
}

/// They are read once, and only by a host that needs them.
fn system_authorities() -> Result<Arc<Verifier>, rustls::Error> {
    static VERIFIER: OnceLock<Result<Arc<Verifier>, rustls::Error>> = OnceLock::new();
    VERIFIER.get_or_init(|| Verifier::new(crypto()).map(Arc::new)).clone()
}

impl Exchange {
    pub(super) async fn make(&self, proxy: Option<&Api>) -> Result<(u16, Bytes), String> {
        let is_routed = self.address.is_some_and(|address| is_listed(&self.allow, address));
        let made = async {
            match proxy.filter(|_| !is_routed).zip(self.request.via.as_ref()) {
                Some((api, peer)) => self.through(api, peer).await,
                None => self.direct().await,
            }
        };
        let late = |_| Err(format!("no answer in {DEADLINE:?}").into());
        tokio::time::timeout(DEADLINE, made).await.unwrap_or_else(late).map_err(|cause| {
            let server = self.request.via.as_ref().map_or(self.authority().into(), Key::to_string);
            format!("cannot reach {server}: {cause}")
        })
    }

    async fn direct(&self) -> Result<(u16, Bytes), Fault> {
        let Self { request, address, credentials, allow, .. } = self;
        let tls = match request.url.scheme() {
            "https" => {
                Some((ServerName::try_from(request.host().to_owned())?, credentials.tls()?.into()))
            }
            _ => None,
        };
        let connection = Connection {
            host: request.host(),
            port: request.port(),
            authority: self.authority(),
            address: *address,
            allow,
            tls,
            max_reply_bytes: MAX_REPLY_BYTES,
        };
        let mut head = self.head(request.path_and_query());
        if !credentials.authorization.is_empty() {
            head = head.header(AUTHORIZATION, &*credentials.authorization);
        }
        let (status, body) = connection.exchange(head.body(request.body.clone().into())?).await?;
        Ok((status.as_u16(), body))
    }

    async fn through(&self, api: &Api, peer: &Key) -> Result<(u16, Bytes), Fault> {
        let request = &self.request;
        // The API server would take these for its own.
        let is_identity = |name: &str| {
            name.eq_ignore_ascii_case("authorization")
                || name.to_lowercase().starts_with("impersonate-")
        };
        if request.credentials.is_some()
            || request.headers.iter().any(|(name, _)| is_identity(name))
        {
            return Err(
                "a request with credentials can be made only from within the cluster".into()
            );
        }
        // Nor may it read the path as one that leads out of the proxy.
        if request.url.path().to_lowercase().contains("%2f") {
            return Err("a path with %2F can be asked for only from within the cluster".into());
        }
        let (scheme, name) = (request.url.scheme(), escape(peer.name.name()));
        let objects = peer.kind.path(peer.name.namespace());
        let path = format!(
            "{objects}/{scheme}:{name}:{}/proxy{}",
            request.port(),
            request.path_and_query()
        );
        let reply = api.relay(self.head(&path).body(request.body.clone().into())?).await?;
        let (status, body) = (reply.status(), collect(reply.into_body(), MAX_REPLY_BYTES).await?);
        let said: Value = serde_json::from_slice(&body).unwrap_or_default();
        match said["kind"] == "Status" && said["status"] == "Failure" {
            true => Err(text(&said["message"]).into()),
            false => Ok((status.as_u16(), body)),
        }
    }

    fn head(&self, path: &str) -> http::request::Builder {
        let head = http::Request::builder().method(&*self.request.method).uri(path);
        self.request.headers.iter().fold(head, |head, (name, value)| head.header(name, value))
    }

    fn authority(&self) -> &str {
        &self.request.url[Position::BeforeHost..Position::AfterPort]
    }
}
