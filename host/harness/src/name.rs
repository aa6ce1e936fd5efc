//! Which object is meant: one by its [`Id`], or some by a [`Name`] as cases write it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::object::{group, text};

pub type Objects = BTreeMap<Id, Arc<Value>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    pub kind: String,
    pub group: String,
    /// Empty for a cluster-scoped kind.
    pub namespace: String,
    pub name: String,
}

impl Id {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let group = group(api_version).into();
        Self { kind: kind.into(), group, namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &Value) -> Self {
        let metadata = |name: &str| text(&object["metadata"][name]);
        let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
        Self::new(api_version, kind, metadata("namespace"), metadata("name"))
    }

    /// Its name in a case whose namespace is `home`.
    pub fn label(&self, home: &str) -> String {
        match self.namespace.as_str() {
            namespace if namespace.is_empty() || namespace == home => {
                format!("{}/{}", self.kind, self.name)
            }
            namespace => format!("{}/{namespace}/{}", self.kind, self.name),
        }
    }
}

impl From<&pintle_model::key::Key> for Id {
    fn from(pintle_model::key::Key { kind, name }: &pintle_model::key::Key) -> Self {
        Self::new(&kind.api_version, &kind.kind, name.namespace(), name.name())
    }
}

/// `Kind/name` or `Kind/namespace/name`, with `Kind.group` if need be, and `*` for any text.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    pub fn everything() -> Self {
        Self("*".into())
    }

    /// `home` is the namespace of a name that gives none.
    pub fn matches(&self, id: &Id, home: &str) -> bool {
        let Some((kind, rest)) = self.0.split_once('/') else { return true };
        let (kind, group) = kind.split_once('.').unwrap_or((kind, "*"));
        let (placed, name) = match rest.split_once('/') {
            Some((namespace, name)) => (glob(namespace, &id.namespace), name),
            None => (id.namespace.is_empty() || id.namespace == home, rest),
        };
        placed && glob(kind, &id.kind) && glob(group, &id.group) && glob(name, &id.name)
    }

    pub fn is_pattern(&self) -> bool {
        self.0.contains('*')
    }

    /// The kind that it spells out, if it does.
    pub fn kind(&self) -> Option<&str> {
        self.0.split(['/', '.']).next().filter(|kind| !kind.contains('*'))
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = text.split('/').collect();
        match text == "*" || (matches!(parts.len(), 2 | 3) && !parts.contains(&"")) {
            true => Ok(Self(text.into())),
            false => Err(format!("{text:?} is not Kind/name or Kind/namespace/name")),
        }
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Whether `text` fits `pattern`, in which `*` is any text.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inner
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}
