//! Takes a plugin from the revision that runs to the one that is asked for.
//!
//! ```text
//! Preflight -> RollingOut -> Running
//!     |            |
//!    Held      RollingBack -> RollbackHeld -> RolledBack
//! ```
//!
//! Invariant: a move is recorded before the engine is told of it, and the engine runs only what the
//! record says. So a process that starts at any moment does what the last one was doing.

mod canary;
mod claims;
mod controller;
mod decide;
mod host;
mod loader;
mod moves;
mod observe;
mod order;
mod record;
mod resource;
mod revisions;
mod step;
mod store;

pub(crate) use controller::PluginController;
pub(crate) use host::{File, Host};
pub use loader::{Sources, running_revision};
pub use record::Phase;
pub use resource::{crd, kind, let_go};
