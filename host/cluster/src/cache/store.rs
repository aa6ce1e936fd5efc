//! Takes in what the server says, from watches and from replies, and wakes whom it concerns.
//!
//! Invariant: an entry never goes back in time, and what the host has deleted does not return,
//! however late the watch is. So a call sees the host's earlier writes.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::mem::discriminant;

use litemap::LiteMap;
use pintle_model::entry::{Entry, is_later};
use pintle_model::key::{Key, Kind, Name};
use pintle_model::marks::OwnerId;
use pintle_model::received::Received;
use tokio::time::Instant;

use super::health::Health;
use super::readers::{Interest, Subscriber, Urgency};
use super::table::{LINGER, Scope, Table};

/// A sorted vector, as a tree takes several times the room for a few.
type Keys = LiteMap<Key, ()>;

#[derive(Default)]
pub(super) struct Store {
    pub tables: HashMap<Kind, Table>,
    pub subscribers: HashMap<OwnerId, Subscriber>,
    /// Each parent's children, and the objects that it contributes to.
    pub tied: HashMap<OwnerId, Keys>,
    /// What a custom resource controls and no plugin has written, by [`Entry::inheritor`].
    pub unadopted: HashMap<u64, Keys>,
    /// Counts what has been heard, to tell what came after a list began.
    pub counter: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Watch,
    /// A list that began at this count. It overrules whatever was heard before, even a later
    /// version, since etcd may have been restored from a backup.
    List(u64, Urgency),
    Read,
    /// A reply to this parent's own write, which it need not check again.
    Write(Option<OwnerId>),
}

impl Store {
    pub fn peek(&self, key: &Key) -> Option<&Entry> {
        self.tables.get(&key.kind)?.objects.get(&key.name)
    }

    /// As [`Self::peek`], or in the narrowed watches if no whole one covers it.
    pub fn find(&self, key: &Key) -> Option<Entry> {
        match self.tables.get(&key.kind).filter(|table| table.scope_of(&key.name).is_some()) {
            Some(table) => table.objects.get(&key.name).cloned(),
            None => self.find_narrowed(key).map(|(_, entry)| entry.clone()),
        }
    }

    pub fn put(&mut self, received: &Received, source: Source) {
        let (key, mut entry) = (&received.key, received.entry.clone());
        let Some(table) = self.tables.get_mut(&key.kind) else { return };
        let Some(scope) = table.scope_of(&key.name) else { return };
        let behind_watch = !is_later(entry.version(), &scope.version);
        let outranks = |known: &Entry| match source {
            Source::List(began, _) if known.heard <= began => false,
            _ => !is_later(entry.version(), known.version()),
        };
        if let Some(dead) = table.tombstones.get(&key.name) {
            let overruled = matches!(source, Source::List(began, _) if dead.heard <= began);
            if !overruled && (dead.uid() == entry.uid() || outranks(dead)) {
                return;
            }
        }
        // A restored etcd gives out versions a second time.
        let is_same = |old: &Entry| {
            (old.version(), old.uid()) == (entry.version(), entry.uid())
                && (old.content_hash == entry.content_hash || outranks(old))
        };
        match table.objects.get(&key.name) {
            Some(old) if is_same(old) => {
                let wanted = old.body.is_none() && table.wants_body(&key.name, old);
                if let Some(old) = table.objects.get_mut(&key.name).filter(|_| wanted) {
                    old.body = received.body_among(&mut table.packer);
                }
                return;
            }
            Some(old) if outranks(old) => return,
            Some(old) if old.uid() == entry.uid() => {
                entry.settled = old.settled && old.content_hash == entry.content_hash;
                entry.orphaning |= old.orphaning;
            }
            // The watch has gone past this version and we have no entry, so it was deleted since.
            None if behind_watch && matches!(source, Source::Read | Source::Write(_)) => return,
            _ => {}
        }
        self.counter += 1;
        entry.heard = self.counter;
        // The author takes its proof from the reply itself.
        entry.settled |=
            matches!(source, Source::Write(author @ Some(_)) if author == entry.owner());
        if table.wants_body(&key.name, &entry) {
            entry.body = received.body_among(&mut table.packer);
        }
        // A parent's children mostly have the same ties, and so share them.
        let siblings = entry.owner().and_then(|owner| self.tied.get(&owner));
        if let Some(sibling) = siblings.and_then(|it| self.peek(it.first()?.0))
            && sibling.ties == entry.ties
        {
            entry.ties.clone_from(&sibling.ties);
        }
        self.replace(key, Some(entry), source);
    }

