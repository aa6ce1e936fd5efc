//! What each frozen object should become under today's plugins, found with no host.
//!
//! `pintle render` gives what a plugin wants, with none of the host's marks. A dry run of that, with
//! the marks that are stored, has the API server say what the object would then be. So a plugin may
//! change with no edit here, and a host may not.

use super::state::{self, HOME, Id, NOW, OWNER, PRODUCTS, State};
use pintle_tests::*;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

const APPLIED: &str = "pintle.dev/applied";

/// The loss of one of these is never a plugin's change.
const PRECIOUS: [&str; 2] = ["Secret", "StatefulSet"];

pub struct Wanted {
    /// For each frozen object but the host's own, what it should be. None is gone.
    fates: BTreeMap<Id, Option<Fate>>,
    /// The URL paths of the objects that are to be made, changed or deleted.
    changing: BTreeSet<String>,
}

struct Fate {
    content: Value,
    /// Pointers to the values that the plugin generates anew, such as a certificate for new names.
    generated: Vec<String>,
}

impl Wanted {
    /// No host may have run yet.
    pub fn of(state: &State) -> Self {
        let is_the_hosts = |id: &Id| ["Plugin", "CustomResourceDefinition"].contains(&&*id.kind);
        let as_it_is = |object| Some(Fate { content: content(object), generated: Vec::new() });
        let objects = state.objects.iter().filter(|(id, _)| !is_the_hosts(id));
        let fates = objects.map(|(id, object)| (id.clone(), as_it_is(object))).collect();
        let mut wanted = Self { fates, changing: BTreeSet::new() };
        PRODUCTS
            .into_iter()
            .for_each(|(plugin, namespaces)| wanted.consult(state, plugin, namespaces));
        wanted
    }

    fn consult(&mut self, state: &State, plugin: &str, namespaces: &[&str]) {
        let manager = format!("pintle.dev/{plugin}");
        let api = state.cluster.api().as_manager(&manager);
        let path = |object: &Value| {
            let Id { namespace, name, .. } = Id::of(object);
            api.within(&namespace).path(&kind_of(object), &name).unwrap()
        };
        let is_child = |object: &Value| {
            let mut managers = items(&object["metadata"]["managedFields"]);
            object["metadata"]["labels"][OWNER].is_string()
                && managers.any(|it| it["manager"] == manager)
        };
        let given = given(state, namespaces);
        let first = render(plugin, &given, 1, NOW);
        let second = render(plugin, &given, 2, "2030-01-01T01:01:01Z");
        for (id, object) in &first {
            let Some(stored) = state.objects.get(id) else {
                self.changing.insert(path(object));
                continue;
            };
            let [result, other] = [object, &second[id]].map(|object| {
                let result = if is_child(stored) {
                    api.dry_run(&with_marks(object, stored))
                } else {
                    let whole = in_place_of(object, stored);
                    api.request("PUT", &format!("{}?dryRun=All", path(object)), Some(&whole))
                };
                result.unwrap_or_else(|error| panic!("what is wanted of {id}: {error}"))
            });
            let generated = differing(&content(&result), &content(&other), "");
            // To spell out a default changes no value, only who owns the field.
            let owned = |object: &Value| {
                let mut entries = items(&object["metadata"]["managedFields"]);
                entries.find(|it| it["manager"] == manager).map(|it| it["fieldsV1"].clone())
            };
            if content(&result) != content(stored)
                || (is_child(stored) && owned(&result) != owned(stored))
            {
                self.changing.insert(path(object));
            }
            let content = content(&result);
            self.fates.insert(id.clone(), Some(Fate { content, generated }));
        }

        // A child that the plugin merely keeps is not written, so it shows only with no children.
        let childless: Vec<_> = given.iter().filter(|it| !is_child(it)).cloned().collect();
        let fresh = render(plugin, &childless, 1, NOW);
        for (id, child) in state.objects.iter().filter(|(_, object)| is_child(object)) {
            if !first.contains_key(id) && !fresh.contains_key(id) {
                assert!(!PRECIOUS.contains(&&*id.kind), "{plugin} no longer wants {id}");
                self.changing.insert(path(child));
                self.fates.insert(id.clone(), None);
            }
        }
    }

    /// Each way in which a frozen object is not as it should be.
    pub fn differences(&self, state: &State) -> Vec<String> {
        let mut found = Vec::new();
        for (id, fate) in &self.fates {
            match (fate, state.live(id).as_ref().map(content)) {
                (None, None) => {}
                (None, Some(_)) => found.push(format!("{id} is no longer wanted, and is there")),
                (Some(_), None) => found.push(format!("{id} is lost")),
                (Some(Fate { content, generated }), Some(live)) => {
                    let pointers = differing(content, &live, "");
                    for at in pointers.iter().filter(|pointer| !generated.contains(pointer)) {
                        let [wanted, live] = [content, &live].map(|it| json!(it.pointer(at)));
                        found.push(format!("{id} {at} is {live}, not {wanted}"));
                    }
                }
            }
        }
        found
    }

    pub fn calls_for(&self, write: &Request) -> bool {
        self.changing.contains(write.path())
    }
}

