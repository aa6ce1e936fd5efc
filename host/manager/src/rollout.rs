//! Takes a plugin from the revision that runs to the one that is asked for, by its Plugin resource
//! or else by the bundle. A restart, a new image and an edit all take this one path.
//!
//! ```text
//! Preflight -> RollingOut -> Running
//!     |            |
//!    Held      RollingBack -> RollbackHeld -> RolledBack
//! ```
//!
//! The host's namespace holds each plugin's [`Record`], and the components that it names. A
//! Plugin's status only shows that record.
//!
//! Invariant: a move is recorded before the engine is told of it, and the engine runs only what the
//! record says. So a process that starts at any moment does what the last one was doing.

mod archive;
mod archivist;
mod canary;
mod claims;
mod control;
mod controller;
mod crd;
mod decide;
mod excuse;
mod host;
mod installer;
mod loader;
mod migration;
mod moves;
mod observe;
mod order;
mod overlap;
mod phase;
mod publish;
mod record;
mod record_map;
mod record_watch;
mod resource;
mod revisions;
mod status;
mod step;
mod store;
mod wanted;

pub use control::{Progress, Rollout};
pub(crate) use controller::PluginController;
pub use crd::crd;
pub(crate) use host::{File, Host};
pub use host::{Installation, Service};
pub use loader::Sources;
pub use phase::Phase;
pub(crate) use publish::withdraw_stale_entries;
pub use record::{HistoryEntry, Record};
pub(crate) use record_map::has_run;
pub(crate) use resource::Resource;
pub use resource::{ENTRY_LABEL, YIELDS_TO, is_entry, kind, let_go};
