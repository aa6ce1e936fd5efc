//! One plugin at work: its queue, its workers, its timers, and how each of its parents stands.
//!
//! Each plugin has a runtime of its own, so none waits for another's reconciles.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use pintle_cluster::cache::{Follower, Hold, OptIn, Urgency};
use pintle_cluster::events::Events;
use pintle_cluster::tasks::{self, Scoped, lock};
use pintle_model::gauge::Sample;
use pintle_model::key::{Key, Kind, Name};
use pintle_model::marks::OwnerId;
use pintle_model::spec::MAX_WORKERS;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::brake::Brake;
use crate::evaluate::Evaluator;
use crate::queue::{Job, Load, Queue, Ticket};
use crate::reconcile::{History, Reconciler};
use crate::report::{Ending, Failure, Refusal, Report};
use crate::routing::{Reconciling, Routing};

pub struct PluginRuntime {
    reconciler: Reconciler,
    stop: CancellationToken,
    queue: Arc<Queue>,
    /// With the watches that find the children and contributions that are no longer wanted.
    routing: Mutex<(Routing, Hold)>,
    reconciling: watch::Sender<Reconciling>,
    parents: Mutex<BTreeMap<Job, Box<Tracked>>>,
}

/// How a parent stood after its last reconcile that came to an end.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub uid: String,
    pub revision: String,
    pub guest: bool,
    pub healthy: bool,
    /// The reconcile changed what it had read, so its word on health is from before its writes.
    pub provisional: bool,
    /// The cluster did not answer, so it is not known to be healthy, nor to be ill.
    pub unknown: bool,
    /// A user has paused it, so no revision acts on it.
    pub paused: bool,
    /// A write was refused as its namespace is being deleted, which is no revision's fault.
    pub namespace_terminating: bool,
    /// All that went wrong is that another cluster or server could not be reached.
    pub unreachable: bool,
    /// A trap, an error of the plugin's, or a refused write.
    pub problem: Option<String>,
    pub gauges: Box<[Sample]>,
}

/// What is kept of one parent.
struct Tracked {
    owner_id: OwnerId,
    standing: Standing,
    /// A running reconcile has it.
    history: Option<History>,
    timer: Option<Scoped>,
}

impl PluginRuntime {
    pub fn routing(&self) -> Routing {
        lock(&self.routing).0.clone()
    }

    pub fn standings(&self) -> Vec<(Job, Standing)> {
        lock(&self.parents).iter().map(|(job, it)| (job.clone(), it.standing.clone())).collect()
    }

    pub fn load(&self) -> Load {
        self.queue.load()
    }

    /// Whether no parent waits for a reconcile, or is in one.
    pub fn is_idle(&self) -> bool {
        self.queue.depth() == (0, 0)
    }

    /// Waits until no reconcile is under way. Those that a routing has stopped run to their end.
    pub async fn none_running(&self) {
        self.queue.none_running().await;
    }

    pub fn brake(&self) -> &Brake {
        &self.reconciler.brake
    }

    pub(crate) fn new(
        evaluator: Evaluator,
        events: Events,
        stop: CancellationToken,
        routing: Routing,
    ) -> Arc<Self> {
        let brake = Brake::new(evaluator.clone(), routing.stable.name());
        Arc::new(Self {
            reconciler: Reconciler { evaluator, events, brake },
            stop,
            queue: Arc::default(),
            reconciling: watch::Sender::new(routing.reconciling),
            routing: Mutex::new((routing, Hold::default())),
            parents: Mutex::default(),
        })
    }

    /// Puts these revisions to work, and reconciles every parent.
    pub(crate) fn route(&self, routing: Routing) {
        let (name, evaluator) = (routing.stable.name(), &self.reconciler.evaluator);
        let (cache, namespaces) = (evaluator.cache(), &evaluator.options().namespaces);
        self.brake().follow(&routing);
        let controllers = || {
            routing.plugins().flat_map(|it| it.description.controllers.iter().map(move |c| (it, c)))
        };
        let heeded = controllers().any(|(plugin, it)| plugin.heeds_namespaces(it));
        let heeded = heeded.then(Kind::namespace);
        let hold = cache.hold(routing.plugins().flat_map(|it| it.tied_kinds()).chain(&heeded));
        *lock(&self.routing) = (routing.clone(), hold);
        cache.unfollow(name);
        for (plugin, controller) in controllers() {
            let (queue, id) = (self.queue.clone(), controller.name.clone());
            let follower = Follower {
                id: name.into(),
                selector: controller.selector.clone(),
                opt_in: OptIn::new(controller.opt_in.clone(), plugin.heeds_namespaces(controller)),
                namespaces: namespaces.clone(),
                wake: Box::new(move |name: &Name, urgency| {
                    queue.push(&Job { controller: id.clone(), name: name.clone() }, urgency)
                }),
            };
            cache.follow(&controller.watched_kind(), follower);
        }
        if *self.reconciling.borrow() != routing.reconciling {
            let mut parents = lock(&self.parents);
            parents.values_mut().flat_map(|it| &mut it.history).for_each(History::stop_tending);
        }
        // Those of a controller that has gone, too, so that they are forgotten.
        self.resync();
        self.queue.set_workers(routing.stable.spec.limits.workers.min(MAX_WORKERS) as usize);
        self.reconciling.send_replace(routing.reconciling);
    }

    pub(crate) fn resync(&self) {
        lock(&self.parents).keys().for_each(|job| self.queue.push(job, Urgency::Backlog));
    }

    pub(crate) async fn drain(&self) {
        self.queue.drain().await;
    }

