//! Loads the revisions that a record names, and has the engine run them.

use std::sync::Arc;

use pintle_engine::{Plugin, Reconciling, Routing};
use pintle_model::key::Kind;
use pintle_model::spec::TrustedNamespaces;
use tokio::time::Instant;

use super::host::Host;
use super::installer::Installer;
use super::loader::{Ask, LoadFault, Loaded, Loader, Request};
use super::order::Order;
use super::record::{Record, Release, State};

pub(super) struct Revisions {
    pub host: Arc<Host>,
    pub name: String,
    pub loader: Loader,
    /// The write gate's term, if this host leads.
    pub term: Option<u64>,
    /// A host that is refused the record's ConfigMap has none.
    pub has_archive: bool,
    pub installer: Installer,
    /// A revision whose deletes have been allowed, and how many.
    pub foreseen: Option<(String, usize)>,
    /// Since when this process has been serving the parents as the record says.
    pub routed: Option<Instant>,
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
        let (loader, term, has_archive, foreseen, routed) = Default::default();
        let installer = Installer::new(host.clone());
        Self { host, name, loader, term, has_archive, installer, foreseen, routed }
    }

    pub async fn load(&mut self, ask: Ask, order: &Order) -> Result<Loaded, LoadFault> {
        let Self { host, name, loader, has_archive, .. } = self;
        let (archive, bundled) =
            (has_archive.then(|| host.archive(name)), order.bundled().cloned());
        loader.get(ask, Request::new(&host.engine, &host.sources, name, bundled, archive)).await
    }

    /// A record that names no host is from before `spec.trustedNamespaces`, so its stable revision
    /// has trusted them all. Where that can matter, it goes on so, under a name of its own. The
    /// spec's revision then needs a preflight, which shows whom it would cut off.
    pub async fn migrate(&mut self, record: &mut Record, order: &Order) {
        let (None, Some(stable)) = (&record.host, &mut record.stable) else { return };
        let loaded = self.load(Ask::recorded(stable), order).await;
        if !stable.spec.trusted_namespaces.is_all()
            && !loaded.is_ok_and(|it| !it.plugin.may_overstep())
        {
            stable.spec.trusted_namespaces = TrustedNamespaces::all();
            stable.revision = stable.spec.revision_from(stable.revision.clone());
        }
    }

    /// Has the engine run what the record says, and nothing else.
    pub async fn route(&mut self, record: &Record, order: &Order) -> Running {
        let running = self.load_all(record, order).await;
        let waiting = self.load_waiting(record, order).await;
        self.host.set_converters(&self.name, running.plugins().chain(&waiting));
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
            let Routing { stable, canary, stand_in, spared, reconciling, yields, .. } = routing;
            let canary =
                canary.as_ref().map(|(plugin, share)| (Arc::as_ptr(plugin).addr(), share.clone()));
            (Arc::as_ptr(stable).addr(), canary, *stand_in, spared.clone(), *reconciling, *yields)
        };
        if before.as_ref().map(shape) == Some(shape(&routing)) {
            return running;
        }
        // A failure here shows when it is tried again, at the end of the turn.
        if routing.reconciling != Reconciling::Never {
            self.installer.follow(record, &running).await.ok();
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

    /// A candidate that does not run yet, if it reads its parents at a new version. Once an
    /// administrator has applied its CRDs, no parent can be written until it converts them.
    async fn load_waiting(&mut self, record: &Record, order: &Order) -> Option<Arc<Plugin>> {
        let (stable, waiting) = (record.stable.as_ref()?, &record.candidate.as_ref()?.release);
        let is_new_version = |new: &Kind| {
            stable.parent_kinds.iter().any(|old| old != new && old.is(new.group(), &new.kind))
        };
        if record.rolling().is_some() || !waiting.parent_kinds.iter().any(is_new_version) {
            return None;
        }
        Some(self.load(Ask::recorded(waiting), order).await.ok()?.plugin)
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
            // One that is installed suspended may be waiting for a take-over.
            yields: is_suspended && (order.yields || is_unchecked),
        }
    }
}
