//! Builders for workloads and what surrounds them. They return real `k8s-openapi` types.
//!
//! One call sets what must agree: a name, its labels and selector; a mount and its volume.
//! Setters cannot fail, and `build` reports clashes. What is unset or empty is left out of the
//! object. For a rare field use `with` or `pod`, or assign to the result.
//!
//! ```
//! use pintle_sdk::build::*;
//!
//! let web = meta("web").selected_by([("app", "web")]);
//! let settings = web.clone().config_map([("site.conf", "listen 8080;")]);
//! let server = container("server", "nginx:1.29")
//!     .port("http", 8080)
//!     .readiness(http_get("http", "/"))
//!     .mount("/etc/nginx/conf.d", config_map("web"));
//! let deployment = deployment(web.clone()).replicas(2).container(server).build()?;
//! let service = service(web).port("http", 80, "http").build();
//! # Ok::<(), BuildError>(())
//! ```

mod container;
mod env;
mod meta;
mod pod;
mod probe;
mod service;
mod volume;
mod workload;

use std::collections::BTreeMap;

pub use container::{ContainerBuilder, container, literal, requirements};
pub use env::{field_ref, secret_key};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
pub use meta::{Meta, meta};
pub use pod::{BuildError, Workload, pod_template};
pub use probe::{ProbeBuilder, http_get};
pub use service::{ServiceBuilder, service};
pub use volume::{Mount, claim, config_map, empty_dir, existing, secret, volume};
pub use workload::{cron_job, daemon_set, deployment, job, stateful_set};

/// Labels, annotations or a ConfigMap's data.
pub type StringMap = BTreeMap<String, String>;

/// Collects pairs of text. Of two with the same key the later wins.
pub fn string_map(pairs: impl Pairs) -> StringMap {
    pairs.into_map()
}

/// Keys and values as text: an array of tuples, a map, or `optional_map.iter().flatten()`.
pub trait Pairs {
    fn into_map(self) -> StringMap;
}

impl<I: IntoIterator<Item = (K, V)>, K: AsRef<str>, V: AsRef<str>> Pairs for I {
    fn into_map(self) -> StringMap {
        let mut map = StringMap::new();
        // Inserting keeps the sort that `collect` would bring out of the component.
        for (key, value) in self {
            map.insert(key.as_ref().to_owned(), value.as_ref().to_owned());
        }
        map
    }
}

/// A container's port, by number or by name.
pub trait Port {
    fn into_port(self) -> IntOrString;
}

impl Port for i32 {
    fn into_port(self) -> IntOrString {
        IntOrString::Int(self)
    }
}

impl Port for &str {
    fn into_port(self) -> IntOrString {
        IntOrString::String(self.to_owned())
    }
}

impl Port for IntOrString {
    fn into_port(self) -> IntOrString {
        self
    }
}

/// None for an empty list or map, which is how a manifest leaves one out.
pub fn non_empty<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

/// Appends to an optional list, which stays absent if there is nothing to add.
pub fn append<T>(list: &mut Option<Vec<T>>, items: impl IntoIterator<Item = T>) {
    for item in items {
        list.get_or_insert_default().push(item);
    }
}

#[cfg(test)]
mod tests;
