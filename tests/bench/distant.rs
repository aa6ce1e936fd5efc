//! An API server that is 20 ms away, as in a managed cluster.

use crate::Options;
use crate::operator::Operator;
use crate::relay::Relay;
use crate::table::Table;
use crate::workload::Fleet;
use anyhow::Context;
use jiff::Timestamp;
use std::time::Duration;

const ROUND_TRIP: Duration = Duration::from_millis(20);

pub fn measure(options: &Options) -> anyhow::Result<Table> {
    let mut table = Table::new(format!("With {ROUND_TRIP:?} to the API server and back"));
    for (plugin, size) in [("website", 1000), ("jaeger", 100), ("loki", 100)] {
        let size = options.parents(size);
        for operator in Operator::all_for(options, plugin) {
            let (fleet, column) =
                (Fleet::new(options, &operator, &[plugin], size)?, operator.name());
            let relay = Relay::with_round_trip(&fleet.cluster, ROUND_TRIP)?;
            let mut running = operator.start_at(&fleet.cluster, &relay.url)?;
            let row = format!("`{plugin}`: time to converge, for {size}");
            table.set(&row, &column, running.rest(options)?.time());

            fleet.add_copy(plugin, size)?;
            let made = Timestamp::now();
            let writes = running.rest(options)?.writes;
            let writes = writes.iter().filter(|it| it.resource != "events" && it.answered > made);
            let last = writes.map(|it| it.answered).max().context("a new parent got no write")?;
            let row = format!("`{plugin}`: from one more parent to its last write");
            table.set(&row, &column, format!("{} ms", last.duration_since(made).as_millis()));
        }
    }
    Ok(table)
}
