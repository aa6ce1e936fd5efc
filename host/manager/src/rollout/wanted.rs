//! Finds the revision to aim for: the spec's, unless that was undone or cannot run.

use pintle_model::spec::Spec;

use super::claims;
use super::loader::{Ask, Loaded};
use super::order::Order;
use super::record::{Record, State};
use super::revisions::{Baseline, Revisions};
use crate::preflight::Objection;

#[derive(Default)]
pub(super) struct Wanted {
    /// What the spec asks for, if that can run.
    pub asked: Option<Loaded>,
    /// What is to run in its place.
    pub instead: Option<Loaded>,
    pub fault: Option<String>,
}

impl Wanted {
    pub fn target(&self) -> Option<&Loaded> {
        self.instead.as_ref().or(self.asked.as_ref())
    }
}

impl Revisions {
    pub async fn wanted(&mut self, record: &Record, order: &Order, baseline: Baseline) -> Wanted {
        let mut wanted = match self.asked(record, order).await {
            Ok(asked) => Wanted { asked: Some(asked), ..Wanted::default() },
            Err(fault) => Wanted { fault: Some(fault), ..Wanted::default() },
        };
        let bars =
            |rejected| wanted.asked.as_ref().is_none_or(|it| record.bars(rejected, &it.release));
        let detour = record.detour.as_ref().filter(|detour| bars(&detour.rejected));
        let is_barred = wanted.asked.is_none()
            || detour.is_some()
            || record.rejected().is_some_and(|(rejected, _)| bars(rejected));
        if let Some(detour) = detour {
            match self.load(Ask::recorded(&detour.to), order).await {
                Ok(to) => wanted.instead = Some(to),
                Err(fault) => {
                    let revision = &detour.to.revision;
                    wanted.fault = Some(format!("cannot go back to revision {revision}: {fault}"));
                }
            }
        }
        if wanted.instead.is_none() && is_barred && baseline == Baseline::LiveObjects {
            wanted.instead = self.substitute(record, order).await;
        }
        if detour.is_some() && wanted.instead.is_none() {
            wanted.asked = None;
        }
        wanted
    }

    /// What may answer admission and make repairs while there is no stable revision to.
    pub async fn stand_in(&mut self, record: &Record, order: &Order) -> Option<Loaded> {
        let wanted = self.wanted(record, order, Baseline::LiveObjects).await;
        let target @ Loaded { release, .. } = wanted.target()?;
        claims::check(&self.host.engine, &target.plugin).ok()?;
        let same = record.candidate.as_ref().filter(|it| it.release.revision == release.revision);
        let is_in_doubt = match same.map(|candidate| &candidate.state) {
            Some(State::Held { hold }) => hold.reason == Objection::MORE_ACCESS,
            Some(State::RollingOut { .. } | State::Rejected { .. }) => false,
            _ => record.stable.is_some() && release.spec.source.is_some(),
        };
        match is_in_doubt && !approves_access(order, &release.revision) {
            true => self.substitute(record, order).await,
            false => Some(target.clone()),
        }
    }

    async fn asked(&mut self, record: &Record, order: &Order) -> Result<Loaded, String> {
        let spec = order.spec.as_ref()?;
        spec.check_new().map_err(|error| error.to_string())?;
        let loaded = self.load(Ask::wanted(spec, record, order.bundled()), order).await;
        loaded.map_err(|fault| fault.message)
    }

    /// The nearest thing to a stable revision that has left the bundle: its settings, on the
    /// component that is there now.
    async fn substitute(&mut self, record: &Record, order: &Order) -> Option<Loaded> {
        let spec: &Spec = &record.stable.as_ref().filter(|it| it.spec.source.is_none())?.spec;
        self.load(Ask::wanted(spec, record, Some(order.bundled()?)), order).await.ok()
    }
}

pub(super) fn access_approval(revision: &str) -> String {
    format!("{revision}-access")
}

pub(super) fn approves_access(order: &Order, revision: &str) -> bool {
    order.approves(revision) || order.approves(&access_approval(revision))
}
