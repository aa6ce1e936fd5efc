//! Loads the revisions that a record names, has the engine run them, and keeps them archived.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use pintle_cluster::bounded;
use pintle_cluster::crds::{self, Update};
use pintle_engine::{Plugin, Reconciling, Routing};
use pintle_sandbox::MAX_COMPONENT_BYTES;
use tokio::time::Instant;

use super::archive::Archive;
use super::host::Host;
use super::loader::{Ask, LoadFault, Loaded, Loader, Request};
use super::order::Order;
use super::record::{Record, Release, State};

/// How long after a failure the archive is tried again.
const ARCHIVE_RETRY: Duration = Duration::from_secs(10);

pub(super) struct Revisions {
    pub host: Arc<Host>,
    pub name: String,
    pub loader: Loader,
    /// The write gate's term, if this host leads.
    pub term: Option<u64>,
    /// The UID of the record's ConfigMap. With none, there is no archive either.
    pub record_uid: Option<String>,
    /// The component whose CRDs were installed last, their hash, and how.
    installed: Option<(String, [u8; 16], Update)>,
    archived: Option<Archived>,
    /// A revision whose deletes have been allowed, and how many.
    pub foreseen: Option<(String, usize)>,
    /// Since when this process has been serving the parents as the record says.
    pub routed: Option<Instant>,
}

/// What came of the last look at the archive.
struct Archived {
    record_uid: String,
    digests: Vec<String>,
    fault: Option<(String, Instant)>,
}

/// What a new revision is compared with, and what serves the parents that it has not reached.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Baseline {
    Stable,
    /// There is no stable revision, or it is lost.
    #[default]
    LiveObjects,
    /// The stable revision cannot be had for now.
    Unknown,
}

/// The revisions that the engine has been given.
#[derive(Clone, Default)]
pub(super) struct Running {
    pub baseline: Baseline,
    pub stable: Option<Loaded>,
    pub candidate: Option<Loaded>,
    /// What answers admission and makes repairs where the live objects are the baseline.
    pub stand_in: Option<Loaded>,
    pub fault: Option<String>,
}

impl Running {
    pub fn plugins(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        [&self.stable, &self.stand_in, &self.candidate].into_iter().flatten().map(|it| &it.plugin)
    }

    /// The revision of the parents that no step has reached.
    pub fn main(&self) -> Option<&Arc<Plugin>> {
        self.stable.as_ref().or(self.stand_in.as_ref()).map(|loaded| &loaded.plugin)
    }
}

impl Revisions {
    pub fn new(host: Arc<Host>, name: String) -> Self {
        let (loader, term, record_uid, installed, archived, foreseen, routed) = Default::default();
        Self { host, name, loader, term, record_uid, installed, archived, foreseen, routed }
    }

    pub async fn load(&mut self, ask: Ask, order: &Order) -> Result<Loaded, LoadFault> {
        let Self { host, name, loader, record_uid, .. } = self;
        let (archive, bundled) =
            (record_uid.as_ref().map(|_| archive(host, name)), order.bundled().cloned());
        loader.get(ask, Request::new(&host.engine, &host.sources, name, bundled, archive)).await
    }

