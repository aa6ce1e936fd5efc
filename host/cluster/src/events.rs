//! Sends Events on parents and on rollouts, off the path of a reconcile.
//!
//! An Event is sent when it is new. The server forgets Events after an hour, so a warning is sent
//! again for as long as it stands, which raises its count. Its name is a hash of what it says, so
//! a host that has restarted finds it there, and stays silent.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use backon::Retryable;
use futures::StreamExt;
use jiff::Timestamp;
use pintle_model::json::{self, shorten};
use pintle_model::key::{Key, Kind};
use pintle_model::marks;
use pintle_model::plan::{Notice, Parent};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::api::{Api, ApiError};
use crate::clock::Clock;
use crate::tasks::{self, backoff};

/// Of the plugin's own, and again of the host's.
pub const MAX_PER_RECONCILE: usize = 10;
/// A parent may have a burst of Events, and then one at each interval.
const BURST: u32 = 30;
const INTERVAL: Duration = Duration::from_secs(10);
/// The longest that a standing warning goes unsaid. It is well within an Event's life.
const LONGEST_SILENCE: Duration = Duration::from_secs(20 * 60);
const MAX_WAITING: usize = 2048;
const RETRIES: usize = 4;

#[derive(Clone)]
pub struct Events {
    outbox: mpsc::Sender<Letter>,
    pending: Arc<AtomicUsize>,
    clock: Clock,
}

/// When a notice that stands is sent again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repeat {
    Never,
    /// With each try that fails.
    OnRetry,
    /// After this long, and then ever less often.
    After(Duration),
}

impl Repeat {
    /// For a failure that no retry would mend.
    pub const FAILURE: Self = Self::After(Duration::from_secs(60));
    /// For a warning about a parent that is served.
    pub const ADVICE: Self = Self::After(LONGEST_SILENCE);

    /// The pause after it was last sent, when it had stood for `age`.
    fn pause(self, age: Duration) -> Option<Duration> {
        match self {
            Self::Never => None,
            Self::OnRetry => Some(Duration::from_secs(1)),
            Self::After(first) => Some(age.clamp(first, LONGEST_SILENCE)),
        }
    }
}

