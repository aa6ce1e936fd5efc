//! Sends Events on parents, off the path of a pass.
//!
//! An Event is sent when it is new, not while it stands. Its name is a hash of what it says, so a
//! host that has restarted finds it there, and stays silent.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::api::{Api, ApiError};
use crate::clock::Clock;
use crate::json::shorten;
use crate::key::{Key, Kind};
use crate::marks;
use crate::plan::{Notice, Parent};
use crate::tasks::Tasks;

/// Of the plugin's own, and again of the host's.
pub(crate) const MAX_PER_PASS: usize = 10;
/// A parent may have a burst of Events, and then one at each interval.
const BURST: u32 = 30;
const INTERVAL: Duration = Duration::from_secs(10);
const MAX_WAITING: usize = 2048;
const ATTEMPTS: u32 = 5;

pub(crate) struct Events {
    outbox: mpsc::Sender<Letter>,
    pending: Arc<AtomicUsize>,
    clock: Clock,
}

/// What has been said of one parent.
#[derive(Default)]
pub(crate) struct Told {
    /// Hashes of what stands. None until a whole pass has run, as a former process may have said it.
    standing: Vec<u64>,
    settled: bool,
    /// When the parent's allowance will be full again.
    rested: Option<Instant>,
}

struct Letter {
    key: Key,
    event: Value,
    /// It may be there already, and then need not be counted again.
    maybe_told: bool,
}

impl Events {
    pub fn start(api: Api, clock: Clock, tasks: &Tasks) -> Self {
        let (outbox, mut letters) = mpsc::channel::<Letter>(MAX_WAITING);
        let pending = Arc::new(AtomicUsize::new(0));
        let counter = pending.clone();
        tasks.spawn(async move {
            let letters = futures::stream::poll_fn(|context| letters.poll_recv(context));
            let deliver = async |letter: Letter| {
                letter.deliver(&api).await;
                counter.fetch_sub(1, Relaxed);
            };
            letters.for_each_concurrent(2, &deliver).await;
        });
        Self { outbox, pending, clock }
    }

    pub fn is_idle(&self) -> bool {
        self.pending.load(Relaxed) == 0
    }

    /// Sends the notices that are new, and returns them. After a `partial` pass, what was not
    /// repeated is still taken to stand.
    pub fn tell(
        &self,
        plugin: &str,
        parent: &Parent,
        notices: Vec<Notice>,
        partial: bool,
        told: &mut Told,
    ) -> Vec<Notice> {
        let before = std::mem::take(&mut told.standing);
        let mut new = Vec::new();
        for notice in notices {
            let mut hasher = DefaultHasher::new();
            notice.hash(&mut hasher);
            let hash = hasher.finish();
            if told.standing.contains(&hash) || (!before.contains(&hash) && !told.spend()) {
                continue;
            }
            told.standing.push(hash);
            if !before.contains(&hash) {
                self.pending.fetch_add(1, Relaxed);
                if self
                    .outbox
                    .try_send(self.letter(plugin, parent, &notice, !told.settled))
                    .is_err()
                {
                    self.pending.fetch_sub(1, Relaxed);
                    told.standing.pop();
                }
                new.push(notice);
            }
        }
        if partial {
            let earlier: Vec<_> = before
                .into_iter()
                .filter(|hash| !told.standing.contains(hash))
                .take(BURST as usize)
                .collect();
            told.standing.extend(earlier);
        }
        told.settled |= !partial;
        new
    }

    fn letter(
        &self,
        plugin: &str,
        parent: &Parent,
        Notice { warning, reason, message }: &Notice,
        maybe_told: bool,
    ) -> Letter {
        let Key { kind, name } = &parent.key;
        let r#type = if *warning { "Warning" } else { "Normal" };
        let hash = marks::hash::<8>(&[parent.uid(), r#type, reason, message]);
        let stem: String = name
            .name()
            .chars()
            .filter(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || *c == '-')
            .take(200)
            .collect();
        let event_name = format!("{}.{}", stem.trim_matches('-'), pintle_sandbox::hex(&hash));
        let namespace = if kind.cluster_scoped { "default" } else { name.namespace() };
        let key = Kind::namespaced("v1", "Event", "events")
            .key(namespace, event_name.trim_start_matches('.'));
        let (mut event, now) = (key.stub(), self.clock.timestamp());
        let content = json!({
            "involvedObject": {
                "apiVersion": kind.api_version,
                "kind": kind.kind,
                "namespace": name.namespace(),
                "name": name.name(),
                "uid": parent.uid(),
            },
            "type": r#type,
            "reason": shorten(reason, 128),
            "message": shorten(message, 1024),
            "source": {"component": marks::signature(plugin)},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        json_patch::merge(&mut event, &content);
        Letter { key, event, maybe_told }
    }
}

impl Told {
    fn spend(&mut self) -> bool {
        let now = Instant::now();
        let rested = self.rested.map_or(now, |rested| rested.max(now)) + INTERVAL;
        let allowed = rested <= now + INTERVAL * BURST;
        self.rested = if allowed { Some(rested) } else { self.rested };
        allowed
    }
}

impl Letter {
    async fn deliver(&self, api: &Api) {
        for attempt in 1..=ATTEMPTS {
            match self.post(api).await {
                Err(error) if matches!(error.code, 0 | 409 | 429 | 500..) && attempt < ATTEMPTS => {
                    tokio::time::sleep(Duration::from_millis(100) * (1 << attempt)).await;
                }
                // A namespace that is being deleted takes no Events.
                Err(error) if error.code == 404 || error.message.contains("being terminated") => {
                    return;
                }
                Err(error) => return tracing::warn!("cannot send {}: {error}", self.key),
                Ok(()) => return,
            }
        }
    }

    async fn post(&self, api: &Api) -> Result<(), ApiError> {
        match api.get_value(&self.key.path()).await? {
            Some(_) if self.maybe_told => Ok(()),
            Some(old) => {
                let count = old["count"].as_u64().unwrap_or(1).saturating_add(1);
                let patch = json!({"count": count, "lastTimestamp": self.event["lastTimestamp"]});
                api.merge(&self.key.path(), "pintle", &patch).await.map(drop)
            }
            None => api
                .create(&self.key.kind.path(self.key.name.namespace()), &self.event)
                .await
                .map(drop),
        }
    }
}
