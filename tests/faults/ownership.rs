//! Property: whatever a plugin asks for, the host deletes only that parent's own children, and a
//! second plan over the result is empty.

use crate::proxy::Proxy;
use crate::{Random, behind_proxy, cluster, config_map, puppet, random};
use pintle_tests::*;
use rand::RngExt;
use rand::seq::IndexedRandom;
use std::collections::BTreeSet;

const PARENTS: usize = 12;
const ROUNDS: usize = 4;

#[test]
fn the_planner_deletes_only_its_own_and_is_idempotent() {
    let (api, mut random) = (cluster().namespace("ownership"), random());
    let host = cluster().host().plugin("puppet").namespace(api.namespace());
    let host = host.spec("puppet", &json!({"limits": {"brakeParents": 1000}})).start();
    let landlord = api.create(&config_map("landlord", ""));
    let mut strangers = vec![landlord.clone()];
    let mut deletes = 0;

    for round in 0..ROUNDS {
        let before = api.list("ConfigMap");
        // Strangers that look ever more like children: bare, controlled, and copied with all marks.
        for model in before.iter().filter(|it| it["metadata"]["labels"].is_object()).take(6) {
            let mut stranger = config_map(&format!("stranger-{}", strangers.len()), "");
            let metadata = &model["metadata"];
            let by_landlord = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "landlord", "uid": landlord["metadata"]["uid"], "controller": true}]);
            let owners = [Value::Null, by_landlord, metadata["ownerReferences"].clone()];
            stranger["metadata"]["ownerReferences"] = owners.choose(&mut random).unwrap().clone();
            for marks in ["labels", "annotations"].into_iter().filter(|_| random.random_bool(0.7)) {
                stranger["metadata"][marks] = metadata[marks].clone();
            }
            strangers.push(api.create(&stranger));
        }
        // Asking for an object that the parent controls would make it a child.
        let is_free = |it: &&Value| it["metadata"]["ownerReferences"][0]["kind"] != "Puppet";
        let names: Vec<_> = strangers.iter().filter(is_free).map(name).collect();
        let scripts: Vec<_> = (0..PARENTS).map(|_| Script::new(&mut random, &names)).collect();
        let written = host.writes().len();
        for (n, script) in scripts.iter().enumerate() {
            api.apply(&puppet(&format!("parent-{n}"), json!(script.steps)));
        }
        api.apply(&puppet("last", json!([{"status": {"round": round}}])));
        api.wait("Puppet", "last", |parent| parent["status"]["round"] == round);

        let writes = host.settle();
        for delete in writes[written..].iter().filter(|write| write.verb == "delete") {
            let old = before.iter().find(|it| name(it) == delete.name);
            let owner = old.map(|it| text(&it["metadata"]["ownerReferences"][0]["name"]));
            let owner = owner.and_then(|it| it.strip_prefix("parent-")?.parse::<usize>().ok());
            assert!(
                owner.is_some_and(|n| scripts[n].lets_go(&delete.name)),
                "{delete} in round {round}"
            );
            deletes += 1;
        }
        for stranger in &strangers {
            assert_eq!(api.find("ConfigMap", name(stranger)).as_ref(), Some(stranger));
        }
    }
    assert!(deletes >= 5, "with {deletes} deletes, the scripts test too little");

    let mut host = host;
    let written = host.writes().len();
    host.restart();
    api.apply(&puppet("last", json!([{"status": {"round": ROUNDS}}])));
    api.wait("Puppet", "last", |parent| parent["status"]["round"] == ROUNDS);
    let later = host.settle().split_off(written);
    assert!(later.iter().all(|write| write.name == "last"), "{later:#?}");
}

#[test]
fn children_that_were_orphaned_while_no_host_ran_stay() {
    let mut family = Family::new("orphans");
    family.host.kill();
    family.orphan();
    // The child that shows what happened is the last to be listed.
    family.proxy.state().slow = Some((family.api.namespace().into(), "configmaps"));
    family.host.restart();
    family.assert_children_outlive_the_parent();
}

