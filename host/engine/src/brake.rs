//! The deletion brake: stops a plugin that is deleting children all over the fleet.
//!
//! While it is engaged there is a ConfigMap in the host's namespace, so it outlasts a restart.
//! Deleting that ConfigMap releases it, and lets deletes through for one window.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use crate::api::Api;
use crate::key::{Key, Kind};
use crate::marks::Mark;
use crate::plugin::Plugin;

/// How often a parent whose deletes are held asks again.
pub(crate) const POLL: Duration = Duration::from_secs(2);

pub(crate) struct Brake {
    api: Api,
    record: Key,
    engaged: AtomicBool,
    state: tokio::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The parents that have lost children lately.
    pruned: HashMap<Mark, Instant>,
    /// Whether the ConfigMap was there, and when that was seen.
    recorded: Option<(bool, Instant)>,
    /// Until when the deletes of which revision need no counting.
    waived: Option<(Instant, String)>,
}

impl Brake {
    pub fn new(api: Api, host_namespace: &str, plugin: &str) -> Self {
        let record = Kind::namespaced("v1", "ConfigMap", "configmaps")
            .key(host_namespace, &format!("pintle-brake-{plugin}"));
        Self { api, record, engaged: AtomicBool::new(false), state: Default::default() }
    }

    /// How to release it, if it is engaged.
    pub fn engaged(&self) -> Option<String> {
        let (namespace, name) = (self.record.name.namespace(), self.record.name.name());
        self.engaged.load(Relaxed).then(|| {
            format!("deletes are paused, as too many parents were losing children with no change to their specs; to go on, run: kubectl delete configmap -n {namespace} {name}")
        })
    }

    /// Lets a revision's deletes through for one window, as someone has approved them.
    pub async fn waive(&self, plugin: &Plugin) {
        self.state.lock().await.waive(plugin);
    }

    /// Whether this parent may lose children now. The error says why not.
    pub async fn admit(&self, plugin: &Plugin, parent: Mark) -> Result<(), String> {
        let mut state = self.state.lock().await;
        self.look(&mut state, plugin).await?;
        let waived = state.waived.as_ref().is_some_and(|(until, revision)| {
            Instant::now() < *until && *revision == plugin.revision
        });
        if !self.engaged.load(Relaxed) && !waived {
            state.pruned.retain(|_, when| when.elapsed() < window(plugin));
            state.pruned.insert(parent, Instant::now());
            if state.pruned.len() > plugin.spec.limits.brake_parents as usize {
                self.engaged.store(true, Relaxed);
                tracing::error!(plugin = plugin.name(), "{}", self.engaged().unwrap_or_default());
            }
        }
        let Some(message) = self.engaged() else { return Ok(()) };
        if !state.recorded.is_some_and(|(there, _)| there) {
            let mut record = self.record.stub();
            record["data"] = json!({"reason": message, "revision": plugin.revision});
            match self.api.apply(&self.record, "pintle", &record).await {
                Ok(_) => state.recorded = Some((true, Instant::now())),
                Err(error) => tracing::warn!(
                    "cannot write {}, so a restart would release the brake: {error}",
                    self.record
                ),
            }
        }
        Err(message)
    }

    /// Notices a release while no parent is asking.
    pub async fn refresh(&self, plugin: &Plugin) {
        if self.engaged.load(Relaxed) {
            self.look(&mut *self.state.lock().await, plugin).await.ok();
        }
    }

    async fn look(&self, state: &mut State, plugin: &Plugin) -> Result<(), String> {
        if state.recorded.is_some_and(|(_, when)| when.elapsed() < POLL / 2) {
            return Ok(());
        }
        let there = match self.api.get(&self.record.path()).await {
            Ok(record) => record.is_some(),
            // A host that cannot read the record cannot have written it.
            Err(error) if error.code == 403 => false,
            Err(error) => {
                return Err(format!("deletes wait until {} can be read: {error}", self.record));
            }
        };
        let was_there =
            state.recorded.replace((there, Instant::now())).is_some_and(|(there, _)| there);
        if there || was_there {
            self.engaged.store(there, Relaxed);
        }
        if was_there && !there {
            tracing::info!(plugin = plugin.name(), "the deletion brake is released");
            state.waive(plugin);
        }
        Ok(())
    }
}

impl State {
    fn waive(&mut self, plugin: &Plugin) {
        self.pruned.clear();
        self.waived = Some((Instant::now() + window(plugin), plugin.revision.clone()));
    }
}

fn window(plugin: &Plugin) -> Duration {
    Duration::from_secs(plugin.spec.limits.brake_window_seconds.into())
}
