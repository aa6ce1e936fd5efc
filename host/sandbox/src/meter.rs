//! Counts a call's processor time, and keeps a long call out of everyone else's way.
//!
//! A call starts on the async worker that asked for it. Once it has run for one slice it goes on
//! in a thread of its own, a slice at a time, taking turns with its plugin's other long calls. So
//! a plugin that spins takes at most one core, and holds up no worker. After two long calls in
//! a row, the next does not start on a worker either.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::sync::{Notify, Semaphore};
use wasmtime::UpdateDeadline;

use crate::Fault;

const TICK: Duration = Duration::from_millis(2);
const SLICE: Duration = Duration::from_millis(4);
const MAX_LONG_IN_A_ROW: usize = 2;

/// Times are nanoseconds on the clock of the thread that is polling the call.
#[derive(Default)]
pub(crate) struct Meter {
    earlier_polls: AtomicU64,
    poll_began: AtomicU64,
}

/// Shared by the calls that may wait for each other.
pub(crate) struct Turns {
    next: Semaphore,
    long_in_a_row: AtomicUsize,
}

impl Default for Turns {
    fn default() -> Self {
        Self { next: Semaphore::new(1), long_in_a_row: AtomicUsize::new(0) }
    }
}

impl Meter {
    pub fn spent(&self) -> Duration {
        Duration::from_nanos(self.earlier_polls.load(Relaxed))
    }

    /// Decides, at each tick, whether the guest goes on.
    pub fn on_tick(&self, limit: Duration) -> wasmtime::Result<UpdateDeadline> {
        let running =
            Duration::from_nanos(thread_time().saturating_sub(self.poll_began.load(Relaxed)));
        if self.spent() + running > limit {
            return Err(Fault::Time(limit).into());
        }
        Ok(if running > SLICE { UpdateDeadline::Yield(1) } else { UpdateDeadline::Continue(1) })
    }

    /// Runs `call` to its end.
    pub async fn drive<T: Send + 'static>(
        self: &Arc<Self>,
        ticker: &Ticker,
        turns: &Turns,
        mut call: Pin<Box<dyn Future<Output = T> + Send>>,
    ) -> Result<T, Fault> {
        let short = std::future::poll_fn(|context| {
            let _ticking = ticker.hold();
            match self.poll(call.as_mut(), context) {
                Poll::Pending if self.spent() > SLICE => Poll::Ready(None),
                poll => poll.map(Some),
            }
        });
        if turns.long_in_a_row.load(Relaxed) < MAX_LONG_IN_A_ROW {
            if let Some(output) = short.await {
                turns.long_in_a_row.store(0, Relaxed);
                return Ok(output);
            }
            turns.long_in_a_row.fetch_add(1, Relaxed);
        }
        let woken = Arc::new(Woken(Notify::new()));
        loop {
            let (turn, ticking) = (turns.next.acquire().await, ticker.hold());
            let (meter, waker) = (self.clone(), Waker::from(woken.clone()));
            let slice = tokio::task::spawn_blocking(move || {
                (meter.poll(call.as_mut(), &mut Context::from_waker(&waker)), call)
            });
            match slice.await.map_err(|error| Fault::Trap(error.to_string()))? {
                (Poll::Ready(output), _) => {
                    if self.spent() <= SLICE {
                        turns.long_in_a_row.store(0, Relaxed);
                    }
                    return Ok(output);
                }
                (Poll::Pending, rest) => call = rest,
            }
            drop((turn, ticking));
            woken.0.notified().await;
        }
    }

    fn poll<T>(
        &self,
        call: Pin<&mut (dyn Future<Output = T> + Send)>,
        context: &mut Context,
    ) -> Poll<T> {
        let began = thread_time();
        self.poll_began.store(began, Relaxed);
        let poll = call.poll(context);
        self.earlier_polls.fetch_add(thread_time().saturating_sub(began), Relaxed);
        poll
    }
}

struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

#[allow(unsafe_code)]
fn thread_time() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live timespec, which is all that the call touches.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Interrupts running guests at each tick. It sleeps while none runs.
pub(crate) struct Ticker {
    running: Arc<AtomicUsize>,
    thread: Thread,
}

impl Ticker {
    pub fn start(engine: wasmtime::Engine) -> std::io::Result<Arc<Self>> {
        let running = Arc::new(AtomicUsize::new(0));
        let watched = Arc::downgrade(&running);
        let thread = thread::Builder::new().name("ticker".into()).spawn(move || {
            while let Some(running) = watched.upgrade().map(|running| running.load(Relaxed)) {
                if running == 0 {
                    thread::park();
                }
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        })?;
        Ok(Arc::new(Self { running, thread: thread.thread().clone() }))
    }

    fn hold(&self) -> Ticking<'_> {
        self.running.fetch_add(1, Relaxed);
        self.thread.unpark();
        Ticking(self)
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.running = Arc::default();
        self.thread.unpark();
    }
}

struct Ticking<'a>(&'a Ticker);

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Relaxed);
    }
}