    /// Lets running reconciles end, and forgets every parent.
    pub(crate) async fn close(&self) {
        let cache = self.reconciler.evaluator.cache();
        cache.unfollow(self.routing().stable.name());
        self.drain().await;
        let parents = std::mem::take(&mut *lock(&self.parents));
        parents.into_values().for_each(|parent| self.unsubscribe(parent.owner_id));
    }

    pub(crate) async fn dispatch(self: Arc<Self>) {
        let gate = &self.reconciler.evaluator.options().gate;
        loop {
            gate.opened().await;
            // It cannot fail while we hold the sender.
            self.reconciling.subscribe().wait_for(|it| it.allows(gate.term())).await.ok();
            let ((job, waited), runtime) = (self.queue.next().await, self.clone());
            tasks::spawn(&self.stop, async move {
                let ticket = Ticket { queue: runtime.queue.clone(), job };
                let gate = &runtime.reconciler.evaluator.options().gate;
                if !gate.is_open() || !runtime.reconciling.borrow().allows(gate.term()) {
                    ticket.wake(Urgency::Backlog);
                } else if AssertUnwindSafe(runtime.serve(&ticket, waited))
                    .catch_unwind()
                    .await
                    .is_err()
                {
                    let parent = &ticket.job.name;
                    tracing::error!(%parent, "the host failed in a reconcile; please report this");
                }
                runtime.queue.finish(&ticket.job);
            });
        }
    }

    async fn serve(&self, ticket: &Ticket, waited: Duration) {
        let (job, began, routing) = (&ticket.job, Instant::now(), self.routing());
        let mut declared =
            routing.plugins().filter_map(|it| Some((it, it.controller(&job.controller)?)));
        let Some((plugin, controller)) = declared.next() else { return self.forget(job) };
        let key = Key { kind: controller.parent.clone(), name: job.name.clone() };
        let history = lock(&self.parents).get_mut(job).and_then(|parent| {
            parent.timer = None;
            parent.history.take()
        });
        let mut history = history.unwrap_or_default();

        let span = tracing::debug_span!(
            target: crate::TRACE,
            "reconcile",
            plugin = plugin.name(),
            parent = %key,
            otel.status_code = tracing::field::Empty,
        );
        let blank = Report::new(plugin, controller, key.clone(), Ending::Gone);
        let reconcile = self.reconciler.run(&routing, blank, ticket, &mut history);
        let mut report = reconcile.instrument(span.clone()).await;
        (report.waited, report.duration) = (waited, began.elapsed());
        if !span.is_disabled() && !report.problems().is_empty() {
            span.record("otel.status_code", "error");
        }
        match report.ending {
            Ending::Gone => self.forget(job),
            _ => self.track(
                ticket,
                OwnerId::new(plugin.name(), &job.controller, &key),
                &report,
                history,
            ),
        }
        self.reconciler.evaluator.options().observers.iter().for_each(|observer| observer(&report));
    }

    fn track(&self, ticket: &Ticket, owner_id: OwnerId, report: &Report, history: History) {
        let timer = self.schedule(ticket, report);
        let provisional = !report.written.is_empty() && self.queue.is_wanted(&ticket.job);
        let mut parents = lock(&self.parents);
        let parent = parents.entry(ticket.job.clone()).or_insert_with(|| {
            Box::new(Tracked {
                owner_id,
                standing: Standing::default(),
                history: None,
                timer: None,
            })
        });
        match &report.ending {
            Ending::Stale | Ending::Pending | Ending::Postponed | Ending::Gone => {}
            ending => {
                // A cluster that does not answer says nothing about the plugin, nor that all is well.
                let unknown = matches!(ending, Ending::Failed(Failure::Cluster(_)));
                let problem = match unknown {
                    true => parent
                        .standing
                        .problem
                        .take()
                        .filter(|_| parent.standing.revision == report.revision),
                    false => report.problems().pop().map(|(_, problem)| problem),
                };
                parent.standing = Standing {
                    uid: history.uid().into(),
                    revision: report.revision.clone(),
                    guest: report.guest,
                    healthy: report.healthy,
                    provisional,
                    unknown,
                    paused: report.paused,
                    namespace_terminating: report
                        .refusals
                        .iter()
                        .any(Refusal::is_for_terminating_namespace),
                    unreachable: report.is_only_unreachable(),
                    problem,
                    gauges: report.gauges.as_slice().into(),
                };
            }
        }
        (parent.history, parent.timer) = (Some(history), timer);
    }

    fn forget(&self, job: &Job) {
        let parent = lock(&self.parents).remove(job);
        parent.into_iter().for_each(|parent| self.unsubscribe(parent.owner_id));
    }

    fn unsubscribe(&self, parent: OwnerId) {
        self.reconciler.evaluator.cache().resubscribe(parent, None);
        self.reconciler.evaluator.outside().forget(parent);
    }

    fn schedule(&self, ticket: &Ticket, report: &Report) -> Option<Scoped> {
        let (delay, wake_at) =
            (report.retry.into_iter().chain(report.remind).min(), report.wake_at);
        if delay == Some(Duration::ZERO) {
            ticket.wake(Urgency::Change);
            return None;
        }
        delay.map(drop).or(wake_at.map(drop))?;
        let (ticket, clock) = (ticket.clone(), self.reconciler.evaluator.options().clock.clone());
        Some(tasks::scoped(&self.stop, async move {
            tokio::select! {
                () = tokio::time::sleep(delay.unwrap_or_default()), if delay.is_some() => {}
                () = clock.sleep_until(wake_at.unwrap_or_default()), if wake_at.is_some() => {}
            }
            ticket.wake(Urgency::Backlog);
        }))
    }
}
