//! An object's metadata, and the kinds that are little more than that.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{
    ConfigMap, PersistentVolumeClaim, PersistentVolumeClaimSpec, Secret, ServiceAccount,
    VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};

use super::{Pairs, StringMap, non_empty};

/// A name with its labels, and those of them that select its Pods.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Meta {
    pub name: String,
    /// None is the parent's.
    pub namespace: Option<String>,
    pub labels: StringMap,
    pub annotations: StringMap,
    /// These are labels too, and win over one of the same key in `labels`.
    pub selector: StringMap,
}

pub fn meta(name: impl Into<String>) -> Meta {
    Meta { name: name.into(), ..Meta::default() }
}

impl Meta {
    /// The same labels under another name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Labels by which a workload or a Service selects its Pods. A workload's can never change.
    pub fn selected_by(mut self, labels: impl Pairs) -> Self {
        self.selector.append(&mut labels.into_map());
        self
    }

    /// A workload's labels go on its Pods too.
    pub fn labels(mut self, labels: impl Pairs) -> Self {
        self.labels.append(&mut labels.into_map());
        self
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.labels([(key, value)])
    }

    /// A workload's annotations do not go on its Pods.
    pub fn annotations(mut self, annotations: impl Pairs) -> Self {
        self.annotations.append(&mut annotations.into_map());
        self
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.annotations([(key, value)])
    }

    pub fn label_selector(&self) -> LabelSelector {
        LabelSelector { match_labels: non_empty(self.selector.clone()), match_expressions: None }
    }

    pub fn build(mut self) -> ObjectMeta {
        self.labels.append(&mut self.selector);
        ObjectMeta {
            name: non_empty(self.name),
            namespace: self.namespace,
            labels: non_empty(self.labels),
            annotations: non_empty(self.annotations),
            ..ObjectMeta::default()
        }
    }

    pub fn config_map(self, data: impl Pairs) -> ConfigMap {
        let data = non_empty(data.into_map());
        ConfigMap { metadata: self.build(), data, ..ConfigMap::default() }
    }

    /// An Opaque Secret; assign `type_` for another. Values are given raw, not in base64.
    pub fn secret(
        self,
        entries: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>,
    ) -> Secret {
        let mut data = BTreeMap::new();
        for (key, value) in entries {
            data.insert(key.as_ref().to_owned(), ByteString(value.as_ref().to_vec()));
        }
        Secret { metadata: self.build(), data: non_empty(data), ..Secret::default() }
    }

    pub fn service_account(self) -> ServiceAccount {
        ServiceAccount { metadata: self.build(), ..ServiceAccount::default() }
    }

    /// A ReadWriteOnce claim. With no storage class it gets the cluster's default.
    pub fn volume_claim(self, size: &str, storage_class: Option<&str>) -> PersistentVolumeClaim {
        let requests = Some([("storage".into(), Quantity(size.into()))].into());
        let spec = PersistentVolumeClaimSpec {
            access_modes: Some(vec!["ReadWriteOnce".into()]),
            resources: Some(VolumeResourceRequirements { requests, limits: None }),
            storage_class_name: storage_class.map(Into::into),
            ..PersistentVolumeClaimSpec::default()
        };
        PersistentVolumeClaim { metadata: self.build(), spec: Some(spec), status: None }
    }
}

impl From<Meta> for ObjectMeta {
    fn from(meta: Meta) -> Self {
        meta.build()
    }
}
