//! The ways in which a call can end short of a complete result.

use std::fmt;

/// Why a call stopped early. What it had already asked for is still written; nothing is pruned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// Not all is known yet. A change to something that was read, or the timer, brings the next call.
    Waiting(String),
    /// The parent is to be left alone: the host adds nothing of its own, not even a finalizer. What
    /// it has added stays, unless the halt comes from [`Desired::give_up`](crate::Desired::give_up).
    Paused,
    /// The host sends a Warning Event and tries again with backoff.
    Failed(String),
    /// The host sends a Warning Event. Nothing helps until an input changes.
    Invalid(String),
}

impl Halt {
    pub fn waiting(what: impl Into<String>) -> Self {
        Self::Waiting(what.into())
    }

    pub fn failed(cause: impl Into<String>) -> Self {
        Self::Failed(cause.into())
    }

    /// Name the field and the fix.
    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::Invalid(cause.into())
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting(text) | Self::Failed(text) | Self::Invalid(text) => f.write_str(text),
            Self::Paused => f.write_str("paused"),
        }
    }
}

/// So that `?` takes any error. The same inputs would give it again, so it is `Invalid`.
impl<E: std::error::Error> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Invalid(error.to_string())
    }
}
