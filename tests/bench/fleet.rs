//! Fleets: what a start from nothing costs, and a restart over the converged result.

use crate::limit::Finished;
use crate::operator::{Operator, Weight};
use crate::relay::Relay;
use crate::table::Table;
use crate::workload::Fleet;
use crate::{Options, latency};
use anyhow::ensure;
use pintle_tests::Request;

const MEMORY: &str = "Private memory";
const PEAK: &str = "Peak memory";
const CPU: &str = "CPU to converge";
const TIME: &str = "Time to converge";
const PER_CHILD: &str = "Writes for each child";
const PER_PARENT: &str = "Writes for each parent: status, marks and events";
const TO_LIMIT: &str = "Time against the limit";
const RESTART: &str = "Writes after a restart";
const LATENCY: &str = "From an event to the first write";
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
    for operator in Operator::all_for(options, "website") {
        websites(options, &operator, size, &mut table, &operator.name())?;
    }
    [MEMORY, PEAK].iter().for_each(|measure| table.target(measure, "half the rival's"));
    [CPU, LATENCY].iter().for_each(|measure| table.target(measure, "less than the rival's"));
    Ok(table)
}

pub fn scale(options: &Options) -> anyhow::Result<Table> {
    let (operator, small) = (Operator::pintle(&["website"]), options.parents(1000));
    let mut table = Table::new("Ten times the parents");
    let mut measure =
        |size| websites(options, &operator, size, &mut table, &format!("{size} Websites"));
    let (few, many) = (measure(small)?, measure(small * 10)?);
    for (n, measure) in [MEMORY, CPU, PER_EDIT].into_iter().enumerate() {
        table.set(measure, "Growth", format!("{:.1} times", many[n] / few[n]));
        table.target(measure, if measure == PER_EDIT { "no growth" } else { "at most 10 times" });
    }
    Ok(table)
}

/// Returns the memory, the CPU to converge, and the CPU for each edit.
fn websites(
    options: &Options,
    operator: &Operator,
    size: usize,
    table: &mut Table,
    column: &str,
) -> anyhow::Result<[f64; 3]> {
    let fleet = Fleet::new(options, operator, &["website"], size)?;
    let start = operator.weigh(options, &fleet.cluster)?;
    show(table, column, &fleet, &start)?;

    let (edits, relay) = (options.samples(500), Relay::start(&fleet.cluster)?);
    let mut running = operator.start_at(&fleet.cluster, &relay.url)?;
    let before = running.rest(options)?.usage.cpu;
    table.set(LATENCY, column, latency::at_rest(&fleet, &relay, &running, edits)?);
    let spent = running.rest(options)?.usage.cpu - before;
    let per_edit = spent.as_secs_f64() * 1000.0 / edits as f64;
    table.set(PER_EDIT, column, format!("{per_edit:.2} ms"));
    Ok([start.usage.private_mb, start.usage.cpu.as_secs_f64(), per_edit])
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
