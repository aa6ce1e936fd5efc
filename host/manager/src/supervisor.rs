//! Decides which plugins run: those of the bundle, and those that Plugin resources ask for.
//!
//! Each name has a task of its own, so a slow registry or a long preflight holds up no other.

mod files;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use backon::Retryable;
use files::Files;
use futures::future::join_all;
use pintle_cluster::api::ApiError;
use pintle_cluster::cache::{Follower, Health};
use pintle_cluster::crds::{self, Update};
use pintle_cluster::tasks::{backoff, lock};
use pintle_engine::Engine;
use pintle_model::key::Name;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::task::{Id, JoinSet};

use crate::bundle::Bundle;
use crate::rollout::{
    self, Host, Installation, Phase, PluginController, Resource, Service, Sources,
};

#[derive(Clone, Default)]
pub struct Settings {
    /// Components, and folders of them.
    pub paths: Vec<PathBuf>,
    /// The plugins that this host serves; empty for all.
    pub only: Vec<String>,
    pub installation: Installation,
    /// The ClusterRole with which the entries of the bundle's plugins are to be deleted.
    pub entry_owner: Option<String>,
    pub serves_webhooks: bool,
    pub registries: crate::oci::Registries,
}

pub struct Supervisor {
    host: Arc<Host>,
    files: Files,
    only: Vec<String>,
}

/// The phases that each plugin is in, as they change. The first is the one to show.
#[derive(Clone)]
pub struct Phases(Arc<Mutex<BTreeMap<String, Vec<Phase>>>>);

impl Phases {
    pub fn list(&self) -> Vec<(String, Vec<Phase>)> {
        lock(&self.0).clone().into_iter().collect()
    }
}

impl Supervisor {
    pub fn new(
        engine: Engine,
        sandbox: pintle_sandbox::Sandbox,
        settings: Settings,
    ) -> anyhow::Result<Self> {
        let Settings { paths, only, installation, entry_owner, serves_webhooks, registries } =
            settings;
        let host = Arc::new(Host {
            engine,
            sources: Sources { sandbox, registries },
            installation,
            entry_owner,
            serves_webhooks,
            files: Mutex::default(),
            phases: Arc::default(),
            service: Default::default(),
            records: Default::default(),
            claiming: Default::default(),
            archiving: Default::default(),
        });
        let files = Files::new(host.clone(), Bundle::open(paths)?, only.clone());
        Ok(Self { host, files, only })
    }

    pub fn service(&self) -> watch::Receiver<Service> {
        self.host.service.subscribe()
    }

    pub fn phases(&self) -> Phases {
        Phases(self.host.phases.clone())
    }

    pub async fn run(self) -> ! {
        let Self { host, mut files, only } = self;
        let (stir, mut stirred) = mpsc::unbounded_channel::<String>();
        let (cache, plugins, tell) = (host.engine.cache(), rollout::kind(), stir.clone());
        let wake = Box::new(move |name: &Name, _| _ = tell.send(name.name().into()));
        cache.follow(&plugins, Follower::of_all(plugins.to_string(), wake));
        let bundled = files.refresh().await;
        // A file must not run while a resource that overrides it may be out of sight.
        while matches!(cache.health(&plugins, "", None).await, Health::Pending | Health::Failing(_))
        {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }

        let mut controllers = Controllers {
            host: host.clone(),
            only,
            tasks: JoinSet::new(),
            running: HashMap::new(),
        };
        let mut starting = Vec::new();
        // Of two that claim a kind, the one that has it goes first.
        let have_run = join_all(bundled.iter().map(|name| rollout::has_run(&host, name))).await;
        let mut bundled: Vec<_> = have_run.into_iter().zip(bundled).collect();
        bundled.sort_by_key(|(has_run, _)| !has_run);
        for (_, name) in bundled {
            let is_pulled = lock(&host.files)
                .get(&name)
                .is_some_and(|file| file.spec.as_ref().is_ok_and(|spec| spec.source.is_some()));
            let is_slow = is_pulled || has_resource(&host, &name);
            match controllers.wake(name) {
                // One after another, so that the same one wins each time that two claim a kind.
                Some(started) if !is_slow => _ = started.await,
                started => starting.extend(started),
            }
        }
        starting.extend(
            cache
                .peek_all(&plugins)
                .into_iter()
                .filter_map(|(name, _)| controllers.wake(name.name().into())),
        );

        let start = async {
            join_all(starting).await;
            host.service.send_modify(|service| service.loaded = true);
            withdraw_stale_entries(&host).await;
        };
        let follow_files = async {
            loop {
                files.changed().await;
                files.refresh().await.into_iter().for_each(|name| _ = stir.send(name));
            }
        };
        let dispatch = async {
            loop {
                tokio::select! {
                    Some(name) = stirred.recv() => drop(controllers.wake(name)),
                    Some(ended) = controllers.tasks.join_next_with_id() => controllers.ended(ended).await,
                }
            }
        };
        let follow_records =
            async { host.records.run(host.engine.api(), &host.installation).await };
        let ((), (), (), (), ()) =
            tokio::join!(start, install_own_crd(&host), follow_files, follow_records, dispatch);
        unreachable!("three of them never end")
    }
}

