//! Logins for registries, from pull Secrets and from Docker's config.
//!
//! Invariants: no error quotes either source, and only the file on this machine can name a
//! credential helper to run.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use oci_client::secrets::RegistryAuth;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::Reference;
use super::reference::DOCKER_HUB;

/// Where to look for a login. By default there is nowhere, and requests are anonymous.
#[derive(Clone, Default)]
pub struct Credentials {
    secrets: Vec<Logins>,
    docker_config: Option<PathBuf>,
}

/// By registry, or by a path in one.
type Logins = BTreeMap<String, Login>;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Login {
    auth: String,
    #[serde(alias = "Username")]
    username: String,
    #[serde(alias = "Secret")]
    password: String,
    identitytoken: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DockerConfig {
    auths: Option<Logins>,
    creds_store: Option<String>,
    cred_helpers: Option<BTreeMap<String, String>>,
}

impl Credentials {
    /// `config.json` in `$DOCKER_CONFIG` or `~/.docker`. It is read at each use, and may be absent.
    pub fn docker() -> Self {
        let chosen = env::var_os("DOCKER_CONFIG").filter(|it| !it.is_empty()).map(PathBuf::from);
        let folder = chosen.or_else(|| Some(env::home_dir()?.join(".docker")));
        Self { secrets: Vec::new(), docker_config: folder.map(|folder| folder.join("config.json")) }
    }

    /// Adds the value of a Secret's `.dockerconfigjson` or `.dockercfg`. The first Secret that has
    /// a login for a repository is used, and Docker's config only if none has.
    pub fn add_pull_secret(&mut self, json: &[u8]) -> anyhow::Result<()> {
        let logins = parse::<DockerConfig>(json)?.auths;
        self.secrets.push(logins.map_or_else(|| parse(json), Ok)?);
        Ok(())
    }

    pub(super) async fn find(&self, reference: &Reference) -> anyhow::Result<RegistryAuth> {
        if let Some(login) = self.secrets.iter().find_map(|logins| best(logins, reference)) {
            return login.to_auth().context("in a pull Secret");
        }
        let Some(path) = &self.docker_config else { return Ok(RegistryAuth::Anonymous) };
        let auth =
            from_docker(path, reference).await.and_then(|it| it.unwrap_or_default().to_auth());
        auth.with_context(|| format!("in {}", path.display()))
    }
}

async fn from_docker(path: &Path, reference: &Reference) -> anyhow::Result<Option<Login>> {
    let config: DockerConfig = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        json => parse(&json?)?,
    };
    let own_helper = config.cred_helpers.as_ref().and_then(|helpers| best(helpers, reference));
    if let Some(helper) = own_helper.or(config.creds_store.as_ref()).filter(|it| !it.is_empty()) {
        let program = format!("docker-credential-{helper}");
        let login = ask(&program, &reference.registry).await;
        if let Some(login) = login.with_context(|| format!("running {program}"))? {
            return Ok(Some(login));
        }
    }
    Ok(config.auths.as_ref().and_then(|logins| best(logins, reference)).cloned())
}

async fn ask(helper: &str, registry: &str) -> anyhow::Result<Option<Login>> {
    let server = if registry == DOCKER_HUB { "https://index.docker.io/v1/" } else { registry };
    let mut command = Command::new(helper);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn()?;
    if let Some(mut input) = child.stdin.take() {
        input.write_all(server.as_bytes()).await?;
    }
    let output = tokio::time::timeout(Duration::from_secs(60), child.wait_with_output()).await??;
    if output.status.success() {
        return parse(&output.stdout).map(Some);
    }
    // These words are the protocol's way to say that there is no login.
    let unknown = String::from_utf8_lossy(&output.stdout).contains("credentials not found");
    ensure!(unknown, "it ended with {}", output.status);
    Ok(None)
}

/// The entry whose key covers the repository most narrowly.
fn best<'a, T>(entries: &'a BTreeMap<String, T>, reference: &Reference) -> Option<&'a T> {
    let covering = entries.iter().filter_map(|(key, entry)| {
        let key =
            key.trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('/');
        let (host, path) = key.split_once('/').unwrap_or((key, ""));
        let path = if ["v1", "v2"].contains(&path) { "" } else { path };
        let exact = host == reference.registry
            || (host == "index.docker.io" && reference.registry == DOCKER_HUB);
        let domain = reference.registry.split_once('.').map(|(_, domain)| domain);
        let wildcard = domain.is_some() && host.strip_prefix("*.") == domain;
        let inside = Path::new(&reference.repository).starts_with(path);
        ((exact || wildcard) && inside).then_some(((path.len(), exact), entry))
    });
    covering.max_by_key(|(narrowness, _)| *narrowness).map(|(_, entry)| entry)
}

impl Login {
    fn to_auth(&self) -> anyhow::Result<RegistryAuth> {
        let (mut user, mut password) = (self.username.clone(), self.password.clone());
        if !self.auth.is_empty() {
            let pair =
                BASE64_STANDARD.decode(&self.auth).ok().and_then(|it| String::from_utf8(it).ok());
            let Some(pair) = pair.as_ref().and_then(|pair| pair.split_once(':')) else {
                bail!("the registry's auth is not USER:PASSWORD in base64");
            };
            (user, password) = (pair.0.into(), pair.1.into());
        }
        if password.is_empty() {
            password.clone_from(&self.identitytoken);
        }
        Ok(if password.is_empty() {
            RegistryAuth::Anonymous
        } else {
            RegistryAuth::Basic(user, password)
        })
    }
}

/// The parser's own message can quote a value.
fn parse<T: DeserializeOwned>(json: &[u8]) -> anyhow::Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        anyhow!(
            "it is not Docker's JSON for logins, at line {} column {}",
            error.line(),
            error.column()
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn gives_a_login_only_to_the_repositories_that_it_covers() {
        let login = |user| json!({"username": user, "password": "p"});
        let mut credentials = Credentials::default();
        for secret in [
            json!({"credsStore": "never-run", "auths": {
                "r.example": login("whole"),
                "r.example/team": login("team"),
                "*.cloud.example": login("wildcard"),
                "https://index.docker.io/v1/": {"auth": BASE64_STANDARD.encode("hub:p:q")},
            }}),
            json!({"r.example": login("second"), "http://old.example": login("dockercfg")}),
        ] {
            credentials.add_pull_secret(secret.to_string().as_bytes()).unwrap();
        }
        for (reference, expected) in [
            ("r.example/loki", "whole"),
            ("r.example/team/loki", "team"),
            ("r.example/teammate/loki", "whole"),
            ("r.example:5000/loki", ""),
            ("r.example.org/loki", ""),
            ("eu.cloud.example/loki", "wildcard"),
            ("cloud.example/loki", ""),
            ("team/loki", "hub"),
            ("old.example/loki", "dockercfg"),
        ] {
            let user = match credentials.find(&reference.parse().unwrap()).await.unwrap() {
                RegistryAuth::Basic(user, _) => user,
                _ => String::new(),
            };
            assert_eq!(user, expected, "{reference}");
        }
    }

    #[test]
    fn does_not_quote_a_malformed_secret() {
        let error = Credentials::default().add_pull_secret(br#"{"auths": "hunter2"}"#).unwrap_err();
        assert_eq!(format!("{error:#}"), "it is not Docker's JSON for logins, at line 1 column 19");
    }
}
