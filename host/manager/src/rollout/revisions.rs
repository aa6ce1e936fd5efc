//! Loads the revisions that a record names, and has the engine run them.

use std::sync::Arc;

use pintle_cluster::crds;
use pintle_engine::{Plugin, Routing};
use tokio::time::Instant;

use super::host::Host;
use super::loader::{Ask, Loaded, Loader, Request};
use super::order::Order;
use super::record::{Record, State};

pub(super) struct Revisions {
    host: Arc<Host>,
    name: String,
    pub loader: Loader,
    /// The component whose CRDs were installed last, and their hash.
    installed: Option<(String, [u8; 16])>,
    /// A revision whose deletes have been allowed, and how many.
    pub foreseen: Option<(String, usize)>,
    /// Since when this process has been serving the parents as the record says.
    pub routed: Option<Instant>,
}

/// The revisions that the engine has been given.
#[derive(Default)]
pub(super) struct Running {
    pub stable: Option<Loaded>,
    pub candidate: Option<Loaded>,
    pub fault: Option<String>,
}

impl Running {
    pub fn plugins(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        self.stable.iter().chain(&self.candidate).map(|loaded| &loaded.plugin)
    }
}

impl Revisions {
    pub fn new(host: Arc<Host>, name: String) -> Self {
        Self {
            host,
            name,
            loader: Loader::default(),
            installed: None,
            foreseen: None,
            routed: None,
        }
    }

    pub async fn load(&mut self, ask: Ask, order: &Order) -> Result<Loaded, String> {
        let Self { host, name, loader, .. } = self;
        loader
            .get(ask, Request::new(&host.engine, &host.sources, name, order.bundled().cloned()))
            .await
    }

    /// Has the engine run what the record says, and nothing else.
    pub async fn route(&mut self, record: &Record, order: &Order) -> Running {
        let mut running = Running::default();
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
        let before = engine.runtime(&self.name).map(|runtime| runtime.routing());
        let begins =
            canary.as_ref().filter(|_| before.as_ref().is_none_or(|it| it.canary.is_none()));
        let losing = begins
            .zip(record.preflight)
            .map(|((plugin, _), counts)| (plugin.revision.clone(), counts.lost()));
        let routing = Routing { stable, canary, spared, foreseen: self.foreseen.take().or(losing) };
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
        if self.host.leads() {
            self.install_crds(record, &running).await.ok();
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
        self.routed = Some(Instant::now());
        running
    }

    /// Installs those of the newest revision that runs, if the host is to.
    pub async fn install_crds(&mut self, record: &Record, running: &Running) -> anyhow::Result<()> {
        // After a rollback the newer CRDs stay, as the older ones could prune what users have set.
        let rejected = matches!(record.state(), Some(State::Rejected { .. }));
        let newest = running.candidate.as_ref().or(running.stable.as_ref());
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
