//! A component together with its settings, checked and ready to run.

mod description;
pub(crate) mod grants;
mod spec;

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
pub use description::{Access, Controller, Description, Grant, Verb};
use pintle_sandbox::Component;
use serde_json::{Value, json};
pub use spec::{API_VERSION, Adoption, Limits, Remote, Rollout, Source, Spec};

use crate::key::{Key, Kind, is_dns_label};
use crate::marks;

pub struct Plugin {
    pub component: Component,
    /// Only what the config switches on, and without the config's schema.
    pub description: Description,
    pub spec: Spec,
    /// Names the component together with all in the spec that can change what is written.
    pub revision: String,
    /// `spec.config` as JSON.
    pub config: Arc<[u8]>,
    /// Filled on first use.
    pub crd_hash: tokio::sync::OnceCell<[u8; 16]>,
}

impl Plugin {
    pub async fn new(component: Component, spec: Spec) -> anyhow::Result<Arc<Self>> {
        spec.check()?;
        let mut description = Description::of(&component).await?;
        let value = Value::Object(spec.config.clone());
        let config = value.to_string().into_bytes();
        let mut faults = schema_faults(description.config_schema.take(), &value)?;
        if faults.is_empty() {
            faults =
                component.check_config(config.clone()).await.context("checking spec.config")?;
        }
        ensure!(faults.is_empty(), "spec.config is wrong: {}", faults.join("; "));
        let effect = json!([
            component.digest(),
            value,
            spec.remote.allow,
            spec.adoption.unowned,
            spec.adoption.managers
        ]);
        let revision = pintle_sandbox::hex(&marks::hash::<8>(&[effect.to_string()]));
        Ok(Arc::new(Self {
            component,
            description: description.under(&value),
            spec,
            revision,
            config: config.into(),
            crd_hash: Default::default(),
        }))
    }

    /// The name that the component gives itself, whatever its file is called.
    pub fn name(&self) -> &str {
        &self.description.name
    }

    pub fn controller(&self, name: &str) -> Option<&Controller> {
        self.description.controllers.iter().find(|controller| *controller.name == *name)
    }

    pub async fn crds(&self) -> anyhow::Result<Vec<Value>> {
        crds(&self.component).await
    }

    /// Tells whether two components ship the same CRDs, which take long to make and to read.
    pub(crate) async fn crd_hash(&self) -> anyhow::Result<[u8; 16]> {
        let hash = || async { anyhow::Ok(marks::hash(&self.component.crds().await?)) };
        self.crd_hash.get_or_try_init(hash).await.copied()
    }

    /// Every kind that it may read.
    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.access(Verb::Read).map(|access| &access.kind)
    }

    pub fn access(&self, verb: Verb) -> impl Iterator<Item = &Access> {
        self.description.access.iter().filter(move |access| access.allows(verb))
    }

    /// Finds the declared kind, if the parent may do `verb` to it in `namespace`. The empty
    /// namespace stands for all.
    pub fn permit(
        &self,
        verb: Verb,
        api_version: &str,
        kind: &str,
        namespace: &str,
        parent: &Key,
    ) -> anyhow::Result<&Kind> {
        let mut entries = self
            .access(verb)
            .filter(|a| a.kind.kind == kind && a.kind.api_version == api_version)
            .peekable();
        ensure!(
            entries.peek().is_some(),
            "the plugin does not declare the access `{verb}` to {kind} ({api_version})"
        );
        let at_home = parent.kind.cluster_scoped
            || namespace == parent.name.namespace()
            || verb == Verb::Send;
        let Some(access) =
            entries.find(|access| at_home || access.kind.cluster_scoped || access.any_namespace)
        else {
            let place = if namespace.is_empty() {
                "every namespace".into()
            } else {
                format!("namespace {namespace}")
            };
            bail!(
                "the plugin declares `{verb}` for {kind} in its parent's namespace only, and not in {place}"
            );
        };
        Ok(&access.kind)
    }

    /// As [`Self::permit`], for one object. With no namespace it lies beside the parent.
    pub fn locate(
        &self,
        verb: Verb,
        object: &pintle_sandbox::ObjectRef,
        parent: &Key,
    ) -> anyhow::Result<Key> {
        let namespace = object
            .namespace
            .as_deref()
            .filter(|n| !n.is_empty())
            .unwrap_or(parent.name.namespace());
        let kind =
            self.permit(verb, &object.kind.api_version, &object.kind.kind, namespace, parent)?;
        let name = object.name.replace('\0', "\u{fffd}");
        ensure!(
            kind.cluster_scoped || !namespace.is_empty(),
            "{} {name} needs a namespace",
            kind.kind
        );
        Ok(kind.key(&namespace.replace('\0', "\u{fffd}"), &name))
    }

    /// Whether an object of this group and kind may control a child of the kind `child`.
    pub fn lets_control(&self, child: &Kind, group: &str, kind: &str) -> bool {
        let entries = self.access(Verb::Own).filter(|access| access.kind == *child);
        entries
            .flat_map(|access| &access.controlled_by)
            .any(|controller| controller.is(group, kind))
    }

    pub fn former_managers(&self) -> impl Iterator<Item = &String> {
        self.description.former_managers.iter().chain(&self.spec.adoption.managers)
    }
}

/// The CustomResourceDefinitions that a component ships.
pub async fn crds(component: &Component) -> anyhow::Result<Vec<Value>> {
    let parse = |json: &Vec<u8>| {
        let crd: Value = serde_json::from_slice(json)?;
        let name = crate::json::text(&crd["metadata"]["name"]);
        ensure!(crd["kind"] == "CustomResourceDefinition", "one is a {}", crd["kind"]);
        ensure!(
            name.split('.').all(is_dns_label) && !name.ends_with(".pintle.dev"),
            "one is named {name:?}"
        );
        Ok(crd)
    };
    let crds: anyhow::Result<_> = component.crds().await?.iter().map(parse).collect();
    crds.context("the plugin's CRDs are wrong")
}

fn schema_faults(schema: Option<Value>, config: &Value) -> anyhow::Result<Vec<String>> {
    let empty = crate::json::is_blank(config);
    let Some(schema) = schema else {
        return Ok(if empty { Vec::new() } else { vec!["this plugin takes no config".into()] });
    };
    // Building a validator takes megabytes, which a host with default settings need never touch.
    let demands = [
        "required",
        "minProperties",
        "allOf",
        "anyOf",
        "oneOf",
        "not",
        "if",
        "$ref",
        "const",
        "enum",
    ];
    if empty && demands.iter().all(|keyword| schema.get(keyword).is_none()) {
        return Ok(Vec::new());
    }
    let validator = jsonschema::validator_for(&schema);
    let validator = validator
        .map_err(|error| anyhow::anyhow!("the plugin's config schema is wrong: {error}"))?;
    let fault =
        |error: jsonschema::ValidationError| match error.instance_path().as_str().strip_prefix('/')
        {
            Some(path) => format!("{}: {error}", path.replace('/', ".")),
            None => error.to_string(),
        };
    Ok(validator.iter_errors(config).map(fault).take(10).collect())
}
