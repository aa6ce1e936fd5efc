//! Connects a server to the Elasticsearch of `spec.elasticsearchRef`.
//!
//! This runs before the licence gate, whose stop prunes nothing. So it removes by name each Secret
//! that it no longer wants.

mod account;
mod client;
mod elasticsearch;
mod external;
mod password_hash;

pub use elasticsearch::ELASTICSEARCH;
use pintle_sdk::k8s::api::core::v1::Secret;
use pintle_sdk::prelude::*;
use pintle_sdk::{names, selector};
use semver::Version;

use crate::pass::Pass;
use crate::secrets;
use crate::spec::ElasticMapsServer;

/// Where the result is published, in the form that ECK reads.
const PUBLISHED: &str = "association.k8s.elastic.co/es-conf";

/// How far the association has come. Each text says what is missing.
pub enum Association {
    Unwanted,
    /// The target does not exist or is out of bounds, so what was published no longer holds.
    Severed(String),
    Pending(String),
    Failed(String),
    Established(Box<Connection>),
}

/// All that the server needs to reach Elasticsearch.
pub struct Connection {
    pub url: String,
    pub username: String,
    pub password: String,
    /// The Secret and the entry that hold the password.
    password_at: (String, String),
    /// A comment for the config file, or empty: see [`account`].
    pub receipt: String,
    pub ca: Option<Trust>,
    pub client: Option<client::Identity>,
    /// What Elasticsearch says. None for an external one that may not be asked, or has no versions.
    version: Option<String>,
}

/// A Secret with Elasticsearch's public certificates.
pub struct Trust {
    pub secret: String,
    /// Its `ca.crt`, which a certificate from a well-known issuer comes without.
    pub certificate: Option<Vec<u8>>,
}

pub fn reconcile(pass: Pass, desired: &mut Desired) -> Result<Association, Halt> {
    let server = pass.server;
    let reference = &server.spec.elasticsearch_ref;
    if !names::is_label_value(server.name()) {
        let cause = "metadata.name is too long to label Secrets with";
        return Ok(if reference.is_set() {
            Association::Failed(cause.into())
        } else {
            Association::Unwanted
        });
    }
    let fields = ["/metadata/labels", "/metadata/ownerReferences"];
    let everywhere = pass.observed.everywhere().fields(&fields);
    let existing: Vec<Secret> = everywhere.list(&selector::from_labels(labels(server)))?;

    let association = if reference.secret_name.is_empty() && reference.is_set() {
        elasticsearch::associate(pass, &existing, desired)?
    } else {
        existing.iter().for_each(|secret| secrets::remove(desired, secret.reference()));
        if reference.is_set() { external::associate(pass, desired)? } else { Association::Unwanted }
    };

    let published = match &association {
        Association::Established(connection) => Some(connection.published()?),
        Association::Unwanted | Association::Severed(_) => None,
        Association::Pending(_) | Association::Failed(_) => return Ok(association),
    };
    // An amendment, unlike a contribution, can also take away the one that ECK wrote.
    if server.annotation(PUBLISHED) != published.as_deref() {
        let patch = json!({"metadata": {"annotations": {PUBLISHED: published}}});
        desired.in_last_wave(|last| last.amend(server.reference(), patch));
    }
    Ok(association)
}

/// The labels by which ECK, and this plugin, find the Secrets of a server's association.
fn labels(server: &ElasticMapsServer) -> [(&str, &str); 3] {
    [
        ("mapsassociation.k8s.elastic.co/name", server.name()),
        ("mapsassociation.k8s.elastic.co/namespace", server.namespace()),
        ("mapsassociation.k8s.elastic.co/type", "elasticsearch"),
    ]
}

impl Association {
    /// The value of `status.associationStatus`.
    pub fn status(&self) -> Option<&'static str> {
        match self {
            Self::Unwanted => None,
            Self::Severed(_) | Self::Pending(_) => Some("Pending"),
            Self::Failed(_) => Some("Failed"),
            Self::Established(_) => Some("Established"),
        }
    }

    /// None with no reference. The error is why there is no connection yet.
    pub fn into_connection(self) -> Result<Option<Connection>, String> {
        match self {
            Self::Unwanted => Ok(None),
            Self::Established(connection) => Ok(Some(*connection)),
            Self::Severed(cause) | Self::Pending(cause) | Self::Failed(cause) => {
                Err(format!("spec.elasticsearchRef: {cause}"))
            }
        }
    }
}

impl Connection {
    /// Stops a server that would run ahead of its Elasticsearch by more than a patch release.
    pub fn version_gate(&self, wanted: &Version, desired: &mut Desired) -> Result<(), Halt> {
        match self.version.as_deref().map(Version::parse) {
            Some(Err(_)) => Err(Halt::waiting("Elasticsearch has not reported a version")),
            Some(Ok(running)) if (running.major, running.minor) < (wanted.major, wanted.minor) => {
                let cause = format!(
                    "spec.version {wanted} waits for Elasticsearch, which runs {running}; upgrade that first"
                );
                Err(desired.stop("Delayed", cause))
            }
            _ => Ok(()),
        }
    }

    fn published(&self) -> serde_json::Result<String> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Published<'a> {
            auth_secret_name: &'a str,
            auth_secret_key: &'a str,
            is_api_key: bool,
            is_service_account: bool,
            ca_cert_provided: bool,
            ca_secret_name: &'a str,
            url: &'a str,
            version: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            client_cert_secret_name: Option<&'a str>,
        }

        serde_json::to_string(&Published {
            auth_secret_name: &self.password_at.0,
            auth_secret_key: &self.password_at.1,
            is_api_key: false,
            is_service_account: false,
            ca_cert_provided: self.ca.as_ref().is_some_and(|ca| ca.certificate.is_some()),
            ca_secret_name: self.ca.as_ref().map_or("", |ca| &ca.secret),
            url: &self.url,
            version: self.version.as_deref().unwrap_or("unknown_version"),
            client_cert_secret_name: self.client.as_ref().map(|client| client.secret.as_str()),
        })
    }
}