    /// Has the engine run what the record says, and nothing else.
    pub async fn route(&mut self, record: &Record, order: &Order) -> Running {
        let running = self.load_all(record, order).await;
        let engine = self.host.engine.clone();
        let before = engine.runtime(&self.name).map(|runtime| runtime.routing());
        let routing = match (running.main(), &before) {
            (Some(main), _) => self.routing(main.clone(), record, order, &running, before.as_ref()),
            // Admission is better answered by an outdated revision than by none.
            (None, Some(before)) => {
                Routing { reconciling: Reconciling::Never, foreseen: None, ..before.clone() }
            }
            (None, None) => return running,
        };
        let shape = |routing: &Routing| {
            let Routing { stable, canary, stand_in, spared, reconciling, .. } = routing;
            let canary =
                canary.as_ref().map(|(plugin, share)| (Arc::as_ptr(plugin).addr(), share.clone()));
            (Arc::as_ptr(stable).addr(), canary, *stand_in, spared.clone(), *reconciling)
        };
        if before.as_ref().map(shape) == Some(shape(&routing)) {
            return running;
        }
        // A failure here shows when it is tried again, at the end of the turn.
        if routing.reconciling != Reconciling::Never {
            self.install_crds(record, order, &running).await.ok();
        }
        let (plugin, is_proven) = (routing.stable.clone(), !routing.stand_in);
        if let Err(error) = engine.route(routing) {
            return Running {
                fault: Some(format!("{error:#}")),
                baseline: Baseline::Unknown,
                ..Running::default()
            };
        }
        if is_proven && before.is_none_or(|it| it.stand_in || it.stable.revision != plugin.revision)
        {
            let (version, revision) = (&plugin.description.version, &plugin.revision);
            tracing::info!(plugin = self.name, version, revision, "running");
        }
        self.routed = Some(Instant::now());
        running
    }

    async fn load_all(&mut self, record: &Record, order: &Order) -> Running {
        let mut running = Running::default();
        let unloadable = |release: &Release, fault: &LoadFault| {
            Some(format!("revision {} cannot be loaded: {fault}", release.revision))
        };
        if let Some(release) = &record.stable {
            match self.load(Ask::recorded(release), order).await {
                Ok(loaded) => (running.stable, running.baseline) = (Some(loaded), Baseline::Stable),
                Err(fault) => {
                    running.fault = unloadable(release, &fault);
                    running.baseline =
                        if fault.is_passing { Baseline::Unknown } else { Baseline::LiveObjects };
                }
            }
        }
        if let Some((release, _)) = record.rolling() {
            match self.load(Ask::recorded(release), order).await {
                Ok(loaded) => running.candidate = Some(loaded),
                Err(fault) => running.fault = unloadable(release, &fault),
            }
        }
        if running.baseline == Baseline::LiveObjects {
            running.stand_in = match running.candidate.clone() {
                None => self.stand_in(record, order).await,
                candidate => candidate,
            };
        }
        running
    }

    fn routing(
        &mut self,
        stable: Arc<Plugin>,
        record: &Record,
        order: &Order,
        running: &Running,
        before: Option<&Routing>,
    ) -> Routing {
        let share = record.rolling().map(|(_, step)| step.share.clone()).unwrap_or_default();
        let canary = running.candidate.as_ref().filter(|_| !share.is_empty());
        let canary = canary.map(|it| (it.plugin.clone(), share.clone()));
        let stand_in = running.stable.is_none();
        let spared = match &canary {
            _ if stand_in => Default::default(),
            Some(_) => record.spared(),
            // While the candidate cannot be loaded, what it made must not be pruned.
            None => record.spared().union(&share),
        };
        let begins = canary.as_ref().filter(|_| before.is_none_or(|it| it.canary.is_none()));
        let losing = begins
            .zip(record.preflight)
            .map(|((it, _), counts)| (it.revision.clone(), counts.lost()));
        let is_unchecked = stand_in && matches!(record.state(), None | Some(State::Preflight));
        let is_suspended = order.suspend.unwrap_or(record.suspended);
        let reconciling = match self.term {
            Some(term) if !is_unchecked && !is_suspended => Reconciling::InTerm(term),
            _ => Reconciling::Never,
        };
        Routing {
            stable,
            canary,
            stand_in,
            spared,
            foreseen: self.foreseen.take().or(losing),
            reconciling,
        }
    }

