//! What is asked of a plugin: by its Plugin resource, or else by its file.

use std::sync::Arc;

use pintle_model::key::Key;
use pintle_model::spec::Spec;
use pintle_sandbox::Component;
use tokio::sync::Notify;

use super::host::{File, Host};
use super::resource::Resource;

pub(super) struct Order {
    pub spec: Result<Spec, String>,
    pub generation: u64,
    /// The resource's, if there is one.
    pub uid: Option<String>,
    pub file: Option<Arc<File>>,
}

impl Order {
    pub fn approval(&self) -> Option<&str> {
        self.spec.as_ref().ok()?.approval.as_deref()
    }

    /// The component that the bundle has under the plugin's name.
    pub fn bundled(&self) -> Option<&Component> {
        self.file.as_ref()?.component.as_ref()
    }

    /// Ends once something else is asked for, so that slow work on this order can be dropped.
    pub async fn superseded(&self, host: &Host, key: &Key, wake: &Notify) {
        let resource = self.uid.clone().map(|uid| (uid, self.generation));
        let file = self.file.as_ref().map(|file| file.generation);
        loop {
            let entry = host.engine.cache().peek(key).filter(|entry| !entry.terminating);
            let live = entry.and_then(|entry| Resource::parse(entry).ok());
            if live.map(|live| (live.entry.uid().to_owned(), live.generation())) != resource
                || host.file(key.name.name()).map(|file| file.generation) != file
            {
                return;
            }
            wake.notified().await;
        }
    }
}
