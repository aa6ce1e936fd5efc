//! Gets a revision from the bundle, the cache, the archive or a registry, and keeps those that are
//! in use.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use pintle_cluster::tasks::{backoff, pause};
use pintle_engine::{Engine, Plugin};
use pintle_model::key::Kind;
use pintle_model::spec::{Source, Spec};
use pintle_sandbox::{Component, Sandbox};
use tokio::time::Instant;

use super::archive::Archive;
use super::record::{Record, Release};
use crate::oci::{Artifact, Reference, Registries};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Where components come from, besides the bundle.
#[derive(Clone)]
pub struct Sources {
    pub sandbox: Sandbox,
    pub registries: Registries,
}

#[derive(Clone)]
pub(super) struct Loaded {
    pub release: Release,
    pub plugin: Arc<Plugin>,
    /// It came from the archive, which proves nothing about its source.
    is_archived: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct LoadFault {
    pub message: String,
    /// The archive did not answer, so the revision is not known to be lost.
    pub is_passing: bool,
}

/// A revision to load.
#[derive(Clone, PartialEq)]
pub(super) struct Ask {
    spec: Spec,
    /// None for a tag that is yet to be resolved, or a file that is not in the bundle.
    digest: Option<String>,
    /// What it must turn out to be, if it is on record. Only then may it come from the archive.
    revision: Option<String>,
}

impl Ask {
    pub fn recorded(Release { spec, digest, revision, .. }: &Release) -> Self {
        Self { spec: spec.clone(), digest: Some(digest.clone()), revision: Some(revision.clone()) }
    }

    fn is_met_by(&self, Loaded { release, is_archived, .. }: &Loaded) -> bool {
        (&release.spec, Some(&release.digest)) == (&self.spec, self.digest.as_ref())
            && (self.revision.is_some() || !is_archived)
    }

    /// A reference that is on record keeps its digest, so a tag that moves upgrades nothing.
    pub fn wanted(spec: &Spec, record: &Record, bundled: Option<&Component>) -> Self {
        let mut known =
            record.candidate.iter().map(|candidate| &candidate.release).chain(&record.stable);
        let digest = match &spec.source {
            None => bundled.map(|component| component.digest().to_owned()),
            Some(Source { oci, .. }) => known
                .find(|release| {
                    release.spec.source.as_ref().is_some_and(|source| source.oci == *oci)
                })
                .map(|release| release.digest.clone()),
        };
        Self { spec: spec.without_controls(), digest, revision: None }
    }
}

#[derive(Default)]
pub(super) struct Loader(Vec<Attempt>);

struct Attempt {
    ask: Ask,
    result: Result<Loaded, LoadFault>,
    failures: u32,
    retry: Instant,
    used: bool,
}

impl Loader {
    /// What failed is tried again only after a pause.
    pub async fn get(&mut self, ask: Ask, mut request: Request<'_>) -> Result<Loaded, LoadFault> {
        let meets = |attempt: &Attempt| attempt.result.as_ref().is_ok_and(|it| ask.is_met_by(it));
        let found = self.0.iter().position(meets);
        let found = found.or_else(|| self.0.iter().position(|attempt| attempt.ask == ask));
        if let Some(attempt) = found
            .map(|i| &mut self.0[i])
            .filter(|it| it.result.is_ok() || Instant::now() < it.retry)
        {
            attempt.used = true;
            return attempt.result.clone();
        }
        let mut loaded = self.0.iter().filter_map(|attempt| attempt.result.as_ref().ok());
        let is_same = |loaded: &&Loaded| Some(&loaded.release.digest) == ask.digest.as_ref();
        let same = loaded.find(|it| is_same(it) && (ask.revision.is_some() || !it.is_archived));
        request.at_hand = same.map(|it| (it.plugin.component.clone(), it.is_archived));
        let result = Box::pin(request.load(&ask)).await.map_err(|error| {
            let other = |error| LoadFault { message: format!("{error:#}"), is_passing: false };
            error.downcast().unwrap_or_else(other)
        });
        let failures = found.map_or(0, |i| self.0.swap_remove(i).failures + 1);
        let retry =
            Instant::now() + pause(backoff(Duration::from_secs(1), LONGEST_PAUSE), failures);
        self.0.push(Attempt { ask, result: result.clone(), failures, retry, used: true });
        result
    }

