//! `--watch`: runs the cases again when a file that they depend on has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pintle_manager::bundle;
use pintle_manager::watch::{FileStamp, Watcher};

use super::Args;
use crate::common::{Exit, print};

/// For the mounted and remote folders that tell of no change.
const POLL: Duration = Duration::from_millis(500);

type Stamps = BTreeMap<PathBuf, FileStamp>;

pub(super) fn run(args: &Args) -> Exit {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let watcher = Watcher::new(POLL);
    let stamps = |paths: &[PathBuf]| stamps(args, &watcher, paths);
    loop {
        let plugin = &args.plugin.plugin;
        let config = args.plugin.config.clone().unwrap_or_else(|| bundle::settings_of(plugin));
        let mut paths = [&args.cases[..], &[plugin.clone(), config]].concat();
        // Taken before the run, so that an edit during it brings another.
        let mut seen = stamps(&paths);
        let ran = args.find().and_then(|cases| {
            let files = cases.iter().flat_map(|found| &found.case).flat_map(|case| case.files());
            let inputs = Vec::from_iter(BTreeSet::from_iter(files));
            seen = stamps(&inputs).into_iter().chain(std::mem::take(&mut seen)).collect();
            paths.extend(inputs);
            args.once(&cases)
        });
        if let Err(error) = ran {
            eprintln!("error: {error:#}");
        }
        print("Waiting for a change. Ctrl-C stops.\n\n")?;
        runtime.block_on(async {
            loop {
                watcher.changed().await;
                let now = watcher.settle(|| stamps(&paths), |now| *now != seen).await;
                let mut changed = now.iter().filter(|(path, stamp)| seen.get(*path) != Some(stamp));
                let is_unfinished = changed.any(|(path, _)| watcher.is_unfinished(path));
                if now != seen && !is_unfinished {
                    break;
                }
            }
        });
    }
}

fn stamps(args: &Args, watcher: &Watcher, paths: &[PathBuf]) -> Stamps {
    let mut stamps = Stamps::new();
    for path in paths {
        watcher.watch(path.parent().unwrap_or(path));
        walk(path, 0, watcher, &mut stamps);
    }
    // What a run writes must not bring the next.
    let report = args.junit.as_ref().and_then(|path| path.file_name());
    stamps.retain(|path, _| {
        path.file_name() != report
            && !(args.update && path.to_string_lossy().ends_with(".expected.yaml"))
    });
    stamps
}

/// A folder that cannot be listed gets a stamp of its own, so that mending it brings a run.
fn walk(path: &Path, depth: usize, watcher: &Watcher, stamps: &mut Stamps) {
    if depth < 32 && path.is_dir() {
        watcher.watch(path);
        if let Ok(entries) = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            let shown =
                entries.iter().filter(|it| !it.file_name().to_string_lossy().starts_with('.'));
            return shown.for_each(|entry| walk(&entry.path(), depth + 1, watcher, stamps));
        }
    }
    stamps.insert(path.into(), FileStamp::of(path));
}
