//! The host's picture of the cluster, shared by all plugins.
//!
//! There is one unfiltered watch for each kind and scope, so a miss is a true miss. Only lists of
//! Pods have [narrowed](narrow) ones. Every object is known by identity and labels. A body is kept
//! only while someone wants it, and is fetched when a read finds none. A watch ends soon after
//! its last reader, follower or [`Hold`] has gone.
//!
//! Invariant: a subscription is filed before its read, so no change falls between.

mod fields;
mod health;
mod narrow;
mod opt_in;
mod read;
mod readers;
mod reflector;
mod shared;
mod store;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
pub use fields::Fields;
pub use health::Health;
pub use opt_in::OptIn;
use pintle_model::entry::{Body, Entry};
use pintle_model::json::{Index, Raw};
use pintle_model::key::{Key, Kind};
use pintle_model::marks::OwnerId;
use pintle_model::received::Received;
pub use readers::{Follower, Urgency, Wake};
use readers::{Interest, Subscriber};
use shared::Shared;
use store::{Source, Store};
use table::{Scope, Table};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::api::Api;
use crate::discovery::Discovered;
use crate::tasks;

const SYNC_DEADLINE: Duration = Duration::from_secs(120);
const UNSUBSCRIBED_AT_ONCE: usize = 200;
/// How often the watches and bodies that nobody needs are dropped.
const TIDY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Cache(Arc<Shared>);

/// Keeps some kinds watched, in the namespaces that the host serves, until it is dropped.
#[derive(Default)]
pub struct Hold {
    _tables: Vec<Arc<()>>,
}

/// The size of the cache for one kind.
#[derive(Clone, Debug)]
pub struct Usage {
    pub kind: Kind,
    pub objects: usize,
    pub body_bytes: usize,
    /// One of its watches is forbidden or failing.
    pub failing: bool,
}

impl Cache {
    /// `namespaces` are those that the host serves; empty for all.
    pub fn start(api: Api, stop: &CancellationToken, namespaces: Vec<String>) -> Self {
        let cache = Self(Arc::new(Shared::new(api, stop.clone(), namespaces)));
        let tidied = cache.clone();
        tasks::spawn(stop, async move {
            loop {
                sleep(TIDY).await;
                tidied.0.store().tidy(Instant::now(), |kind, scope| tidied.serves(kind, scope));
            }
        });
        cache
    }

    pub fn api(&self) -> &Api {
        &self.0.api
    }

    /// Starts the watches that cover a namespace, or all served ones if it is empty, and gives
    /// the worst of their healths. A `reader` keeps them running, and is woken when that changes.
    pub fn watch(&self, kind: &Kind, namespace: &str, reader: Option<OwnerId>) -> Health {
        self.look(kind, namespace, reader, |scope| &scope.health)
    }

    /// As [`Self::watch`], but waits for the first list.
    pub async fn health(&self, kind: &Kind, namespace: &str, reader: Option<OwnerId>) -> Health {
        self.wait(kind, namespace, reader, |scope| &scope.health).await
    }

    /// As [`Self::health`], but also waits for a watch that has ended, until it is back or failing.
    pub async fn current_health(
        &self,
        kind: &Kind,
        namespace: &str,
        reader: Option<OwnerId>,
    ) -> Health {
        self.wait(kind, namespace, reader, Scope::current_health).await
    }

    /// As [`Self::current_health`]. It is an error if what the cache holds of the kind may not be all.
    pub async fn sync(
        &self,
        kind: &Kind,
        namespace: &str,
        reader: Option<OwnerId>,
    ) -> anyhow::Result<()> {
        let health = self.current_health(kind, namespace, reader).await;
        health.problem(kind, namespace).map_or(Ok(()), |problem| Err(anyhow!(problem)))
    }

