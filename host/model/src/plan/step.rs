//! One write that the planner asks for.

use litemap::LiteMap;
use serde_json::Value;

use super::digest::Digest;
use super::fields::Drift;
use super::intent::Child;
use super::manifest::Fingerprint;
use crate::entry::Entry;
use crate::key::Key;
use crate::outside::Request;

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub key: Key,
    /// The UID and version of the live object that the step was planned for.
    pub guard: Option<(String, String)>,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// It is as wanted.
    Unchanged(Verified),
    /// `repair` is set when someone has undone what we wrote.
    Create {
        object: Value,
        repair: Option<Drift>,
    },
    Update(Update),
    /// A merge patch that marks a create-only child as ours.
    Claim(Value),
    /// A merge patch that takes our marks off a child.
    Disown(Value),
    Contribute {
        fields: Value,
        repair: Option<Drift>,
    },
    Withdraw,
    Amend(Value),
    Delete,
    Evict,
    /// A claim is to ask for this size.
    Grow(String),
    /// An effect.
    Request(Box<Request>),
    Send {
        secret: Key,
        entry: String,
        object: Value,
    },
    /// It is being deleted, and can be made again once it has gone.
    Await {
        finalizers: Vec<String>,
        /// Until then it is as it should be.
        as_wanted: bool,
    },
    /// Nothing can be planned, as the object could not be read, for this reason.
    Unknown(String),
    Refuse {
        code: u16,
        message: String,
    },
}

impl Action {
    /// Whether it changes an object of this cluster.
    pub fn writes_here(&self) -> bool {
        !matches!(
            self,
            Self::Unchanged(_)
                | Self::Send { .. }
                | Self::Request(_)
                | Self::Await { .. }
                | Self::Unknown(_)
                | Self::Refuse { .. }
        )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub object: Value,
    /// A merge patch of metadata that must go first.
    pub prepare: Option<Value>,
    /// It gains a controller reference.
    pub adopts: bool,
    pub recreate: bool,
    /// If it is recreated, then around its Pods.
    pub keeps_pods: bool,
    /// What is wanted is not what was last applied.
    pub changes: bool,
    /// Others hold our fields, or will after the apply: see [`without_heirs`](super::without_heirs).
    pub restored: bool,
    /// It has no `managedFields`, and needs some before its fields can be taken back.
    pub untracked: bool,
    pub repair: Option<Drift>,
    /// A former manager that has taken a wanted field while the host was tending the child.
    pub rival: Option<String>,
}

/// Proof that an object was as wanted, which spares later reconciles its body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verified {
    pub intent: [u8; 8],
    pub content_hash: u64,
    /// The parent has been served ever since, so nobody else has had leave to write the object.
    pub tended: bool,
    pub(super) held: Digest,
    /// What the intent was made from, and whether it sets `spec.replicas`.
    pub(super) source: Option<(Fingerprint, bool)>,
}

impl Verified {
    pub fn new(intent: [u8; 8], entry: &Entry, held: Digest) -> Self {
        Self { intent, content_hash: entry.content_hash, tended: true, held, source: None }
    }

    /// Lets the next call's child be known by its text, if that is what this proof is of.
    pub fn remember(&mut self, child: &Child) {
        let fingerprint = child.fingerprint.filter(|_| child.hash == self.intent);
        self.source = fingerprint.map(|it| (it, child.sets_replicas));
    }
}

/// A sorted vector, as every parent has one, and a tree takes several times the room for a few.
pub type Proofs = LiteMap<Key, Verified>;
