//! What a Pintle plugin imports.
//!
//! A plugin is a function from a parent and the [`Observed`] state to the [`Desired`] objects.
//! The host watches whatever the function reads and writes whatever it returns.
//!
//! ```
//! use pintle_sdk::k8s::api::core::v1::{ConfigMap, Secret};
//! use pintle_sdk::prelude::*;
//!
//! custom_resource! {
//!     /// A greeting, kept in a ConfigMap.
//!     pub struct Greeting: "example.com/v1", "greetings" { spec: Spec, status: Status }
//! }
//!
//! #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
//! #[serde(deny_unknown_fields)]
//! pub struct Spec { credentials: String }
//!
//! #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
//! pub struct Status { ready: bool }
//!
//! fn reconcile(greeting: &Greeting, observed: &Observed, desired: &mut Desired) -> Result<Complete, Halt> {
//!     // Waits, and wakes when the Secret appears.
//!     observed.require::<Secret>(&greeting.spec.credentials)?;
//!     desired.child(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": greeting.name()}}));
//!     desired.status(Status { ready: true });
//!     Ok(desired.complete())
//! }
//!
//! pub fn plugin() -> Plugin {
//!     Plugin::new("greeting", "1.0.0")
//!         .controller(Controller::new("greeting", reconcile))
//!         .access([Access::to::<Secret>().read(), Access::to::<ConfigMap>().own()])
//! }
//!
//! pintle_sdk::export!(plugin);
//! ```

mod access;
pub mod build;
#[cfg(feature = "certs")]
pub mod certs;
pub mod conditions;
pub mod conversion;
pub mod crd;
mod desired;
pub mod duration;
mod fault;
mod gauge;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod guest;
mod halt;
pub mod hash;
mod kind;
pub mod merge;
pub mod names;
#[cfg(not(target_family = "wasm"))]
pub mod native;
mod observed;
pub mod openshift;
mod outline;
mod plugin;
pub mod prune;
pub mod quantity;
mod readiness;
pub mod request;
pub mod secret;
pub mod selector;
pub mod stateful;
mod syntax;
pub mod take_over;
pub mod template;
pub mod trust;
pub mod url;
mod value;
mod verdict;
pub mod yaml;

pub use access::{Access, Grant};
pub use desired::{Complete, Desired, Policy, Write};
pub use fault::Fault;
pub use gauge::Gauge;
pub use halt::Halt;
pub use k8s_openapi as k8s;
#[doc(hidden)]
pub use kind::{__parts, __schema};
pub use kind::{Kind, ObjectRef, Resource, Scope};
pub use observed::{Availability, Observed, Refusal, RemoteList, Source};
pub use outline::Outline;
pub use plugin::{CONTESTED, Controller, Plugin};
pub use readiness::Readiness;
pub use syntax::SyntaxError;
pub use verdict::{Review, Verdict};
pub use {jiff, schemars, serde, serde_json};

/// What nearly every file of a plugin needs.
pub mod prelude {
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::{Value, json};

    pub use crate::{
        Access, Availability, Complete, Controller, Desired, Grant, Halt, Kind, ObjectRef,
        Observed, Plugin, Policy, Resource, Review, Verdict, custom_resource,
    };
}

/// Writes a line to the host's log at the info level. Natively it goes to standard error.
pub fn log(message: &str) {
    #[cfg(target_family = "wasm")]
    guest::log(message);
    #[cfg(not(target_family = "wasm"))]
    eprintln!("{message}");
}

/// Makes the crate a component whose [`Plugin`] is returned by the given function.
#[macro_export]
macro_rules! export {
    ($plugin:path) => {
        #[cfg(target_family = "wasm")]
        #[allow(unsafe_code)]
        const _: () = {
            struct Component;
            impl $crate::guest::Exported for Component {
                fn plugin() -> $crate::Plugin {
                    $plugin()
                }
            }
    $crate::guest::export_component!(Component with_types_in $crate::guest::bindings);
        };
        #[cfg(not(target_family = "wasm"))]
        const _: fn() -> $crate::Plugin = $plugin;
    };
}

/// Decodes JSON, with an error that names the field at fault.
pub fn decode<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json)).map_err(fault)
}

/// As [`decode`], for an object that was first read as plain JSON.
pub fn decode_value<T: serde::de::DeserializeOwned>(
    value: &serde_json::Value,
) -> Result<T, String> {
    // Going through text spares the component a second deserializer for each type.
    decode(value.to_string().as_bytes())
}

/// The text, unless it is absent or empty: an API that was written in Go cannot tell the two apart.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn fault(error: serde_path_to_error::Error<serde_json::Error>) -> String {
    let text = error.inner().to_string();
    // A position in the host's compact JSON means nothing to the author of a manifest.
    let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
    match error.path().iter().next() {
        Some(_) => format!("{}: {cause}", error.path()),
        None => cause.to_owned(),
    }
}
