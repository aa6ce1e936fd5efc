//! What a process costs, as Linux accounts for it.

use anyhow::Context;
use std::fs;
use std::time::Duration;

/// `USER_HZ`, the unit of times in `/proc`, is 100 on every architecture that Pintle runs on.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// User and system time, with that of the children that it has waited for.
    pub cpu: Duration,
    /// What is resident and backed by no file.
    pub private_mb: f64,
    /// The most that was ever resident, mapped code included.
    pub peak_mb: f64,
    /// Some thread is running, or waits for a processor or a disk.
    pub busy: bool,
}

impl Usage {
    pub fn of(pid: u32) -> anyhow::Result<Self> {
        Self::read(pid).with_context(|| format!("/proc tells nothing of process {pid}"))
    }

    fn read(pid: u32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let megabytes = |field: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(field))?;
            Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
        };
        let times = stat(&format!("/proc/{pid}"))?;
        let ticks = times.get(11..15)?.iter().map(|ticks| ticks.parse::<u32>().ok());
        let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
        let mut threads = threads.filter_map(|thread| stat(thread.path().to_str()?));
        Some(Self {
            cpu: TICK * ticks.sum::<Option<u32>>()?,
            private_mb: megabytes("RssAnon:")?,
            peak_mb: megabytes("VmHWM:")?,
            busy: threads
                .any(|stat| stat.first().is_some_and(|state| state == "R" || state == "D")),
        })
    }
}

/// The fields of `stat` that follow the program's name.
fn stat(folder: &str) -> Option<Vec<String>> {
    let line = fs::read_to_string(format!("{folder}/stat")).ok()?;
    Some(line.rsplit_once(')')?.1.split_whitespace().map(str::to_owned).collect())
}
