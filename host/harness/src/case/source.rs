//! A part of a case's file, which knows the folder that its paths start from.

use std::cell::Cell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, anyhow, ensure};
use pintle_cluster::bounded;
use pintle_manager::yaml::{self, Budget, Document};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Named;
use crate::object::text;

/// Reading a key takes it out, so that no part of a large file is in memory twice.
pub struct Source {
    pub document: Document,
    folder: Rc<Path>,
    room: Rc<Room>,
}

/// What a case may still take in, from all its files.
#[derive(Clone)]
struct Room {
    files: Cell<Budget>,
    /// The bytes of text that `$file` and `$repeat` may make.
    text: Cell<usize>,
}

impl Default for Room {
    fn default() -> Self {
        Self { files: Cell::new(Budget::of_case()), text: Cell::new(yaml::MAX_BYTES) }
    }
}

impl Source {
    /// The cases of a file. Each has for itself the room that the file leaves.
    pub fn cases(path: &Path) -> anyhow::Result<Vec<Self>> {
        let mut cases = Self::read(path, &Rc::default())?;
        cases.iter_mut().for_each(|case| case.room = Rc::new(Room::clone(&case.room)));
        Ok(cases)
    }

    /// A case that is in no file.
    pub fn of(document: Document) -> Self {
        Self { document, folder: Path::new("").into(), room: Rc::default() }
    }

    /// The documents of a file, with `$file` and `$repeat` expanded.
    fn read(path: &Path, room: &Rc<Room>) -> anyhow::Result<Vec<Self>> {
        let folder = Rc::<Path>::from(path.parent().unwrap_or(path));
        let expand = |mut document: Document| {
            expand(&mut document.value, &folder, &room.text)
                .map_err(|(field, error)| document.error(&field, format!("{error:#}")))?;
            Ok(Self { document, folder: folder.clone(), room: room.clone() })
        };
        let mut budget = room.files.get();
        let documents = yaml::read_within(path, &mut budget)?;
        room.files.set(budget);
        documents.into_iter().map(expand).collect()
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

    pub fn has(&self, key: &str) -> bool {
        !self.document.value[key].is_null()
    }

    pub fn take(&mut self, key: &str) -> Option<Self> {
        let document = self.document.take(key)?;
        Some(Self { document, folder: self.folder.clone(), room: self.room.clone() })
    }

    pub fn value<T: DeserializeOwned>(&mut self, key: &str) -> anyhow::Result<Option<T>> {
        self.document.take(key).map(|member| member.decode()).transpose()
    }

    pub fn set<T: DeserializeOwned>(&mut self, key: &str, place: &mut T) -> anyhow::Result<()> {
        self.value(key).map(|value| value.into_iter().for_each(|value| *place = value))
    }

    pub fn config(&mut self) -> anyhow::Result<Option<Value>> {
        let Some(config) = self.document.take("config") else { return Ok(None) };
        ensure!(config.value.is_object(), config.error("", "must be a map"));
        crate::object::check_size(&config.value).map_err(|fault| config.error("", fault))?;
        Ok(Some(config.value))
    }

    /// A single value counts as a list of one.
    pub fn list(&mut self, key: &str) -> impl Iterator<Item = Self> + use<> {
        let (folder, room) = (self.folder.clone(), self.room.clone());
        let items = self.document.take(key).into_iter().flat_map(Document::into_items);
        items.map(move |document| Self { document, folder: folder.clone(), room: room.clone() })
    }

    pub fn names(&mut self, key: &str) -> anyhow::Result<Vec<Named>> {
        let named = |Self { document, .. }| Ok(Named { name: document.decode()?, document });
        self.list(key).map(named).collect()
    }

    /// A map whose keys are names.
    pub fn by_name(&mut self, key: &str) -> anyhow::Result<Vec<Named>> {
        let Some(map) = self.document.take(key) else { return Ok(Vec::new()) };
        ensure!(map.value.is_object(), map.error("", "must be a map whose keys are Kind/name"));
        let named = |(name, document): (String, Document)| {
            crate::object::check_size(&document.value)
                .map_err(|fault| document.error("", fault))?;
            Ok(Named { name: name.parse().map_err(|error| document.error("", error))?, document })
        };
        map.into_members().map(named).collect()
    }

    /// A list of objects and of paths to manifests.
    pub fn objects(&mut self, key: &str) -> anyhow::Result<Vec<Document>> {
        let mut objects = Vec::new();
        for entry in self.list(key) {
            let sources =
                if entry.document.value.is_string() { entry.open()? } else { vec![entry] };
            for Self { document, .. } in sources {
                check_identity(&document)?;
                objects.push(document);
            }
        }
        Ok(objects)
    }

    pub fn path(&self) -> anyhow::Result<PathBuf> {
        let path = self.folder.join(self.document.decode::<PathBuf>()?);
        let fault = match path.try_exists() {
            Ok(true) => return Ok(path),
            Ok(false) => format!("there is no {}", path.display()),
            Err(error) => format!("cannot read {}: {error}", path.display()),
        };
        Err(self.document.error("", fault))
    }

    /// The documents of the file, or of the folder's files, that this value names.
    pub fn open(&self) -> anyhow::Result<Vec<Self>> {
        let mut sources = Vec::new();
        for file in super::manifests(&self.path()?)? {
            sources.extend(Self::read(&file, &self.room)?);
        }
        Ok(sources)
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
    crate::object::check_size(&object.value).map_err(|fault| object.error("", fault))
}

/// `room` is how much text the case's forms may still make. An error comes with the form's path.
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
    let too_much =
        || anyhow!("$file and $repeat make more than {} MiB of text", yaml::MAX_BYTES >> 20);
    let (count, text): (usize, String) = match form.get("$repeat") {
        Some(repeat) => {
            serde_json::from_value(repeat.clone()).context("$repeat takes [COUNT, TEXT]")?
        }
        None => {
            let path = folder.join(form["$file"].as_str().context("$file takes a path")?);
            let unreadable = || format!("cannot read {}", path.display());
            let bytes = match bounded::read(&path, room.get()) {
                Err(error) if error.kind() == ErrorKind::FileTooLarge => return Err(too_much()),
                read => read.with_context(unreadable)?,
            };
            (1, String::from_utf8(bytes).with_context(unreadable)?)
        }
    };
    let left = room.get().checked_sub(count.saturating_mul(text.len()));
    room.set(left.ok_or_else(too_much)?);
    Ok(text.repeat(count))
}
