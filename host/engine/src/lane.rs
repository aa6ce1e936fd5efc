//! One plugin at work: its queue, its workers, and which revision serves which parent.
//!
//! Each plugin has a lane of its own, so none waits for another's passes.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use tokio::time::Instant;
use tracing::Instrument;

use crate::brake::Brake;
use crate::cache::{Fields, Follower};
use crate::engine::Shared;
use crate::key::{Key, Name};
use crate::marks::{self, Mark};
use crate::pass::{Ending, Failure, Memory, Pass, Report};
use crate::plan::Parent;
use crate::plugin::{Controller, Plugin};
use crate::queue::{Job, Queue, Ticket, Urgency};
use crate::tasks::lock;

/// The revisions of a plugin that are running.
#[derive(Clone)]
pub struct Routing {
    pub stable: Arc<Plugin>,
    /// A revision that is being rolled out, and the percentage of parents that it serves.
    pub canary: Option<(Arc<Plugin>, u8)>,
    /// The percentage of parents that the stable revision may delete nothing of, after a rollback.
    pub spared: u8,
    /// A revision, and how many deletes of its own are known and allowed.
    pub foreseen: Option<(String, usize)>,
}

impl Routing {
    pub fn plugins(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        [&self.stable].into_iter().chain(self.canary.as_ref().map(|(canary, _)| canary))
    }

    pub fn plugin_for(&self, uid: &str) -> &Arc<Plugin> {
        self.canary
            .as_ref()
            .filter(|(_, share)| percentile(uid) < *share)
            .map_or(&self.stable, |(canary, _)| canary)
    }
}

/// A parent's place in a rollout, from 0 to 99. It is the same in every process.
pub fn percentile(uid: &str) -> u8 {
    (u32::from_be_bytes(marks::hash(&[uid])) % 100) as u8
}

/// How a parent stood after its last pass that came to an end.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub uid: String,
    pub revision: String,
    pub guest: bool,
    pub healthy: bool,
    /// The pass changed what it had read, so its word on health is from before its writes.
    pub provisional: bool,
    /// A trap, an error of the plugin's, or a refused write.
    pub problem: Option<String>,
}

pub(crate) struct Lane {
    pub queue: Arc<Queue>,
    pub brake: Brake,
    routing: Mutex<Routing>,
    seats: Mutex<BTreeMap<Job, Box<Seat>>>,
}

struct Seat {
    mark: Mark,
    standing: Standing,
    /// A running pass has it.
    memory: Option<Memory>,
}

impl Lane {
    pub fn new(engine: &Shared, routing: Routing) -> Arc<Self> {
        let brake = Brake::new(
            engine.cache.api().clone(),
            &engine.options.host_namespace,
            routing.stable.name(),
        );
        Arc::new(Self {
            queue: Arc::default(),
            brake,
            routing: Mutex::new(routing),
            seats: Mutex::default(),
        })
    }

    pub fn routing(&self) -> Routing {
        lock(&self.routing).clone()
    }

    /// Puts these revisions to work, and gives every parent a pass.
    pub fn route(&self, engine: &Shared, routing: Routing) {
        let name = routing.stable.name();
        self.brake.follow(&routing);
        *lock(&self.routing) = routing.clone();
        engine.cache.unfollow(name);
        for plugin in routing.plugins() {
            // Children and contributions that are no longer wanted can be found only by watching.
            for access in plugin.description.access.iter().filter(|access| access.writes()) {
                engine.cache.watch(&access.kind, "", None);
            }
            for Controller { name: controller, parent, selector, .. } in
                &plugin.description.controllers
            {
                let (queue, controller) = (self.queue.clone(), controller.clone());
                let wake = Box::new(move |name: &Name, urgency| {
                    queue.push(&Job { controller: controller.clone(), name: name.clone() }, urgency)
                });
                let namespaces = engine.options.namespaces.clone();
                engine.cache.follow(
                    parent,
                    Follower { id: name.into(), selector: selector.clone(), namespaces, wake },
                );
            }
        }
        // Those of a controller that has gone, too, so that they are forgotten.
        self.resync();
        self.queue.set_workers(routing.stable.spec.limits.workers as usize);
    }

    pub fn resync(&self) {
        lock(&self.seats).keys().for_each(|job| self.queue.push(job, Urgency::Backlog));
    }

    pub fn standings(&self) -> Vec<(Job, Standing)> {
        lock(&self.seats).iter().map(|(job, seat)| (job.clone(), seat.standing.clone())).collect()
    }

    /// Lets running passes end, and forgets every parent.
    pub async fn close(&self, engine: &Shared) {
        engine.cache.unfollow(self.routing().stable.name());
        self.queue.drain().await;
        for seat in std::mem::take(&mut *lock(&self.seats)).into_values() {
            engine.cache.resubscribe(seat.mark, None);
        }
    }

    pub async fn dispatch(self: Arc<Self>, engine: Arc<Shared>) {
        loop {
            engine.options.fence.opened().await;
            let (job, waited) = self.queue.next().await;
            let (lane, shared) = (self.clone(), engine.clone());
            engine.tasks.spawn(async move {
                let ticket = Ticket { queue: lane.queue.clone(), job };
                if !shared.options.fence.is_open() {
                    ticket.wake(Urgency::Backlog);
                } else if AssertUnwindSafe(lane.serve(&shared, &ticket, waited)).catch_unwind().await.is_err() {
                    tracing::error!(parent = %ticket.job.name, "the host failed in a pass; please report this");
                }
                lane.queue.finish(&ticket.job);
            });
        }
    }

