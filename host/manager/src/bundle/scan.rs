//! Finds the bundle's plugins, again and again.
//!
//! Invariant: a file that is being written, or is away for a moment, stays as it was.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use super::paths::{plugins_in, settings_of, unreadable};
use crate::watch::{FileStamp, Watcher};

/// Some file systems tell of no change.
const POLL: Duration = Duration::from_secs(5);
/// How long a file must stay away to count as removed. Many tools replace one by deleting it first.
const ABSENCE: Duration = Duration::from_secs(1);

/// Files and folders of plugins, watched for changes.
pub(crate) struct Bundle {
    paths: Vec<PathBuf>,
    watcher: Watcher,
}

/// Plugins by the path of their component.
pub(crate) type Stamps = BTreeMap<PathBuf, Stamp>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stamp {
    pub component: FileStamp,
    pub settings: FileStamp,
}

impl Stamp {
    pub fn of(wasm: &Path) -> Self {
        Self { component: FileStamp::of(wasm), settings: FileStamp::of(&settings_of(wasm)) }
    }

    fn files(&self) -> [bool; 2] {
        [!self.component.is_absent(), !self.settings.is_absent()]
    }
}

impl Bundle {
    pub fn open(paths: Vec<PathBuf>) -> anyhow::Result<Self> {
        for path in &paths {
            fs::metadata(path).with_context(|| unreadable(path))?;
        }
        Ok(Self { paths, watcher: Watcher::new(POLL) })
    }

    /// The plugins that are there now. One that is being written stays as it was `before`. It is an
    /// error, not an empty bundle, if a folder cannot be read.
    pub async fn scan(&self, before: &Stamps) -> anyhow::Result<Stamps> {
        let is_new = |found: &anyhow::Result<Stamps>| found.as_ref().is_ok_and(|it| it != before);
        let mut found = self.watcher.settle(|| self.look(), is_new).await?;
        let lost = |(path, old): (&PathBuf, &Stamp)| {
            let now = found.get(path).map_or([false; 2], Stamp::files);
            old.files().into_iter().zip(now).any(|(was, is)| was && !is)
        };
        if before.iter().any(lost) {
            tokio::time::sleep(ABSENCE).await;
            found = self.watcher.settle(|| self.look(), is_new).await?;
        }
        let settled = found.into_iter().filter_map(|(path, stamp)| {
            match [&path, &settings_of(&path)].iter().any(|it| self.watcher.is_unfinished(it)) {
                true => before.get(&path).map(|stamp| (path, stamp.clone())),
                false => Some((path, stamp)),
            }
        });
        Ok(settled.collect())
    }

    /// Returns when a new scan may find something else.
    pub async fn changed(&self) {
        self.watcher.changed().await;
    }

    fn look(&self) -> anyhow::Result<Stamps> {
        let mut found = Stamps::new();
        for path in &self.paths {
            let is_wasm = path.extension().is_some_and(|it| it == "wasm");
            let single = is_wasm && !path.is_dir() || path.is_file();
            self.watcher.watch(path.parent().filter(|_| single).unwrap_or(path));
            let files = if single { Ok(vec![path.clone()]) } else { plugins_in(path) };
            for file in files.with_context(|| unreadable(path))? {
                let stamp = Stamp::of(&file);
                found.extend(stamp.files().contains(&true).then_some((file, stamp)));
            }
        }
        Ok(found)
    }
}
