//! Converts a kind between the version that a plugin works with and its other versions.
//!
//! ```
//! # use pintle_sdk::prelude::*;
//! # custom_resource! { pub struct Website: "example.com/v1", "websites" { spec: Value, status: Value } }
//! use pintle_sdk::conversion::{Conversion, move_field};
//!
//! let conversion = Conversion::of::<Website>().version(
//!     "v1alpha1",
//!     |old| move_field(old, "/spec/count", "/spec/replicas"),
//!     |new| move_field(new, "/spec/replicas", "/spec/count"),
//! );
//! ```

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{Kind, Resource};

/// Edits an object in place, and leaves its `apiVersion` alone. The error names the field.
pub type Convert = fn(&mut Value) -> Result<(), String>;

/// For [`Plugin::conversion`](crate::Plugin::conversion).
#[derive(Clone, Debug)]
#[must_use]
pub struct Conversion {
    kind: Kind,
    versions: Vec<(&'static str, Convert, Convert)>,
}

impl Conversion {
    /// `T` is the version that the plugin works with. All others go through it.
    pub fn of<T: Resource>() -> Self {
        Self { kind: T::KIND, versions: Vec::new() }
    }

    /// Another version, with the ways from it and to it. One after the other, they must give back
    /// what they were given, so keep what one version has no field for in an annotation.
    pub fn version(mut self, version: &'static str, from: Convert, to: Convert) -> Self {
        self.versions.push((version, from, to));
        self
    }

    pub(crate) fn covers(&self, object: &Value) -> bool {
        let group = |api_version: &str| api_version.rsplit_once('/').map(|it| it.0.to_owned());
        object["kind"] == self.kind.kind
            && object["apiVersion"].as_str().and_then(group) == group(self.kind.api_version)
    }

    pub(crate) fn convert(&self, object: &mut Value, api_version: &str) -> Result<(), String> {
        let given = self.ways(object["apiVersion"].as_str().unwrap_or_default())?;
        given.map_or(Ok(()), |(from, _)| from(object))?;
        self.ways(api_version)?.map_or(Ok(()), |(_, to)| to(object))?;
        object["apiVersion"] = api_version.into();
        Ok(())
    }

    /// None for the plugin's own version.
    fn ways(&self, api_version: &str) -> Result<Option<(Convert, Convert)>, String> {
        if api_version == self.kind.api_version {
            return Ok(None);
        }
        let known =
            self.versions.iter().find(|(it, ..)| api_version.rsplit('/').next() == Some(it));
        let (_, from, to) =
            known.ok_or_else(|| format!("the plugin does not know {api_version}"))?;
        Ok(Some((*from, *to)))
    }
}

impl Serialize for Conversion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.kind.serialize(serializer)
    }
}

/// Moves a field, if it is there, from one JSON pointer through maps to another. A map that this
/// leaves empty goes too.
pub fn move_field(object: &mut Value, from: &str, to: &str) -> Result<(), String> {
    let keys = |pointer: &str| -> Vec<String> {
        pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect()
    };
    let Some(value) = take(object, &keys(from)) else { return Ok(()) };
    let place = keys(to).into_iter().try_fold(object, |map, key| match map {
        Value::Object(_) | Value::Null => Ok(&mut map[key]),
        _ => Err(format!("{to} lies in something that is no map")),
    });
    *place? = value;
    Ok(())
}

fn take(map: &mut Value, path: &[String]) -> Option<Value> {
    let (map, (key, rest)) = (map.as_object_mut()?, path.split_first()?);
    if rest.is_empty() {
        return map.remove(key);
    }
    let value = take(map.get_mut(key)?, rest)?;
    map.retain(|name, inner| name != key || inner.as_object().is_none_or(|it| !it.is_empty()));
    Some(value)
}
