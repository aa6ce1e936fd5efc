//! The UI's and the collector's configuration files, and their ConfigMaps.

use pintle_sdk::build::{config_map, non_empty};
use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::k8s::api::core::v1::ConfigMap;
use pintle_sdk::prelude::*;
use serde_json::Map;

use crate::instance::{Backend, Instance};
use crate::live::{items, text};
use crate::program::Program;
use crate::sampling::{self, Strategies};
use crate::storage::spark;
use crate::workload::Process;

pub const UI_FLAG: &str = "query.ui-config";
const SIGN_IN: &str = "/oauth/sign_in";

pub struct Files {
    pub ui: Option<File>,
    pub sampling: Option<File>,
}

pub struct File {
    /// Its key in the ConfigMap, from which its other names follow.
    key: &'static str,
    folder: &'static str,
    flag: &'static str,
    content: String,
}

impl Files {
    pub fn of(instance: &Instance) -> Result<Self, Halt> {
        let ui = instance.query().and_then(|query| {
            let content = Value::Object(non_empty(ui(instance, query))?).to_string();
            // Jaeger puts the file into its page as a regular expression's replacement.
            let content = if query.release.is_known { content.replace('$', "$$") } else { content };
            Some(File { key: "ui", folder: "/etc/config", flag: UI_FLAG, content })
        });
        let strategies =
            sampling::is_ours(instance).then(|| Strategies::of(instance)).transpose()?;
        let sampling = strategies.map(|strategies| File {
            key: "sampling",
            folder: "/etc/jaeger/sampling",
            flag: sampling::FILE_FLAG,
            content: strategies.content.to_string(),
        });
        Ok(Self { ui, sampling })
    }

    pub fn add(&self, instance: &Instance, desired: &mut Desired) {
        self.config_maps(instance).for_each(|file| desired.child(file));
    }

    /// The Deployments that mount a file which is not yet there as the spec has it.
    pub fn awaited_by<'a>(
        &self,
        instance: &Instance,
        deployments: &'a [Deployment],
        observed: &Observed,
    ) -> Result<Vec<&'a Deployment>, Halt> {
        let mut late = Vec::new();
        for file in self.config_maps(instance) {
            if !observed.is_in_place(&file)? {
                late.extend(file.metadata.name);
            }
        }
        let mounts_one = |deployment: &&Deployment| {
            let pod = deployment.spec.iter().flat_map(|spec| &spec.template.spec);
            let volumes = pod.flat_map(|pod| &pod.volumes).flatten();
            volumes.flat_map(|volume| &volume.config_map).any(|file| late.contains(&file.name))
        };
        Ok(deployments.iter().filter(mounts_one).collect())
    }

    fn config_maps(&self, instance: &Instance) -> impl Iterator<Item = ConfigMap> {
        self.ui.iter().chain(&self.sampling).map(|file| {
            let meta = instance.meta(&file.name(instance), &format!("{}-configuration", file.key));
            meta.config_map([(file.key, &file.content)])
        })
    }
}

impl File {
    /// Mounts the file and points the process at it, unless the user points it elsewhere.
    pub fn give_to(&self, process: &mut Process, instance: &Instance) {
        let Self { key, folder, flag, .. } = *self;
        let volume = instance.dns_name(&format!("-{key}-configuration-volume"));
        let mount = config_map(self.name(instance)).named(volume).item(key, format!("{key}.json"));
        process.mounts.push((folder, mount.read_only()));
        process.flags.set_default(flag, &format!("{folder}/{key}.json"));
    }

    fn name(&self, instance: &Instance) -> String {
        instance.named(&format!("-{}-configuration", self.key))
    }
}

/// The user's options, with what follows from the rest of the spec where the user said nothing.
fn ui(instance: &Instance, query: &Program) -> Map<String, Value> {
    let mut ui = instance.spec.ui.options.0.clone();
    let storage = &query.flags;
    if storage.is_true("es-archive.enabled") || storage.is_true("cassandra-archive.enabled") {
        ui.entry("archiveEnabled").or_insert(true.into());
    }
    if instance.storage != Backend::Memory
        && !spark::is_enabled(instance)
        && let Value::Object(tab) = ui.entry("dependencies").or_insert(json!({}))
    {
        tab.entry("menuEnabled").or_insert(false.into());
    }
    if let Some(url) = &instance.config.documentation_url {
        link_documentation(&mut ui, url);
    }
    if instance.has_oauth_proxy()
        && instance.is_exposed()
        && !instance.spec.ingress.openshift.skip_logout
        && let Value::Array(menu) = ui.entry("menu").or_insert(json!([]))
        && !menu.iter().any(|entry| text(&entry["url"]).contains(SIGN_IN))
    {
        menu.push(json!({"label": "Log Out", "url": SIGN_IN, "anchorTarget": "_self"}));
    }
    ui
}

fn link_documentation(ui: &mut Map<String, Value>, url: &str) {
    let about = json!({"label": "About", "items": [{"label": "Documentation", "url": url}]});
    let has_link = |entry: &&mut Value| {
        entry["label"] == "About"
            && items(&entry["items"]).iter().any(|item| item["label"] == "Documentation")
    };
    if let Value::Array(menu) = ui.entry("menu").or_insert_with(|| json!([about]))
        && let Some(entry) = menu.iter_mut().find(has_link)
    {
        *entry = about;
    }
}
