//! Gets a revision from the bundle, a registry or the cache, and keeps those that are in use.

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

use super::record::{Record, Release};
use super::resource::{self, Resource};
use crate::oci::{Reference, Registries};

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
}

/// A revision to load.
#[derive(Clone, PartialEq)]
pub(super) struct Ask {
    spec: Spec,
    /// None for a tag that is yet to be resolved, or a file that is not in the bundle.
    digest: Option<String>,
}

impl Ask {
    pub fn recorded(release: &Release) -> Self {
        Self { spec: release.spec.clone(), digest: Some(release.digest.clone()) }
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
        Self { spec: Spec { approval: None, ..spec.clone() }, digest }
    }
}

#[derive(Default)]
pub(super) struct Loader(Vec<Attempt>);

struct Attempt {
    ask: Ask,
    result: Result<Loaded, String>,
    failures: u32,
    retry: Instant,
    used: bool,
}

impl Loader {
    /// What failed is tried again only after a pause.
    pub async fn get(&mut self, ask: Ask, mut request: Request<'_>) -> Result<Loaded, String> {
        let answers = |attempt: &Attempt| {
            attempt.ask == ask
                || attempt.result.as_ref().is_ok_and(|it| Ask::recorded(&it.release) == ask)
        };
        let found = self.0.iter().position(answers);
        if let Some(attempt) = found
            .map(|i| &mut self.0[i])
            .filter(|it| it.result.is_ok() || Instant::now() < it.retry)
        {
            attempt.used = true;
            return attempt.result.clone();
        }
        let mut loaded = self.0.iter().filter_map(|attempt| attempt.result.as_ref().ok());
        let same = loaded.find(|loaded| Some(&loaded.release.digest) == ask.digest.as_ref());
        request.at_hand = same.map(|loaded| loaded.plugin.component.clone());
        let result = Box::pin(request.load(&ask)).await.map_err(|error| format!("{error:#}"));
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
    at_hand: Option<Component>,
}

impl<'a> Request<'a> {
    pub fn new(
        engine: &'a Engine,
        sources: &'a Sources,
        name: &'a str,
        bundled: Option<Component>,
    ) -> Self {
        Self { engine, sources, name, bundled, at_hand: None }
    }

    async fn load(&self, Ask { spec, digest }: &Ask) -> anyhow::Result<Loaded> {
        let name = self.name;
        let (component, digest) = match (&self.at_hand, &spec.source, digest) {
            (Some(component), _, Some(digest)) => (component.clone(), digest.clone()),
            (_, Some(source), digest) => self.pull(source, digest.as_deref()).await?,
            (_, None, Some(digest)) => {
                let bundled = self.bundled.clone().filter(|component| component.digest() == digest);
                let component = bundled.or_else(|| self.sources.sandbox.load_cached(digest));
                (
                    component.with_context(|| format!("{digest} is no longer in the bundle"))?,
                    digest.clone(),
                )
            }
            (_, None, None) => {
                anyhow::bail!("the host's bundle has no plugin named {name}; set spec.source.oci")
            }
        };
        let plugin = Plugin::new(component, spec.clone()).await?;
        ensure!(
            plugin.name() == name,
            "metadata.name is {name}, and must be the plugin's name, {}",
            plugin.name()
        );
        let release = Release {
            revision: plugin.revision.clone(),
            version: plugin.description.version.clone(),
            digest,
            spec: spec.clone(),
            parent_kinds: plugin.description.claims().cloned().collect(),
        };
        Ok(Loaded { release, plugin })
    }

    async fn pull(
        &self,
        source: &Source,
        digest: Option<&str>,
    ) -> anyhow::Result<(Component, String)> {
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
        let artifact = registries
            .fetch(&reference)
            .await
            .map_err(|error| anyhow::anyhow!("{error:#}{faults}"))?;
        let component = self.sources.sandbox.load(artifact.wasm).await;
        Ok((
            component.with_context(|| format!("cannot load {}", source.oci))?,
            artifact.digest.to_string(),
        ))
    }
}

/// What the Plugin resource of this one's name has on record as stable, if there is such a thing.
pub async fn running_revision(
    engine: &Engine,
    sources: &Sources,
    like: &Plugin,
) -> anyhow::Result<Option<Arc<Plugin>>> {
    let entry = engine.cache().fetch(&resource::kind().key("", like.name())).await?;
    let Some(resource) = entry.map(Resource::parse).transpose()? else { return Ok(None) };
    let record = resource.record(&engine.options().namespaces);
    let Some(stable) = record.and_then(|record| record.stable.as_ref()) else { return Ok(None) };
    let request = Request::new(engine, sources, like.name(), Some(like.component.clone()));
    Ok(Some(request.load(&Ask::recorded(stable)).await?.plugin))
}
