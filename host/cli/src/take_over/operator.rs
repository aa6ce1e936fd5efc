//! The former operator's workload: where it is, how it is set up, and how it is stopped and started.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use pintle_model::description::FormerOperator;
use pintle_model::json::{self, text};
use pintle_model::key::{Key, Kind};
use pintle_model::workload;
use serde_json::{Value, json};

use super::cluster::Cluster;

pub struct Operator {
    pub key: Key,
    pub object: Value,
    container: Value,
}

type Variables = BTreeMap<String, Option<String>>;

impl Operator {
    /// `named` is `NAMESPACE/NAME`.
    pub async fn find(
        cluster: &Cluster,
        former: &FormerOperator,
        named: Option<&str>,
    ) -> anyhow::Result<Self> {
        let mut found = Vec::new();
        for (kind, plural) in [("Deployment", "deployments"), ("StatefulSet", "statefulsets")] {
            for (key, object) in
                cluster.list(&Kind::namespaced("apps/v1", kind, plural), "").await?
            {
                let containers = &object["spec"]["template"]["spec"]["containers"];
                let runs_it = |it: &&Value| former.images.iter().any(|name| name == image_name(it));
                let labels = &object["metadata"]["labels"];
                let container = match named {
                    Some(named) => json::items(containers)
                        .find(runs_it)
                        .or(containers.get(0))
                        .filter(|_| named == place(&key)),
                    None => json::items(containers)
                        .find(runs_it)
                        .filter(|_| former.selector.matches(|label| labels[label].as_str())),
                };
                found.extend(container.cloned().map(|container| Self { key, object, container }));
            }
        }
        let FormerOperator { name, images, .. } = former;
        match (found.len(), named) {
            (0, Some(named)) => bail!("--operator: there is no Deployment or StatefulSet {named}"),
            (0, None) => bail!(
                "{name} was not found, as no Deployment or StatefulSet has the image {}; name it with --operator",
                images.join(" or ")
            ),
            (1, _) => Ok(found.remove(0)),
            _ => {
                let places: Vec<_> = found.iter().map(|it| place(&it.key)).collect();
                bail!("{name} is at {}; choose one with --operator", places.join(" and "))
            }
        }
    }

    pub fn replicas(&self) -> u64 {
        self.object["spec"]["replicas"].as_u64().unwrap_or(1)
    }

    /// The `operator` of `wit/take-over.schema.json`. No Secret's value is read into it.
    pub async fn describe(&self, cluster: &Cluster) -> anyhow::Result<Value> {
        let env = self.variables(cluster).await?;
        let args =
            ["command", "args"].into_iter().flat_map(|it| json::strings(&self.container[it]));
        Ok(json!({
            "namespace": self.key.name.namespace(),
            "image": self.container["image"],
            "args": args.map(|arg| expand(arg, &env)).collect::<Vec<_>>(),
            "env": env,
            "files": self.files(cluster).await?,
        }))
    }

    async fn variables(&self, cluster: &Cluster) -> anyhow::Result<Variables> {
        let mut env = Variables::new();
        for source in json::items(&self.container["envFrom"]) {
            let named = |key: &String| format!("{}{key}", text(&source["prefix"]));
            let plain =
                self.entries(cluster, Kind::config_map(), &source["configMapRef"]["name"]).await?;
            env.extend(json::members(&plain).map(|(key, it)| (named(key), Some(text(it).into()))));
            let secret =
                self.entries(cluster, Kind::secret(), &source["secretRef"]["name"]).await?;
            env.extend(json::members(&secret).map(|(key, _)| (named(key), None)));
        }
        for variable in json::items(&self.container["env"]) {
            let from = &variable["valueFrom"];
            let value = match (&from["configMapKeyRef"], from["fieldRef"]["fieldPath"].as_str()) {
                _ if from.is_null() => Some(expand(text(&variable["value"]), &env)),
                (_, Some(path)) => self.pod_field(path),
                (Value::Null, _) => None,
                (entry, _) => {
                    let entries = self.entries(cluster, Kind::config_map(), &entry["name"]).await?;
                    Some(text(&entries[text(&entry["key"])]).into())
                }
            };
            env.insert(text(&variable["name"]).into(), value);
        }
        Ok(env)
    }

    /// None for one that only a running Pod has.
    fn pod_field(&self, path: &str) -> Option<String> {
        if path == "metadata.namespace" {
            return Some(self.key.name.namespace().into());
        }
        let (map, key) = path.strip_prefix("metadata.")?.strip_suffix("']")?.split_once("['")?;
        Some(text(&self.object["spec"]["template"]["metadata"][map][key]).into())
    }

