//! What a step expects.

use anyhow::ensure;
use pintle_manager::yaml::Document;
use serde::Deserialize;

use super::Named;
use super::source::Source;
use crate::name::Name;

pub struct Expect {
    pub document: Document,
    pub objects: Vec<Named>,
    pub sent: Vec<Named>,
    pub children: Option<Vec<Named>>,
    pub unchanged: Vec<Named>,
    pub changed: Vec<Named>,
    pub outcomes: Vec<WantedOutcome>,
    pub healthy: Option<bool>,
    pub events: Option<Vec<WantedEvent>>,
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
    pub fn read(source: &Source) -> anyhow::Result<Self> {
        source.allow(
            "objects sent children unchanged changed outcome healthy events refused denied warnings",
        )?;
        let (objects, sent) = (source.by_name("objects")?, source.by_name("sent")?);
        objects
            .iter()
            .chain(&sent)
            .try_for_each(|object| crate::part::validate(&object.document))?;
        let has = |key| source.get(key).is_some();
        Ok(Self {
            document: source.document.clone(),
            objects,
            sent,
            children: has("children").then(|| source.names("children")).transpose()?,
            unchanged: source.names("unchanged")?,
            changed: source.names("changed")?,
            outcomes: outcomes(source)?,
            healthy: source.document.get("healthy").map(|it| it.decode()).transpose()?,
            events: has("events").then(|| each(source, "events")).transpose()?,
            refused: source.names("refused")?,
            denied: each(source, "denied")?,
            warnings: has("warnings").then(|| each(source, "warnings")).transpose()?,
        })
    }
}

fn each<T: serde::de::DeserializeOwned>(source: &Source, key: &str) -> anyhow::Result<Vec<T>> {
    source.list(key).iter().map(|item| item.document.decode()).collect()
}

fn outcomes(source: &Source) -> anyhow::Result<Vec<WantedOutcome>> {
    let Some(document) = source.document.get("outcome") else { return Ok(Vec::new()) };
    let wanted = match document.members().iter().any(|(key, _)| key.contains(['/', '*'])) {
        true => source.by_name("outcome")?,
        false => vec![Named { name: Name::everything(), document }],
    };
    let read = |parents: Named| {
        let (word, text) = match parents.document.members().as_slice() {
            [(word, text)] => (word.clone(), text.decode()?),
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
