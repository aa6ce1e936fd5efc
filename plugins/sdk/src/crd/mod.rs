//! A CustomResourceDefinition from a resource's Rust types.
//!
//! ```
//! # use pintle_sdk::{crd, prelude::*};
//! # custom_resource! { pub struct Website: "example.com/v1", "websites" { spec: Value, status: Value } }
//! fn definition() -> Value {
//!     crd::of::<Website>().short_names(&["site"]).column("URL", "string", ".status.url").build()
//! }
//! let plugin = Plugin::new("website", "1.0.0").crd(definition);
//! ```
//!
//! Doc comments become descriptions, except inside Kubernetes' own types. `#[schemars(…)]` gives
//! patterns and ranges, and any `x-kubernetes-…` key through `extend`. A serde default stays in
//! the plugin; for one that the API server writes, use `extend("x-server-default" = …)`.

mod structural;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use crate::{Kind, Resource};

/// A definition with one version that is stored, and a status subresource.
#[derive(Clone, Debug)]
#[must_use]
pub struct Crd {
    kind: Kind,
    names: Value,
    version: Value,
    columns: Vec<Value>,
    other_versions: Vec<Value>,
}

pub fn of<T: Resource + JsonSchema>() -> Crd {
    Crd::new(T::KIND, schemars::schema_for!(T))
}

/// An object that the server stores as it is, for `#[schemars(schema_with = "crd::free_form")]`.
/// On a field as large as a Pod template it keeps both the CRD and the component small. The field
/// needs `#[serde(default)]` to stay optional.
pub fn free_form(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// As [`free_form`], for a list of such objects.
pub fn free_form_list(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": free_form(generator)})
}

impl Crd {
    fn new(kind: Kind, schema: Schema) -> Self {
        let mut schema = structural::convert(schema.as_value());
        schema["properties"]["apiVersion"] = json!({"type": "string"});
        schema["properties"]["kind"] = json!({"type": "string"});
        schema["properties"]["metadata"] = json!({"type": "object"});
        // Status is written in patches, so no part of it can be required.
        if let Some(Value::Object(status)) = schema.pointer_mut("/properties/status") {
            status.remove("required");
        }
        let version = json!({
            "name": group_and_version(kind).1,
            "served": true,
            "storage": true,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema},
        });
        let names = json!({
            "kind": kind.kind,
            "listKind": format!("{}List", kind.kind),
            "plural": kind.plural,
            "singular": kind.kind.to_ascii_lowercase(),
        });
        Self { kind, names, version, columns: Vec::new(), other_versions: Vec::new() }
    }

    pub fn short_names(mut self, names: &[&str]) -> Self {
        self.names["shortNames"] = names.into();
        self
    }

    pub fn categories(mut self, categories: &[&str]) -> Self {
        self.names["categories"] = categories.into();
        self
    }

    /// A column of `kubectl get`. `type_` is `string`, `integer`, `number`, `boolean` or `date`.
    /// Age is added last, unless a column shows it.
    pub fn column(mut self, name: &str, type_: &str, json_path: &str) -> Self {
        self.columns.push(json!({"name": name, "type": type_, "jsonPath": json_path}));
        self
    }

    /// A column that only `-o wide` shows.
    pub fn wide_column(mut self, name: &str, type_: &str, json_path: &str) -> Self {
        self.columns
            .push(json!({"name": name, "type": type_, "jsonPath": json_path, "priority": 1}));
        self
    }

    /// The scale subresource, by the JSON paths of the wanted count, the count and the selector.
    pub fn scale(mut self, wanted: &str, count: &str, selector: &str) -> Self {
        self.version["subresources"]["scale"] = json!({
            "specReplicasPath": wanted,
            "statusReplicasPath": count,
            "labelSelectorPath": selector,
        });
        self
    }

    /// Gives the status an `observedGeneration` that is -1 until it is written, so that no tool takes
    /// a new object for ready, and `conditions` if it has none. The controller must then write it,
    /// as [`Controller::reports_readiness`](crate::Controller::reports_readiness) does.
    pub fn tracks_generation(mut self) -> Self {
        let status = &mut self.version["schema"]["openAPIV3Schema"]["properties"]["status"];
        status["default"] = json!({"observedGeneration": -1});
        status["properties"]["observedGeneration"] = json!({
            "type": "integer",
            "format": "int64",
            "default": -1,
            "description": "The generation of the spec that this status is about.",
        });
        if status["properties"]["conditions"].is_null() {
            let conditions = schemars::schema_for!(Vec<crate::conditions::Condition>);
            status["properties"]["conditions"] = structural::convert(conditions.as_value());
        }
        self
    }

    /// Serves another version of the kind too, with that definition's schema and columns. Unless the
    /// two schemas are the same, the plugin needs a [`Conversion`](crate::conversion::Conversion).
    pub fn also_serves(mut self, other: Crd) -> Self {
        let mut version = other.build()["spec"]["versions"][0].take();
        version["storage"] = false.into();
        self.other_versions.push(version);
        self
    }

    pub fn build(mut self) -> Value {
        const CREATED: &str = ".metadata.creationTimestamp";
        if !self.columns.iter().any(|column| column["jsonPath"] == CREATED) {
            self = self.column("Age", "date", CREATED);
        }
        self.version["additionalPrinterColumns"] = self.columns.into();
        let group = group_and_version(self.kind).0;
        self.other_versions.insert(0, self.version);
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{group}", self.kind.plural)},
            "spec": {
                "group": group,
                "names": self.names,
                "scope": if self.kind.cluster_scoped { "Cluster" } else { "Namespaced" },
                "versions": self.other_versions,
            },
        })
    }
}

fn group_and_version(kind: Kind) -> (&'static str, &'static str) {
    kind.api_version.rsplit_once('/').unwrap_or(("", kind.api_version))
}
