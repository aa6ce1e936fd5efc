//! The task that keeps one plugin in step with its Plugin resource, or else with its file.

use std::sync::Arc;
use std::time::Duration;

use pintle_cluster::cache::Health;
use pintle_cluster::tasks::{backoff, lock, pause};
use pintle_engine::plugin::describe;
use tokio::sync::{Notify, oneshot};
use tokio::time::sleep;

use super::claims::Claims;
use super::host::Host;
use super::migration::Migration;
use super::moves::Mover;
use super::observe::TICK;
use super::order::Order;
use super::overlap::Arbiter;
use super::phase::Phase;
use super::record::Record;
use super::record_map;
use super::revisions::{Baseline, Running};
use crate::preflight;

pub(crate) struct PluginController {
    host: Arc<Host>,
    name: String,
    wake: Arc<Notify>,
    /// Dropped once the plugin runs, or is known not to.
    starting: Option<oneshot::Sender<()>>,
    mover: Mover,
    claims: Claims,
    migration: Migration,
}

impl PluginController {
    pub fn new(
        host: Arc<Host>,
        name: String,
        wake: Arc<Notify>,
        starting: oneshot::Sender<()>,
    ) -> Self {
        let mover = Mover::new(host.clone(), &name);
        let (claims, migration) = Default::default();
        Self { host, name, wake, starting: Some(starting), mover, claims, migration }
    }

