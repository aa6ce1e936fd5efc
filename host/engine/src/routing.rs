//! Which revision of a plugin serves which parent.

use std::sync::Arc;

use pintle_model::marks;

use crate::plugin::Plugin;

/// The revisions of a plugin that are running.
#[derive(Clone)]
pub struct Routing {
    pub stable: Arc<Plugin>,
    /// A revision that is being rolled out, and the percentage of parents that it serves.
    pub canary: Option<(Arc<Plugin>, u8)>,
    /// The percentage of parents that the stable revision may delete nothing of, after a rollback.
    pub spared: u8,
    /// A revision, and how many deletes of its own are known and allowed.
    pub foreseen: Option<(String, usize)>,
}

impl From<Arc<Plugin>> for Routing {
    /// One revision for all parents.
    fn from(stable: Arc<Plugin>) -> Self {
        Self { stable, canary: None, spared: 0, foreseen: None }
    }
}

impl Routing {
    pub fn plugins(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        [&self.stable].into_iter().chain(self.canary.as_ref().map(|(canary, _)| canary))
    }

    pub fn plugin_for(&self, uid: &str) -> &Arc<Plugin> {
        self.canary
            .as_ref()
            .filter(|(_, share)| percentile(uid) < *share)
            .map_or(&self.stable, |(canary, _)| canary)
    }
}

/// A parent's place in a rollout, from 0 to 99. It is the same in every process.
pub fn percentile(uid: &str) -> u8 {
    (u32::from_be_bytes(marks::hash(&[uid])) % 100) as u8
}
