//! A stack's status: its Pods by component and state, and the conditions that follow from them.

mod warnings;

use std::collections::BTreeMap;

use pintle_sdk::Fault;
use pintle_sdk::build::non_empty;
use pintle_sdk::conditions::{self, Condition};
use pintle_sdk::k8s::api::apps::v1::{Deployment, StatefulSet};
use pintle_sdk::prelude::*;
use pintle_sdk::{Readiness, Refusal, merge, names, selector};

use crate::api::{LokiStack, Pod, PodState, RuleSet, items};
use crate::component::{COMPONENT_LABEL, Component, Names};
use crate::network::Egress;
use crate::settings::Gates;
use crate::stack::Stack;
use crate::{schemas, zones};

pub const CHILD_REFUSED: &str = "ChildRefused";
pub const OLD_SCHEMA: &str = "StorageNeedsSchemaUpdate";

const READY_REASON: &str = "ReadyComponents";
const MAIN_TYPES: [&str; 4] = ["Degraded", "Failed", "Pending", "Ready"];

type Pods = BTreeMap<Component, BTreeMap<PodState, Vec<String>>>;

/// Lists the Pods, and makes one main condition True.
pub fn report(
    parent: &LokiStack,
    gates: &Gates,
    fault: Option<Fault>,
    rules_left_out: Option<String>,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<(), Halt> {
    let pods = pods(Names::new(parent), observed)?;
    let main = match fault {
        Some(fault) => degraded(fault),
        None => from_pods(parent, gates, &pods, observed)?,
    };
    desired.healthy(main.type_ == "Ready");
    let warnings = warnings::all(parent, gates, rules_left_out, observed)?.collect();

    let (mut list, generation) = (conditions_of(parent).to_vec(), parent.metadata.generation);
    let is_tracked = parent.status.as_ref().is_some_and(|it| it.observed_generation.is_some());
    set_main(&mut list, main, generation, is_tracked, observed, desired);
    // They come last, so the order is the same if one is only found by a later call.
    settle(&mut list, warnings, |it| it == "Warning", generation, observed);

    let listed = json!(parent.status.as_ref().and_then(|status| status.components.as_ref()));
    let components = merge::diff(&listed, &json!(non_empty(pods)));
    desired.status(json!({"components": components, "conditions": list}));
    Ok(())
}

pub fn report_unreadable(parent: &Value, fault: Fault, observed: &Observed, desired: &mut Desired) {
    withdraw(desired);
    let Some(mut list) = conditions::of(parent) else { return };
    let generation = parent["metadata"]["generation"].as_i64();
    let is_tracked = parent["status"]["observedGeneration"].is_number();
    set_main(&mut list, degraded(fault), generation, is_tracked, observed, desired);
    desired.status(json!({"conditions": list}));
}

pub fn record_schemas(stack: &Stack, desired: &mut Desired) {
    desired.status(json!({"storage": {"schemas": stack.schemas.periods}}));
}

/// What is known once every check has passed.
pub fn confirm(stack: &Stack, egress: &Egress, desired: &mut Desired) {
    let policies = stack.spec.network_policies.as_ref();
    desired.status(json!({
        "storage": {"credentialMode": stack.store.mode},
        "networkPolicyStatus": {
            "ruleSet": policies.map_or(RuleSet::None, |policies| policies.rule_set),
            "objectStorageAllowedEgressPorts": policies.map(|_| &egress.storage),
        },
    }));
}

/// Takes back what [`confirm`] wrote.
pub fn withdraw(desired: &mut Desired) {
    desired.status(json!({"storage": {"credentialMode": null}, "networkPolicyStatus": null}));
}

pub fn refused(refusals: &[Refusal]) -> Option<Fault> {
    let (Refusal { object, message, .. }, others) = refusals.split_first()?;
    let more =
        if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
    Some(Fault::new(CHILD_REFUSED, format!("{object} was refused: {message}{more}")))
}

/// What the status last said of the rules that are left out.
pub fn rules_left_out(parent: &LokiStack) -> Option<String> {
    let mut standing = conditions_of(parent).iter().filter(|condition| condition.is_true());
    standing.find(|it| it.reason.as_deref() == Some(warnings::RULES_LEFT_OUT))?.message.clone()
}

/// Whether the spec is new since the conditions were written, or its schemas were found wrong.
pub fn doubts_schemas(parent: &LokiStack) -> bool {
    let is_main = |it: &&Condition| it.is_true() && MAIN_TYPES.contains(&it.type_.as_str());
    conditions_of(parent).iter().filter(is_main).any(|condition| {
        condition.observed_generation != parent.metadata.generation
            || condition.reason.as_deref() == Some(schemas::REASON)
    })
}

fn conditions_of(parent: &LokiStack) -> &[Condition] {
    parent.status.as_ref().map_or(&[], |status| items(&status.conditions))
}

fn pods(names: Names, observed: &Observed) -> Result<Pods, Halt> {
    let mut pods = Pods::new();
    if !names::is_label_value(names.stack) {
        return Ok(pods);
    }
    let fields = ["/metadata/labels", "/status/phase", "/status/containerStatuses"];
    for pod in observed.fields(&fields).list::<Pod>(&selector::from_labels(names.labels()))? {
        if let Some(component) =
            Component::all().find(|it| pod.label(COMPONENT_LABEL) == Some(it.label()))
        {
            pods.entry(component)
                .or_default()
                .entry(pod.state())
                .or_default()
                .push(pod.name().into());
        }
    }
    Ok(pods)
}

/// Old Pods that are ready say nothing of a new template.
fn is_rolled_out(names: Names, observed: &Observed) -> Result<bool, Halt> {
    if !names::is_label_value(names.stack) {
        return Ok(false);
    }
    let (outlines, ours) =
        (observed.fields(&["/metadata/name"]), selector::from_labels(names.labels()));
    for kind in [StatefulSet::KIND, Deployment::KIND] {
        for workload in outlines.list_as::<Value>(kind, &ours)? {
            if !observed
                .is_rolled_out(kind, workload["metadata"]["name"].as_str().unwrap_or_default())?
            {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn from_pods(
    parent: &LokiStack,
    gates: &Gates,
    pods: &Pods,
    observed: &Observed,
) -> Result<Condition, Halt> {
    let spec = &parent.spec;
    let any = |state| pods.values().any(|states| states.contains_key(&state));
    if any(PodState::Failed) {
        return Ok(holds("Failed", "FailedComponents", "a Pod has failed; see status.components"));
    }
    if any(PodState::Pending)
        && let Some(fault) = zones::obstacle(spec.zones(), observed)?
    {
        return Ok(degraded(fault));
    }
    let pending = |message| Ok(holds("Pending", "PendingComponents", message));
    if any(PodState::Pending) || any(PodState::Running) || any(PodState::Unknown) {
        return pending("a Pod is not ready yet; see status.components".into());
    }
    let wanted = spec.components().chain(gates.has_gateway(spec).then_some(Component::Gateway));
    let absent: Vec<_> = wanted.filter(|it| !pods.contains_key(it)).map(Component::name).collect();
    match absent.is_empty() {
        true if is_rolled_out(Names::new(parent), observed)? => {
            Ok(holds("Ready", READY_REASON, "every component has Pods, and all are ready"))
        }
        true => pending("a workload has yet to give all its Pods the current template".into()),
        false => pending(format!("these components have no Pod yet: {}", absent.join(", "))),
    }
}

/// Makes `main` True, and gives other tools a `Ready` in every state. With a CRD that `is_tracked`,
/// as the stock one is not, they also get `observedGeneration` and `Stalled`.
fn set_main(
    list: &mut Vec<Condition>,
    main: Condition,
    generation: Option<i64>,
    is_tracked: bool,
    observed: &Observed,
    desired: &mut Desired,
) {
    settle(list, vec![main.clone()], |it| MAIN_TYPES.contains(&it), generation, observed);
    let message = main.message.clone().unwrap_or_default();
    let ready =
        Condition::new("Ready", main.type_ == "Ready").reason(READY_REASON).message(&message);
    conditions::set(list, ready.observed_generation(generation), observed.now());
    if is_tracked {
        let readiness = match main.type_.as_str() {
            "Ready" => Readiness::Ready,
            "Pending" => Readiness::Progressing(message),
            _ => Readiness::Failed(message),
        };
        readiness.set_stalled(list, generation, observed.now());
        desired.status(json!({"observedGeneration": generation}));
    }
}

fn degraded(fault: Fault) -> Condition {
    holds("Degraded", fault.reason, fault.message)
}

fn holds(type_: &str, reason: &str, message: impl Into<String>) -> Condition {
    Condition::new(type_, true).reason(reason).message(message)
}

/// Makes `holding` True, and every other condition of the types that `is_ours` picks False.
fn settle(
    list: &mut Vec<Condition>,
    holding: Vec<Condition>,
    is_ours: fn(&str) -> bool,
    generation: Option<i64>,
    observed: &Observed,
) {
    let holds =
        |old: &Condition| holding.iter().any(|it| it.type_ == old.type_ && it.reason == old.reason);
    let lapsed = list.iter().filter(|old| old.is_true() && is_ours(&old.type_) && !holds(old));
    let lapsed: Vec<_> =
        lapsed.map(|old| Condition { status: "False".into(), ..old.clone() }).collect();
    for condition in lapsed.into_iter().chain(holding) {
        conditions::set_by_reason(list, condition.observed_generation(generation), observed.now());
    }
}
