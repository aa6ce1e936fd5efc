//! What users do. No action waits for the host, which may be dead or held up.

use super::cast::path_of;
use super::stage::Stage;
use super::world::World;
use crate::proxy::Target;
use pintle_model::marks::{OWNER_LABEL, RETAIN_LABEL};
use pintle_tests::*;
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chapter {
    Create,
    Update,
    /// Every plugin gets a new revision.
    Swap,
    Restart,
    /// The CRDs of a child and of a parent are removed, and come back.
    LoseCrds,
    /// Everything comes back from a backup, with new UIDs.
    Restore,
    Orphan,
    /// The parents come back to their orphans.
    Return,
    /// Each parent is deleted and at once made again, in a race with the garbage collector.
    Replace,
    Delete,
    DeleteInForeground,
    DeleteNamespaces,
}

use Chapter::*;

impl Chapter {
    pub const ALL: &[Self] = &[
        Create,
        Update,
        Swap,
        Restart,
        LoseCrds,
        Restore,
        DeleteInForeground,
        Create,
        Orphan,
        Return,
        Delete,
        Create,
        Replace,
        DeleteNamespaces,
    ];

    pub fn act(self, stage: &mut Stage, before: &World) {
        let api = stage.cluster.api().clone();
        match self {
            Create | Return => {
                for role in &stage.cast {
                    let made = Samples::put(&api.within(&role.plugin), &role.objects).unwrap();
                    stage
                        .collections
                        .extend(made.iter().map(|(it, _)| Target::parse(it).collection()));
                }
            }
            Update => stage.cast.iter().for_each(|role| role.update(&api.within(&role.plugin))),
            Swap => stage.swap(),
            Restart => stage.host().as_mut().unwrap().restart(),
            LoseCrds => {
                let puppet = stage.cast.last().unwrap();
                let is_lost = |kind: &Value| *kind == "Widget" || *kind == "Marionette";
                let crds = puppet.crds.iter().filter(|crd| is_lost(&crd["spec"]["names"]["kind"]));
                let lost = crds.chain(puppet.objects.iter().filter(|it| is_lost(&it["kind"])));
                let api = api.within(&puppet.plugin);
                stage.returning = lost.map(|object| Returning::new(&api, object)).collect();
                stage.returning[..2].iter().for_each(|crd| delete(&api, &crd.path, "Background"));
            }
            Restore => {
                stage.stop_host();
                restore(&api, before);
                stage.start_host();
            }
            Replace | Delete | DeleteInForeground | Orphan => {
                for role in &stage.cast {
                    let api = api.within(&role.plugin);
                    if self == Replace {
                        stage.returning.extend(role.parents().map(|it| Returning::new(&api, it)));
                    }
                    let propagation = match self {
                        DeleteInForeground => "Foreground",
                        Orphan => "Orphan",
                        _ => "Background",
                    };
                    role.parents().for_each(|it| delete(&api, &path_of(&api, it), propagation));
                }
            }
            DeleteNamespaces => {
                stage.cast.iter().for_each(|it| api.delete("Namespace", &it.plugin))
            }
        }
    }

    /// What shows that the chapter is not over, however quiet the host is.
    pub fn unfinished(self, stage: &Stage, world: &World) -> Option<String> {
        let api = stage.cluster.api();
        for role in &stage.cast {
            let parents = role.parents().map(|it| path_of(&api.within(&role.plugin), it));
            let parents: Vec<_> = parents.filter_map(|path| world.0.get(&path)).collect();
            let is_over = match self {
                DeleteNamespaces => api.find("Namespace", &role.plugin).is_none(),
                Delete | DeleteInForeground | Orphan => parents.is_empty(),
                _ => parents.iter().any(|parent| !parent["status"].is_null()),
            };
            if !is_over {
                return Some(format!("the parents of {} are {parents:#?}", role.plugin));
            }
            let mut goals = items(&role.reaches).filter(|_| self == Create);
            if let Some(missing) = goals.find(|part| !world.has(part)) {
                return Some(format!("{} has not reached {missing}", role.plugin));
            }
        }
        if self == Swap && !world.0.keys().any(|path| path.ends_with("-swapped")) {
            return Some("the new revision has written nothing".into());
        }
        let returning = stage.returning.first().map(|it| format!("{} is not back", it.path));
        returning.or_else(|| world.garbage().map(|path| format!("{path} should be gone")))
    }

