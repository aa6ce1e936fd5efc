//! A kind, as far as its URLs go.

use pintle_model::key::escape;
use serde_json::{Value, json};

use crate::name::Id;
use crate::object::{group, items, text};

#[derive(Clone, Debug, PartialEq)]
pub struct Kind {
    pub api_version: String,
    pub name: String,
    pub plural: String,
    pub namespaced: bool,
    pub has_status: bool,
}

impl Kind {
    /// Each version that a CRD serves, with its entry in `spec.versions`.
    pub fn of_crd(crd: &Value) -> impl Iterator<Item = (Self, &Value)> {
        let spec = &crd["spec"];
        items(&spec["versions"]).iter().filter(|version| version["served"] == true).map(|version| {
            let kind = Self {
                api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])),
                name: text(&spec["names"]["kind"]).into(),
                plural: text(&spec["names"]["plural"]).into(),
                namespaced: spec["scope"] == "Namespaced",
                has_status: version["subresources"]["status"].is_object(),
            };
            (kind, version)
        })
    }

    pub fn group(&self) -> &str {
        group(&self.api_version)
    }

    /// Whether a case means it by `Kind` or `Kind.group`.
    pub fn is_called(&self, name: &str) -> bool {
        name == self.name || name.split_once('.') == Some((&self.name, self.group()))
    }

    pub fn id(&self, namespace: &str, name: &str) -> Id {
        Id::new(&self.api_version, &self.name, if self.namespaced { namespace } else { "" }, name)
    }

    /// `PLURAL.GROUP`, which all versions of the kind share, and which names its CRD.
    pub fn resource(&self) -> String {
        format!("{}.{}", self.plural, self.group()).trim_end_matches('.').into()
    }

    /// The URL of an object or, with no name, of a collection.
    pub fn path(&self, namespace: &str, name: &str) -> String {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        let mut path = format!("/{root}/{}", self.api_version);
        if self.namespaced && !namespace.is_empty() {
            path.extend(["/namespaces/", &escape(namespace)]);
        }
        path.extend(["/", &self.plural]);
        if !name.is_empty() {
            path.extend(["/", &escape(name)]);
        }
        path
    }
}

impl From<&pintle_model::key::Kind> for Kind {
    fn from(kind: &pintle_model::key::Kind) -> Self {
        Self {
            api_version: kind.api_version.clone(),
            name: kind.kind.clone(),
            plural: kind.plural.clone(),
            namespaced: !kind.cluster_scoped,
            has_status: true,
        }
    }
}

/// A CRD that takes any fields, for these versions of one kind.
pub fn stand_in(versions: &[Kind]) -> Option<Value> {
    let first = versions.first()?;
    let version = |(i, kind): (usize, &Kind)| {
        json!({
            "name": kind.api_version.rsplit('/').next(),
            "served": true,
            "storage": i == 0,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        })
    };
    Some(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        // A real server wants this annotation in the groups under k8s.io.
        "metadata": {"name": first.resource(), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": first.group(),
            "scope": if first.namespaced { "Namespaced" } else { "Cluster" },
            "names": {"kind": first.name, "plural": first.plural},
            "versions": versions.iter().enumerate().map(version).collect::<Value>(),
        },
    }))
}
