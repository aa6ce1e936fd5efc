//! Finds the cluster, and the way to it, by kubectl's rules.
//!
//! Invariant: the Pod's own cluster is used only if nothing names another. kubectl also falls back
//! to it when `KUBECONFIG` names no file that exists, but a host would then write to the wrong one.

mod http2;
mod kubeconfig;
mod proxy;
mod transport;

use std::env;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use http::HeaderValue;
use http::header::USER_AGENT;

use self::kubeconfig::Kubeconfig;
pub use self::proxy::Proxies;
pub use self::transport::client;

pub const AGENT: &str = concat!("pintle/", env!("CARGO_PKG_VERSION"));

/// Finds the cluster as kubectl would, or else from inside it.
pub async fn config(
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
) -> anyhow::Result<kube::Config> {
    let context = context.filter(|name| !name.is_empty());
    let mut config = match files(kubeconfig)? {
        Some(files) => files.select(context.as_deref())?,
        None => {
            let fix = "no cluster was found; set KUBECONFIG or pass --kubeconfig";
            ensure!(context.is_none(), "there is no kubeconfig to have that context, so {fix}");
            ensure!(env::var_os("KUBERNETES_SERVICE_HOST").is_some(), fix);
            kube::Config::incluster().context("cannot use the Pod's service account")?
        }
    };
    if config.proxy_url.is_none() {
        let proxy = Proxies::from_env().choose(&config.cluster_url)?;
        config.proxy_url = proxy.as_ref().map(proxy::for_api_server).transpose()?;
    }
    // A write that is repeated behind our back would break the count of what may have happened.
    config.default_retry = false;
    config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
    Ok(config)
}

/// The flag's file, else those of `KUBECONFIG`, else the one at home if it has anything to say.
fn files(flag: Option<PathBuf>) -> anyhow::Result<Option<Kubeconfig>> {
    if let Some(path) = flag {
        return Kubeconfig::read([path]).map(Some);
    }
    if let Some(list) = env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        // A path that cannot even be looked at is kept, so that reading it says why.
        let present = env::split_paths(&list).filter(|path| path.try_exists().unwrap_or(true));
        let paths: Vec<_> = present.collect();
        ensure!(
            !paths.is_empty(),
            "no file of KUBECONFIG={} exists; correct it, or unset it",
            list.display()
        );
        return Kubeconfig::read(paths).map(Some);
    }
    let Some(path) = env::home_dir().map(|home| home.join(".kube/config")) else { return Ok(None) };
    match path.symlink_metadata().map_err(|error| error.kind()) {
        Err(ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        _ => Ok(Some(Kubeconfig::read([path])?).filter(|file| !file.is_blank())),
    }
}

/// Makes ring the process's TLS provider, unless it has one.
#[allow(deprecated, reason = "the alternative, aws-lc, needs more than a C compiler to build")]
pub fn install_tls() {
    let mut provider = rustls::crypto::ring::default_provider();
    // A handshake with the default, P-384, takes over ten times as long.
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
    provider.install_default().ok();
}
