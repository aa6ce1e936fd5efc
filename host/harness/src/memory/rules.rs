//! The API server's checks beyond the schema that operators most often run into. The messages
//! follow the server's where the engine or a plugin may match on them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::kinds::Served;
use crate::object::{items, members, text};

/// What is wrong with `object`, as `FIELD: FAULT`.
pub fn faults(kind: &Served, object: &Value, old: Option<&Value>) -> Vec<String> {
    let mut faults = Faults(Vec::new());
    let built_in = if kind.custom { "" } else { kind.name.as_str() };
    faults.name(built_in, text(&object["metadata"]["name"]));
    faults.metadata("metadata", &object["metadata"]);
    let spec = &object["spec"];
    match built_in {
        "Pod" => faults.pod("spec", spec),
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "Job" => {
            faults.workload("spec", spec);
        }
        "CronJob" => faults.workload("spec.jobTemplate.spec", &spec["jobTemplate"]["spec"]),
        "Service" => faults.service(spec),
        "ConfigMap" => faults.data(object, 1 << 20),
        "Secret" => faults.data(object, (1 << 20) / 3 * 4 + 4),
        _ => {}
    }
    old.inspect(|old| faults.change(built_in, object, old));
    faults.0
}

struct Faults(Vec<String>);

impl Faults {
    fn require(&mut self, holds: bool, field: impl AsRef<str>, value: &str, rule: &str) {
        if !holds {
            self.0.push(format!("{}: Invalid value: {value:?}: {rule}", field.as_ref()));
        }
    }

    fn name(&mut self, kind: &str, name: &str) {
        let (holds, rule) = match kind {
            "Service" => (
                is_label(name) && name.starts_with(char::is_alphabetic),
                "must be a DNS label of at most 63 characters that starts with a letter",
            ),
            "Namespace" => (is_label(name), LABEL),
            "Job" => (is_subdomain(name, 63), "must be a DNS name of at most 63 characters"),
            "CronJob" => (is_subdomain(name, 52), "must be a DNS name of at most 52 characters"),
            "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding" | "Event" => (
                !name.is_empty() && !name.contains(['/', '%']),
                "may not be empty or contain / or %",
            ),
            _ => (is_subdomain(name, 253), "must be a DNS name of at most 253 characters"),
        };
        self.require(holds, "metadata.name", name, rule);
    }

    fn metadata(&mut self, path: &str, metadata: &Value) {
        for part in ["labels", "annotations"] {
            for (key, value) in members(&metadata[part]) {
                let (prefix, name) = key.split_once('/').unwrap_or(("a", key));
                let holds = is_subdomain(&prefix.to_lowercase(), 253) && is_word(name);
                self.require(holds, format!("{path}.{part}"), key, "must be a qualified name");
                let holds = part != "labels" || value == "" || is_word(text(value));
                let rule = "must be at most 63 letters, digits, '-', '_' or '.'";
                self.require(holds, format!("{path}.labels"), text(value), rule);
            }
        }
        if size(&metadata["annotations"]) > 256 << 10 {
            self.0.push(format!("{path}.annotations: Too long: may not be more than 262144 bytes"));
        }
        let owners = items(&metadata["ownerReferences"]).iter();
        let holds = owners.filter(|owner| owner["controller"] == true).count() < 2;
        let rule = "Only one reference can have Controller set to true";
        self.require(holds, format!("{path}.ownerReferences"), "", rule);
    }

    fn workload(&mut self, path: &str, spec: &Value) {
        let template = &spec["template"];
        self.metadata(&format!("{path}.template"), &template["metadata"]);
        for (key, value) in members(&spec["selector"]["matchLabels"]) {
            let holds = template["metadata"]["labels"][key] == *value;
            let rule = "`selector` does not match template `labels`";
            self.require(holds, format!("{path}.template.metadata.labels"), key, rule);
        }
        let replicas = spec["replicas"].as_i64().unwrap_or(0);
        let rule = "must be greater than or equal to 0";
        self.require(replicas >= 0, format!("{path}.replicas"), &replicas.to_string(), rule);
        let mut pod = template["spec"].clone();
        if let Some(pod) = pod.as_object_mut() {
            let claims =
                items(&spec["volumeClaimTemplates"]).iter().map(|claim| &claim["metadata"]);
            let volumes = items(&template["spec"]["volumes"]).iter().chain(claims);
            pod.insert("volumes".into(), volumes.cloned().collect());
        }
        self.pod(&format!("{path}.template.spec"), &pod);
    }

    fn pod(&mut self, path: &str, pod: &Value) {
        let volumes: Vec<&str> = items(&pod["volumes"]).iter().map(|v| text(&v["name"])).collect();
        for (i, name) in volumes.iter().enumerate() {
            self.require(is_label(name), format!("{path}.volumes[{i}].name"), name, LABEL);
        }
        if items(&pod["containers"]).is_empty() {
            self.0.push(format!("{path}.containers: Required value"));
        }
        for list in ["containers", "initContainers"] {
            for (i, container) in items(&pod[list]).iter().enumerate() {
                let (path, name) = (format!("{path}.{list}[{i}]"), text(&container["name"]));
                self.require(is_label(name), format!("{path}.name"), name, LABEL);
                if text(&container["image"]).is_empty() {
                    self.0.push(format!("{path}.image: Required value"));
                }
                for (i, mount) in items(&container["volumeMounts"]).iter().enumerate() {
                    if !volumes.contains(&text(&mount["name"])) {
                        let name = &mount["name"];
                        self.0.push(format!("{path}.volumeMounts[{i}].name: Not found: {name}"));
                    }
                }
                self.ports(&path, &container["ports"], "containerPort", 15);
            }
        }
    }

