//! Volumes, and how a container mounts them.

use k8s_openapi::api::core::v1::{
    ConfigMapVolumeSource, EmptyDirVolumeSource, KeyToPath, PersistentVolumeClaimVolumeSource,
    SecretVolumeSource, Volume, VolumeMount,
};

use super::append;
use crate::names;

/// A volume with the options of its mount, for [`ContainerBuilder::mount`](super::ContainerBuilder::mount).
/// The volume is named after its source, unless [`Mount::named`] says otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct Mount {
    /// None if the Pod gets it in another way.
    pub(super) volume: Option<Volume>,
    pub(super) mount: VolumeMount,
}

pub fn config_map(name: impl Into<String>) -> Mount {
    let source = ConfigMapVolumeSource { name: name.into(), ..ConfigMapVolumeSource::default() };
    let name = names::dns_label(&source.name);
    volume(Volume { name, config_map: Some(source), ..Volume::default() })
}

pub fn secret(name: impl Into<String>) -> Mount {
    let secret_name = name.into();
    let name = names::dns_label(&secret_name);
    let source = SecretVolumeSource { secret_name: Some(secret_name), ..Default::default() };
    volume(Volume { name, secret: Some(source), ..Volume::default() })
}

pub fn empty_dir(name: impl Into<String>) -> Mount {
    let empty_dir = Some(EmptyDirVolumeSource::default());
    volume(Volume { name: name.into(), empty_dir, ..Volume::default() })
}

/// A PersistentVolumeClaim that exists. For a StatefulSet's claim template, use [`existing`].
pub fn claim(name: impl Into<String>) -> Mount {
    let source = PersistentVolumeClaimVolumeSource { claim_name: name.into(), read_only: None };
    let name = names::dns_label(&source.claim_name);
    volume(Volume { name, persistent_volume_claim: Some(source), ..Volume::default() })
}

/// Any other volume.
pub fn volume(volume: Volume) -> Mount {
    Mount { mount: existing(&volume.name).mount, volume: Some(volume) }
}

/// A volume that the Pod already has, or a StatefulSet's claim template.
pub fn existing(name: impl Into<String>) -> Mount {
    Mount { volume: None, mount: VolumeMount { name: name.into(), ..VolumeMount::default() } }
}

impl Mount {
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.mount.name = name.into();
        if let Some(volume) = &mut self.volume {
            volume.name.clone_from(&self.mount.name);
        }
        self
    }

    pub fn read_only(mut self) -> Self {
        self.mount.read_only = Some(true);
        self
    }

    pub fn sub_path(mut self, path: impl Into<String>) -> Self {
        self.mount.sub_path = Some(path.into());
        self
    }

    /// Of a ConfigMap or Secret: projects only the keys given in this way, each at its path.
    pub fn item(mut self, key: impl Into<String>, path: impl Into<String>) -> Self {
        if let Some(files) = self.files() {
            append(files.items, [KeyToPath { key: key.into(), path: path.into(), mode: None }]);
        }
        self
    }

    /// Of a ConfigMap or Secret: the files' permissions, such as `0o440`.
    pub fn mode(mut self, mode: i32) -> Self {
        if let Some(files) = self.files() {
            *files.mode = Some(mode);
        }
        self
    }

    /// Of a ConfigMap or Secret: the Pod starts without it.
    pub fn optional(mut self) -> Self {
        if let Some(files) = self.files() {
            *files.optional = Some(true);
        }
        self
    }

    /// The volume alone; none for [`existing`].
    pub fn into_volume(self) -> Option<Volume> {
        self.volume
    }

    fn files(&mut self) -> Option<Files<'_>> {
        let volume = self.volume.as_mut()?;
        match (&mut volume.config_map, &mut volume.secret) {
            (Some(ConfigMapVolumeSource { items, default_mode: mode, optional, .. }), _)
            | (_, Some(SecretVolumeSource { items, default_mode: mode, optional, .. })) => {
                Some(Files { items, mode, optional })
            }
            (None, None) => None,
        }
    }
}

/// What a ConfigMap's and a Secret's volume have in common.
struct Files<'a> {
    items: &'a mut Option<Vec<KeyToPath>>,
    mode: &'a mut Option<i32>,
    optional: &'a mut Option<bool>,
}
