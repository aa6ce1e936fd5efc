//! Names of artifacts, by Docker's conventions.
//!
//! oci-client's parser keeps a compiled regex of about 8 MiB from its first use, so a host pays
//! for it only once a plugin comes from a registry.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Context, anyhow, ensure};
use oci_client::ParseError;
use serde::Serialize;
use sha2::Sha256;
use url::Host;

pub(super) const DOCKER_HUB: &str = "docker.io";

/// `[REGISTRY/]REPOSITORY[:TAG][@DIGEST]`. Where both are given, the digest counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// It has a tag and no digest.
    name: oci_client::Reference,
    digest: Option<Digest>,
}

impl Reference {
    pub fn digest(&self) -> Option<&Digest> {
        self.digest.as_ref()
    }

    /// The artifact of that digest in the same repository.
    #[must_use]
    pub fn pinned(&self, digest: Digest) -> Self {
        Self { digest: Some(digest), ..self.clone() }
    }

    /// The repository's last part.
    pub fn name(&self) -> &str {
        self.repository().rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn registry(&self) -> &str {
        self.name.registry()
    }

    /// Where the registry is reached, which for Docker Hub is not its name.
    pub(super) fn host(&self) -> &str {
        self.name.resolve_registry()
    }

    pub(super) fn repository(&self) -> &str {
        self.name.repository()
    }

    pub(super) fn tag(&self) -> &str {
        self.name.tag().unwrap_or("latest")
    }

    pub(super) fn is_on_loopback(&self) -> bool {
        let host = self.registry().rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
        let host = host.map_or(self.registry(), |(host, _)| host).trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

impl FromStr for Reference {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        parse(text).map_err(|fault| {
            anyhow!("{text:?} is not a reference such as registry.example/team/loki:1.0: {fault}")
        })
    }
}

fn parse(text: &str) -> anyhow::Result<Reference> {
    ensure!(!text.contains("://"), "leave out the scheme");
    let (text, digest) = text.split_once('@').map_or((text, None), |(text, it)| (text, Some(it)));
    // Docker takes an IPv6 address for the registry and the library does not, so a name stands in.
    let address = text.split_once('/').and_then(|(registry, _)| {
        let (address, port) = registry.split_at(registry.find(']')? + 1);
        (Host::parse(address).is_ok() && (port.is_empty() || port.starts_with(':')))
            .then_some(address)
    });
    let text = address.map_or(text.into(), |address| text.replacen(address, "localhost", 1));
    let name: oci_client::Reference = text.parse().map_err(|fault| match fault {
        ParseError::ReferenceInvalidFormat => anyhow!(
            "the registry is HOST[:PORT], the repository takes lower-case letters and digits with \
             . _ - or / between them, and the tag takes up to 128 letters, digits and . _ -"
        ),
        fault => fault.into(),
    })?;
    // The library lets capitals through in a first part that it then takes for Docker Hub's.
    ensure!(
        !name.repository().contains(char::is_uppercase),
        "the repository must be in lower case"
    );
    let registry = name.registry().replacen("localhost", address.unwrap_or("localhost"), 1);
    let (repository, tag) = (name.repository().into(), name.tag().unwrap_or("latest").into());
    let name = oci_client::Reference::with_tag(registry.to_lowercase(), repository, tag);
    Ok(Reference { name, digest: digest.map(str::parse).transpose()? })
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.digest {
            Some(digest) => self.name.clone_with_digest(digest.to_string()).fmt(f),
            None => self.name.fmt(f),
        }
    }
}

/// `sha256:` and 64 hex digits, which makes it safe in a path or a URL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Digest(String);

impl Digest {
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self(format!("sha256:{}", hex::encode(<Sha256 as sha2::Digest>::digest(bytes))))
    }

    pub(super) fn hex(&self) -> &str {
        self.0.trim_start_matches("sha256:")
    }
}

impl FromStr for Digest {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let is_hex =
            |hex: &&str| hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        let hex = text.strip_prefix("sha256:").filter(|hex| hex.len() == 64).filter(is_hex);
        hex.map(|_| Self(text.into())).context("a digest is sha256: and 64 lower-case hex digits")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn completes_a_reference_as_docker_does() {
        let digest = Digest::of(b"");
        for (text, whole, loopback) in [
            ("loki", "docker.io/library/loki:latest", false),
            ("team/loki:1.0", "docker.io/team/loki:1.0", false),
            ("index.docker.io/loki", "docker.io/library/loki:latest", false),
            ("localhost/a/b", "localhost/a/b:latest", true),
            ("localhost.example/loki", "localhost.example/loki:latest", false),
            ("127.0.0.1:5000/loki:V_1", "127.0.0.1:5000/loki:V_1", true),
            ("127.0.0.1.example/loki:1", "127.0.0.1.example/loki:1", false),
            ("[::1]:5000/loki:1", "[::1]:5000/loki:1", true),
            (&format!("r.example/loki:1@{digest}"), &format!("r.example/loki@{digest}"), false),
        ] {
            let reference: Reference = text.parse().unwrap();
            assert_eq!((&*reference.to_string(), reference.is_on_loopback()), (whole, loopback));
        }
    }

    #[test]
    fn says_what_a_reference_must_be() {
        for (text, fault) in [
            ("", "repository name"),
            ("oci://r.example/loki", "scheme"),
            ("r.example/Loki", "the repository"),
            ("r.example/a/../b", "the repository"),
            ("r.example:port/loki", "the registry"),
            ("r.example?/loki", "the registry"),
            ("r.example/loki:", "the tag"),
            ("r.example/loki:a/b", "the tag"),
            ("r.example/loki@sha256:abc", "a digest"),
        ] {
            let error = text.parse::<Reference>().unwrap_err().to_string();
            assert!(error.contains(fault), "{error}");
        }
    }
}
