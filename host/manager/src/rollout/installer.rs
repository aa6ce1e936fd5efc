//! Installs a plugin's CRDs, if the host is to.

use std::sync::Arc;

use pintle_cluster::crds::{self, Update};
use pintle_engine::Plugin;

use super::host::Host;
use super::record::Record;
use super::revisions::Running;

pub(super) struct Installer {
    host: Arc<Host>,
    /// The component whose CRDs were installed last, their hash, and how.
    installed: Option<(String, [u8; 16], Update)>,
}

impl Installer {
    pub fn new(host: Arc<Host>) -> Self {
        Self { host, installed: None }
    }

    /// Installs those of the newest revision that runs, unless that would drop a stored value.
    pub async fn follow(&mut self, record: &Record, running: &Running) -> anyhow::Result<()> {
        let newest = running.candidate.as_ref().or(running.stable.as_ref());
        let (loaded, update) = match (newest, &running.stand_in) {
            _ if record.suspended => return Ok(()),
            // After a rollback the newer CRDs stay, as users may be about to set their fields.
            (Some(newest), _) if record.rejected().is_some() => (newest, Update::Convertible),
            (Some(newest), _) if running.candidate.is_some() => (newest, Update::Staged),
            (Some(newest), _) => (newest, Update::Lossless),
            (None, Some(stand_in)) => (stand_in, Update::None),
            (None, None) => return Ok(()),
        };
        self.install(&loaded.plugin, update).await
    }

    pub async fn install(&mut self, plugin: &Plugin, update: Update) -> anyhow::Result<()> {
        let done = self.installed.as_ref().filter(|(.., done)| *done >= update);
        if !self.host.installation.installs_crds
            || done.is_some_and(|(digest, ..)| digest == plugin.component.digest())
        {
            return Ok(());
        }
        let hash = plugin.crd_hash().await?;
        if done.is_none_or(|(_, installed, _)| *installed != hash) {
            crds::install(self.host.engine.api(), plugin.crds().await?, update).await?;
        }
        // Once a loss has been made, what is left to do is as after any other first step.
        let update = if update == Update::Any { Update::Staged } else { update };
        self.installed = Some((plugin.component.digest().into(), hash, update));
        Ok(())
    }
}
