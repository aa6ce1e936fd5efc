//! Reads a kubeconfig that is not trusted into an address and inline credentials.
//!
//! Invariant: an error names the field at fault and quotes nothing but the server's host.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Uri;
use pintle_model::outside::is_allowed;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use serde_json::Value;

use super::SendError;
use super::connection::crypto;

const REFUSED_IN_CLUSTER: &[&str] =
    &["certificate-authority", "insecure-skip-tls-verify", "proxy-url"];
const REFUSED_IN_USER: &[&str] = &[
    "exec",
    "auth-provider",
    "tokenFile",
    "client-certificate",
    "client-key",
    "username",
    "password",
    "as",
    "as-uid",
    "as-groups",
    "as-user-extra",
];

/// An API server that the Plugin allows, and how to sign in to it.
pub struct Target {
    pub host: String,
    pub port: u16,
    /// The host and any port, as in the URL.
    pub authority: String,
    /// The URL's path, with no `/` at its end.
    pub prefix: String,
    pub server_name: ServerName<'static>,
    pub tls: Arc<ClientConfig>,
    pub(super) allow: Vec<String>,
    pub token: Option<String>,
}

impl Target {
    pub fn new(kubeconfig: &[u8], allow: &[String]) -> Result<Self, SendError> {
        // The parser's own message would quote the text.
        let config: Value =
            serde_saphyr::from_slice(kubeconfig).map_err(|_| fault("it is not YAML"))?;
        let context = entry(&config, "context", &config["current-context"])?;
        let cluster = entry(&config, "cluster", &context["cluster"])?;
        let user = entry(&config, "user", &context["user"])?;
        refuse(cluster, REFUSED_IN_CLUSTER, "give only server and certificate-authority-data")?;
        refuse(
            user,
            REFUSED_IN_USER,
            "give token, or client-certificate-data and client-key-data",
        )?;

        let url = text(cluster, "server").and_then(|server| server.parse::<Uri>().ok());
        let url = url.filter(|url| url.scheme_str() == Some("https") && url.query().is_none());
        let authority = url.as_ref().and_then(Uri::authority).filter(|it| is_host_and_port(it));
        let (Some(url), Some(authority)) = (&url, authority) else {
            return Err(fault("server must be https://HOST[:PORT][/PATH]"));
        };
        let host = authority.host().trim_matches(['[', ']']).to_ascii_lowercase();
        if !is_allowed(allow, &host) {
            let message = format!("{host} is not in the Plugin's spec.remote.allow");
            return Err(SendError::refused(message));
        }
        let server_name = text(cluster, "tls-server-name").unwrap_or(&host).to_owned();
        let token = text(user, "token").map(str::trim);
        if token.is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(fault("token must be one word of ASCII"));
        }
        Ok(Self {
            server_name: ServerName::try_from(server_name)
                .map_err(|_| fault("server or tls-server-name is not a valid host name"))?,
            host,
            port: authority.port_u16().unwrap_or(443),
            authority: authority.to_string(),
            prefix: url.path().trim_end_matches('/').to_owned(),
            tls: Arc::new(tls(cluster, user)?),
            allow: allow.into(),
            token: token.filter(|token| !token.is_empty()).map(str::to_owned),
        })
    }

    /// The token is the one credential that the server sees, and so could repeat.
    pub fn mask(&self, text: &str) -> String {
        self.token.as_ref().map_or_else(|| text.to_owned(), |token| text.replace(token, "***"))
    }
}

fn is_host_and_port(authority: &http::uri::Authority) -> bool {
    let rest = authority.as_str().strip_prefix(authority.host());
    !authority.as_str().contains('@') && (rest == Some("") || authority.port().is_some())
}

fn tls(cluster: &Value, user: &Value) -> Result<ClientConfig, SendError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(cluster, "certificate-authority-data"));
    if roots.is_empty() {
        return Err(fault("certificate-authority-data must be the base64 of a PEM certificate"));
    }
    let builder = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .map_err(|error| SendError::refused(error.to_string()))?
        .with_root_certificates(roots);
    if text(user, "client-certificate-data").or(text(user, "client-key-data")).is_none() {
        return Ok(builder.with_no_client_auth());
    }
    let chain = certificates(user, "client-certificate-data");
    let key = PrivateKeyDer::from_pem_slice(&decoded(user, "client-key-data")).ok();
    let config = key.and_then(|key| builder.with_client_auth_cert(chain, key).ok());
    config.ok_or_else(|| fault("client-certificate-data and client-key-data are not a PEM pair"))
}

