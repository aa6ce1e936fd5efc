//! Keeps two installations from serving the same parents with one plugin.
//!
//! Each has its record in the Plugin's status, and the first to put one there has its namespaces. A
//! record can outlive its installation, so the second asks in `status.contenders` whether the first
//! is still there. It takes that one's place only if no answer comes.
//!
//! Invariant: the second does not run the plugin, and writes nothing but its question.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use pintle_model::json;
use pintle_model::plan::Notice;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::host::{Host, Installation};
use super::phase::Phase;
use super::publish::Publisher;
use super::record::Record;
use super::resource::{Resource, overlap};

pub(super) const REASON: &str = "Overlap";
/// How often the first looks for a question while it is busy with a rollout.
const ATTENTION: Duration = Duration::from_secs(1);

/// An installation that would serve some of another's parents. It is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Contender {
    pub host: Installation,
    pub namespaces: Vec<String>,
    /// Rises each time that it asks.
    asked: u64,
    /// The question that was last answered.
    answered: u64,
    /// The installation that gave that answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<String>,
}

impl Contender {
    pub fn all_of(resource: &Resource) -> Vec<Self> {
        let listed = json::items(&resource.object["status"]["contenders"]);
        listed.filter_map(|it| Self::deserialize(it).ok()).collect()
    }

    /// None until the first has answered.
    pub fn complaint(&self) -> Option<String> {
        let (second, first) = (&self.host, self.first.as_ref()?);
        Some(format!(
            "the host {second} would serve parents that the host {first} has, so it does not run this \
             plugin; give each other plugins or other namespaces, or uninstall one"
        ))
    }
}

pub(super) struct Arbiter {
    host: Arc<Host>,
    publisher: Publisher,
    /// When this host last asked.
    asked: Option<Instant>,
    /// When it last found another to be the first.
    yielded: Option<Instant>,
    /// Each other contender's latest question, and when that was seen.
    heard: HashMap<String, (u64, Instant)>,
    /// What has been logged.
    told: Vec<String>,
}

impl Arbiter {
    pub fn new(host: Arc<Host>, name: &str) -> Self {
        let (publisher, (asked, yielded, heard, told)) =
            (Publisher::new(host.clone(), name), Default::default());
        Self { host, publisher, asked, yielded, heard, told }
    }

    /// None if this host may run the plugin, and otherwise the phase that it is in.
    pub async fn judge(&mut self) -> anyhow::Result<Option<Phase>> {
        let resource = self.publisher.resource()?;
        let firsts = resource.as_ref().map(|it| firsts(it, &self.host)).unwrap_or_default();
        if let Some(resource) = resource.as_ref().filter(|_| !firsts.is_empty()) {
            self.yielded = Some(Instant::now());
            return self.contend(resource, &firsts).await;
        }
        // After an entry is deleted, the first is given the time to make it again.
        if self.yielded.is_some_and(|it| it.elapsed() < patience(&Installation::default())) {
            return Ok(Some(Phase::Preflight));
        }
        self.answer().await.map(|()| None)
    }

    /// Never ends.
    pub async fn keep_answering(&mut self) {
        loop {
            tokio::time::sleep(ATTENTION).await;
            self.answer().await.unwrap_or_else(|error| tracing::debug!("{error:#}"));
        }
    }

    /// Answers those that would have this host's parents, and forgets one that has stopped asking.
    async fn answer(&mut self) -> anyhow::Result<()> {
        let Some(resource) = self.publisher.resource()?.filter(|_| self.host.leads()) else {
            return Ok(());
        };
        let (own, before) = (&self.host.installation, Contender::all_of(&resource));
        let mut contenders = before.clone();
        contenders.retain_mut(|it| {
            if it.host.is(own) || !overlap(&it.namespaces, &self.host.engine.options().namespaces) {
                return !it.host.is(own);
            }
            let heard = self.heard.entry(it.host.to_string()).or_insert((it.asked, Instant::now()));
            if heard.0 != it.asked {
                *heard = (it.asked, Instant::now());
            }
            (it.answered, it.first) = (it.asked, it.first.take().or(Some(own.to_string())));
            heard.1.elapsed() < patience(own) * 3
        });
        self.heard.retain(|name, _| contenders.iter().any(|it| it.host.to_string() == *name));
        self.tell(&resource, &contenders);
        if contenders != before {
            self.publisher.write(&resource, resource.records.iter().collect(), &contenders).await?;
        }
        Ok(())
    }

    async fn contend(
        &mut self,
        resource: &Resource,
        firsts: &[&Record],
    ) -> anyhow::Result<Option<Phase>> {
        let host = self.host.clone();
        let (own, namespaces) = (&host.installation, &host.engine.options().namespaces);
        let (ours, mut contenders): (Vec<_>, Vec<_>) =
            Contender::all_of(resource).into_iter().partition(|it| it.host.is(own));
        self.tell(resource, &ours);
        let mut question = ours.into_iter().next().unwrap_or_default();
        let phase = Some(if question.first.is_some() { Phase::Failed } else { Phase::Preflight });
        let patience =
            firsts.iter().flat_map(|it| &it.host).map(patience).max().unwrap_or_default();
        self.asked = self.asked.filter(|_| host.leads());
        if !host.leads() || self.asked.is_some_and(|it| it.elapsed() < patience) {
            return Ok(phase);
        }
        let heir;
        let mut records: Vec<_> = resource.records.iter().collect();
        if self.asked.take().is_some()
            && (question.asked == 0 || question.answered < question.asked)
        {
            heir = Record {
                host: Some(own.clone()),
                namespaces: namespaces.clone(),
                ..firsts[0].clone()
            };
            records.retain(|it| !firsts.contains(it) && !it.is_of(own));
            records.push(&heir);
            self.publisher.write(resource, records, &contenders).await?;
            self.yielded = None;
            return Ok(Some(Phase::Preflight));
        }
        (question.host, question.namespaces) = (own.clone(), namespaces.clone());
        question.asked += 1;
        contenders.push(question);
        self.asked = self.publisher.write(resource, records, &contenders).await?.then(Instant::now);
        Ok(phase)
    }

    fn tell(&mut self, resource: &Resource, contenders: &[Contender]) {
        let (key, engine) = (&self.publisher.key, &self.host.engine);
        let complaints: Vec<_> = contenders.iter().filter_map(Contender::complaint).collect();
        for complaint in complaints.iter().filter(|it| !self.told.contains(it)) {
            tracing::error!(plugin = key.name.name(), "{complaint}");
            let notice = Notice::warning(REASON, complaint.clone());
            engine.events().announce(key.name.name(), (key, resource.entry.uid()), &notice);
        }
        self.told = complaints;
    }
}

/// The records of the other installations that have had some of this host's parents before it.
pub(super) fn firsts<'a>(resource: &'a Resource, host: &Host) -> Vec<&'a Record> {
    let (own, namespaces) = (&host.installation, &host.engine.options().namespaces);
    let is_first = |other: &&Record| {
        let Some(installation) = other.host.as_ref().filter(|it| !it.is(own)) else { return false };
        // Should both have a record for them, the names decide.
        let is_tied =
            resource.record_of(own).is_some_and(|it| overlap(&it.namespaces, &other.namespaces));
        overlap(&other.namespaces, namespaces)
            && !(is_tied && own.to_string() < installation.to_string())
    };
    resource.records.iter().filter(is_first).collect()
}

/// How long it may take to answer. With an election, a standby may first have to take the lead.
fn patience(first: &Installation) -> Duration {
    Duration::from_secs(if first.is_elected { 60 } else { 5 })
}
