//! The body of an apply, with its preconditions. The object is not copied for that.

use pintle_model::json;
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::Value;

/// An object with preconditions in its metadata.
#[derive(Clone, Copy)]
pub(super) struct Guarded<'a> {
    pub object: &'a Value,
    pub uid: Option<&'a str>,
    pub version: Option<&'a str>,
}

impl Serialize for Guarded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata<'a> {
            #[serde(flatten)]
            rest: &'a Value,
            #[serde(skip_serializing_if = "Option::is_none")]
            uid: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            resource_version: Option<&'a str>,
        }

        let (Self { object, uid, version }, mut map) = (*self, serializer.serialize_map(None)?);
        for (name, value) in json::members(object) {
            match name.as_str() {
                "metadata" => map.serialize_entry(
                    name,
                    &Metadata { rest: value, uid, resource_version: version },
                )?,
                _ => map.serialize_entry(name, value)?,
            }
        }
        map.end()
    }
}
