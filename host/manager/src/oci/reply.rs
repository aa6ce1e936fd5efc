//! Reads a registry's replies within bounds, and tells an outage from a refusal and from an absence.

use std::time::Duration;

use anyhow::ensure;
use http::StatusCode;
use oci_client::errors::{OciEnvelope, OciErrorCode};
use reqwest::Response;

const MAX_ERROR_BYTES: usize = 64 << 10;
const DENIED: &str = "the registry denies access; check `docker login` or the pull Secret";

/// A request that did not succeed.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("the registry cannot be reached")]
    Unreachable(#[source] reqwest::Error),
    #[error("the registry has asked not to be called for another {} s", .0.as_secs())]
    Throttled(Duration),
    #[error("{}: it answers {status}{said}", summary(*status, &[401, 403]))]
    Registry { status: StatusCode, missing: bool, said: String },
    /// OAuth refuses a refresh token with 400.
    #[error("{}: its token service answers {}", summary(*.0, &[400, 401, 403]), .0)]
    TokenService(StatusCode),
}

impl Fault {
    pub async fn of_registry(reply: Response) -> Self {
        use OciErrorCode::{BlobUnknown, ManifestUnknown, NameUnknown, NotFound};
        let status = reply.status();
        let body = body(reply, MAX_ERROR_BYTES).await.unwrap_or_default();
        let errors = serde_json::from_slice(&body).map_or(Vec::new(), |it: OciEnvelope| it.errors);
        let unknown = [BlobUnknown, ManifestUnknown, NameUnknown, NotFound];
        let missing = matches!(status.as_u16(), 404 | 410)
            || (status == 400 && errors.iter().any(|error| unknown.contains(&error.code)));
        let said = errors.first().map(|it| format!(": {:.300}", it.message.replace('\n', " ")));
        Self::Registry { status, missing, said: said.unwrap_or_default() }
    }
}

/// Leaves out the URL's query, where a redirect to storage has its signature.
pub(super) fn unanswered(mut error: reqwest::Error) -> anyhow::Error {
    if let Some(url) = error.url_mut() {
        url.set_query(None);
    }
    if error.is_builder() || error.is_redirect() {
        return anyhow::Error::new(error).context("the registry leads to no usable URL");
    }
    Fault::Unreachable(error).into()
}

pub(super) async fn body(mut reply: Response, limit: usize) -> anyhow::Result<Vec<u8>> {
    let announced = reply.content_length().unwrap_or_default();
    let mut bytes = Vec::with_capacity(announced.min(limit as u64) as usize);
    while let Some(chunk) = reply.chunk().await.map_err(unanswered)? {
        ensure!(bytes.len() + chunk.len() <= limit, "the registry's reply is over {limit} bytes");
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// 501 and 505 say what a server never does, and not that it is down.
pub(super) fn is_outage_status(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504 | 506..)
}

/// Whether the registry could not answer, as opposed to a refusal.
pub(super) fn is_outage(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|fault| match fault {
        Fault::Unreachable(_) | Fault::Throttled(_) => true,
        Fault::Registry { status, .. } | Fault::TokenService(status) => is_outage_status(*status),
    })
}

pub(super) fn is_unreachable(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Fault::Unreachable(_)))
}

/// Whether the registry itself says that it has no such thing.
pub(super) fn is_missing(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Fault::Registry { missing: true, .. }))
}

fn summary(status: StatusCode, denials: &[u16]) -> &'static str {
    match status {
        _ if denials.contains(&status.as_u16()) => DENIED,
        _ if is_outage_status(status) => "the registry is down or busy",
        _ => "the registry does not serve the request",
    }
}
