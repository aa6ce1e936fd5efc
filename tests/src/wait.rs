//! Waiting for a state. Deadlines are generous, because they say nothing about speed.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a wait lasts before it fails. A debug host may first have to compile a plugin.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Waits until `check` holds.
#[track_caller]
pub fn eventually(what: &str, mut check: impl FnMut() -> bool) {
    eventually_some(what, || check().then_some(()));
}

/// Waits until `find` returns something.
#[track_caller]
pub fn eventually_some<T>(what: &str, find: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(PATIENCE, find) else { panic!("timed out waiting until {what}") };
    found
}

/// Asserts that `check` holds throughout the next `period`.
#[track_caller]
pub fn consistently(what: &str, period: Duration, mut check: impl FnMut() -> bool) {
    assert!(poll(period, || (!check()).then_some(())).is_none(), "no longer true: {what}");
}

/// Calls `find`, less and less often, until it returns something or `limit` has passed.
pub fn poll<T>(limit: Duration, mut find: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = find();
        if found.is_some() || start.elapsed() >= limit {
            return found;
        }
        sleep((start.elapsed() / 5).clamp(Duration::from_millis(10), Duration::from_millis(500)));
    }
}
