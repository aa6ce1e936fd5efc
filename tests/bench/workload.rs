//! The work that operators are given: a control plane of its own, with copies of a plugin's parent.

use crate::Options;
use crate::operator::Operator;
use pintle_tests::*;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Websites share namespaces, as ten thousand of those would mostly measure the API server.
const WEBSITES_PER_NAMESPACE: usize = 100;

pub struct Fleet {
    pub cluster: ControlPlane,
    /// As they were when they were made. A copy of one object is just its parent.
    pub copies: Vec<Vec<Value>>,
    /// The plurals of the plugins' own kinds.
    pub parent_resources: BTreeSet<String>,
}

impl Fleet {
    /// `size` copies for each of the plugins, there before the operator starts.
    pub fn new(
        options: &Options,
        operator: &Operator,
        plugins: &[&str],
        size: usize,
    ) -> anyhow::Result<Self> {
        eprintln!("{}: preparing {size} of {}", operator.name(), plugins.join(", "));
        let cluster = ControlPlane::try_start(&[])?;
        let has_own_crds = matches!(operator, Operator::Peer(_)) && !options.peer_setup.is_empty();
        for file in options.peer_setup.iter().filter(|_| has_own_crds) {
            for document in pintle_manager::yaml::read(file)? {
                cluster.api().try_apply(&document.value)?;
            }
        }
        let (mut copies, mut parent_resources) = (Vec::new(), BTreeSet::new());
        for name in plugins {
            for crd in crds(name) {
                parent_resources.insert(text(&crd["spec"]["names"]["plural"]).to_owned());
                if !has_own_crds {
                    cluster.api().try_apply(&crd)?;
                }
            }
            let (stand_ins, objects): (Vec<_>, Vec<_>) =
                model(name)?.into_iter().partition(|it| it["kind"] == "CustomResourceDefinition");
            Samples::put(cluster.api(), &stand_ins)?;
            copies.extend(in_parallel(size, 8, |n| copy(cluster.api(), name, &objects, n))?);
        }
        cluster.refresh_collector();
        // The garbage collector's own start would compete with the operator's.
        std::thread::sleep(std::time::Duration::from_secs(options.rest));
        Ok(Self { cluster, copies, parent_resources })
    }

    /// Makes the copy of this number, which the fleet does not count as its own.
    pub fn add_copy(&self, plugin: &str, n: usize) -> anyhow::Result<()> {
        let mut objects = model(plugin)?;
        objects.retain(|it| it["kind"] != "CustomResourceDefinition");
        copy(self.cluster.api(), plugin, &objects, n).map(drop)
    }

    /// Makes the [`edit`] of this number.
    pub fn edit(&self, n: usize) -> anyhow::Result<()> {
        let copy = &self.copies[parent_of_edit(n) % self.copies.len()];
        let parent = copy.last().expect("a copy has a parent");
        let [name, namespace] = ["name", "namespace"].map(|key| text(&parent["metadata"][key]));
        self.cluster.api().within(namespace).try_patch(&kind_of(parent), name, &edit(parent, n))?;
        Ok(())
    }
}

/// A prime stride spreads the edits over the fleet.
pub fn parent_of_edit(n: usize) -> usize {
    n * 7919
}

/// The Website of this number, and its namespace.
pub fn website(n: usize) -> (String, Value) {
    let metadata = json!({"name": format!("site-{n:06}")});
    let site = json!({"apiVersion": "example.com/v1", "kind": "Website", "metadata": metadata, "spec": {}});
    (format!("website-{}", n / WEBSITES_PER_NAMESPACE), site)
}

/// The plugin's samples. Jaeger's are replaced by its smallest instance, which peers can run too.
fn model(plugin: &str) -> anyhow::Result<Vec<Value>> {
    match plugin {
        "jaeger" => Ok(vec![
            json!({"apiVersion": "jaegertracing.io/v1", "kind": "Jaeger", "metadata": {"name": "simplest"}, "spec": {}}),
        ]),
        "website" => Ok(vec![website(0).1]),
        _ => Samples::read(plugin),
    }
}

fn copy(api: &Api, plugin: &str, model: &[Value], n: usize) -> anyhow::Result<Vec<Value>> {
    let mut objects = model.to_vec();
    let mut namespace = format!("{plugin}-{n}");
    if plugin == "website" {
        (namespace, objects[0]) = website(n);
    }
    let made = Samples::put(&api.within(&namespace), &objects)?;
    Ok(made.into_iter().map(|(_, object)| object).collect())
}

/// A merge patch of a parent that changes one child, and differs for each `n`.
pub fn edit(parent: &Value, n: usize) -> Value {
    let image = format!("images.example/server:{}", crate::relay::tag(n));
    match text(&parent["kind"]) {
        "Jaeger" => json!({"spec": {"allInOne": {"image": image}}}),
        _ => json!({"spec": {"image": image}}),
    }
}

/// Does `work` for each number below `count` on so many threads. The results are in order.
pub fn in_parallel<T: Send>(
    count: usize,
    threads: usize,
    work: impl Fn(usize) -> anyhow::Result<T> + Sync,
) -> anyhow::Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let worker = || -> Vec<_> {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        numbers.take_while(|&n| n < count).map(|n| (n, work(n))).collect()
    };
    let mut done: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a worker panicked")).collect()
    });
    done.sort_by_key(|(n, _)| *n);
    done.into_iter().map(|(_, result)| result).collect()
}
