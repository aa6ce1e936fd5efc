//! Names for kinds and objects. All are cheap to clone.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::selector::Selector;

/// A kind at one version, as a plugin declares it. A watch checks it against the server's discovery.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Kind(Arc<KindNames>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KindNames {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cluster_scoped: bool,
    /// See [`Kind::narrowed`].
    #[serde(skip)]
    selector: Selector,
}

impl Deref for Kind {
    type Target = KindNames;

    fn deref(&self) -> &KindNames {
        &self.0
    }
}

impl Kind {
    pub fn namespaced(api_version: &str, kind: &str, plural: &str) -> Self {
        Self::new(api_version, kind, plural, false)
    }

    pub fn cluster(api_version: &str, kind: &str, plural: &str) -> Self {
        Self::new(api_version, kind, plural, true)
    }

    fn new(api_version: &str, kind: &str, plural: &str, cluster_scoped: bool) -> Self {
        let (api_version, kind, plural) = (api_version.into(), kind.into(), plural.into());
        let selector = Selector::default();
        Self(Arc::new(KindNames { api_version, kind, plural, cluster_scoped, selector }))
    }

    pub fn secret() -> Self {
        Self::namespaced("v1", "Secret", "secrets")
    }

    pub fn config_map() -> Self {
        Self::namespaced("v1", "ConfigMap", "configmaps")
    }

    pub fn pod() -> Self {
        Self::namespaced("v1", "Pod", "pods")
    }

    pub fn namespace() -> Self {
        Self::cluster("v1", "Namespace", "namespaces")
    }

    /// No server has it. It lets an effect be named as every other write is, by its key.
    pub fn effect() -> Self {
        Self::namespaced("pintle.dev/v1alpha1", "Effect", "effects")
    }

    pub fn crd() -> Self {
        let plural = "customresourcedefinitions";
        Self::cluster("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural)
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// These can be many and large, and few of them concern the host.
    pub fn is_watched_by_metadata(&self) -> bool {
        self.is("", "Secret") || self.is("", "ConfigMap") || self.is_crd()
    }

    /// Pods are the most numerous objects and change the most, and few of them concern the host.
    pub fn can_narrow(&self) -> bool {
        self.is("", "Pod")
    }

    /// The part of the kind that matches a selector, as the name of a watch. It is for the cache
    /// alone, and differs from the [whole](Self::whole) kind that every other key has.
    pub fn narrowed(&self, selector: Selector) -> Self {
        Self(Arc::new(KindNames { selector, ..KindNames::clone(self) }))
    }

    pub fn is_narrowed(&self) -> bool {
        !self.selector.requirements().is_empty()
    }

    pub fn selector(&self) -> &Selector {
        &self.selector
    }

    pub fn whole(&self) -> Self {
        if self.is_narrowed() { self.narrowed(Selector::default()) } else { self.clone() }
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// The name of its CRD.
    pub fn resource(&self) -> String {
        format!("{}.{}", self.plural, self.group())
    }

    pub fn at_version(&self, version: &str) -> Self {
        let api_version = format!("{}/{version}", self.group());
        Self::new(&api_version, &self.kind, &self.plural, self.cluster_scoped)
    }

    /// Whether it is this kind, at any version.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group
    }

    /// The namespace is dropped if the kind has none.
    pub fn key(&self, namespace: &str, name: &str) -> Key {
        let namespace = if self.cluster_scoped { "" } else { namespace };
        Key { kind: self.clone(), name: Name::new(namespace, name) }
    }

    /// The URL path of the group and version, which is also that of their discovery.
    pub fn group_path(&self) -> String {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        format!("/{root}/{}", self.api_version)
    }

    /// The URL path of the objects in a namespace, or in all if it is empty.
    pub fn path(&self, namespace: &str) -> String {
        match namespace {
            "" => format!("{}/{}", self.group_path(), self.plural),
            _ => format!("{}/namespaces/{}/{}", self.group_path(), escape(namespace), self.plural),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.kind, self.api_version)
    }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Whether an API group is of custom resources.
pub fn is_custom(group: &str) -> bool {
    group.contains('.') && !group.ends_with(".k8s.io")
}

/// A namespace and a name in one allocation, ordered by namespace and then name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

impl Name {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, name].join("\0").into())
    }

    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.0.split_once('\0').map_or("", |(namespace, _)| namespace)
    }

    pub fn name(&self) -> &str {
        self.0.split_once('\0').map_or("", |(_, name)| name)
    }

    /// Whether it lies in `scope`: a namespace, or all if that is empty.
    pub fn is_in(&self, scope: &str) -> bool {
        scope.is_empty() || self.namespace() == scope
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            "" => f.write_str(self.name()),
            namespace => write!(f, "{namespace}/{}", self.name()),
        }
    }
}

/// One object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub name: Name,
}

impl Key {
    /// The same object under another version or watch of its kind.
    pub fn under(&self, kind: &Kind) -> Self {
        Self { kind: kind.clone(), name: self.name.clone() }
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.kind.path(self.name.namespace()), escape(self.name.name()))
    }

    /// The URL path and query of a list that holds only this object.
    pub fn list_path(&self) -> String {
        let selector = escape(&format!("metadata.name={}", self.name.name()));
        format!("{}?fieldSelector={selector}", self.kind.path(self.name.namespace()))
    }

    /// What stays the same when the object is seen at another version.
    pub fn identity(&self) -> (&str, &str, &Name) {
        (self.kind.group(), &self.kind.kind, &self.name)
    }

    pub fn is_secret(&self) -> bool {
        self.kind.is("", "Secret")
    }

    /// The smallest manifest that names it.
    pub fn stub(&self) -> serde_json::Value {
        let mut stub = serde_json::json!({
            "apiVersion": self.kind.api_version,
            "kind": self.kind.kind,
            "metadata": {"name": self.name.name()},
        });
        if !self.kind.cluster_scoped {
            stub["metadata"]["namespace"] = self.name.namespace().into();
        }
        stub
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.kind, self.name)
    }
}

/// Percent-encodes text for a URL's path or query.
pub fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

pub fn is_dns_label(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&text.len()) && text.bytes().all(allowed) && text.trim_matches('-') == text
}