    /// Whether a child may rightly go and come back, with new generated values.
    pub fn is_a_race(self) -> bool {
        self == Replace
    }

    pub fn keeps_secrets(self) -> bool {
        matches!(self, Swap | Restart | LoseCrds | Restore)
    }

    /// Whether this is a child that cannot rightly be left.
    pub fn removes(self, object: &Value) -> bool {
        let labels = &object["metadata"]["labels"];
        let is_child = labels.get(OWNER_LABEL).is_some() && labels.get(RETAIN_LABEL).is_none();
        self == DeleteNamespaces && is_child
    }
}

/// An object that is being deleted, and is applied again as soon as it has gone.
pub struct Returning {
    api: Api,
    path: String,
    uid: Value,
    object: Value,
}

impl Returning {
    fn new(api: &Api, object: &Value) -> Self {
        let path = path_of(api, object);
        let uid = api.request("GET", &path, None).unwrap()["metadata"]["uid"].take();
        Self { api: api.clone(), path, uid, object: object.clone() }
    }

    pub fn comes_back(&self) -> bool {
        match self.api.request("GET", &self.path, None) {
            Ok(live) => live["metadata"]["uid"] != self.uid,
            Err(error) => {
                error.code == 404
                    && Samples::put(&self.api, std::slice::from_ref(&self.object)).is_ok()
            }
        }
    }
}

fn delete(api: &Api, path: &str, propagation: &str) {
    let reply = api.request("DELETE", path, Some(&json!({"propagationPolicy": propagation})));
    assert!(matches!(reply, Ok(_) | Err(ApiError { code: 404, .. })), "{reply:?}");
}

/// Removes all of these objects, finalizers or not. No host may be running.
pub fn wipe(api: &Api, world: &World) {
    for (path, object) in &world.0 {
        if !object["metadata"]["finalizers"].is_null() {
            let (api, name) = (super::cast::home(api, object), text(&object["metadata"]["name"]));
            let _ =
                api.try_patch(&kind_of(object), name, &json!({"metadata": {"finalizers": null}}));
        }
        delete(api, path, "Background");
    }
    for path in world.0.keys() {
        eventually(&format!("{path} is gone"), || api.request("GET", path, None).is_err());
    }
}

/// As a backup tool does: owners first, then each object with its status and its field managers.
fn restore(api: &Api, backup: &World) {
    wipe(api, backup);
    let mut uids: HashMap<String, String> = HashMap::new();
    let mut left: Vec<&Value> = backup.0.values().collect();
    while !left.is_empty() {
        let has_owners = |object: &&Value| {
            items(&object["metadata"]["ownerReferences"])
                .all(|it| uids.contains_key(text(&it["uid"])))
        };
        let old =
            left.remove(left.iter().position(has_owners).expect("an owner is not in the backup"));
        let renamed = uids.iter().fold(old.to_string(), |json, (old, new)| json.replace(old, new));
        let mut object: Value = serde_json::from_str(&renamed).unwrap();
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata
            .retain(|name, _| !["uid", "resourceVersion", "creationTimestamp"].contains(&&**name));
        let new = api.create(&object);
        uids.insert(text(&old["metadata"]["uid"]).into(), text(&new["metadata"]["uid"]).into());

        let (api, name) = (super::cast::home(api, old), text(&old["metadata"]["name"]));
        if new["status"] != object["status"] {
            api.set_status(&kind_of(old), name, &object["status"]);
        }
        let managers = json!({"metadata": {"managedFields": object["metadata"]["managedFields"]}});
        api.patch(&kind_of(old), name, &managers);
    }
}
