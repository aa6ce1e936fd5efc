//! For a plugin that replaces another operator.
//!
//! A [`FormerOperator`] tells `pintle take-over` what to look for, and turns that operator's
//! [`Settings`] into a [`Plan`]. In a reconcile, [`Running`] spares the Pods that it started.
//!
//! ```
//! use pintle_sdk::prelude::*;
//! use pintle_sdk::take_over::{FormerOperator, Found, Plan};
//!
//! fn plan(found: &Found) -> Result<Plan, String> {
//!     let mut settings = found.operator.settings();
//!     let config = json!({"image": settings.flag("server-image")});
//!     settings.ignore(&["leader-elect"]);
//!     Ok(Plan::new(config, settings))
//! }
//!
//! let plugin = Plugin::new("shop", "1.0.0")
//!     .former_manager("shop-operator")
//!     .former_operator(FormerOperator::new("the shop operator", &["shop-operator"], plan));
//! ```

mod running;
mod settings;
mod template;

use std::collections::BTreeMap;

pub use running::{Files, Product, Running, is_inherited, is_unadopted};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use settings::Settings;
pub use template::{Template, without_cluster_domain};

use crate::Kind;

/// The operator that a plugin replaces.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct FormerOperator {
    name: &'static str,
    images: &'static [&'static str],
    selector: &'static str,
    keeps_running: bool,
    other_kinds: Vec<Kind>,
    #[serde(skip)]
    plan: Planner,
}

/// The error says what of the operator cannot be read.
type Planner = fn(&Found) -> Result<Plan, String>;

impl FormerOperator {
    /// Each of `images` is the last part of a repository that it is published under.
    pub fn new(name: &'static str, images: &'static [&'static str], plan: Planner) -> Self {
        Self { name, images, selector: "", keeps_running: false, other_kinds: Vec::new(), plan }
    }

    /// Tells its workload from another that has the same image, by a label selector.
    pub fn selector(self, selector: &'static str) -> Self {
        Self { selector, ..self }
    }

    /// It has other work, so it is never stopped. The parents move by [`Plan::hand_over`].
    pub fn keeps_running(self) -> Self {
        Self { keeps_running: true, ..self }
    }

    /// It is not stopped while there is an object of one of these kinds.
    pub fn needed_for(self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        Self { other_kinds: kinds.into_iter().collect(), ..self }
    }

    pub(crate) fn plan(&self, found: &[u8]) -> Result<Vec<u8>, String> {
        let plan = (self.plan)(&crate::decode(found)?)?;
        serde_json::to_vec(&plan).map_err(|error| error.to_string())
    }
}

/// What `pintle take-over` has found in the cluster.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Found {
    pub operator: Operator,
    /// All objects of the kinds that the plugin serves.
    pub parents: Vec<Parent>,
}

#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Parent {
    pub object: Value,
    /// It has been handed over to the plugin before, or a host has written to it for the plugin.
    pub served: bool,
}

/// The operator's container, as it is deployed.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Operator {
    pub namespace: String,
    pub image: String,
    /// Its command and arguments, with their variables expanded.
    pub args: Vec<String>,
    /// A value that comes from a Secret, or from the running Pod, is none.
    pub env: BTreeMap<String, Option<String>>,
    /// The entries of the ConfigMaps that it mounts, by their absolute paths.
    pub files: BTreeMap<String, String>,
}

/// What carries over, and what stands in the way.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Plan {
    /// A merge patch for the plugin's config. A null removes what an earlier take-over has set.
    pub config: Value,
    /// Some of the operator's children have no owner, so the Plugin needs `adoption.unowned`.
    pub adopts_unowned: bool,
    /// Each setting that has no counterpart.
    pub not_carried: Vec<String>,
    /// Each reason to leave the operator running, with what to do about it.
    pub obstacles: Vec<String>,
    /// What else the user must know or do.
    pub notes: Vec<String>,
    edits: Vec<Edit>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Edit {
    /// Its place among those that were found.
    parent: usize,
    annotations: BTreeMap<&'static str, &'static str>,
    drop_finalizers: Vec<&'static str>,
    hands_over: bool,
}

impl Plan {
    /// All of the `settings` that were neither read nor ignored count as not carried over.
    pub fn new(config: Value, settings: Settings) -> Self {
        Self { config, not_carried: settings.rest(), ..Self::default() }
    }

    /// Annotates the parent at this place in [`Found::parents`] before the plugin starts. A hand-back
    /// undoes it.
    pub fn annotate(&mut self, parent: usize, key: &'static str, value: &'static str) {
        self.edits.push(Edit { parent, annotations: [(key, value)].into(), ..Edit::default() });
    }

    /// As [`Self::annotate`], for an annotation that moves the parent from an operator that keeps
    /// running to the plugin. The parents get these one at a time, once the plugin runs.
    pub fn hand_over(&mut self, parent: usize, key: &'static str, value: &'static str) {
        let annotations = [(key, value)].into();
        self.edits.push(Edit { parent, annotations, hands_over: true, ..Edit::default() });
    }

    /// Takes a finalizer of the operator's off a parent, which could otherwise never be deleted.
    pub fn drop_finalizer(&mut self, parent: usize, finalizer: &'static str) {
        self.edits.push(Edit { parent, drop_finalizers: vec![finalizer], ..Edit::default() });
    }
}
