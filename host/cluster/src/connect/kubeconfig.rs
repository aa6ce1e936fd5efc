//! Kubeconfig files, merged as client-go does: the first file that has a name or a value wins, an
//! empty value counts as none, and a path is relative to the file that holds it.
//!
//! kube's own loader fails on several forms of `NO_PROXY` and of a file that kubectl takes, and
//! quotes the lines around a mistake. Invariant: no error here quotes a credential.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{AuthInfo, Cluster};
use pintle_model::json;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::proxy;
use crate::bounded;

const MAX_BYTES: usize = 16 << 20;
const LISTS: [&str; 3] = ["clusters", "contexts", "users"];
/// The fields that name a file, each with the one that takes its place.
const FILES: [(&str, &str); 4] = [
    ("certificate-authority", "certificate-authority-data"),
    ("client-certificate", "client-certificate-data"),
    ("client-key", "client-key-data"),
    ("tokenFile", "token"),
];

pub(super) struct Kubeconfig(Vec<(PathBuf, Value)>);

impl Kubeconfig {
    pub fn read(paths: impl IntoIterator<Item = PathBuf>) -> anyhow::Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            let content = read(&path).and_then(|bytes| parse(&bytes));
            let content = content
                .with_context(|| format!("cannot read the kubeconfig {}", path.display()))?;
            files.push((path, content));
        }
        Ok(Self(files))
    }

    /// Whether it does not even try to name a cluster.
    pub fn is_blank(&self) -> bool {
        let has_entries = |file: &Value| LISTS.iter().any(|list| !file[list][0].is_null());
        self.current_context().is_none() && !self.0.iter().any(|(_, file)| has_entries(file))
    }

    /// The settings of this context, or of the current one.
    pub fn select(&self, context: Option<&str>) -> anyhow::Result<kube::Config> {
        self.settings(context).with_context(|| {
            let paths: Vec<_> = self.0.iter().map(|(path, _)| path.to_string_lossy()).collect();
            format!("no cluster was found in the kubeconfig {}", paths.join(":"))
        })
    }

    fn settings(&self, context: Option<&str>) -> anyhow::Result<kube::Config> {
        let name = context.or_else(|| self.current_context());
        let name = name.context("it has no current-context; set one, or pass --context")?;
        let context: kube::config::Context =
            self.entry("context", name)?.with_context(|| format!("it has no context {name:?}"))?;
        let cluster: Cluster = self.entry("cluster", &context.cluster)?.with_context(|| {
            format!("it has no cluster {:?}, which the context {name:?} names", context.cluster)
        })?;
        let user = self.entry("user", context.user.as_deref().unwrap_or_default())?;
        let mut config = connection(cluster, user.unwrap_or_default())
            .with_context(|| format!("in the cluster {:?}", context.cluster))?;
        config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
        Ok(config)
    }

    fn current_context(&self) -> Option<&str> {
        let mut names = self.0.iter().map(|(_, file)| json::text(&file["current-context"]));
        names.find(|name| !name.is_empty())
    }

    /// Only what is used has to be well-formed, so another cluster's oddities stop nothing.
    fn entry<T: DeserializeOwned>(&self, kind: &str, name: &str) -> anyhow::Result<Option<T>> {
        let found = self.0.iter().find_map(|(path, file)| {
            let entry = json::items(&file[format!("{kind}s")]).find(|it| it["name"] == name)?;
            Some((path, &entry[kind]))
        });
        let Some((path, fields)) = found else { return Ok(None) };
        let entry = resolve(fields, path).and_then(|fields| {
            serde_path_to_error::deserialize(fields)
                .map_err(|error| anyhow!("a field is missing or malformed at {}", error.path()))
        });
        entry.map(Some).with_context(|| format!("in the {kind} {name:?} of {}", path.display()))
    }
}

/// An entry without its empty fields, and with absolute paths.
fn resolve(fields: &Value, file: &Path) -> anyhow::Result<Value> {
    let given = json::members(fields).filter(|(_, value)| !value.is_null() && *value != "");
    let mut fields: Value = given.map(|(key, value)| (key.to_owned(), value.clone())).collect();
    let file = std::path::absolute(file)?;
    let beside = |path: &str| file.parent().unwrap_or(&file).join(path);
    for (field, inline) in FILES {
        let Some(path) = fields[field].as_str().map(beside) else { continue };
        if fields[inline].is_null() {
            // kube would read it to its end, however far that is.
            read(&path).with_context(|| format!("cannot read the {field} {}", path.display()))?;
        }
        fields[field] = path.to_string_lossy().into();
    }
    // A bare name is looked for on PATH.
    if let Some(command) = fields["exec"]["command"].as_str().filter(|it| it.contains('/')) {
        fields["exec"]["command"] = beside(command).to_string_lossy().into();
    }
    Ok(fields)
}

