//! The production engine, run a step at a time.
//!
//! Its write gate is shut except while it settles, so it sees all of a step's actions together.

mod dialer;
mod journal;
mod tap;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::bail;
use pintle_cluster::cache::Health;
use pintle_cluster::gate::WriteGate;
use pintle_cluster::tasks::lock;
use pintle_engine::{Engine, Options, Plugin};
use tokio::time::{Instant, sleep};

pub use self::journal::{Disturbance, Journal, outcome};
use self::tap::Tap;
use crate::cluster::{CRD, Cluster};
use crate::name::Objects;
use crate::play::Player;

/// Of the played controllers, in one step.
const MAX_TURNS: usize = 500;

pub struct Host {
    pub engine: Engine,
    pub plugin: Arc<Plugin>,
    /// The cluster, as it was when the host last came to rest.
    pub objects: Objects,
    /// If the case has the controllers played.
    pub player: Option<Player>,
    cluster: Cluster,
    journal: Arc<Mutex<Journal>>,
    options: Options,
    /// How many writes the host had made when `objects` was read.
    read_at: Option<usize>,
}

impl Host {
    /// It starts no reconcile before [`Self::settle`].
    pub fn start(
        cluster: Cluster,
        plugin: Arc<Plugin>,
        journal: Journal,
        mut options: Options,
    ) -> anyhow::Result<Self> {
        let journal = Arc::new(Mutex::new(journal));
        let (observed, sent) = (journal.clone(), journal.clone());
        options.observers = vec![Arc::new(move |report| lock(&observed).observe(report))];
        options.sender =
            Arc::new(move |parcel| Box::pin(std::future::ready(lock(&sent).send(parcel))));
        (options.repeat_events, options.annotates_parents) = (false, false);
        options.dialer = Some(dialer::dialer(&journal));
        options.gate = WriteGate::default();
        options.gate.shut();
        let engine = Engine::start(Tap::client(&cluster, &journal), options.clone());
        engine.route(plugin.clone().into())?;
        Ok(Self {
            engine,
            plugin,
            objects: Objects::new(),
            player: None,
            cluster,
            journal,
            options,
            read_at: None,
        })
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        lock(&self.journal)
    }

    pub fn restart(&mut self) -> anyhow::Result<()> {
        self.journal().forget_process();
        // With the same seed, a value that is minted twice would pass for one that was kept.
        self.options.seed = self.options.seed.map(crate::roll);
        self.options.dialer = Some(dialer::dialer(&self.journal));
        self.engine =
            Engine::start(Tap::client(&self.cluster, &self.journal), self.options.clone());
        self.engine.route(self.plugin.clone().into())
    }

    pub async fn swap(&mut self, plugin: Arc<Plugin>) -> anyhow::Result<()> {
        if plugin.name() != self.plugin.name() {
            self.engine.remove(self.plugin.name()).await;
        }
        self.journal().reports.clear();
        self.plugin = plugin.clone();
        self.engine.route(plugin.into())
    }

    /// Waits until the host's cache shows all that the case has done.
    pub async fn catch_up(&mut self) -> anyhow::Result<()> {
        self.read_at = None;
        self.wait(false).await
    }

    /// Lets the host work until nothing more happens.
    pub async fn settle(&mut self) -> anyhow::Result<()> {
        // A backoff can be minutes long, and a step stands for as much time as it takes.
        if self.journal().reports.values().any(|last| last.report.retry.is_some()) {
            self.engine.waive_pauses();
            self.engine.resync();
        }
        self.work().await
    }

    /// Gives every parent one more reconcile.
    pub async fn resync(&mut self) -> anyhow::Result<()> {
        self.engine.resync();
        self.work().await
    }

    async fn work(&mut self) -> anyhow::Result<()> {
        self.options.gate.open_until(std::time::Instant::now() + Duration::from_secs(86_400));
        let rested = self.take_turns().await;
        self.options.gate.shut();
        rested
    }

