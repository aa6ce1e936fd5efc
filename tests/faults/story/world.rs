//! All the objects of the story at one moment, and the other controllers that tend them.

use super::cast::home;
use crate::proxy::Target;
use pintle_tests::*;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// By URL path.
#[derive(Default)]
pub struct World(pub BTreeMap<String, Value>);

/// For each object's path, its scalars and empty collections by JSON pointer.
pub type Leaves = BTreeMap<String, BTreeMap<String, Value>>;

impl World {
    /// The objects in these collections that the test or a host has written.
    pub fn read(api: &Api, collections: &BTreeSet<String>) -> Result<Self, ApiError> {
        let mut world = Self::default();
        for collection in collections {
            let target = Target::parse(collection);
            if ["events", "namespaces", "customresourcedefinitions"].contains(&&*target.resource) {
                continue;
            }
            let list = match api.request("GET", collection, None) {
                Err(ApiError { code: 404, .. }) => continue,
                list => list?,
            };
            let is_ours = |entry: &Value| {
                entry["manager"] == "test" || text(&entry["manager"]).starts_with("pintle")
            };
            for item in items(&list["items"]) {
                let metadata = &item["metadata"];
                if items(&metadata["managedFields"]).any(is_ours) {
                    let mut object = item.clone();
                    object["apiVersion"] = list["apiVersion"].clone();
                    object["kind"] = text(&list["kind"]).strip_suffix("List").into();
                    let [name, namespace] =
                        ["name", "namespace"].map(|it| text(&metadata[it]).into());
                    world.0.insert(Target { name, namespace, ..target.clone() }.path(), object);
                }
            }
        }
        Ok(world)
    }

    /// An object that is being deleted, or that the garbage collector has yet to take.
    pub fn garbage(&self) -> Option<&String> {
        let uids = self.paths_by_uid();
        let is_garbage = |object: &Value| {
            let mut owners = items(&object["metadata"]["ownerReferences"]);
            !object["metadata"]["deletionTimestamp"].is_null()
                || owners.any(|owner| !uids.contains_key(text(&owner["uid"])))
        };
        self.0.iter().find(|(_, object)| is_garbage(object)).map(|(path, _)| path)
    }

    /// Whether some object has all that this part has.
    pub fn has(&self, part: &Value) -> bool {
        self.0.values().any(|object| is_part_of(part, object))
    }

    /// Makes workloads and Azure's resources ready, as their controllers would. Returns whether any
    /// was not.
    pub fn tend(&self, api: &Api) -> bool {
        let due = self.0.values().filter_map(|object| Some((object, ready_status(object)?)));
        let behind: Vec<_> =
            due.filter(|(object, status)| !is_part_of(status, &object["status"])).collect();
        for (object, status) in &behind {
            let metadata = &object["metadata"];
            let patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status});
            let name = format!("{}/status", text(&metadata["name"]));
            // What has changed meanwhile is seen next time.
            let _ = home(api, object).try_patch(&kind_of(object), &name, &patch);
        }
        !behind.is_empty()
    }

    /// Without what tells of the way here and not of the result: versions, times and managers.
    pub fn leaves(&self) -> Leaves {
        let uids = self.paths_by_uid();
        let flatten = |object: &Value| {
            let (mut object, mut leaves) = (object.clone(), BTreeMap::new());
            // A LokiStack keeps as False each condition that ever held, such as one for a Secret
            // whose event came after its own.
            if object["kind"] == "LokiStack"
                && let Some(Value::Array(conditions)) = object.pointer_mut("/status/conditions")
            {
                conditions.retain(|condition| condition["status"] != "False");
            }
            collect(&object, String::new(), &mut leaves);
            let passing = ["resourceVersion", "generation", "managedFields"];
            let passing = passing.map(|name| format!("/metadata/{name}"));
            leaves.retain(|pointer, _| !passing.iter().any(|it| pointer.starts_with(it)));
            for (pointer, leaf) in &mut leaves {
                if pointer.ends_with("/observedGeneration") {
                    *leaf = (*leaf == object["metadata"]["generation"]).into();
                } else if let Some(path) = uids.get(text(leaf)) {
                    *leaf = format!("the UID of {path}").into();
                } else if text(leaf).parse::<jiff::Timestamp>().is_ok() {
                    *leaf = "a time".into();
                }
            }
            leaves
        };
        self.0.iter().map(|(path, object)| (path.clone(), flatten(object))).collect()
    }

    pub fn metadata(&self, path: &str, field: &str) -> Option<&Value> {
        self.0.get(path).map(|object| &object["metadata"][field])
    }

    fn paths_by_uid(&self) -> HashMap<&str, &String> {
        self.0.iter().map(|(path, object)| (text(&object["metadata"]["uid"]), path)).collect()
    }
}

fn ready_status(object: &Value) -> Option<Value> {
    let (spec, ready) = (&object["spec"], json!([{"type": "Ready", "status": "True"}]));
    Some(match text(&object["kind"]) {
        "Deployment" | "StatefulSet" => {
            let mut status = json!({"observedGeneration": object["metadata"]["generation"]});
            // The API server stores no count of zero.
            for count in ["replicas", "readyReplicas", "updatedReplicas", "availableReplicas"] {
                status[count] = spec.get("replicas").filter(|it| **it != 0).cloned().into();
            }
            status
        }
        "ManagedCluster" => json!({
            "conditions": ready,
            "fqdn": "harbour.azmk8s.example",
            "currentKubernetesVersion": spec["kubernetesVersion"],
            "agentPoolProfiles": [{"name": "system"}],
        }),
        "ManagedClustersAgentPool" => json!({"conditions": ready, "count": spec["count"]}),
        _ => return None,
    })
}

/// A null in `part` asks for nothing.
fn is_part_of(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(name, it)| is_part_of(it, &whole[name])),
        _ => part.is_null() || part == whole,
    }
}

fn collect(value: &Value, pointer: String, leaves: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            map.iter()
                .for_each(|(name, value)| collect(value, format!("{pointer}/{name}"), leaves));
        }
        Value::Array(list) if !list.is_empty() => {
            for (n, item) in list.iter().enumerate() {
                // These lists are sets, in the order of their items' arrival.
                let name = match pointer.rsplit('/').next() {
                    Some("conditions") => format!("{} {}", item["type"], item["reason"]),
                    Some("finalizers") => item.to_string(),
                    Some("ownerReferences") => format!("{} {}", item["kind"], item["name"]),
                    _ => n.to_string(),
                };
                collect(item, format!("{pointer}/{name}"), leaves);
            }
        }
        _ => _ = leaves.insert(pointer, value.clone()),
    }
}
