//! `cargo xtask demo`: one host runs every plugin on a control plane of its own.
//!
//! It reads no kubeconfig of the user's. Ctrl-C needs no handler, as nothing outlives this process.

use anyhow::{Context, ensure};
use pintle_tests::*;
use std::collections::BTreeMap;

const LIMITS: &str = "\
This control plane has no nodes, so no Pod runs, whatever Jaeger and Loki say of themselves.
  aks      Nothing reaches Azure. Schemaless CRDs with no controller stand in for Azure Service
           Operator and Cluster API, so the cluster waits for its first Azure resources.
  glance   A schemaless CRD with no controller stands in for glance-operator, so the Glance is
           written and stays in deployment. The sample supplies the OpenStackVersion's status.
  maps     Elastic Maps Server needs an enterprise licence and none is shipped, so it waits.";

fn main() -> std::process::ExitCode {
    let Err(error) = demo(std::env::args().any(|argument| argument == "--once")) else {
        return std::process::ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    std::process::ExitCode::FAILURE
}

fn demo(once: bool) -> anyhow::Result<()> {
    let products = products()?;
    println!("Starting etcd, kube-apiserver and kube-controller-manager on loopback");
    let cluster = ControlPlane::try_start(&[])?;

    println!("Starting the host with {} (the first time, it compiles them)", products.join(", "));
    let [webhook, health, metrics] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
    let host = products.iter().fold(cluster.host(), |host, name| host.product(name));
    let host = host
        .args(["--install-crds", "--health-listen", &health, "--metrics-listen", &metrics])
        .args(["--webhook-listen", &webhook, "--webhook-url", &format!("https://{webhook}")])
        .start();
    let is_ready = || matches!(http_get(&format!("http://{health}/readyz")), Some((200, _)));
    wait(&host, "become ready", is_ready)?;

    println!("Applying plugins/*/samples");
    let samples = products.iter().map(|name| Samples::apply(cluster.api(), name));
    let samples = samples.collect::<anyhow::Result<Vec<_>>>()?;
    cluster.refresh_collector();
    for sample in &samples {
        let goal = format!("reconcile the samples of {}", sample.plugin);
        wait(&host, &goal, || !sample.reconciled(&host.writes()).is_empty())?;
    }
    let writes = host.settle();
    for sample in &samples {
        show(cluster.api(), sample, &writes)?;
    }
    println!("\nConverged after {} writes; the host is now silent.\n\n{LIMITS}", writes.len());
    if once {
        return Ok(());
    }

    let kubectl = try_program("kubectl")?.with_file_name("");
    println!("\nIn another terminal:\n");
    println!(
        "  export KUBECONFIG='{}' PATH='{}':'{}':$PATH",
        cluster.kubeconfig().display(),
        dist().display(),
        kubectl.display()
    );
    println!("  kubectl get jaegers,lokistacks,deployments,statefulsets --all-namespaces");
    println!("  kubectl delete deployment traces --namespace jaeger    # it comes back at once");
    println!("  curl http://{metrics}/metrics");
    println!("  tail -f '{}'", host.log_file().display());
    println!("\nReplace a file in {} to swap a plugin.", host.bundle().display());
    println!("Ctrl-C stops everything and removes all of this.");
    while host.is_running() {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    anyhow::bail!("the host has exited:\n{}", host.tail(20))
}

fn wait(host: &Host, goal: &str, is_reached: impl Fn() -> bool) -> anyhow::Result<()> {
    poll(PATIENCE * 3, || (!host.is_running() || is_reached()).then_some(()));
    ensure!(host.is_running() && is_reached(), "the host did not {goal}:\n{}", host.tail(20));
    Ok(())
}

/// Prints a plugin's parents with what they say of themselves, and what was made for them.
fn show(api: &Api, samples: &Samples, writes: &[Request]) -> anyhow::Result<()> {
    println!("\n{}", samples.plugin);
    for path in samples.reconciled(writes) {
        let parent = api.request("GET", path, None).with_context(|| format!("reading {path}"))?;
        let [name, namespace] = ["name", "namespace"].map(|key| text(&parent["metadata"][key]));
        let title = format!("{} {namespace}/{name}", text(&parent["kind"]));
        println!("  {}", [&title, text(&parent["status"]["phase"])].join("  ").trim_end());
        for condition in items(&parent["status"]["conditions"]) {
            let [kind, status, message] =
                ["type", "status", "message"].map(|key| text(&condition[key]));
            println!("    {}", format!("{kind}={status}  {message}").trim_end());
        }
        // Events may be of a state that has passed, so they only stand in for conditions.
        let is_mute = parent["status"]["conditions"].is_null();
        for event in api.within(namespace).events(name).iter().filter(|_| is_mute) {
            println!("    {}: {}", text(&event["type"]), text(&event["message"]));
        }
    }
    let mut created = BTreeMap::<&str, Vec<&str>>::new();
    for write in samples.created(writes) {
        created.entry(&write.resource).or_default().push(&write.name);
    }
    for (resource, mut names) in created {
        names.sort_unstable();
        println!("  + {resource:<24} {}", names.join(", "));
    }
    Ok(())
}
