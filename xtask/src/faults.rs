//! Runs the long tests of `tests/faults`, which take their settings from the environment.

use crate::build::{self, Plugin};
use crate::setup::{self, Toolchain};
use crate::shell::run;
use anyhow::{Context, bail};
use std::time::{SystemTime, UNIX_EPOCH};

const HELP: &str = "\
Usage: cargo xtask faults [OPTION VALUE]…

  --seed N        Chooses the faults (default: a new one, which is printed)
  --kills N       Go on until the host has been killed so often (default: 200)
  --faults N      and until so many other faults have been injected (default: 1000)
  --minutes N     How long memory must stay flat under churn (default: 30)
  --only TEST     Run only `cases` (every plugin's, with --faults), `story` or `churn`";

pub fn long(flags: &[&str]) -> anyhow::Result<()> {
    let toolchain = Toolchain::for_wasm()?;
    let mut test = toolchain.cargo();
    test.args(["test", "--test=faults"]).args(build::ALL).args(["--", "--ignored", "--nocapture"]);
    let seed = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    test.env("PINTLE_FAULTS_SEED", seed.to_string());
    let mut only = None;
    for pair in flags.chunks(2) {
        match *pair {
            ["--help" | "-h", ..] => {
                println!("{HELP}");
                return Ok(());
            }
            ["--only", name @ ("cases" | "story" | "churn")] => test.arg(only.insert(name)),
            [flag @ ("--seed" | "--kills" | "--faults" | "--minutes"), value] => {
                value.parse::<u64>().with_context(|| format!("{flag} takes a number"))?;
                test.env(format!("PINTLE_FAULTS_{}", flag[2..].to_uppercase()), value)
            }
            _ => bail!("there is no option `{}`\n\n{HELP}", pair.join(" ")),
        };
    }

    setup::programs(setup::CONTROL_PLANE)?;
    let mut plugins = Plugin::all()?;
    plugins.retain(Plugin::is_rust);
    build::stage(&toolchain, &plugins)?;
    if only.is_none_or(|only| only == "cases") {
        for plugin in plugins.iter().filter(|plugin| plugin.cases().exists()) {
            run(plugin.test().arg("--faults"))?;
        }
    }
    if only == Some("cases") { Ok(()) } else { run(build::with_stage(&mut test)) }
}