fn connection(cluster: Cluster, mut user: AuthInfo) -> anyhow::Result<kube::Config> {
    let authority = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) => Some(
            BASE64_STANDARD
                .decode(data.replace(['\r', '\n'], ""))
                .context("certificate-authority-data is not base64")?,
        ),
        (None, path) => path.as_ref().map(|path| read(path.as_ref())).transpose()?,
    };
    let mut url = cluster.server.clone().context("it has no server")?;
    // With no scheme, kubectl speaks plain HTTP and keeps the credentials to itself.
    if !url.contains("://") {
        (url, user) = (format!("http://{url}"), AuthInfo::default());
    }
    let mut config = kube::Config::new(url.parse().context("its server is not a URL")?);
    config.root_cert = authority.as_deref().map(certificates).transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.disable_compression = cluster.disable_compression == Some(true);
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    if let Some(url) = &cluster.proxy_url {
        config.proxy_url = Some(proxy::for_api_server(&proxy::parse("proxy-url", url)?)?);
    }
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some((&cluster).try_into()?);
    }
    config.auth_info = user;
    Ok(config)
}

fn certificates(pem: &[u8]) -> anyhow::Result<Vec<Vec<u8>>> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().map(|it| it.to_vec()).collect();
    ensure!(!all.is_empty(), "its certificate authority has no CERTIFICATE block in PEM");
    Ok(all)
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    Ok(bounded::read(path, MAX_BYTES)?)
}

/// The first document, which is all that kubectl reads.
fn parse(mut bytes: &[u8]) -> anyhow::Result<Value> {
    let options =
        serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    let first = serde_saphyr::read_with_options(&mut bytes, options).next().transpose();
    let file: Value = first.map(Option::unwrap_or_default).map_err(|error| {
        let place = error.location().map(|at| format!(" at line {}", at.line()));
        anyhow!("it is not well-formed YAML{}", place.unwrap_or_default())
    })?;
    ensure!(
        file.is_null() || (file.is_object() && ["", "Config"].contains(&json::text(&file["kind"]))),
        "it is not an object of kind Config"
    );
    for list in LISTS {
        ensure!(file[list].is_null() || file[list].is_array(), "its {list} are not a list");
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    const WHOLE: &str = "
        current-context: a
        contexts: [{name: a, context: {cluster: a, user: a, namespace: ''}}, {name: odd}]
        clusters: [{name: a, cluster: {server: 'https://a.example', certificate-authority: ''}}]
        users: [{name: a, user: {exec: {command: ./login, env: null}}}]";

    fn select(files: &[&str]) -> anyhow::Result<kube::Config> {
        let parsed = files.iter().enumerate().map(|(number, text)| {
            Ok((format!("/{number}/config").into(), parse(text.as_bytes())?))
        });
        Kubeconfig(parsed.collect::<anyhow::Result<_>>()?).select(None)
    }

    #[test]
    fn the_first_file_with_a_value_wins() {
        let other = "clusters: [{name: a, cluster: {server: 'https://b.example'}}]";
        for (files, server, login) in [
            (&[WHOLE, other][..], "https://a.example/", "/0/./login"),
            (&[other, WHOLE], "https://b.example/", "/1/./login"),
            (&["", "# none", "current-context: ''", WHOLE], "https://a.example/", "/3/./login"),
        ] {
            let config = select(files).unwrap();
            assert_eq!(config.cluster_url.to_string(), server);
            assert_eq!(config.default_namespace, "default");
            assert_eq!(config.auth_info.exec.unwrap().command.unwrap(), login);
        }
    }

    #[test]
    fn a_server_with_no_scheme_gets_no_credential() {
        let config = select(&["clusters: [{name: a, cluster: {server: 'b:80'}}]", WHOLE]).unwrap();
        assert!(config.cluster_url == "http://b:80/" && config.auth_info.exec.is_none());
    }

    #[test]
    fn reads_what_windows_writes() {
        let wide = format!("\u{feff}{WHOLE}");
        let wide: Vec<_> = wide.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(parse(&wide).unwrap(), parse(WHOLE.as_bytes()).unwrap());
    }

    #[test]
    fn names_a_mistake_and_quotes_no_credential() {
        for (first, fault) in [
            ("a: 1\nusers: [{token: hunter2]", "line 2"),
            ("hunter2", "kind Config"),
            ("users: hunter2", "users are not a list"),
            ("users: [{name: a, user: {exec: hunter2}}]", "malformed at exec"),
            ("users: [{name: a, user: {client-key: /dev/zero}}]", "larger than"),
            ("current-context: b", "no context \"b\""),
            (
                "clusters: [{name: a, cluster: {server: a, proxy-url: 'x://a:hunter2@b'}}]",
                "proxy-url",
            ),
        ] {
            let error = format!("{:#}", select(&[first, WHOLE]).unwrap_err());
            assert!(error.contains(fault) && !error.contains("hunter2"), "{error}");
        }
    }
}