/// What has been said of one parent.
#[derive(Default)]
pub struct Told {
    standing: Vec<Standing>,
    /// A whole reconcile has run. Before that, a former process may have said what seems new.
    settled: bool,
    /// When the parent's allowance will be full again.
    rested: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Standing {
    hash: u64,
    since: Instant,
    sent: Instant,
}

/// What came of [`Events::tell`].
#[derive(Default)]
pub struct Telling {
    pub new: Vec<Notice>,
    /// When to tell again, so that no standing warning expires.
    pub again: Option<Duration>,
}

struct Letter {
    key: Key,
    event: Value,
    /// It may be there already, and then need not be counted again.
    maybe_told: bool,
}

impl Events {
    pub fn start(api: Api, clock: Clock, stop: &CancellationToken) -> Self {
        let (outbox, mut letters) = mpsc::channel::<Letter>(MAX_WAITING);
        let pending = Arc::new(AtomicUsize::new(0));
        let counter = pending.clone();
        tasks::spawn(stop, async move {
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

    /// Sends the notices that are new or due again. After a `partial` reconcile, what was not
    /// given is still taken to stand.
    pub fn tell(
        &self,
        plugin: &str,
        parent: &Parent,
        notices: Vec<(Notice, Repeat)>,
        partial: bool,
        told: &mut Told,
    ) -> Telling {
        told.update(notices, partial, |notice, maybe_told| {
            self.send(self.letter(plugin, (&parent.key, parent.uid()), notice, maybe_told))
        })
    }

    /// Sends one Event about any object, named by its key and UID.
    pub fn announce(&self, plugin: &str, object: (&Key, &str), notice: &Notice) {
        self.send(self.letter(plugin, object, notice, false));
    }

    /// As [`Self::announce`], but the Event lies in this namespace, as the object's own takes none.
    pub fn announce_in(
        &self,
        namespace: &str,
        plugin: &str,
        object: (&Key, &str),
        notice: &Notice,
    ) {
        let mut letter = self.letter(plugin, object, notice, false);
        letter.key = letter.key.kind.key(namespace, letter.key.name.name());
        // The server lets only an Event with these fields lie apart from its object.
        let apart = json!({
            "metadata": {"namespace": namespace},
            "eventTime": self.clock.timestamp().replace('Z', ".000000Z"),
            "action": "Reconcile",
            "reportingComponent": marks::signature(plugin),
            "reportingInstance": "pintle",
        });
        json_patch::merge(&mut letter.event, &apart);
        self.send(letter);
    }

    /// Returns whether there was room for it.
    fn send(&self, letter: Letter) -> bool {
        let send = |place: mpsc::Permit<Letter>| {
            self.pending.fetch_add(1, Relaxed);
            place.send(letter);
        };
        self.outbox.try_reserve().map(send).is_ok()
    }

    fn letter(
        &self,
        plugin: &str,
        (Key { kind, name }, uid): (&Key, &str),
        Notice { warning, reason, message }: &Notice,
        maybe_told: bool,
    ) -> Letter {
        let r#type = if *warning { "Warning" } else { "Normal" };
        let hash = marks::hash::<8>(&[uid, r#type, reason, message]);
        let stem: String = name
            .name()
            .chars()
            .filter(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || *c == '-')
            .take(200)
            .collect();
        let event_name = format!("{}.{}", stem.trim_matches('-'), hex::encode(hash));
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
                "uid": uid,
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
    /// `send` is told whether a former process may have sent the notice, and says if it had room.
    fn update(
        &mut self,
        notices: Vec<(Notice, Repeat)>,
        partial: bool,
        mut send: impl FnMut(&Notice, bool) -> bool,
    ) -> Telling {
        let (mut before, now) = (std::mem::take(&mut self.standing), Instant::now());
        let mut telling = Telling::default();
        for (notice, repeat) in notices {
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&notice);
            if self.standing.iter().any(|it| it.hash == hash) {
                continue;
            }
            let due = |it: &Standing| Some(it.sent + repeat.pause(it.sent - it.since)?);
            let standing = match before.extract_if(.., |it| it.hash == hash).next() {
                // Repeats leave half of the allowance, so that they never crowd out news.
                Some(old) if due(&old).is_some_and(|due| due <= now) => {
                    let sent = self.spend(BURST / 2) && send(&notice, false);
                    Some(if sent { Standing { sent: now, ..old } } else { old })
                }
                Some(old) => Some(old),
                None if self.spend(BURST) && send(&notice, !self.settled) => {
                    telling.new.push(notice);
                    Some(Standing { hash, since: now, sent: now })
                }
                None => None,
            };
            if let Repeat::After(_) = repeat {
                let again = standing.as_ref().and_then(due).map_or(INTERVAL, |due| due - now);
                telling.again = telling.again.into_iter().chain([again.max(INTERVAL)]).min();
            }
            self.standing.extend(standing);
        }
        self.standing.extend(before.into_iter().filter(|_| partial).take(BURST as usize));
        self.settled |= !partial;
        telling
    }

    /// Takes one Event from the allowance, unless `most` of it are spent.
    fn spend(&mut self, most: u32) -> bool {
        let now = Instant::now();
        let rested = self.rested.map_or(now, |rested| rested.max(now)) + INTERVAL;
        let allowed = rested <= now + INTERVAL * most;
        self.rested = if allowed { Some(rested) } else { self.rested };
        allowed
    }
}

impl Letter {
    async fn deliver(&self, api: &Api) {
        let pauses = backoff(Duration::from_millis(200), Duration::from_secs(2));
        let posted = (|| self.post(api))
            .retry(pauses.with_max_times(RETRIES))
            .when(|error| error.is_transient() || error.code == 409);
        let Err(error) = posted.await else { return };
        // A namespace that is being deleted takes no Events.
        if error.code != 404 && !error.causes.iter().any(|it| it.reason == "NamespaceTerminating") {
            tracing::warn!("cannot send {}: {error}", self.key);
        }
    }

    async fn post(&self, api: &Api) -> Result<(), ApiError> {
        let Some(old) = api.get_value(&self.key.path()).await? else {
            let events = self.key.kind.path(self.key.name.namespace());
            return api.create(&events, &self.event).await.map(drop);
        };
        let time = |event: &Value| json::text(&event["lastTimestamp"]).parse::<Timestamp>().ok();
        let age = time(&self.event).zip(time(&old)).map(|(now, then)| now.duration_since(then));
        let expires_soon = age.is_none_or(|age| age.unsigned_abs() > LONGEST_SILENCE);
        if self.maybe_told && !(expires_soon && old["type"] == "Warning") {
            return Ok(());
        }
        let count = old["count"].as_u64().unwrap_or(1).saturating_add(1);
        let patch = json!({"count": count, "lastTimestamp": self.event["lastTimestamp"]});
        api.merge(&self.key.path(), "pintle", &patch).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    fn warning(message: &str, repeat: Repeat) -> Vec<(Notice, Repeat)> {
        vec![(Notice::warning("Failed", message.into()), repeat)]
    }

    /// Returns whether anything was sent, and when to tell again.
    fn tell(told: &mut Told, notices: Vec<(Notice, Repeat)>) -> (bool, Option<Duration>) {
        let mut sent = false;
        let telling = told.update(notices, false, |_, _| {
            sent = true;
            true
        });
        (sent, telling.again)
    }

    #[tokio::test(start_paused = true)]
    async fn a_standing_failure_is_told_ever_less_often_and_never_expires() {
        let (mut told, mut minutes) = (Told::default(), Vec::new());
        for _ in 0..8 {
            let (sent, again) = tell(&mut told, warning("full", Repeat::FAILURE));
            assert!(sent && !tell(&mut told, warning("full", Repeat::FAILURE)).0);
            minutes.push(again.unwrap().as_secs() / 60);
            advance(again.unwrap()).await;
        }
        assert_eq!(minutes, [1, 1, 2, 4, 8, 16, 20, 20]);
        assert_eq!(tell(&mut told, Vec::new()), (false, None));
    }

    #[tokio::test(start_paused = true)]
    async fn repeats_leave_room_for_news() {
        let (mut told, mut repeats) = (Told::default(), 0);
        for _ in 0..60 {
            repeats += usize::from(tell(&mut told, warning("full", Repeat::OnRetry)).0);
            advance(Duration::from_secs(1)).await;
        }
        assert!((15..=21).contains(&repeats), "{repeats}");
        assert!(tell(&mut told, warning("gone", Repeat::OnRetry)).0);
    }
}
