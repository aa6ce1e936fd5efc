//! The task that keeps one plugin in step with its Plugin resource, or else with its file.
//!
//! A resource's record is in its status, which only the leader moves and a standby follows. A
//! file's record is in memory, and each host moves its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use pintle_sandbox::Component;

use tokio::sync::{Notify, RwLock, oneshot};
use tokio::time::{Instant, sleep};

use super::loader::{Ask, Loaded, Loader, Request, Sources};
use super::moves::Progress;
use super::record::{Phase, Record, State};
use super::resource::{self, Resource};
use crate::key::{Key, Kind};
use crate::lane::Routing;
use crate::plugin::{Plugin, Spec};
use crate::tasks::lock;
use crate::{Engine, crds};

/// How often health, the brake and whatever failed are looked at.
pub(super) const TICK: Duration = Duration::from_secs(2);

/// What the slots of one host share.
pub(crate) struct Host {
    pub engine: Engine,
    pub sources: Sources,
    pub install_crds: bool,
    /// The bundle, by plugin.
    pub files: Mutex<BTreeMap<String, Arc<File>>>,
    pub phases: Arc<Mutex<BTreeMap<String, Phase>>>,
    /// Held from a check of claims until the engine knows of them.
    pub claiming: tokio::sync::Mutex<()>,
    /// Read by each preflight, whose watches must not be released under it.
    pub watching: RwLock<()>,
}

/// A plugin of the bundle.
pub(crate) struct File {
    /// Where its component is, unless that comes from a registry.
    pub path: PathBuf,
    pub component: Option<Component>,
    pub spec: Result<Spec, String>,
    /// Counts changes to the bundle. What was there at the start has zero.
    pub generation: u64,
}

/// What is asked for.
pub(super) struct Order {
    pub spec: Result<Spec, String>,
    pub generation: u64,
    /// The resource's, if there is one.
    pub uid: Option<String>,
    pub file: Option<Arc<File>>,
}

pub(crate) struct Slot {
    pub(super) host: Arc<Host>,
    pub(super) name: String,
    pub(super) key: Key,
    wake: Arc<Notify>,
    /// Dropped once the plugin runs, or is known not to.
    starting: Option<oneshot::Sender<()>>,
    /// As last saved.
    pub(super) record: Record,
    pub(super) progress: Progress,
    pub(super) loader: Loader,
    /// The UID of the resource that the record is of.
    origin: Option<String>,
    /// The kinds whose objects may bear our finalizers.
    pub(super) claimed: BTreeSet<Kind>,
    /// The component whose CRDs were installed last, and their hash.
    installed: Option<(String, [u8; 16])>,
    /// Some watches may have no reader left.
    pub(super) untidy: bool,
    last_error: Option<String>,
}

/// The revisions that the engine has been given.
#[derive(Default)]
pub(super) struct Running {
    pub stable: Option<Loaded>,
    pub candidate: Option<Loaded>,
    pub fault: Option<String>,
}

impl Slot {
    pub fn new(
        host: Arc<Host>,
        name: String,
        wake: Arc<Notify>,
        starting: oneshot::Sender<()>,
    ) -> Self {
        Self {
            key: resource::kind().key("", &name),
            host,
            name,
            wake,
            starting: Some(starting),
            record: Record::default(),
            progress: Progress::default(),
            loader: Loader::default(),
            origin: None,
            claimed: BTreeSet::new(),
            installed: None,
            untidy: false,
            last_error: None,
        }
    }

    /// Ends when the plugin has been removed.
    pub async fn run(mut self) {
        let (fence, mut failures) = (self.host.engine.options().fence.clone(), 0);
        loop {
            let led = fence.is_open();
            let turn = Box::pin(self.turn()).await;
            self.starting = None;
            let error = turn.as_ref().err().map(|error| format!("{error:#}"));
            if let Some(error) = error.as_ref().filter(|_| error != self.last_error) {
                tracing::warn!(plugin = self.name, "{error}");
            }
            failures = if error.is_some() { failures + 1 } else { 0 };
            self.last_error = error;
            let pause = match turn {
                Ok(None) => break,
                Ok(Some(pause)) => pause,
                // A rollout must be watched even while some chore keeps failing.
                Err(_) if self.record.rolling().is_some() => TICK,
                Err(_) => Duration::from_millis(125) * (1 << failures.min(8)),
            };
            tokio::select! {
                () = self.wake.notified() => {}
                () = sleep(pause) => {}
                () = fence.opened(), if !led => {}
            }
        }
        lock(&self.host.phases).remove(&self.name);
    }

