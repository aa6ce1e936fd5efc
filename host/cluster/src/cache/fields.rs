//! The part of an object that a read asks for, and so which changes must wake its reader.

use std::cell::OnceCell;
use std::sync::Arc;

use anyhow::ensure;
use pintle_model::entry::Entry;
use pintle_model::json::{self, Index};
use pintle_model::key::Key;
use serde_json::Value;

/// JSON pointers, or the whole object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(Option<Arc<[String]>>);

impl Fields {
    pub const ALL: Self = Self(None);

    /// No more than the cache knows of every object.
    pub fn identity() -> Self {
        Self(Some(["/metadata/uid".to_owned()].into()))
    }

    /// No pointer at all means the whole object.
    pub fn new(pointers: Vec<String>) -> anyhow::Result<Self> {
        for pointer in &pointers {
            ensure!(
                pointer.starts_with('/'),
                "{pointer:?} is not a JSON pointer, such as /status/phase"
            );
        }
        Ok(Self((!pointers.is_empty()).then(|| pointers.into())))
    }

    pub fn pointers(&self) -> &[String] {
        self.0.as_deref().unwrap_or_default()
    }

    /// Whether the answer takes more than the cache knows of every object.
    pub fn needs_body(&self) -> bool {
        let outlined = |pointer: &String| {
            let field = pointer.strip_prefix("/metadata/").and_then(|rest| rest.split('/').next());
            matches!(field, Some("name" | "namespace" | "uid" | "labels"))
        };
        self.0.as_ref().is_none_or(|pointers| !pointers.iter().all(outlined))
    }

    /// The answer to a read, as JSON. The entry must have its body if that is needed.
    pub fn answer(&self, key: &Key, entry: &Entry) -> anyhow::Result<Vec<u8>> {
        if let (None, Some(body)) = (&self.0, &entry.body) {
            return Ok(body.json());
        }
        let part = self.select(&View::new(key, entry));
        Ok(serde_json::to_vec(
            &part.ok_or_else(|| anyhow::anyhow!("{key} is nested too deeply to read"))?,
        )?)
    }

    pub(super) fn differ(&self, old: &View, new: &View) -> bool {
        self.select(old).is_none_or(|old| Some(old) != self.select(new))
    }

    fn select(&self, view: &View) -> Option<Value> {
        let (pointers, mut part) = (self.0.as_ref()?, view.key.stub());
        let outline = || Index::new(view.entry.outline(view.key).to_string().into_bytes()).ok();
        let object = if self.needs_body() { view.whole()? } else { &outline()? };
        pointers.iter().try_for_each(|it| json::copy_at(object.root(), it, &mut part)).ok()?;
        Some(part)
    }
}

/// An entry whose body is indexed at most once, however many reads it is compared for.
pub(super) struct View<'a> {
    pub key: &'a Key,
    pub entry: &'a Entry,
    whole: OnceCell<Option<Index<'static>>>,
}

impl<'a> View<'a> {
    pub fn new(key: &'a Key, entry: &'a Entry) -> Self {
        Self { key, entry, whole: OnceCell::new() }
    }

    fn whole(&self) -> Option<&Index<'static>> {
        self.whole.get_or_init(|| Index::new(self.entry.body.as_ref()?.json()).ok()).as_ref()
    }
}
