//! Memory at rest, and what is added by things that should cost nothing.

use crate::Options;
use crate::operator::Operator;
use crate::table::Table;
use crate::workload::{Fleet, in_parallel};
use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::*;

const PRIVATE: &str = "Private memory";
const PLUGIN: &str = "Added by a further idle plugin";

/// What is added is the difference of two restarts, so that both have done the same work.
pub fn measure(options: &Options) -> anyhow::Result<Table> {
    let products = products()?;
    let products: Vec<&str> = products.iter().map(String::as_str).collect();
    let mut table = Table::new(format!("{} plugins with one parent each", products.len()));
    let secrets = format!("Added by {} unrelated Secrets of 10 KB", options.secrets);

    let peers = options.peers.iter().map(|it| (Operator::Peer(it.clone()), vec![&*it.plugin]));
    for (operator, plugins) in
        [(Operator::pintle(&products), products.clone())].into_iter().chain(peers)
    {
        let (fleet, name) = (Fleet::new(options, &operator, &plugins, 1)?, operator.name());
        let start = operator.weigh(options, &fleet.cluster)?;
        anyhow::ensure!(!start.writes.is_empty(), "{name} did nothing");
        table.set(PRIVATE, &name, start.memory());
        table.set("Peak memory", &name, start.peak());
        let restart = operator.weigh(options, &fleet.cluster)?;
        table.set("Private memory after a restart", &name, restart.memory());
        table.set("Peak memory after a restart", &name, restart.peak());

        if let Operator::Pintle(..) = operator {
            fleet.cluster.install_crds("website");
            let further = Operator::pintle(&[&plugins[..], &["website"]].concat());
            table.set(PLUGIN, &name, further.weigh(options, &fleet.cluster)?.added_to(&restart));
        }
        in_parallel(options.secrets, 8, |n| unrelated(fleet.cluster.api(), n))?;
        table.set(&secrets, &name, operator.weigh(options, &fleet.cluster)?.added_to(&restart));
    }
    table.target(PRIVATE, "10 MB");
    table.target(PLUGIN, "under 1 MB");
    table.target(&secrets, "under 5 MB");
    Ok(table)
}

/// Its value is random, so that no compression helps.
fn unrelated(api: &Api, n: usize) -> anyhow::Result<()> {
    let mut value = [0; 10_000];
    getrandom::fill(&mut value)?;
    api.try_apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": format!("unrelated-{n}")},
        "data": {"value": BASE64_STANDARD.encode(value)},
    }))?;
    Ok(())
}
