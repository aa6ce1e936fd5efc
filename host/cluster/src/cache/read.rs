//! Reads of the cache, each filing its subscription, and fetching the bodies that it lacks.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use futures::{StreamExt, TryStreamExt};
use pintle_model::entry::{Entry, Ties};
use pintle_model::key::{Key, Kind, Name};
use pintle_model::marks::OwnerId;
use pintle_model::selector::Selector;

use super::Cache;
use super::fields::Fields;
use super::readers::{Interest, Listing, Shelf};
use super::store::Store;
use super::table::Table;

const FETCHES_AT_ONCE: usize = 8;

impl Cache {
    /// Reads one object, with its body if the fields need it.
    pub async fn get(
        &self,
        key: &Key,
        fields: &Fields,
        reader: Option<OwnerId>,
    ) -> anyhow::Result<Option<Entry>> {
        self.subscribe(key, fields, reader);
        self.sync(&key.kind, key.name.namespace(), reader).await?;
        self.get_last_known(key, fields).await
    }

    /// As [`Self::get`], whatever the health of the kind, which the caller must have looked at.
    pub async fn get_last_known(
        &self,
        key: &Key,
        fields: &Fields,
    ) -> anyhow::Result<Option<Entry>> {
        let known = self.0.store().peek(key).cloned();
        match known {
            Some(entry) if entry.body.is_none() && fields.needs_body() => self.fetch(key).await,
            entry => Ok(entry),
        }
    }

    pub fn subscribe(&self, key: &Key, fields: &Fields, reader: Option<OwnerId>) {
        let Store { tables, subscribers, .. } = &mut *self.0.store();
        let Some((owner_id, subscriber)) =
            reader.and_then(|owner_id| Some((owner_id, subscribers.get_mut(&owner_id)?)))
        else {
            return;
        };
        let reads = tables
            .entry(key.kind.clone())
            .or_default()
            .getters
            .entry((key.name.clone(), owner_id))
            .or_default();
        if !reads.contains(fields) {
            reads.reserve_exact(1);
            reads.push(fields.clone());
            subscriber.interests.push(Interest::Object(key.kind.clone(), key.name.clone()));
        }
    }

    /// Reads the objects of a namespace, or of all served ones if it is empty.
    pub async fn list(
        &self,
        kind: &Kind,
        namespace: &str,
        selector: &Selector,
        fields: &Fields,
    ) -> anyhow::Result<Vec<(Key, Entry)>> {
        let kind = &self.narrow(kind, selector);
        self.sync(kind, namespace, None).await?;
        self.list_last_known(kind, namespace, selector, fields).await
    }

    /// Filed before a kind's first list, it has that keep the bodies which the read will need.
    pub fn subscribe_to_list(
        &self,
        kind: &Kind,
        namespace: &str,
        selector: &Selector,
        fields: &Fields,
        reader: Option<OwnerId>,
    ) {
        let Store { tables, subscribers, .. } = &mut *self.0.store();
        let Some((id, subscriber)) = reader.and_then(|id| Some((id, subscribers.get_mut(&id)?)))
        else {
            return;
        };
        let table = tables.entry(kind.clone()).or_default();
        for shelf in self.shelves(table, kind, namespace, selector) {
            let listing = Listing { selector: selector.clone(), fields: fields.clone() };
            let reads = table.listers.entry((shelf.clone(), id)).or_default();
            if !reads.contains(&listing) {
                reads.reserve_exact(1);
                reads.push(listing);
                subscriber.interests.push(Interest::List(kind.clone(), shelf));
            }
        }
    }

    /// As [`Self::list`], whatever the health of the kind, which the caller must have looked at.
    pub async fn list_last_known(
        &self,
        kind: &Kind,
        namespace: &str,
        selector: &Selector,
        fields: &Fields,
    ) -> anyhow::Result<Vec<(Key, Entry)>> {
        let found: Vec<_> = {
            let mut store = self.0.store();
            let table = store
                .tables
                .get_mut(kind)
                .with_context(|| format!("{kind} is no longer watched"))?;
            let shelves = self.shelves(table, kind, namespace, selector);
            shelves.iter().flat_map(|shelf| table.select(shelf, selector)).collect()
        };
        let kind = &kind.whole();
        let complete = |(name, entry): (Name, Entry)| async move {
            let key = Key { kind: kind.clone(), name };
            let entry = if entry.body.is_none() && fields.needs_body() {
                self.fetch(&key).await?
            } else {
                Some(entry)
            };
            anyhow::Ok(
                entry
                    .filter(|entry| selector.matches(|key| entry.label(key)))
                    .map(|entry| (key, entry)),
            )
        };
        let found: Vec<_> = futures::stream::iter(found)
            .map(complete)
            .buffered(FETCHES_AT_ONCE)
            .try_collect()
            .await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// What the cache holds now, with no wait and no subscription.
    pub fn peek(&self, key: &Key) -> Option<Entry> {
        self.0.store().find(key)
    }

    /// As [`Self::peek`], for every object of a kind.
    pub fn peek_all(&self, kind: &Kind) -> Vec<(Name, Entry)> {
        let store = self.0.store();
        let tables = store.narrowed(kind).map(|(_, table)| table).chain(store.tables.get(kind));
        let all: BTreeMap<_, _> = tables.flat_map(|table| table.objects.clone()).collect();
        all.into_iter().collect()
    }

    /// Asks the server, and brings the cache up to date. The entry has its body.
    pub async fn fetch(&self, key: &Key) -> anyhow::Result<Option<Entry>> {
        self.0.fetch(key).await
    }

    /// A parent's children, and the objects that it contributes to.
    pub fn tied(&self, id: OwnerId) -> Vec<(Key, Entry)> {
        let store = self.0.store();
        let entry = |key: &Key| Some((key.clone(), store.peek(key)?.clone()));
        store.tied.get(&id).into_iter().flat_map(|it| it.keys()).filter_map(entry).collect()
    }

    /// What the custom resource of this UID controls and no plugin has written, unless it is going.
    pub fn unadopted(&self, uid: &str) -> Vec<Key> {
        let store = self.0.store();
        let stays = |key: &&Key| store.peek(key).is_some_and(|entry| !entry.terminating);
        let keys = store.unadopted.get(&Ties::tag(uid)).into_iter().flat_map(|it| it.keys());
        keys.filter(stays).cloned().collect()
    }

    /// Where the label index has all that a list can find.
    fn shelves(
        &self,
        table: &mut Table,
        kind: &Kind,
        namespace: &str,
        selector: &Selector,
    ) -> Vec<Shelf> {
        let scopes = if namespace.is_empty() { self.scopes(kind, "") } else { vec![namespace] };
        let bucket = table.bucket_for(selector);
        scopes.into_iter().map(|scope| (bucket, Arc::from(scope))).collect()
    }
}
