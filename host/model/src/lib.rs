//! What Pintle knows of objects and plugins, and the planner that turns both into writes.
//!
//! ```text
//! description + spec -> Definition --.
//! a call's writes ----> Intent ------+-> Plan
//! the server's JSON --> Entry -------'
//! ```
//!
//! Invariant: nothing here does I/O, reads a clock or runs a plugin.

mod body;
pub mod contract;
pub mod definition;
pub mod description;
pub mod entry;
pub mod gauge;
pub mod grants;
pub mod health;
pub mod json;
pub mod key;
pub mod marks;
pub mod mask;
pub mod outside;
pub mod plan;
pub mod quantity;
pub mod rbac;
pub mod received;
pub mod schema;
pub mod selector;
pub mod share;
pub mod spec;
pub mod workload;
