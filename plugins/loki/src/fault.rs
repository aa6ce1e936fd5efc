//! Why a stack is Degraded.

use pintle_sdk::build::BuildError;
use pintle_sdk::prelude::*;

/// The reason and message of a `Degraded` condition. The message names the field or the object,
/// and never holds a Secret's value.
#[derive(Clone, Debug)]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
}

impl Fault {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    /// For what the stock operator has no reason of its own.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new("InvalidConfiguration", message)
    }
}

impl From<Halt> for Fault {
    fn from(halt: Halt) -> Self {
        Self::invalid(halt.to_string())
    }
}

impl From<BuildError> for Fault {
    fn from(error: BuildError) -> Self {
        Self::invalid(error.to_string())
    }
}
