//! Finds the cluster, and the way to it.

use std::path::PathBuf;

use anyhow::Context;
use http::HeaderValue;
use http::header::USER_AGENT;
use kube::config::{KubeConfigOptions, Kubeconfig};

/// Finds the cluster as kubectl would, or else from inside it.
pub async fn config(
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
) -> anyhow::Result<kube::Config> {
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let config: anyhow::Result<_> = match kubeconfig {
        Some(path) => {
            let file = Kubeconfig::read_from(&path)
                .with_context(|| format!("reading {}", path.display()))?;
            kube::Config::from_custom_kubeconfig(file, &options).await.map_err(Into::into)
        }
        None if options.context.is_some() => {
            kube::Config::from_kubeconfig(&options).await.map_err(Into::into)
        }
        // Its message holds its causes already.
        None => kube::Config::infer().await.map_err(|error| anyhow::anyhow!("{error}")),
    };
    let mut config = config.context("no cluster was found; set KUBECONFIG or pass --kubeconfig")?;
    // A write that is repeated behind our back would break the count of what may have happened.
    config.default_retry = false;
    let agent = concat!("pintle/", env!("CARGO_PKG_VERSION"));
    config.headers.push((USER_AGENT, HeaderValue::from_static(agent)));
    Ok(config)
}

/// Makes ring the process's TLS provider, unless it has one.
#[allow(deprecated, reason = "the alternative, aws-lc, needs more than a C compiler to build")]
pub fn install_tls() {
    let mut provider = rustls::crypto::ring::default_provider();
    // Each watch has a connection of its own, and the default, P-384, takes over ten times as long.
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
    provider.install_default().ok();
}
