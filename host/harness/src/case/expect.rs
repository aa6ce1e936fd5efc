//! What a step expects.

use std::collections::BTreeMap;

use anyhow::ensure;
use pintle_manager::yaml::Document;
use serde::Deserialize;

use super::Named;
use super::source::Source;
use crate::name::Name;
use crate::object::members;

pub struct Expect {
    /// For the lines of its keys.
    pub document: Document,
    pub objects: Vec<Named>,
    pub sent: Vec<Named>,
    pub children: Option<Vec<Named>>,
    pub unchanged: Vec<Named>,
    pub changed: Vec<Named>,
    pub outcomes: Vec<WantedOutcome>,
    pub healthy: Option<bool>,
    pub events: Option<Vec<WantedEvent>>,
    pub effects: Option<Vec<Named>>,
    pub gauges: Option<BTreeMap<String, Option<f64>>>,
    pub refused: Vec<Named>,
    pub denied: Vec<String>,
    pub warnings: Option<Vec<String>>,
}

pub struct WantedOutcome {
    pub parents: Named,
    pub word: String,
    /// To look for in the message.
    pub text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WantedEvent {
    pub object: Option<Name>,
    pub r#type: Option<String>,
    pub reason: Option<String>,
    #[serde(default)]
    pub message: String,
}

impl Expect {
    pub fn read(mut source: Source) -> anyhow::Result<Self> {
        source.allow(
            "objects sent children unchanged changed outcome healthy events effects gauges refused \
             denied warnings",
        )?;
        let (objects, sent) = (source.by_name("objects")?, source.by_name("sent")?);
        objects
            .iter()
            .chain(&sent)
            .try_for_each(|object| crate::part::validate(&object.document))?;
        let [children, events, effects, warnings] =
            ["children", "events", "effects", "warnings"].map(|key| source.has(key));
        Ok(Self {
            objects,
            sent,
            children: children.then(|| source.names("children")).transpose()?,
            unchanged: source.names("unchanged")?,
            changed: source.names("changed")?,
            outcomes: outcomes(&mut source)?,
            healthy: source.value("healthy")?,
            events: events.then(|| each(&mut source, "events")).transpose()?,
            effects: effects.then(|| source.names("effects")).transpose()?,
            gauges: source.value("gauges")?,
            refused: source.names("refused")?,
            denied: each(&mut source, "denied")?,
            warnings: warnings.then(|| each(&mut source, "warnings")).transpose()?,
            document: source.document,
        })
    }
}

fn each<T: serde::de::DeserializeOwned>(source: &mut Source, key: &str) -> anyhow::Result<Vec<T>> {
    source.list(key).map(|item| item.document.decode()).collect()
}

fn outcomes(source: &mut Source) -> anyhow::Result<Vec<WantedOutcome>> {
    let by_parent =
        members(&source.document.value["outcome"]).any(|(key, _)| key.contains(['/', '*']));
    let wanted = match by_parent {
        true => source.by_name("outcome")?,
        false => {
            let for_all = |document| Named { name: Name::everything(), document };
            source.document.take("outcome").map(for_all).into_iter().collect()
        }
    };
    let read = |mut parents: Named| {
        let words: Vec<_> =
            members(&parents.document.value).map(|(word, _)| word.clone()).collect();
        let (word, text) = match &words[..] {
            [word] => {
                let missing = parents.document.error(word, "must be text");
                (word.clone(), parents.document.take(word).ok_or(missing)?.decode()?)
            }
            _ => (crate::object::text(&parents.document.value).into(), String::new()),
        };
        let known =
            matches!(word.as_str(), "complete" | "paused" | "waiting" | "failed" | "invalid");
        let fix = "must be complete, paused, waiting, failed or invalid, or a map from one to text";
        ensure!(known, parents.document.error("", fix));
        Ok(WantedOutcome { parents, word, text })
    };
    wanted.into_iter().map(read).collect()
}