    /// Starts to watch these kinds.
    pub fn hold<'a>(&self, kinds: impl IntoIterator<Item = &'a Kind>) -> Hold {
        let hold = |kind: &Kind| {
            let token = self.0.store().tables.entry(kind.clone()).or_default().holds.clone();
            self.watch(kind, "", None);
            token
        };
        Hold { _tables: kinds.into_iter().map(hold).collect() }
    }

    /// Keeps a kind's watches in the served namespaces for a reader that cannot subscribe.
    pub fn linger(&self, kind: &Kind, time: Duration) {
        let mut store = self.0.store();
        let tables = store.tables.iter_mut().filter(|(it, _)| it.whole() == *kind);
        let scopes = tables.flat_map(|(_, table)| table.scopes.values_mut());
        scopes.filter(|scope| self.serves(kind, &scope.name)).for_each(|scope| scope.linger(time));
    }

    /// Whether a [`Hold`] of the kind covers this namespace.
    pub fn serves(&self, kind: &Kind, namespace: &str) -> bool {
        let served = &self.0.namespaces;
        kind.cluster_scoped
            || served.is_empty()
            || namespace.is_empty()
            || served.iter().any(|served| served == namespace)
    }

    /// Whether a watch of the kind in just this namespace is ready. It starts none.
    pub fn is_watching(&self, kind: &Kind, namespace: &str) -> bool {
        let store = self.0.store();
        let scope = store.tables.get(kind).and_then(|table| table.scopes.get(namespace));
        scope.is_some_and(|scope| scope.health == Health::Ready)
    }

    /// Whether the cache holds a whole list of the kind in a namespace, however old.
    pub fn has_listed(&self, kind: &Kind, namespace: &str) -> bool {
        let store = self.0.store();
        let is_listed =
            |scope: &str| Some(!store.tables.get(kind)?.scopes.get(scope)?.version.is_empty());
        self.scopes(kind, namespace).into_iter().all(|scope| is_listed(scope) == Some(true))
    }

    /// What the server last said of a kind that is watched.
    pub fn discovered(&self, kind: &Kind) -> Option<Discovered> {
        self.0.store().tables.get(kind)?.discovered.clone()
    }

    /// Takes in the reply to a write, and returns its entry. The `author` is not woken as the
    /// object's owner, though it is as a reader.
    pub fn wrote(&self, kind: &Kind, reply: Raw, author: Option<OwnerId>) -> anyhow::Result<Entry> {
        let (received, source) = (Received::new(kind, reply, true)?, Source::Write(author));
        match received.released {
            true => self.0.store().bury_everywhere(&received.key, received.entry.uid(), source),
            false => self.0.store().put_reply(&received, source),
        }
        Ok(received.entry)
    }

    /// Takes in the reply to a delete: the object if something holds it, else anything.
    pub fn deleted(&self, key: &Key, uid: &str, reply: &[u8], author: Option<OwnerId>) {
        let index = Index::new(reply);
        match Received::new(&key.kind, index.as_ref().map(Index::root).unwrap_or_default(), true) {
            Ok(held) if held.entry.terminating && !held.released => {
                self.0.store().put_reply(&held, Source::Write(author))
            }
            _ => self.0.store().bury_everywhere(key, uid, Source::Write(author)),
        }
    }

    /// Says that the owner has checked this content, so the body may go unless it is read.
    pub fn settle(&self, key: &Key, content_hash: u64) {
        if let Some(table) = self.0.store().tables.get_mut(&key.kind) {
            table.settle(&key.name, content_hash);
        }
    }

    /// Drops a parent's subscriptions. With a way to wake it, it may file new ones, and is woken
    /// for them and for changes to what it is tied to.
    pub fn resubscribe(&self, id: OwnerId, wake: Option<Wake>) {
        let mut store = self.0.store();
        let old = store.subscribers.remove(&id).map(|old| old.interests);
        let mut old = old.unwrap_or_default().into_iter();
        // A flood of reads must not keep everyone else from the cache.
        while old.len() > UNSUBSCRIBED_AT_ONCE {
            store.unsubscribe(id, old.by_ref().take(UNSUBSCRIBED_AT_ONCE));
            drop(store);
            std::thread::yield_now();
            store = self.0.store();
        }
        store.unsubscribe(id, old);
        store.subscribers.extend(wake.map(|wake| (id, Subscriber { wake, interests: Vec::new() })));
    }

    /// Wakes a parent for a change that no watch shows.
    pub fn wake(&self, id: OwnerId) {
        self.0.store().subscribers.get(&id).inspect(|it| (it.wake)(Urgency::Change));
    }

    /// Also tells the follower of the objects that are there already.
    pub fn follow(&self, kind: &Kind, mut follower: Follower) {
        let mut store = self.0.store();
        store.prepare(&mut follower);
        store.tables.entry(kind.clone()).or_default().follow(follower);
        drop(store);
        self.watch(kind, "", None);
    }

    pub fn unfollow(&self, id: &str) {
        self.0.store().tables.values_mut().for_each(|table| table.unfollow(id));
    }

    /// Each watch: its kind, its namespace or the empty one for all, and how it stands.
    pub fn watches(&self) -> Vec<(Kind, Arc<str>, Health)> {
        let store = self.0.store();
        let watches = store.tables.iter().flat_map(|(kind, table)| {
            table.scopes.values().map(|it| (kind.clone(), it.name.clone(), it.health.clone()))
        });
        watches.collect()
    }

    /// Whether every watch has had an answer to its first list.
    pub fn is_synced(&self) -> bool {
        let store = self.0.store();
        let mut scopes = store.tables.values().flat_map(|table| table.scopes.values());
        scopes.all(|scope| scope.health != Health::Pending)
    }

    /// Why a kind is not being kept current, if it is watched and is not.
    pub fn failure(&self, kind: &Kind) -> Option<String> {
        let store = self.0.store();
        let mut tables = store.tables.get_key_value(kind).into_iter().chain(store.narrowed(kind));
        tables.find_map(|(kind, table)| self.failure_in(kind, table))
    }

    pub fn usage(&self) -> Vec<Usage> {
        let mut all = HashMap::new();
        for (kind, table) in &self.0.store().tables {
            let none = Usage { kind: kind.whole(), objects: 0, body_bytes: 0, failing: false };
            let usage = all.entry(kind.whole()).or_insert(none);
            let bodies = table.objects.values().flat_map(|entry| &entry.body);
            usage.objects += table.objects.len();
            usage.body_bytes += bodies.map(Body::size).sum::<usize>();
            usage.failing |= self.failure_in(kind, table).is_some();
        }
        all.into_values().collect()
    }

    fn look(
        &self,
        kind: &Kind,
        namespace: &str,
        reader: Option<OwnerId>,
        health_of: fn(&Scope) -> &Health,
    ) -> Health {
        let Store { tables, subscribers, .. } = &mut *self.0.store();
        let table = tables.entry(kind.clone()).or_default();
        let mut reader = reader.and_then(|id| Some((id, subscribers.get_mut(&id)?)));
        self.scopes(kind, namespace).into_iter().fold(Health::Ready, |worst, scope| {
            let scope = reflector::ensure(&self.0, table, kind, scope);
            scope.linger(table::LINGER);
            if let Some((id, subscriber)) = &mut reader
                && scope.readers.insert(*id)
            {
                subscriber.interests.push(Interest::Scope(kind.clone(), scope.name.clone()));
            }
            worst.worse(health_of(scope))
        })
    }

    async fn wait(
        &self,
        kind: &Kind,
        namespace: &str,
        reader: Option<OwnerId>,
        health_of: fn(&Scope) -> &Health,
    ) -> Health {
        let deadline = Instant::now() + SYNC_DEADLINE;
        loop {
            let changed = self.0.health_changed.notified();
            let health = self.look(kind, namespace, reader, health_of);
            if health != Health::Pending || Instant::now() >= deadline {
                return health;
            }
            // Each look keeps the watch from being dropped under a wait with no reader.
            timeout_at(deadline.min(Instant::now() + TIDY), changed).await.ok();
        }
    }

    fn failure_in(&self, kind: &Kind, table: &Table) -> Option<String> {
        // A host may be meant to do without these: one that has only Roles, for a start.
        let is_optional = kind.is_crd()
            || kind.group() == "pintle.dev"
            || (kind.cluster_scoped && !self.0.namespaces.is_empty());
        table.scopes.values().find_map(|scope| match scope.health {
            Health::Pending => None,
            Health::Forbidden if is_optional => None,
            _ => scope.health.problem(kind, &scope.name),
        })
    }

    /// The watches that cover a namespace, or all served ones if it is empty.
    fn scopes<'a>(&'a self, kind: &Kind, namespace: &'a str) -> Vec<&'a str> {
        match namespace {
            _ if kind.cluster_scoped || self.0.namespaces.is_empty() => vec![""],
            "" => self.0.namespaces.iter().map(String::as_str).collect(),
            _ => vec![namespace],
        }
    }
}
