//! What the cache's readers and its reflectors share.

use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, ensure};
use pintle_model::entry::Entry;
use pintle_model::json::Index;
use pintle_model::key::Key;
use pintle_model::received::Received;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::store::{Source, Store};
use crate::api::Api;
use crate::tasks::lock;

pub(super) struct Shared {
    pub api: Api,
    pub stop: CancellationToken,
    /// Those that the host serves; empty for all.
    pub namespaces: Vec<String>,
    pub health_changed: Notify,
    store: Mutex<Store>,
}

impl Shared {
    pub fn new(api: Api, stop: CancellationToken, namespaces: Vec<String>) -> Self {
        Self { api, stop, namespaces, health_changed: Notify::new(), store: Mutex::default() }
    }

    pub fn store(&self) -> MutexGuard<'_, Store> {
        lock(&self.store)
    }

    /// Asks the server, and brings the store up to date. The entry has its body.
    pub async fn fetch(&self, key: &Key) -> anyhow::Result<Option<Entry>> {
        let key = &key.under(&key.kind.whole());
        let (known, reading) = (self.store().find(key), || format!("reading {key}"));
        let Some(json) = self.api.get(&key.path()).await.with_context(reading)? else {
            known.inspect(|gone| self.store().bury_everywhere(key, gone.uid(), Source::Read));
            return Ok(None);
        };
        let index = Index::new(&*json).with_context(reading)?;
        let received = Received::new(&key.kind, index.root(), true).with_context(reading)?;
        ensure!(received.key == *key, "reading {key}: the server answered with {}", received.key);
        self.store().put_reply(&received, Source::Read);
        let mut entry = received.entry.clone();
        entry.body = received.body();
        Ok(Some(entry))
    }
}
