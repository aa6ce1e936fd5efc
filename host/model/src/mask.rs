//! Keeps the values of Secrets out of text that the host shows.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::json;
use crate::key::Key;

pub const MASKED: &str = "[masked]";
/// A shorter value is masked only where it stands as a word, or it would garble every message.
const SHORT: usize = 6;
const IN_A_NAME: usize = 10;

/// The Secrets that one call read or wrote. They are parsed only if there is text to mask.
#[derive(Clone, Default)]
pub struct Mask {
    secrets: Vec<Vec<u8>>,
    needles: OnceLock<Vec<String>>,
}

impl Mask {
    /// Takes a Secret, or a patch of one, as JSON.
    pub fn add(&mut self, secret: Vec<u8>) {
        self.secrets.push(secret);
        self.needles.take();
    }

    pub fn extend(&mut self, other: &Self) {
        other.secrets.iter().for_each(|secret| self.add(secret.clone()));
    }

    /// The text with each value replaced, whether it is raw, quoted, in base64, or one line of many.
    pub fn apply(&self, text: &str) -> String {
        let needles = self.needles.get_or_init(|| needles(&self.secrets));
        // Marking the bytes first also covers values that overlap.
        let mut hidden = vec![false; text.len()];
        for needle in needles {
            for (start, _) in text.match_indices(needle.as_str()) {
                let end = start + needle.len();
                let beside =
                    text[..start].chars().next_back().into_iter().chain(text[end..].chars().next());
                if needle.len() >= SHORT || !beside.into_iter().any(char::is_alphanumeric) {
                    hidden[start..end].fill(true);
                }
            }
        }
        let mut masked = String::with_capacity(text.len());
        for (i, c) in text.char_indices() {
            match hidden[i] {
                false => masked.push(c),
                true if i == 0 || !hidden[i - 1] => masked.push_str(MASKED),
                true => {}
            }
        }
        masked
    }

    /// An object's name as it may be shown. A short value is left, as a bucket or a user is often
    /// called what a part of many names is.
    pub fn name(&self, key: &Key) -> String {
        let name = key.to_string();
        let masked = self.apply(&name);
        if name.len() - masked.replace(MASKED, "").len() >= IN_A_NAME { masked } else { name }
    }
}

impl std::fmt::Debug for Mask {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Mask of {} Secrets", self.secrets.len())
    }
}

fn needles(secrets: &[Vec<u8>]) -> Vec<String> {
    let mut needles = BTreeSet::new();
    for secret in secrets {
        let secret: Value = serde_json::from_slice(secret).unwrap_or_default();
        let encoded = json::members(&secret["data"]).map(|(_, value)| json::text(value));
        let decoded =
            encoded.map(|text| BASE64_STANDARD.decode(text).unwrap_or_else(|_| text.into()));
        let plain = json::members(&secret["stringData"]).map(|(_, value)| json::text(value).into());
        for value in decoded.chain(plain) {
            let text = String::from_utf8_lossy(&value);
            let quoted = Value::from(&*text).to_string();
            needles.insert(quoted[1..quoted.len() - 1].to_owned());
            needles.insert(text.trim().to_owned());
            needles.extend(
                text.lines().map(str::trim).filter(|line| line.len() >= 16).map(String::from),
            );
            needles.insert(BASE64_STANDARD.encode(&value).trim_end_matches('=').to_owned());
        }
    }
    needles.into_iter().filter(|needle| !needle.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn masks_every_spelling_of_a_value() {
        let mut mask = Mask::default();
        let key = "first line of a long key\nsecond \"line\" of that key\n";
        let secret =
            json!({"data": {"password": "aHVudGVyMjI="}, "stringData": {"pin": "42", "key": key}});
        mask.add(secret.to_string().into());
        for (text, expected) in [
            ("pw=hunter22x", "pw=[masked]x"),
            ("got aHVudGVyMjI=", "got [masked]="),
            ("pin 42 in 1420", "pin [masked] in 1420"),
            ("near: first line of a long key", "near: [masked]"),
            (&format!("{key:?}"), "\"[masked]\""),
            ("nothing é here", "nothing é here"),
        ] {
            assert_eq!(mask.apply(text), expected);
        }
    }
}