/// Frozen objects as input. In memory nobody owns a field, so the plugin would take its own
/// contribution for the user's: an object that has one is given as the user wrote it.
fn given(state: &State, namespaces: &[&str]) -> Vec<Value> {
    let mut written: BTreeMap<_, _> =
        state::scene().into_iter().map(|it| (Id::of(&it), it)).collect();
    let has_contribution = |object: &Value| {
        let mut managers =
            items(&object["metadata"]["managedFields"]).map(|it| text(&it["manager"]));
        managers
            .any(|manager| manager.starts_with("pintle.dev/") && manager.matches('/').count() == 2)
    };
    // A plugin may ask which kinds of other operators are served.
    let is_stand_in = |object: &Value| {
        let mut managers = items(&object["metadata"]["managedFields"]);
        object["kind"] == "CustomResourceDefinition" && managers.all(|it| it["manager"] != "pintle")
    };
    let is_needed =
        |(id, it): &(&Id, &Value)| namespaces.contains(&&*id.namespace) || is_stand_in(it);
    let objects = state.objects.iter().filter(is_needed).map(|(id, object)| {
        written.remove(id).filter(|_| has_contribution(object)).unwrap_or_else(|| object.clone())
    });
    let mut objects: Vec<Value> = objects.collect();
    // Kinds and owners must be there first.
    let depth = |object: &Value| {
        let owner = |it: &Value| {
            let uid = it.pointer("/metadata/ownerReferences/0/uid")?;
            state.objects.values().find(|owner| owner["metadata"]["uid"] == *uid)
        };
        std::iter::successors(owner(object), |it| owner(it)).count()
    };
    objects
        .sort_by_cached_key(|object| (object["kind"] != "CustomResourceDefinition", depth(object)));
    objects
}

/// In memory, every field of the input belongs to the harness. So that those which the plugin drops
/// go, as they would from its own children, it adopts the children from that field manager.
fn render(name: &str, objects: &[Value], seed: u8, now: &str) -> BTreeMap<Id, Value> {
    let folder = Scratch::new().unwrap();
    let (file, config) = (folder.join("objects.json"), folder.join("plugin.json"));
    let unmarked = |object: &Value| {
        let mut object = object.clone();
        // With no mark, a workload would pass for a former operator's, and keep its Pod template.
        if object.pointer("/spec/template/spec/containers").is_none() {
            object.pointer_mut("/metadata/labels").and_then(|it| it.as_object_mut()?.remove(OWNER));
        }
        let identity = json!({"uid": null, "resourceVersion": null, "managedFields": null});
        json_patch::merge(&mut object["metadata"], &identity);
        // That is how the server spells none, and to drop it would be to change a fixed field.
        if object["spec"]["serviceName"] == "" {
            json_patch::merge(&mut object, &json!({"spec": {"serviceName": null}}));
        }
        format!("{object}\n")
    };
    fs::write(&file, objects.iter().map(unmarked).collect::<String>()).unwrap();
    let mut settings = state::upgraded_plugin(name);
    settings["spec"]["adoption"] = json!({"unowned": true, "managers": ["pintle-test"]});
    fs::write(&config, settings.to_string()).unwrap();

    let mut render = pintle();
    render.arg("render").arg(plugin(name)).arg("--config").arg(config);
    render.args(["--host-namespace", HOME, "--now", now, "--seed", &seed.to_string()]);
    let manifests = output(render.arg("--filename").arg(file));
    let documents = pintle_manager::yaml::documents(name, manifests.as_bytes()).unwrap();
    documents.into_iter().map(|document| (Id::of(&document.value), document.value)).collect()
}

fn with_marks(wanted: &Value, stored: &Value) -> Value {
    let (mut wanted, stored) = (wanted.clone(), &stored["metadata"]);
    let labels = stored["labels"].as_object().into_iter().flatten();
    for (key, value) in labels.filter(|(key, _)| key.starts_with("pintle.dev/")) {
        wanted["metadata"]["labels"][key] = value.clone();
    }
    wanted["metadata"]["annotations"][APPLIED] = stored["annotations"][APPLIED].clone();
    if let Some(owners) = stored.get("ownerReferences") {
        wanted["metadata"]["ownerReferences"] = owners.clone();
    }
    wanted
}

/// Another's object, which `pintle render` prints whole but for what ties it to one cluster.
fn in_place_of(wanted: &Value, stored: &Value) -> Value {
    let mut wanted = wanted.clone();
    for field in ["resourceVersion", "ownerReferences"] {
        wanted["metadata"][field] = stored["metadata"][field].clone();
    }
    wanted
}

/// An object without its status, the annotations that report as a status does, and what any write
/// to it changes. Its UID stays.
fn content(object: &Value) -> Value {
    let metadata = json!({
        "resourceVersion": null,
        "generation": null,
        "managedFields": null,
        "annotations": {
            APPLIED: null,
            "pintle.dev/health": null,
            "pintle.dev/health-message": null,
            "pintle.dev/identity": null,
        },
    });
    let mut content = object.clone();
    json_patch::merge(&mut content, &json!({"metadata": metadata, "status": null}));
    content
}

/// The JSON pointers at which two values differ.
fn differing(a: &Value, b: &Value, at: &str) -> Vec<String> {
    match (a, b) {
        _ if a == b => Vec::new(),
        (Value::Object(x), Value::Object(y)) => {
            let keys: BTreeSet<&String> = x.keys().chain(y.keys()).collect();
            let pointer = |key: &str| format!("{at}/{}", key.replace('~', "~0").replace('/', "~1"));
            keys.into_iter().flat_map(|key| differing(&a[key], &b[key], &pointer(key))).collect()
        }
        (Value::Array(x), Value::Array(y)) if x.len() == y.len() => {
            (0..x.len()).flat_map(|i| differing(&x[i], &y[i], &format!("{at}/{i}"))).collect()
        }
        _ => vec![at.into()],
    }
}
