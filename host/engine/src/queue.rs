//! One plugin's parents that need a reconcile.
//!
//! Invariant: a parent has one reconcile at a time, and a wake during a reconcile brings exactly one more.
//! Changes go ahead of the backlog of a start or a swap, which never takes all the workers.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use pintle_cluster::cache::Urgency;
use pintle_cluster::tasks::lock;
use pintle_model::key::Name;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::backlog::BacklogLimiter;

/// A parent under one controller.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Job {
    pub controller: Arc<str>,
    pub name: Name,
}

/// What it takes to wake one parent.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub queue: Arc<Queue>,
    pub job: Job,
}

impl Ticket {
    pub fn wake(&self, urgency: Urgency) {
        self.queue.push(&self.job, urgency);
    }

    /// Says how many objects the reconcile is about. A large one counts twice in the backlog, as
    /// it holds them all in memory while it waits for the server.
    pub fn weigh(&self, objects: usize) {
        if let Some(stay) = lock(&self.queue.state).running.get_mut(&self.job) {
            stay.weight = if objects > LARGE { 2 } else { 1 };
        }
    }

    /// How many writes the reconcile may have under way. A change borrows the shares of the workers
    /// that are idle, so that its wave takes one round trip while the plugin's total stays bounded.
    pub fn writes_at_once(&self) -> usize {
        let state = lock(&self.queue.state);
        let shares = state.running.get(&self.job).map_or(1, |stay| match stay.urgency {
            Urgency::Change => state.workers / state.running.len(),
            Urgency::Backlog => stay.weight,
        });
        WRITES_PER_WORKER * shares.max(1)
    }

    /// Runs the part of a reconcile that computes. In the backlog, it leaves a thread for changes.
    pub async fn compute<T>(&self, work: impl Future<Output = T>) -> T {
        let urgency = lock(&self.queue.state).running.get(&self.job).map(|stay| stay.urgency);
        match urgency {
            Some(Urgency::Backlog) => {
                self.queue.limiter.get_or_init(BacklogLimiter::default).run(work).await
            }
            _ => work.await,
        }
    }
}

/// How busy a queue is.
#[derive(Default)]
pub struct Load {
    pub waiting: usize,
    /// How long each running reconcile has lasted.
    pub running: Vec<Duration>,
    /// How often a parent that was not waiting has been queued.
    pub added: u64,
}

#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    changed: Notify,
    limiter: OnceLock<BacklogLimiter>,
}

#[derive(Default)]
struct State {
    /// The jobs that wait, or that will once their running reconcile ends.
    wanted: HashMap<Job, Stay>,
    running: HashMap<Job, Stay>,
    /// Running jobs that hold no worker.
    parked: HashSet<Job>,
    /// By urgency. A job that has become more urgent is in both; `wanted` says which counts.
    lines: [VecDeque<Job>; 2],
    /// Changes served since the backlog last had a turn.
    overtaken: usize,
    /// A reconcile of the backlog has ended. Before that they all wait for the same first lists, each
    /// holding an instance, so more of them would only take more memory.
    warm: bool,
    workers: usize,
    added: u64,
}

/// A job's time of waiting, or of running.
#[derive(Clone, Copy)]
struct Stay {
    urgency: Urgency,
    since: Instant,
    /// How many workers it counts as.
    weight: usize,
}

impl Stay {
    fn begin(urgency: Urgency) -> Self {
        Self { urgency, since: Instant::now(), weight: 1 }
    }
}

/// Under a steady stream of changes, the backlog still gets one turn in so many.
const MAX_OVERTAKEN: usize = 16;
const WRITES_PER_WORKER: usize = 4;
/// The most objects of a reconcile that counts once.
const LARGE: usize = 16;

impl Queue {
    pub fn push(&self, job: &Job, urgency: Urgency) {
        let mut state = lock(&self.state);
        // What a reconcile stirs up while it works off the backlog is backlog too, or a start would
        // fill the line for changes with its own echoes.
        let urgency = state.running.get(job).map_or(urgency, |stay| urgency.min(stay.urgency));
        match state.wanted.get_mut(job) {
            Some(stay) if stay.urgency >= urgency => return,
            Some(stay) => stay.urgency = urgency,
            None => {
                state.wanted.insert(job.clone(), Stay::begin(urgency));
                state.added += 1;
            }
        }
        if !state.running.contains_key(job) {
            state.lines[urgency as usize].push_back(job.clone());
            self.changed.notify_waiters();
        }
    }

    /// With none, no further reconcile starts.
    pub fn set_workers(&self, workers: usize) {
        lock(&self.state).workers = workers;
        self.changed.notify_waiters();
    }

    /// Waits for a job and a free worker, and says how long the job has waited. It is running
    /// until [`Self::finish`].
    pub async fn next(&self) -> (Job, Duration) {
        self.wait(State::take).await
    }

    /// Frees the worker of a running job that is about to wait for something far away.
    pub fn park(&self, job: &Job) {
        lock(&self.state).parked.insert(job.clone());
        self.changed.notify_waiters();
    }