    fn service(&mut self, spec: &Value) {
        self.ports("spec", &spec["ports"], "port", 63);
        let ports = items(&spec["ports"]);
        if ports.is_empty() && spec["clusterIP"] != "None" && spec["type"] != "ExternalName" {
            self.0.push("spec.ports: Required value".into());
        }
        let unnamed = ports.iter().position(|port| ports.len() > 1 && port["name"].is_null());
        self.0.extend(unnamed.map(|i| format!("spec.ports[{i}].name: Required value")));
    }

    fn ports(&mut self, path: &str, ports: &Value, number: &str, longest: usize) {
        let mut names = BTreeSet::new();
        for (i, port) in items(ports).iter().enumerate() {
            let holds = port[number].as_u64().is_some_and(|port| (1..65536).contains(&port));
            let (field, rule) = (format!("{path}.ports[{i}]"), "must be between 1 and 65535");
            self.require(holds, format!("{field}.{number}"), &port[number].to_string(), rule);
            let Some(name) = port["name"].as_str().filter(|name| !name.is_empty()) else {
                continue;
            };
            let rule = format!("must be a DNS label of at most {longest} characters");
            self.require(
                is_label(name) && name.len() <= longest,
                format!("{field}.name"),
                name,
                &rule,
            );
            if !names.insert(name) {
                self.0.push(format!("{field}.name: Duplicate value: {name:?}"));
            }
        }
    }

    fn data(&mut self, object: &Value, largest: usize) {
        for (key, _) in members(&object["data"]) {
            let holds = (1..254).contains(&key.len()) && key.chars().all(is_word_character);
            self.require(holds, "data", key, "a key must be letters, digits, '-', '_' or '.'");
        }
        if members(&object["data"]).map(|(_, value)| text(value).len()).sum::<usize>() > largest {
            self.0.push("data: Too long: may not be more than 1048576 bytes".into());
        }
        let tls = object["type"] == "kubernetes.io/tls";
        let missing =
            ["tls.crt", "tls.key"].into_iter().filter(|key| tls && object["data"][key].is_null());
        self.0.extend(missing.map(|key| format!("data[{key}]: Required value")));
    }

    fn change(&mut self, kind: &str, new: &Value, old: &Value) {
        const IMMUTABLE: &str = "Invalid value: field is immutable";
        let (fields, fault): (&[&str], _) = match kind {
            "Deployment" | "DaemonSet" | "ReplicaSet" => (&["spec.selector"], IMMUTABLE),
            "Job" => (&["spec.template"], IMMUTABLE),
            "ConfigMap" | "Secret" if old["immutable"] == true => (
                &["data", "binaryData", "immutable", "type"],
                "Forbidden: field is immutable when `immutable` is set",
            ),
            "Secret" => (&["type"], IMMUTABLE),
            "StatefulSet" => (
                &[
                    "spec.selector",
                    "spec.serviceName",
                    "spec.volumeClaimTemplates",
                    "spec.podManagementPolicy",
                ],
                "Forbidden: updates to statefulset spec for fields other than 'replicas', \
                 'template' and the strategies are forbidden",
            ),
            "Service"
                if new["spec"]["clusterIP"].is_string()
                    && new["spec"]["type"] != "ExternalName" =>
            {
                (&["spec.clusterIP"], "Invalid value: may not change once set")
            }
            "RoleBinding" | "ClusterRoleBinding" => {
                (&["roleRef.kind", "roleRef.name"], "Invalid value: cannot change roleRef")
            }
            "PersistentVolumeClaim" => (
                &["spec.accessModes", "spec.selector"],
                "Forbidden: spec is immutable after creation",
            ),
            _ => (&[], ""),
        };
        for field in fields {
            let value = |object| crate::object::field(object, field).cloned();
            let (mut new, mut old) = (value(new), value(old));
            if matches!(*field, "spec.template" | "spec.volumeClaimTemplates") {
                new.iter_mut().chain(&mut old).for_each(drop_defaults);
            }
            if new != old {
                self.0.push(format!("{field}: {fault}"));
            }
        }
        let (new, old) = (&new["metadata"], &old["metadata"]);
        let added =
            items(&new["finalizers"]).iter().any(|f| !items(&old["finalizers"]).contains(f));
        if added && old["deletionTimestamp"].is_string() {
            let fault = "Forbidden: no new finalizers can be added if the object is being deleted";
            self.0.push(format!("metadata.finalizers: {fault}"));
        }
    }
}

const LABEL: &str = "must be a DNS label of at most 63 characters";

/// What a real server adds to a template, which an object that was exported from one has.
fn drop_defaults(value: &mut Value) {
    match value {
        Value::Object(map) => map.retain(|name, member| {
            drop_defaults(member);
            let added = matches!(name.as_str(), "apiVersion" | "status")
                || matches!(
                    (name.as_str(), text(member)),
                    ("kind", "PersistentVolumeClaim") | ("volumeMode", "Filesystem")
                );
            !added && member.as_object().is_none_or(|map| !map.is_empty())
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_defaults),
        _ => {}
    }
}

fn size(map: &Value) -> usize {
    members(map).map(|(key, value)| key.len() + text(value).len()).sum()
}

fn is_label(name: &str) -> bool {
    is_subdomain(name, 63) && !name.contains('.')
}

fn is_subdomain(name: &str, longest: usize) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    name.len() <= longest
        && name.split('.').all(|part| has_plain_ends(part) && part.chars().all(allowed))
}

fn is_word(text: &str) -> bool {
    text.len() <= 63 && has_plain_ends(text) && text.chars().all(is_word_character)
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

fn has_plain_ends(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric) && text.ends_with(char::is_alphanumeric)
}
