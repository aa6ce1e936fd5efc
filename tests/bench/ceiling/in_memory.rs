//! The production engine over the harness's cluster, in this process. That cluster's own work is
//! done on the engine's threads, so the host alone could do more.

use super::{SPELL, Stage};
use crate::workload::{edit, parent_of_edit, website};
use anyhow::{Context, anyhow};
use pintle_cluster::api::Api;
use pintle_cluster::tasks::lock;
use pintle_engine::{Engine, Options, Report};
use pintle_harness::Memory;
use pintle_model::key::{Key, Kind, Name};
use pintle_sandbox::Sandbox;
use pintle_tests::{cache_dir, crds, plugin, poll};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;

const MANAGER: &str = "bench";

/// By parent: when each reconcile that updated a child began, and when it ended.
type Updates = Mutex<HashMap<Name, Vec<(Instant, Instant)>>>;

pub struct InMemory {
    _engine: Engine,
    api: Api,
    parents: Vec<Key>,
    updates: Arc<Updates>,
    runtime: Runtime,
}

impl InMemory {
    pub fn new(size: usize) -> anyhow::Result<Self> {
        eprintln!("Pintle: preparing {size} of website in memory");
        let (runtime, cluster, updates) =
            (Runtime::new()?, Memory::default(), Arc::<Updates>::default());
        let _inside = runtime.enter();
        for crd in crds("website") {
            cluster.install(&crd).map_err(|refusal| anyhow!("{refusal:?}"))?;
        }
        let api = Api::new(cluster.client(), Default::default());
        let parents = runtime.block_on(fill(&api, size))?;

        let noted = updates.clone();
        let observer = move |report: &Report| {
            if report.written.iter().any(|(_, verb)| *verb == "update") {
                let (name, now) = (report.parent.name.clone(), Instant::now());
                lock(&noted).entry(name).or_default().push((now - report.duration, now));
            }
        };
        let options = Options { observers: vec![Arc::new(observer)], ..Options::default() };
        let engine = Engine::start(cluster.client(), options);
        let cache = Some(cache_dir());
        let sandbox = Sandbox::new(pintle_sandbox::Options { cache, ..Default::default() })?;
        let file = plugin("website");
        engine
            .route(runtime.block_on(pintle_manager::bundle::load(&sandbox, &file, None))?.into())?;
        poll(Duration::from_secs(900), || engine.is_idle().then_some(()))
            .context("the fleet has not converged")?;
        Ok(Self { _engine: engine, api, parents, updates, runtime })
    }
}

async fn fill(api: &Api, size: usize) -> anyhow::Result<Vec<Key>> {
    let (kind, mut parents) =
        (Kind::namespaced("example.com/v1", "Website", "websites"), Vec::new());
    for (namespace, site) in (0..size).map(website) {
        let home = Kind::namespace().key("", &namespace);
        api.apply(&home, MANAGER, &home.stub()).await?;
        let key = kind.key(&namespace, pintle_tests::text(&site["metadata"]["name"]));
        api.apply(&key, MANAGER, &site).await?;
        parents.push(key);
    }
    Ok(parents)
}

impl Stage for InMemory {
    fn edit(&mut self, edits: &[(usize, Instant)]) -> anyhow::Result<Vec<Option<Instant>>> {
        let mut made = Vec::new();
        for &(n, due) in edits {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            let parent = &self.parents[parent_of_edit(n) % self.parents.len()];
            let (path, patch) = (parent.path(), edit(&parent.stub(), n));
            made.push((&parent.name, Instant::now()));
            self.runtime.block_on(self.api.merge(&path, MANAGER, &patch))?;
        }
        let written = |(name, at): &(&Name, Instant)| {
            Some(lock(&self.updates).get(name)?.iter().find(|(began, _)| began >= at)?.1)
        };
        poll(SPELL, || made.iter().all(|it| written(it).is_some()).then_some(()));
        Ok(made.iter().map(written).collect())
    }

    fn pid(&self) -> u32 {
        std::process::id()
    }
}
