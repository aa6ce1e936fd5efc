//! Names of artifacts, by Docker's conventions.
//!
//! The client library has a parser too, but it keeps a large compiled regex for the process's life.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Context, ensure};
use serde::Serialize;
use sha2::Sha256;

pub(super) const DOCKER_HUB: &str = "docker.io";

/// `[REGISTRY/]REPOSITORY[:TAG][@DIGEST]`. Where both are given, the digest counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    registry: String,
    repository: String,
    tag: Option<String>,
    digest: Option<Digest>,
}

impl Reference {
    pub fn digest(&self) -> Option<&Digest> {
        self.digest.as_ref()
    }

    /// The artifact of that digest in the same repository.
    #[must_use]
    pub fn pinned(&self, digest: Digest) -> Self {
        Self { tag: None, digest: Some(digest), ..self.clone() }
    }

    /// The repository's last part.
    pub fn name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn registry(&self) -> &str {
        &self.registry
    }

    /// Where the registry is reached, which for Docker Hub is not its name.
    pub(super) fn host(&self) -> &str {
        if self.registry == DOCKER_HUB { "index.docker.io" } else { &self.registry }
    }

    pub(super) fn repository(&self) -> &str {
        &self.repository
    }

    pub(super) fn tag(&self) -> &str {
        self.tag.as_deref().unwrap_or("latest")
    }

    pub(super) fn is_on_loopback(&self) -> bool {
        let host = host_and_port(&self.registry).0.trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

impl FromStr for Reference {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        parse(text).map_err(|fault| {
            anyhow::anyhow!(
                "{text:?} is not a reference such as registry.example/team/loki:1.0: {fault}"
            )
        })
    }
}

fn parse(text: &str) -> anyhow::Result<Reference> {
    ensure!(!text.contains("://"), "leave out the scheme");
    let (text, digest) = text.split_once('@').map_or((text, None), |(text, it)| (text, Some(it)));
    let (registry, path) = match text.split_once('/') {
        Some((DOCKER_HUB | "index.docker.io", path)) => (DOCKER_HUB, path),
        Some((first, path)) if first.contains(['.', ':']) || first == "localhost" => (first, path),
        _ => (DOCKER_HUB, text),
    };
    let (path, tag) = path.split_once(':').map_or((path, None), |(path, tag)| (path, Some(tag)));

    let (host, port) = host_and_port(registry);
    let address = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    let named = address.map_or(is_word(host, ".-"), |address| address.parse::<IpAddr>().is_ok());
    ensure!(
        named && port.is_none_or(|port| port.parse::<u16>().is_ok()),
        "the registry is no HOST[:PORT]"
    );
    ensure!(
        path.len() <= 255
            && path == path.to_lowercase()
            && path.split('/').all(|it| is_word(it, "._-")),
        "the repository takes lower-case letters and digits, with . _ - or / between them"
    );
    ensure!(
        tag.is_none_or(|tag| tag.len() <= 128
            && has_only(tag, "._-")
            && !tag.starts_with(['.', '-'])),
        "the tag takes up to 128 letters, digits and . _ -"
    );
    let official = registry == DOCKER_HUB && !path.contains('/');
    Ok(Reference {
        registry: registry.to_lowercase(),
        repository: if official { format!("library/{path}") } else { path.into() },
        tag: tag.map(String::from),
        digest: digest.map(str::parse).transpose()?,
    })
}

fn host_and_port(registry: &str) -> (&str, Option<&str>) {
    let split = registry.rsplit_once(':').filter(|_| !registry.ends_with(']'));
    split.map_or((registry, None), |(host, port)| (host, Some(port)))
}

fn has_only(text: &str, marks: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

fn is_word(text: &str, inner_marks: &str) -> bool {
    has_only(text, inner_marks) && text.trim_matches(|c| inner_marks.contains(c)) == text
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.repository)?;
        match &self.digest {
            Some(digest) => write!(f, "@{digest}"),
            None => write!(f, ":{}", self.tag()),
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
    fn names_the_part_that_is_wrong() {
        for (text, fault) in [
            ("", "the repository"),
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
