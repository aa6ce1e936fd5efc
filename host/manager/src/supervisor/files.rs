//! Reads the bundle's files as they change, and files them under their plugins' names.
//!
//! Invariant: a component that does not load changes nothing; the last good one of its path stays.
//! At the start there is none, and the plugin is filed as broken, so that it does not pass for removed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use pintle_cluster::tasks::lock;
use pintle_engine::plugin::describe;
use pintle_model::key::is_dns_label;
use pintle_model::spec::Spec;

use crate::bundle::{self, Bundle, Stamp};
use crate::rollout::{File, Host};

pub(super) struct Files {
    host: Arc<Host>,
    bundle: Bundle,
    only: Vec<String>,
    seen: BTreeMap<PathBuf, Stamp>,
    /// What each path held when it last loaded, with the stamp of that time.
    good: BTreeMap<PathBuf, (String, Arc<File>, Stamp)>,
    generation: u64,
    last_error: Option<String>,
}

impl Files {
    pub fn new(host: Arc<Host>, bundle: Bundle, only: Vec<String>) -> Self {
        Self {
            host,
            bundle,
            only,
            seen: BTreeMap::new(),
            good: BTreeMap::new(),
            generation: 0,
            last_error: None,
        }
    }

    pub async fn changed(&self) {
        self.bundle.changed().await;
    }

    /// Brings the host's files up to date, and returns the plugins whose file has changed.
    pub async fn refresh(&mut self) -> Vec<String> {
        let (found, generation) = (self.bundle.scan(&self.seen).await, self.generation);
        self.generation += 1;
        let error = found.as_ref().err().map(|error| format!("{error:#}"));
        if let Some(error) = error.as_ref().filter(|_| error != self.last_error) {
            tracing::warn!("{error}");
        }
        self.last_error = error;
        let Some(found) = found.ok().filter(|found| *found != self.seen) else { return Vec::new() };
        self.good.retain(|path, _| found.contains_key(path));
        for (path, stamp) in
            found.iter().filter(|(path, stamp)| self.seen.get(*path) != Some(stamp))
        {
            let read = self.read(path, stamp, generation).await;
            match read {
                // It was changed again under us, and the next scan has that.
                _ if generation > 0 && Stamp::of(path) != *stamp => {}
                Ok(Some((name, file))) => {
                    _ = self.good.insert(path.clone(), (name, Arc::new(file), stamp.clone()))
                }
                Ok(None) => _ = self.good.remove(path),
                Err(error) => {
                    tracing::error!("{error:#}");
                    if generation == 0 {
                        self.good.extend(
                            self.broken(path, &error)
                                .map(|(name, file)| (path.clone(), (name, file, stamp.clone()))),
                        );
                        continue;
                    }
                    // Broken settings do not bring back a component that was deleted.
                    let deleted = stamp.component.is_absent();
                    self.good.retain(|other, (_, file, _)| {
                        !(deleted && other == path && file.component.is_some())
                    });
                }
            }
        }
        self.seen = found;
        self.publish()
    }

    /// None if it is not for this host, or is settings for a component that is not there.
    async fn read(
        &self,
        path: &Path,
        stamp: &Stamp,
        generation: u64,
    ) -> anyhow::Result<Option<(String, File)>> {
        let settings = bundle::settings_of(path);
        let known = self.good.get(path).filter(|(.., known)| known.component == stamp.component);
        let (name, component) = match known
            .and_then(|(name, file, _)| Some((name, file.component.clone()?)))
        {
            Some((name, component)) => (name.clone(), Some(component)),
            None if stamp.component.is_readable(path)? => {
                let component = bundle::component(&self.host.sources.sandbox, path).await?;
                let description = describe(&component).await;
                (
                    description.with_context(|| format!("cannot load {}", path.display()))?.name,
                    Some(component),
                )
            }
            None if !stamp.settings.is_readable(&settings)? => return Ok(None),
            None => match bundle::read_spec(&settings)? {
                (_, Spec { source: None, .. }) if generation > 0 => return Ok(None),
                (_, Spec { source: None, .. }) => anyhow::bail!("{} is missing", path.display()),
                (name, _) => (
                    name.with_context(|| {
                        format!("{}: metadata.name is missing", settings.display())
                    })?,
                    None,
                ),
            },
        };
        let spec = stamp.settings.is_readable(&settings).and_then(|is_there| match is_there {
            true => bundle::settings(&settings, &name),
            false => Ok(Spec::default()),
        });
        let spec = spec.map_err(|error| format!("{error:#}"));
        let is_served = self.serves(&name);
        Ok(is_served.then_some((name, File { path: path.into(), component, spec, generation })))
    }

    /// Named by its settings, or else by its file.
    fn broken(&self, path: &Path, error: &anyhow::Error) -> Option<(String, Arc<File>)> {
        let named = bundle::read_spec(&bundle::settings_of(path)).ok().and_then(|(name, _)| name);
        let name = named.or_else(|| Some(path.file_stem()?.to_str()?.into()))?;
        let file = File {
            path: path.into(),
            component: None,
            spec: Err(format!("{error:#}")),
            generation: 0,
        };
        (is_dns_label(&name) && self.serves(&name)).then(|| (name, Arc::new(file)))
    }

    fn serves(&self, name: &String) -> bool {
        self.only.is_empty() || self.only.contains(name)
    }

    fn publish(&self) -> Vec<String> {
        let mut files = lock(&self.host.files);
        let before = std::mem::take(&mut *files);
        let is_incumbent =
            |name: &String, path: &PathBuf| before.get(name).is_some_and(|file| file.path == *path);
        let mut all: Vec<_> = self.good.iter().collect();
        let is_broken = |file: &File| file.component.is_none() && file.spec.is_err();
        all.sort_by_key(|(path, (name, file, _))| (is_broken(file), !is_incumbent(name, path)));
        for (path, (name, file, _)) in all {
            let first = &files.entry(name.clone()).or_insert_with(|| file.clone()).path;
            if first != path {
                tracing::error!(
                    "{} and {} both hold the plugin {name}; remove one",
                    first.display(),
                    path.display()
                );
            }
        }
        let same = |name: &&String| {
            before.get(*name).map(Arc::as_ptr) == files.get(*name).map(Arc::as_ptr)
        };
        before.keys().chain(files.keys()).filter(|name| !same(name)).cloned().collect()
    }
}
