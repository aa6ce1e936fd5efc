//! Runs plugins against one cluster.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use anyhow::{Context, bail};
use futures::future::BoxFuture;
use serde_json::Value;

use crate::api::Api;
use crate::cache::{Cache, Entry, Fields, Usage};
use crate::clock::Clock;
use crate::events::Events;
use crate::fence::Fence;
use crate::json::Index;
use crate::key::{Key, Kind, Name};
use crate::lane::{Lane, Routing, Standing};
use crate::marks::{self, Note};
use crate::pass::{self, Evaluation, Report};
use crate::plan::{Author, Parent};
use crate::plugin::{Controller, Plugin};
use crate::queue::{Job, Load};
use crate::remote::{self, SendError};
use crate::selector::Selector;
use crate::tasks::{Scoped, Tasks, lock};

/// A handle on a running engine. When the last one is dropped, all its work stops at once.
#[derive(Clone)]
pub struct Engine {
    pub(crate) shared: Arc<Shared>,
    _alive: Arc<StopOnDrop>,
}

pub(crate) struct Shared {
    pub cache: Cache,
    pub events: Events,
    pub options: Options,
    pub tasks: Tasks,
    lanes: Mutex<BTreeMap<String, (Arc<Lane>, Scoped)>>,
    calls: AtomicU64,
    /// Counts changes to the set of running plugins.
    changes: tokio::sync::watch::Sender<u64>,
}

struct StopOnDrop(Arc<Shared>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.tasks.stop();
    }
}

#[derive(Clone)]
pub struct Options {
    pub host_namespace: String,
    /// The namespaces whose parents are served; empty for all.
    pub namespaces: Vec<String>,
    /// Keep plugins from writing in the host's namespace.
    pub protect_host_namespace: bool,
    pub clock: Clock,
    /// Makes the seeds of calls repeatable, for tests. They still differ from each other.
    pub seed: Option<u64>,
    /// While it is shut, the engine keeps its cache current and starts no pass.
    pub fence: Fence,
    /// Told of every pass.
    pub observers: Vec<Observer>,
    /// Carries out a plugin's `send`.
    pub sender: Sender,
}

pub type Observer = Arc<dyn Fn(&Report) + Send + Sync>;
/// Returns whether it wrote.
pub type Sender = Arc<dyn Fn(Parcel) -> BoxFuture<'static, Result<bool, SendError>> + Send + Sync>;

/// An object for another cluster.
pub struct Parcel {
    pub kubeconfig: Vec<u8>,
    pub allow: Vec<String>,
    pub manager: String,
    pub key: Key,
    pub object: Value,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            host_namespace: "default".into(),
            namespaces: Vec::new(),
            protect_host_namespace: false,
            clock: Clock::system(),
            seed: None,
            fence: Fence::default(),
            observers: Vec::new(),
            sender: Arc::new(|Parcel { kubeconfig, allow, manager, key, object }| {
                Box::pin(async move {
                    remote::send(&kubeconfig, &allow, &manager, &key.kind.plural, &object).await
                })
            }),
        }
    }
}

/// The time and the seed of a call. It has no `Debug`, as a seed must never be shown.
#[derive(Clone, Copy)]
pub struct Moment {
    pub now: u64,
    pub seed: [u8; 32],
}

impl Engine {
    /// Needs a tokio runtime. Nothing is watched until a plugin needs it.
    pub fn start(client: kube::Client, options: Options) -> Self {
        let (api, tasks) = (Api::new(client, options.fence.clone()), Tasks::default());
        let shared = Arc::new(Shared {
            events: Events::start(api.clone(), options.clock.clone(), &tasks),
            cache: Cache::new(api, tasks.clone(), options.namespaces.clone()),
            options,
            tasks,
            lanes: Mutex::default(),
            calls: AtomicU64::new(0),
            changes: Default::default(),
        });
        Self { _alive: Arc::new(StopOnDrop(shared.clone())), shared }
    }

    /// Runs a plugin for all its parents, in place of any of the same name.
    pub fn install(&self, plugin: Arc<Plugin>) -> anyhow::Result<()> {
        self.route(Routing { stable: plugin, canary: None, spared: 0, foreseen: None })
    }

    /// As [`Self::install`], with perhaps a second revision for some of the parents.
    pub fn route(&self, routing: Routing) -> anyhow::Result<()> {
        routing.plugins().try_for_each(|plugin| self.check_claims(plugin))?;
        let shared = &self.shared;
        let lane = {
            let mut lanes = lock(&shared.lanes);
            let (lane, _) = lanes.entry(routing.stable.name().into()).or_insert_with(|| {
                let lane = Lane::new(shared, routing.clone());
                (lane.clone(), shared.tasks.scoped(lane.dispatch(shared.clone())))
            });
            lane.clone()
        };
        lane.route(shared, routing);
        shared.changes.send_modify(|count| *count += 1);
        Ok(())
    }

