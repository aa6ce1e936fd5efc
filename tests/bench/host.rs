//! What only Pintle does: swaps, preflight, admission from the same component, and cases.

use crate::Options;
use crate::limit::trusting;
use crate::operator::{Operator, Running, compile};
use crate::table::{Table, Times};
use crate::workload::Fleet;
use anyhow::{Context, ensure};
use jiff::Timestamp;
use pintle_tests::*;
use std::fs;
use std::time::{Duration, Instant};

/// With one parent, so that the preflight is one call.
pub fn swap(options: &Options) -> anyhow::Result<Table> {
    const MEASURE: &str = "From replacing the file to the new version's first write";
    const IMAGE: &[u8] = b"nginx-unprivileged:";
    let operator = Operator::pintle(&["website"]);
    let fleet = Fleet::new(options, &operator, &["website"], 1)?;

    // A second version, whose default image has another tag.
    let old = fs::read(plugin("website"))?;
    let at = old.windows(IMAGE.len()).position(|bytes| bytes == IMAGE);
    let mut new = old.clone();
    new[at.context("the example has no default image")? + IMAGE.len()] = b'0';
    let file = fleet.cluster.folder().join("website.wasm");
    fs::write(&file, &new)?;
    compile(&file);

    let mut running = operator.start(&fleet.cluster)?;
    running.rest(options)?;
    let mut times = Vec::new();
    for version in [&new, &old].into_iter().cycle().take(options.samples(100)) {
        let replaced = running.replace("website.wasm", version)?;
        times.push(first_write(&mut running, replaced)?);
        std::thread::sleep(Duration::from_millis(300));
    }
    let mut table = Table::new("Swapping a compiled plugin");
    table.set(MEASURE, "Pintle", Times::new(times)?);
    table.target(MEASURE, "under 50 ms");
    Ok(table)
}

/// Nothing is written until the preflight is over, and this revision changes every Deployment.
pub fn preflight(options: &Options) -> anyhow::Result<Table> {
    const MEASURE: &str = "From a new config to its first write";
    let (operator, size) = (Operator::pintle(&["jaeger"]), options.parents(1000));
    let fleet = Fleet::new(options, &operator, &["jaeger"], size)?;
    let mut running = operator.start(&fleet.cluster)?;
    ensure!(running.rest(options)?.came_to_rest, "the fleet has not converged");

    let file = json!({
        "apiVersion": "pintle.dev/v1alpha1",
        "kind": "Plugin",
        "metadata": {"name": "jaeger"},
        "spec": {"config": {"images": {"allInOne": "images.example/all-in-one"}}},
    });
    let replaced = running.replace("jaeger.yaml", file.to_string().as_bytes())?;
    let seconds = first_write(&mut running, replaced)? / 1000.0;
    let mut table = Table::new(format!("Preflight over {size} Jaegers"));
    table.set(MEASURE, "Pintle", format!("{seconds:.2} s"));
    table.target(MEASURE, "under 3 s");
    Ok(table)
}

/// In milliseconds after `since`.
fn first_write(running: &mut Running, since: Timestamp) -> anyhow::Result<f64> {
    let is_it =
        |it: &&Request| it.received >= since && it.resource == "deployments" && it.is_write();
    let first = || running.requests().iter().filter(is_it).map(|write| write.received).min();
    let first = poll(PATIENCE, first);
    let first = first.with_context(|| format!("nothing changed:\n{}", running.process.tail(20)))?;
    Ok(first.duration_since(since).as_millis_f64())
}

