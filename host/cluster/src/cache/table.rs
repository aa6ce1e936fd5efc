//! The objects of one kind, with who has read them.
//!
//! Invariant: the work for one change depends on the readers of that object, and not on how many
//! objects or parents there are.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use pintle_model::entry::{Entry, Packer};
use pintle_model::key::{Key, Name};
use pintle_model::marks::OwnerId;
use pintle_model::selector::Selector;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::fields::{Fields, View};
use super::health::Health;
use super::readers::{Follower, Listing, Shelf, Urgency};
use crate::discovery::Discovered;
use crate::tasks::Scoped;

/// How long a watch outlasts its last use. That bridges the gap between two reconciles of a parent.
pub(super) const LINGER: Duration = Duration::from_secs(15);
/// Selectors of further shapes are answered by scanning.
const MAX_SHAPES: usize = 32;
/// The bucket that holds every object.
const EVERYTHING: u64 = 0;

#[derive(Default)]
pub(super) struct Table {
    pub objects: BTreeMap<Name, Entry>,
    /// The last entry of each object that we know is gone, until the watch says so too.
    pub tombstones: HashMap<Name, Entry>,
    /// By namespace; the empty one is all.
    pub scopes: BTreeMap<Arc<str>, Scope>,
    pub discovered: Option<Discovered>,
    pub packer: Packer,
    pub followers: Vec<Follower>,
    /// Each [`Hold`](super::Hold) has a clone.
    pub holds: Arc<()>,
    /// A reader or follower has left since the bodies were last looked over.
    pub lost_reader: bool,
    pub getters: BTreeMap<(Name, OwnerId), Vec<Fields>>,
    pub listers: BTreeMap<(Shelf, OwnerId), Vec<Listing>>,
    /// The sets of label keys that selectors have compared for equality.
    shapes: Vec<Vec<String>>,
    /// The objects by the hash of their values for a shape.
    buckets: BTreeSet<(u64, Name)>,
}

/// One watch.
pub(super) struct Scope {
    /// A namespace, or empty for all.
    pub name: Arc<str>,
    pub health: Health,
    /// The watch has ended, and is yet to be resumed or listed again.
    pub reconnecting: bool,
    /// The watch has delivered everything up to this version.
    pub version: String,
    /// Asks a watch whose kind is not served to look again.
    pub nudge: Arc<Notify>,
    /// The parents that need it, and are woken when its health changes.
    pub readers: BTreeSet<OwnerId>,
    pub lingers_until: Instant,
    _reflector: Option<Scoped>,
}

impl Scope {
    pub fn new(name: Arc<str>, nudge: Arc<Notify>, reflector: Option<Scoped>) -> Self {
        Self {
            name,
            health: Health::Pending,
            reconnecting: false,
            version: String::new(),
            nudge,
            readers: BTreeSet::new(),
            lingers_until: Instant::now() + LINGER,
            _reflector: reflector,
        }
    }

    /// Its health for a reader that acts on what it finds. While a watch reconnects, the other
    /// kinds move on, or are listed again from a restored etcd, and so do not fit with this one.
    pub fn current_health(&self) -> &Health {
        if self.reconnecting && self.health == Health::Ready {
            &Health::Pending
        } else {
            &self.health
        }
    }

    pub fn linger(&mut self, time: Duration) {
        self.lingers_until = self.lingers_until.max(Instant::now() + time);
    }
}

impl Table {
    pub fn is_held(&self) -> bool {
        Arc::strong_count(&self.holds) > 1 || !self.followers.is_empty()
    }

    /// A status that was written to the wrong place is lost, so a change wakes the followers.
    pub fn set_discovered(&mut self, found: Discovered) {
        if self.discovered.replace(found.clone()).is_some_and(|old| old != found) {
            self.followers.iter().for_each(|follower| self.tell_all(follower));
        }
    }

    pub fn follow(&mut self, follower: Follower) {
        self.tell_all(&follower);
        self.followers.push(follower);
    }

