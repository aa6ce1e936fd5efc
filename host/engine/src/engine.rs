//! Runs plugins against one cluster.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::bail;
use pintle_cluster::api::Api;
use pintle_cluster::cache::Cache;
use pintle_cluster::events::Events;
use pintle_cluster::tasks::{self, Scoped, lock};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::evaluate::Evaluator;
use crate::options::Options;
use crate::plugin::Plugin;
use crate::routing::Routing;
use crate::runtime::PluginRuntime;

/// The set of running plugins. When the last clone is dropped, all their work stops at once.
#[derive(Clone)]
pub struct Engine(Arc<Inner>);

struct Inner {
    evaluator: Evaluator,
    events: Events,
    stop: DropGuard,
    /// By plugin, each with the task that starts its reconciles.
    runtimes: Mutex<BTreeMap<String, (Arc<PluginRuntime>, Scoped)>>,
    /// Counts changes to the running plugins.
    changes: watch::Sender<u64>,
}

impl Engine {
    /// Needs a tokio runtime. Nothing is watched until a plugin needs it.
    pub fn start(client: kube::Client, options: Options) -> Self {
        let (api, stop) = (Api::new(client, options.gate.clone()), CancellationToken::new());
        let cache = Cache::start(api.clone(), &stop, options.namespaces.clone());
        Self(Arc::new(Inner {
            events: Events::start(api, options.clock.clone(), &stop),
            evaluator: Evaluator::new(cache, options, stop.clone()),
            stop: stop.drop_guard(),
            runtimes: Mutex::default(),
            changes: Default::default(),
        }))
    }

    pub fn evaluator(&self) -> &Evaluator {
        &self.0.evaluator
    }

    pub fn cache(&self) -> &Cache {
        self.0.evaluator.cache()
    }

    pub fn api(&self) -> &Api {
        self.cache().api()
    }

    pub fn events(&self) -> &Events {
        &self.0.events
    }

    pub fn options(&self) -> &Options {
        self.0.evaluator.options()
    }

    /// Runs a plugin's revisions for all its parents, in place of any of the same name.
    pub fn route(&self, routing: Routing) -> anyhow::Result<()> {
        routing.plugins().try_for_each(|plugin| self.check_claims(plugin))?;
        let Inner { evaluator, events, stop, runtimes, changes } = &*self.0;
        let start = || {
            let (evaluator, events, stop) = (evaluator.clone(), events.clone(), stop.token());
            let runtime = PluginRuntime::new(evaluator, events, stop.clone(), routing.clone());
            (runtime.clone(), tasks::scoped(stop, runtime.dispatch()))
        };
        let runtime =
            lock(runtimes).entry(routing.stable.name().into()).or_insert_with(start).0.clone();
        runtime.route(routing);
        changes.send_modify(|count| *count += 1);
        Ok(())
    }

    /// Fails if another running plugin already serves one of this plugin's kinds.
    pub fn check_claims(&self, plugin: &Plugin) -> anyhow::Result<()> {
        let routings: Vec<_> = self.runtimes().iter().map(|runtime| runtime.routing()).collect();
        let others = routings.iter().flat_map(Routing::plugins);
        for other in others.filter(|other| other.name() != plugin.name()) {
            if let Some(kind) = plugin.description.shared_claim(other.description.claims()) {
                bail!("plugin {} already serves {kind}; remove one of the two", other.name());
            }
        }
        Ok(())
    }

    /// Stops a plugin once its running reconciles have ended. Nothing in the cluster changes.
    pub async fn remove(&self, name: &str) {
        let Some((runtime, _dispatcher)) = lock(&self.0.runtimes).remove(name) else { return };
        runtime.close().await;
        self.0.changes.send_modify(|count| *count += 1);
    }

    pub fn runtime(&self, plugin: &str) -> Option<Arc<PluginRuntime>> {
        lock(&self.0.runtimes).get(plugin).map(|(runtime, _)| runtime.clone())
    }

    pub fn runtimes(&self) -> Vec<Arc<PluginRuntime>> {
        lock(&self.0.runtimes).values().map(|(runtime, _)| runtime.clone()).collect()
    }

    /// The stable revision of each running plugin.
    pub fn plugins(&self) -> Vec<Arc<Plugin>> {
        self.runtimes().iter().map(|runtime| runtime.routing().stable).collect()
    }

    /// Changes whenever a plugin is installed, swapped or removed.
    pub fn plugin_changes(&self) -> watch::Receiver<u64> {
        self.0.changes.subscribe()
    }

    /// Reconciles every parent once more.
    pub fn resync(&self) {
        self.runtimes().iter().for_each(|runtime| runtime.resync());
    }

    /// Makes every plugin's requests again, however long its next poll would take.
    pub fn refresh_replies(&self) {
        self.0.evaluator.outside().refresh();
    }

    /// Lets the next reconciles try again each effect that has failed, whatever its backoff.
    pub fn waive_pauses(&self) {
        self.0.evaluator.outside().waive_pauses();
    }

    /// Whether it is synced, with no request, reconcile or Event waiting or under way. Timers do not count.
    pub fn is_idle(&self) -> bool {
        self.cache().is_synced()
            && self.0.evaluator.outside().is_idle()
            && self.runtimes().iter().all(|runtime| runtime.is_idle())
            && self.0.events.is_idle()
    }

    /// Starts no further reconcile, and waits for those that run.
    pub async fn drain(&self) {
        futures::future::join_all(self.runtimes().iter().map(|runtime| runtime.drain())).await;
    }
}
