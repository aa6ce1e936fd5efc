//! The kinds that the cluster serves: the common built-in ones, and those of its CRDs.

use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use k8s_openapi::api::*;
use serde_json::{Value, json};

use super::schema::Schema;
use crate::kind::Kind;

/// One version of a kind, with its schema.
pub struct Served {
    kind: Kind,
    pub custom: bool,
    schema: LazyLock<Schema, Box<dyn FnOnce() -> Schema + Send>>,
}

impl Deref for Served {
    type Target = Kind;

    fn deref(&self) -> &Kind {
        &self.kind
    }
}

impl Served {
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn has_generation(&self) -> bool {
        let counting = ["apps", "batch", "policy", "networking.k8s.io", "apiextensions.k8s.io"];
        self.custom || self.name == "Pod" || counting.contains(&self.group())
    }

    /// Its entries in discovery.
    pub fn resources(&self) -> impl Iterator<Item = Value> {
        let entry = |name: String, verbs: &[&str]| {
            json!({
                "name": name, "singularName": "", "kind": self.name,
                "namespaced": self.namespaced, "verbs": verbs,
            })
        };
        let status = || entry(format!("{}/status", self.plural), &["get", "patch"]);
        let verbs = ["create", "delete", "get", "list", "patch", "watch"];
        [entry(self.plural.clone(), &verbs)].into_iter().chain(self.has_status.then(status))
    }

    /// The versions that a CRD serves, or what is wrong with it.
    pub fn of_crd(crd: &Value) -> Result<Vec<Arc<Self>>, String> {
        let served = Kind::of_crd(crd).map(|(kind, version)| {
            if crd["metadata"]["name"] != kind.resource() {
                return Err(format!("metadata.name: Invalid value: must be {}", kind.resource()));
            }
            let schema = Schema::custom(&version["schema"]["openAPIV3Schema"])
                .map_err(|error| format!("spec.versions.schema: Invalid value: {error}"))?;
            Ok(Arc::new(Self { kind, custom: true, schema: LazyLock::new(Box::new(|| schema)) }))
        });
        served.collect()
    }
}

pub static BUILT_IN: LazyLock<Vec<Arc<Served>>> = LazyLock::new(|| {
    use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
    macro_rules! kinds {
        ($status:literal: $($kind:ty),*) => {
            [$(built_in::<$kind>($status, Schema::built_in::<$kind>)),*]
        };
    }
    let with_status = kinds!(true:
        core::v1::Namespace, core::v1::Node, core::v1::PersistentVolume,
        core::v1::PersistentVolumeClaim, core::v1::Pod, core::v1::ResourceQuota, core::v1::Service,
        apps::v1::DaemonSet, apps::v1::Deployment, apps::v1::ReplicaSet, apps::v1::StatefulSet,
        autoscaling::v2::HorizontalPodAutoscaler, batch::v1::CronJob, batch::v1::Job,
        certificates::v1::CertificateSigningRequest, networking::v1::Ingress,
        policy::v1::PodDisruptionBudget
    );
    let without = kinds!(false:
        core::v1::ConfigMap, core::v1::Endpoints, core::v1::Event, core::v1::LimitRange,
        core::v1::Secret, core::v1::ServiceAccount, apps::v1::ControllerRevision,
        admissionregistration::v1::MutatingWebhookConfiguration,
        admissionregistration::v1::ValidatingWebhookConfiguration, coordination::v1::Lease,
        discovery::v1::EndpointSlice, networking::v1::IngressClass, networking::v1::NetworkPolicy,
        node::v1::RuntimeClass, rbac::v1::ClusterRole, rbac::v1::ClusterRoleBinding, rbac::v1::Role,
        rbac::v1::RoleBinding, scheduling::v1::PriorityClass, storage::v1::StorageClass
    );
    // A CRD's own schema is recursive, and `Served::of_crd` checks what matters of it.
    let open = || Schema::custom(&json!({"x-kubernetes-preserve-unknown-fields": true}));
    let crd = built_in::<CustomResourceDefinition>(true, move || open().unwrap_or_default());
    with_status.into_iter().chain(without).chain([crd]).collect()
});

fn built_in<T>(has_status: bool, schema: impl FnOnce() -> Schema + Send + 'static) -> Arc<Served>
where
    T: k8s_openapi::Resource<Scope: 'static>,
{
    use std::any::TypeId;
    let kind = Kind {
        api_version: T::API_VERSION.into(),
        name: T::KIND.into(),
        plural: T::URL_PATH_SEGMENT.into(),
        namespaced: TypeId::of::<T::Scope>() == TypeId::of::<k8s_openapi::NamespaceResourceScope>(),
        has_status,
    };
    Arc::new(Served { kind, custom: false, schema: LazyLock::new(Box::new(schema)) })
}
