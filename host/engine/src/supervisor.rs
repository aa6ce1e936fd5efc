//! Decides which plugins run, and keeps the engine in step with that.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use pintle_sandbox::Sandbox;
use tokio::sync::watch;

use crate::bundle::{self, Bundle, Stamp};
use crate::{Engine, crds};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Components, and folders of them.
    pub paths: Vec<PathBuf>,
    /// The plugins that this host serves; empty for all.
    pub only: Vec<String>,
    pub install_crds: bool,
}

pub struct Supervisor {
    engine: Engine,
    sandbox: Sandbox,
    settings: Settings,
    bundle: Bundle,
    seen: BTreeMap<PathBuf, Stamp>,
    /// The plugin that runs from each file.
    running: BTreeMap<PathBuf, String>,
    loaded: watch::Sender<bool>,
}

impl Supervisor {
    pub fn new(engine: Engine, sandbox: Sandbox, settings: Settings) -> anyhow::Result<Self> {
        let bundle = Bundle::open(settings.paths.clone())?;
        Ok(Self {
            engine,
            sandbox,
            settings,
            bundle,
            seen: BTreeMap::new(),
            running: BTreeMap::new(),
            loaded: watch::Sender::new(false),
        })
    }

    /// Turns true once each plugin that was there at the start runs, or has been refused.
    pub fn loaded(&self) -> watch::Receiver<bool> {
        self.loaded.subscribe()
    }

    pub async fn run(mut self) -> ! {
        loop {
            match self.bundle.scan() {
                Ok(found) => self.follow(found).await,
                Err(error) => tracing::warn!("{error:#}"),
            }
            self.loaded.send_if_modified(|loaded| !std::mem::replace(loaded, true));
            self.bundle.changed().await;
        }
    }

    async fn follow(&mut self, found: BTreeMap<PathBuf, Stamp>) {
        for (_, name) in
            self.running.extract_if(.., |path, _| !found.contains_key(path)).collect::<Vec<_>>()
        {
            self.engine.remove(&name).await;
            self.engine.release_watches([]);
            tracing::info!(plugin = name, "removed");
        }
        for (path, stamp) in &found {
            if self.seen.get(path) != Some(stamp)
                && let Err(error) = self.install(path).await
            {
                tracing::error!("{error:#}");
            }
        }
        self.seen = found;
    }

    async fn install(&mut self, path: &Path) -> anyhow::Result<()> {
        let plugin = bundle::load(&self.sandbox, path, None).await?;
        let name = plugin.name();
        if !self.settings.only.is_empty() && !self.settings.only.iter().any(|only| only == name) {
            return Ok(());
        }
        if let Some((other, _)) =
            self.running.iter().find(|(other, running)| *running == name && *other != path)
        {
            bail!(
                "{} and {} both hold the plugin {name}; remove one",
                other.display(),
                path.display()
            );
        }
        let former = self.running.get(path).map_or(name, String::as_str);
        ensure!(
            former == name,
            "{} held the plugin {former} and now holds {name}; give it another file",
            path.display()
        );
        if self.settings.install_crds {
            self.engine.options().fence.opened().await;
            crds::install(self.engine.api(), plugin.crds().await?).await?;
        }
        self.engine.install(plugin.clone())?;
        self.running.insert(path.into(), name.into());
        tracing::info!(
            plugin = name,
            version = plugin.description.version,
            revision = plugin.revision,
            "running"
        );
        Ok(())
    }
}
