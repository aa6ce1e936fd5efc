//! What plugins learn and do beyond the cache: requests, and the server's version.
//!
//! ```text
//! a call's read -> route -> a poll of the parent's -> a changed reply wakes the parent
//! a plan's effect -> route -> one request -> the parent's polls begin anew
//! ```
//!
//! Invariant: no call is given an answer that was asked for before its parent's last effect ended.

mod polls;
mod route;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use anyhow::Context;
use pintle_cluster::cache::Cache;
use pintle_cluster::remote::Outbound;
use pintle_cluster::tasks::lock;
use pintle_model::contract::Reply;
use pintle_model::key::Key;
use pintle_model::marks::OwnerId;
use polls::Polls;
pub(crate) use route::Router;
use tokio_util::sync::CancellationToken;

use crate::options::Options;

/// How long an answer is good for that no watch keeps current.
pub(crate) const REVIEW_MILLISECONDS: u64 = 300_000;

pub(crate) struct Outside {
    line: Line,
    stop: CancellationToken,
    polls: Mutex<HashMap<OwnerId, Polls>>,
    /// With the time at which it was asked for.
    version: tokio::sync::Mutex<Option<(String, u64)>>,
    /// Counts the times that pauses between tries were waived.
    epoch: AtomicU32,
}

/// What it takes to make a request.
#[derive(Clone)]
struct Line {
    cache: Cache,
    options: Arc<Options>,
}

impl Line {
    async fn make(&self, outbound: &Outbound, effect: Option<&Key>) -> Reply {
        match &self.options.dialer {
            Some(dialer) => dialer(outbound, effect).await,
            None => {
                let proxy = (!self.options.is_in_cluster).then(|| self.cache.api());
                Box::pin(outbound.make(proxy)).await
            }
        }
    }
}

impl Outside {
    pub fn new(cache: Cache, options: Arc<Options>, stop: CancellationToken) -> Self {
        let (polls, version, epoch) = Default::default();
        Self { line: Line { cache, options }, stop, polls, version, epoch }
    }

    /// The latest reply. The request is repeated until a reconcile [ends](Self::end_reconcile)
    /// whose call has not asked for it.
    pub fn poll(&self, parent: OwnerId, outbound: Outbound, every: u64) -> anyhow::Result<Reply> {
        let mut polls = lock(&self.polls);
        let polls = polls.entry(parent).or_insert_with(|| Polls::new(parent));
        polls.ask(&self.line, &self.stop, outbound, every)
    }

    pub fn end_reconcile(&self, parent: OwnerId) {
        let mut all = lock(&self.polls);
        if all.get_mut(&parent).is_some_and(|polls| !polls.keep_asked()) {
            all.remove(&parent);
        }
    }

    /// Drops what a parent has been told, as it is from before an effect. Returns whether there was any.
    pub fn begin_anew(&self, parent: OwnerId) -> bool {
        lock(&self.polls).get_mut(&parent).is_some_and(Polls::clear)
    }

    pub fn forget(&self, parent: OwnerId) {
        lock(&self.polls).remove(&parent);
    }

    /// One request, for an effect or for a call that subscribes to nothing.
    pub async fn make(&self, outbound: &Outbound, effect: Option<&Key>) -> Reply {
        self.line.make(outbound, effect).await
    }

    /// Asks everything again.
    pub fn refresh(&self) {
        let parents = std::mem::take(&mut *lock(&self.polls));
        parents.into_keys().for_each(|parent| self.line.cache.wake(parent));
    }

    /// Lets each effect that has failed be tried again at once.
    pub fn waive_pauses(&self) {
        self.epoch.fetch_add(1, Relaxed);
    }

    pub fn epoch(&self) -> u32 {
        self.epoch.load(Relaxed)
    }

    /// Whether no request is due or under way.
    pub fn is_idle(&self) -> bool {
        let now = self.line.options.clock.now();
        lock(&self.polls).values().all(|polls| polls.is_idle(now))
    }

    pub async fn server_version(&self) -> anyhow::Result<String> {
        let (mut known, now) = (self.version.lock().await, self.line.options.clock.now());
        // It is asked for again well before a parent's timer is due, or that would find it good.
        let is_good = |(_, time): &&(_, u64)| now.abs_diff(*time) < REVIEW_MILLISECONDS / 2;
        if let Some((version, _)) = known.as_ref().filter(is_good) {
            return Ok(version.clone());
        }
        let reply = self.line.cache.api().get_value("/version").await;
        let reply = reply.context("asking for the server's version")?.unwrap_or_default();
        let version =
            reply["gitVersion"].as_str().context("the server does not tell its version")?;
        *known = Some((version.into(), now));
        Ok(version.into())
    }
}
