//! What the cache keeps of one object: its identity and labels always, its body only if wanted.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use anyhow::Context;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::key::{Key, Kind};
use crate::marks::{self, Mark};

#[derive(Clone, Debug)]
pub struct Entry {
    /// Version, UID, and each label's key and value, all ended by a zero byte.
    text: Arc<str>,
    pub ties: Option<Arc<Ties>>,
    pub body: Option<Body>,
    /// A hash of all but status and what the server keeps, for this process only. While it stays
    /// the same, nothing that the host writes can have drifted.
    pub substance: u64,
    /// When the cache last heard of it, on the store's own counter.
    pub(super) heard: u64,
    pub terminating: bool,
    /// It has been seen with the `orphan` finalizer, which does not stay for long.
    pub orphaning: bool,
    /// Its owner has found this substance to be as wanted, and needs the body no more.
    pub(super) settled: bool,
}

/// What binds an object to parents. Most objects have none.
#[derive(Debug, Default, PartialEq)]
pub struct Ties {
    pub owner: Option<Mark>,
    pub controller: Option<OwnerReference>,
    pub contributors: Vec<Mark>,
    /// It is a parent that some finalizer of the host's may be holding.
    pub noted: bool,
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
        let mut parts = self.text.split_terminator('\0').skip(2);
        std::iter::from_fn(move || Some((parts.next()?, parts.next()?)))
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels().find_map(|(name, value)| (name == key).then_some(value))
    }

    pub fn owner(&self) -> Option<Mark> {
        self.ties.as_ref()?.owner
    }

    /// The parents whose child it is, or that contribute to it.
    pub fn marks(&self) -> impl Iterator<Item = Mark> + '_ {
        self.ties.iter().flat_map(|ties| ties.owner.iter().chain(&ties.contributors).copied())
    }

    /// The object as far as it is known with no body.
    pub(super) fn outline(&self, key: &Key) -> Value {
        let mut outline = key.stub();
        outline["metadata"]["uid"] = self.uid().into();
        if self.labels().next().is_some() {
            outline["metadata"]["labels"] = json!(self.labels().collect::<BTreeMap<_, _>>());
        }
        outline
    }
}

/// Whether version `a` of an object is later than `b`. Versions that are not numbers have no
/// order, so any other counts as later.
pub(super) fn is_later(a: &str, b: &str) -> bool {
    match [a, b].iter().all(|version| version.bytes().all(|byte| byte.is_ascii_digit())) {
        true => (a.len(), a) > (b.len(), b),
        false => a != b,
    }
}

/// An object's JSON and then, after a zero byte, its `managedFields`, compressed.
#[derive(Clone, Debug)]
pub struct Body(Arc<[u8]>);

impl Body {
    /// Without `managedFields`.
    pub fn json(&self) -> Vec<u8> {
        self.parts().0
    }

    /// With `managedFields`.
    pub fn value(&self) -> serde_json::Result<Value> {
        let (json, managed) = self.parts();
        let mut value: Value = serde_json::from_slice(&json)?;
        value["metadata"]["managedFields"] = serde_json::from_slice(&managed)?;
        Ok(value)
    }

    pub(super) fn size(&self) -> usize {
        self.0.len()
    }

    fn parts(&self) -> (Vec<u8>, Vec<u8>) {
        let mut json = lz4_flex::decompress_size_prepended(&self.0).unwrap_or_default();
        let managed =
            json.split_off(json.iter().rposition(|&byte| byte == 0).map_or(0, |zero| zero + 1));
        json.pop();
        (json, managed)
    }
}

type Members<'a> = BTreeMap<Cow<'a, str>, &'a RawValue>;

/// An object from the server, split but not parsed, so that no depth of nesting is a problem.
pub(super) struct Received<'a> {
    pub key: Key,
    pub entry: Entry,
    /// It is being deleted and nothing holds it, so the server has removed it.
    pub released: bool,
    /// None when the server sent only the metadata.
    members: Option<Members<'a>>,
    metadata: Members<'a>,
    managed: &'a str,
}

