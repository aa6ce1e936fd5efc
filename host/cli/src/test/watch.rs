//! `--watch`. It polls, which also works on the mounted and remote folders that tell of no change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Args;
use crate::common::{Exit, print};

const POLL: Duration = Duration::from_millis(150);

type Stamps = BTreeMap<PathBuf, (Option<SystemTime>, u64)>;

pub(super) fn run(args: &Args) -> Exit {
    loop {
        let plugin = &args.plugin.plugin;
        let config = args
            .plugin
            .config
            .clone()
            .unwrap_or_else(|| pintle_manager::bundle::settings_of(plugin));
        let mut paths = [&args.cases[..], &[plugin.clone(), config]].concat();
        // Taken before the run, so that an edit during it brings another.
        let mut seen = stamps(args, &paths);
        let ran = args.find().and_then(|cases| {
            let inputs: Vec<PathBuf> =
                cases.iter().flat_map(|found| &found.case).flat_map(|case| case.files()).collect();
            seen = stamps(args, &inputs).into_iter().chain(std::mem::take(&mut seen)).collect();
            paths.extend(inputs);
            args.once(&cases)
        });
        if let Err(error) = ran {
            eprintln!("error: {error:#}");
        }
        print("Waiting for a change. Ctrl-C stops.\n\n")?;
        let mut changed = false;
        // A file that is still being written is given one more look.
        loop {
            std::thread::sleep(POLL);
            let now = stamps(args, &paths);
            if now == seen && changed {
                break;
            }
            (changed, seen) = (now != seen, now);
        }
    }
}

fn stamps(args: &Args, paths: &[PathBuf]) -> Stamps {
    let mut stamps = Stamps::new();
    paths.iter().for_each(|path| walk(path, 0, &mut stamps));
    // What a run writes must not bring the next.
    let report = args.junit.as_ref().and_then(|path| path.file_name());
    stamps.retain(|path, _| {
        path.file_name() != report
            && !(args.update && path.to_string_lossy().ends_with(".expected.yaml"))
    });
    stamps
}

fn walk(path: &Path, depth: usize, stamps: &mut Stamps) {
    match path.metadata() {
        Ok(file) if !file.is_dir() => {
            _ = stamps.insert(path.into(), (file.modified().ok(), file.len()))
        }
        Ok(_) if depth < 32 => {
            let entries = path.read_dir().into_iter().flatten().flatten();
            let shown =
                entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
            shown.for_each(|entry| walk(&entry.path(), depth + 1, stamps));
        }
        _ => {}
    }
}
