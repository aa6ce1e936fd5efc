//! Whether this process may write. Leader election moves it.

use std::time::Instant;

use tokio::sync::watch;

/// Open by default. Clones share their state.
///
/// It is checked just before each write is sent, against a clock that goes on while the process
/// is frozen, so a leader that thaws after its lease has run out sends nothing.
#[derive(Clone, Debug, Default)]
pub struct WriteGate(watch::Sender<(State, u64)>);

#[derive(Clone, Copy, Debug, Default)]
enum State {
    #[default]
    Open,
    Until(Instant),
    Shut,
}

impl WriteGate {
    pub fn open_until(&self, deadline: Instant) {
        self.0.send_modify(|(state, term)| {
            *term += u64::from(!state.is_open());
            *state = State::Until(deadline);
        });
    }

    pub fn shut(&self) {
        self.0.send_modify(|(state, _)| *state = State::Shut);
    }

    pub fn is_open(&self) -> bool {
        self.0.borrow().0.is_open()
    }

    /// Counts how often it has opened again. Between two terms another host may have led.
    pub fn term(&self) -> u64 {
        self.0.borrow().1
    }

    pub async fn opened(&self) {
        // It cannot fail while we hold the sender.
        self.0.subscribe().wait_for(|(state, _)| state.is_open()).await.ok();
    }
}

impl State {
    fn is_open(self) -> bool {
        match self {
            Self::Open => true,
            Self::Until(deadline) => Instant::now() < deadline,
            Self::Shut => false,
        }
    }
}