#[test]
fn children_that_were_orphaned_while_the_watches_were_silent_stay() {
    let family = Family::new("unheard");
    family.host.settle();
    family.proxy.state().silent = &["puppets", "configmaps"];
    family.orphan();
    // The parent is next seen without `orphan`, while its child still seems to be controlled.
    family.proxy.state().silent = &["configmaps"];
    family.api.patch("Puppet", "parent", &json!({"metadata": {"labels": {"seen": "now"}}}));
    family.assert_children_outlive_the_parent();
}

/// A parent with one child beside it, and one in another namespace.
struct Family {
    api: Api,
    far: Api,
    proxy: Proxy,
    host: Host,
}

impl Family {
    fn new(name: &str) -> Self {
        let [api, far] = [name, &format!("{name}-far")].map(|name| cluster().namespace(name));
        let (proxy, host) = behind_proxy(&api, |_| {});
        let mut distant = config_map("distant", "");
        distant["metadata"]["namespace"] = far.namespace().into();
        api.apply(&puppet(
            "parent",
            json!([{"child": config_map("near", "")}, "wave", {"child": distant}]),
        ));
        far.wait("ConfigMap", "distant", |_| true);

        // The collector orphans only what it has seen, and it sees ConfigMaps in order.
        let mut stray = config_map("stray", "");
        stray["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "none", "uid": "none"}]);
        api.create(&stray);
        api.wait_gone("ConfigMap", "stray");
        Self { api, far, proxy, host }
    }

    /// Returns once the garbage collector has done its part.
    fn orphan(&self) {
        self.api.delete_with("Puppet", "parent", "Orphan");
        let is_done = |it: &Value| it["metadata"]["finalizers"] == json!(["pintle.dev/puppet"]);
        self.api.wait("Puppet", "parent", is_done);
    }

    fn assert_children_outlive_the_parent(&self) {
        self.api.wait_gone("Puppet", "parent");
        assert!(self.api.find("ConfigMap", "near").is_some());
        assert!(self.far.find("ConfigMap", "distant").is_some());
    }
}

struct Script {
    steps: Vec<Value>,
    wanted: BTreeSet<String>,
    removed: BTreeSet<String>,
    complete: bool,
}

impl Script {
    /// Over names that all parents share, so that they get in each other's way.
    fn new(random: &mut Random, strangers: &[&str]) -> Self {
        let mut script = Self {
            steps: Vec::new(),
            wanted: BTreeSet::new(),
            removed: BTreeSet::new(),
            complete: true,
        };
        for _ in 0..random.random_range(0..7) {
            let name = match random.random_bool(0.15) {
                true => strangers.choose(random).unwrap().to_string(),
                false => format!("shared-{}", random.random_range(0..PARENTS * 6)),
            };
            if script.wanted.contains(&name) || script.removed.contains(&name) {
                continue;
            }
            let verbs =
                ["child", "child", "child", "createOnly", "recreate", "retain", "keep", "remove"];
            let verb = *verbs.choose(random).unwrap();
            script.steps.push(match verb {
                "keep" | "remove" => json!({verb: {"kind": "ConfigMap", "name": name}}),
                _ => json!({verb: config_map(&name, &random.random_range(0..2).to_string())}),
            });
            script.steps.extend(random.random_bool(0.2).then(|| json!("wave")));
            if verb == "remove" { &mut script.removed } else { &mut script.wanted }.insert(name);
        }
        if random.random_bool(0.3) {
            let endings = [
                json!({"wait": "it"}),
                json!("pause"),
                json!({"invalid": "no"}),
                json!({"panic": "no"}),
            ];
            script.steps.push(endings.choose(random).unwrap().clone());
            script.complete = false;
        }
        script
    }

    fn lets_go(&self, name: &str) -> bool {
        self.removed.contains(name) || (self.complete && !self.wanted.contains(name))
    }
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}
