//! Follows the versions of an installation's records, so that none is read while it stays the same.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use pintle_cluster::api::Api;
use pintle_cluster::list;
use pintle_cluster::tasks::lock;
use pintle_cluster::watch::Watch;
use pintle_model::entry::is_later;
use pintle_model::json::{self, text};
use pintle_model::key::{Key, Kind};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::host::Installation;
use super::record_map::RECORD_LABEL;

/// More than the time between two bookmarks.
const SILENCE: Duration = Duration::from_secs(150);

/// By the name of each ConfigMap. None while there is no watch.
#[derive(Default)]
pub(crate) struct RecordWatch(Mutex<Option<BTreeMap<String, String>>>);

impl RecordWatch {
    pub async fn run(&self, api: &Api, installation: &Installation) -> ! {
        loop {
            let ended = self.follow(api, installation).await;
            *lock(&self.0) = None;
            if let Err(error) = &ended {
                tracing::debug!("the records are polled, as they cannot be watched: {error:#}");
            }
            sleep(Duration::from_secs(if ended.is_ok() { 1 } else { 30 })).await;
        }
    }

    /// Whether the record is other than the `known` version. None while that cannot be told.
    pub(super) fn has_news(&self, key: &Key, known: Option<&str>) -> Option<bool> {
        Some(match (lock(&self.0).as_ref()?.get(key.name.name()), known) {
            (Some(seen), Some(known)) => is_later(seen, known),
            (seen, known) => seen.is_some() != known.is_some(),
        })
    }

    async fn follow(&self, api: &Api, installation: &Installation) -> anyhow::Result<()> {
        let (path, list) = installation.list(api, RECORD_LABEL).await?;
        let identify =
            |it: &Value| ["name", "resourceVersion"].map(|key| text(&it["metadata"][key]).into());
        *lock(&self.0) = Some(json::items(&list["items"]).map(|it| identify(it).into()).collect());
        let (media, version) =
            (list::media(&Kind::config_map(), ""), &list["metadata"]["resourceVersion"]);
        let mut watch = Watch::open(api, &path, &media, text(version)).await?;
        while let Some(event) = timeout(SILENCE, watch.next()).await.unwrap_or(Ok(None))? {
            let [name, version] = identify(&serde_json::from_str(event.object().json())?);
            let mut versions = lock(&self.0);
            if event.is("DELETED") {
                versions.get_or_insert_default().remove(&name);
            } else if !event.is("BOOKMARK") {
                versions.get_or_insert_default().insert(name, version);
            }
        }
        Ok(())
    }
}
