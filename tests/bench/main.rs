//! `cargo xtask bench`: what operators cost on a real control plane.
//!
//! Every operator is a command, and is measured from outside: requests by the API server's audit
//! log, memory and CPU by `/proc`. Tables go to standard output and progress to standard error.

mod busy;
mod ceiling;
mod conversion;
mod distant;
mod fleet;
mod host;
mod languages;
mod latency;
mod limit;
mod memory;
mod operator;
mod relay;
mod table;
mod workload;

use anyhow::Context;
use clap::builder::RangedU64ValueParser;
use clap::{Parser, ValueEnum};
use operator::Peer;
use std::path::PathBuf;
use std::process::ExitCode;
use table::Table;

/// Measures Pintle, and any other operator, on a real control plane.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    /// What to measure [default: all]
    scenarios: Vec<Scenario>,
    /// Parents in the fleet, in place of each scenario's own number
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    parents: Option<u32>,
    /// Unrelated Secrets of 10 KB, for `memory`
    #[arg(long, default_value_t = 10_000)]
    secrets: usize,
    /// Unrelated Deployments, for `busy`
    #[arg(long, default_value_t = 5000, value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    deployments: usize,
    /// Unrelated Pods, for `busy`
    #[arg(long, default_value_t = 50_000)]
    pods: usize,
    /// Runs of each scenario; every figure is then their median
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Edits, swaps or requests to time, in place of each scenario's own number
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    samples: Option<u32>,
    /// Seconds with no write and next to no CPU that count as converged
    #[arg(long, default_value_t = 5)]
    rest: u64,
    /// Seconds after which an operator that is still writing is measured as it is
    #[arg(long, default_value_t = 900)]
    deadline: u64,
    /// Also measure this shell command, which finds the cluster in KUBECONFIG, on a plugin's work
    #[arg(long = "peer", value_name = "PLUGIN=COMMAND")]
    peers: Vec<Peer>,
    /// Manifests to apply before a peer starts, such as its CRDs, in place of the plugin's CRDs
    #[arg(long, value_name = "FILE")]
    peer_setup: Vec<PathBuf>,
    /// The website example in Go, compiled
    #[arg(long, value_name = "PROGRAM")]
    rival: Option<PathBuf>,
    /// Be the limit client, for the objects in this file
    #[arg(long, hide = true)]
    apply: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Scenario {
    /// Five plugins with a parent each; then a further plugin, and unrelated Secrets
    Memory,
    /// 100 LokiStacks: start and restart, beside the limit client
    Loki,
    /// 100 Jaegers, likewise
    Jaeger,
    /// From an event of one of 100 Jaegers to the first write, at rest and after a restart
    Latency,
    /// 1,000 Websites, beside the same operator in Go
    Rival,
    /// 1,000 Websites, and ten times as many
    Scale,
    /// Beside 5,000 Deployments and 50,000 Pods of other people's, and in 60 watched namespaces
    Busy,
    /// Fleets, and one more parent, with 20 ms to the API server and back
    Distant,
    /// The most edits a second that one host keeps up with
    Ceiling,
    /// A healthy plugin's latency, alone and beside bad ones
    Neighbours,
    /// From replacing a compiled plugin's file to its first write
    Swap,
    /// The preflight of a new revision over 1,000 Jaegers
    Preflight,
    /// The answer of the admission webhooks
    Admission,
    /// The answer of the conversion webhook, for one object and for 10,000
    Conversion,
    /// One case of `pintle test`
    Cases,
    /// A call of the Website example in Rust, Go and Python
    Languages,
    /// A new plugin in Go: its first test with empty caches, and a test after an edit
    Authoring,
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(options: &Options) -> anyhow::Result<()> {
    if let Some(file) = &options.apply {
        return limit::serve(file);
    }
    operator::precompile()?;
    println!("{}", machine()?);
    let mut failed = Vec::new();
    let all = Scenario::value_variants();
    for scenario in if options.scenarios.is_empty() { all } else { &options.scenarios } {
        // An hour of figures is not thrown away for one scenario.
        let runs = || (0..options.runs).map(|_| scenario.measure(options)).collect();
        match std::panic::catch_unwind::<_, anyhow::Result<_>>(runs) {
            Ok(Ok(tables)) => {
                print!("\n{}", Table::median(tables));
                continue;
            }
            Ok(Err(error)) => eprintln!("error: {error:#}"),
            Err(_) => {}
        }
        failed.push(format!("{scenario:?}").to_lowercase());
    }
    anyhow::ensure!(failed.is_empty(), "there are no figures for {}", failed.join(", "));
    Ok(())
}

impl Scenario {
    fn measure(self, options: &Options) -> anyhow::Result<Table> {
        match self {
            Self::Memory => memory::measure(options),
            Self::Loki => fleet::product(options, "loki", ["20 MB", "42 MB"]),
            Self::Jaeger => fleet::product(options, "jaeger", ["8 MB", "30 MB"]),
            Self::Latency => latency::jaeger(options),
            Self::Rival => fleet::rival(options),
            Self::Scale => fleet::scale(options),
            Self::Busy => busy::measure(options),
            Self::Distant => distant::measure(options),
            Self::Ceiling => ceiling::measure(options),
            Self::Neighbours => latency::neighbours(options),
            Self::Swap => host::swap(options),
            Self::Preflight => host::preflight(options),
            Self::Admission => host::admission(options),
            Self::Conversion => conversion::measure(options),
            Self::Cases => host::cases(),
            Self::Languages => languages::calls(options),
            Self::Authoring => languages::authoring(options),
        }
    }
}

impl Options {
    fn parents(&self, default: usize) -> usize {
        self.parents.map_or(default, |parents| parents as usize)
    }

    fn samples(&self, default: usize) -> usize {
        self.samples.map_or(default, |samples| samples as usize)
    }
}

fn machine() -> anyhow::Result<String> {
    let processors =
        std::fs::read_to_string("/proc/cpuinfo").context("the benchmark needs Linux")?;
    let model =
        processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let mut server = std::process::Command::new(pintle_tests::try_program("kube-apiserver")?);
    Ok(format!(
        "Measured on {} cores of {}, shared with etcd and the API server of {}.",
        std::thread::available_parallelism()?,
        model.map_or(std::env::consts::ARCH, |(_, model)| model),
        pintle_tests::output(server.arg("--version")).trim(),
    ))
}
