//! The host's picture of the cluster, shared by all plugins.
//!
//! There is one unfiltered watch for each kind and scope, so a miss is a true miss. Every object
//! is known by identity and labels. A body is kept only while someone wants it, and is fetched
//! when a read finds none.
//!
//! Invariant: a subscription is filed under the same lock as its read, so no change falls between.

mod entry;
mod interest;
mod read;
mod received;
mod store;
mod table;
mod watch;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::anyhow;
pub use entry::{Body, Entry, OwnerReference};
pub use interest::Fields;
use interest::Interest;
use received::Received;
use store::{Source, Store, Subscriber};
use table::Scope;
use tokio::sync::Notify;

use crate::api::Api;
use crate::json::{Index, Raw};
use crate::key::{Key, Kind, Name};
use crate::marks::Mark;
use crate::queue::{Ticket, Urgency};
use crate::selector::Selector;
use crate::tasks::{Tasks, lock};

const SYNC_DEADLINE: Duration = Duration::from_secs(120);
const UNSUBSCRIBED_AT_ONCE: usize = 200;

#[derive(Clone)]
pub(crate) struct Cache(Arc<Shared>);

struct Shared {
    api: Api,
    tasks: Tasks,
    /// Empty for all.
    namespaces: Vec<String>,
    store: Mutex<Store>,
    health_changed: Notify,
}

/// How the watch of a kind stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// The first list has not come yet.
    Pending,
    Ready,
    NotServed,
    Forbidden,
    Failing(String),
}

impl Health {
    /// Why the kind cannot be read, if so.
    pub fn problem(&self, kind: &Kind, namespace: &str) -> Option<String> {
        let place = if namespace.is_empty() {
            "the cluster".into()
        } else {
            format!("namespace {namespace}")
        };
        match self {
            Self::Ready | Self::NotServed => None,
            Self::Pending => Some(format!("{kind} has not been listed yet")),
            Self::Failing(cause) => Some(format!("{kind} cannot be listed: {cause}")),
            Self::Forbidden => Some(format!(
                "the host may not list and watch {kind} in {place}; `pintle rbac` prints the rules that it needs"
            )),
        }
    }
}

/// Is told of every change to the objects of a kind that pass its filter. Their bodies are kept.
pub(crate) struct Follower {
    /// For [`Cache::unfollow`].
    pub id: String,
    pub selector: Selector,
    /// Empty for all. Another namespace's objects may be cached too, for someone's read.
    pub namespaces: Vec<String>,
    /// Called under the cache's lock.
    pub wake: Wake,
}

type Wake = Box<dyn Fn(&Name, Urgency) + Send>;

impl Follower {
    fn follows(&self, name: &Name, entry: &Entry) -> bool {
        let namespace = name.namespace();
        let in_scope = namespace.is_empty()
            || self.namespaces.is_empty()
            || self.namespaces.iter().any(|n| n == namespace);
        // A parent that has left the filter must still be released.
        in_scope
            && (self.selector.matches(|key| entry.label(key))
                || entry.ties.as_ref().is_some_and(|ties| ties.noted))
    }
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
    pub fn new(api: Api, tasks: Tasks, namespaces: Vec<String>) -> Self {
        Self(Arc::new(Shared {
            api,
            tasks,
            namespaces,
            store: Mutex::default(),
            health_changed: Notify::new(),
        }))
    }

    pub fn api(&self) -> &Api {
        &self.0.api
    }

    /// Starts the watches that cover a namespace, or all watched ones if it is empty, and gives
    /// the worst of their healths. A `reader` is woken when that changes.
    pub fn watch(&self, kind: &Kind, namespace: &str, reader: Option<Mark>) -> Health {
        let mut store = self.store();
        let Store { tables, subscribers, .. } = &mut *store;
        let table = tables.entry(kind.clone()).or_default();
        if let Some((mark, subscriber)) =
            reader.and_then(|mark| Some((mark, subscribers.get_mut(&mark)?)))
            && table.watchers.insert(mark)
        {
            subscriber.interests.push(Interest::Kind(kind.clone()));
        }
        let mut worst = Health::Ready;
        for scope in self.scopes(kind, namespace) {
            let scope = table.scopes.entry(scope.into()).or_insert_with_key(|scope| {
                let nudge = Arc::new(Notify::new());
                let watch = watch::Watch {
                    cache: self.clone(),
                    kind: kind.clone(),
                    scope: scope.clone(),
                    nudge: nudge.clone(),
                };
                let _task = self.0.tasks.scoped(watch.run());
                Scope { health: Health::Pending, version: String::new(), nudge, _task }
            });
            if worst == Health::Ready || scope.health == Health::Pending {
                worst = scope.health.clone();
            }
        }
        worst
    }

