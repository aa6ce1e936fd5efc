//! Keeps one kind in one scope current: discover, list, then watch, for as long as it takes.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::entry::is_later;
use super::received::Received;
use super::store::Source;
use super::table::Table;
use super::{Cache, Health, is_watched_by_metadata};
use crate::api::{self, ApiError};
use crate::json::{Index, Raw};
use crate::key::{Kind, escape};
use crate::queue::Urgency;

const PAGE: usize = 250;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(8);
/// How often an absent kind is looked for when a new CRD would be noticed anyway.
const RARELY: Duration = Duration::from_secs(60);
/// The server sends a bookmark every minute, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(80);
/// How long the events behind one that needs its body may be held up.
const FETCH_DEADLINE: Duration = Duration::from_secs(1);
/// Failures in a row before readers are told. A new CRD, or a server that has just started, fails a few.
const PATIENCE: u32 = 5;

pub(super) struct Watch {
    pub cache: Cache,
    pub kind: Kind,
    /// A namespace, or empty for all.
    pub scope: Arc<str>,
    pub nudge: Arc<Notify>,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Position,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Position {
    resource_version: String,
    r#continue: String,
}

impl Watch {
    pub async fn run(self) {
        let (mut failures, mut urgency, mut served) = (0, Urgency::Backlog, false);
        loop {
            let health = match self.list(urgency).await {
                Ok(Some(version)) => {
                    self.report(Health::Ready);
                    (failures, urgency, served) = (0, Urgency::Change, true);
                    self.follow(version).await;
                    sleep(FIRST_RETRY).await;
                    continue;
                }
                // A server that is starting can deny a kind for a moment.
                Ok(None) if served && failures < PATIENCE - 1 => None,
                Ok(None) => Some(Health::NotServed),
                Err(error) if error.code == 403 => Some(Health::Forbidden),
                Err(error) => (failures >= PATIENCE).then_some(Health::Failing(error.message)),
            };
            let mut delay = backoff(failures).min(LAST_RETRY);
            if health == Some(Health::NotServed) {
                served = false;
                self.cache.store().sweep(&self.kind, &self.scope, &HashSet::new(), u64::MAX, "");
                if self.cache.notices_new_kinds() {
                    delay = backoff(failures).min(RARELY);
                }
                // Only the first look comes before a reader's wait; later ones follow a nudge.
                if std::mem::replace(&mut urgency, Urgency::Change) == Urgency::Backlog {
                    (delay, failures) = (LAST_RETRY, 16);
                }
            }
            health.into_iter().for_each(|health| self.report(health));
            failures = match timeout(delay, self.nudge.notified()).await {
                Ok(()) => 0,
                Err(_) => failures.saturating_add(1),
            };
        }
    }

