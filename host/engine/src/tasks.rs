//! Background tasks that end with their owner.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;
use tokio::task::AbortHandle;

/// Spawns tasks that can all be stopped at once. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Tasks(watch::Sender<bool>);

impl Tasks {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let (mut stopped, task) = (self.0.subscribe(), Box::pin(task));
        let task = tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = stopped.wait_for(|stopped| *stopped) => {}
                () = task => {}
            }
        });
        task.abort_handle()
    }

    /// As [`Self::spawn`], for a task that also ends when the result is dropped.
    pub fn scoped(&self, task: impl Future<Output = ()> + Send + 'static) -> Scoped {
        Scoped(self.spawn(task))
    }

    pub fn stop(&self) {
        self.0.send_replace(true);
    }
}

pub(crate) struct Scoped(AbortHandle);

impl Drop for Scoped {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Locks even if a holder panicked: one parent's failure must not stop every other.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
