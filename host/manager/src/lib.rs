//! Decides which revision of which plugin the engine runs, and serves their webhooks.
//!
//! ```text
//! bundle, registries, Plugin resources -> supervisor -> rollout (preflight, steps) -> engine
//! ```
//!
//! The [`supervisor`] gives each plugin a controller, which takes it through a [`rollout`].

pub mod bundle;
pub mod oci;
pub mod preflight;
pub mod rollout;
pub mod server;
pub mod supervisor;
pub mod watch;
pub mod webhooks;
pub mod yaml;