    async fn serve(&self, engine: &Arc<Shared>, ticket: &Ticket, waited: Duration) {
        let (job, began, routing) = (&ticket.job, Instant::now(), self.routing());
        let mut declared = routing
            .plugins()
            .filter_map(|plugin| Some((plugin, plugin.controller(&job.controller)?)));
        let Some((plugin, controller)) = declared.next() else { return self.forget(engine, job) };
        let key = Key { kind: controller.parent.clone(), name: job.name.clone() };
        let mut memory =
            lock(&self.seats).get_mut(job).and_then(|seat| seat.memory.take()).unwrap_or_default();
        memory.timer = None;

        let span = tracing::debug_span!(
            target: crate::TRACE,
            "reconcile",
            plugin = plugin.name(),
            parent = %key,
            otel.status_code = tracing::field::Empty,
        );
        let mut report = match self
            .pass(engine, &routing, &key, ticket, &mut memory)
            .instrument(span.clone())
            .await
        {
            Ok(Some(report)) => report,
            Ok(None) => Report::new(plugin, controller, key.clone(), Ending::Gone),
            Err(error) => {
                tracing::warn!(plugin = plugin.name(), parent = %key, "{error:#}");
                let failure = Ending::Failed(Failure::Cluster(format!("{error:#}")));
                memory.failures += 1;
                Report {
                    retry: Some(memory.backoff().min(Duration::from_secs(8))),
                    ..Report::new(plugin, controller, key.clone(), failure)
                }
            }
        };
        (report.waited, report.duration) = (waited, began.elapsed());
        if !span.is_disabled() && !report.problems().is_empty() {
            span.record("otel.status_code", "error");
        }
        if matches!(report.ending, Ending::Gone) {
            self.forget(engine, job);
        } else {
            memory.timer = schedule(engine, ticket, &report);
            self.seat(job, Mark::new(plugin.name(), &job.controller, &key), &report, memory);
        }
        engine.options.observers.iter().for_each(|observer| observer(&report));
    }

    /// None if there is no such parent.
    async fn pass(
        &self,
        engine: &Arc<Shared>,
        routing: &Routing,
        key: &Key,
        ticket: &Ticket,
        memory: &mut Memory,
    ) -> anyhow::Result<Option<Report>> {
        while let Some(doubtful) = memory.doubts.last() {
            engine.cache.fetch(doubtful).await?;
            memory.doubts.pop();
        }
        let Some(entry) = engine.cache.get(key, &Fields::ALL, None).await? else { return Ok(None) };
        let plugin = routing.plugin_for(entry.uid());
        let controller = plugin.controller(&ticket.job.controller);
        let serves = |controller: &&Controller| {
            entry.terminating || controller.selector.matches(|label| entry.label(label))
        };
        let Some(controller) = controller.filter(serves) else { return Ok(None) };
        if memory.uid != entry.uid() {
            *memory = Memory { uid: entry.uid().into(), ..Memory::default() };
        }
        let parent = Parent::new(plugin.name(), controller, key.clone(), entry)?;
        Ok(Some(
            Pass { engine, plugin, controller, parent: &parent, ticket, brake: &self.brake }
                .run(memory)
                .await,
        ))
    }

    fn seat(&self, job: &Job, mark: Mark, report: &Report, memory: Memory) {
        let provisional = !report.written.is_empty() && self.queue.is_wanted(job);
        let mut seats = lock(&self.seats);
        let seat = seats.entry(job.clone()).or_insert_with(|| {
            Box::new(Seat { mark, standing: Standing::default(), memory: None })
        });
        // A cluster that does not answer says nothing about the plugin.
        let problem = match &report.ending {
            Ending::Failed(Failure::Cluster(_)) if seat.standing.revision != report.revision => {
                Some(None)
            }
            Ending::Failed(Failure::Cluster(_))
            | Ending::Stale
            | Ending::Postponed
            | Ending::Gone => None,
            Ending::Answered(_) | Ending::Failed(_) => {
                Some(report.problems().pop().map(|(_, problem)| problem))
            }
        };
        if let Some(problem) = problem {
            let (uid, revision) = (memory.uid.clone(), report.revision.clone());
            let (guest, healthy) = (report.guest, report.healthy);
            seat.standing = Standing { uid, revision, guest, healthy, provisional, problem };
        }
        seat.memory = Some(memory);
    }

    fn forget(&self, engine: &Shared, job: &Job) {
        let seat = lock(&self.seats).remove(job);
        seat.into_iter().for_each(|seat| engine.cache.resubscribe(seat.mark, None));
    }
}

fn schedule(
    engine: &Shared,
    ticket: &Ticket,
    Report { retry, wake_at, .. }: &Report,
) -> Option<crate::tasks::Scoped> {
    if *retry == Some(Duration::ZERO) {
        ticket.wake(Urgency::Change);
        return None;
    }
    retry.map(drop).or(wake_at.map(drop))?;
    let (ticket, clock, retry, wake_at) =
        (ticket.clone(), engine.options.clock.clone(), *retry, *wake_at);
    Some(engine.tasks.scoped(async move {
        tokio::select! {
            () = tokio::time::sleep(retry.unwrap_or_default()), if retry.is_some() => {}
            () = clock.sleep_until(wake_at.unwrap_or_default()), if wake_at.is_some() => {}
        }
        ticket.wake(Urgency::Backlog);
    }))
}
