//! Makes an entry of an object that the server sent.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::entry::{Body, Entry, Packer, Ties, annotation_tag};
use crate::json::Raw;
use crate::key::{Key, Kind, group_of, is_custom};
use crate::marks::{self, OwnerId};

pub struct Received<'a> {
    pub key: Key,
    pub entry: Entry,
    /// It is being deleted and nothing holds it, so the server has removed it.
    pub released: bool,
    /// None when the server sent only the metadata.
    object: Option<Raw<'a>>,
}

impl<'a> Received<'a> {
    pub fn new(kind: &Kind, object: Raw<'a>, whole: bool) -> anyhow::Result<Self> {
        let metadata = object.get("metadata");
        let field = |name: &str| metadata.get(name);
        let key = kind.key(&field("namespace").text(), &field("name").text());
        let (version, uid) = (field("resourceVersion").text(), field("uid").text());
        anyhow::ensure!(!version.is_empty(), "it has no resourceVersion");
        let (labels, finalizers) = (field("labels"), field("finalizers").items().map(Raw::text));
        let terminating = field("deletionTimestamp").exists();

        let mut content_hash = DefaultHasher::new();
        if kind.is_watched_by_metadata() {
            version.hash(&mut content_hash);
        } else {
            // The items of a list of built-in objects have no version or kind.
            let lasting = without(object, &["apiVersion", "kind", "metadata", "status"]);
            let lasting = lasting.chain(without(metadata, &["resourceVersion", "managedFields"]));
            lasting.for_each(|(name, value)| (name.json(), value.json()).hash(&mut content_hash));
        }

        let owner = OwnerId::from_label(&labels.get(marks::OWNER_LABEL).text(), &key);
        let mut references = field("ownerReferences").items();
        let controller = references.find(|it| it.get("controller").json() == "true");
        let managers = field("managedFields").items().map(|entry| entry.get("manager").text());
        if owner.is_some() {
            // Its owner must look at a child whose `managedFields` have been wiped.
            managers.clone().any(|it| it.starts_with(marks::PREFIX)).hash(&mut content_hash);
        }
        let annotations = field("annotations").members().map(|(name, _)| name.text());
        let ties = Ties {
            owner,
            controller: controller.filter(|_| owner.is_some()).and_then(Raw::parse),
            inheritor: controller
                .filter(|it| owner.is_none() && is_custom(group_of(&it.get("apiVersion").text())))
                .map(|it| Ties::tag(&it.get("uid").text())),
            contributors: managers.filter_map(|manager| OwnerId::from_manager(&manager)).collect(),
            noted: terminating
                && annotations
                    .clone()
                    .chain(finalizers.clone())
                    .any(|it| it.starts_with(marks::PREFIX)),
        };

        let mut text = String::with_capacity(64 + labels.json().len());
        let labels = labels.members().flat_map(|(key, value)| [key.text(), value.text()]);
        let tags = annotations.flat_map(|key| annotation_tag(&key)).map(char::from).collect();
        [version, uid, tags].into_iter().chain(labels).for_each(|word| text.extend([&word, "\0"]));
        let entry = Entry {
            text: text.into(),
            ties: (ties != Ties::default()).then(|| Arc::new(ties)),
            body: None,
            content_hash: content_hash.finish(),
            heard: 0,
            terminating,
            orphaning: finalizers.clone().any(|name| name == "orphan"),
            settled: false,
        };
        let released = terminating
            && finalizers.count() == 0
            && field("deletionGracePeriodSeconds").parse::<u64>().unwrap_or_default() == 0
            && !kind.is("", "Namespace");
        Ok(Self { key, entry, released, object: whole.then_some(object) })
    }

    /// The same under another watch of its kind.
    pub fn under(&self, kind: &Kind) -> Self {
        Self { key: self.key.under(kind), entry: self.entry.clone(), ..*self }
    }

    pub fn body(&self) -> Option<Body> {
        self.body_by(&mut Packer::default())
    }

    /// For one of many that are kept. A Secret is never a sample, which would outlast it.
    pub fn body_among(&self, others: &mut Packer) -> Option<Body> {
        if self.key.is_secret() { self.body() } else { self.body_by(others) }
    }

    fn body_by(&self, packer: &mut Packer) -> Option<Body> {
        let (object, kind) = (self.object?, &self.key.kind);
        let (metadata, mut json) = (object.get("metadata"), String::new());
        json.reserve(object.json().len() + 200);
        json.extend([r#"{"apiVersion":""#, &kind.api_version, r#"","kind":""#, &kind.kind, "\","]);
        for (name, value) in without(object, &["apiVersion", "kind", "metadata"]) {
            json.extend([name.json(), ":", value.json(), ","]);
        }
        json.push_str(r#""metadata":{"#);
        for (name, value) in without(metadata, &["managedFields"]) {
            json.extend([name.json(), ":", value.json(), ","]);
        }
        json.pop();
        let managed = metadata.get("managedFields");
        Some(packer.pack(json.into(), if managed.exists() { managed.json() } else { "[]" }))
    }
}

fn without<'a>(object: Raw<'a>, names: &[&str]) -> impl Iterator<Item = (Raw<'a>, Raw<'a>)> {
    object.members().filter(|(name, _)| !names.contains(&&*name.text()))
}
