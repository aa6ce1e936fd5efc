//! Reads of the cache, each filing its subscription, and fetching the bodies that it lacks.

use std::sync::Arc;

use anyhow::{Context, bail};
use futures::{StreamExt, TryStreamExt};

use super::interest::{Interest, Listing};
use super::received::Received;
use super::store::{Source, Store};
use super::{Cache, Entry, Fields};
use crate::json::Index;
use crate::key::{Key, Kind, Name};
use crate::marks::Mark;
use crate::selector::Selector;

const FETCHES_AT_ONCE: usize = 8;

impl Cache {
    /// Reads one object, with its body if the fields need it.
    pub async fn get(
        &self,
        key: &Key,
        fields: &Fields,
        reader: Option<Mark>,
    ) -> anyhow::Result<Option<Entry>> {
        self.subscribe(key, fields, reader);
        self.sync(&key.kind, key.name.namespace(), reader).await?;
        match self.peek(key) {
            Some(entry) if entry.body.is_none() && fields.needs_body() => self.fetch(key).await,
            entry => Ok(entry),
        }
    }

    pub fn subscribe(&self, key: &Key, fields: &Fields, reader: Option<Mark>) {
        let Store { tables, subscribers, .. } = &mut *self.store();
        let Some((mark, subscriber)) =
            reader.and_then(|mark| Some((mark, subscribers.get_mut(&mark)?)))
        else {
            return;
        };
        let reads = tables
            .entry(key.kind.clone())
            .or_default()
            .getters
            .entry((key.name.clone(), mark))
            .or_default();
        if !reads.contains(fields) {
            reads.reserve_exact(1);
            reads.push(fields.clone());
            subscriber.interests.push(Interest::Object(key.kind.clone(), key.name.clone()));
        }
    }

    /// Reads the objects of a namespace, or of all watched ones if it is empty.
    pub async fn list(
        &self,
        kind: &Kind,
        namespace: &str,
        selector: &Selector,
        fields: &Fields,
        reader: Option<Mark>,
    ) -> anyhow::Result<Vec<(Key, Entry)>> {
        let shelves: Vec<_> = {
            let Store { tables, subscribers, .. } = &mut *self.store();
            let table = tables.entry(kind.clone()).or_default();
            let scopes = if namespace.is_empty() { self.scopes(kind, "") } else { vec![namespace] };
            let bucket = table.bucket_for(selector);
            let shelves: Vec<_> =
                scopes.into_iter().map(|scope| (bucket, Arc::from(scope))).collect();
            if let Some((mark, subscriber)) =
                reader.and_then(|mark| Some((mark, subscribers.get_mut(&mark)?)))
            {
                for shelf in &shelves {
                    let listing = Listing { selector: selector.clone(), fields: fields.clone() };
                    let reads = table.listers.entry((shelf.clone(), mark)).or_default();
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
            let store = self.store();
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
        self.store().tables.get(&key.kind)?.objects.get(&key.name).cloned()
    }

    /// As [`Self::peek`], for every object of a kind.
    pub fn peek_all(&self, kind: &Kind) -> Vec<(Name, Entry)> {
        self.store().tables.get(kind).iter().flat_map(|table| table.objects.clone()).collect()
    }

    /// Asks the server, and brings the cache up to date. The entry has its body.
    pub async fn fetch(&self, key: &Key) -> anyhow::Result<Option<Entry>> {
        let known = self.peek(key);
        let Some(json) =
            self.api().get(&key.path()).await.with_context(|| format!("reading {key}"))?
        else {
            known.into_iter().for_each(|gone| self.store().bury(key, gone.uid(), Source::Read));
            return Ok(None);
        };
        let reading = || format!("reading {key}");
        let index = Index::new(&*json).with_context(reading)?;
        let received = Received::new(&key.kind, index.root(), true).with_context(reading)?;
        if received.key != *key {
            bail!("reading {key}: the server answered with {}", received.key);
        }
        self.store().put(&received, Source::Read);
        let mut entry = received.entry.clone();
        entry.body = received.body();
        Ok(Some(entry))
    }
}
