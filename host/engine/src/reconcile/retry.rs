//! When a parent is tried again. All here is a function of its arguments.

use std::time::Duration;

use pintle_cluster::tasks::{backoff, pause};
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
/// Conflicts in a row that are retried at once.
const FREE_CONFLICTS: u32 = 8;
/// Between writes that make no progress.
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// How a reconcile went, as far as the next one is concerned. From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Attempt {
    /// Whatever may still change will wake the parent.
    Settled,
    /// An object was not as planned.
    Conflicted,
    Failed,
}

/// The reconciles in a row that went wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Retry {
    failures: u32,
    conflicts: u32,
}

impl Retry {
    /// The state after one more attempt, and how soon to make the next.
    pub fn after(self, attempt: Attempt) -> (Self, Option<Duration>) {
        let conflicts =
            if attempt == Attempt::Conflicted { self.conflicts.saturating_add(1) } else { 0 };
        match attempt {
            Attempt::Settled => (Self::default(), None),
            Attempt::Conflicted if conflicts <= FREE_CONFLICTS => {
                (Self { conflicts, ..self }, Some(Duration::ZERO))
            }
            Attempt::Conflicted | Attempt::Failed => (
                Self { conflicts, failures: self.failures.saturating_add(1) },
                Some(pause(backoff(FIRST_PAUSE, LONGEST_BACKOFF), self.failures)),
            ),
        }
    }

    pub fn failures(self) -> u32 {
        self.failures
    }

    /// An edit or a new revision may have mended it, so the backoff begins anew.
    pub fn with_fresh_backoff(self) -> Self {
        Self { failures: 0, ..self }
    }
}

/// Writes in a row that made no progress. The first `FREE` of them are not slowed down.
#[derive(Clone, Copy, Default)]
pub(super) struct Streak<const FREE: u32> {
    count: u32,
    last: Option<Instant>,
}

impl<const FREE: u32> Streak<FREE> {
    pub fn count(&mut self, now: Instant) {
        *self = Self { count: self.count.saturating_add(1), last: Some(now) };
    }

    pub fn is_too_long(self) -> bool {
        self.count >= FREE
    }

    /// How long the next such write must still wait.
    pub fn left(self, now: Instant) -> Option<Duration> {
        Some(self.allowed()? - now).filter(|left| !left.is_zero())
    }

    /// Whether the last write has lasted, and so was progress after all.
    pub fn has_ended(self, now: Instant) -> bool {
        self.allowed().is_some_and(|allowed| now > allowed + LONGEST_PAUSE)
    }

    fn allowed(self) -> Option<Instant> {
        let over = self.count.checked_sub(FREE);
        let wait = over.map(|over| pause(backoff(FIRST_PAUSE, LONGEST_PAUSE), over));
        Some(self.last? + wait.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::Attempt::{Conflicted, Failed, Settled};
    use super::*;

    /// The delay after the last of these attempts, in milliseconds.
    fn delay(attempts: &[(Attempt, usize)]) -> Option<u128> {
        let attempts = attempts.iter().flat_map(|&(it, times)| std::iter::repeat_n(it, times));
        let (_, delay) = attempts.fold((Retry::default(), None), |(retry, _), it| retry.after(it));
        delay.map(|delay| delay.as_millis())
    }

    #[test]
    fn failures_back_off_and_a_few_conflicts_do_not() {
        for (case, attempts, expected) in [
            ("success", &[(Settled, 1)][..], None),
            ("a first failure", &[(Failed, 1)], Some(250)),
            ("a fourth", &[(Failed, 4)], Some(2000)),
            ("a thousandth", &[(Failed, 1000)], Some(300_000)),
            ("one after a success", &[(Failed, 9), (Settled, 1), (Failed, 1)], Some(250)),
            ("eight conflicts", &[(Conflicted, 8)], Some(0)),
            ("ten", &[(Conflicted, 10)], Some(500)),
            ("a conflict is no success", &[(Failed, 2), (Conflicted, 1), (Failed, 1)], Some(1000)),
        ] {
            assert_eq!(delay(attempts), expected, "{case}");
        }
    }

    #[test]
    fn a_streak_slows_down_and_ends_once_a_write_has_lasted() {
        let (mut streak, now) = (Streak::<2>::default(), Instant::now());
        let mut waits = Vec::new();
        for _ in 0..11 {
            streak.count(now);
            waits.push(streak.left(now).unwrap_or_default().as_millis());
        }
        assert_eq!(waits, [0, 250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000, 30_000]);
        assert!(!streak.has_ended(now + Duration::from_secs(60)));
        assert!(streak.has_ended(now + Duration::from_secs(61)));
    }
}