    fn tell_all(&self, follower: &Follower) {
        let followed = self.objects.iter().filter(|(name, entry)| follower.follows(name, entry));
        followed.for_each(|(name, _)| (follower.wake)(name, Urgency::Backlog));
    }

    pub fn unfollow(&mut self, id: &str) {
        self.lost_reader |= self.followers.extract_if(.., |it| it.id == id).count() > 0;
    }

    pub fn settle(&mut self, name: &Name, content_hash: u64) {
        let checked = self.objects.get_mut(name).filter(|it| it.content_hash == content_hash);
        checked.into_iter().for_each(|entry| entry.settled = true);
        self.drop_unwanted_body(name);
    }

    /// Drops the bodies whose last reader has left.
    pub fn drop_unwanted_bodies(&mut self) {
        if std::mem::take(&mut self.lost_reader) {
            let kept = self.objects.iter().filter(|(_, entry)| entry.body.is_some());
            let unwanted = kept.filter(|(name, entry)| !self.wants_body(name, entry));
            let names: Vec<_> = unwanted.map(|(name, _)| name.clone()).collect();
            names.iter().for_each(|name| self.drop_unwanted_body(name));
        }
    }

    fn drop_unwanted_body(&mut self, name: &Name) {
        if self.objects.get(name).is_some_and(|entry| !self.wants_body(name, entry)) {
            self.objects.get_mut(name).into_iter().for_each(|entry| entry.body = None);
        }
    }

    pub fn scope_of(&self, name: &Name) -> Option<&Scope> {
        self.scopes.get("").or_else(|| self.scopes.get(name.namespace()))
    }

    /// Stores or removes an entry, and returns the one before it.
    pub fn set(&mut self, name: &Name, entry: Option<Entry>) -> Option<Entry> {
        let old_buckets: Vec<_> =
            self.objects.get(name).iter().flat_map(|old| self.buckets_of(old)).collect();
        let new_buckets: Vec<_> = entry.iter().flat_map(|new| self.buckets_of(new)).collect();
        if old_buckets != new_buckets {
            old_buckets
                .into_iter()
                .for_each(|bucket| _ = self.buckets.remove(&(bucket, name.clone())));
            self.buckets.extend(new_buckets.into_iter().map(|bucket| (bucket, name.clone())));
        }
        match entry {
            Some(entry) => self.objects.insert(name.clone(), entry),
            None => self.objects.remove(name),
        }
    }

    /// The bucket that holds all that a selector can match. Its index is built on first use.
    pub fn bucket_for(&mut self, selector: &Selector) -> u64 {
        let shape: Vec<String> = selector.equalities().map(|(key, _)| key.to_owned()).collect();
        if !self.shapes.contains(&shape) {
            if shape.is_empty() || self.shapes.len() == MAX_SHAPES {
                return EVERYTHING;
            }
            let objects = self.objects.iter();
            self.buckets.extend(
                objects.filter_map(|(name, entry)| Some((bucket_of(&shape, entry)?, name.clone()))),
            );
            self.shapes.push(shape);
        }
        hash(&selector.equalities().collect::<Vec<_>>())
    }

    pub fn select(&self, (bucket, scope): &Shelf, selector: &Selector) -> Vec<(Name, Entry)> {
        let first = Name::new(scope, "");
        let names: Box<dyn Iterator<Item = &Name>> = match *bucket {
            EVERYTHING => Box::new(self.objects.range(first..).map(|(name, _)| name)),
            _ => Box::new(
                self.buckets
                    .range((*bucket, first)..)
                    .take_while(|(b, _)| b == bucket)
                    .map(|(_, name)| name),
            ),
        };
        let entries = names
            .take_while(|name| name.is_in(scope))
            .filter_map(|name| self.objects.get_key_value(name));
        let matching = entries.filter(|(_, entry)| selector.matches(|key| entry.label(key)));
        matching.map(|(name, entry)| (name.clone(), entry.clone())).collect()
    }

