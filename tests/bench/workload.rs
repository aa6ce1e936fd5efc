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

    pub fn parent(&self, n: usize) -> &Value {
        self.copies[n % self.copies.len()].last().expect("a copy has a parent")
    }
}

/// The plugin's samples. Jaeger's are replaced by its smallest instance, which peers can run too.
fn model(plugin: &str) -> anyhow::Result<Vec<Value>> {
    let bare = |api_version: &str, kind: &str| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "simplest"}, "spec": {}});
    match plugin {
        "jaeger" => Ok(vec![bare("jaegertracing.io/v1", "Jaeger")]),
        "website" => Ok(vec![bare("example.com/v1", "Website")]),
        _ => Samples::read(plugin),
    }
}

fn copy(api: &Api, plugin: &str, model: &[Value], n: usize) -> anyhow::Result<Vec<Value>> {
    let mut objects = model.to_vec();
    let mut namespace = format!("{plugin}-{n}");
    if plugin == "website" {
        objects[0]["metadata"]["name"] = format!("site-{n:06}").into();
        namespace = format!("{plugin}-{}", n / WEBSITES_PER_NAMESPACE);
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
