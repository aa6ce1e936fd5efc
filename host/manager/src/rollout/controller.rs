//! The task that keeps one plugin in step with its Plugin resource, or else with its file.

use std::sync::Arc;
use std::time::Duration;

use pintle_cluster::tasks::{backoff, lock, pause};
use tokio::sync::{Notify, oneshot};
use tokio::time::sleep;

use super::claims::Claims;
use super::host::Host;
use super::moves::Rollout;
use super::observe::TICK;
use super::record::Record;

pub(crate) struct PluginController {
    host: Arc<Host>,
    name: String,
    wake: Arc<Notify>,
    /// Dropped once the plugin runs, or is known not to.
    starting: Option<oneshot::Sender<()>>,
    rollout: Rollout,
    claims: Claims,
}

impl PluginController {
    pub fn new(
        host: Arc<Host>,
        name: String,
        wake: Arc<Notify>,
        starting: oneshot::Sender<()>,
    ) -> Self {
        let rollout = Rollout::new(host.clone(), &name);
        Self { host, name, wake, starting: Some(starting), rollout, claims: Claims::default() }
    }

    /// Ends when the plugin has been removed.
    pub async fn run(mut self) {
        let (gate, mut failures, mut last_error) =
            (self.host.engine.options().gate.clone(), 0, None);
        loop {
            let led = gate.is_open();
            let turn = Box::pin(self.turn()).await;
            self.starting = None;
            let error = turn.as_ref().err().map(|error| format!("{error:#}"));
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::warn!(plugin = self.name, "{error}");
            }
            let delay = match turn {
                Ok(None) => break,
                Ok(Some(delay)) => delay,
                // A rollout must be watched even while some chore keeps failing.
                Err(_) if self.rollout.store.record.rolling().is_some() => TICK,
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
    async fn turn(&mut self) -> anyhow::Result<Option<Duration>> {
        let Self { host, name, wake, rollout, claims, .. } = self;
        claims.parents.extend(rollout.store.stored_claims()?);
        let Some(order) = rollout.store.read()? else { return self.retire().await };
        let leads = host.leads();
        let mut running = rollout.revisions.route(&rollout.store.record, &order).await;
        running.plugins().for_each(|plugin| claims.add(plugin));
        if running.stable.is_some() {
            self.starting = None;
        }
        let delay = match leads || order.uid.is_none() {
            true => rollout.advance(&order, &mut running, wake).await,
            false => Ok(rollout.stand_by()),
        };
        running.plugins().for_each(|plugin| claims.add(plugin));
        let (delay, Rollout { store, revisions, .. }) = (delay?, rollout);
        lock(&host.phases).insert(name.clone(), store.record.phases()[0].0);
        revisions.loader.sweep();
        if leads {
            revisions.install_crds(&store.record, &running).await?;
            claims.release_parents(&host.engine, name, &store.record).await?;
            store.leave().await?;
        }
        Ok(Some(delay))
    }

    async fn retire(&mut self) -> anyhow::Result<Option<Duration>> {
        let Self { host, name, rollout: Rollout { store, revisions, .. }, claims, .. } = self;
        if host.engine.runtime(name).is_some() {
            host.engine.remove(name).await;
            tracing::info!(plugin = name, "removed");
        }
        lock(&host.phases).remove(name);
        (store.record, revisions.loader) = Default::default();
        if !host.leads() {
            return Ok(Some(TICK));
        }
        claims.release_parents(&host.engine, name, &Record::default()).await?;
        claims.release_targets(&host.engine, name).await?;
        store.leave().await?;
        // Another host may still be at work on it.
        Ok(host.engine.cache().peek(&store.key).map(|_| TICK))
    }
}
