//! Certificate authorities, leaves, renewal and trust bundles. Needs the `certs` feature.
//!
//! A plugin keeps a [`Pair`] in a Secret, reads it back in the next call, and asks for it again:
//! what still fits the [`Request`] comes back unchanged, so a call at rest makes no new key.
//!
//! ```
//! use std::time::Duration;
//! use pintle_sdk::certs::{Pair, Request};
//! use pintle_sdk::prelude::*;
//!
//! const DAY: Duration = Duration::from_secs(86_400);
//!
//! fn serve(
//!     (ca, leaf): (Option<Pair>, Option<Pair>),
//!     observed: &Observed,
//!     desired: &mut Desired,
//! ) -> Result<(Pair, Pair), Halt> {
//!     let authority = Request::ca("shop-ca", 365 * DAY).renew_before(30 * DAY);
//!     let ca = authority.keep_or_self_sign(ca, observed)?;
//!     let server = Request::leaf("shop", 90 * DAY).hosts(["shop.web.svc"]).renew_before(DAY);
//!     let leaf = server.keep_or_issue(leaf, &ca, observed)?;
//!     desired.wake_after(authority.due_in(&ca, observed).min(server.due_in(&leaf, observed)));
//!     Ok((ca, leaf))
//! }
//! ```
//!
//! Write the CA in an earlier wave than its leaves. New keys are ECDSA P-256, but for
//! [`Key::generate_rsa`]. An RSA or P-384 key that is already there signs too.

mod certificate;
mod key;
mod request;
mod signer;
#[cfg(test)]
mod tests;

use std::fmt;

pub use certificate::{AltName, Certificate};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
pub use key::Key;
pub use request::Request;
use x509_cert::builder;

use crate::secret;

/// A certificate and the private key that it is for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pair {
    pub certificate: Certificate,
    pub key: Key,
}

impl Pair {
    /// Reads the first certificate of a PEM chain, and its key.
    pub fn parse(chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let (certificate, key) = (Certificate::parse(chain)?, Key::parse(key)?);
        if !certificate.is_for(&key) {
            return Err(Error::new("the private key does not belong to the certificate"));
        }
        Ok(Self { certificate, key })
    }

    /// Reads a Secret's `tls.crt` and `tls.key`.
    pub fn from_secret(secret: &Secret) -> Result<Self, Error> {
        Self::from_entries(secret, "tls.crt", "tls.key")
    }

    /// Reads the entries of these names, and names them in an error.
    pub fn from_entries(secret: &Secret, chain: &str, key: &str) -> Result<Self, Error> {
        let entry = |name| {
            secret::entry(secret, name).ok_or_else(|| Error(format!("add the entry {name}")))
        };
        Self::parse(entry(chain)?, entry(key)?)
            .map_err(|error| Error(format!("{chain} and {key}: {error}")))
    }

    /// The certificate and then that of `ca`, as PEM.
    pub fn chain(&self, ca: &Pair) -> String {
        self.certificate.pem() + &ca.certificate.pem()
    }
}

/// The PEM text of `current`, and then of each unexpired CA in the `previous` bundle, so that
/// leaves of an earlier CA stay trusted. Given its own result, it returns the same text.
/// What cannot be read is dropped.
pub fn trust_bundle(current: &Certificate, previous: &[u8], now: Timestamp) -> String {
    let mut bundle = vec![current.clone()];
    let blocks = pem::parse_many(previous).unwrap_or_default();
    for ca in blocks.into_iter().filter_map(|block| Certificate::from_der(block.contents()).ok()) {
        if now < ca.not_after() && !bundle.contains(&ca) {
            bundle.push(ca);
        }
    }
    bundle.iter().map(Certificate::pem).collect()
}

/// What is wrong with a certificate, a key or a request. It never holds key material.
/// Add the name of the Secret that it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    fn new(fault: impl Into<String>) -> Self {
        Self(fault.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<der::Error> for Error {
    fn from(error: der::Error) -> Self {
        Self(format!("not valid X.509: {error}"))
    }
}

impl From<builder::Error> for Error {
    fn from(error: builder::Error) -> Self {
        match error {
            builder::Error::Signature(_) => Self::new("the private key is damaged and cannot sign"),
            other => Self(format!("not valid X.509: {other}")),
        }
    }
}

fn from_pem(text: &[u8]) -> Result<Vec<pem::Pem>, Error> {
    // The parser's own message may quote the text, which may be a key.
    pem::parse_many(text).map_err(|_| Error::new("the text is not valid PEM"))
}

fn to_pem(tag: &str, der: &[u8]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(tag, der), config)
}
