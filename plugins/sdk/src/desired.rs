//! What a call asks for. Nothing is written until the call has returned.

use std::ops::BitOr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::request::Request;
use crate::{Gauge, Halt, Kind, ObjectRef};

/// The objects, status and events that one call asks for.
///
/// Objects are anything that serialises to a manifest: a `k8s-openapi` type, a
/// [`custom_resource!`](crate::custom_resource) or a `json!` value. A namespace that is left out
/// is the parent's.
#[derive(Debug, Default)]
pub struct Desired {
    writes: Vec<Write>,
    /// How many of the writes, at their end, are for the last wave.
    last: usize,
    /// The first value that would not serialise. It fails the whole call.
    pub(crate) fault: Option<String>,
    pub(crate) awaited: Option<String>,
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

    /// What is new or changed after this is written only if all that came before succeeded. So put
    /// before it only what a later object needs, as a Pod does its config, or a leaf its CA.
    pub fn next_wave(&mut self) {
        self.add(Write::NextWave);
    }

    /// Puts what `ask` asks for in the call's last wave, however many are yet to come. It is for
    /// what nothing needs in order to start, such as a Service that must be there even if the call
    /// halts before it comes to the workload.
    pub fn in_last_wave(&mut self, ask: impl FnOnce(&mut Desired)) {
        let mut later = Desired::default();
        ask(&mut later);
        self.last += later.writes.len();
        self.writes.append(&mut later.writes);
        self.fault = self.fault.take().or(later.fault);
    }

    /// Leaves a child exactly as it is, or absent.
    pub fn keep(&mut self, object: ObjectRef) {
        self.add(Write::Keep(object));
    }

    /// Deletes a child of this parent, though the result is not complete.
    pub fn remove(&mut self, object: ObjectRef) {
        self.add(Write::Remove(object));
    }