fn certificates(section: &Value, field: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(&decoded(section, field)).flatten().collect()
}

/// Empty if the field is absent or not base64.
fn decoded(section: &Value, field: &str) -> Vec<u8> {
    let text: String = text(section, field).unwrap_or_default().split_whitespace().collect();
    BASE64_STANDARD.decode(text).unwrap_or_default()
}

/// The body of the context, cluster or user of this name.
fn entry<'a>(config: &'a Value, sort: &str, name: &Value) -> Result<&'a Value, SendError> {
    let mut entries = config[format!("{sort}s")].as_array().into_iter().flatten();
    let entry = entries.find(|entry| entry["name"] == *name).map(|entry| &entry[sort]);
    entry.ok_or_else(|| fault(format!("current-context leads to no {sort}")))
}

fn refuse(section: &Value, fields: &[&str], fix: &str) -> Result<(), SendError> {
    let is_set = |value: &Value| !(value.is_null() || *value == false || *value == "");
    match fields.iter().find(|field| is_set(&section[**field])) {
        Some(field) => Err(fault(format!("{field} is not allowed; {fix}"))),
        None => Ok(()),
    }
}

fn text<'a>(section: &'a Value, field: &str) -> Option<&'a str> {
    section[field].as_str().filter(|text| !text.is_empty())
}

fn fault(fault: impl std::fmt::Display) -> SendError {
    SendError::refused(format!("cannot use the kubeconfig: {fault}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TOKEN: &str = "t0p-s3cret";

    /// Reads a kubeconfig that is fine but for one field. No connection is made.
    fn read(section: &str, field: &str, value: Value) -> Result<Target, SendError> {
        let authority = rcgen::generate_simple_self_signed(["a.example".into()]).unwrap().cert;
        let authority = BASE64_STANDARD.encode(authority.pem());
        let mut config = json!({
            "current-context": "x",
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {
                "server": "https://a.example", "certificate-authority-data": authority,
            }}],
            "users": [{"name": "u", "user": {"token": TOKEN}}],
        });
        config[format!("{section}s")][0][section][field] = value;
        Target::new(config.to_string().as_bytes(), &["*.example".into()])
    }

    #[test]
    fn takes_the_address_from_the_current_context() {
        let target = read("cluster", "server", json!("https://B.example:6443/k8s/")).unwrap();
        assert_eq!((&*target.host, target.port, &*target.prefix), ("b.example", 6443, "/k8s"));
        assert!(read("cluster", "insecure-skip-tls-verify", json!(false)).is_ok());
    }

    #[test]
    fn refuses_all_but_https_with_inline_credentials() {
        for (section, field, value) in [
            ("user", "exec", json!({"command": TOKEN})),
            ("user", "auth-provider", json!({"name": "oidc"})),
            ("user", "tokenFile", json!("token")),
            ("user", "client-certificate", json!("tls.crt")),
            ("user", "client-key", json!("tls.key")),
            ("user", "client-key-data", json!(TOKEN)),
            ("user", "as", json!("admin")),
            ("user", "token", json!(format!("{TOKEN}\r\nHost: b"))),
            ("cluster", "certificate-authority", json!("ca.crt")),
            ("cluster", "certificate-authority-data", json!(TOKEN)),
            ("cluster", "insecure-skip-tls-verify", json!(true)),
            ("cluster", "proxy-url", json!("https://proxy.example")),
            ("cluster", "server", json!("http://a.example")),
            ("cluster", "server", json!("https://a.example:99999")),
            ("cluster", "server", json!(format!("https://a.example:{TOKEN}@b.example"))),
            ("context", "user", json!(TOKEN)),
        ] {
            let SendError { code, message } = read(section, field, value).err().expect(field);
            assert_eq!(code, 403, "{field}");
            assert!(message.contains(field) && !message.contains(TOKEN), "{field}: {message}");
        }
        let broken = Target::new(format!("token: [{TOKEN}").as_bytes(), &[]).err().unwrap();
        assert_eq!(broken.message, "cannot use the kubeconfig: it is not YAML");
    }
}