    /// As [`Self::watch`], but waits for the first list.
    pub async fn health(&self, kind: &Kind, namespace: &str, reader: Option<Mark>) -> Health {
        let deadline = tokio::time::Instant::now() + SYNC_DEADLINE;
        loop {
            let changed = self.0.health_changed.notified();
            let health = self.watch(kind, namespace, reader);
            if health != Health::Pending
                || tokio::time::timeout_at(deadline, changed).await.is_err()
            {
                return health;
            }
        }
    }

    /// Whether the kind is served. It is an error if what the cache holds of it may not be all.
    pub async fn sync(
        &self,
        kind: &Kind,
        namespace: &str,
        reader: Option<Mark>,
    ) -> anyhow::Result<bool> {
        let health = self.health(kind, namespace, reader).await;
        health
            .problem(kind, namespace)
            .map_or(Ok(health == Health::Ready), |problem| Err(anyhow!(problem)))
    }

    /// Takes in the reply to a write, and returns its entry. The `author` is not woken as the
    /// object's owner, though it is as a reader.
    pub fn wrote(&self, kind: &Kind, reply: Raw, author: Option<Mark>) -> anyhow::Result<Entry> {
        let received = Received::new(kind, reply, true)?;
        match received.released {
            true => self.store().bury(&received.key, received.entry.uid(), Source::Write(author)),
            false => self.store().put(&received, Source::Write(author)),
        }
        Ok(received.entry)
    }

    /// Takes in the reply to a delete: the object if something holds it, else anything.
    pub fn deleted(&self, key: &Key, uid: &str, reply: &[u8], author: Option<Mark>) {
        let index = Index::new(reply);
        match Received::new(&key.kind, index.as_ref().map(Index::root).unwrap_or_default(), true) {
            Ok(held) if held.entry.terminating && !held.released => {
                self.store().put(&held, Source::Write(author))
            }
            _ => self.store().bury(key, uid, Source::Write(author)),
        }
    }

    /// Says that the owner has checked this substance, so the body may go unless it is read.
    pub fn settle(&self, key: &Key, substance: u64) {
        let mut store = self.store();
        let Some(table) = store.tables.get_mut(&key.kind) else { return };
        let Some(mut entry) =
            table.objects.get(&key.name).filter(|e| e.substance == substance).cloned()
        else {
            return;
        };
        entry.settled = true;
        if !table.wants_body(&key.name, &entry) {
            entry.body = None;
        }
        table.objects.insert(key.name.clone(), entry);
    }

    /// A parent's children, and the objects that it contributes to.
    pub fn tied(&self, mark: Mark) -> Vec<(Key, Entry)> {
        let store = self.store();
        let entry = |key: &Key| {
            Some((key.clone(), store.tables.get(&key.kind)?.objects.get(&key.name)?.clone()))
        };
        store.tied.get(&mark).into_iter().flatten().filter_map(entry).collect()
    }

    /// Drops a parent's subscriptions. With a ticket, it may file new ones, and is woken for
    /// them and for changes to what it is tied to.
    pub fn resubscribe(&self, mark: Mark, ticket: Option<Ticket>) {
        let mut store = self.store();
        let old = store.subscribers.remove(&mark).map(|old| old.interests);
        let mut old = old.unwrap_or_default().into_iter();
        // A flood of reads must not keep everyone else from the cache.
        while old.len() > UNSUBSCRIBED_AT_ONCE {
            store.unsubscribe(mark, old.by_ref().take(UNSUBSCRIBED_AT_ONCE));
            drop(store);
            std::thread::yield_now();
            store = self.store();
        }
        store.unsubscribe(mark, old);
        store
            .subscribers
            .extend(ticket.map(|ticket| (mark, Subscriber { ticket, interests: Vec::new() })));
    }

    /// Also tells the follower of the objects that are there already.
    pub fn follow(&self, kind: &Kind, follower: Follower) {
        {
            let mut store = self.store();
            let table = store.tables.entry(kind.clone()).or_default();
            let followed =
                table.objects.iter().filter(|(name, entry)| follower.follows(name, entry));
            followed.for_each(|(name, _)| (follower.wake)(name, Urgency::Backlog));
            table.followers.push(follower);
        }
        self.watch(kind, "", None);
    }

