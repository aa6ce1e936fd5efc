//! Reads what is asked of a plugin and where it stands, saves its record, and tells of each move.
//!
//! Only the leader moves a record. A standby follows it.

use std::sync::Arc;

use pintle_cluster::tasks::lock;
use pintle_model::plan::Notice;

use super::host::Host;
use super::order::Order;
use super::phase::Phase;
use super::publish::Publisher;
use super::record::Record;
use super::record_map::{RecordMap, Requests};
use crate::bundle;

pub(super) struct RecordStore {
    host: Arc<Host>,
    pub map: RecordMap,
    pub publisher: Publisher,
    /// As last saved.
    pub record: Record,
    /// The term in which this host has read the record as the leader.
    term: Option<u64>,
    /// Whether the record has been saved for the order that was read last. No other is shown, as
    /// its status would pass for that order's.
    is_current: bool,
    /// The moves that have had no Event yet.
    news: Vec<(Phase, String)>,
}

impl RecordStore {
    pub fn new(host: Arc<Host>, name: &str) -> Self {
        let (map, publisher) = (RecordMap::new(&host, name), Publisher::new(host.clone(), name));
        Self {
            host,
            map,
            publisher,
            record: Record::default(),
            term: None,
            is_current: false,
            news: Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        self.publisher.key.name.name()
    }

    /// Takes up the record, and finds what is asked for. `term` is the gate's, if this host leads.
    pub async fn read(&mut self, term: Option<u64>) -> anyhow::Result<Option<Order>> {
        let has_led = term.is_some() && term == self.term;
        self.map.refresh(&self.host.records, term.is_some() && !has_led).await?;
        (self.term, self.is_current) = (term, false);
        let (plugin, host) = (self.publisher.resource()?, &self.host);
        let namespaces = &host.engine.options().namespaces;
        let observed = std::mem::take(&mut self.record.observed);
        let is_blank = self.record.stable.is_none() && self.record.candidate.is_none();
        // A host that is new to a user's Plugin must not run what another one holds.
        let users = plugin.as_ref().filter(|plugin| !plugin.is_entry() && (is_blank || !has_led));
        let in_status = users.and_then(|it| it.record(namespaces).or(it.records.first()));
        if let Some(record) = self.map.stored.as_ref().map(|stored| &stored.record).or(in_status) {
            self.record.clone_from(record);
        }
        let shown = plugin.as_ref().and_then(|it| it.record(namespaces)).filter(|_| !has_led);
        self.record.observed = shown.map_or(observed, |shown| shown.observed.clone());
        Ok(Order::new(plugin.as_ref(), host.file(self.name()), self.map.requests()))
    }

    /// Makes this the record. Returns false if the order or the stored record has changed.
    pub async fn save(&mut self, order: &Order, mut record: Record) -> anyhow::Result<bool> {
        let Host { engine, installation, .. } = &*self.host;
        record.host = Some(installation.clone());
        record.namespaces.clone_from(&engine.options().namespaces);
        record.observed_generation =
            order.resource.as_ref().map_or(0, |(_, generation)| *generation);
        let moves = record.note_moves(&self.record, &engine.options().clock.timestamp());
        if !order.is_from(self.publisher.resource()?.as_ref()) || !self.map.write(&record).await? {
            return Ok(false);
        }
        for (phase, message) in &moves {
            let place = match (&order.resource, &order.file) {
                (None, Some(file)) => bundle::settings_of(&file.path).display().to_string(),
                _ => self.publisher.key.to_string(),
            };
            let (plugin, message) = (self.name(), message.replace(char::is_control, " "));
            match phase {
                Phase::Running | Phase::Preflight | Phase::Braked => {}
                Phase::RollingOut | Phase::RollingBack | Phase::Suspended => {
                    tracing::info!(plugin, "{message}")
                }
                Phase::Held | Phase::RollbackHeld => tracing::warn!(plugin, "{message} in {place}"),
                Phase::RolledBack | Phase::Failed => tracing::error!(plugin, "{place}: {message}"),
            }
        }
        self.news.extend(moves);
        (self.record, self.is_current) = (record, true);
        self.show_phases();
        Ok(true)
    }

    /// Takes away what `pintle rollout` has asked for, once the record has taken it in.
    pub async fn spend_requests(&mut self, order: &Order) -> anyhow::Result<()> {
        if !self.is_current {
            return Ok(());
        }
        let Requests { approval, undo } = self.map.requests();
        let approval = approval.filter(|_| !self.record.is_at_rest());
        self.map
            .spend(Requests { approval, undo: undo.filter(|it| order.undo.as_ref() != Some(it)) })
            .await
    }

    /// For the metrics.
    pub fn show_phases(&self) {
        let phases = self.record.phases().into_iter().map(|(phase, _)| phase).collect();
        lock(&self.host.phases).insert(self.name().into(), phases);
    }

    /// Brings the Plugin's status up to the record, and sends an Event for each move. With no
    /// Plugin, those are about the record's ConfigMap.
    pub async fn publish(&mut self, order: &Order) -> anyhow::Result<()> {
        if !self.is_current {
            return Ok(());
        }
        let published = self.publisher.publish(order, &self.record).await;
        let (engine, key) = (&self.host.engine, &self.publisher.key);
        let plugin = engine.cache().peek(key);
        let stored = self.map.stored.as_ref().map(|stored| (&stored.key, &*stored.uid));
        let object = plugin.as_ref().map(|plugin| (key, plugin.uid())).or(stored);
        for ((phase, message), object) in self.news.drain(..).zip(object.iter().cycle()) {
            let notice =
                Notice { warning: phase > Phase::Suspended, reason: phase.to_string(), message };
            engine.events().announce(key.name.name(), *object, &notice);
        }
        published
    }
}
