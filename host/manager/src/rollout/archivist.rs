//! Keeps the [archive](super::archive) in step with a record.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use pintle_cluster::bounded;
use pintle_sandbox::MAX_COMPONENT_BYTES;
use tokio::time::Instant;

use super::host::Host;
use super::loader::Request;
use super::order::Order;
use super::record::Release;
use super::record_map::Stored;
use super::revisions::Running;

/// How long after a failure it tries again.
const RETRY: Duration = Duration::from_secs(10);

pub(super) struct Archivist {
    host: Arc<Host>,
    plugin: String,
    done: Option<Task>,
    fault: Option<(String, Instant)>,
}

#[derive(PartialEq)]
struct Task {
    /// Whoever has deleted the record may have deleted the archive too.
    record_uid: String,
    at_work: BTreeSet<String>,
    named: BTreeSet<String>,
}

impl Archivist {
    pub fn new(host: Arc<Host>, plugin: &str) -> Self {
        Self { host, plugin: plugin.into(), done: None, fault: None }
    }

    /// Why a component that is at work is not in the archive.
    pub fn fault(&self) -> Option<&str> {
        self.fault.as_ref().map(|(fault, _)| &**fault)
    }

    /// Archives the components that are at work, and deletes those that the record does not name.
    pub async fn follow(
        &mut self,
        Stored { uid, record, .. }: &Stored,
        order: &Order,
        running: &Running,
    ) {
        let at_work: Vec<_> =
            running.stable.iter().chain(&running.candidate).map(|it| &it.release).collect();
        let named = record.stable.iter().chain(record.rolling().map(|(release, _)| release));
        let named = named.chain(&record.previous).chain(record.detour.as_ref().map(|it| &it.to));
        let task = Task {
            record_uid: uid.clone(),
            at_work: at_work.iter().map(|release| release.digest.clone()).collect(),
            named: named.map(|release| release.digest.clone()).collect(),
        };
        let is_due = self.fault.as_ref().is_some_and(|(_, when)| when.elapsed() >= RETRY);
        if self.done.as_ref() == Some(&task) && !is_due {
            return;
        }
        let mut fault = None;
        for release in at_work {
            if let Err(error) = self.store(release, order).await {
                let revision = &release.revision;
                fault = Some(format!(
                    "another image could not run revision {revision}, as it is not archived: {error:#}"
                ));
            }
        }
        if let Some(fault) = fault.as_ref().filter(|fault| self.fault() != Some(fault)) {
            tracing::warn!(plugin = self.plugin, "{fault}");
        }
        self.keep_only(&task.named).await;
        (self.done, self.fault) = (Some(task), fault.map(|fault| (fault, Instant::now())));
    }

    pub async fn keep_only(&self, digests: &BTreeSet<String>) {
        if let Err(error) = self.host.archive(&self.plugin).keep_only(digests).await {
            tracing::info!(plugin = self.plugin, "old components stay in the archive: {error:#}");
        }
    }

    async fn store(&self, release: &Release, order: &Order) -> anyhow::Result<()> {
        let (Host { engine, sources, archiving, .. }, digest) = (&*self.host, &release.digest);
        let archive = self.host.archive(&self.plugin);
        if archive.has(digest).await? {
            return Ok(());
        }
        let _alone = archiving.lock().await;
        let wasm = match &release.spec.source {
            Some(source) => {
                let request = Request::new(engine, sources, &self.plugin, None, None);
                request.pull(source, Some(digest)).await?.wasm
            }
            None => {
                let file = order.file.as_ref().context("it has left the bundle")?;
                let wasm = bounded::read(&file.path, MAX_COMPONENT_BYTES)?;
                ensure!(pintle_sandbox::digest(&wasm) == *digest, "it has left the bundle");
                wasm
            }
        };
        archive.write(digest, &wasm).await
    }
}
