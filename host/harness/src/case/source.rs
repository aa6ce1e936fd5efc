//! A part of a case's file, which knows the folder that its paths start from.

use std::cell::Cell;
use std::fs::File;
use std::io::{Read, read_to_string};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use pintle_manager::yaml::{self, Document};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Named;
use crate::object::text;

#[derive(Clone)]
pub struct Source {
    pub document: Document,
    pub folder: PathBuf,
}

impl Source {
    /// The documents of a file, with `$file` and `$repeat` expanded.
    pub fn read(path: &Path) -> anyhow::Result<Vec<Self>> {
        let folder = path.parent().unwrap_or(path);
        let room = Cell::new(yaml::MAX_BYTES);
        let expand = |mut document: Document| {
            let mut value = document.value.take();
            expand(&mut value, folder, &room)
                .map_err(|(field, error)| document.error(&field, format!("{error:#}")))?;
            document.value = value;
            Ok(Self { document, folder: folder.into() })
        };
        yaml::read(path)?.into_iter().map(expand).collect()
    }

    /// Refuses any key but these, which are separated by spaces.
    pub fn allow(&self, keys: &str) -> anyhow::Result<()> {
        let keys: Vec<&str> = keys.split_whitespace().collect();
        let Value::Object(map) = &self.document.value else {
            return Err(self.document.error("", format!("must be a map of {}", keys.join(", "))));
        };
        match map.keys().find(|key| !keys.contains(&key.as_str())) {
            Some(key) => {
                Err(self.document.error(key, format!("unknown key; use {}", keys.join(", "))))
            }
            None => Ok(()),
        }
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        self.document.get(key).map(|document| Self { document, folder: self.folder.clone() })
    }

    pub fn value<T: DeserializeOwned>(&self, key: &str) -> anyhow::Result<Option<T>> {
        self.document.get(key).map(|member| member.decode()).transpose()
    }

    pub fn set<T: DeserializeOwned>(&self, key: &str, place: &mut T) -> anyhow::Result<()> {
        self.value(key).map(|value| value.into_iter().for_each(|value| *place = value))
    }

    pub fn config(&self) -> anyhow::Result<Option<Value>> {
        Ok(self.value("config")?.map(Value::Object))
    }

    /// A single value counts as a list of one.
    pub fn list(&self, key: &str) -> Vec<Self> {
        let items = self.document.get(key).map(|list| list.items()).unwrap_or_default();
        items.into_iter().map(|document| Self { document, folder: self.folder.clone() }).collect()
    }

    pub fn names(&self, key: &str) -> anyhow::Result<Vec<Named>> {
        let named = |Self { document, .. }| Ok(Named { name: document.decode()?, document });
        self.list(key).into_iter().map(named).collect()
    }

    /// A map whose keys are names.
    pub fn by_name(&self, key: &str) -> anyhow::Result<Vec<Named>> {
        let Some(map) = self.document.get(key) else { return Ok(Vec::new()) };
        ensure!(map.value.is_object(), map.error("", "must be a map whose keys are Kind/name"));
        let named = |(name, document): (String, Document)| {
            Ok(Named { name: name.parse().map_err(|error| document.error("", error))?, document })
        };
        map.members().into_iter().map(named).collect()
    }

    /// A list of objects and of paths to manifests.
    pub fn objects(&self, key: &str) -> anyhow::Result<Vec<Document>> {
        let mut objects = Vec::new();
        for entry in self.list(key) {
            let sources =
                if entry.document.value.is_string() { entry.open()? } else { vec![entry] };
            objects.extend(sources.into_iter().map(|source| source.document));
        }
        objects.iter().try_for_each(check_identity)?;
        Ok(objects)
    }

    pub fn path(&self) -> anyhow::Result<PathBuf> {
        let path = self.folder.join(self.document.decode::<PathBuf>()?);
        ensure!(path.exists(), self.document.error("", format!("there is no {}", path.display())));
        Ok(path)
    }

    /// The documents of the file, or of the folder's files, that this value names.
    pub fn open(&self) -> anyhow::Result<Vec<Self>> {
        let files = super::manifests(&self.path()?)?;
        let sources =
            files.iter().map(|file| Self::read(file)).collect::<anyhow::Result<Vec<_>>>()?;
        Ok(sources.concat())
    }
}

pub fn check_identity(object: &Document) -> anyhow::Result<()> {
    ensure!(object.value.is_object(), object.error("", "not a Kubernetes object"));
    for field in ["apiVersion", "kind", "metadata.name"] {
        let given =
            crate::object::field(&object.value, field).is_some_and(|value| !text(value).is_empty());
        ensure!(given, object.error(field, "must be given, as text"));
    }
    ensure!(object.value["metadata"].is_object(), object.error("metadata", "must be a map"));
    Ok(())
}

/// `room` is how much text the file's forms may still make. An error comes with the form's path.
fn expand(
    value: &mut Value,
    folder: &Path,
    room: &Cell<usize>,
) -> Result<(), (String, anyhow::Error)> {
    let below = |step: &str, value: &mut Value| {
        expand(value, folder, room)
            .map_err(|(path, error)| (crate::object::join(step, &path), error))
    };
    match value {
        Value::Object(map)
            if map.len() == 1 && (map.contains_key("$file") || map.contains_key("$repeat")) =>
        {
            *value = form(value, folder, room).map_err(|error| (String::new(), error))?.into();
            Ok(())
        }
        Value::Object(map) => map.iter_mut().try_for_each(|(key, member)| below(key, member)),
        Value::Array(items) => {
            items.iter_mut().enumerate().try_for_each(|(i, item)| below(&format!("[{i}]"), item))
        }
        _ => Ok(()),
    }
}

fn form(form: &Value, folder: &Path, room: &Cell<usize>) -> anyhow::Result<String> {
    let (count, text): (usize, String) = match form.get("$repeat") {
        Some(repeat) => {
            serde_json::from_value(repeat.clone()).context("$repeat takes [COUNT, TEXT]")?
        }
        None => {
            let path = folder.join(form["$file"].as_str().context("$file takes a path")?);
            let read =
                File::open(&path).and_then(|file| read_to_string(file.take(room.get() as u64 + 1)));
            (1, read.with_context(|| format!("cannot read {}", path.display()))?)
        }
    };
    let left = room.get().checked_sub(count.saturating_mul(text.len()));
    room.set(left.with_context(|| {
        format!("$file and $repeat make more than {} MiB of text", yaml::MAX_BYTES >> 20)
    })?);
    Ok(text.repeat(count))
}
