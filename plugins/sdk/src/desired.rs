//! What a call asks for. Nothing is written until the call has returned.

use std::ops::BitOr;
use std::time::Duration;

use serde::Serialize;

use crate::ObjectRef;

/// The objects, status and events that one call asks for.
///
/// Objects are anything that serialises to a manifest: a `k8s-openapi` type, a
/// [`custom_resource!`](crate::custom_resource) or a `json!` value. A namespace that is left out
/// is the parent's.
#[derive(Debug, Default)]
pub struct Desired {
    writes: Vec<Write>,
    /// The first value that would not serialise. It fails the whole call.
    pub(crate) fault: Option<String>,
}

/// Proof that a call has listed every child, so that the host may delete the others.
#[derive(Debug)]
#[must_use]
pub struct Complete(());

impl Desired {
    /// An object that the parent owns. It is deleted once a complete result omits it.
    pub fn child(&mut self, object: impl Serialize) {
        self.child_with(object, Policy::default());
    }

    pub fn child_with(&mut self, object: impl Serialize, policy: Policy) {
        self.push(object, |json| Write::Child(json, policy));
    }

    /// What follows is written only if all that came before succeeded. Put a password or a CA in
    /// an earlier wave than what derives from it.
    pub fn next_wave(&mut self) {
        self.writes.push(Write::NextWave);
    }

    /// Leaves a child exactly as it is, or absent.
    pub fn keep(&mut self, object: ObjectRef) {
        self.writes.push(Write::Keep(object));
    }

    /// Deletes a child of this parent, though the result is not complete.
    pub fn remove(&mut self, object: ObjectRef) {
        self.writes.push(Write::Remove(object));
    }

    /// Some fields of an object that exists anyway, with its `apiVersion`, `kind` and name; one
    /// for each object. They are withdrawn once a complete result omits them.
    pub fn contribute(&mut self, fields: impl Serialize) {
        self.push(fields, Write::Contribute);
    }

    /// A merge patch for the object as it was read, to change what others wrote. Never undone.
    pub fn amend(&mut self, object: ObjectRef, patch: impl Serialize) {
        self.push(patch, |json| Write::Amend(object, json));
    }

    /// An object for the cluster whose kubeconfig is under `key` in a Secret beside the parent.
    pub fn send(&mut self, secret: &str, key: &str, object: impl Serialize) {
        self.push(object, |object| Write::Send { secret: secret.into(), key: key.into(), object });
    }

    /// A merge patch for the parent's status: null removes a field, one that is left out stays,
    /// and a list is replaced whole. Several are applied in order.
    pub fn status(&mut self, patch: impl Serialize) {
        self.push(patch, Write::Status);
    }

    /// A Normal Event on the parent. One that the previous call also gave is not sent again.
    pub fn event(&mut self, reason: &str, message: impl Into<String>) {
        let (reason, message) = (reason.into(), message.into());
        self.writes.push(Write::Event { warning: false, reason, message });
    }

    /// A Warning Event on the parent.
    pub fn warning(&mut self, reason: &str, message: impl Into<String>) {
        let (reason, message) = (reason.into(), message.into());
        self.writes.push(Write::Event { warning: true, reason, message });
    }

    /// Asks for another call after this long at the latest. The earliest of several wins.
    pub fn wake_after(&mut self, delay: Duration) {
        self.writes.push(Write::WakeAfter(delay));
    }

    /// Whether the product works now. A staged rollout waits for it.
    pub fn healthy(&mut self, healthy: bool) {
        self.writes.push(Write::Healthy(healthy));
    }

    /// Says that every child and contribution has been listed.
    pub fn complete(&mut self) -> Complete {
        Complete(())
    }

    /// All that was asked for so far, in order.
    pub fn writes(&self) -> &[Write] {
        &self.writes
    }

    fn push(&mut self, value: impl Serialize, write: impl FnOnce(Vec<u8>) -> Write) {
        match serde_json::to_vec(&value) {
            Ok(json) => self.writes.push(write(json)),
            Err(error) => drop(self.fault.get_or_insert(format!("a value is not JSON: {error}"))),
        }
    }
}

/// How the host treats a child. Combine with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy(u8);

impl Policy {
    /// Create it, then leave its content alone.
    pub const CREATE_ONLY: Self = Self(1);
    /// Delete and create it again if the server refuses a change as immutable.
    pub const RECREATE: Self = Self(2);
    /// Never delete it, not even with the parent.
    pub const RETAIN: Self = Self(4);
    /// Take over an object of this name that has no controller.
    pub const ADOPT: Self = Self(8);

    /// The flags in the order of `policy` in the WIT package.
    pub const fn bits(self) -> u8 {
        self.0
    }
}

impl BitOr for Policy {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// One call of a [`Desired`] method. Bytes are JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Write {
    NextWave,
    Child(Vec<u8>, Policy),
    Keep(ObjectRef),
    Remove(ObjectRef),
    Contribute(Vec<u8>),
    Amend(ObjectRef, Vec<u8>),
    Send { secret: String, key: String, object: Vec<u8> },
    Status(Vec<u8>),
    Event { warning: bool, reason: String, message: String },
    WakeAfter(Duration),
    Healthy(bool),
}
