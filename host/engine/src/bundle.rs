//! Plugins on disk: `NAME.wasm`, each with an optional `NAME.yaml` beside it.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, ensure};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use pintle_sandbox::{Component, LoadError, MAX_COMPONENT_BYTES, Sandbox};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::plugin::{Plugin, Spec};

/// A change is looked at once the folder has been quiet for this long.
const QUIET: Duration = Duration::from_millis(15);
/// Some file systems tell of no change, and a folder that is replaced takes its watch with it.
const POLL: Duration = Duration::from_secs(5);

/// Loads a component with the settings in `config`, or else in the file beside it.
pub async fn load(
    sandbox: &Sandbox,
    wasm: &Path,
    config: Option<&Path>,
) -> anyhow::Result<Arc<Plugin>> {
    let beside = settings_of(wasm);
    let file = config.or(beside.exists().then_some(&beside));
    let (named, spec) = file.map(Spec::read).transpose()?.unwrap_or_default();
    let plugin = Plugin::new(component(sandbox, wasm).await?, spec).await;
    let plugin = plugin.with_context(|| match file {
        Some(file) => format!("cannot load {} with {}", wasm.display(), file.display()),
        None => format!("cannot load {}", wasm.display()),
    })?;
    if let (Some(file), Some(named)) = (file, named) {
        let (file, name) = (file.display(), plugin.name());
        ensure!(
            named == name,
            "{file}: metadata.name is {named}, and must be the plugin's name, {name}"
        );
    }
    Ok(plugin)
}

pub async fn component(sandbox: &Sandbox, wasm: &Path) -> anyhow::Result<Component> {
    let loaded = async {
        ensure!(fs::metadata(wasm)?.len() <= MAX_COMPONENT_BYTES as u64, LoadError::TooLarge);
        Ok(sandbox.load(fs::read(wasm)?).await?)
    };
    loaded.await.with_context(|| format!("cannot load {}", wasm.display()))
}

pub fn settings_of(wasm: &Path) -> PathBuf {
    wasm.with_extension("yaml")
}

/// Files and folders of plugins, watched for changes.
pub struct Bundle {
    paths: Vec<PathBuf>,
    watcher: Option<RecommendedWatcher>,
    stirred: Arc<Notify>,
}

/// Changes whenever a component or its settings are written or replaced, through links too.
#[derive(Clone, Debug, PartialEq)]
pub struct Stamp([Option<(u64, u64, i64, i64)>; 2]);

impl Bundle {
    pub fn open(paths: Vec<PathBuf>) -> anyhow::Result<Self> {
        for path in &paths {
            fs::metadata(path)
                .with_context(|| format!("cannot read the plugins at {}", path.display()))?;
        }
        let stirred = Arc::new(Notify::new());
        let stir = stirred.clone();
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |_| stir.notify_one(), config);
        let watcher = watcher.inspect_err(|error| {
            tracing::warn!("plugin files are polled, as they cannot be watched: {error}")
        });
        Ok(Self { paths, watcher: watcher.ok(), stirred })
    }

    /// The components that are there now. It is an error, not an empty bundle, if a folder cannot be read.
    pub fn scan(&mut self) -> anyhow::Result<BTreeMap<PathBuf, Stamp>> {
        let mut found = BTreeMap::new();
        for path in &self.paths {
            let single = is_component(path) && !path.is_dir() || path.is_file();
            let folder = if single {
                path.parent().filter(|parent| parent != &"").unwrap_or(Path::new("."))
            } else {
                path
            };
            // If it cannot be watched, it is still polled.
            self.watcher
                .iter_mut()
                .for_each(|watcher| _ = watcher.watch(folder, RecursiveMode::NonRecursive));
            let files = if single { Ok(vec![path.clone()]) } else { components_in(path) };
            for file in
                files.with_context(|| format!("cannot read the plugins at {}", path.display()))?
            {
                let stamp = Stamp([stamp(&file), stamp(&settings_of(&file))]);
                found.extend(stamp.0[0].is_some().then_some((file, stamp)));
            }
        }
        Ok(found)
    }

    /// Returns when a new scan may find something else.
    pub async fn changed(&self) {
        if timeout(POLL, self.stirred.notified()).await.is_ok() {
            let settled = async { while timeout(QUIET, self.stirred.notified()).await.is_ok() {} };
            timeout(POLL, settled).await.ok();
        }
    }
}

fn components_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths: io::Result<Vec<_>> = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect();
    // Editors, and Kubernetes in a mounted volume, keep their drafts under hidden names.
    let shown = |path: &PathBuf| {
        path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    };
    Ok(paths?.into_iter().filter(|path| is_component(path) && shown(path)).collect())
}

fn is_component(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "wasm")
}

fn stamp(path: &Path) -> Option<(u64, u64, i64, i64)> {
    fs::metadata(path).ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