    /// The host comes to rest before each move of the controllers, so the plugin sees every state.
    async fn take_turns(&mut self) -> anyhow::Result<()> {
        for _ in 0..MAX_TURNS {
            self.wait(true).await?;
            let Some(player) = &mut self.player else { return Ok(()) };
            if !player
                .take_turn(&self.cluster, &self.objects, &self.options.clock.timestamp())
                .await?
            {
                return Ok(());
            }
            self.read_at = None;
            self.journal().note_progress();
            if self.journal().reports.values().any(|last| last.report.is_blocked) {
                self.engine.resync();
            }
        }
        let last = self.journal().step.effects.last().map(|id| id.label(""));
        let cause = last.map(|it| format!("; the plugin last removed or made {it}"));
        bail!("it does not converge: Pods keep changing{}", cause.unwrap_or_default())
    }

    async fn wait(&mut self, until_rest: bool) -> anyhow::Result<()> {
        let (patience, longest_pause) = match self.cluster.is_real() {
            true => (Duration::from_secs(180), Duration::from_millis(8)),
            false => (Duration::from_secs(3600), Duration::from_secs(2)),
        };
        let (began, mut pause) = (Instant::now(), Duration::from_millis(1));
        loop {
            sleep(pause).await;
            pause = longest_pause.min(pause * 2);
            if self.journal().crashed {
                self.restart()?;
                continue;
            }
            if let Some(flapping) = self.journal().flapping() {
                bail!("it does not converge: {flapping}");
            }
            match self.hindrance(until_rest).await? {
                None => return Ok(()),
                Some(cause) if began.elapsed() > patience => {
                    bail!("it does not come to rest: {cause}")
                }
                Some(_) => {}
            }
        }
    }

    async fn hindrance(&mut self, until_rest: bool) -> anyhow::Result<Option<String>> {
        let busy = |host: &Self| until_rest.then(|| host.unfinished()).flatten();
        if let Some(cause) = busy(self) {
            return Ok(Some(cause));
        }
        let writes = self.journal().total_writes;
        if !self.cluster.is_real() || self.read_at != Some(writes) || self.lag().is_some() {
            self.objects = self.cluster.objects().await?;
            let changing =
                self.cluster.collect(&self.objects).await? || self.journal().total_writes != writes;
            self.read_at = (!changing).then_some(writes);
            if changing {
                return Ok(Some("objects keep changing".into()));
            }
        }
        Ok(self.lag().or_else(|| busy(self)))
    }

    fn unfinished(&self) -> Option<String> {
        let pending = self.journal().pending(self.options.clock.now());
        pending.or_else(|| (!self.engine.is_idle()).then(|| "the host is still at work".into()))
    }

    /// What the host's cache does not yet show of `self.objects`, or of the kinds that are served.
    fn lag(&self) -> Option<String> {
        self.engine.cache().watches().into_iter().filter(|(kind, ..)| kind.kind != CRD).find_map(
            |(kind, scope, health)| {
                let served = self
                    .cluster
                    .kind(|it| it.name == kind.kind && it.api_version == kind.api_version);
                let expected = match served {
                    None => Health::NotServed,
                    Some(served) if self.journal().is_forbidden(&served) => Health::Forbidden,
                    Some(_) => Health::Ready,
                };
                if health != expected {
                    return Some(health.problem(&kind, &scope).unwrap_or_else(|| {
                        format!("the host has not noticed that {kind} came or went")
                    }));
                }
                let watched = self.cluster.claimed(|id| {
                    health == Health::Ready
                        && kind.is(&id.group, &id.kind)
                        && (scope.is_empty() || *scope == *id.namespace)
                });
                watched.into_iter().find_map(|(id, _)| {
                    let cached = self.engine.cache().peek(&kind.key(&id.namespace, &id.name));
                    let live = self.objects.get(&id).map(|it| &it["metadata"]);
                    let live = live
                        .filter(|it| kind.selector().matches(|label| it["labels"][label].as_str()))
                        .and_then(|it| it["resourceVersion"].as_str());
                    (cached.as_ref().map(|it| it.version()) != live).then(|| {
                        format!("the host has not seen the last change to {}", id.label(""))
                    })
                })
            },
        )
    }
}