    /// The watch says that an object is gone.
    pub fn delete(&mut self, received: &Received) {
        let Received { key, entry, .. } = received;
        let Some(table) = self.tables.get_mut(&key.kind) else { return };
        let covered = |known: &Entry| match known.uid() == entry.uid() {
            // It may only have left the selector, and be back already.
            true => !key.kind.is_narrowed() || !is_later(known.version(), entry.version()),
            false => is_later(entry.version(), known.version()),
        };
        if table.tombstones.get(&key.name).is_some_and(covered) {
            table.tombstones.remove(&key.name);
        }
        if table.objects.get(&key.name).is_some_and(covered) {
            self.replace(key, None, Source::Watch);
        }
    }

    /// A reply says that the object of this UID is gone, ahead of the watch.
    pub fn bury(&mut self, key: &Key, uid: &str, source: Source) {
        let Some(table) = self.tables.get_mut(&key.kind) else { return };
        let Some(entry) = table.objects.get(&key.name).filter(|entry| entry.uid() == uid) else {
            return;
        };
        self.counter += 1;
        let mut tombstone = entry.clone();
        (tombstone.body, tombstone.heard) = (None, self.counter);
        table.tombstones.insert(key.name.clone(), tombstone);
        self.replace(key, None, source);
    }

    /// Ends a list that began at count `began`: what it did not hold is gone, unless it is newer.
    pub fn sweep(
        &mut self,
        kind: &Kind,
        scope: &str,
        listed: &HashSet<Name>,
        began: u64,
        version: &str,
    ) {
        let Some(table) = self.tables.get_mut(kind) else { return };
        let older = |name: &Name, entry: &Entry| name.is_in(scope) && entry.heard <= began;
        table.tombstones.retain(|name, dead| !older(name, dead));
        let unlisted =
            table.objects.iter().filter(|(name, _)| name.is_in(scope) && !listed.contains(name));
        let gone = unlisted
            .filter(|(name, entry)| older(name, entry) || !is_later(entry.version(), version));
        for name in gone.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.replace(&Key { kind: kind.clone(), name }, None, Source::Watch);
        }
        self.advance(kind, scope, version);
    }

    pub fn advance(&mut self, kind: &Kind, scope: &str, version: &str) {
        if let Some(scope) = self.scope(kind, scope) {
            version.clone_into(&mut scope.version);
        }
    }

    pub fn scope(&mut self, kind: &Kind, scope: &str) -> Option<&mut Scope> {
        self.tables.get_mut(kind)?.scopes.get_mut(scope)
    }

    /// Returns the health before.
    pub fn set_health(&mut self, kind: &Kind, scope: &str, health: Health) -> Option<Health> {
        let scope = self.tables.get_mut(kind)?.scopes.get_mut(scope)?;
        let old = std::mem::replace(&mut scope.health, health);
        // Whoever met a pending scope is still waiting for it.
        if old != Health::Pending && discriminant(&old) != discriminant(&scope.health) {
            let readers = scope.readers.iter().filter_map(|id| self.subscribers.get(id));
            readers.for_each(|reader| (reader.wake)(Urgency::Change));
        }
        Some(old)
    }

    pub fn unsubscribe(&mut self, id: OwnerId, interests: impl Iterator<Item = Interest>) {
        for interest in interests {
            let (Interest::Scope(kind, _) | Interest::Object(kind, _) | Interest::List(kind, _)) =
                &interest;
            let Some(table) = self.tables.get_mut(kind) else { continue };
            match interest {
                Interest::Scope(_, name) => {
                    if let Some(scope) = table.scopes.get_mut(&name) {
                        scope.readers.remove(&id);
                        scope.linger(LINGER);
                    }
                }
                Interest::Object(_, name) => {
                    table.lost_reader |= table.getters.remove(&(name, id)).is_some()
                }
                Interest::List(_, shelf) => {
                    table.lost_reader |= table.listers.remove(&(shelf, id)).is_some()
                }
            }
        }
    }

    /// Ends the watches and drops the bodies that nobody needs any more. A table's holds and
    /// followers keep the watches in the namespaces that the host `serves`.
    pub fn tidy(&mut self, now: Instant, serves: impl Fn(&Kind, &str) -> bool) {
        let mut forgotten = Vec::new();
        for (kind, table) in &mut self.tables {
            let held = table.is_held();
            let is_needed = |scope: &Scope| {
                !scope.readers.is_empty()
                    || now < scope.lingers_until
                    || (held && serves(kind, &scope.name))
            };
            let ended: Vec<_> = table.scopes.extract_if(.., |_, it| !is_needed(it)).collect();
            for (scope, _) in ended {
                table.tombstones.retain(|name, _| !name.is_in(&scope));
                let names = table.objects.keys().filter(|name| name.is_in(&scope));
                for name in names.cloned().collect::<Vec<_>>() {
                    let tied = table.set(&name, None).filter(|entry| entry.ties.is_some());
                    forgotten.extend(tied.map(|entry| (Key { kind: kind.clone(), name }, entry)));
                }
            }
            table.drop_unwanted_bodies();
        }
        forgotten.iter().for_each(|(key, entry)| self.retie(key, Some(entry), None));
        self.tables.retain(|_, table| {
            let is_read = !table.getters.is_empty() || !table.listers.is_empty();
            !table.scopes.is_empty() || table.is_held() || is_read
        });
    }

    fn replace(&mut self, key: &Key, new: Option<Entry>, source: Source) {
        let Some(table) = self.tables.get_mut(&key.kind) else { return };
        let old = table.set(&key.name, new.clone());
        let (old, new) = (old.as_ref(), new.as_ref());
        let urgency = if let Source::List(_, urgency) = source { urgency } else { Urgency::Change };
        for follower in &table.followers {
            if old.into_iter().chain(new).any(|entry| follower.follows(&key.name, entry)) {
                (follower.wake)(&key.name, urgency);
            }
        }
        let mut concerned = table.readers(key, old, new);
        if old.map(|old| old.content_hash) != new.map(|new| new.content_hash) {
            let author = if let Source::Write(author) = source { author } else { None };
            concerned.extend(
                old.into_iter()
                    .chain(new)
                    .flat_map(Entry::owner_ids)
                    .filter(|owner_id| Some(*owner_id) != author),
            );
        }
        let subscribers = concerned.iter().filter_map(|owner_id| self.subscribers.get(owner_id));
        subscribers.for_each(|subscriber| (subscriber.wake)(urgency));
        self.retie(key, old, new);
        if key.kind.is("", "Namespace") {
            self.see_namespace(key, new, urgency);
        }
    }

    fn retie(&mut self, key: &Key, old: Option<&Entry>, new: Option<&Entry>) {
        // Whoever has children or contributions holds the whole kind.
        if key.kind.is_narrowed() {
            return;
        }
        let [before, after] = [old, new].map(|entry| entry.and_then(Entry::inheritor));
        if before != after {
            before.inspect(|tag| unindex(&mut self.unadopted, tag, key));
            after
                .inspect(|tag| _ = self.unadopted.entry(*tag).or_default().insert(key.clone(), ()));
        }
        for owner_id in new.into_iter().flat_map(Entry::owner_ids) {
            self.tied.entry(owner_id).or_default().insert(key.clone(), ());
        }
        let lost = |owner_id: &OwnerId| {
            !new.is_some_and(|new| new.owner_ids().any(|kept| kept == *owner_id))
        };
        for owner_id in old.into_iter().flat_map(Entry::owner_ids).filter(lost) {
            unindex(&mut self.tied, &owner_id, key);
        }
    }
}

fn unindex<T: Eq + Hash>(index: &mut HashMap<T, Keys>, under: &T, key: &Key) {
    if index.get_mut(under).is_some_and(|keys| keys.remove(key).is_some() && keys.is_empty()) {
        index.remove(under);
    }
}
