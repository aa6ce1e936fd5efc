//! What the Pods of Loki and of the gateway have in common.

use pintle_sdk::build::*;
use pintle_sdk::k8s::api::apps::v1::StatefulSet;
use pintle_sdk::k8s::api::core::v1::{
    Affinity, Capabilities, NodeAffinity, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm,
    PersistentVolumeClaim, PodAffinityTerm, PodAntiAffinity, PodSecurityContext,
    ProjectedVolumeSource, SeccompProfile, SecurityContext, Volume, VolumeProjection,
    WeightedPodAffinityTerm,
};
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::LabelSelector;
use pintle_sdk::prelude::*;

use crate::certificates::ROTATION_MARK;
use crate::component::{COMPONENT_LABEL, Component, INSTANCE_LABEL};
use crate::stack::Stack;
use crate::zones;

pub const CONFIG_HASH: &str = "loki.grafana.com/config-hash";

/// What cannot change in a live StatefulSet. Asking for it as it is means that one is recreated only
/// to grow its claims.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fixed {
    pub(super) service_name: Option<String>,
    pub(super) pod_management_policy: Option<String>,
    pub volume_claim_templates: Option<Vec<PersistentVolumeClaim>>,
}

impl Fixed {
    pub fn read(name: &str, observed: &Observed) -> Result<Self, Halt> {
        #[derive(Deserialize)]
        struct Live {
            #[serde(default)]
            spec: Fixed,
        }
        let fields =
            ["/spec/serviceName", "/spec/podManagementPolicy", "/spec/volumeClaimTemplates"];
        let live: Option<Live> = observed.fields(&fields).get_as(StatefulSet::KIND, name)?;
        Ok(live.map(|live| live.spec).unwrap_or_default())
    }
}

/// Says where a component's Pods may run, and with what rights.
pub fn placed<S>(workload: Workload<S>, stack: &Stack, component: Component) -> Workload<S> {
    let template = stack.spec.template(component);
    let peers = [(COMPONENT_LABEL, component.label()), (INSTANCE_LABEL, stack.names.stack)];
    let peers = LabelSelector { match_labels: Some(string_map(peers)), match_expressions: None };
    let apart = template.and_then(|it| it.pod_anti_affinity.clone());
    let affinity = Affinity {
        node_affinity: stack.gates.default_node_affinity.then(on_linux),
        pod_affinity: None,
        pod_anti_affinity: Some(apart.unwrap_or_else(|| one_on_each_node(&peers))),
    };
    let workload = workload
        .pod_annotation(ROTATION_MARK, &stack.rotation_mark)
        .affinity(&affinity)
        .node_selector(template.iter().flat_map(|it| &it.node_selector).flatten())
        .tolerations(template.iter().flat_map(|it| &it.tolerations).flatten())
        .security_context(&stack.gates.restricted_pod_security_standard.then(unprivileged));
    match stack.spec.zones() {
        zones if zones.is_empty() || component == Component::Compactor => workload,
        zones => zones::spread(workload, zones, &peers),
    }
}

/// Holds a container to the restricted standard, if that gate is on.
pub fn confined(container: ContainerBuilder, stack: &Stack) -> ContainerBuilder {
    container.security_context(&stack.gates.restricted_pod_security_standard.then(|| {
        SecurityContext {
            allow_privilege_escalation: Some(false),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
            ..SecurityContext::default()
        }
    }))
}

pub fn run_as<S>(workload: Workload<S>, account: String) -> Workload<S> {
    // The server copies the name to and from this older field. Left unowned, it would bring back
    // an account that is no longer wanted.
    workload.service_account(&account).pod(|pod| pod.service_account = Some(account))
}

pub fn projected(name: &str, sources: Vec<VolumeProjection>) -> Mount {
    let projected = Some(ProjectedVolumeSource { sources: Some(sources), default_mode: None });
    volume(Volume { name: name.into(), projected, ..Volume::default() })
}

fn unprivileged() -> PodSecurityContext {
    let profile = SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None };
    PodSecurityContext {
        run_as_non_root: Some(true),
        seccomp_profile: Some(profile),
        ..Default::default()
    }
}

fn one_on_each_node(peers: &LabelSelector) -> PodAntiAffinity {
    let pod_affinity_term = PodAffinityTerm {
        label_selector: Some(peers.clone()),
        topology_key: "kubernetes.io/hostname".into(),
        ..PodAffinityTerm::default()
    };
    let term = WeightedPodAffinityTerm { weight: 100, pod_affinity_term };
    PodAntiAffinity {
        preferred_during_scheduling_ignored_during_execution: Some(vec![term]),
        ..Default::default()
    }
}

fn on_linux() -> NodeAffinity {
    let linux = NodeSelectorRequirement {
        key: "kubernetes.io/os".into(),
        operator: "In".into(),
        values: Some(vec!["linux".into()]),
    };
    let term = NodeSelectorTerm { match_expressions: Some(vec![linux]), match_fields: None };
    let nodes = NodeSelector { node_selector_terms: vec![term] };
    NodeAffinity {
        required_during_scheduling_ignored_during_execution: Some(nodes),
        ..Default::default()
    }
}
