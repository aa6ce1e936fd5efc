//! Pintle on a real control plane: one binary, a module per topic.
//!
//! `cargo xtask test` builds what these need and runs them. After that,
//! `cargo test --test e2e FILTER` runs some again.

mod admission;
mod aks;
mod authoring;
mod chart;
mod connect;
mod control_plane;
mod conversion;
mod frozen;
mod gitops;
mod glance;
mod guests;
mod harness;
mod jaeger;
mod leader;
mod limits;
mod loki;
mod maps;
mod metrics;
mod oci;
mod promises;
mod rbac;
mod restore;
mod send;
mod take_over;
mod traces;
mod transport;
mod upgrades;
