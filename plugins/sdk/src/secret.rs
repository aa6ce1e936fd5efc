//! Reads the entries of a Secret. An empty one counts as absent, as it is seldom filled in yet.

use k8s_openapi::api::core::v1::Secret;

use crate::{Halt, Resource};

pub fn entry<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    Some(secret.data.as_ref()?.get(key)?.0.as_slice()).filter(|value| !value.is_empty())
}

/// As [`entry`], and none if it is not UTF-8.
pub fn text<'a>(secret: &'a Secret, key: &str) -> Option<&'a str> {
    str::from_utf8(entry(secret, key)?).ok()
}

/// As [`entry`], but waits until it is there.
pub fn require(secret: &Secret, key: &str) -> Result<Vec<u8>, Halt> {
    let missing = || Halt::waiting(format!("{} has no key {key}", secret.reference()));
    entry(secret, key).map(Vec::from).ok_or_else(missing)
}
