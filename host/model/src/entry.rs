//! What the cache keeps of one object: its identity and labels always, its body only if wanted.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

pub use crate::body::{Body, Packer};
use crate::key::Key;
use crate::marks::OwnerId;

#[derive(Clone, Debug)]
pub struct Entry {
    /// Version, UID, the [`annotation_tag`]s in a row, and each label's key and value, all ended by
    /// a zero byte.
    pub(crate) text: Arc<str>,
    pub ties: Option<Arc<Ties>>,
    pub body: Option<Body>,
    /// A hash of all but status and what the server keeps, for this process only. While it stays
    /// the same, nothing that the host writes can have drifted.
    pub content_hash: u64,
    /// When the cache last heard of it, on the store's own counter.
    pub heard: u64,
    pub terminating: bool,
    /// It has been seen with the `orphan` finalizer, which does not stay for long.
    pub orphaning: bool,
    /// Its owner has found this content hash to be as wanted, and needs the body no more.
    pub settled: bool,
}

/// What binds an object to parents. Most objects have none.
#[derive(Debug, Default, PartialEq)]
pub struct Ties {
    pub owner: Option<OwnerId>,
    pub controller: Option<OwnerReference>,
    /// It has no owner, and a custom resource controls it: a [`Ties::tag`] of that one's UID.
    pub inheritor: Option<u64>,
    pub contributors: Vec<OwnerId>,
    /// It is a parent that some finalizer of the host's may be holding.
    pub noted: bool,
}

impl Ties {
    /// For this process only.
    pub fn tag(uid: &str) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(uid)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

impl Entry {
    pub fn version(&self) -> &str {
        self.text.split('\0').next().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.text.split('\0').nth(1).unwrap_or_default()
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut parts = self.text.split_terminator('\0').skip(3);
        std::iter::from_fn(move || Some((parts.next()?, parts.next()?)))
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels().find_map(|(name, value)| (name == key).then_some(value))
    }

    /// Whether it has a label or an annotation of one of these keys.
    pub fn has_any(&self, keys: &[String]) -> bool {
        let tags = self.text.split('\0').nth(2).unwrap_or_default().as_bytes().as_chunks().0;
        keys.iter().any(|key| self.label(key).is_some() || tags.contains(&annotation_tag(key)))
    }

    pub fn owner(&self) -> Option<OwnerId> {
        self.ties.as_ref()?.owner
    }

    pub fn inheritor(&self) -> Option<u64> {
        self.ties.as_ref()?.inheritor
    }

    /// The parents whose child it is, or that contribute to it.
    pub fn owner_ids(&self) -> impl Iterator<Item = OwnerId> + '_ {
        self.ties.iter().flat_map(|ties| ties.owner.iter().chain(&ties.contributors).copied())
    }

    /// The object as far as it is known with no body.
    pub fn outline(&self, key: &Key) -> Value {
        let mut outline = key.stub();
        outline["metadata"]["uid"] = self.uid().into();
        if self.labels().next().is_some() {
            outline["metadata"]["labels"] = json!(self.labels().collect::<BTreeMap<_, _>>());
        }
        outline
    }
}

/// Stands for an annotation's key, in a fraction of its room: 42 bits of a hash, as printable ASCII.
pub(crate) fn annotation_tag(key: &str) -> [u8; 7] {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(key);
    std::array::from_fn(|place| b'0' + (hash >> (6 * place)) as u8 % 64)
}

/// Whether version `a` of an object is later than `b`. Versions that are not numbers have no
/// order, so any other counts as later.
pub fn is_later(a: &str, b: &str) -> bool {
    match [a, b].iter().all(|version| version.bytes().all(|byte| byte.is_ascii_digit())) {
        true => (a.len(), a) > (b.len(), b),
        false => a != b,
    }
}
