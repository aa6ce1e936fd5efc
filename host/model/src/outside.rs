//! The requests that a plugin may have the host make, and where they may go.
//!
//! Invariant: a request that changes something is never made for a read.

mod address;

use std::fmt;

pub use address::{check_address, is_allowed, is_listed, peer_address};
use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use url::{Position, Url};

use crate::contract::{self, KindRef, ObjectRef};
use crate::definition::Definition;
use crate::description::Verb;
use crate::key::{Key, Kind};

const MAX_BYTES: usize = 1 << 20;
/// These say where a request goes and where it ends, which is the host's to say.
const HOSTS_OWN: [&str; 6] =
    ["host", "connection", "content-length", "transfer-encoding", "upgrade", "te"];

/// An entry of `requests` in a plugin's description.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Requests {
    pub to: Targets,
    /// Where a POST changes nothing.
    #[serde(default)]
    pub read_paths: Vec<String>,
    #[serde(default)]
    pub effects: bool,
    pub when: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Targets {
    Pods,
    Services,
    Hosts,
}

impl Targets {
    /// The kind that the host must read to find their addresses.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Pods => Some(Kind::pod()),
            Self::Services => Some(Kind::namespaced("v1", "Service", "services")),
            Self::Hosts => None,
        }
    }
}

impl fmt::Display for Targets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pods => "a parent's Pods",
            Self::Services => "a parent's Services",
            Self::Hosts => "the hosts in spec.remote.allow",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Read,
    Effect,
}

/// A request that is well formed, and within what its plugin declares.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub method: String,
    pub url: Url,
    /// A Pod or a Service. Whether the parent controls it is yet to be seen.
    pub via: Option<Key>,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub credentials: Option<Key>,
}

impl Request {
    /// `url` is what [`parse_url`] has made of the request's.
    pub fn new(
        plugin: &Definition,
        parent: &Key,
        purpose: Purpose,
        url: Url,
        request: contract::Request,
    ) -> anyhow::Result<Self> {
        ensure!(request.size() <= MAX_BYTES, "a request is larger than 1 MiB");
        let contract::Request { method, via, headers, body, credentials, .. } = request;
        let targets = match via.as_ref().map(|it| (&*it.kind.api_version, &*it.kind.kind)) {
            None => Targets::Hosts,
            Some(("v1", "Pod")) => Targets::Pods,
            Some(("v1", "Service")) => Targets::Services,
            Some((_, kind)) => bail!("a request can go to a Pod or a Service, and not to a {kind}"),
        };
        permit(plugin, targets, purpose, &method, url.path())?;
        let is_own = |name: &str| HOSTS_OWN.iter().any(|own| name.eq_ignore_ascii_case(own));
        if let Some((name, _)) = headers.iter().find(|(name, _)| is_own(name)) {
            bail!("a request may not set the header {name}");
        }
        let via = via.map(|peer| plugin.locate(Verb::Read, &peer, parent)).transpose()?;
        let kind = KindRef { api_version: "v1".into(), kind: "Secret".into() };
        let secret = credentials.map(|name| ObjectRef { kind, namespace: None, name });
        let credentials = secret.map(|it| plugin.locate(Verb::Read, &it, parent)).transpose()?;
        Ok(Self { method, url, via, headers, body, credentials })
    }

    /// The URL's host, with no brackets around an address.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub fn port(&self) -> u16 {
        self.url.port_or_known_default().unwrap_or_default()
    }

    pub fn path_and_query(&self) -> &str {
        &self.url[Position::BeforePath..Position::AfterQuery]
    }
}

/// As cases name it: `GET https://example.com/health`, or `POST Pod/db-0/v3/alarm`.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.via {
            Some(Key { kind, name }) => {
                write!(f, "{} {}/{}{}", self.method, kind.kind, name.name(), self.path_and_query())
            }
            None => write!(f, "{} {}", self.method, &self.url[..Position::AfterQuery]),
        }
    }
}

/// A URL is often a user's, so the error quotes none of it.
pub fn parse_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).context("the URL is not valid")?;
    ensure!(matches!(url.scheme(), "http" | "https"), "the URL must begin with http or https");
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "the URL must hold no user or password"
    );
    Ok(url)
}

fn permit(
    plugin: &Definition,
    targets: Targets,
    purpose: Purpose,
    method: &str,
    path: &str,
) -> anyhow::Result<()> {
    let mut declared = plugin.description.requests.iter().filter(|it| it.to == targets).peekable();
    ensure!(declared.peek().is_some(), "the plugin does not declare requests to {targets}");
    match (purpose, method) {
        (Purpose::Effect, "GET" | "POST" | "PUT" | "PATCH" | "DELETE") => {
            ensure!(
                declared.any(|it| it.effects),
                "the plugin does not declare effects on {targets}"
            )
        }
        (Purpose::Effect, _) => {
            bail!("an effect is a GET, POST, PUT, PATCH or DELETE, and not {method:?}")
        }
        (Purpose::Read, "GET") => {}
        (Purpose::Read, "POST") => ensure!(
            declared.any(|it| it.read_paths.iter().any(|known| known == path)),
            "the plugin does not declare that a POST to {path} is free of effects"
        ),
        (Purpose::Read, _) => {
            bail!("the plugin can declare no read with {method:?}; make it an effect")
        }
    }
    Ok(())
}
