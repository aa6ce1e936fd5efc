//! Keeps the backlog of a start or a swap from delaying what has just changed.

use std::task::Poll;

use tokio::sync::Semaphore;

/// Lets work compute on all of the runtime's threads but one, which stays free for what is urgent.
pub(crate) struct BacklogLimiter(Semaphore);

impl Default for BacklogLimiter {
    fn default() -> Self {
        let threads = tokio::runtime::Handle::current().metrics().num_workers();
        Self(Semaphore::new(threads.saturating_sub(1).max(1)))
    }
}

impl BacklogLimiter {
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
