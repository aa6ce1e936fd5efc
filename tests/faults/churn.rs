//! Parents of all plugins come and go under ever new names, and one host must not grow.

use crate::proxy::{Fault, Proxy};
use crate::story::cast::Role;
use crate::{random, setting};
use pintle_tests::*;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Copies of each plugin's samples that are alive at once.
const ALIVE: usize = 2;

#[test]
#[ignore = "long; run it with `cargo xtask faults`"]
fn memory_is_flat_under_churn() {
    let (mut random, cluster, mut cast) = (random(), ControlPlane::start(), Role::all());
    for role in &mut cast {
        role.crds.iter().for_each(|crd| _ = cluster.api().apply(crd));
        // Copies in different namespaces would claim the same children elsewhere.
        role.objects.retain(|object| !object.to_string().contains(r#""namespace":"far""#));
    }
    cluster.refresh_collector();
    let proxy = Proxy::start(&cluster, setting("SEED", 1), || {});
    let host = cast.iter().fold(cluster.host(), |host, role| {
        host.plugin(&role.plugin).spec(&role.plugin, &json!({"config": role.config}))
    });
    let metrics = format!("127.0.0.1:{}", free_port());
    let host = host.server(&proxy.url).args(["--metrics-listen", &metrics]).start();

    let (start, period) = (Instant::now(), Duration::from_secs(60 * setting("MINUTES", 30)));
    let (mut alive, mut sizes) = (VecDeque::new(), Vec::new());
    while start.elapsed() < period {
        for role in &cast {
            let mut state = proxy.state();
            state.written.clear();
            state.lines = [
                [(5, Fault::for_read(&mut random))].into(),
                [(2, Fault::for_write(&mut random))].into(),
            ];
            drop(state);

            let api = cluster.api().within(&format!("{}-{}", role.plugin, sizes.len()));
            Samples::put(&api, &role.objects).unwrap();
            let parent = role.parents().next().unwrap();
            api.wait(&kind_of(parent), text(&parent["metadata"]["name"]), |it| {
                !it["status"].is_null()
            });
            role.update(&api);
            alive.push_back(api);
            if alive.len() > ALIVE * cast.len() {
                let oldest = alive.pop_front().unwrap();
                oldest.delete("Namespace", oldest.namespace());
            }
        }
        // Namespaces go slowly, and those that pile up would be honest growth.
        eventually("the old namespaces are gone", || {
            let is_going = |it: &Value| it["status"]["phase"] == "Terminating";
            !cluster.api().list("Namespace").iter().any(is_going)
        });
        assert!(http_get(&format!("http://{metrics}/metrics")).is_some());
        sizes.push(Usage::of(host.pid()).unwrap().private_mb);
    }

    // The first quarter fills the allocator's pools.
    let quarter = sizes.len() / 4;
    assert!(quarter >= 3, "{} rounds are too few; give it more minutes", sizes.len());
    let [early, late] = [1, 3].map(|n| {
        let mut part = sizes[n * quarter..(n + 1) * quarter].to_vec();
        part.sort_by(f64::total_cmp);
        part[quarter / 2]
    });
    let (rounds, faults) = (sizes.len(), proxy.state().faults());
    println!(
        "churn: {rounds} rounds, {faults} faults; private memory {early:.1} MB in the second quarter, {late:.1} MB in the last"
    );
    assert!(late <= early * 1.1, "the host grows: {sizes:.1?}");
}
