//! Finds a generated Secret that is the same under another seed, and so in every cluster.
//!
//! Nothing marks a value as generated. One counts if it looks like a password or a key, and the case
//! has not given it to the plugin. That can be wrong, so a find is a warning.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use base64::prelude::*;
use pintle_cluster::tasks::lock;
use serde_json::Value;

use crate::case::Case;
use crate::harness::Harness;
use crate::name::Id;
use crate::object::{is_secret, members, text};
use crate::pattern::essence;
use crate::roll;
use crate::run::{Mode, Still};

/// Words in the key of an entry that is meant to be secret, each with the fewest bytes that would do.
const SECRET_WORDS: [(&str, usize); 5] =
    [("pass", 6), ("token", 6), ("secret", 6), ("salt", 6), ("key", 16)];

/// An entry of a Secret.
pub type Entry = (Id, String);

/// A line for each such entry.
pub fn warnings(
    harness: &Harness,
    case: &Case,
    seed: u64,
    stills: &[Still],
) -> anyhow::Result<Vec<String>> {
    let mut suspects = suspects(stills);
    // Making keys is slow, so an entry that has differed once is not tried in every case.
    suspects.retain(|entry, _| !lock(&harness.seeded).contains(entry));
    if !suspects.is_empty() {
        let given = given(harness, case, stills);
        suspects.retain(|_, (_, value)| !is_in(&given, value));
    }
    let Some(last) = suspects.values().map(|(step, _)| *step).max() else { return Ok(Vec::new()) };
    let others = harness
        .play(case, Mode { calm: Some(&stills[..=last]), ..Mode::plain(roll(seed)) })
        .context("under another seed")?;
    let mut warnings = Vec::new();
    for ((id, key), (step, value)) in suspects {
        if others[step].objects.get(&id).is_some_and(|other| other["data"][&key] == value) {
            warnings.push(format!(
                "{} data.{key} looks generated, and is the same under another seed, so every cluster \
                 would have it; draw it from the call's randomness",
                id.label(&case.namespace)
            ));
        } else {
            lock(&harness.seeded).insert((id, key));
        }
    }
    Ok(warnings)
}

/// What the host wrote that looks generated, each with the step of its first value, and that value.
fn suspects(stills: &[Still]) -> BTreeMap<Entry, (usize, &str)> {
    let mut suspects = BTreeMap::new();
    for (step, still) in stills.iter().enumerate() {
        let written = still.written.iter().filter_map(|id| still.objects.get_key_value(id));
        for (id, secret) in written.filter(|(_, object)| is_secret(object)) {
            for (key, value) in members(&secret["data"]) {
                if looks_generated(key, &BASE64_STANDARD.decode(text(value)).unwrap_or_default()) {
                    suspects.entry((id.clone(), key.clone())).or_insert((step, text(value)));
                }
            }
        }
    }
    suspects
}

fn looks_generated(key: &str, value: &[u8]) -> bool {
    let key = key.to_lowercase();
    let is_named =
        SECRET_WORDS.iter().any(|(word, least)| key.contains(word) && value.len() >= *least)
            && !key.ends_with("name");
    let Ok(value) = str::from_utf8(value).map(str::trim) else { return is_named };
    let is_token = value.len() >= 16
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
        && value.contains(|c: char| c.is_ascii_digit());
    let is_word = !value.contains(char::is_whitespace) && !value.contains("://");
    is_token || (is_named && is_word) || value.contains("PRIVATE KEY-----")
}

/// As text, all that the plugin could have copied a value from.
fn given(harness: &Harness, case: &Case, stills: &[Still]) -> String {
    let mut given = BTreeSet::from([format!(
        "{} {} {:?}",
        Value::from(harness.spec.config.clone()),
        case.config,
        case.http
    )]);
    let documents = case.given.iter().chain(case.steps.iter().flat_map(|step| &step.apply));
    let patches = case.steps.iter().flat_map(|step| &step.patch).map(|it| &it.document);
    given.extend(documents.chain(patches).map(|it| format!("{} {}", it.value, essence(&it.value))));
    for (step, still) in case.steps.iter().zip(stills) {
        given.insert(format!("{} {:?}", step.config.clone().unwrap_or_default(), step.http));
        // A case's `$file` and `$from` have their values only here.
        let foreign = |id: &Id| stills.iter().all(|it| !it.written.contains(id));
        given.extend(
            still
                .objects
                .iter()
                .filter(|(id, _)| foreign(id))
                .map(|(_, it)| essence(it).to_string()),
        );
    }
    given.into_iter().collect()
}

fn is_in(given: &str, encoded: &str) -> bool {
    let decoded = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    let quoted = Value::from(String::from_utf8_lossy(&decoded).trim()).to_string();
    given.contains(encoded) || given.contains(&quoted[1..quoted.len() - 1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_a_password_or_a_key_from_settings() {
        for (key, value, is_generated) in [
            ("password", &b"qwhzkfme"[..], true),
            ("ADMIN_TOKEN", b"a-b-c-d\n", true),
            ("cookie", b"3f2a9c0d5e7b8a14c6d0", true),
            ("tls.pem", b"-----BEGIN EC PRIVATE KEY-----\nMHc\n", true),
            ("aes.key", &[0xff; 16], true),
            ("logo.png", &[0xff; 16], false),
            ("tls.key", b"unavailable", false),
            ("username", b"administrator", false),
            ("secretName", b"blog-login", false),
            ("token_url", b"https://login.example.com", false),
            ("keystone.conf", b"[DEFAULT]\ndebug = false", false),
        ] {
            assert_eq!(looks_generated(key, value), is_generated, "{key}");
        }
    }
}
