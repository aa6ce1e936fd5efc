//! From the event of an edited parent to the operator's first write to one of its children.
//!
//! Both times are the [`Relay`]'s. Edits come at a steady pace and do not wait for the operator,
//! so a stall is not hidden.

use crate::Options;
use crate::operator::{Operator, Running};
use crate::relay::Relay;
use crate::table::{Table, Times};
use crate::workload::Fleet;
use anyhow::Context;
use pintle_tests::*;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

const PACE: Duration = Duration::from_millis(40);
/// A restart's backlog is short, so it takes several to gather enough times.
const MAX_RESTARTS: usize = 60;

pub fn jaeger(options: &Options) -> anyhow::Result<Table> {
    const DRAINING: &str = "While a restart's backlog drains";
    const RATIO: &str = "Its p99 against that at rest";
    let (size, wanted) = (options.parents(100), options.samples(500));
    let mut table = Table::new(format!("From an event to the first write, among {size} Jaegers"));
    for operator in Operator::all_for(options, "jaeger") {
        let fleet = Fleet::new(options, &operator, &["jaeger"], size)?;
        let relay = Relay::start(&fleet.cluster)?;
        let mut running = operator.start_at(&fleet.cluster, &relay.url)?;
        running.rest(options)?;
        let usual = at_rest(&fleet, &relay, &running, wanted)?;
        table.set("At rest", &operator.name(), &usual);
        running.rest(options)?;
        let kinds = watched(&mut running);
        drop(running);

        // The backlog is not done before the operator has spent what a restart alone costs it.
        let backlog = operator.weigh(options, &fleet.cluster)?.usage.cpu;
        let mut times = Vec::new();
        for _ in 0..MAX_RESTARTS.min(wanted) {
            let mut running = operator.start_at(&fleet.cluster, &relay.url)?;
            // Until then it is starting, and could not act on an edit even with no backlog.
            poll(PATIENCE, || watched(&mut running).is_superset(&kinds).then_some(()))
                .context("the operator does not watch what it did before")?;
            let left = wanted - times.len();
            let is_draining = |running: &Running| running.usage().is_ok_and(|it| it.cpu < backlog);
            times.extend(time_edits(&fleet, &relay, &running, left, is_draining)?);
            if times.len() == wanted {
                break;
            }
        }
        let Ok(times) = Times::new(times) else {
            table.set(DRAINING, &operator.name(), "the backlog was gone before any edit");
            continue;
        };
        table.set(DRAINING, &operator.name(), &times);
        let ratio = times.percentile(99) / usual.percentile(99);
        table.set(RATIO, &operator.name(), format!("{ratio:.1} times"));
    }
    table.target("At rest", "p99 under 5 ms");
    table.target(RATIO, "at most 2 times");
    Ok(table)
}

pub fn neighbours(options: &Options) -> anyhow::Result<Table> {
    /// More than a plugin has workers.
    const BAD_PARENTS: usize = 20;
    let (operator, edits) = (Operator::pintle(&["website", "puppet"]), options.samples(500));
    let mut table = Table::new("A healthy plugin, from an event to the first write");
    let fleet = Fleet::new(options, &operator, &["website"], options.parents(100))?;
    fleet.cluster.install_crds("puppet");
    let (api, relay) = (fleet.cluster.namespace("bad"), Relay::start(&fleet.cluster)?);
    let mut running = operator.start_at(&fleet.cluster, &relay.url)?;
    running.rest(options)?;
    let usual = at_rest(&fleet, &relay, &running, edits)?;
    table.set("Alone", "Pintle", &usual);

    let flood = |count: u32, step: Value| json!([{"repeat": [count, [step]]}, {"wakeAfter": 0}]);
    let noise = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{name}"}, "data": {"a": "$random"}});
    for (fault, steps) in [
        ("loops for ever", json!(["spin"])),
        ("grows its memory", json!([{"grow": 4096}])),
        ("recurses", json!(["recurse"])),
        ("floods reads", flood(9000, json!({"get": {"kind": "ConfigMap", "name": "absent-{i}"}}))),
        ("floods the log", flood(20_000, json!({"log": "line {i}"}))),
        ("floods events", flood(20_000, json!({"event": "$random"}))),
        ("changes its output at every call", json!([{"child": noise}, {"wakeAfter": 0}])),
    ] {
        // A new host, so that the last fault's calls are not still running.
        drop(running);
        api.request("DELETE", &api.path("Puppet", "")?, None)?;
        running = operator.start_at(&fleet.cluster, &relay.url)?;
        running.rest(options)?;
        for n in 0..BAD_PARENTS {
            let metadata = json!({"name": format!("bad-{n}")});
            api.try_apply(&json!({"apiVersion": "test.example/v1", "kind": "Puppet", "metadata": metadata, "spec": {"steps": steps}}))?;
        }
        let (times, row) =
            (at_rest(&fleet, &relay, &running, edits)?, format!("Beside one that {fault}"));
        table.set(&row, "Pintle", &times);
        let ratio = times.percentile(99) / usual.percentile(99);
        table.set(&row, "Against its usual p99", format!("{ratio:.1} times"));
        table.target(&row, "at most 2 times");
    }
    Ok(table)
}

pub fn at_rest(
    fleet: &Fleet,
    relay: &Relay,
    running: &Running,
    edits: usize,
) -> anyhow::Result<Times> {
    Times::new(time_edits(fleet, relay, running, edits, |_| true)?)
}

fn watched(running: &mut Running) -> BTreeSet<String> {
    let watches = running.requests().iter().filter(|request| request.verb == "watch");
    watches.map(|request| request.resource.clone()).collect()
}

fn time_edits(
    fleet: &Fleet,
    relay: &Relay,
    running: &Running,
    count: usize,
    go_on: impl Fn(&Running) -> bool,
) -> anyhow::Result<Vec<f64>> {
    static EDITS: AtomicUsize = AtomicUsize::new(0);
    let mut made = Vec::new();
    while made.len() < count && go_on(running) {
        let n = EDITS.fetch_add(1, Relaxed);
        fleet.edit(n)?;
        made.push(n);
        std::thread::sleep(PACE);
    }
    let time = |n: &usize| Some(relay.reaction(*n)?.as_secs_f64() * 1000.0);
    let times = poll(PATIENCE, || made.iter().map(time).collect());
    times.with_context(|| format!("an edit brought no write:\n{}", running.process.tail(20)))
}
