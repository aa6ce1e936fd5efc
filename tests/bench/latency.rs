//! From an edit of a parent to the operator's first write to one of its children.
//!
//! Both times are the audit log's: when the API server answered the edit, and when it received the
//! write. Edits come at a steady pace and do not wait for the operator, so a stall is not hidden.

use crate::Options;
use crate::operator::{Operator, Running};
use crate::table::{Table, Times};
use crate::workload::{Fleet, edit};
use anyhow::Context;
use pintle_tests::*;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

const PACE: Duration = Duration::from_millis(40);
/// A restart's backlog is short, so it takes several to gather enough times.
const MAX_RESTARTS: usize = 60;

pub fn jaeger(options: &Options) -> anyhow::Result<Table> {
    const DRAINING: &str = "While a restart's backlog drains";
    let (size, wanted) = (options.parents(100), options.samples(500));
    let mut table = Table::new(format!("From an edit to the first write, among {size} Jaegers"));
    for operator in Operator::all_for(options, "jaeger") {
        let fleet = Fleet::new(options, &operator, &["jaeger"], size)?;
        let mut running = operator.start(&fleet.cluster)?;
        running.rest(options)?;
        table.set("At rest", &operator.name(), at_rest(&fleet, &mut running, wanted)?);
        running.rest(options)?;
        drop(running);

        // The backlog is not done before the operator has spent what a restart alone costs it.
        let backlog = operator.weigh(options, &fleet.cluster)?.usage.cpu;
        let mut times = Vec::new();
        for _ in 0..MAX_RESTARTS.min(wanted) {
            let mut running = operator.start(&fleet.cluster)?;
            wait_for_watches(&mut running)?;
            let left = wanted - times.len();
            let is_draining = |running: &Running| running.usage().is_ok_and(|it| it.cpu < backlog);
            times.extend(time_edits(&fleet, &mut running, left, is_draining)?);
            if times.len() == wanted {
                break;
            }
        }
        let too_short = |_| "the backlog was gone before any edit".to_owned();
        let figure = Times::new(times).map_or_else(too_short, |times| times.to_string());
        table.set(DRAINING, &operator.name(), figure);
    }
    ["At rest", DRAINING].iter().for_each(|measure| table.target(measure, "p99 under 5 ms"));
    Ok(table)
}

pub fn neighbours(options: &Options) -> anyhow::Result<Table> {
    /// More than a plugin has workers.
    const BAD_PARENTS: usize = 20;
    let (operator, edits) = (Operator::pintle(&["website", "puppet"]), options.samples(500));
    let mut table = Table::new("A healthy plugin, from an edit to the first write");
    let fleet = Fleet::new(options, &operator, &["website"], options.parents(100))?;
    fleet.cluster.install_crds("puppet");
    let api = fleet.cluster.namespace("bad");
    let mut running = operator.start(&fleet.cluster)?;
    running.rest(options)?;
    let usual = at_rest(&fleet, &mut running, edits)?;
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
        running = operator.start(&fleet.cluster)?;
        running.rest(options)?;
        for n in 0..BAD_PARENTS {
            let metadata = json!({"name": format!("bad-{n}")});
            api.try_apply(&json!({"apiVersion": "test.example/v1", "kind": "Puppet", "metadata": metadata, "spec": {"steps": steps}}))?;
        }
        let (times, row) =
            (at_rest(&fleet, &mut running, edits)?, format!("Beside one that {fault}"));
        table.set(&row, "Pintle", &times);
        let ratio = times.percentile(99) / usual.percentile(99);
        table.set(&row, "Against its usual p99", format!("{ratio:.1} times"));
        table.target(&row, "at most 2 times");
    }
    Ok(table)
}

pub fn at_rest(fleet: &Fleet, running: &mut Running, edits: usize) -> anyhow::Result<Times> {
    Times::new(time_edits(fleet, running, edits, |_| true)?)
}

/// Until then an edit is no event, but a part of the first list.
fn wait_for_watches(running: &mut Running) -> anyhow::Result<()> {
    let watches = |requests: &[Request], resource: &str| {
        requests.iter().any(|request| request.verb == "watch" && request.resource == resource)
    };
    let resources = ["jaegers", "deployments", "services", "serviceaccounts", "configmaps"];
    let ready = || resources.iter().all(|it| watches(running.requests(), it)).then_some(());
    // A peer may not watch them all.
    if poll(Duration::from_secs(20), ready).is_none() {
        anyhow::ensure!(watches(running.requests(), "jaegers"), "the operator watches no Jaegers");
    }
    Ok(())
}

fn time_edits(
    fleet: &Fleet,
    running: &mut Running,
    count: usize,
    go_on: impl Fn(&Running) -> bool,
) -> anyhow::Result<Vec<f64>> {
    static EDITS: AtomicUsize = AtomicUsize::new(0);
    let user = fleet.cluster.user();
    let api = fleet.cluster.api().with_token(&user.token);
    let (mut audit, first) = (fleet.cluster.audit(&user).from_now(), running.requests().len());
    let mut made = 0;
    while made < count && go_on(running) {
        let n = EDITS.fetch_add(1, Relaxed);
        // A prime stride spreads the edits over the fleet.
        let parent = fleet.parent(n * 7919);
        let [name, namespace] = ["name", "namespace"].map(|key| text(&parent["metadata"][key]));
        api.within(namespace).try_patch(&kind_of(parent), name, &edit(parent, n))?;
        made += 1;
        std::thread::sleep(PACE);
    }

    let mut edits = Vec::new();
    let times = poll(PATIENCE, || {
        edits.extend(audit.read());
        let requests = &running.requests()[first..];
        let time = |edit: &Request| {
            let is_for_it = |write: &&Request| {
                write.resource == "deployments"
                    && write.namespace == edit.namespace
                    && write.name == edit.name
            };
            let writes = requests.iter().filter(is_for_it).filter(|it| it.is_write());
            let write = writes.map(|it| it.received).filter(|at| *at >= edit.received).min()?;
            Some(write.duration_since(edit.answered).as_millis_f64().max(0.0))
        };
        edits.iter().map(time).collect::<Option<Vec<_>>>().filter(|times| times.len() == made)
    });
    times.with_context(|| format!("an edit brought no write:\n{}", running.process.tail(20)))
}