    pub fn unfollow(&self, id: &str) {
        self.store()
            .tables
            .values_mut()
            .for_each(|table| table.followers.retain(|follower| follower.id != id));
    }

    /// Stops watching the kinds that are neither `wanted` nor followed.
    pub fn release(&self, wanted: &HashSet<Kind>) {
        let mut store = self.store();
        let unused = store
            .tables
            .iter()
            .filter(|(kind, table)| !wanted.contains(kind) && table.followers.is_empty());
        for kind in unused.map(|(kind, _)| kind.clone()).collect::<Vec<_>>() {
            store.drop_table(&kind);
        }
    }

    pub fn has_status(&self, kind: &Kind) -> bool {
        self.store().tables.get(kind).is_some_and(|table| table.has_status)
    }

    /// Whether every watch has had an answer to its first list.
    pub fn is_synced(&self) -> bool {
        self.store()
            .tables
            .values()
            .flat_map(|table| table.scopes.values())
            .all(|scope| scope.health != Health::Pending)
    }

    pub fn looks(&self) -> u64 {
        self.store().looks
    }

    pub fn watches(&self) -> Vec<(Kind, Arc<str>, Health)> {
        let store = self.store();
        let watches = store.tables.iter().flat_map(|(kind, table)| {
            table.scopes.iter().map(|(name, it)| (kind.clone(), name.clone(), it.health.clone()))
        });
        watches.collect()
    }

    pub fn usage(&self) -> Vec<Usage> {
        // A host may be meant to do without these: one that has only Roles, for a start.
        let is_optional = |kind: &Kind| {
            is_crd(kind)
                || kind.group() == "pintle.dev"
                || (kind.cluster_scoped && !self.0.namespaces.is_empty())
        };
        let is_failing = |kind: &Kind, health: &Health| match health {
            Health::Forbidden => !is_optional(kind),
            health => matches!(health, Health::Failing(_)),
        };
        let usage = |(kind, table): (&Kind, &table::Table)| Usage {
            kind: kind.clone(),
            objects: table.objects.len(),
            failing: table.scopes.values().any(|scope| is_failing(kind, &scope.health)),
            body_bytes: table
                .objects
                .values()
                .filter_map(|entry| entry.body.as_ref())
                .map(Body::size)
                .sum(),
        };
        self.store().tables.iter().map(usage).collect()
    }

    /// Starts to follow CRDs, so that a change to one has its kind looked for at once.
    fn notices_new_kinds(&self) -> bool {
        let crds = crate::crds::kind();
        let (sender, mut changed) = tokio::sync::mpsc::unbounded_channel::<Name>();
        {
            let mut store = self.store();
            let table = store.tables.entry(crds.clone()).or_default();
            if let Some(scope) = table.scopes.get("").filter(|_| !table.followers.is_empty()) {
                return scope.health == Health::Ready;
            }
            if !table.followers.is_empty() {
                return false;
            }
            let wake = Box::new(move |name: &Name, _| _ = sender.send(name.clone()));
            table.followers.push(Follower {
                id: String::new(),
                selector: Selector::default(),
                namespaces: Vec::new(),
                wake,
            });
        }
        let cache = self.clone();
        self.0.tasks.spawn(async move {
            while let Some(name) = changed.recv().await {
                let store = cache.store();
                let named = store.tables.iter().filter(|(kind, _)| {
                    name.name().split_once('.') == Some((&kind.plural, kind.group()))
                });
                named
                    .flat_map(|(_, table)| table.scopes.values())
                    .for_each(|scope| scope.nudge.notify_one());
            }
        });
        self.watch(&crds, "", None);
        false
    }

    /// The watches that cover a namespace, or all watched ones if it is empty.
    fn scopes<'a>(&'a self, kind: &Kind, namespace: &'a str) -> Vec<&'a str> {
        match namespace {
            _ if kind.cluster_scoped || self.0.namespaces.is_empty() => vec![""],
            "" => self.0.namespaces.iter().map(String::as_str).collect(),
            _ => vec![namespace],
        }
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        lock(&self.0.store)
    }
}

/// These can be many and large, and few of them concern the host.
fn is_watched_by_metadata(kind: &Kind) -> bool {
    kind.is("", "Secret") || kind.is("", "ConfigMap") || is_crd(kind)
}

fn is_crd(kind: &Kind) -> bool {
    kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
}
