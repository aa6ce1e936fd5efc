//! Puts the plugins' admission behind HTTPS, and tells the API server of it.

mod certificate;
mod endpoint;
mod registrar;
mod selectors;
mod server;

pub(crate) use certificate::Certificate;
pub use endpoint::Endpoint;
pub use server::{Answered, Serving, Webhooks};
