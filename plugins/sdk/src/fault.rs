//! A fault that has a reason, for a condition or an Event.

use std::fmt;

use crate::Halt;
use crate::build::BuildError;

/// What keeps a parent from being served. `?` makes one of a [`Halt`] or a [`BuildError`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// One word in CamelCase, which programs may match.
    pub reason: &'static str,
    /// Names the field or the object and the fix, and never holds a Secret's value.
    pub message: String,
}

impl Fault {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    /// With the reason `InvalidConfiguration`, for what has none of its own.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new("InvalidConfiguration", message)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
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
