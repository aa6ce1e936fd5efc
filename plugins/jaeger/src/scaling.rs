//! Autoscalers, and the wait before a workload that is no longer wanted goes.

use pintle_sdk::build::Meta;
use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::k8s::api::autoscaling::v2::HorizontalPodAutoscaler;
use pintle_sdk::prelude::*;

use crate::instance::{Instance, Strategy, manifest};
use crate::live::{self, count, items};
use crate::spec::{Common, Jaeger, Spec};

const AUTOSCALER: Kind = HorizontalPodAutoscaler::KIND;

/// Returns their names.
pub fn add_autoscalers(instance: &Instance, desired: &mut Desired) -> Vec<String> {
    let Spec { collector, ingester, .. } = instance.spec;
    let is_automatic = |fixed: Option<i32>, autoscale| fixed.is_none() && autoscale != Some(false);
    let mut names = Vec::new();
    let mut add = |component: &str, settings, bounds| {
        let name = instance.named(&format!("-{component}"));
        let Common { labels, annotations, .. } = &instance.merged(settings);
        let meta = instance.meta(&name, &format!("hpa-{component}"));
        desired.child(autoscaler(meta.labels(labels).annotations(annotations), bounds));
        names.push(name);
    };
    if instance.strategy != Strategy::AllInOne
        && is_automatic(collector.replicas, collector.autoscale)
    {
        add("collector", &collector.common, (collector.min_replicas, collector.max_replicas));
    }
    if instance.strategy == Strategy::Streaming
        && is_automatic(ingester.replicas, ingester.autoscale)
    {
        add("ingester", &ingester.common, (ingester.min_replicas, ingester.max_replicas));
    }
    names
}

/// For the Deployment of the same name.
fn autoscaler(meta: Meta, (min, max): (Option<i32>, Option<i32>)) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": 90});
    let metric = |name| json!({"type": "Resource", "resource": {"name": name, "target": target}});
    let spec = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": meta.name},
        "minReplicas": min,
        "maxReplicas": max.filter(|&max| max >= 0).unwrap_or(100),
        "metrics": [metric("cpu"), metric("memory")],
    });
    manifest(AUTOSCALER, meta, spec)
}

/// The Deployments and autoscalers that are no longer wanted, but stay until the wanted Deployments
/// are ready.
pub fn held_back(
    jaeger: &Jaeger,
    deployments: &[Deployment],
    autoscalers: &[String],
    observed: &Observed,
) -> Result<Vec<ObjectRef>, Halt> {
    let named = |suffix| format!("{}{suffix}", jaeger.name());
    let unwanted_deployments = ["", "-collector", "-query", "-ingester"]
        .map(named)
        .into_iter()
        .filter(|name| !deployments.iter().any(|wanted| wanted.name() == name))
        .map(|name| (Deployment::KIND, name));
    let unwanted_autoscalers = ["-collector", "-ingester"]
        .map(named)
        .into_iter()
        // One with nothing to scale need not stay, so an all-in-one never reads autoscalers.
        .filter(|name| !autoscalers.contains(name) && observed.exists(Deployment::KIND, name))
        .map(|name| (AUTOSCALER, name));

    let mut held = Vec::new();
    for (kind, name) in unwanted_deployments.chain(unwanted_autoscalers) {
        // Its owners may cost a request, which fails the call if the server cannot answer it.
        if !observed.exists(kind, &name) || are_ready(deployments, observed)? {
            continue;
        }
        let owners = live::field(observed, kind, &name, "/metadata/ownerReferences")?;
        if items(&owners)
            .iter()
            .any(|owner| owner["uid"].as_str() == jaeger.metadata.uid.as_deref())
        {
            held.push(kind.named(name));
        }
    }
    Ok(held)
}

fn are_ready(deployments: &[Deployment], observed: &Observed) -> Result<bool, Halt> {
    let counts = observed.fields(&["/status/replicas", "/status/readyReplicas"]);
    let is_ready =
        |live: Value| count(&live["status"]["replicas"]) == count(&live["status"]["readyReplicas"]);
    for deployment in deployments {
        if !counts.get_as(Deployment::KIND, deployment.name())?.is_some_and(is_ready) {
            return Ok(false);
        }
    }
    Ok(true)
}
