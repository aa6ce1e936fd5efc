//! The requests that are repeated for one parent.
//!
//! Invariant: whatever its plugin asks, a parent has a bounded number of them, at a bounded rate.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::ensure;
use pintle_cluster::remote::Outbound;
use pintle_cluster::tasks::{self, Scoped, lock};
use pintle_model::contract::Reply;
use pintle_model::marks::OwnerId;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::Line;

const MAX_POLLS: usize = 64;
const AT_ONCE: usize = 8;
const SHORTEST_PERIOD_MILLISECONDS: u64 = 1000;
/// So many new requests may begin at once, and then one at each interval.
const BURST: u32 = 64;
const INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Polls {
    parent: OwnerId,
    polls: Vec<Poll>,
    turns: Arc<Semaphore>,
    /// When the allowance of new requests will be full again.
    rested: Instant,
}

struct Poll {
    outbound: Arc<Outbound>,
    every: u64,
    /// By the call of the reconcile that is running.
    is_asked: bool,
    latest: Arc<Mutex<Latest>>,
    _task: Scoped,
}

struct Latest {
    reply: Reply,
    /// When the next request is to begin, on the engine's clock.
    due: u64,
}

impl Polls {
    pub fn new(parent: OwnerId) -> Self {
        Self {
            parent,
            polls: Vec::new(),
            turns: Semaphore::new(AT_ONCE).into(),
            rested: Instant::now(),
        }
    }

    pub fn ask(
        &mut self,
        line: &Line,
        stop: &CancellationToken,
        outbound: Outbound,
        every: u64,
    ) -> anyhow::Result<Reply> {
        let every = every.max(SHORTEST_PERIOD_MILLISECONDS);
        let known = self.polls.iter_mut().find(|it| it.every == every && *it.outbound == outbound);
        if let Some(poll) = known {
            poll.is_asked = true;
            return Ok(lock(&poll.latest).reply.clone());
        }
        let asked = self.polls.iter().filter(|it| it.is_asked).count();
        ensure!(asked < MAX_POLLS, "the plugin asks for more than {MAX_POLLS} replies in one call");
        self.rested = self.rested.max(Instant::now()) + INTERVAL;
        let start = self.rested.checked_sub(INTERVAL * BURST).unwrap_or_else(Instant::now);
        let (outbound, latest) = (Arc::new(outbound), Latest { reply: Reply::Pending, due: 0 });
        let latest = Arc::new(Mutex::new(latest));
        let (line, parent, turns) = (line.clone(), self.parent, self.turns.clone());
        let (request, shared) = (outbound.clone(), latest.clone());
        let task = tasks::scoped(stop, async move {
            sleep_until(start).await;
            loop {
                let turn = turns.acquire().await;
                let reply = line.make(&request, None).await;
                drop(turn);
                let due = line.options.clock.now().saturating_add(every);
                let old = std::mem::replace(&mut lock(&shared).reply, reply.clone());
                if old != reply {
                    line.cache.wake(parent);
                }
                // Only now, so that the host never looks idle between a reply and its reconcile.
                lock(&shared).due = due;
                drop((old, reply));
                line.options.clock.sleep_until(due).await;
            }
        });
        self.polls.push(Poll { outbound, every, is_asked: true, latest, _task: task });
        Ok(Reply::Pending)
    }

    /// Returns whether there is anything left to keep, a spent allowance included.
    pub fn keep_asked(&mut self) -> bool {
        self.polls.retain_mut(|poll| std::mem::take(&mut poll.is_asked));
        !self.polls.is_empty() || self.rested > Instant::now()
    }

    /// Returns whether there were any.
    pub fn clear(&mut self) -> bool {
        !std::mem::take(&mut self.polls).is_empty()
    }

    pub fn is_idle(&self, now: u64) -> bool {
        self.polls.iter().all(|poll| lock(&poll.latest).due > now)
    }
}