impl<'a> Received<'a> {
    pub fn parse(kind: &Kind, json: &'a [u8], whole: bool) -> anyhow::Result<Self> {
        let mut members: Members = serde_json::from_slice(json)?;
        let metadata = members.remove("metadata").context("it has no metadata")?;
        let mut metadata: Members = serde_json::from_str(metadata.get())?;
        let managed = metadata.remove("managedFields").map_or("[]", RawValue::get);
        // The items of a list of built-in objects have neither.
        members.retain(|name, _| name != "apiVersion" && name != "kind");

        let text = |name: &str| field::<String>(&metadata, name);
        let key = kind.key(&text("namespace"), &text("name"));
        let labels: BTreeMap<String, String> = field(&metadata, "labels");
        let finalizers: Vec<String> = field(&metadata, "finalizers");
        let terminating = metadata.contains_key("deletionTimestamp");
        let (version, uid) = (text("resourceVersion"), text("uid"));
        anyhow::ensure!(!version.is_empty(), "it has no resourceVersion");

        let mut substance = DefaultHasher::new();
        if super::is_watched_by_metadata(kind) {
            version.hash(&mut substance);
        } else {
            let lasting = members.iter().filter(|(name, _)| *name != "status");
            let lasting =
                lasting.chain(metadata.iter().filter(|(name, _)| *name != "resourceVersion"));
            lasting.for_each(|(name, value)| (name, value.get()).hash(&mut substance));
        }

        let owner = labels.get(marks::OWNER_LABEL).and_then(|label| Mark::from_label(label, &key));
        let references: Vec<OwnerReference> =
            owner.map(|_| field(&metadata, "ownerReferences")).unwrap_or_default();
        let annotations =
            || field::<BTreeMap<String, IgnoredAny>>(&metadata, "annotations").into_keys();
        let ties = Ties {
            owner,
            controller: references.into_iter().find(|reference| reference.controller),
            contributors: contributors(managed),
            noted: terminating
                && annotations()
                    .chain(finalizers.clone())
                    .any(|name| name.starts_with(marks::PREFIX)),
        };

        let words =
            [&version, &uid].into_iter().chain(labels.iter().flat_map(|(key, value)| [key, value]));
        let entry = Entry {
            text: words.flat_map(|word| [word.as_str(), "\0"]).collect::<String>().into(),
            ties: (ties != Ties::default()).then(|| Arc::new(ties)),
            body: None,
            substance: substance.finish(),
            heard: 0,
            terminating,
            orphaning: finalizers.iter().any(|name| name == "orphan"),
            settled: false,
        };
        let grace: u64 = field(&metadata, "deletionGracePeriodSeconds");
        let released =
            terminating && finalizers.is_empty() && grace == 0 && !kind.is("", "Namespace");
        Ok(Self { key, entry, released, members: whole.then_some(members), metadata, managed })
    }

    pub fn body(&self) -> Option<Body> {
        let (members, kind) = (self.members.as_ref()?, &self.key.kind);
        let mut json =
            format!(r#"{{"apiVersion":"{}","kind":"{}","metadata":"#, kind.api_version, kind.kind)
                .into_bytes();
        serde_json::to_writer(&mut json, &self.metadata).ok()?;
        for (name, value) in members {
            json.push(b',');
            serde_json::to_writer(&mut json, name).ok()?;
            json.push(b':');
            json.extend_from_slice(value.get().as_bytes());
        }
        json.extend_from_slice(b"}\0");
        json.extend_from_slice(self.managed.as_bytes());
        Some(Body(lz4_flex::compress_prepend_size(&json).into()))
    }
}

fn field<'a, T: Deserialize<'a> + Default>(metadata: &Members<'a>, name: &str) -> T {
    metadata.get(name).and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

fn contributors(managed: &str) -> Vec<Mark> {
    #[derive(Deserialize)]
    struct Managed<'a> {
        #[serde(borrow, default)]
        manager: Cow<'a, str>,
    }

    // Every child names the host, and few have a contribution, so the text is searched first.
    let mut names = managed.split(marks::PREFIX).skip(1).filter_map(|rest| rest.split('"').next());
    let possible = names.any(|name| name.contains('/'));
    let entries = possible.then(|| serde_json::from_str::<Vec<Managed>>(managed).ok());
    entries
        .flatten()
        .iter()
        .flatten()
        .filter_map(|entry| Mark::from_manager(&entry.manager))
        .collect()
}
