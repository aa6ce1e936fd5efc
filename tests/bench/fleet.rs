//! Fleets: what a start from nothing costs, and a restart over the converged result.

use crate::limit::Finished;
use crate::operator::{Operator, Weight};
use crate::relay::Relay;
use crate::table::Table;
use crate::workload::Fleet;
use crate::{Options, latency};
use anyhow::ensure;
use pintle_tests::{Request, Usage};
use std::collections::HashMap;

const MEMORY: &str = "Private memory";
const PEAK: &str = "Peak memory";
const CPU: &str = "CPU to converge";
const TIME: &str = "Time to converge";
const PER_CHILD: &str = "Writes for each child";
const PER_PARENT: &str = "Writes for each parent: status, marks and events";
const TO_LIMIT: &str = "Time against the limit";
const RESTART: &str = "Writes after a restart";
const MEDIAN: &str = "From an event to the first write: median";
const P99: &str = "The same: p99";
const PER_EDIT: &str = "CPU for each edit";

pub fn product(
    options: &Options,
    plugin: &str,
    [private, peak]: [&str; 2],
) -> anyhow::Result<Table> {
    let size = options.parents(100);
    let mut table = Table::new(format!("{size} parents of `{plugin}`"));
    for operator in Operator::all_for(options, plugin) {
        let (fleet, name) = (Fleet::new(options, &operator, &[plugin], size)?, operator.name());
        let start = operator.weigh(options, &fleet.cluster)?;
        show(&mut table, &name, &fleet, &start)?;

        let restart = operator.weigh(options, &fleet.cluster)?;
        table.set(RESTART, &name, restart.writes.len());
        table.set("CPU for a restart", &name, restart.cpu());
        table.set("Private memory after a restart", &name, restart.memory());
        table.set("Peak memory after a restart", &name, restart.peak());
        if let Operator::Pintle(..) = operator {
            let finished = Finished::of(&fleet, plugin, &start)?;
            drop(fleet);
            let (column, limit) = finished.weigh(options, plugin)?;
            table.set(TIME, &column, limit.time());
            table.set("Children", &column, limit.creations().count());
            table.set(TO_LIMIT, &name, format!("{:.2} times", start.seconds / limit.seconds));
        }
    }
    for (measure, target) in [
        (MEMORY, private),
        (PEAK, peak),
        (CPU, "a twentieth of upstream's"),
        (PER_CHILD, "1"),
        (PER_PARENT, "at most 5"),
        (TO_LIMIT, "at most 1.25 times"),
        (RESTART, "none"),
    ] {
        table.target(measure, target);
    }
    Ok(table)
}

pub fn rival(options: &Options) -> anyhow::Result<Table> {
    let size = options.parents(1000);
    let mut table = Table::new(format!("The example operator, with {size} parents"));
    let mut measured = Vec::new();
    for operator in Operator::all_for(options, "website") {
        measured.push(websites(options, &operator, size, &mut table, &operator.name())?);
    }
    let targets =
        [(MEMORY, 0.33), (PEAK, 0.5), (CPU, 0.4), (PER_EDIT, 0.6), (MEDIAN, 0.9), (P99, 1.0)];
    if let [ours, theirs, ..] = &measured[..] {
        for (measure, target) in targets {
            table.set(measure, "Ratio", format!("{:.2}", ours[measure] / theirs[measure]));
            table.target(measure, &target.to_string());
        }
    }
    Ok(table)
}

pub fn scale(options: &Options) -> anyhow::Result<Table> {
    let (operator, small) = (Operator::pintle(&["website"]), options.parents(1000));
    let mut table = Table::new("Ten times the parents");
    let mut measure =
        |size| websites(options, &operator, size, &mut table, &format!("{size} Websites"));
    let (few, many) = (measure(small)?, measure(small * 10)?);
    for (measure, target) in [(MEMORY, 10.0), (CPU, 10.0), (PER_EDIT, 1.05)] {
        table.set(measure, "Growth", format!("{:.2} times", many[measure] / few[measure]));
        table.target(measure, &format!("at most {target} times"));
    }
    Ok(table)
}

/// Returns the figures that are compared, by measure.
fn websites(
    options: &Options,
    operator: &Operator,
    size: usize,
    table: &mut Table,
    column: &str,
) -> anyhow::Result<HashMap<&'static str, f64>> {
    let fleet = Fleet::new(options, operator, &["website"], size)?;
    let start = operator.weigh(options, &fleet.cluster)?;
    show(table, column, &fleet, &start)?;

    let (edits, relay) = (options.samples(500), Relay::start(&fleet.cluster)?);
    let mut running = operator.start_at(&fleet.cluster, &relay.url)?;
    let before = running.rest(options)?.usage.cpu;
    let times = latency::at_rest(&fleet, &relay, &running, edits)?;
    let spent = running.rest(options)?.usage.cpu - before;
    let per_edit = spent.as_secs_f64() * 1000.0 / edits as f64;
    let timed = [(PER_EDIT, per_edit), (MEDIAN, times.percentile(50)), (P99, times.percentile(99))];
    timed.iter().for_each(|(measure, time)| table.set(measure, column, format!("{time:.2} ms")));
    let Usage { private_mb, peak_mb, cpu, .. } = start.usage;
    let weighed = [(MEMORY, private_mb), (PEAK, peak_mb), (CPU, cpu.as_secs_f64())];
    Ok(weighed.into_iter().chain(timed).collect())
}

fn show(table: &mut Table, column: &str, fleet: &Fleet, start: &Weight) -> anyhow::Result<()> {
    let (parents, children) = (fleet.copies.len(), start.creations().count());
    ensure!(children >= parents, "{column} made only {children} objects for {parents} parents");
    let is_for_child = |write: &&Request| {
        let resource = write.resource.split('/').next().unwrap_or_default();
        resource != "events"
            && !write.is_bookkeeping()
            && !fleet.parent_resources.contains(resource)
    };
    let for_children = start.writes.iter().filter(is_for_child).count();
    let each = |writes: usize, count: usize| format!("{:.2}", writes as f64 / count as f64);
    table.set(MEMORY, column, start.memory());
    table.set(PEAK, column, start.peak());
    table.set(CPU, column, start.cpu());
    table.set(TIME, column, start.time());
    table.set("Children", column, children);
    table.set(PER_CHILD, column, each(for_children, children));
    table.set(PER_PARENT, column, each(start.writes.len() - for_children, parents));
    table.set("Reads", column, start.reads);
    Ok(())
}
