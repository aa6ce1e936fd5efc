//! The time that plugins see. Backoff and deadlines use tokio's clock instead.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::sync::watch;

/// Milliseconds since 1970. Clones share their setting.
#[derive(Clone, Debug)]
pub struct Clock {
    follows_system: bool,
    offset: watch::Sender<u64>,
}

impl Clock {
    pub fn system() -> Self {
        Self { follows_system: true, offset: watch::Sender::new(0) }
    }

    /// Stands still unless advanced.
    pub fn manual(now: u64) -> Self {
        Self { follows_system: false, offset: watch::Sender::new(now) }
    }

    pub fn now(&self) -> u64 {
        let system = self.follows_system.then(|| SystemTime::now().duration_since(UNIX_EPOCH).ok());
        let system = system.flatten().map_or(0, |since| since.as_millis() as u64);
        system.saturating_add(*self.offset.borrow())
    }

    /// Moves it on, which fires the timers that fall due.
    pub fn advance(&self, by: Duration) {
        let by = by.as_millis().try_into().unwrap_or(u64::MAX);
        self.offset.send_modify(|offset| *offset = offset.saturating_add(by));
    }

    /// Now, as Kubernetes writes a time.
    pub fn timestamp(&self) -> String {
        let seconds = i64::try_from(self.now() / 1000).unwrap_or(i64::MAX);
        jiff::Timestamp::from_second(seconds).unwrap_or(jiff::Timestamp::MAX).to_string()
    }

    pub async fn sleep_until(&self, time: u64) {
        let mut advanced = self.offset.subscribe();
        while let left @ 1.. = time.saturating_sub(self.now()) {
            // The system's time can jump, so a long sleep looks at it again now and then.
            let nap = Duration::from_millis(left.min(600_000));
            tokio::select! {
                _ = advanced.changed() => {}
                () = tokio::time::sleep(nap), if self.follows_system => {}
            }
        }
    }
}
