//! Plays a cluster's controllers and its kubelet, for a case with `play: true`.
//!
//! Each part is a function from the objects to the moves that it would make next. `tests/e2e`
//! compares them with Kubernetes' own controllers.

mod deployment;
mod job;
mod pod;
mod stateful_set;
mod support;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use http::Method;
use pintle_model::json::merge_diff;
use serde_json::{Value, json};

pub use self::pod::Fate;
use crate::cluster::{Cluster, JSON, MERGE};
use crate::name::{Id, Objects};
use crate::object::{is_ready, is_terminating, items, members, selects, text};

const MANAGER: &str = "kube-controller-manager";

#[derive(Default)]
pub struct Player {
    fates: Vec<Fate>,
    /// The UIDs of the Pods that there were when the fates were given.
    existing: BTreeSet<String>,
    /// Each Pod template that a StatefulSet has had, by its revision.
    revisions: BTreeMap<String, Value>,
}

enum Move {
    Create(Value),
    Delete(Id),
    Patch(Id, Value),
    Status(Id, Value),
}

/// The cluster as one turn sees it, and the moves so far.
struct Turn<'a> {
    objects: &'a Objects,
    now: &'a str,
    moves: Vec<Move>,
}

impl Player {
    pub fn set_fates(&mut self, fates: &[Fate], objects: &Objects) {
        let pods = objects.iter().filter(|(id, _)| id.kind == "Pod");
        self.existing = pods.map(|(_, pod)| text(&pod["metadata"]["uid"]).into()).collect();
        self.fates = fates.into();
    }

    /// Returns whether there was anything to do.
    pub async fn take_turn(
        &mut self,
        cluster: &Cluster,
        objects: &Objects,
        now: &str,
    ) -> anyhow::Result<bool> {
        let mut turn = Turn { objects, now, moves: Vec::new() };
        for (id, object) in objects {
            match (&*id.group, &*id.kind) {
                ("", "PersistentVolumeClaim") => support::claim(&mut turn, object),
                _ if is_terminating(object) || turn.is_in_ending_namespace(id) => {}
                ("apps", "StatefulSet") => {
                    stateful_set::play(&mut turn, object, &mut self.revisions)
                }
                ("apps", "Deployment") => deployment::play(&mut turn, object),
                ("apps", "ReplicaSet") => deployment::play_replica_set(&mut turn, object),
                ("batch", "Job") => job::play(&mut turn, object),
                ("policy", "PodDisruptionBudget") => support::budget(&mut turn, object),
                _ => {}
            }
        }
        // Pods start more slowly than controllers act.
        if turn.moves.is_empty() {
            for (_, pod) in objects.iter().filter(|(id, _)| (&*id.group, &*id.kind) == ("", "Pod"))
            {
                let state = Fate::state_of(&self.fates, pod, &self.existing);
                pod::play(&mut turn, pod, state);
            }
        }
        for next in &turn.moves {
            make(cluster, next).await.context("playing the controllers")?;
        }
        Ok(!turn.moves.is_empty())
    }
}

async fn make(cluster: &Cluster, next: &Move) -> anyhow::Result<()> {
    let id = match next {
        Move::Create(object) => &Id::of(object),
        Move::Delete(id) | Move::Patch(id, _) | Move::Status(id, _) => id,
    };
    let kind =
        cluster.kind(|it| it.name == id.kind && it.group() == id.group).context("no such kind")?;
    let (path, query) = (kind.path(&id.namespace, &id.name), format!("?fieldManager={MANAGER}"));
    let made = match next {
        Move::Create(object) => {
            cluster.claim(&kind, id).await?;
            cluster
                .request(Method::POST, &(kind.path(&id.namespace, "") + &query), JSON, object)
                .await
        }
        Move::Delete(_) => cluster.delete(&path).await.map(|()| Value::Null),
        Move::Patch(_, patch) => {
            cluster.request(Method::PATCH, &(path + &query), MERGE, patch).await
        }
        Move::Status(_, status) => {
            cluster
                .request(
                    Method::PATCH,
                    &format!("{path}/status{query}"),
                    MERGE,
                    &json!({"status": status}),
                )
                .await
        }
    };
    match made {
        // An earlier move of this turn has taken it along.
        Err(error) if error.code == 404 => Ok(()),
        made => made.map(drop).with_context(|| id.label("")),
    }
}

