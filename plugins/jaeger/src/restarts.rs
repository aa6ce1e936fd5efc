//! Restarts a workload's Pods when they must read something again, and for nothing else.
//!
//! Jaeger reads its variables and certificates only at start. The workload notes a digest of each
//! such Secret or ConfigMap as it first finds it, and the Pod template lists those that differ from
//! that. So a change restarts the Pods, while a source that appears, goes missing, or is noted for
//! the first time does not.

use std::collections::BTreeSet;

use pintle_sdk::build::{StringMap, non_empty, string_map};
use pintle_sdk::k8s::api::core::v1::{
    ConfigMap, Container, ContainerPort, PodSpec, PodTemplateSpec, Secret, Volume, VolumeMount,
};
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;
use pintle_sdk::{duration, hash};

use crate::live::{self, item, items, text};
use crate::openshift::{proxy, trust};
use crate::sampling;
use crate::workload::holds_path;

const FIRST: &str = "jaegertracing.io/first-inputs";
const CHANGED: &str = "jaegertracing.io/changed-inputs";
const FIRST_POINTER: &str = "/metadata/annotations/jaegertracing.io~1first-inputs";
const CHANGED_POINTER: &str =
    "/spec/template/metadata/annotations/jaegertracing.io~1changed-inputs";

/// The flags whose files Jaeger watches.
const WATCHED: [&str; 3] = ["query.ui-config", "es.password-file", "es-archive.password-file"];

pub fn follow_inputs(
    kind: Kind,
    metadata: &mut ObjectMeta,
    template: &mut PodTemplateSpec,
    observed: &Observed,
) -> Result<(), Halt> {
    let sources = template.spec.as_ref().map(sources).unwrap_or_default();
    if sources.is_empty() {
        return Ok(());
    }
    let name = metadata.name.as_deref().unwrap_or_default();
    let noted = |pointer| live::field(observed, kind, name, pointer).map(|it| entries(text(&it)));
    let (was_first, was_changed) = (noted(FIRST_POINTER)?, noted(CHANGED_POINTER)?);
    let (mut first, mut changed) = (Vec::new(), Vec::new());
    for source in sources {
        let key = source.key();
        // A Pod could not start again without its source, so the running one stays.
        let now = source.digest(observed)?.or_else(|| was_changed.get(&key).cloned());
        let Some(original) = was_first.get(&key).or(now.as_ref()) else { continue };
        first.push(format!("{key}={original}"));
        changed.extend(now.iter().filter(|&now| now != original).map(|now| format!("{key}={now}")));
    }
    for (metadata, key, list) in
        [(metadata, FIRST, first), (template.metadata.get_or_insert_default(), CHANGED, changed)]
    {
        if let Some(list) = non_empty(list) {
            metadata.annotations.get_or_insert_default().insert(key.into(), list.join(","));
        }
    }
    Ok(())
}

