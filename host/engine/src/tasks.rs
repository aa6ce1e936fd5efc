//! Background tasks that end with their owner, and work that gives way to other work.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use tokio::sync::{Semaphore, watch};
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

/// Lets work compute on all of the runtime's threads but one, which stays free for what is urgent.
pub(crate) struct Leisure(Semaphore);

impl Default for Leisure {
    fn default() -> Self {
        let threads = tokio::runtime::Handle::current().metrics().num_workers();
        Self(Semaphore::new(threads.saturating_sub(1).max(1)))
    }
}

impl Leisure {
    /// It has a turn only while it is polled, so what it waits for holds up no other.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            let turn = self.0.acquire().await;
            // The runtime looks at its sockets before it comes back to a task that has yielded.
            tokio::task::yield_now().await;
            if let Poll::Ready(output) = futures::poll!(work.as_mut()) {
                return output;
            }
            drop(turn);
            futures::pending!();
        }
    }
}

/// Locks even if a holder panicked: one parent's failure must not stop every other.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