impl<'a> Turn<'a> {
    /// The objects of a kind beside another.
    fn beside(&self, other: &Value, kind: &'a str) -> impl Iterator<Item = &'a Value> + use<'a> {
        let namespace = Id::of(other).namespace;
        self.objects
            .iter()
            .filter(move |(id, _)| id.kind == kind && id.namespace == namespace)
            .map(|(_, it)| &**it)
    }

    fn controlled(&self, owner: &Value, kind: &'a str) -> Vec<&'a Value> {
        let is_owned =
            |it: &&Value| controller(it).is_some_and(|it| it["uid"] == owner["metadata"]["uid"]);
        self.beside(owner, kind).filter(is_owned).collect()
    }

    fn is_in_ending_namespace(&self, id: &Id) -> bool {
        self.objects
            .get(&Id::new("v1", "Namespace", "", &id.namespace))
            .is_some_and(|it| is_terminating(it))
    }

    fn delete(&mut self, object: &Value) {
        self.moves.push(Move::Delete(Id::of(object)));
    }

    fn patch(&mut self, object: &Value, patch: Value) {
        self.moves.push(Move::Patch(Id::of(object), patch));
    }

    /// Sets these fields of the status. A zero is left out wherever Kubernetes leaves it out.
    fn report(&mut self, object: &Value, fields: Value) {
        let keeps_zero = |name: &str| match text(&object["kind"]) {
            "StatefulSet" => matches!(name, "replicas" | "availableReplicas"),
            "ReplicaSet" => name == "replicas",
            "Job" => name == "ready",
            kind => kind == "PodDisruptionBudget",
        };
        let change = |(name, new): (&String, &Value)| {
            let new = if *new == 0 && !keeps_zero(name) { &Value::Null } else { new };
            let live = &object["status"][name];
            let patch = || if new.is_object() { merge_diff(live, new) } else { new.clone() };
            (!holds(live, new)).then(|| (name.clone(), patch()))
        };
        let patch: serde_json::Map<_, _> = members(&fields).filter_map(change).collect();
        if !patch.is_empty() {
            self.moves.push(Move::Status(Id::of(object), patch.into()));
        }
    }

    /// It keeps its time for as long as its status stays.
    fn condition(&self, object: &Value, sort: &str, holds: bool, reason: &str) -> Value {
        let status = if holds { "True" } else { "False" };
        let old = items(&object["status"]["conditions"])
            .iter()
            .find(|it| it["type"] == sort && it["status"] == status);
        let since = old.map_or(self.now, |it| text(&it["lastTransitionTime"]));
        let mut condition = json!({"type": sort, "status": status, "lastTransitionTime": since});
        if !reason.is_empty() {
            condition["reason"] = reason.into();
        }
        condition
    }
}

/// A real server adds empty fields of its own, such as a condition's `lastProbeTime`.
fn holds(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(a, b)| holds(a, b))
        }
        (Value::Object(_), Value::Object(wanted)) => {
            wanted.iter().all(|(key, it)| holds(&live[key], it))
        }
        _ => live == wanted,
    }
}

/// A Pod from a template, with more labels.
fn new_pod(owner: &Value, template: &Value, name: &str, labels: Value) -> Value {
    let metadata = json!({"name": name, "namespace": owner["metadata"]["namespace"], "labels": labels, "ownerReferences": [reference(owner)]});
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod"});
    json_patch::merge(&mut pod, template);
    json_patch::merge(&mut pod, &json!({"metadata": metadata}));
    pod
}

fn reference(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"],
        "uid": metadata["uid"], "controller": true, "blockOwnerDeletion": true,
    })
}

fn controller(object: &Value) -> Option<&Value> {
    items(&object["metadata"]["ownerReferences"]).iter().find(|it| it["controller"] == true)
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn replicas(workload: &Value) -> usize {
    workload["spec"]["replicas"].as_u64().unwrap_or(1) as usize
}

/// A number, or a percentage of `whole` that is rounded up or down.
fn amount(value: &Value, whole: usize, rounds_up: bool) -> Option<usize> {
    let percent: Option<usize> = text(value).strip_suffix('%').and_then(|it| it.parse().ok());
    let share = percent.map(|it| (it * whole + if rounds_up { 99 } else { 0 }) / 100);
    share.or(value.as_u64().map(|it| it as usize))
}

/// As Kubernetes hashes a template, but with other digits.
fn hash(template: &Value) -> String {
    format!("{:010x}", crate::roll(template.to_string()) >> 24)
}
