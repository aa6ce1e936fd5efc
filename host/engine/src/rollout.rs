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

mod decide;
mod loader;
mod moves;
mod record;
mod removal;
mod resource;
mod slot;
mod step;
mod store;
mod watch;

pub use loader::{Sources, running_revision};
pub use record::Phase;
pub use resource::{crd, kind, let_go};
pub(crate) use slot::{File, Host, Slot};
