//! Reaches beyond this cluster's API server for a plugin: another cluster, or an HTTP server.
//!
//! Invariant: a connection is direct, and only to an address that the rules of
//! [`pintle_model::outside`] allow. Kubeconfigs and credentials come from Secrets that a tenant may
//! write, so this module has a client of its own, which cannot run a program, read a file, use a
//! proxy or follow a redirect. No error holds a credential.

mod connection;
mod list;
mod request;
mod send;
mod target;

use pintle_model::contract::Reply;

pub use self::list::Listing;
pub use self::request::{Credentials, Exchange};
pub use self::send::{SendError, send};
pub use self::target::Target;
use crate::api::Api;

/// All that it takes to make one request, so that equal ones have equal answers.
#[derive(Clone, PartialEq)]
pub enum Outbound {
    Http(Box<Exchange>),
    List(Listing),
}

impl Outbound {
    /// `proxy` is for a process outside the cluster, to which a Pod's address means nothing, or
    /// somebody else. It has the API server pass the request on.
    pub async fn make(&self, proxy: Option<&Api>) -> Reply {
        let made = match self {
            Self::Http(exchange) => exchange.make(proxy).await,
            Self::List(listing) => listing.make().await.map(|list| (200, list.into())),
        };
        match made {
            Ok((status, body)) => Reply::Answered { status, body: body[..].into() },
            Err(cause) => Reply::Failed(cause),
        }
    }
}
