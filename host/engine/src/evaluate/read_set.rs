//! All that one call has been told.

use std::collections::{BTreeMap, HashMap, HashSet};

use pintle_cluster::cache::Fields;
use pintle_model::contract::Reply;
use pintle_model::entry::Entry;
use pintle_model::key::{Key, Kind};
use pintle_model::mask::Mask;
use pintle_model::outside::Request;
use pintle_model::selector::Selector;
use pintle_sandbox::Availability;

#[derive(Debug, Default)]
pub struct ReadSet {
    pub reads: Vec<Read>,
    pub mask: Mask,
    pub saw_refusals: bool,
    pub drew_random: bool,
    /// The namespaces that it asked about, and whether each is trusted.
    pub trust: BTreeMap<String, bool>,
    /// Why an answer may have been out of date. Nothing new may be written on such a call's word.
    pub uncertain: Option<String>,
    /// The first version seen of each object; none if it was absent.
    versions: HashMap<Key, Option<String>>,
    /// The versions of Secrets that the mask holds. A copy for each read would have no bound.
    masked: HashSet<(Key, String)>,
}

#[derive(Clone, Debug)]
pub enum Read {
    Get {
        key: Key,
        fields: Fields,
        found: bool,
    },
    /// The empty namespace is all that are watched.
    List {
        kind: Kind,
        namespace: String,
        selector: Selector,
        fields: Fields,
        found: Vec<Key>,
    },
    Availability {
        kind: Kind,
        answer: Availability,
    },
    Allows {
        account: String,
        verb: String,
        object: Key,
        answer: bool,
    },
    Fetch {
        request: Box<Request>,
        reply: Reply,
    },
    /// A list in the cluster that this Secret leads to, as a case names it.
    ListRemote {
        secret: Key,
        list: String,
        reply: Reply,
    },
    Effect {
        key: String,
        reply: Reply,
    },
    ServerVersion(String),
}

impl Read {
    /// None unless it is about a kind of this cluster.
    pub fn kind(&self) -> Option<&Kind> {
        match self {
            Self::Get { key, .. } | Self::Allows { object: key, .. } => Some(&key.kind),
            Self::List { kind, .. } | Self::Availability { kind, .. } => Some(kind),
            _ => None,
        }
    }
}

impl ReadSet {
    /// Whether the call was told `pending`, so that a reply will bring another.
    pub fn awaits_reply(&self) -> bool {
        self.reads.iter().any(|read| match read {
            Read::Fetch { reply, .. } | Read::ListRemote { reply, .. } => *reply == Reply::Pending,
            _ => false,
        })
    }

    /// Whether the call was told about this object.
    pub fn saw(&self, key: &Key) -> bool {
        self.versions.contains_key(key)
    }

    pub fn was_denied_trust(&self) -> bool {
        self.trust.values().any(|is_trusted| !is_trusted)
    }

    /// Whether the call decided on something other than what is now `live`.
    pub fn is_outdated(&self, key: &Key, live: Option<&Entry>) -> bool {
        let missed = |read: &Read| match (read, live) {
            (Read::List { kind, namespace, selector, .. }, Some(live)) => {
                *kind == key.kind
                    && key.name.is_in(namespace)
                    && selector.matches(|label| live.label(label))
            }
            _ => false,
        };
        match self.versions.get(key) {
            Some(seen) => seen.as_deref() != live.map(Entry::version),
            None => self.reads.iter().any(missed),
        }
    }

    pub fn note(&mut self, key: &Key, entry: Option<&Entry>) {
        self.versions
            .entry(key.clone())
            .or_insert_with(|| entry.map(|entry| entry.version().into()));
        if let Some(entry @ Entry { body: Some(body), .. }) = entry.filter(|_| key.is_secret())
            && self.masked.insert((key.clone(), entry.version().into()))
        {
            self.mask.add(body.json());
        }
    }
}
