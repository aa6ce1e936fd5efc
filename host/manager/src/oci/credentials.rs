//! Logins for registries, from pull Secrets and from Docker's config.
//!
//! Invariants: no error quotes either source, and only the file on this machine can name a
//! credential helper to run.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use pintle_cluster::bounded;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;

use super::reference::{DOCKER_HUB, Reference};

const MAX_CONFIG_BYTES: usize = 4 << 20;
const HELPER_DEADLINE: Duration = Duration::from_secs(60);
/// A helper that hangs keeps its place and its thread, so retries cannot pile them up.
static HELPERS: Semaphore = Semaphore::const_new(4);

/// Where to look for a login. By default there is nowhere, and requests are anonymous.
#[derive(Clone, Default)]
pub struct Credentials {
    secrets: Vec<Logins>,
    docker_config: Option<PathBuf>,
}

/// By registry, or by a path in one.
type Logins = BTreeMap<String, Map<String, Value>>;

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

    pub(super) async fn find(
        &self,
        reference: &Reference,
    ) -> anyhow::Result<Option<DockerCredential>> {
        if let Some(entry) = self.secrets.iter().find_map(|logins| best(logins, reference)) {
            return decode(entry).context("in a pull Secret");
        }
        let present = |path: &&PathBuf| path.try_exists().unwrap_or(true);
        let Some(path) = self.docker_config.as_ref().filter(present) else { return Ok(None) };
        let json = bounded::read(path, MAX_CONFIG_BYTES);
        let json = json.with_context(|| format!("cannot read {}", path.display()))?;
        from_docker(&json, reference).await.with_context(|| format!("in {}", path.display()))
    }
}

/// The library alone would prefer a stale entry of `auths` to the store, and knows no narrower key.
async fn from_docker(
    json: &[u8],
    reference: &Reference,
) -> anyhow::Result<Option<DockerCredential>> {
    // Docker takes an empty file for one with no logins.
    if json.trim_ascii().is_empty() {
        return Ok(None);
    }
    let config: DockerConfig = parse(json)?;
    let own_helper = config.cred_helpers.as_ref().and_then(|helpers| best(helpers, reference));
    if let Some(helper) = own_helper.or(config.creds_store.as_ref()).filter(|it| !it.is_empty()) {
        let login = tokio::time::timeout(HELPER_DEADLINE, ask(helper, reference.registry())).await;
        let login = login.context("it does not answer").flatten();
        if let Some(login) = login.with_context(|| format!("running docker-credential-{helper}"))? {
            return Ok(Some(login));
        }
    }
    config.auths.as_ref().and_then(|logins| best(logins, reference)).map_or(Ok(None), decode)
}

async fn ask(helper: &str, registry: &str) -> anyhow::Result<Option<DockerCredential>> {
    let server = if registry == DOCKER_HUB { "https://index.docker.io/v1/" } else { registry };
    let (config, server) = (json!({"credsStore": helper}), server.to_owned());
    let place = HELPERS.acquire().await?;
    let run = move || {
        let _place = place;
        look_up(&config, &server)
    };
    tokio::task::spawn_blocking(run).await?
}

/// As in Docker, an empty field counts as none, and `auth` goes before a name and a password.
fn decode(entry: &Map<String, Value>) -> anyhow::Result<Option<DockerCredential>> {
    let mut entry = entry.clone();
    entry.retain(|_, value| !value.is_null() && value != "");
    if entry.contains_key("auth") {
        entry.remove("password");
    }
    entry.entry("username").or_insert("".into());
    look_up(&json!({"auths": {"chosen": entry}}), "chosen")
}

fn look_up(config: &Value, server: &str) -> anyhow::Result<Option<DockerCredential>> {
    use CredentialRetrievalError::*;
    match get_credential_from_reader(config.to_string().as_bytes(), server) {
        Ok(DockerCredential::UsernamePassword(_, password)) if password.is_empty() => Ok(None),
        Ok(login) => Ok(Some(login)),
        Err(NoCredentialConfigured) => Ok(None),
        // These words are the protocol's way to say that there is no login.
        Err(HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => Ok(None),
        Err(HelperFailure { .. }) => bail!("it failed; run it with `get` to see why"),
        Err(HelperCommunicationError) => bail!("it cannot be run; put it on PATH"),
        Err(MalformedHelperResponse) => bail!("its answer is not JSON with Username and Secret"),
        Err(CredentialDecodingError) => bail!("the registry's auth is not USER:PASSWORD in base64"),
        Err(_) => bail!("a field of the registry's login is not a string"),
    }
}

/// The entry whose key covers the repository most narrowly.
fn best<'a, T>(entries: &'a BTreeMap<String, T>, reference: &Reference) -> Option<&'a T> {
    let covering = entries.iter().filter_map(|(key, entry)| {
        let key =
            key.trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('/');
        let (host, path) = key.split_once('/').unwrap_or((key, ""));
        let path = if ["v1", "v2"].contains(&path) { "" } else { path };
        let exact = host == reference.registry()
            || (host == "index.docker.io" && reference.registry() == DOCKER_HUB);
        let domain = reference.registry().split_once('.').map(|(_, domain)| domain);
        let wildcard = domain.is_some() && host.strip_prefix("*.") == domain;
        let inside = Path::new(reference.repository()).starts_with(path);
        ((exact || wildcard) && inside).then_some(((path.len(), exact), entry))
    });
    covering.max_by_key(|(narrowness, _)| *narrowness).map(|(_, entry)| entry)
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
    use base64::prelude::{BASE64_STANDARD, Engine};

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
                Some(DockerCredential::UsernamePassword(user, _)) => user,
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