/// Asks each webhook directly, over a connection that stays open, as the API server does.
pub fn admission(options: &Options) -> anyhow::Result<Table> {
    let products = products()?;
    let address = format!("127.0.0.1:{}", free_port());
    // Loki admits nothing until its config says so, and so has a bundle of its own.
    let gated = Scratch::new()?;
    let file = json!({
        "apiVersion": "pintle.dev/v1alpha1",
        "kind": "Plugin",
        "spec": {"config": {"featureGates": {"lokiStackWebhook": true}}},
    });
    fs::write(gated.join("loki.yaml"), file.to_string())?;
    fs::copy(plugin("loki"), gated.join("loki.wasm"))?;
    let flags = [
        format!("--webhook-listen={address}"),
        format!("--webhook-url=https://{address}"),
        format!("--plugins={}", gated.join("loki.wasm").display()),
    ];
    let others = products.iter().filter(|name| *name != "loki").cloned().collect();
    let operator = Operator::Pintle(others, flags.into());
    let names: Vec<&str> = products.iter().map(String::as_str).collect();
    let fleet = Fleet::new(options, &operator, &names, 1)?;
    let mut running = operator.start(&fleet.cluster)?;
    running.rest(options)?;

    let mut table = Table::new("The answer of an admission webhook");
    let api = fleet.cluster.api();
    for (column, kind) in [("Defaulting", "Mutating"), ("Validation", "Validating")] {
        let configurations = api.list(&format!("{kind}WebhookConfiguration"));
        let hooks: Vec<_> = configurations.iter().flat_map(|it| items(&it["webhooks"])).collect();
        for (name, copy) in names.iter().zip(&fleet.copies) {
            let admitted = |crd: Value| {
                let names = &crd["spec"]["names"];
                let covers =
                    |rule: &Value| items(&rule["resources"]).any(|it| *it == names["plural"]);
                let hook = hooks.iter().find(|hook| items(&hook["rules"]).any(covers))?;
                let parent = copy.iter().find(|it| it["kind"] == names["kind"])?;
                Some((hook, parent, text(&names["plural"]).to_owned()))
            };
            // Of AKS's kinds, the control plane takes longest.
            let mut crds = crds(name);
            crds.sort_by_key(|crd| crd["spec"]["names"]["kind"] != "AzureManagedControlPlane");
            let found = crds.into_iter().find_map(admitted);
            let (hook, parent, plural) =
                found.with_context(|| format!("no {kind} webhook covers a sample of {name}"))?;
            let api = api.within(text(&parent["metadata"]["namespace"]));
            let live = api.get(&kind_of(parent), text(&parent["metadata"]["name"]));
            let (review, count) = (review(&live, &plural), options.samples(1000));
            let times = ask(&hook["clientConfig"], &review, count, |it| it["allowed"] == true)?;
            table.set(text(&parent["kind"]), column, times);
        }
    }
    for parent in fleet.copies.iter().flatten() {
        table.target(text(&parent["kind"]), "p99 under 5 ms");
    }
    Ok(table)
}

/// An update that adds a label.
fn review(old: &Value, plural: &str) -> Value {
    let (group, version) = text(&old["apiVersion"]).split_once('/').unwrap_or_default();
    let mut new = old.clone();
    new["metadata"]["labels"]["edited"] = "true".into();
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": old["metadata"]["uid"],
            "operation": "UPDATE",
            "kind": {"group": group, "version": version, "kind": old["kind"]},
            "resource": {"group": group, "version": version, "resource": plural},
            "namespace": old["metadata"]["namespace"],
            "name": old["metadata"]["name"],
            "userInfo": {"username": "admin"},
            "object": new,
            "oldObject": old,
        },
    })
}

/// Times a webhook's answers, each of which must be `sound`.
pub fn ask(
    hook: &Value,
    review: &Value,
    count: usize,
    sound: impl Fn(&Value) -> bool,
) -> anyhow::Result<Times> {
    let (client, body) = (trusting(text(&hook["caBundle"]))?, review.to_string());
    let time = |_| {
        let request = client.post(text(&hook["url"])).header("content-type", "application/json");
        let (request, start) = (request.body(body.clone()), Instant::now());
        let reply = request.send()?.error_for_status()?.bytes()?;
        let elapsed = start.elapsed().as_secs_f64() * 1000.0;
        let reply: Value = serde_json::from_slice(&reply)?;
        ensure!(
            sound(&reply["response"]),
            "the sample is refused: {reply:.2000}",
            reply = reply.to_string()
        );
        Ok(elapsed)
    };
    // The first opens the connection.
    time(0)?;
    Times::new((0..count).map(time).collect::<anyhow::Result<_>>()?)
}

/// As `pintle test` times them for its JUnit report, one case at a time.
pub fn cases() -> anyhow::Result<Table> {
    let mut table = Table::new("One case of `pintle test`, with the plugin compiled");
    for name in ["website".to_owned()].into_iter().chain(products()?) {
        let folder = ["plugins", "plugins/examples"].map(|it| repo().join(it).join(&name));
        let Some(folder) = folder.iter().map(|it| it.join("cases")).find(|it| it.exists()) else {
            continue;
        };
        let scratch = Scratch::new()?;
        let mut test = pintle();
        test.arg("test").arg(plugin(&name)).arg(folder);
        output(test.args(["--jobs", "1", "--junit"]).arg(scratch.join("report.xml")));
        let report = fs::read_to_string(scratch.join("report.xml"))?;
        let time = |case: &str| {
            let seconds: f64 = case.split_once(r#" time=""#)?.1.split('"').next()?.parse().ok()?;
            Some(seconds * 1000.0)
        };
        let times = report.split("<testcase").skip(1).map(time).collect::<Option<_>>();
        let times = times.context("a case has no time in the report")?;
        table.set(&format!("`{name}`"), "Pintle", Times::new(times)?);
        table.target(&format!("`{name}`"), "a typical case under 20 ms");
    }
    Ok(table)
}
