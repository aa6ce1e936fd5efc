//! Zone-aware replication. A Pod cannot see its Node's labels, so a controller copies them into an
//! annotation, and the kubelet holds Loki back until that is there.

use pintle_sdk::Fault;
use pintle_sdk::build::*;
use pintle_sdk::k8s::api::core::v1::{Node, TopologySpreadConstraint, VolumeMount};
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::LabelSelector;
use pintle_sdk::prelude::*;

use crate::api::{Pod, Zone, text};

/// The label of the Pods that [`annotate`] serves.
pub const AWARE: &str = "loki.grafana.com/zone-aware";
pub const VARIABLE: &str = "INSTANCE_AVAILABILITY_ZONE";
pub const VOLUME: &str = "zone";
const KEYS: &str = "loki.grafana.com/availability-zone-labels";
const ZONE: &str = "loki.grafana.com/availability-zone";

/// Tells a scheduled Pod its zone, whatever the state of its stack.
pub fn annotate(pod: &Pod, observed: &Observed, desired: &mut Desired) -> Result<Complete, Halt> {
    let (Some(node), Some(keys)) = (text(&pod.spec.node_name), pod.annotation(KEYS)) else {
        return Ok(desired.complete());
    };
    let found: Option<Labelled> = observed.fields(LABELS).get_as(Node::KIND, node)?;
    let labels = found.unwrap_or_default().metadata.labels;
    let values: Option<Vec<&str>> =
        keys.split(',').map(|key| labels.get(key).map(String::as_str)).collect();
    let Some(zone) = values.and_then(|values| non_empty(values.join("_"))) else {
        return Err(Halt::waiting(format!("Node {node} has no value for the labels {keys}")));
    };
    // An amendment stays when the Node's labels go, and a running Pod must keep its zone.
    desired.amend(pod.reference(), json!({"metadata": {"annotations": {ZONE: zone}}}));
    Ok(desired.complete())
}

/// Why no Pod can start in a zone, if the Nodes' labels are to blame.
pub fn obstacle(zones: &[Zone], observed: &Observed) -> Result<Option<Fault>, Halt> {
    if zones.is_empty() {
        return Ok(None);
    }
    let mut nodes: Vec<Labelled> = observed.fields(LABELS).list_as(Node::KIND, "")?;
    nodes.retain(|node| {
        zones.iter().all(|zone| node.metadata.labels.contains_key(&zone.topology_key))
    });
    if nodes.is_empty() {
        let message =
            format!("spec.replication.zones: no Node has the labels {}; add them", keys(zones));
        return Ok(Some(Fault::new("ReasonZoneAwareNodesMissing", message)));
    }
    Ok(nodes.iter().find_map(|Labelled { metadata: node }| {
        let mut keys = zones.iter().map(|zone| &zone.topology_key);
        let key = keys.find(|key| node.labels.get(*key).is_some_and(String::is_empty))?;
        let message = format!("the label {key} of Node {} is empty; give it a value", node.name);
        Some(Fault::new("ReasonZoneAwareEmptyLabel", message))
    }))
}

/// Spreads the Pods that `peers` selects over the zones, and marks them for [`annotate`].
pub fn spread<S>(workload: Workload<S>, zones: &[Zone], peers: &LabelSelector) -> Workload<S> {
    let constraint = |zone: &Zone| TopologySpreadConstraint {
        label_selector: Some(peers.clone()),
        max_skew: zone.max_skew,
        topology_key: zone.topology_key.clone(),
        when_unsatisfiable: "DoNotSchedule".into(),
        ..TopologySpreadConstraint::default()
    };
    workload
        .pod_labels([(AWARE, "enabled")])
        .pod_annotation(KEYS, &keys(zones))
        .pod(|pod| pod.topology_spread_constraints = Some(zones.iter().map(constraint).collect()))
}

/// Gives Loki its zone, and keeps it from starting without one.
///
/// A container's variables are read as it starts, and the kubelet starts none while a variable in
/// a `subPathExpr` is empty. So this mount waits as an init container would, and needs no shell.
pub fn awaited(loki: ContainerBuilder) -> ContainerBuilder {
    let named_after_zone =
        |mount: &mut VolumeMount| mount.sub_path_expr = Some(format!("$({VARIABLE})"));
    loki.env_from(VARIABLE, field_ref(&format!("metadata.annotations['{ZONE}']")))
        .mount("/var/run/zone", empty_dir(VOLUME).read_only())
        .with(|loki| {
            loki.volume_mounts.iter_mut().flatten().last().into_iter().for_each(named_after_zone)
        })
}

fn keys(zones: &[Zone]) -> String {
    zones.iter().map(|zone| zone.topology_key.as_str()).collect::<Vec<_>>().join(",")
}

const LABELS: &[&str] = &["/metadata/labels"];

#[derive(Default, Deserialize)]
struct Labelled {
    metadata: NodeMeta,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeMeta {
    name: String,
    labels: StringMap,
}