    async fn files(&self, cluster: &Cluster) -> anyhow::Result<BTreeMap<String, String>> {
        let (volumes, mut files) =
            (&self.object["spec"]["template"]["spec"]["volumes"], BTreeMap::new());
        for mount in json::items(&self.container["volumeMounts"]) {
            let volume = json::items(volumes).filter(|volume| volume["name"] == mount["name"]);
            let sources =
                volume.flat_map(|it| json::items(&it["projected"]["sources"]).chain([it]));
            for source in sources.map(|source| &source["configMap"]) {
                let entries = self.entries(cluster, Kind::config_map(), &source["name"]).await?;
                for (key, content) in json::members(&entries) {
                    files.extend(
                        mounted_at(mount, source, key).map(|it| (it, text(content).into())),
                    );
                }
            }
        }
        Ok(files)
    }

    /// Null if nothing is named, or it is absent, as an optional one may be.
    async fn entries(&self, cluster: &Cluster, kind: Kind, name: &Value) -> anyhow::Result<Value> {
        let Some(name) = name.as_str() else { return Ok(Value::Null) };
        let object = cluster.get(&kind.key(self.key.name.namespace(), name)).await?;
        Ok(object.map(|mut object| object["data"].take()).unwrap_or_default())
    }

    /// Whether a Service's selector picks its Pods.
    pub fn is_behind(&self, selector: &Value) -> bool {
        selects(selector, &self.object["spec"]["template"]["metadata"]["labels"])
    }

    /// Ends once its last Pod has gone.
    pub async fn stop(&self, cluster: &Cluster) -> anyhow::Result<()> {
        cluster.edit(&self.key, |_| json!({"spec": {"replicas": 0}})).await?;
        let selector = &self.object["spec"]["selector"]["matchLabels"];
        let look = async || {
            let pods = cluster.list(&Kind::pod(), self.key.name.namespace()).await?;
            let running = pods.into_iter().find(|(_, pod)| {
                let has_ended = ["Succeeded", "Failed"].contains(&text(&pod["status"]["phase"]));
                let mut images = json::items(&pod["spec"]["containers"]).map(image_name);
                !has_ended
                    && selects(selector, &pod["metadata"]["labels"])
                    && images.any(|name| name == image_name(&self.container))
            });
            Ok(running.map(|(key, _)| format!("{key} to end")))
        };
        cluster.wait(look).await
    }
}

/// Ends once all its Pods are ready. A count that somebody has raised already stays.
pub async fn start(cluster: &Cluster, key: &Key, replicas: u64) -> anyhow::Result<()> {
    let scale = |live: &Value| match live["spec"]["replicas"] == 0 {
        true => json!({"spec": {"replicas": replicas}}),
        false => json!({}),
    };
    cluster.edit(key, scale).await?;
    let look = async || {
        let live = cluster.get(key).await?.with_context(|| format!("{key} has been deleted"))?;
        Ok((!workload::is_rolled_out(&live)).then(|| format!("{key} to be ready")))
    };
    cluster.wait(look).await
}

pub fn place(key: &Key) -> String {
    format!("{}/{}", key.name.namespace(), key.name.name())
}

fn selects(selector: &Value, labels: &Value) -> bool {
    !json::is_blank(selector) && json::members(selector).all(|(key, value)| labels[key] == *value)
}

/// The last part of its image's repository.
fn image_name(container: &Value) -> &str {
    let name = text(&container["image"]).rsplit('/').next().unwrap_or_default();
    name.split([':', '@']).next().unwrap_or_default()
}

fn expand(text: &str, env: &Variables) -> String {
    let known =
        env.iter().filter_map(|(name, value)| Some((format!("$({name})"), value.as_ref()?)));
    known.fold(text.to_owned(), |text, (reference, value)| text.replace(&reference, value))
}

/// Where a mount puts one entry of a ConfigMap, if anywhere.
fn mounted_at(mount: &Value, source: &Value, key: &str) -> Option<String> {
    let path = match &source["items"] {
        Value::Null => key,
        items => text(&json::items(items).find(|item| item["key"] == key)?["path"]),
    };
    let folder = text(&mount["mountPath"]).trim_end_matches('/');
    match text(&mount["subPath"]) {
        "" => Some(format!("{folder}/{path}")),
        part => (part == path).then(|| folder.into()),
    }
}
