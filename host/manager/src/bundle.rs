//! Plugins on disk: `NAME.wasm`, each with an optional `NAME.yaml` beside it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::{Context, ensure};
use notify::event::ModifyKind;
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use pintle_cluster::tasks::lock;
use pintle_engine::Plugin;
use pintle_model::spec::{API_VERSION, Spec};
use pintle_sandbox::{Component, LoadError, MAX_COMPONENT_BYTES, Sandbox};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::yaml;

/// A change is looked at once the folder has been quiet for this long.
const QUIET: Duration = Duration::from_millis(5);
/// Some file systems tell of no change, and a folder that is replaced takes its watch with it.
const POLL: Duration = Duration::from_secs(5);
/// How long a file must stay away to count as removed. Many tools replace one by deleting it first.
const ABSENCE: Duration = Duration::from_secs(1);
/// How long a file that was written to counts as unfinished, unless it is seen to be closed.
const WRITING: Duration = Duration::from_secs(if cfg!(target_os = "linux") { 60 } else { 1 });

/// Loads a component with the settings in `config`, or else in the file beside it.
pub async fn load(
    sandbox: &Sandbox,
    wasm: &Path,
    config: Option<&Path>,
) -> anyhow::Result<Arc<Plugin>> {
    let beside = settings_of(wasm);
    let file = config.or(beside.exists().then_some(&beside));
    let (named, spec) = file.map(read_spec).transpose()?.unwrap_or_default();
    let component = component(sandbox, wasm).await?;
    let plugin = async { spec.check_new().and(Plugin::new(component, spec).await) }.await;
    let plugin = plugin.with_context(|| match file {
        Some(file) => format!("cannot load {} with {}", wasm.display(), file.display()),
        None => format!("cannot load {}", wasm.display()),
    })?;
    file.map(|file| check_name(file, named, plugin.name())).transpose()?;
    Ok(plugin)
}

pub async fn component(sandbox: &Sandbox, wasm: &Path) -> anyhow::Result<Component> {
    let loaded = async {
        ensure!(fs::metadata(wasm)?.len() <= MAX_COMPONENT_BYTES as u64, LoadError::TooLarge);
        Ok(sandbox.load(fs::read(wasm)?).await?)
    };
    loaded.await.with_context(|| format!("cannot load {}", wasm.display()))
}

/// The components at these paths, each a file or a folder. A folder with none is an error.
pub fn components(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        let files = if path.is_file() { Ok(vec![path.clone()]) } else { plugins_in(path) };
        let mut files =
            files.with_context(|| format!("cannot read the plugins at {}", path.display()))?;
        files.retain(|file| file.exists());
        ensure!(!files.is_empty(), "{} holds no .wasm file", path.display());
        found.extend(files);
    }
    found.sort();
    found.dedup();
    Ok(found)
}

/// Reads a Plugin file. Returns its `metadata.name` too, if it has one.
pub fn read_spec(path: &Path) -> anyhow::Result<(Option<String>, Spec)> {
    let documents = yaml::read(path)?;
    let [document] = &documents[..] else {
        anyhow::bail!(
            "{} holds {} documents, and should hold one Plugin",
            path.display(),
            documents.len()
        );
    };
    for (field, wanted) in [("apiVersion", API_VERSION), ("kind", "Plugin")] {
        ensure!(
            document.value[field] == wanted,
            document.error(field, format!("it must be {wanted}"))
        );
    }
    let known = ["apiVersion", "kind", "metadata", "spec", "status"];
    if let Some((field, _)) =
        pintle_model::json::members(&document.value).find(|(key, _)| !known.contains(&key.as_str()))
    {
        return Err(document.error(field, "a Plugin has no such field; settings go under spec"));
    }
    let spec = document.get("spec").filter(|spec| !spec.value.is_null());
    let name = document.value["metadata"]["name"].as_str().map(String::from);
    Ok((name, spec.map(|spec| spec.decode()).transpose()?.unwrap_or_default()))
}

/// Reads the Plugin file of the plugin with this name.
pub(crate) fn settings(file: &Path, name: &str) -> anyhow::Result<Spec> {
    let (named, spec) = read_spec(file)?;
    check_name(file, named, name).map(|()| spec)
}

fn check_name(file: &Path, named: Option<String>, name: &str) -> anyhow::Result<()> {
    let (file, named) = (file.display(), named.as_deref().unwrap_or(name));
    ensure!(
        named == name,
        "{file}: metadata.name is {named}, and must be the plugin's name, {name}"
    );
    Ok(())
}

pub fn settings_of(wasm: &Path) -> PathBuf {
    wasm.with_extension("yaml")
}

/// Files and folders of plugins, watched for changes.
pub(crate) struct Bundle {
    paths: Vec<PathBuf>,
    watcher: Option<RecommendedWatcher>,
    news: Arc<News>,
}

#[derive(Default)]
struct News {
    stirred: Notify,
    /// The names of files that are being written. The first lines of a config can be a valid one.
    unfinished: Mutex<HashMap<OsString, Instant>>,
}

