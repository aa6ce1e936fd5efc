//! Reads of the cache, each filing its subscription, and fetching the bodies that it lacks.

use std::sync::Arc;

use anyhow::Context;
use futures::{StreamExt, TryStreamExt};
use pintle_model::entry::Entry;
use pintle_model::key::{Key, Kind, Name};
use pintle_model::marks::OwnerId;
use pintle_model::selector::Selector;

use super::Cache;
use super::fields::Fields;
use super::readers::{Interest, Listing};
use super::store::Store;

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
        match self.peek(key) {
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
        reader: Option<OwnerId>,
    ) -> anyhow::Result<Vec<(Key, Entry)>> {
        let shelves: Vec<_> = {
            let Store { tables, subscribers, .. } = &mut *self.0.store();
            let table = tables.entry(kind.clone()).or_default();
            let scopes = if namespace.is_empty() { self.scopes(kind, "") } else { vec![namespace] };
            let bucket = table.bucket_for(selector);
            let shelves: Vec<_> =
                scopes.into_iter().map(|scope| (bucket, Arc::from(scope))).collect();
            if let Some((owner_id, subscriber)) =
                reader.and_then(|owner_id| Some((owner_id, subscribers.get_mut(&owner_id)?)))
            {
                for shelf in &shelves {
                    let listing = Listing { selector: selector.clone(), fields: fields.clone() };
                    let reads = table.listers.entry((shelf.clone(), owner_id)).or_default();
                    if !reads.contains(&listing) {
                        reads.reserve_exact(1);
                        reads.push(listing);
                        subscriber.interests.push(Interest::List(kind.clone(), shelf.clone()));
                    }
                }
            }
            shelves
        };
        self.sync(kind, namespace, reader).await?;
        let found: Vec<_> = {
            let store = self.0.store();
            let table =
                store.tables.get(kind).with_context(|| format!("{kind} is no longer watched"))?;
            shelves.iter().flat_map(|shelf| table.select(shelf, selector)).collect()
        };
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
        self.0.store().peek(key).cloned()
    }

    /// As [`Self::peek`], for every object of a kind.
    pub fn peek_all(&self, kind: &Kind) -> Vec<(Name, Entry)> {
        self.0.store().tables.get(kind).iter().flat_map(|table| table.objects.clone()).collect()
    }

    /// Asks the server, and brings the cache up to date. The entry has its body.
    pub async fn fetch(&self, key: &Key) -> anyhow::Result<Option<Entry>> {
        self.0.fetch(key).await
    }

    /// A parent's children, and the objects that it contributes to.
    pub fn tied(&self, id: OwnerId) -> Vec<(Key, Entry)> {
        let store = self.0.store();
        let entry = |key: &Key| Some((key.clone(), store.peek(key)?.clone()));
        store.tied.get(&id).into_iter().flatten().filter_map(entry).collect()
    }
}
