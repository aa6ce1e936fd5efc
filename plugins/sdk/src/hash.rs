//! Digests of content, as for the annotation that restarts Pods when their configuration changes.
//!
//! A change to these functions would restart every such Pod, so their results never change.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// 64 hex digits that depend on each part and on where it ends.
pub fn of(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update((part.as_ref().len() as u64).to_be_bytes());
        digest.update(part);
    }
    hex(&digest.finalize())
}

/// 64 hex digits that depend on a value as JSON, whatever the order of its keys.
pub fn json(value: impl Serialize) -> Result<String, serde_json::Error> {
    let mut value = serde_json::to_value(value)?;
    value.sort_all_objects();
    Ok(sha256(value.to_string()))
}

/// What `sha256sum` prints.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes))
}

/// The first 32 bits of [`of`], for where a number is wanted.
pub fn number(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> u32 {
    of(parts).chars().take(8).filter_map(|c| c.to_digit(16)).fold(0, |sum, digit| sum << 4 | digit)
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_are_fixed_and_see_where_a_part_ends() {
        assert!(sha256("abc").starts_with("ba7816bf8f01cfea"));
        assert_eq!(of(["abc"]), sha256(b"\0\0\0\0\0\0\0\x03abc"));
        assert_ne!(of(["ab", "c"]), of(["a", "bc"]));
        assert!(of(["abc"]).starts_with(&format!("{:08x}", number(["abc"]))));
    }
}
