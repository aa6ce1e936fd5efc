//! Names for kinds and objects, and the types that stand for them.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope, SubResourceScope};
use serde::Serialize;

/// A type that stands for objects of one kind: any of `k8s-openapi`, or a [`custom_resource!`].
///
/// [`custom_resource!`]: crate::custom_resource
pub trait Resource {
    const KIND: Kind;

    fn meta(&self) -> &ObjectMeta;

    fn name(&self) -> &str {
        self.meta().name.as_deref().unwrap_or_default()
    }

    /// Empty for a cluster-scoped object.
    fn namespace(&self) -> &str {
        self.meta().namespace.as_deref().unwrap_or_default()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.meta().labels.as_ref()?.get(key).map(String::as_str)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.meta().annotations.as_ref()?.get(key).map(String::as_str)
    }

    fn reference(&self) -> ObjectRef {
        Self::KIND.named(self.name()).in_namespace(self.namespace())
    }

    /// Whether this is the other object's controller.
    fn controls(&self, object: &ObjectMeta) -> bool {
        let mut owners = object.owner_references.iter().flatten();
        owners.any(|it| it.controller == Some(true) && Some(&it.uid) == self.meta().uid.as_ref())
    }

    /// The same as [`Self::KIND`].
    fn kind() -> Kind {
        Self::KIND
    }
}

impl<T> Resource for T
where
    T: k8s_openapi::Metadata<Ty = ObjectMeta>,
    T::Scope: Scope,
{
    const KIND: Kind = Kind {
        api_version: T::API_VERSION,
        kind: <T as k8s_openapi::Resource>::KIND,
        plural: T::URL_PATH_SEGMENT,
        cluster_scoped: T::Scope::IS_CLUSTER,
    };

    fn meta(&self) -> &ObjectMeta {
        self.metadata()
    }
}

/// The scope of a `k8s-openapi` type, as a constant.
pub trait Scope {
    const IS_CLUSTER: bool = false;
}

impl Scope for ClusterResourceScope {
    const IS_CLUSTER: bool = true;
}

impl Scope for NamespaceResourceScope {}

impl Scope for SubResourceScope {}

/// A kind at one version. Use it directly for objects that are handled as plain JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    pub api_version: &'static str,
    pub kind: &'static str,
    /// The resource's name in URLs and RBAC.
    pub plural: &'static str,
    pub cluster_scoped: bool,
}

impl Kind {
    pub const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { api_version, kind, plural, cluster_scoped: false }
    }

    pub const fn cluster_scoped(self) -> Self {
        Self { cluster_scoped: true, ..self }
    }

    /// The object of this name: beside the parent, if the kind is namespaced.
    pub fn named(self, name: impl Into<String>) -> ObjectRef {
        let (api_version, kind) = (self.api_version.into(), self.kind.into());
        ObjectRef { api_version, kind, namespace: None, name: name.into() }
    }
}

/// Names one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    /// None stands for the parent's, or for none if the kind is cluster-scoped.
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectRef {
    pub fn to<T: Resource>(name: impl Into<String>) -> Self {
        T::KIND.named(name)
    }

    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: (!namespace.is_empty()).then(|| namespace.to_owned()), ..self }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// Declares a custom resource: a struct with `metadata`, `spec` and an optional `status`, named
/// as the kind is. Write `cluster_scoped` after the plural for a kind with no namespace.
///
/// Both types need `Clone`, `Debug`, `Serialize` and `Deserialize`. The struct has a `JsonSchema`
/// if they do. Give the spec of a parent `#[serde(deny_unknown_fields)]`, so that a field which
/// the plugin does not know is refused by name. An absent `spec` reads as `{}`.
#[macro_export]
macro_rules! custom_resource {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident: $api_version:literal, $plural:literal $(, $scope:ident)?
        { spec: $spec:ty, status: $status:ty $(,)? }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        $visibility struct $name {
            pub metadata: $crate::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta,
            pub spec: $spec,
            pub status: Option<$status>,
        }

        const _: () = {
            use $crate::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
            use $crate::{schemars, serde};

            impl $crate::Resource for $name {
                const KIND: $crate::Kind =
                    $crate::Kind::new($api_version, stringify!($name), $plural)$(.$scope())?;

                fn meta(&self) -> &ObjectMeta {
                    &self.metadata
                }
            }

            impl serde::Serialize for $name {
                fn serialize<S: serde::Serializer>(&self, to: S) -> ::std::result::Result<S::Ok, S::Error> {
                    use serde::ser::SerializeMap;
                    let mut map = to.serialize_map(None)?;
                    map.serialize_entry("apiVersion", $api_version)?;
                    map.serialize_entry("kind", stringify!($name))?;
                    map.serialize_entry("metadata", &self.metadata)?;
                    map.serialize_entry("spec", &self.spec)?;
                    if let Some(status) = &self.status {
                        map.serialize_entry("status", status)?;
                    }
                    map.end()
                }
            }

            impl<'de> serde::Deserialize<'de> for $name {
                fn deserialize<D: serde::Deserializer<'de>>(from: D) -> ::std::result::Result<Self, D::Error> {
                    let (metadata, spec, status) = $crate::__parts(from)?;
                    Ok(Self { metadata, spec, status })
                }
            }

            // The binders put off the bounds until the schema is asked for.
            impl schemars::JsonSchema for $name
            where
                for<'a> $spec: schemars::JsonSchema,
                for<'a> $status: schemars::JsonSchema,
            {
                fn schema_name() -> ::std::borrow::Cow<'static, str> {
                    stringify!($name).into()
                }

                fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                    let spec = generator.subschema_for::<$spec>();
                    $crate::__schema(spec, generator.subschema_for::<$status>())
                }
            }
        };
    };
}

#[doc(hidden)]
pub fn __parts<'de, D, Spec, Status>(
    from: D,
) -> Result<(ObjectMeta, Spec, Option<Status>), D::Error>
where
    D: serde::Deserializer<'de>,
    Spec: serde::de::DeserializeOwned,
    Status: serde::Deserialize<'de>,
{
    #[derive(serde::Deserialize)]
    struct Parts<Spec, Status> {
        #[serde(default)]
        metadata: ObjectMeta,
        spec: Option<Spec>,
        status: Option<Status>,
    }

    let Parts { metadata, spec, status } = serde::Deserialize::deserialize(from)?;
    let empty =
        || crate::decode(b"{}").map_err(|fault| serde::de::Error::custom(format!("spec: {fault}")));
    Ok((metadata, spec.map_or_else(empty, Ok)?, status))
}

#[doc(hidden)]
pub fn __schema(spec: schemars::Schema, status: schemars::Schema) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "properties": {"spec": spec, "status": status}})
}