    /// Says that it is routine to delete or recreate the children of this kind and name, in any
    /// namespace. With no name, that holds for all of the kind. It deletes nothing itself.
    ///
    /// A routine delete, such as a finished Job's, counts against neither the deletion brake nor
    /// an upgrade's deletion budget. Never say it of what holds data or serves traffic. Said of a
    /// Pod, it covers [`Self::evict`] and [`Self::delete_pod`], as for the next one in a rolling update.
    pub fn routine(&mut self, kind: Kind, name: Option<&str>) {
        self.add(Write::Routine(kind, name.map(String::from)));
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

    /// Evicts the Pod with this UID, which a workload among the parent's children must control. It
    /// waits, with the later waves, for as long as a disruption budget forbids it.
    pub fn evict(&mut self, pod: ObjectRef, uid: &str) {
        self.add(Write::Evict { pod, uid: uid.into() });
    }

    /// As [`Self::evict`], whatever the disruption budgets say.
    pub fn delete_pod(&mut self, pod: ObjectRef, uid: &str) {
        self.add(Write::DeletePod { pod, uid: uid.into() });
    }

    /// Gives a StatefulSet that has been asked for as a child [`Policy::RECREATE`], but its Pods go on
    /// running. Its selector must stay the same. A call may see it absent for a moment.
    pub fn recreate_around_pods(&mut self, stateful_set: ObjectRef) {
        self.add(Write::RecreateAroundPods(stateful_set));
    }

    /// Raises the claims of such a StatefulSet to the sizes in its claim templates. One that will not
    /// grow draws a Warning Event, and holds nothing back.
    pub fn grow_claims(&mut self, stateful_set: ObjectRef) {
        self.add(Write::GrowClaims(stateful_set));
    }

    /// For a finalizer: creates an object unless it is there. See [`Self::run_job`].
    pub fn run(&mut self, object: impl Serialize) {
        self.push(object, Write::Run);
    }

    /// A request that changes something. It is made at least once, and tried again until its answer
    /// is from 200 to 299. It is not repeated while each call asks for this key or reads it, so put in
    /// the key what makes the effect a new one. The key is one word, with no slash.
    pub fn effect(&mut self, key: &str, request: Request) {
        self.add(Write::Effect(key.into(), request.into()));
    }

    /// A sample, with a value for each of the gauge's labels. A call may give 100.
    pub fn gauge(&mut self, gauge: Gauge, labels: &[&str], value: f64) {
        let labels = labels.iter().map(|&label| label.into()).collect();
        self.add(Write::Gauge { name: gauge.name, labels, bits: value.to_bits() });
    }

    /// A merge patch for the parent's status: null removes a field, one that is left out stays,
    /// and a list is replaced whole. Several are applied in order.
    pub fn status(&mut self, patch: impl Serialize) {
        self.push(patch, Write::Status);
    }

    /// A Normal Event on the parent. One that the previous call also gave is not sent again.
    pub fn event(&mut self, reason: &str, message: impl Into<String>) {
        let (reason, message) = (reason.into(), message.into());
        self.add(Write::Event { warning: false, reason, message });
    }

    /// A Warning Event on the parent.
    pub fn warning(&mut self, reason: &str, message: impl Into<String>) {
        let (reason, message) = (reason.into(), message.into());
        self.add(Write::Event { warning: true, reason, message });
    }

    /// Sends a Warning Event, and gives the halt that waits for an input to change.
    pub fn stop(&mut self, reason: &str, cause: impl Into<String>) -> Halt {
        let cause = cause.into();
        self.warning(reason, &cause);
        Halt::Waiting(cause)
    }

    /// Leaves the parent to another operator, and gives the halt to end the call with. The host takes
    /// its finalizers and marks off the parent and the children, and deletes nothing. The call may ask
    /// for nothing else but status and Events. A guard has [`Outline::give_up`](crate::Outline::give_up).
    pub fn give_up(&mut self) -> Halt {
        self.add(Write::GiveUp);
        Halt::Paused
    }

    /// Asks for another call after this long at the latest. The earliest of several wins.
    pub fn wake_after(&mut self, delay: Duration) {
        self.add(Write::WakeAfter(delay));
    }

    /// Whether the product works now. A staged rollout waits for it.
    pub fn healthy(&mut self, healthy: bool) {
        self.add(Write::Healthy(healthy));
    }

    /// As `healthy(false)`, with what the `Ready` condition is to say.
    pub fn unhealthy(&mut self, cause: impl Into<String>) {
        self.awaited = Some(cause.into());
        self.healthy(false);
    }

    /// Says that every child and contribution has been listed.
    pub fn complete(&mut self) -> Complete {
        Complete(())
    }

    /// All that was asked for so far, in order.
    pub fn writes(&self) -> &[Write] {
        &self.writes
    }

    pub(crate) fn gives_up(&self) -> bool {
        self.writes.contains(&Write::GiveUp)
    }

    /// The place among the writes, and the JSON, of a child beside the parent.
    pub(crate) fn find_child(&self, kind: Kind, name: &str) -> Option<(usize, &[u8])> {
        #[derive(Deserialize)]
        struct Head {
            kind: String,
            metadata: Named,
        }
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }
        self.writes.iter().enumerate().find_map(|(place, write)| {
            let Write::Child(json, _) = write else { return None };
            let head: Head = serde_json::from_slice(json).ok()?;
            (head.kind == kind.kind && head.metadata.name == name).then_some((place, &**json))
        })
    }

    pub(crate) fn replace_child(&mut self, place: usize, object: Vec<u8>) {
        if let Some(Write::Child(json, _)) = self.writes.get_mut(place) {
            *json = object;
        }
    }

    fn add(&mut self, write: Write) {
        self.writes.insert(self.writes.len() - self.last, write);
    }

    fn push(&mut self, value: impl Serialize, write: impl FnOnce(Vec<u8>) -> Write) {
        match serde_json::to_vec(&value) {
            Ok(json) => self.add(write(json)),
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
    Send {
        secret: String,
        key: String,
        object: Vec<u8>,
    },
    Status(Vec<u8>),
    Event {
        warning: bool,
        reason: String,
        message: String,
    },
    WakeAfter(Duration),
    Healthy(bool),
    Routine(Kind, Option<String>),
    Evict {
        pod: ObjectRef,
        uid: String,
    },
    DeletePod {
        pod: ObjectRef,
        uid: String,
    },
    RecreateAroundPods(ObjectRef),
    GrowClaims(ObjectRef),
    Run(Vec<u8>),
    Effect(String, Box<Request>),
    /// The value is [`f64::from_bits`] of `bits`.
    Gauge {
        name: &'static str,
        labels: Vec<String>,
        bits: u64,
    },
    GiveUp,
}
