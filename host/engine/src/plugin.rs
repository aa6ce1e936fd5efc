//! A component together with its settings, checked and ready to run.

use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, ensure};
use pintle_model::definition::Definition;
use pintle_model::description::{Description, Verb};
use pintle_model::key::is_dns_label;
use pintle_model::marks;
use pintle_model::spec::{Spec, overrides};
use pintle_sandbox::Component;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::conversion;

pub struct Plugin {
    pub component: Component,
    definition: Arc<Definition>,
    /// `spec.config` as JSON.
    pub config: Arc<[u8]>,
    crd_hash: OnceCell<[u8; 16]>,
}

impl Deref for Plugin {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        &self.definition
    }
}

impl Plugin {
    pub async fn new(component: Component, spec: Spec) -> anyhow::Result<Arc<Self>> {
        spec.check()?;
        let mut description = describe(&component).await?;
        let owned = description.access.iter().filter(|access| access.allows(Verb::Own));
        overrides::check(&spec.overrides, &owned.map(|it| &it.kind).collect::<Vec<_>>())?;
        let value = Value::Object(spec.config.clone());
        let config = value.to_string().into_bytes();
        let mut faults = schema_faults(description.config_schema.take(), &value)?;
        if faults.is_empty() {
            faults =
                component.check_config(config.clone()).await.context("checking spec.config")?;
        }
        ensure!(faults.is_empty(), "spec.config is wrong: {}", faults.join("; "));
        let definition = Arc::new(Definition::new(component.digest(), description, spec));
        let (config, crd_hash) = (config.into(), OnceCell::new());
        Ok(Arc::new(Self { component, definition, config, crd_hash }))
    }

    /// With all that any config could switch on. It is for finding what the plugin may have written,
    /// and must not be called.
    pub async fn with_all_access(component: Component) -> anyhow::Result<Arc<Self>> {
        let (description, spec) = (describe(&component).await?, Spec::default());
        let definition = Arc::new(Definition { description, spec, revision: String::new() });
        Ok(Arc::new(Self {
            component,
            definition,
            config: Arc::default(),
            crd_hash: OnceCell::new(),
        }))
    }

    /// The same plugin, with long calls that never wait for this one's.
    pub fn fork(&self) -> Arc<Self> {
        Arc::new(Self {
            component: self.component.fork(),
            definition: self.definition.clone(),
            config: self.config.clone(),
            crd_hash: self.crd_hash.clone(),
        })
    }

    pub async fn crds(&self) -> anyhow::Result<Vec<Value>> {
        crds(&self.component).await
    }

    /// Tells whether two components ship the same CRDs, which take long to make and to read.
    pub async fn crd_hash(&self) -> anyhow::Result<[u8; 16]> {
        let hash = || async {
            let mut parts = self.component.crds().await?;
            parts.extend(self.description.conversions.iter().map(|kind| kind.resource().into()));
            anyhow::Ok(marks::hash(&parts))
        };
        self.crd_hash.get_or_try_init(hash).await.copied()
    }
}

/// What a component says of itself, with no config applied.
pub async fn describe(component: &Component) -> anyhow::Result<Description> {
    let described = async { Description::parse(&component.describe().await?, component.exports()) };
    described.await.context("its description is wrong")
}

/// The CustomResourceDefinitions that a component ships.
pub async fn crds(component: &Component) -> anyhow::Result<Vec<Value>> {
    let parse = |json: &Vec<u8>| {
        let crd: Value = serde_json::from_slice(json)?;
        let name = pintle_model::json::text(&crd["metadata"]["name"]);
        ensure!(crd["kind"] == "CustomResourceDefinition", "one is a {}", crd["kind"]);
        ensure!(
            name.split('.').all(is_dns_label) && !name.ends_with(".pintle.dev"),
            "one is named {name:?}"
        );
        Ok(crd)
    };
    let crds: anyhow::Result<Vec<_>> = component.crds().await?.iter().map(parse).collect();
    let mut crds = crds.context("the plugin's CRDs are wrong")?;
    let Description { name, conversions, .. } = describe(component).await?;
    for kind in conversions {
        let crd = crds.iter_mut().find(|crd| crd["metadata"]["name"] == kind.resource());
        conversion::mark(
            crd.with_context(|| format!("it converts {kind}, and ships no CRD for it"))?,
            &name,
        );
    }
    Ok(crds)
}

fn schema_faults(schema: Option<Value>, config: &Value) -> anyhow::Result<Vec<String>> {
    let empty = pintle_model::json::is_blank(config);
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
