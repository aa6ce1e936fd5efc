//! Runs plugins against a cluster: all that every operator would otherwise repeat.
//!
//! ```text
//! watch -> cache -> subscriptions -> queue -> plugin call -> plan -> writes -> cache
//! ```
//!
//! An [`Engine`] has one cache, and a lane for each [`Plugin`]. A lane gives each of its parents a
//! *pass* whenever something that the parent read or wrote has changed. A pass calls the plugin,
//! has [`plan`] work out the writes, makes them, and ends in a [`Report`]. The [`supervisor`]
//! decides which plugins run.

pub mod admission;
pub mod api;
mod brake;
pub mod bundle;
mod cache;
mod clock;
pub mod crds;
pub mod election;
mod engine;
mod events;
mod fence;
pub mod json;
pub mod key;
mod lane;
pub mod marks;
pub mod mask;
pub mod oci;
mod pass;
pub mod plan;
pub mod plugin;
pub mod preflight;
mod queue;
pub mod rbac;
pub mod remote;
pub mod rollout;
pub mod selector;
pub mod supervisor;
mod tasks;
pub mod yaml;

pub use cache::{Body, Entry, Fields, Health, OwnerReference, Usage};
pub use clock::Clock;
pub use engine::{Engine, Moment, Observer, Options, Parcel, Sender};
pub use fence::Fence;
pub use key::{Key, Kind, Name};
pub use lane::{Routing, Standing, percentile};
pub use pass::{Decision, Ending, Evaluation, Failure, Read, Refusal, Report, Trail};
pub use plugin::Plugin;
pub use queue::{Job, Load};

/// The target of the spans `reconcile`, and within it `call` and `write`.
pub const TRACE: &str = "pintle::trace";