    /// Ends when the plugin has been removed.
    pub async fn run(mut self) {
        let (gate, mut failures, mut last_error) =
            (self.host.engine.options().gate.clone(), 0, None);
        let mut arbiter = Arbiter::new(self.host.clone(), &self.name);
        loop {
            let led = gate.is_open();
            let turn = Box::pin(self.turn(&mut arbiter)).await;
            let error = turn.as_ref().err().map(|error| format!("{error:#}"));
            // With its record out of reach, it may well have been served.
            if error.is_some() && self.starting.is_some() {
                self.host.set_absence(&self.name, Some(error.clone()));
                self.starting = None;
            }
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::warn!(plugin = self.name, "{error}");
            }
            let delay = match turn {
                Ok(None) => break,
                Ok(Some(delay)) => delay,
                // A rollout must be watched even while some chore keeps failing.
                Err(_) if self.mover.store.record.rolling().is_some() => TICK,
                Err(_) => {
                    pause(backoff(Duration::from_millis(250), Duration::from_secs(32)), failures)
                }
            };
            (failures, last_error) = (if error.is_some() { failures + 1 } else { 0 }, error);
            tokio::select! {
                () = self.wake.notified() => {}
                () = sleep(delay) => {}
                () = gate.opened(), if !led => {}
            }
        }
        lock(&self.host.phases).remove(&self.name);
    }

    /// Returns how long to wait for the next one, if there is to be one.
    async fn turn(&mut self, arbiter: &mut Arbiter) -> anyhow::Result<Option<Duration>> {
        let (host, wake) = (self.host.clone(), self.wake.clone());
        let gate = &host.engine.options().gate;
        let term = Some(gate.term()).filter(|_| gate.is_open());
        if let Some(phase) = arbiter.judge().await? {
            self.stand_aside(phase).await;
            return Ok(Some(TICK));
        }
        let order = self.mover.store.read(term).await?;
        self.claims.parents.extend(self.mover.store.record.served_kinds().cloned());
        let Some(order) = order else { return self.retire().await };
        let key = self.mover.store.publisher.key.clone();
        tokio::select! {
            biased;
            delay = self.serve(&order, term) => delay.map(Some),
            () = order.superseded(&host, &key, &wake) => Ok(Some(Duration::ZERO)),
            () = arbiter.keep_answering() => Ok(Some(TICK)),
        }
    }

    /// For a host whose parents another has.
    async fn stand_aside(&mut self, phase: Phase) {
        let Self { host, name, .. } = self;
        host.engine.remove(name).await;
        host.set_converters(name, [].iter());
        self.migration = Migration::default();
        lock(&host.phases).insert(name.clone(), vec![phase]);
        host.set_absence(name, None);
        (self.mover, self.claims, self.starting) =
            (Mover::new(host.clone(), name), Claims::default(), None);
    }

    async fn serve(&mut self, order: &Order, term: Option<u64>) -> anyhow::Result<Duration> {
        let Mover { store, revisions, .. } = &mut self.mover;
        let had_record = store.map.stored.is_some();
        (revisions.term, revisions.has_archive) = (term, had_record);
        revisions.migrate(&mut store.record, order).await;
        let mut running = revisions.route(&store.record, order).await;
        store.show_phases();
        self.note_service(order, &running).await;
        if term.is_none() {
            self.mover.stand_by();
            self.mover.revisions.loader.sweep();
            return Ok(TICK);
        }
        // Another operator may be started once the record says Suspended, so no write may follow it.
        let suspends = order.suspend == Some(true) && !self.mover.store.record.suspended;
        if let Some(runtime) = self.host.engine.runtime(&self.name).filter(|_| suspends) {
            runtime.none_running().await;
        }
        let delay = self.mover.advance(order, &mut running).await;
        self.note_service(order, &running).await;
        let chores = self.do_chores(order, &running, had_record).await;
        let delay = delay?;
        self.mover.revisions.loader.sweep();
        chores.map(|()| delay)
    }

    /// What follows from the record. One that fails keeps no other from being done.
    async fn do_chores(
        &mut self,
        order: &Order,
        running: &Running,
        had_record: bool,
    ) -> anyhow::Result<()> {
        let Self { host, name, mover: Mover { store, revisions, archivist, .. }, claims, .. } =
            self;
        let published = store.publish(order).await;
        if let Some(stored) = &store.map.stored {
            if !had_record && let Err(error) = record_map::delete_superseded(host, name).await {
                tracing::debug!("a superseded record may be left: {error:#}");
            }
            archivist.follow(stored, order, running).await;
        }
        let installed = revisions.installer.follow(&store.record, running).await;
        let is_settled = running.candidate.is_none() && !store.record.suspended;
        let settled = running.stable.as_ref().filter(|_| is_settled).map(|it| &it.plugin);
        self.migration.follow(host.engine.api(), settled);
        let spent = store.spend_requests(order).await;
        let released = async {
            // With no stable revision to go back to, a stand-in goes on serving the parents.
            if running.baseline == Baseline::Stable {
                claims.release_parents(&host.engine, name, &store.record).await?;
            }
            store.publisher.leave(false).await
        };
        published.and(installed).and(spent).and(released.await)
    }

    /// Tells the readiness probe and the webhooks whether the plugin runs.
    async fn note_service(&mut self, order: &Order, running: &Running) {
        running.stable.iter().chain(&running.candidate).for_each(|it| self.claims.add(&it.plugin));
        let absence = match self.host.engine.runtime(&self.name) {
            Some(_) => None,
            None => Some(self.shortfall(order, running).await),
        };
        self.host.set_absence(&self.name, absence);
        self.starting = None;
    }

    /// Why a plugin that does not run is missed, if it has been served before.
    async fn shortfall(&mut self, order: &Order, running: &Running) -> Option<String> {
        let Mover { store, revisions, .. } = &mut self.mover;
        if store.record.stable.is_some() {
            return running.fault.clone();
        }
        // A host that kept no record has still left its writes.
        let fault = revisions.wanted(&store.record, order, running.baseline).await.fault?;
        let description = describe(order.bundled()?).await.ok()?;
        for controller in description.controllers.iter().filter(|it| !it.guest) {
            let engine = &self.host.engine;
            let parents = match engine.evaluator().candidates(controller).await {
                Ok(parents) => parents,
                // No other Pod can serve them either.
                Err(_)
                    if engine.cache().watch(&controller.parent, "", None) == Health::Forbidden =>
                {
                    continue;
                }
                Err(_) => return Some(fault),
            };
            for (key, _) in parents {
                if preflight::is_served(engine, &self.name, controller, &key).await.unwrap_or(true)
                {
                    return Some(fault);
                }
            }
        }
        None
    }

    async fn retire(&mut self) -> anyhow::Result<Option<Duration>> {
        let Self { host, name, mover: Mover { store, revisions, archivist, .. }, claims, .. } =
            self;
        if let Some(runtime) = host.engine.runtime(name) {
            // A stand-in is on no record.
            runtime.routing().plugins().for_each(|plugin| claims.add(plugin));
            host.engine.remove(name).await;
            tracing::info!(plugin = name, "removed");
        }
        host.set_converters(name, [].iter());
        self.migration = Migration::default();
        lock(&host.phases).remove(name);
        host.set_absence(name, None);
        (store.record, revisions.loader, self.starting) = Default::default();
        if !host.leads() {
            return Ok(Some(TICK));
        }
        claims.release_parents(&host.engine, name, &Record::default()).await?;
        claims.release_targets(&host.engine, name).await?;
        if store.map.stored.is_some() {
            archivist.keep_only(&Default::default()).await;
        }
        store.map.delete().await?;
        store.publisher.leave(true).await?;
        // Another host may still be at work on it.
        Ok(host.engine.cache().peek(&store.publisher.key).filter(|it| it.terminating).map(|_| TICK))
    }
}