/// Changes whenever a component or its settings are written or replaced, through links too.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stamp {
    pub component: Option<FileStamp>,
    pub settings: Option<FileStamp>,
}

type FileStamp = (u64, u64, i64, i64);

impl Stamp {
    pub fn of(wasm: &Path) -> Self {
        let stamp = |path: &Path| {
            fs::metadata(path)
                .ok()
                .map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
        };
        Self { component: stamp(wasm), settings: stamp(&settings_of(wasm)) }
    }

    fn files(&self) -> [bool; 2] {
        [self.component.is_some(), self.settings.is_some()]
    }
}

impl Bundle {
    pub fn open(paths: Vec<PathBuf>) -> anyhow::Result<Self> {
        for path in &paths {
            fs::metadata(path)
                .with_context(|| format!("cannot read the plugins at {}", path.display()))?;
        }
        let news = Arc::new(News::default());
        let teller = news.clone();
        let config = notify::Config::default()
            .with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let watcher = RecommendedWatcher::new(move |event| teller.take(event), config);
        let watcher = watcher.inspect_err(|error| {
            tracing::warn!("plugin files are polled, as they cannot be watched: {error}")
        });
        Ok(Self { paths, watcher: watcher.ok(), news })
    }

    /// The plugins that are there now, by the path of their component. One that is being written
    /// stays as it was `before`. It is an error, not an empty bundle, if a folder cannot be read.
    pub async fn scan(
        &mut self,
        before: &BTreeMap<PathBuf, Stamp>,
    ) -> anyhow::Result<BTreeMap<PathBuf, Stamp>> {
        let mut found = self.look()?;
        let lost = |(path, old): (&PathBuf, &Stamp)| {
            let now = found.get(path).map_or([false; 2], Stamp::files);
            old.files().into_iter().zip(now).any(|(was, is)| was && !is)
        };
        if before.iter().any(lost) {
            sleep(ABSENCE).await;
            found = self.look()?;
        }
        let mut unfinished = lock(&self.news.unfinished);
        unfinished.retain(|_, written| written.elapsed() < WRITING);
        let is_unfinished =
            |path: &Path| path.file_name().is_some_and(|name| unfinished.contains_key(name));
        let settled = found.into_iter().filter_map(|(path, stamp)| {
            match is_unfinished(&path) || is_unfinished(&settings_of(&path)) {
                true => before.get(&path).map(|stamp| (path, stamp.clone())),
                false => Some((path, stamp)),
            }
        });
        Ok(settled.collect())
    }

    fn look(&mut self) -> anyhow::Result<BTreeMap<PathBuf, Stamp>> {
        let mut found = BTreeMap::new();
        for path in &self.paths {
            let single = has_extension(path, "wasm") && !path.is_dir() || path.is_file();
            let parent = path.parent().filter(|parent| parent != &"").unwrap_or(Path::new("."));
            let folder = if single { parent } else { path };
            // If it cannot be watched, it is still polled.
            self.watcher
                .iter_mut()
                .for_each(|watcher| _ = watcher.watch(folder, RecursiveMode::NonRecursive));
            let files = if single { Ok(vec![path.clone()]) } else { plugins_in(path) };
            for file in
                files.with_context(|| format!("cannot read the plugins at {}", path.display()))?
            {
                let stamp = Stamp::of(&file);
                found.extend(stamp.files().contains(&true).then_some((file, stamp)));
            }
        }
        Ok(found)
    }

    /// Returns when a new scan may find something else.
    pub async fn changed(&self) {
        let stirred = || self.news.stirred.notified();
        if timeout(POLL, stirred()).await.is_ok() {
            let settled = async { while timeout(QUIET, stirred()).await.is_ok() {} };
            timeout(POLL, settled).await.ok();
        }
    }
}

impl News {
    fn take(&self, event: notify::Result<Event>) {
        let Event { kind, paths, .. } = event.unwrap_or_default();
        let mut unfinished = lock(&self.unfinished);
        for name in
            paths.iter().filter(|path| is_plugin_file(path)).filter_map(|path| path.file_name())
        {
            match kind {
                EventKind::Modify(ModifyKind::Data(_)) => {
                    unfinished.insert(name.into(), Instant::now())
                }
                EventKind::Modify(ModifyKind::Metadata(_)) => None,
                _ => unfinished.remove(name),
            };
        }
        self.stirred.notify_one();
    }
}

/// Settings with no component count too, as they may name one in a registry.
fn plugins_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths: io::Result<Vec<_>> = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect();
    Ok(paths?
        .iter()
        .filter(|path| is_plugin_file(path))
        .map(|path| path.with_extension("wasm"))
        .collect())
}

/// Editors, and Kubernetes in a mounted volume, keep their drafts under hidden names.
fn is_plugin_file(path: &Path) -> bool {
    let shown = path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."));
    shown && (has_extension(path, "wasm") || has_extension(path, "yaml"))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|other| other == extension)
}
