//! Requests to one registry, with the login that it asks for by Docker's token spec.
//!
//! oci-client's own requests would not do: they read a reply without bound, hide its status and
//! headers, send an identity token as a password, and follow other rules for proxies.
//!
//! Invariants: a login goes only to the registry and to the token service that it names, and never
//! without TLS if the registry has it. No error quotes the token service or a URL's query.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use docker_credential::DockerCredential;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use http_auth::{ChallengeParser, ChallengeRef};
use pintle_cluster::bounded;
use pintle_cluster::connect::{self, Proxies};
use reqwest::{Client, Proxy, RequestBuilder, Response};
use serde_json::Value;
use url::Url;

use super::credentials::Credentials;
use super::reference::Reference;
use super::reply::{self, Fault};
use super::throttle::Throttle;

const MAX_AUTHORITY_BYTES: usize = 16 << 20;
const MAX_TOKEN_BYTES: usize = 1 << 20;
/// For one request from its start to its last byte, however steadily those come.
const DEADLINE: Duration = Duration::from_secs(900);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Pull,
    Push,
}

pub(super) struct Session {
    client: Client,
    throttle: Throttle,
    /// The repository's, with a slash at its end.
    pub url: Url,
    scope: String,
    login: Option<DockerCredential>,
    authorization: Option<HeaderValue>,
}

impl Session {
    /// TLS is always tried first, as Docker does.
    pub async fn open(
        reference: &Reference,
        access: Access,
        may_be_plain: bool,
        credentials: &Credentials,
        throttle: &Throttle,
    ) -> anyhow::Result<Self> {
        let (host, repository) = (reference.host(), reference.repository());
        let client = client(access)?;
        let greet = async |scheme: &str| {
            let url = Url::parse(&format!("{scheme}://{host}/v2/{repository}/"))?;
            Proxies::from_env().choose(&url.as_str().parse()?)?;
            anyhow::Ok((throttle.send(client.get(url.join("/v2/")?)).await?, url))
        };
        let (greeting, url) = match greet("https").await {
            Err(error) if may_be_plain && reply::is_unreachable(&error) => {
                match greet("http").await {
                    // This is how a server with TLS answers, so its certificate was the trouble.
                    Ok((plain, _)) if plain.status() == StatusCode::BAD_REQUEST => {
                        return Err(error);
                    }
                    plain => plain?,
                }
            }
            secure => secure?,
        };
        if reply::is_outage_status(greeting.status()) {
            return Err(Fault::of_registry(greeting).await.into());
        }
        let actions = if access == Access::Push { "pull,push" } else { "pull" };
        let mut session = Self {
            client,
            throttle: throttle.clone(),
            url,
            scope: format!("repository:{repository}:{actions}"),
            login: credentials.find(reference).await?,
            authorization: None,
        };
        session.meet_challenge(&greeting).await?;
        Ok(session)
    }

    /// A successful reply, with its body still to be read. It logs in again if a token has run out.
    pub async fn send(
        &mut self,
        request: impl Fn(&Client) -> RequestBuilder,
    ) -> anyhow::Result<Response> {
        let mut reply = self.attempt(request(&self.client)).await?;
        if reply.status() == StatusCode::UNAUTHORIZED && self.meet_challenge(&reply).await? {
            reply = self.attempt(request(&self.client)).await?;
        }
        if !reply.status().is_success() {
            return Err(Fault::of_registry(reply).await.into());
        }
        Ok(reply)
    }

    async fn attempt(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let (client, request) = request.build_split();
        let mut request = request?;
        if let Some(authorization) = &self.authorization
            && request.url().origin() == self.url.origin()
        {
            request.headers_mut().insert(AUTHORIZATION, authorization.clone());
        }
        self.throttle.send(RequestBuilder::from_parts(client, request)).await
    }

    /// Whether there is now a new authorization to try.
    async fn meet_challenge(&mut self, reply: &Response) -> anyhow::Result<bool> {
        // The storage that a registry redirects to has no claim to the registry's login.
        if reply.url().origin() != self.url.origin() {
            return Ok(false);
        }
        let headers = reply.headers().get_all(WWW_AUTHENTICATE).iter().flat_map(|it| it.to_str());
        let challenges: Vec<_> =
            headers.flat_map(|it| ChallengeParser::new(it).map_while(Result::ok)).collect();
        let bearer = challenges.iter().find(|it| it.scheme.eq_ignore_ascii_case("bearer"));
        let text = match (bearer, &self.login) {
            (Some(challenge), _) => format!("Bearer {}", self.token(challenge).await?),
            (None, Some(DockerCredential::UsernamePassword(user, password)))
                if !challenges.is_empty() =>
            {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
            }
            _ => return Ok(false),
        };
        let mut header =
            HeaderValue::try_from(text).context("the registry's token is malformed")?;
        header.set_sensitive(true);
        Ok(self.authorization.replace(header.clone()) != Some(header))
    }

    async fn token(&self, challenge: &ChallengeRef<'_>) -> anyhow::Result<String> {
        let parameter = |name: &str| {
            let found = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let realm =
            realm.context("the registry asks for a token, and names no URL to get it at")?;
        ensure!(
            self.login.is_none() || ["https", self.url.scheme()].contains(&realm.scheme()),
            "the registry's token service lacks TLS, so the login is not sent; give its realm https"
        );
        let mut fields = vec![("scope", self.scope.clone())];
        fields.extend(parameter("service").map(|service| ("service", service)));
        let request = match &self.login {
            Some(DockerCredential::IdentityToken(token)) => {
                fields.push(("client_id", "pintle".into()));
                fields.push(("grant_type", "refresh_token".into()));
                fields.push(("refresh_token", token.clone()));
                self.client.post(realm).form(&fields)
            }
            Some(DockerCredential::UsernamePassword(user, password)) => {
                self.client.get(realm).query(&fields).basic_auth(user, Some(password))
            }
            None => self.client.get(realm).query(&fields),
        };
        let reply = self.throttle.send(request).await?;
        if !reply.status().is_success() {
            bail!(Fault::TokenService(reply.status()));
        }
        let reply = reply::body(reply, MAX_TOKEN_BYTES).await?;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        let mut tokens = ["access_token", "token"].iter().filter_map(|name| reply[name].as_str());
        let token = tokens.find(|token| !token.is_empty());
        Ok(token.context("the registry's token service answered with no token")?.into())
    }
}

fn client(access: Access) -> anyhow::Result<Client> {
    // The client needs a provider, and it is no fault if the process has one already.
    connect::install_tls();
    // The TLS library would read this file to its end, however far that is.
    if let Some(path) = std::env::var_os("SSL_CERT_FILE")
        && let Err(error) = bounded::read(path.as_ref(), MAX_AUTHORITY_BYTES)
        && error.kind() == ErrorKind::FileTooLarge
    {
        bail!("cannot use SSL_CERT_FILE={}: {error}", path.display());
    }
    let proxies = Proxies::from_env();
    let proxy = Proxy::custom(move |url| proxies.choose(&url.as_str().parse().ok()?).ok()?);
    let mut builder = Client::builder()
        .user_agent(connect::AGENT)
        .proxy(proxy)
        .connect_timeout(Duration::from_secs(10))
        .timeout(DEADLINE);
    // An upload is answered only at its end.
    if access == Access::Pull {
        builder = builder.read_timeout(Duration::from_secs(30));
    }
    builder.build().context("setting up TLS; SSL_CERT_FILE can name the CAs to trust")
}