    pub fn finish(&self, job: &Job) {
        let mut state = lock(&self.state);
        state.parked.remove(job);
        state.warm |= state.running.remove(job).is_some_and(|it| it.urgency == Urgency::Backlog);
        match state.wanted.get(job).map(|stay| stay.urgency) {
            // Ahead of the rest of the backlog, so that parents are finished one after another.
            Some(Urgency::Backlog) => {
                state.lines[Urgency::Backlog as usize].push_front(job.clone())
            }
            Some(Urgency::Change) => state.lines[Urgency::Change as usize].push_back(job.clone()),
            None if state.wanted.is_empty() => {
                state.wanted.shrink_to(16);
                state.lines = Default::default();
            }
            None => {}
        }
        self.changed.notify_waiters();
    }

    /// Whether the job has been woken since its reconcile began.
    pub fn is_wanted(&self, job: &Job) -> bool {
        lock(&self.state).wanted.contains_key(job)
    }

    /// How many jobs wait, and how many run.
    pub fn depth(&self) -> (usize, usize) {
        let state = lock(&self.state);
        (state.wanted.len(), state.running.len())
    }

    pub fn load(&self) -> Load {
        let state = lock(&self.state);
        let running = state.running.values().map(|stay| stay.since.elapsed()).collect();
        Load { waiting: state.wanted.len(), running, added: state.added }
    }

    /// Starts no further reconcile, and waits for those that run.
    pub async fn drain(&self) {
        self.set_workers(0);
        self.none_running().await;
    }

    pub async fn none_running(&self) {
        self.wait(|state| state.running.is_empty().then_some(())).await;
    }

    async fn wait<T>(&self, ready: impl Fn(&mut State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(result) = ready(&mut lock(&self.state)) {
                return result;
            }
            changed.await;
        }
    }
}

impl State {
    fn take(&mut self) -> Option<(Job, Duration)> {
        if self.running.len() - self.parked.len() >= self.workers {
            return None;
        }
        let working = self.running.iter().filter(|(job, _)| !self.parked.contains(job));
        let backlog = working.filter(|(_, stay)| stay.urgency == Urgency::Backlog);
        let backlog: usize = backlog.map(|(_, stay)| stay.weight).sum();
        let share = self.workers.div_ceil(if self.warm { 2 } else { 4 });
        let order: &[Urgency] = match backlog < share {
            false => &[Urgency::Change],
            true if self.overtaken >= MAX_OVERTAKEN => &[Urgency::Backlog, Urgency::Change],
            true => &[Urgency::Change, Urgency::Backlog],
        };
        for &urgency in order {
            while let Some(job) = self.lines[urgency as usize].pop_front() {
                let stay = self.wanted.get(&job).copied().filter(|stay| stay.urgency == urgency);
                if let Some(stay) = stay.filter(|_| !self.running.contains_key(&job)) {
                    self.wanted.remove(&job);
                    self.running.insert(job.clone(), Stay::begin(urgency));
                    self.overtaken =
                        if urgency == Urgency::Change { self.overtaken + 1 } else { 0 };
                    return Some((job, stay.since.elapsed()));
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn job(name: &str) -> Job {
        Job { controller: "c".into(), name: Name::new("", name) }
    }

    fn started(queue: &Queue) -> Vec<String> {
        std::iter::from_fn(|| queue.next().now_or_never())
            .map(|(job, _)| job.name.to_string())
            .collect()
    }

    #[test]
    fn wakes_during_a_reconcile_bring_one_more() {
        let queue = Queue::default();
        queue.set_workers(4);
        queue.push(&job("a"), Urgency::Change);
        assert_eq!(started(&queue), ["a"]);
        (0..3).for_each(|_| queue.push(&job("a"), Urgency::Change));
        assert!(started(&queue).is_empty());
        queue.finish(&job("a"));
        assert_eq!(started(&queue), ["a"]);
        queue.finish(&job("a"));
        assert_eq!(queue.depth(), (0, 0));
    }

    #[test]
    fn the_backlog_gets_half_of_the_workers_once_it_moves() {
        let queue = Queue::default();
        queue.set_workers(4);
        ["a", "b", "c", "d"].iter().for_each(|name| queue.push(&job(name), Urgency::Backlog));
        assert_eq!(started(&queue), ["a"]);
        queue.finish(&job("a"));
        assert_eq!(started(&queue), ["b", "c"]);
    }

    #[test]
    fn a_large_parent_takes_two_places_in_the_backlog_and_a_change_all_that_are_idle() {
        let queue = Arc::new(Queue::default());
        let ticket = |name| Ticket { queue: queue.clone(), job: job(name) };
        queue.set_workers(6);
        ticket("a").wake(Urgency::Backlog);
        assert_eq!(started(&queue), ["a"]);
        ticket("a").weigh(LARGE + 1);
        ticket("b").wake(Urgency::Backlog);
        ticket("c").wake(Urgency::Change);
        assert_eq!(started(&queue), ["c"]);
        assert_eq!(["a", "c"].map(|name| ticket(name).writes_at_once()), [8, 12]);
    }

    #[test]
    fn a_change_overtakes_the_backlog_and_finds_a_free_worker() {
        let queue = Queue::default();
        queue.set_workers(4);
        ["a", "b", "c"].iter().for_each(|name| queue.push(&job(name), Urgency::Backlog));
        assert_eq!(started(&queue), ["a"]);
        queue.push(&job("c"), Urgency::Change);
        assert_eq!(started(&queue), ["c"]);
        ["a", "c"].iter().for_each(|name| queue.finish(&job(name)));
        assert_eq!(started(&queue), ["b"]);
        queue.finish(&job("b"));
        assert!(started(&queue).is_empty());
    }
}
