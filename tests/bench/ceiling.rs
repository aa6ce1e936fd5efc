//! How many edits a second one host keeps up with: on a real control plane, and on one in memory.
//!
//! The rate rises until the p99 passes a second. An edit's time counts from when it was due, so a
//! server that is too busy to take it shows as well.

mod in_memory;

use crate::Options;
use crate::operator::{Operator, Running};
use crate::relay::Relay;
use crate::table::{Table, Times};
use crate::workload::{Fleet, in_parallel};
use pintle_tests::*;
use std::time::{Duration, Instant};

/// How long each rate is kept up.
const SPELL: Duration = Duration::from_secs(8);
const LIMIT_MILLISECONDS: f64 = 1000.0;
/// Edits that may wait for the server at once.
const EDITORS: usize = 64;

/// A fleet of Websites, and a host that has brought it to rest.
trait Stage {
    /// Makes the edits of these numbers, each when it is due. Gives the time of each one's write.
    fn edit(&mut self, edits: &[(usize, Instant)]) -> anyhow::Result<Vec<Option<Instant>>>;
    /// The process that the host is in.
    fn pid(&self) -> u32;
}

pub fn measure(options: &Options) -> anyhow::Result<Table> {
    let (mut table, size) = (Table::new("The ceiling of one host"), options.parents(10_000));
    climb(&mut Real::new(options, size)?, &mut table, &format!("{size} Websites"))?;
    for size in [size, size * 5] {
        climb(&mut in_memory::InMemory::new(size)?, &mut table, &format!("{size}, in memory"))?;
    }
    Ok(table)
}

fn climb(stage: &mut dyn Stage, table: &mut Table, column: &str) -> anyhow::Result<()> {
    let mut made = 0;
    for rate in (0..).flat_map(|n| [50 << n, 75 << n]) {
        let (began, before) = (Instant::now(), Usage::of(stage.pid())?.cpu);
        let due = |n: u32| (made + n as usize, began + Duration::from_secs(n.into()) / rate);
        let edits: Vec<_> = (0..rate * SPELL.as_secs() as u32).map(due).collect();
        let written = stage.edit(&edits)?;
        let cores = (Usage::of(stage.pid())?.cpu - before).div_duration_f64(began.elapsed());
        made += edits.len();

        let time = |((_, due), written): (&(usize, Instant), Option<Instant>)| {
            written.map_or(f64::INFINITY, |at| (at - *due).as_secs_f64() * 1000.0)
        };
        let p99 = Times::new(edits.iter().zip(written).map(time).collect())?.percentile(99);
        let figure = format!("p99 {p99:.0} ms, {cores:.2} cores");
        table.set(&format!("{rate} edits a second"), column, figure);
        if p99 > LIMIT_MILLISECONDS {
            break;
        }
    }
    Ok(())
}

struct Real {
    running: Running,
    relay: Relay,
    fleet: Fleet,
}

impl Real {
    fn new(options: &Options, size: usize) -> anyhow::Result<Self> {
        let operator = Operator::pintle(&["website"]);
        let fleet = Fleet::new(options, &operator, &["website"], size)?;
        let relay = Relay::start(&fleet.cluster)?;
        let mut running = operator.start_at(&fleet.cluster, &relay.url)?;
        anyhow::ensure!(running.rest(options)?.came_to_rest, "the fleet has not converged");
        Ok(Self { running, relay, fleet })
    }
}

impl Stage for Real {
    fn edit(&mut self, edits: &[(usize, Instant)]) -> anyhow::Result<Vec<Option<Instant>>> {
        in_parallel(edits.len(), EDITORS, |n| {
            let (edit, due) = edits[n];
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            self.fleet.edit(edit)
        })?;
        let written = || edits.iter().map(|(edit, _)| self.relay.written(*edit));
        poll(SPELL, || written().all(|it| it.is_some()).then_some(()));
        Ok(written().collect())
    }

    fn pid(&self) -> u32 {
        self.running.process.pid()
    }
}