    /// Returns how long to wait for the next one, if there is to be one.
    async fn turn(&mut self) -> anyhow::Result<Option<Duration>> {
        let Some(order) = self.read()? else { return self.retire().await };
        let leads = self.host.engine.options().fence.is_open();
        let mut running = self.route(&order).await;
        if running.stable.is_some() {
            self.starting = None;
        }
        let mut pause = TICK;
        if leads || order.uid.is_none() {
            pause = self.advance(&order, &mut running).await?;
        } else {
            self.progress.stand_by();
        }
        lock(&self.host.phases).insert(self.name.clone(), self.record.phases()[0].0);
        self.loader.sweep();
        if leads {
            self.install_crds(running.candidate.or(running.stable).as_ref()).await?;
            self.free_parents(self.record.claims().cloned().collect()).await?;
        }
        let rechecks = matches!(self.record.state(), Some(State::Held { hold }) if hold.passing);
        if self.untidy
            && !rechecks
            && let Ok(_alone) = self.host.watching.try_write()
        {
            self.release_watches();
            self.untidy = false;
        }
        Ok(Some(pause))
    }

    /// Finds what is asked for, and takes up the record that goes with it.
    fn read(&mut self) -> anyhow::Result<Option<Order>> {
        let (resource, file) = (self.resource()?, self.file());
        let namespaces = &self.host.engine.options().namespaces;
        // A host that is new to a Plugin must not run what another one holds.
        let stored =
            resource.as_ref().and_then(|it| it.record(namespaces).or(it.records.first())).cloned();
        let own = resource.as_ref().and_then(|it| it.record(namespaces));
        self.claimed.extend(own.into_iter().flat_map(Record::claims).cloned());
        let resource = resource.filter(|resource| !resource.entry.terminating);
        let uid = resource.as_ref().map(|resource| resource.entry.uid().to_owned());
        if self.origin != uid && self.record.rolling().is_none() {
            self.record.candidate = None;
        }
        self.origin.clone_from(&uid);
        let Some(resource) = resource else {
            let order = |file: Arc<File>| Order {
                spec: file.spec.clone(),
                generation: file.generation,
                uid,
                file: Some(file),
            };
            return Ok(file.map(order));
        };
        if let Some(stored) = stored {
            self.record = stored;
        }
        self.progress.gated = true;
        Ok(Some(Order { spec: resource.spec(), generation: resource.generation(), uid, file }))
    }

    pub(super) fn resource(&self) -> anyhow::Result<Option<Resource>> {
        let entry = self.host.engine.shared.cache.peek(&self.key);
        entry.map(Resource::parse).transpose().with_context(|| format!("reading {}", self.key))
    }

    fn file(&self) -> Option<Arc<File>> {
        lock(&self.host.files).get(&self.name).cloned()
    }

    /// Ends once something else is asked for, so that slow work on this order can be dropped.
    pub(super) fn superseded(&self, order: &Order) -> impl Future<Output = ()> + use<> {
        let (host, key, wake) = (self.host.clone(), self.key.clone(), self.wake.clone());
        let resource = order.uid.clone().map(|uid| (uid, order.generation));
        let file = order.file.as_ref().map(|file| file.generation);
        async move {
            loop {
                let entry = host.engine.shared.cache.peek(&key).filter(|entry| !entry.terminating);
                let live = entry.and_then(|entry| Resource::parse(entry).ok());
                if live.map(|live| (live.entry.uid().to_owned(), live.generation())) != resource
                    || lock(&host.files).get(key.name.name()).map(|file| file.generation) != file
                {
                    return;
                }
                wake.notified().await;
            }
        }
    }

    pub(super) async fn load(&mut self, ask: Ask, order: &Order) -> Result<Loaded, String> {
        let bundled = order.file.as_ref().and_then(|file| file.component.clone());
        self.loader
            .get(ask, Request::new(&self.host.engine, &self.host.sources, &self.name, bundled))
            .await
    }