    /// Whether anyone will need the body: as a parent, a reader, a contributor or an owner.
    pub fn wants_body(&self, name: &Name, entry: &Entry) -> bool {
        let tied = entry.ties.as_ref().is_some_and(|ties| {
            !ties.contributors.is_empty() || (ties.owner.is_some() && !entry.settled)
        });
        tied || self.followers.iter().any(|follower| follower.follows(name, entry))
            || self.getters_of(name).any(|(_, fields)| fields.needs_body())
            || self.listers_of(name, entry).any(|(_, listing)| listing.fields.needs_body())
    }

    /// Whether someone has read only a part of the body that is kept.
    pub fn is_read_in_part(&self, name: &Name) -> bool {
        let partly = |fields: &Fields| fields.needs_body() && *fields != Fields::ALL;
        self.objects.get(name).filter(|entry| entry.body.is_some()).is_some_and(|entry| {
            self.getters_of(name).any(|(_, fields)| partly(fields))
                || self.listers_of(name, entry).any(|(_, listing)| partly(&listing.fields))
        })
    }

    /// The readers whose answers a change alters.
    pub fn readers(&self, key: &Key, old: Option<&Entry>, new: Option<&Entry>) -> Vec<OwnerId> {
        let views = old.zip(new).map(|(old, new)| (View::new(key, old), View::new(key, new)));
        let differ =
            |fields: &Fields| views.as_ref().is_none_or(|(old, new)| fields.differ(old, new));
        let getters = self.getters_of(&key.name).filter(|(_, fields)| differ(fields));
        let mut readers: Vec<OwnerId> = getters.map(|(owner_id, _)| owner_id).collect();
        if let Some(old) = old {
            let listers = self.listers_of(&key.name, old);
            let altered =
                listers.filter(|(_, listing)| !listing.holds(new) || differ(&listing.fields));
            readers.extend(altered.map(|(owner_id, _)| owner_id));
        }
        if let Some(new) = new {
            let joined = self.listers_of(&key.name, new).filter(|(_, listing)| !listing.holds(old));
            readers.extend(joined.map(|(owner_id, _)| owner_id));
        }
        readers
    }

    fn getters_of(&self, name: &Name) -> impl Iterator<Item = (OwnerId, &Fields)> {
        let getters =
            self.getters.range((name.clone(), OwnerId::LOWEST)..=(name.clone(), OwnerId::HIGHEST));
        getters.flat_map(|((_, owner_id), reads)| reads.iter().map(|fields| (*owner_id, fields)))
    }

    fn listers_of<'a>(
        &'a self,
        name: &'a Name,
        entry: &'a Entry,
    ) -> impl Iterator<Item = (OwnerId, &'a Listing)> {
        let buckets =
            self.buckets_of(entry).chain([EVERYTHING]).filter(|_| !self.listers.is_empty());
        let shelves = buckets.flat_map(|bucket| {
            ["", name.namespace()].map(|scope| (bucket, Arc::<str>::from(scope)))
        });
        let listers = shelves.flat_map(|shelf| {
            self.listers.range((shelf.clone(), OwnerId::LOWEST)..=(shelf, OwnerId::HIGHEST))
        });
        let listings = listers
            .flat_map(|((_, owner_id), reads)| reads.iter().map(|listing| (*owner_id, listing)));
        listings.filter(move |(_, listing)| listing.holds(Some(entry)))
    }

    fn buckets_of<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = u64> + 'a {
        self.shapes.iter().filter_map(|shape| bucket_of(shape, entry))
    }
}

fn bucket_of(shape: &[String], entry: &Entry) -> Option<u64> {
    let labels: Option<Vec<_>> =
        shape.iter().map(|key| Some((key.as_str(), entry.label(key)?))).collect();
    labels.map(|labels| hash(&labels))
}

fn hash(labels: &[(&str, &str)]) -> u64 {
    let mut hasher = DefaultHasher::new();
    labels.hash(&mut hasher);
    hasher.finish()
}
