//! Background tasks that end with their owner, and the pauses between their tries.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// A task that also ends when this is dropped.
pub type Scoped = AbortOnDropHandle<()>;

/// Runs a task until it ends or `stop` is cancelled. It is not polled again after that.
pub fn spawn(
    stop: &CancellationToken,
    task: impl Future<Output = ()> + Send + 'static,
) -> JoinHandle<()> {
    let (stop, task) = (stop.clone(), Box::pin(task));
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = stop.cancelled() => {}
            () = task => {}
        }
    })
}

pub fn scoped(stop: &CancellationToken, task: impl Future<Output = ()> + Send + 'static) -> Scoped {
    AbortOnDropHandle::new(spawn(stop, task))
}

/// Pauses that double from `first` to `longest`, without end.
pub const fn backoff(first: Duration, longest: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times()
}

/// The pause of a [`backoff`] that follows so many earlier failures in a row.
pub fn pause(backoff: ExponentialBuilder, earlier: u32) -> Duration {
    backoff.build().take(earlier.min(32) as usize + 1).last().unwrap_or_default()
}

/// Locks even if a holder panicked: one parent's failure must not stop every other.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