    /// Returns the list's version, or none if the kind is not served.
    async fn list(&self, urgency: Urgency) -> Result<Option<String>, ApiError> {
        self.cache.store().looks += 1;
        if !self.discover().await? {
            return Ok(None);
        }
        let began = self.cache.store().counter;
        let (mut listed, mut next) = (HashSet::new(), String::new());
        loop {
            let path = format!("{}?limit={PAGE}{next}", self.kind.path(&self.scope));
            let reply = self
                .cache
                .api()
                .request(Method::GET, &path, &self.media("List"), Vec::new())
                .await?;
            let page: Page = serde_json::from_slice(&reply).map_err(ApiError::unanswered)?;
            for item in page.items.into_iter().flatten() {
                let index = Index::new(item.get().as_bytes()).map_err(ApiError::unanswered)?;
                let Some(received) = self.parse(index.root()) else { continue };
                self.cache.store().put(&received, Source::List(began, urgency));
                listed.insert(received.key.name);
            }
            let Position { resource_version, r#continue } = page.metadata;
            if r#continue.is_empty() {
                self.cache.store().sweep(
                    &self.kind,
                    &self.scope,
                    &listed,
                    began,
                    &resource_version,
                );
                return Ok(Some(resource_version));
            }
            next = format!("&continue={}", escape(&r#continue));
        }
    }

    /// Whether the kind is served. A plugin's word for its plural and scope is not taken on trust.
    async fn discover(&self) -> Result<bool, ApiError> {
        #[derive(Deserialize)]
        struct Group {
            resources: Option<Vec<Resource>>,
        }
        #[derive(Deserialize)]
        struct Resource {
            name: String,
            kind: String,
            namespaced: bool,
        }

        let Some(reply) = self.cache.api().get(&self.kind.group_path()).await? else {
            return Ok(false);
        };
        let group: Group = serde_json::from_slice(&reply).map_err(ApiError::unanswered)?;
        let resources = group.resources.unwrap_or_default();
        let mut whole = resources.iter().filter(|resource| !resource.name.contains('/'));
        let Some(found) = whole.find(|resource| resource.kind == self.kind.kind) else {
            return Ok(false);
        };
        if found.name != self.kind.plural || found.namespaced == self.kind.cluster_scoped {
            let scope = if found.namespaced { "namespaced" } else { "cluster-scoped" };
            let cause = format!(
                "it is {scope} with the plural {}, which is not what the plugin declares",
                found.name
            );
            return Err(ApiError::unanswered(cause));
        }
        if let Some(table) = self.cache.store().tables.get_mut(&self.kind) {
            table.has_status = resources
                .iter()
                .any(|resource| resource.name.strip_suffix("/status") == Some(&found.name));
        }
        Ok(true)
    }

    /// Watches from `version`, reconnecting, until only a new list can help.
    async fn follow(&self, mut version: String) {
        let mut failures = 0;
        loop {
            let opened = Instant::now();
            match self.stream(&mut version).await {
                Err(error) if error.code == 403 => return self.until_allowed(&version).await,
                Err(error) if matches!(error.code, 404 | 410 | 504) => return,
                Err(error) => tracing::debug!("watching {}: {error}", self.kind),
                Ok(()) => {}
            }
            failures = if opened.elapsed() > Duration::from_secs(1) { 0 } else { failures + 1 };
            sleep(backoff(failures).min(LAST_RETRY / 4)).await;
        }
    }

    /// The right to list is of no use without the right to watch.
    async fn until_allowed(&self, version: &str) {
        for failures in 0.. {
            sleep(backoff(failures).min(LAST_RETRY)).await;
            if !self.open(version).await.is_err_and(|error| error.code == 403) {
                return;
            }
            self.report(Health::Forbidden);
        }
    }

    async fn open(&self, version: &str) -> Result<kube::client::Body, ApiError> {
        let query = "watch=true&allowWatchBookmarks=true&timeoutSeconds=1800";
        let path =
            format!("{}?{query}&resourceVersion={}", self.kind.path(&self.scope), escape(version));
        self.cache.api().open(Method::GET, &path, &self.media(""), Vec::new()).await
    }

    async fn stream(&self, version: &mut String) -> Result<(), ApiError> {
        let mut body = self.open(version).await?;
        let mut partial = Vec::new();
        while let Some(frame) =
            timeout(SILENCE, body.frame()).await.map_err(ApiError::unanswered)?
        {
            let Ok(data) = frame.map_err(api::broken)?.into_data() else { continue };
            let mut rest = &*data;
            while let Some(end) = memchr::memchr(b'\n', rest) {
                partial.extend_from_slice(&rest[..end]);
                self.receive(&std::mem::take(&mut partial), version).await?;
                rest = &rest[end + 1..];
            }
            partial.extend_from_slice(rest);
        }
        Ok(())
    }

    async fn receive(&self, line: &[u8], version: &mut String) -> Result<(), ApiError> {
        let event = Index::new(line).map_err(ApiError::unanswered)?;
        let (r#type, object) = (&*event.root().get("type").text(), event.root().get("object"));
        if r#type == "ERROR" {
            let code = object.get("code").parse().unwrap_or(500);
            return Err(ApiError::from_reply(code, object.json().as_bytes()));
        }
        let Some(received) = self.parse(object) else { return Ok(()) };
        received.entry.version().clone_into(version);
        if r#type == "MODIFIED" && self.needs_body_to_compare(&received) {
            // Failing that, the readers are woken, and fetch it themselves.
            timeout(FETCH_DEADLINE, self.cache.fetch(&received.key)).await.ok();
        }
        let mut store = self.cache.store();
        match r#type {
            "BOOKMARK" => {}
            "DELETED" => store.delete(&received),
            _ => store.put(&received, Source::Watch),
        }
        store.advance(&self.kind, &self.scope, version);
        Ok(())
    }

    /// Metadata alone cannot tell whether a change touches the fields that someone has read.
    fn needs_body_to_compare(&self, Received { key, entry, .. }: &Received) -> bool {
        let compared = |table: &Table| {
            let known = table.objects.get(&key.name).map(|known| known.version());
            known.is_some_and(|known| is_later(entry.version(), known))
                && table.is_read_in_part(&key.name)
        };
        is_watched_by_metadata(&self.kind)
            && self.cache.store().tables.get(&self.kind).is_some_and(compared)
    }

    fn parse<'a>(&self, object: Raw<'a>) -> Option<Received<'a>> {
        Received::new(&self.kind, object, !is_watched_by_metadata(&self.kind))
            .inspect_err(|error| tracing::warn!("skipping an unreadable {}: {error}", self.kind))
            .ok()
    }

    fn media(&self, suffix: &str) -> String {
        match is_watched_by_metadata(&self.kind) {
            true => format!("{};as=PartialObjectMetadata{suffix};g=meta.k8s.io;v=v1", api::JSON),
            false => api::JSON.into(),
        }
    }

    fn report(&self, health: Health) {
        let before = self.cache.store().set_health(&self.kind, &self.scope, health.clone());
        self.cache.0.health_changed.notify_waiters();
        // The watch on CRDs only saves time, so the host runs quietly without it.
        // So it does with no Plugin resources, on its bundle alone.
        let bundle_only = self.kind.group() == "pintle.dev"
            && matches!(health, Health::NotServed | Health::Forbidden);
        if before.as_ref() == Some(&health) || super::is_crd(&self.kind) || bundle_only {
            return;
        }
        match health.problem(&self.kind, &self.scope) {
            Some(problem) => tracing::warn!("{problem}"),
            None if health == Health::NotServed => {
                tracing::info!("{} is not served by this cluster", self.kind)
            }
            None if before != Some(Health::Pending) => tracing::info!("watching {}", self.kind),
            None => {}
        }
    }
}

fn backoff(failures: u32) -> Duration {
    FIRST_RETRY * (1 << failures.min(16))
}