    /// Has the engine run what the record says, and nothing else.
    pub(super) async fn route(&mut self, order: &Order) -> Running {
        let (record, mut running) = (self.record.clone(), Running::default());
        let rolling = record.rolling();
        let places = [
            (record.stable.as_ref(), &mut running.stable),
            (rolling.map(|(it, _)| it), &mut running.candidate),
        ];
        for (release, place) in places {
            let Some(release) = release else { continue };
            match self.load(Ask::recorded(release), order).await {
                Ok(loaded) => *place = Some(loaded),
                Err(fault) => {
                    running.fault =
                        Some(format!("revision {} cannot be loaded: {fault}", release.revision))
                }
            }
        }
        let engine = self.host.engine.clone();
        let Some(stable) = running.stable.as_ref().map(|stable| stable.plugin.clone()) else {
            engine.remove(&self.name).await;
            return running;
        };
        let percent = rolling.map_or(0, |(_, step)| step.percent);
        let canary = running
            .candidate
            .as_ref()
            .filter(|_| percent > 0)
            .map(|it| (it.plugin.clone(), percent));
        // While the candidate cannot be loaded, what it made must not be pruned.
        let spared = record.spared().max(if canary.is_none() { percent } else { 0 });
        let before = engine.routing(&self.name);
        let begins =
            canary.as_ref().filter(|_| before.as_ref().is_none_or(|it| it.canary.is_none()));
        let losing = begins
            .zip(record.preflight)
            .map(|((plugin, _), counts)| (plugin.revision.clone(), counts.deleted));
        let routing =
            Routing { stable, canary, spared, foreseen: self.progress.foreseen.take().or(losing) };
        let shape = |routing: &Routing| {
            let canary = routing
                .canary
                .as_ref()
                .map(|(plugin, percent)| (Arc::as_ptr(plugin).addr(), *percent));
            (Arc::as_ptr(&routing.stable).addr(), canary, routing.spared)
        };
        if before.as_ref().map(shape) == Some(shape(&routing)) {
            return running;
        }
        // A failure here shows when it is tried again, at the end of the turn.
        if engine.options().fence.is_open() {
            self.install_crds(running.candidate.as_ref().or(running.stable.as_ref())).await.ok();
        }
        let plugin = routing.stable.clone();
        match engine.route(routing) {
            Ok(())
                if before
                    .as_ref()
                    .is_none_or(|before| before.stable.revision != plugin.revision) =>
            {
                tracing::info!(
                    plugin = self.name,
                    version = plugin.description.version,
                    revision = plugin.revision,
                    "running"
                );
            }
            Ok(()) => {}
            Err(error) => {
                return Running { fault: Some(format!("{error:#}")), ..Running::default() };
            }
        }
        self.claimed.extend(record.claims().cloned());
        self.untidy |= before.is_some();
        self.progress.routed = Some(Instant::now());
        running
    }

    /// Fails if another plugin serves these parents, or is on record as doing so.
    pub(super) fn check_claims(&self, plugin: &Plugin) -> anyhow::Result<()> {
        let engine = &self.host.engine;
        engine.check_claims(plugin)?;
        let others = engine
            .shared
            .cache
            .peek_all(&resource::kind())
            .into_iter()
            .filter(|(name, _)| name.name() != self.name);
        for (name, other) in
            others.filter_map(|(name, entry)| Some((name, Resource::parse(entry).ok()?)))
        {
            let mut claims =
                other.record(&engine.options().namespaces).into_iter().flat_map(Record::claims);
            if let Some(kind) = claims.find(|kind| {
                plugin.description.claims().any(|ours| ours.is(kind.group(), &kind.kind))
            }) {
                anyhow::bail!("plugin {name} already serves {kind}; remove one of the two");
            }
        }
        Ok(())
    }

    async fn install_crds(&mut self, newest: Option<&Loaded>) -> anyhow::Result<()> {
        // After a rollback the newer CRDs stay, as the older ones could prune what users have set.
        let rejected = matches!(self.record.state(), Some(State::Rejected { .. }));
        let Some(Loaded { plugin, .. }) = newest.filter(|_| self.host.install_crds && !rejected)
        else {
            return Ok(());
        };
        if self.installed.as_ref().is_some_and(|(digest, _)| digest == plugin.component.digest()) {
            return Ok(());
        }
        let hash = plugin.crd_hash().await?;
        if self.installed.as_ref().is_none_or(|(_, installed)| *installed != hash) {
            crds::install(self.host.engine.api(), plugin.crds().await?).await?;
        }
        self.installed = Some((plugin.component.digest().into(), hash));
        Ok(())
    }
}