    /// Fails if another running plugin already serves one of this plugin's kinds.
    pub fn check_claims(&self, plugin: &Plugin) -> anyhow::Result<()> {
        let routings: Vec<_> = self.shared.lanes().iter().map(|lane| lane.routing()).collect();
        for other in
            routings.iter().flat_map(Routing::plugins).filter(|other| other.name() != plugin.name())
        {
            if let Some(kind) = plugin
                .description
                .claims()
                .find(|kind| other.description.claims().any(|o| o.is(kind.group(), &kind.kind)))
            {
                bail!("plugin {} already serves {kind}; remove one of the two", other.name());
            }
        }
        Ok(())
    }

    /// Stops a plugin once its running passes have ended. Nothing in the cluster changes.
    pub async fn remove(&self, name: &str) {
        let Some((lane, _dispatcher)) = lock(&self.shared.lanes).remove(name) else { return };
        lane.close(&self.shared).await;
        self.shared.changes.send_modify(|count| *count += 1);
    }

    /// Stops the watches of kinds that neither a running plugin nor `others` may read.
    pub fn release_watches<'a>(&self, others: impl IntoIterator<Item = &'a Kind>) {
        let routings: Vec<_> = self.shared.lanes().iter().map(|lane| lane.routing()).collect();
        let plugins = routings.iter().flat_map(Routing::plugins);
        let mut wanted: HashSet<Kind> =
            plugins.flat_map(|plugin| plugin.kinds()).cloned().collect();
        // A plugin that sends has its kubeconfig read for it.
        wanted.insert(Kind::namespaced("v1", "Secret", "secrets"));
        wanted.extend(others.into_iter().cloned());
        self.shared.cache.release(&wanted);
    }

    /// Takes the finalizers that the host put on a plugin's parents off again. Returns those parents.
    pub async fn remove_finalizers(
        &self,
        plugin: &str,
        kinds: &[Kind],
    ) -> anyhow::Result<Vec<Key>> {
        /// The spec is not parsed, so no spec can get in the way.
        #[derive(serde::Deserialize)]
        struct Head {
            metadata: Value,
        }

        let (cache, manager, mut freed) =
            (&self.shared.cache, marks::signature(plugin), Vec::new());
        for kind in kinds {
            for (key, mut entry) in
                cache.list(kind, "", &Selector::default(), &Fields::ALL, None).await?
            {
                loop {
                    let metadata =
                        entry.body.as_ref().context("the parent's body is missing")?.json();
                    let Head { metadata } = serde_json::from_slice(&metadata)?;
                    let Some(mut patch) = Note::default().patch(&metadata, plugin) else {
                        break;
                    };
                    patch["metadata"]["resourceVersion"] = entry.version().into();
                    match cache.api().merge(&key.path(), &manager, &patch).await {
                        Err(error) if matches!(error.code, 404 | 409) => {}
                        reply => {
                            let reply = reply.with_context(|| format!("releasing {key}"))?;
                            cache.wrote(&key.kind, Index::new(&*reply)?.root(), None)?;
                            freed.push(key.clone());
                            break;
                        }
                    }
                    let Some(newer) = cache.fetch(&key).await? else { break };
                    entry = newer;
                }
            }
        }
        Ok(freed)
    }

    /// The revisions that run under a name.
    pub fn routing(&self, name: &str) -> Option<Routing> {
        self.shared.lane(name).map(|lane| lane.routing())
    }

    /// The stable revision of each running plugin.
    pub fn plugins(&self) -> Vec<Arc<Plugin>> {
        self.shared.lanes().iter().map(|lane| lane.routing().stable).collect()
    }

    /// Changes whenever a plugin is installed, swapped or removed.
    pub fn plugin_changes(&self) -> tokio::sync::watch::Receiver<u64> {
        self.shared.changes.subscribe()
    }

    pub fn standings(&self, plugin: &str) -> Vec<(Job, Standing)> {
        self.shared.lane(plugin).map(|lane| lane.standings()).unwrap_or_default()
    }

    /// How many of a plugin's parents wait for a pass, and how many are in one.
    pub fn queue_depth(&self, plugin: &str) -> (usize, usize) {
        self.shared.lane(plugin).map(|lane| lane.queue.depth()).unwrap_or_default()
    }

    pub fn queue_load(&self, plugin: &str) -> Load {
        self.shared.lane(plugin).map(|lane| lane.queue.load()).unwrap_or_default()
    }

    /// How to release a plugin's deletion brake, if that is engaged.
    pub fn brake(&self, plugin: &str) -> Option<String> {
        self.shared.lane(plugin)?.brake.engaged()
    }

    pub fn cache_usage(&self) -> Vec<Usage> {
        self.shared.cache.usage()
    }

    /// Each watch: its kind, its namespace or the empty one for all, and how it stands.
    pub fn watches(&self) -> Vec<(Kind, Arc<str>, crate::Health)> {
        self.shared.cache.watches()
    }

    /// What the cache holds of an object now. It starts no watch.
    pub fn peek(&self, key: &Key) -> Option<Entry> {
        self.shared.cache.peek(key)
    }

    /// Gives every parent one more pass.
    pub fn resync(&self) {
        self.shared.lanes().iter().for_each(|lane| lane.resync());
    }

    /// Whether every watch has had an answer to its first list.
    pub fn is_synced(&self) -> bool {
        self.shared.cache.is_synced()
    }

    /// Whether it is synced, with no pass or Event waiting or under way. Timers do not count.
    pub fn is_idle(&self) -> bool {
        self.is_synced()
            && self.shared.lanes().iter().all(|lane| lane.queue.depth() == (0, 0))
            && self.shared.events.is_idle()
    }

    /// A number that grows with each call of a plugin, and each change to those that run.
    pub fn activity(&self) -> u64 {
        self.shared.calls.load(Relaxed) + *self.shared.changes.borrow()
    }

    /// How often a kind has been listed, or looked for.
    pub fn looks(&self) -> u64 {
        self.shared.cache.looks()
    }

    /// Starts no further pass, and waits for those that run.
    pub async fn drain(&self) {
        futures::future::join_all(self.shared.lanes().iter().map(|lane| lane.queue.drain())).await;
    }

    pub fn api(&self) -> &Api {
        self.shared.cache.api()
    }

    pub fn options(&self) -> &Options {
        &self.shared.options
    }

    /// Now, with a new seed.
    pub fn moment(&self) -> Moment {
        self.shared.moment()
    }

    /// One object, through the cache. The entry has its body.
    pub async fn get(&self, key: &Key) -> anyhow::Result<Option<Entry>> {
        self.shared.cache.get(key, &Fields::ALL, None).await
    }

    /// What a plugin would do for one parent, if that exists. Nothing is written or subscribed
    /// to, and the plugin need not be installed.
    pub async fn evaluate(
        &self,
        plugin: &Arc<Plugin>,
        controller: &Controller,
        name: &Name,
        moment: Moment,
    ) -> anyhow::Result<Option<(Parent, Evaluation)>> {
        // What would be pruned is known only once these are. One that cannot be listed prunes nothing.
        let written = || plugin.description.access.iter().filter(|access| access.writes());
        written().for_each(|access| _ = self.shared.cache.watch(&access.kind, "", None));
        for access in written() {
            self.shared.cache.health(&access.kind, "", None).await;
        }
        let key = Key { kind: controller.parent.clone(), name: name.clone() };
        let Some(entry) = self.get(&key).await? else { return Ok(None) };
        let parent = Parent::new(plugin.name(), controller, key, entry)?;
        let evaluation =
            pass::evaluate(&self.shared, plugin, controller, &parent, moment, None).await;
        Ok(Some((parent, evaluation)))
    }
}

impl Shared {
    pub fn author<'a>(
        &'a self,
        plugin: &'a Plugin,
        controller: &'a Controller,
        parent: &'a Parent,
    ) -> Author<'a> {
        let protected =
            self.options.protect_host_namespace.then_some(&*self.options.host_namespace);
        Author { plugin, controller, parent, protected }
    }

    pub fn lane(&self, name: &str) -> Option<Arc<Lane>> {
        lock(&self.lanes).get(name).map(|(lane, _)| lane.clone())
    }

    fn lanes(&self) -> Vec<Arc<Lane>> {
        lock(&self.lanes).values().map(|(lane, _)| lane.clone()).collect()
    }

    pub fn moment(&self) -> Moment {
        let (mut seed, call) = ([0; 32], self.calls.fetch_add(1, Relaxed));
        match self.options.seed {
            Some(fixed) => seed = marks::hash(&[fixed.to_be_bytes(), call.to_be_bytes()]),
            // Going on with a seed that could be guessed would be worse.
            None => getrandom::fill(&mut seed).expect("the system has no source of randomness"),
        }
        Moment { now: self.options.clock.now(), seed }
    }
}