struct Controllers {
    host: Arc<Host>,
    only: Vec<String>,
    tasks: JoinSet<()>,
    running: HashMap<String, (Id, Arc<Notify>)>,
}

impl Controllers {
    /// If that starts a plugin controller, the result ends once its plugin runs or is known not to.
    fn wake(&mut self, name: String) -> Option<oneshot::Receiver<()>> {
        if let Some((_, wake)) = self.running.get(&name) {
            wake.notify_one();
            return None;
        }
        let is_asked_for =
            has_resource(&self.host, &name) || lock(&self.host.files).contains_key(&name);
        if !is_asked_for || !(self.only.is_empty() || self.only.contains(&name)) {
            return None;
        }
        let (wake, (starting, started)) = (Arc::new(Notify::new()), oneshot::channel());
        let task = self.tasks.spawn(
            PluginController::new(self.host.clone(), name.clone(), wake.clone(), starting).run(),
        );
        self.running.insert(name, (task.id(), wake));
        Some(started)
    }

    async fn ended(&mut self, ended: Result<(Id, ()), tokio::task::JoinError>) {
        let id = ended.as_ref().map_or_else(|error| error.id(), |(id, ())| *id);
        let Some((name, _)) = self.running.extract_if(|_, (task, _)| *task == id).next() else {
            return;
        };
        if ended.is_err() {
            tracing::error!(plugin = name, "the host failed in a rollout; please report this");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        // It may have been asked for again just as it ended.
        self.wake(name);
    }
}

/// Whether a user's Plugin has this name. An entry asks for nothing.
fn has_resource(host: &Host, name: &str) -> bool {
    let plugin = host.engine.cache().peek(&rollout::kind().key("", name));
    plugin.is_some_and(|plugin| !Resource::parse(plugin).is_ok_and(|it| it.is_entry()))
}

async fn withdraw_stale_entries(host: &Arc<Host>) {
    let withdraw = || async {
        host.engine.options().gate.opened().await;
        rollout::withdraw_stale_entries(host).await
    };
    let withdrawn =
        withdraw.retry(backoff(Duration::from_secs(1), Duration::from_secs(60)).with_max_times(8));
    withdrawn.await.unwrap_or_else(|error| tracing::warn!("an entry is out of date: {error:#}"));
}

async fn install_own_crd(host: &Host) {
    let install = || async {
        host.engine.options().gate.opened().await;
        crds::install(host.engine.api(), vec![rollout::crd()], Update::Lossless).await
    };
    if host.installation.installs_crds {
        let is_forbidden = |error: &anyhow::Error| {
            error.downcast_ref().is_some_and(|it: &ApiError| it.code == 403)
        };
        let installed = install
            .retry(backoff(Duration::from_secs(1), Duration::from_secs(300)))
            .when(|error| !is_forbidden(error))
            .notify(|error, _| tracing::warn!("{error:#}"));
        installed.await.unwrap_or_else(|error| tracing::debug!("{error:#}"));
    }
}
