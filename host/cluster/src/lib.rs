//! All that talks to an API server: the client, the watch loop, the cache, Events and the Lease.
//!
//! It knows no plugin and no queue. The [`cache`] wakes its readers through callbacks.

pub mod api;
pub mod bounded;
pub mod cache;
pub mod clock;
pub mod connect;
pub mod crds;
pub mod discovery;
pub mod election;
pub mod events;
pub mod gate;
pub mod list;
pub mod remote;
pub mod tasks;
pub mod watch;