    /// Installs those of the newest revision that runs, if the host is to. Only an approval lets
    /// that drop a stored value.
    pub async fn install_crds(
        &mut self,
        record: &Record,
        order: &Order,
        running: &Running,
    ) -> anyhow::Result<()> {
        let newest = running.candidate.as_ref().or(running.stable.as_ref());
        let (Loaded { plugin, .. }, update) = match (newest, &running.stand_in) {
            _ if !self.host.installation.installs_crds || record.suspended => return Ok(()),
            (Some(newest), _) if order.approves(&newest.plugin.revision) => (newest, Update::Any),
            // After a rollback the newer CRDs stay, as users may be about to set their fields.
            (Some(newest), _) if record.rejected().is_some() => (newest, Update::None),
            (Some(newest), _) => (newest, Update::Lossless),
            (None, Some(stand_in)) => (stand_in, Update::None),
            (None, None) => return Ok(()),
        };
        let done = self.installed.as_ref().filter(|(.., done)| *done >= update);
        if done.is_some_and(|(digest, ..)| digest == plugin.component.digest()) {
            return Ok(());
        }
        let hash = plugin.crd_hash().await?;
        if done.is_none_or(|(_, installed, _)| *installed != hash) {
            crds::install(self.host.engine.api(), plugin.crds().await?, update).await?;
        }
        self.installed = Some((plugin.component.digest().into(), hash, update));
        Ok(())
    }

    /// Why a component that is at work is not in the archive.
    pub fn archive_fault(&self) -> Option<&str> {
        self.archived.as_ref()?.fault.as_ref().map(|(fault, _)| &**fault)
    }

    /// Archives the components that are at work, and deletes those that the record does not name.
    pub async fn archive(&mut self, record: &Record, order: &Order, running: &Running) {
        let Some(record_uid) = self.record_uid.clone() else { return };
        let at_work: Vec<_> =
            running.stable.iter().chain(&running.candidate).map(|it| &it.release).collect();
        let named = record.stable.iter().chain(record.rolling().map(|(release, _)| release));
        let named = named.chain(&record.previous).chain(record.detour.as_ref().map(|it| &it.to));
        let digests: Vec<_> = named.map(|release| release.digest.clone()).collect();
        if self.archived.as_ref().is_some_and(|done| {
            (&done.record_uid, &done.digests) == (&record_uid, &digests)
                && done.fault.as_ref().is_none_or(|(_, when)| when.elapsed() < ARCHIVE_RETRY)
        }) {
            return;
        }
        let mut fault = None;
        for release in at_work {
            if let Err(error) = self.store(release, order).await {
                let revision = &release.revision;
                fault = Some(format!(
                    "another image could not run revision {revision}, as it is not archived: {error:#}"
                ));
            }
        }
        if let Some(fault) = fault.as_ref().filter(|fault| self.archive_fault() != Some(fault)) {
            tracing::warn!(plugin = self.name, "{fault}");
        }
        self.prune_archive(&digests).await;
        self.archived =
            Some(Archived { record_uid, digests, fault: fault.map(|it| (it, Instant::now())) });
    }

    pub async fn prune_archive(&self, digests: &[String]) {
        if let Err(error) = archive(&self.host, &self.name).keep_only(digests).await {
            tracing::info!(plugin = self.name, "old components stay in the archive: {error:#}");
        }
    }

    async fn store(
        &self,
        Release { spec, digest, .. }: &Release,
        order: &Order,
    ) -> anyhow::Result<()> {
        let (Host { engine, sources, archiving, .. }, archive) =
            (&*self.host, archive(&self.host, &self.name));
        if archive.has(digest).await? {
            return Ok(());
        }
        let _alone = archiving.lock().await;
        let wasm = match &spec.source {
            Some(source) => {
                Request::new(engine, sources, &self.name, None, None)
                    .pull(source, Some(digest))
                    .await?
                    .wasm
            }
            None => {
                let file = order.file.as_ref().context("it has left the bundle")?;
                let wasm = bounded::read(&file.path, MAX_COMPONENT_BYTES)?;
                ensure!(pintle_sandbox::digest(&wasm) == *digest, "it has left the bundle");
                wasm
            }
        };
        archive.write(digest, &wasm).await
    }
}

fn archive<'a>(host: &'a Host, plugin: &'a str) -> Archive<'a> {
    Archive { api: host.engine.api(), installation: &host.installation, plugin }
}
