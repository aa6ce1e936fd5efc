//! Which revision of a plugin serves which parent.

use std::sync::Arc;

use pintle_model::entry::Entry;
use pintle_model::key::Key;
use pintle_model::share::Share;

use crate::plugin::Plugin;

/// The revisions of a plugin that are running.
#[derive(Clone)]
pub struct Routing {
    /// It answers admission, and serves the parents that the canary does not.
    pub stable: Arc<Plugin>,
    /// A revision that is being rolled out, and the parents that it serves.
    pub canary: Option<(Arc<Plugin>, Share)>,
    /// No proven revision can be had, and `stable` only stands in for one. Outside the canary's
    /// share it then changes nothing that an earlier revision has written.
    pub stand_in: bool,
    /// The parents that the stable revision may delete nothing of, after a rollback.
    pub spared: Share,
    /// A revision, and how many deletes of its own are known and allowed.
    pub foreseen: Option<(String, usize)>,
    pub reconciling: Reconciling,
    /// Its parents may be another operator's, so its webhooks are not registered.
    pub yields: bool,
}

/// When reconciles may start, given an open write gate. Admission goes on regardless.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reconciling {
    Always,
    /// In this term of the gate alone, so that a new leader never acts on what it knew as a standby.
    InTerm(u64),
    Never,
}

impl Reconciling {
    pub(crate) fn allows(self, term: u64) -> bool {
        [Self::Always, Self::InTerm(term)].contains(&self)
    }
}

impl From<Arc<Plugin>> for Routing {
    /// One revision for all parents.
    fn from(stable: Arc<Plugin>) -> Self {
        let (canary, stand_in, spared, foreseen, yields) = Default::default();
        let reconciling = Reconciling::Always;
        Self { stable, canary, stand_in, spared, foreseen, reconciling, yields }
    }
}

impl Routing {
    /// The revision in the [`Standing`](crate::Standing) of a parent that a stand-in serves.
    pub const LIVE: &str = "live";

    pub fn plugins(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        [&self.stable].into_iter().chain(self.canary.as_ref().map(|(canary, _)| canary))
    }

    /// The revision that serves a parent, and whether it does so as a stand-in.
    pub(crate) fn plugin_for(&self, key: &Key, parent: &Entry) -> (&Arc<Plugin>, bool) {
        match &self.canary {
            Some((canary, share)) if share.contains(key, parent) => (canary, false),
            _ => (&self.stable, self.stand_in),
        }
    }
}
