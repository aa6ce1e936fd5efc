//! Finds whatever would start the former operator again, or put its webhooks back.

use std::collections::BTreeSet;

use pintle_model::json::{self, text};
use pintle_model::key::Key;
use serde_json::Value;

use super::cluster::Cluster;

/// The kind, the group that its labels are under, its CRD, and its name for the `flux` command.
const FLUX: [(&str, &str, &str, &str); 2] = [
    ("Kustomization", "kustomize.toolkit.fluxcd.io", "kustomizations", "kustomization"),
    ("HelmRelease", "helm.toolkit.fluxcd.io", "helmreleases", "helmrelease"),
];
/// A label or annotation of a tool whose own objects may be in another cluster, and the tool.
const MARKS: [(&str, &str); 4] = [
    ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ("argocd.argoproj.io/instance", "Argo CD"),
    ("configmanagement.gke.io/managed", "Config Sync"),
    ("objectset.rio.cattle.io/id", "Fleet"),
];
const THEN: &str = "and then add --assume-unmanaged";

/// Says of each what to change. `objects` are the operator's workload and its webhook configurations.
pub async fn obstacles(
    cluster: &Cluster,
    objects: &[(Key, &Value)],
) -> anyhow::Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    let applications = cluster.list_custom("applications.argoproj.io").await?;
    for (key, object) in objects {
        let metadata = &object["metadata"];
        found.extend(json::items(&metadata["ownerReferences"]).map(|owner| of_owner(key, owner)));
        if let Some(name) = metadata["labels"]["olm.operatorframework.io/owner-name"].as_str() {
            found.insert(format!(
                "OLM would start the operator again for the ClusterExtension {name}, whose deletion \
                 would delete the CRDs; have OLM leave it alone, {THEN}"
            ));
        }
        for tool in FLUX {
            found.extend(of_flux(cluster, metadata, tool).await?);
        }
        let its: Vec<_> = applications.iter().filter(|(_, it)| deploys(it, key)).collect();
        found.extend(its.iter().filter(|(_, it)| syncs_itself(it)).map(|(application, _)| {
            format!(
                "Argo CD would start the operator again for {application}; remove that one's \
                 spec.syncPolicy.automated, and do not let it prune the operator's CRDs"
            )
        }));
        let has = |mark: &str| {
            ["labels", "annotations"].iter().any(|map| metadata[map][mark].is_string())
        };
        let marked = MARKS.iter().filter(|(mark, _)| its.is_empty() && has(mark));
        found.extend(marked.map(|(_, tool)| {
            format!(
                "{tool} deploys the operator, and would start it again; turn its sync off, {THEN}"
            )
        }));
    }
    Ok(found)
}

/// What the operator lacks for a hand-back, if the user has taken it away from OLM.
pub fn lost_with_olm(workload: &Value) -> Option<String> {
    let metadata = &workload["metadata"];
    let name = metadata["labels"]["olm.owner"].as_str()?;
    json::is_blank(&metadata["ownerReferences"]).then(|| {
        format!(
            "OLM has removed its rights and webhooks with {name}; create its Subscription again"
        )
    })
}

fn of_owner(key: &Key, owner: &Value) -> String {
    let (kind, name, namespace) =
        (text(&owner["kind"]), text(&owner["name"]), key.name.namespace());
    match kind {
        "ClusterServiceVersion" => format!(
            "OLM would start the operator again; delete its Subscription, and then run `kubectl delete \
             clusterserviceversion {name} --namespace {namespace} --cascade=orphan`, which leaves its CRDs"
        ),
        _ => format!(
            "{key} belongs to {kind} {name}, whose controller would start it again; stop that, {THEN}"
        ),
    }
}

async fn of_flux(
    cluster: &Cluster,
    metadata: &Value,
    (kind, group, plural, word): (&str, &str, &str, &str),
) -> anyhow::Result<Option<String>> {
    let [name, namespace] =
        ["name", "namespace"].map(|it| text(&metadata["labels"][format!("{group}/{it}")]));
    if name.is_empty() || metadata["annotations"][format!("{group}/reconcile")] == "disabled" {
        return Ok(None);
    }
    let all = cluster.list_custom(&format!("{plural}.{group}")).await?;
    let its =
        all.iter().find(|(key, _)| (key.name.namespace(), key.name.name()) == (namespace, name));
    let again = format!("Flux would start the operator again for {kind} {namespace}/{name}");
    Ok(match its {
        Some((_, its)) if its["spec"]["suspend"] == true => None,
        Some(_) => Some(format!(
            "{again}; run `flux suspend {word} {name} --namespace {namespace}`, and do not let it prune \
             the operator's CRDs"
        )),
        None => Some(format!("{again}, if that is in another cluster; suspend it there, {THEN}")),
    })
}

fn deploys(application: &Value, key: &Key) -> bool {
    json::items(&application["status"]["resources"]).any(|it| {
        ["kind", "namespace", "name"].map(|field| text(&it[field]))
            == [&key.kind.kind, key.name.namespace(), key.name.name()]
    })
}

fn syncs_itself(application: &Value) -> bool {
    let automated = &application["spec"]["syncPolicy"]["automated"];
    automated.is_object() && automated["enabled"] != false
}
