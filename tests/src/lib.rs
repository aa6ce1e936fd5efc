//! A real control plane on loopback, and real hosts to run against it.
//!
//! ```ignore
//! let cluster = ControlPlane::shared();
//! cluster.install_crds("puppet");
//! let api = cluster.namespace("drift");
//! let host = cluster.host().plugin("puppet").namespace(api.namespace()).start();
//! api.apply_yaml("{apiVersion: test.example/v1, kind: Puppet, metadata: {name: a}, spec: {}}");
//! api.wait("ConfigMap", "child", |child| child["data"]["a"] == "1");
//! host.assert_silent();
//! ```
//!
//! Methods panic with the cause, as a test wants; those named `try_` return it. No process or
//! folder outlives the process that made it, even if that one is killed.

mod api;
mod audit;
mod control_plane;
mod etcd;
mod host;
mod locate;
mod process;
mod samples;
mod server;
mod tiny;
mod usage;
mod wait;

pub use api::{Api, ApiError, http_client, http_get, items, kind_of, text};
pub use audit::{Audit, Request};
pub use control_plane::{ControlPlane, User};
pub use host::{Host, HostBuilder};
pub use locate::{cache_dir, dist, pintle, plugin, program, repo, try_program};
pub use process::{Process, Scratch, attempt, free_port, output, try_output};
pub use samples::{Samples, crds, products};
pub use serde_json::{Value, json};
pub use server::Server;
pub use tiny::Tiny;
pub use usage::Usage;
pub use wait::{PATIENCE, consistently, eventually, eventually_some, poll};

/// Like `unwrap`, with the causes on one line.
#[track_caller]
fn must<T>(result: Result<T, impl Into<anyhow::Error>>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{:#}", error.into()),
    }
}