    /// Drops what has not been asked for since the last sweep.
    pub fn sweep(&mut self) {
        self.0.retain_mut(|attempt| std::mem::take(&mut attempt.used));
    }
}

/// What a load has to go on.
pub(super) struct Request<'a> {
    engine: &'a Engine,
    sources: &'a Sources,
    name: &'a str,
    bundled: Option<Component>,
    archive: Option<Archive<'a>>,
    /// A component of the same digest, and whether that came from the archive.
    at_hand: Option<(Component, bool)>,
}

impl<'a> Request<'a> {
    pub fn new(
        engine: &'a Engine,
        sources: &'a Sources,
        name: &'a str,
        bundled: Option<Component>,
        archive: Option<Archive<'a>>,
    ) -> Self {
        Self { engine, sources, name, bundled, archive, at_hand: None }
    }

    pub async fn load(&self, ask @ Ask { spec, .. }: &Ask) -> anyhow::Result<Loaded> {
        let name = self.name;
        let (component, digest, is_archived) = self.component(ask).await?;
        let plugin = Plugin::new(component, spec.clone()).await?;
        ensure!(
            plugin.name() == name,
            "metadata.name is {name}, and must be the plugin's name, {}",
            plugin.name()
        );
        ensure!(
            !is_archived || ask.revision.as_ref() == Some(&plugin.revision),
            "its archived component has been altered"
        );
        let release = Release {
            revision: plugin.revision.clone(),
            version: plugin.description.version.clone(),
            digest,
            spec: spec.clone(),
            parent_kinds: plugin.description.claims().cloned().collect(),
        };
        Ok(Loaded { release, plugin, is_archived })
    }

    /// With its release's digest, and whether it came from the archive.
    async fn component(
        &self,
        Ask { spec, digest, revision }: &Ask,
    ) -> anyhow::Result<(Component, String, bool)> {
        let sandbox = &self.sources.sandbox;
        if let Some(digest) = digest {
            let bundled = self.bundled.clone().filter(|component| component.digest() == digest);
            let local = || bundled.or_else(|| sandbox.load_cached(digest)).map(|it| (it, false));
            let local = self.at_hand.clone().or_else(|| spec.source.is_none().then(local)?);
            if let Some((component, is_archived)) = local {
                return Ok((component, digest.clone(), is_archived));
            }
            if let Some(archive) = self.archive.filter(|_| revision.is_some()) {
                let passing = |error| LoadFault { message: format!("{error:#}"), is_passing: true };
                if let Some(wasm) = archive.read(digest).await.map_err(passing)? {
                    let component =
                        sandbox.load(wasm).await.context("cannot load its archived component")?;
                    return Ok((component, digest.clone(), true));
                }
            }
        }
        let Some(source) = &spec.source else {
            anyhow::bail!(match digest {
                Some(digest) => format!("{digest} is neither in the bundle nor archived"),
                None => format!(
                    "the host's bundle has no {0}.wasm; add it, or set spec.source.oci",
                    self.name
                ),
            });
        };
        let Artifact { digest, wasm } = self.pull(source, digest.as_deref()).await?;
        let component =
            sandbox.load(wasm).await.with_context(|| format!("cannot load {}", source.oci))?;
        Ok((component, digest.to_string(), false))
    }

    pub async fn pull(&self, source: &Source, digest: Option<&str>) -> anyhow::Result<Artifact> {
        let mut reference: Reference = source.oci.parse().context("spec.source.oci is wrong")?;
        if let Some(digest) = digest {
            reference = reference.pinned(digest.parse()?);
        }
        // What is cached or public needs no login, so a Secret's fault matters only if the pull fails.
        let (mut registries, mut faults) = (self.sources.registries.clone(), String::new());
        for name in &source.pull_secrets {
            let key = Kind::secret().key(&self.engine.options().host_namespace, name);
            let add = async {
                let secret =
                    self.engine.api().get_value(&key.path()).await?.context("it does not exist")?;
                let logins = [".dockerconfigjson", ".dockercfg"]
                    .iter()
                    .find_map(|key| secret["data"][key].as_str());
                let logins = logins.and_then(|logins| BASE64_STANDARD.decode(logins).ok());
                registries
                    .credentials
                    .add_pull_secret(&logins.context("it has no key .dockerconfigjson")?)
            };
            if let Err(error) = add.await {
                faults += &format!("; the pull {key} is not used: {error:#}");
            }
        }
        registries.fetch(&reference).await.map_err(|error| anyhow::anyhow!("{error:#}{faults}"))
    }
}
