//! Tells when files may have changed, and which of them are still being written.
//!
//! Events only say when to look. What has changed is found by comparing [`FileStamp`]s, so a
//! swapped link counts like a write, and a file system with no events is served by polling.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use notify_debouncer_full::notify::event::{AccessKind, AccessMode, ModifyKind};
use notify_debouncer_full::notify::{
    self, Event, EventHandler, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode,
};
use notify_debouncer_full::{Config, DebounceEventResult, Debouncer, NoCache, new_debouncer_opt};
use pintle_cluster::tasks::lock;
use tokio::sync::Notify;
use tokio::time::timeout;

/// How long the debouncer gathers the events of one file.
const DEBOUNCE: Duration = Duration::from_millis(2);
/// A change counts once no event has come for this long. By then those of the change itself have.
const QUIET: Duration = Duration::from_millis(10);
/// How long a folder that is never quiet may put a change off.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long a file that was written to counts as unfinished, unless it is seen to be closed.
const WRITING: Duration = Duration::from_secs(if cfg!(target_os = "linux") { 60 } else { 1 });

pub struct Watcher {
    /// None where the system refuses to watch.
    debouncer: Option<Mutex<Debouncer<Writes, NoCache>>>,
    news: Arc<News>,
    poll: Duration,
}

#[derive(Default)]
struct News {
    stirred: Notify,
    /// The names of files that are being written. The first lines of a config can be a valid one.
    unfinished: Mutex<HashMap<OsString, Instant>>,
}

impl Watcher {
    /// With no event, a look is due after `poll`.
    pub fn new(poll: Duration) -> Self {
        let news = Arc::new(News::default());
        let teller = news.clone();
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = Config::default()
            .with_timeout(DEBOUNCE)
            .with_notify_config(notify::Config::default().with_event_kinds(kinds));
        let debouncer =
            new_debouncer_opt(config, move |events| teller.take(events), NoCache::new())
                .inspect_err(|error| {
                    tracing::warn!("files are polled, as they cannot be watched: {error}")
                });
        Self { debouncer: debouncer.ok().map(Mutex::new), news, poll }
    }

    /// Listens to the entries of a folder. Call it before each look, as a folder that is replaced
    /// takes its watch with it.
    pub fn watch(&self, folder: &Path) {
        let folder = if folder == "" { Path::new(".") } else { folder };
        if let Some(debouncer) = &self.debouncer
            && let Err(error) = lock(debouncer).watch(folder, RecursiveMode::NonRecursive)
        {
            tracing::debug!("{} is polled, as it cannot be watched: {error}", folder.display());
        }
    }

    /// Returns when a look may find something else.
    pub async fn changed(&self) {
        self.stirs_within(self.poll).await;
    }

    /// What `look` finds once the files are at rest, or at once if that is nothing new.
    pub async fn settle<T>(&self, look: impl Fn() -> T, is_new: impl Fn(&T) -> bool) -> T {
        let began = Instant::now();
        loop {
            let found = look();
            if !is_new(&found) || !self.stirs_within(QUIET).await {
                return found;
            }
            if began.elapsed() > PATIENCE {
                self.news.stirred.notify_one();
                return found;
            }
        }
    }

    /// Whether someone has written to the file and not yet closed it. Ask after [`Self::settle`].
    pub fn is_unfinished(&self, file: &Path) -> bool {
        let written =
            file.file_name().and_then(|name| lock(&self.news.unfinished).get(name).copied());
        written.is_some_and(|written| written.elapsed() < WRITING)
    }

    async fn stirs_within(&self, time: Duration) -> bool {
        timeout(time, self.news.stirred.notified()).await.is_ok()
    }
}

impl News {
    fn take(&self, events: DebounceEventResult) {
        let events = events.unwrap_or_else(|errors| {
            tracing::debug!("events of files were lost, so they are looked at: {errors:?}");
            Vec::new()
        });
        let mut unfinished = lock(&self.unfinished);
        unfinished.retain(|_, written| written.elapsed() < WRITING);
        for event in &events {
            for name in event.paths.iter().filter_map(|path| path.file_name()) {
                match event.kind {
                    WRITE => unfinished.insert(name.into(), Instant::now()),
                    EventKind::Modify(ModifyKind::Metadata(_)) => None,
                    _ => unfinished.remove(name),
                };
            }
        }
        self.stirred.notify_one();
    }
}

/// What [`Writes`] calls a write.
const WRITE: EventKind = EventKind::Access(AccessKind::Open(AccessMode::Write));

/// The system's watcher, with writes under another name. The debouncer drops a `Modify` that
/// follows a `Create`, and a new file that is half written would then look like a finished link.
struct Writes(RecommendedWatcher);

impl notify::Watcher for Writes {
    fn new<F: EventHandler>(mut handler: F, config: notify::Config) -> notify::Result<Self> {
        let rename = |event: Event| match event.kind {
            EventKind::Modify(ModifyKind::Data(_)) => event.set_kind(WRITE),
            _ => event,
        };
        let handle = move |event: notify::Result<Event>| handler.handle_event(event.map(rename));
        RecommendedWatcher::new(handle, config).map(Self)
    }

    fn watch(&mut self, path: &Path, mode: RecursiveMode) -> notify::Result<()> {
        self.0.watch(path, mode)
    }

    fn unwatch(&mut self, path: &Path) -> notify::Result<()> {
        self.0.unwatch(path)
    }

    fn kind() -> notify::WatcherKind {
        RecommendedWatcher::kind()
    }
}

/// Changes whenever a file is written or replaced, through links too.
#[derive(Clone, Debug, PartialEq)]
pub enum FileStamp {
    Absent,
    Present {
        inode: u64,
        size: u64,
        changed: (i64, i64),
    },
    /// Something is or may be there, such as a link to nowhere. This says what is wrong with it.
    Unreadable(String),
}

impl FileStamp {
    pub fn of(path: &Path) -> Self {
        match fs::metadata(path) {
            Ok(file) if file.is_file() => {
                let changed = (file.ctime(), file.ctime_nsec());
                Self::Present { inode: file.ino(), size: file.len(), changed }
            }
            // To open a pipe would be to wait for its other end.
            Ok(_) => Self::Unreadable("it is not a regular file".into()),
            Err(error) => Self::failed(path, &error),
        }
    }

    fn failed(path: &Path, error: &io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound if path.is_symlink() => {
                Self::Unreadable("it is a link to a file that does not exist".into())
            }
            ErrorKind::NotFound => Self::Absent,
            _ => Self::Unreadable(error.to_string()),
        }
    }

    pub fn is_absent(&self) -> bool {
        *self == Self::Absent
    }

    /// Whether there is a file to read. It is an error if that is unknown.
    pub fn is_readable(&self, path: &Path) -> anyhow::Result<bool> {
        match self {
            Self::Unreadable(cause) => anyhow::bail!("cannot read {}: {cause}", path.display()),
            _ => Ok(!self.is_absent()),
        }
    }
}