/// A container's ports only inform. So those that a live one declares beyond `wanted`'s stay until
/// its image or flags change, rather than cost an all-in-one the traces in its memory.
pub fn keep_idle_ports(wanted: &mut Container, live_containers: &Value) -> Result<(), Halt> {
    let live = item(live_containers, &wanted.name);
    let args = items(&live["args"]).iter().map(text);
    if live["image"].as_str() != wanted.image.as_deref()
        || !args.eq(wanted.args.iter().flatten().map(String::as_str))
    {
        return Ok(());
    }
    let declared: Option<Vec<ContainerPort>> =
        pintle_sdk::decode_value(&live["ports"]).map_err(Halt::failed)?;
    let is_retired = |port: &ContainerPort| {
        let name = port.name.as_deref().unwrap_or_default();
        name == "c-tchan-trft" || crate::ports::AGENT.iter().any(|agent| agent.name == name)
    };
    let ours = || wanted.ports.iter().flatten();
    let theirs = declared.iter().flatten();
    if theirs.filter(|&port| !is_retired(port) || ours().any(|own| own == port)).eq(ours()) {
        wanted.ports = declared;
    }
    Ok(())
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Source<'a> {
    ConfigMap(&'a str),
    Secret(&'a str),
}

impl Source<'_> {
    fn key(&self) -> String {
        match self {
            Self::ConfigMap(name) => format!("ConfigMap/{name}"),
            Self::Secret(name) => format!("Secret/{name}"),
        }
    }

    /// None while it is missing, or waits to be filled in.
    fn digest(&self, observed: &Observed) -> Result<Option<String>, Halt> {
        let observed = observed.fields(&["/metadata/uid", "/data", "/binaryData"]);
        let live: Value = match *self {
            Self::ConfigMap(name) => observed.get_as(ConfigMap::KIND, name)?,
            Self::Secret(name) => observed.get_as(Secret::KIND, name)?,
        }
        .unwrap_or_default();
        let mut entries = live::string_map(&live["data"]);
        entries.append(&mut live::string_map(&live["binaryData"]));
        if entries.values().all(String::is_empty) {
            return Ok(None);
        }
        // The UID keeps those who may read only the workload from testing guesses at a password.
        let salt =
            if matches!(self, Self::Secret(_)) { text(&live["metadata"]["uid"]) } else { "" };
        let parts = entries.iter().flat_map(|(key, value)| [key.as_str(), value]);
        Ok(Some(hash::of(parts.chain([salt])).chars().take(16).collect()))
    }
}

fn sources(pod: &PodSpec) -> BTreeSet<Source<'_>> {
    let mut sources = BTreeSet::new();
    for container in &pod.containers {
        let secrets = container.env_from.iter().flatten().flat_map(|from| &from.secret_ref);
        sources.extend(secrets.map(|secret| Source::Secret(&secret.name)));
        let mounts = container.volume_mounts.iter().flatten();
        for mount in mounts.filter(|mount| is_read_at_start(container, mount)) {
            let volume = pod.volumes.iter().flatten().find(|volume| volume.name == mount.name);
            sources.extend(volume.map(content).unwrap_or_default());
        }
    }
    sources
}

fn content(volume: &Volume) -> Vec<Source<'_>> {
    let mut all = Vec::new();
    all.extend(volume.config_map.as_ref().map(|map| Source::ConfigMap(&map.name)));
    all.extend(volume.secret.as_ref().and_then(|it| it.secret_name.as_deref()).map(Source::Secret));
    for part in volume.projected.iter().flat_map(|projected| &projected.sources).flatten() {
        all.extend(part.config_map.as_ref().map(|map| Source::ConfigMap(&map.name)));
        all.extend(part.secret.as_ref().map(|secret| Source::Secret(&secret.name)));
    }
    all
}

fn is_read_at_start(container: &Container, mount: &VolumeMount) -> bool {
    let args = container.args.iter().flatten();
    let flags = string_map(args.filter_map(|arg| arg.strip_prefix("--")?.split_once('=')));
    // The kubelet never updates a file that is mounted by itself.
    let is_fixed = mount.sub_path.as_ref().is_some_and(|path| !path.is_empty());
    let mut paths = container.env.iter().flatten().flat_map(|variable| {
        let is_list = variable.name == trust::CA_FOLDERS;
        variable.value.iter().flat_map(move |value| value.split(move |it| is_list && it == ':'))
    });
    paths.any(|path| holds_path(mount, path))
        || container.name == proxy::CONTAINER && mount.mount_path == trust::TRUSTED_FOLDER
        || flags.iter().any(|(flag, value)| {
            holds_path(mount, value) && (is_fixed || !is_reloaded(flag, &flags))
        })
}

fn is_reloaded(flag: &str, flags: &StringMap) -> bool {
    let is_on = |interval: &String| duration::parse(interval).is_ok_and(|it| it.is_positive());
    match flag.split_once(".tls.") {
        Some((subject, "cert" | "key")) => {
            flags.get(&format!("{subject}.tls.reload-interval")).is_some_and(is_on)
        }
        // With no interval the file is the default one, which never changes.
        _ if flag == sampling::FILE_FLAG => flags.get(sampling::RELOAD_FLAG).is_none_or(is_on),
        _ => WATCHED.contains(&flag),
    }
}

fn entries(annotation: &str) -> StringMap {
    string_map(annotation.split(',').filter_map(|entry| entry.split_once('=')))
}
