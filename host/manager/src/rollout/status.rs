//! A Plugin's status, as a view of the hosts' records.
//!
//! Hosts that split the work by namespace each have a record of their own in `status.scopes`. The
//! rest of the status follows from those alone, so no two hosts disagree about it.

use pintle_model::json::{self, text};
use serde_json::{Value, json};

use super::overlap::{self, Contender};
use super::phase::Phase;
use super::record::Record;
use super::resource::Resource;

pub(super) fn status(
    resource: &Resource,
    records: &[&Record],
    contenders: &[Contender],
    now: &str,
) -> Value {
    let before = &resource.object["status"];
    let Some(shown) = records.iter().max_by_key(|record| record.phases()[0].0) else {
        return json!({});
    };
    let told = |record: &Record| {
        let place = if records.len() > 1 {
            format!("in {}: ", record.namespaces.join(", "))
        } else {
            String::new()
        };
        record
            .phases()
            .into_iter()
            .map(move |(phase, message)| (phase, format!("{place}{message}")))
    };
    let phases: Vec<_> =
        told(shown).chain(records.iter().flat_map(|record| told(record))).collect();
    let (phase, message) = &phases[0];
    let find = |wanted: &[Phase]| phases.iter().find(|(phase, _)| wanted.contains(phase));
    let generation = records.iter().map(|record| record.observed_generation).min();
    let observed = || records.iter().map(|record| &record.observed);
    let parents: usize = observed().map(|it| it.parents).sum();
    let healthy: usize = observed().map(|it| it.healthy_parents).sum();
    let paused: usize = observed().map(|it| it.paused_parents).sum();
    let named: Vec<&str> = observed().flat_map(|it| &it.paused).map(|it| &**it).collect();
    let more = if paused > named.len() {
        format!(" and {} more", paused - named.len())
    } else {
        String::new()
    };
    let hold = records.iter().chain([shown]).rev().find_map(|record| record.hold());

    let condition = |kind: &str, holds: bool, reason: &str, message: &str| {
        let status = if holds { "True" } else { "False" };
        let old = json::items(&before["conditions"])
            .find(|old| old["type"] == kind && old["status"] == status);
        let since = old.map_or(now, |old| text(&old["lastTransitionTime"]));
        json!({
            "type": kind, "status": status, "reason": reason, "message": message,
            "lastTransitionTime": since, "observedGeneration": generation,
        })
    };
    let during = |kind: &str, wanted: &[Phase], reason: Option<&str>| match find(wanted) {
        Some((phase, message)) => {
            condition(kind, true, reason.unwrap_or(&phase.to_string()), message)
        }
        None => condition(kind, false, &format!("Not{kind}"), ""),
    };
    let running = records.iter().all(|record| record.running);
    let unready = phases.iter().find(|(phase, _)| ![Phase::Running, Phase::Braked].contains(phase));
    let (ready_phase, ready_message) = unready.unwrap_or(&phases[0]);
    let blind: Vec<&str> = observed().flat_map(|it| &it.failing_watches).map(|it| &**it).collect();
    let blind = json::shorten(&blind.join("; "), 2048);
    let complaint = contenders.iter().find_map(Contender::complaint).unwrap_or_default();
    let stalled = match complaint.is_empty() {
        true => during("Stalled", &[Phase::Failed, Phase::RolledBack], None),
        false => condition("Stalled", true, overlap::REASON, &complaint),
    };
    let ready = match unready {
        _ if !complaint.is_empty() => condition("Ready", false, overlap::REASON, &complaint),
        None if !blind.is_empty() => condition("Ready", false, "WatchFailing", &blind),
        _ => condition(
            "Ready",
            running && unready.is_none(),
            &ready_phase.to_string(),
            ready_message,
        ),
    };
    let unsaved = observed().flat_map(|it| &it.unsaved);
    let parts =
        [&complaint, message, &blind].into_iter().chain(unsaved).filter(|part| !part.is_empty());
    let message = parts.map(|part| &**part).collect::<Vec<_>>().join("; ");
    let well = running && healthy == parents;
    let conditions = [
        ready,
        stalled,
        condition("Available", running, if running { "Running" } else { "NotRunning" }, ""),
        condition("Healthy", well, if well { "AllHealthy" } else { "NotAllHealthy" }, ""),
        condition(
            "Watching",
            blind.is_empty(),
            if blind.is_empty() { "Watching" } else { "WatchFailing" },
            &blind,
        ),
        during("Progressing", &[Phase::Preflight, Phase::RollingOut, Phase::RollingBack], None),
        during("Held", &[Phase::Held, Phase::RollbackHeld], hold.map(|hold| &*hold.reason)),
        during("RolledBack", &[Phase::RolledBack], None),
        during("Suspended", &[Phase::Suspended], None),
        condition(
            "Paused",
            paused > 0,
            if paused > 0 { "ParentsPaused" } else { "NotPaused" },
            &(named.join(", ") + &more),
        ),
        during("Braked", &[Phase::Braked], None),
    ];
    let stable = shown.stable.as_ref();
    let mut status = json!({
        "phase": phase.to_string(),
        "message": message,
        "observedGeneration": generation,
        "version": stable.map(|stable| &stable.version),
        "digest": stable.map(|stable| &stable.digest),
        "revision": stable.map(|stable| &stable.revision),
        "healthy": format!("{healthy}/{parents}"),
        "paused": (paused > 0).then_some(paused),
        "origin": if resource.is_entry() { "Bundle" } else { "Resource" },
        "history": shown.history,
        "approval": hold.map(|hold| &hold.approval),
        "conditions": conditions,
        "scopes": records,
        "contenders": (!contenders.is_empty()).then_some(contenders),
    });
    json::object(&mut status).retain(|_, value| !value.is_null());
    status
}
