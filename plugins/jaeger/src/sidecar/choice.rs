//! Which instance a Deployment's agent reports to.
//!
//! Invariant: an instance decides what runs in its agents, so one in another namespace is chosen
//! only if that namespace is trusted.

use pintle_sdk::build::non_empty;
use pintle_sdk::k8s::api::core::v1::Namespace;
use pintle_sdk::names::label_value;
use pintle_sdk::prelude::*;

use super::{INJECT, INJECTED, Target};
use crate::live::{self, text};
use crate::spec::Jaeger;

const DELETION: &[&str] = &["/metadata/deletionTimestamp"];

#[derive(Clone)]
pub struct Choice {
    pub namespace: String,
    pub name: String,
}

pub(super) fn choose(target: &Target, observed: &Observed) -> Result<Option<Choice>, Halt> {
    let wish = wish(target, observed)?;
    if wish.eq_ignore_ascii_case("true") {
        return any(target, observed);
    }
    named(&wish, target.namespace(), observed)
}

fn wish(target: &Target, observed: &Observed) -> Result<String, Halt> {
    match target.annotation(INJECT).and_then(non_empty) {
        Some(own) => Ok(own.to_owned()),
        // Not knowing what the Namespace asks for takes no agent away.
        None if are_namespaces_withheld(observed) => {
            Ok(target.label(INJECTED).unwrap_or_default().to_owned())
        }
        None => wish_of_namespace(target.namespace(), observed),
    }
}

/// The instance that a name means to a Deployment in `namespace`: the one beside it, else any
/// that is trusted.
pub fn named(name: &str, namespace: &str, observed: &Observed) -> Result<Option<Choice>, Halt> {
    if ["", "true", "false"].iter().any(|word| name.eq_ignore_ascii_case(word)) {
        return Ok(None);
    }
    // Looking beside it first spares most Deployments a subscription to every instance.
    let beside = observed.in_namespace(namespace).fields(DELETION).get_as(Jaeger::KIND, name)?;
    if let Some(choice) = beside.and_then(candidate) {
        return Ok(Some(choice));
    }
    let mut all = candidates(observed)?;
    // A label holds only the start of a long name.
    all.retain(|choice| choice.name == name || label_value(&choice.name) == name);
    let beside = all.iter().find(|choice| choice.namespace == namespace);
    Ok(beside.or_else(|| all.iter().find(|choice| observed.is_trusted(&choice.namespace))).cloned())
}

/// Whether a Deployment that has got no instance asks for one that only trust is lacking for.
pub(super) fn is_passed_over(target: &Target, observed: &Observed) -> Result<bool, Halt> {
    let wish = wish(target, observed)?;
    if ["", "false"].iter().any(|word| wish.eq_ignore_ascii_case(word)) {
        return Ok(false);
    }
    let mut all = candidates(observed)?;
    all.retain(|choice| wish.eq_ignore_ascii_case("true") || choice.name == wish);
    Ok(!all.is_empty()
        && all
            .iter()
            .all(|it| it.namespace != target.namespace() && !observed.is_trusted(&it.namespace)))
}

/// What `true` means. A Deployment stays with its instance, so a new one takes no agent away.
fn any(target: &Target, observed: &Observed) -> Result<Option<Choice>, Halt> {
    let namespace = target.namespace();
    if let Some(current) = named(target.label(INJECTED).unwrap_or_default(), namespace, observed)? {
        return Ok(Some(current));
    }
    if let Some(shared) = named(&wish_of_namespace(namespace, observed)?, namespace, observed)? {
        return Ok(Some(shared));
    }
    let mut all = candidates(observed)?;
    match all.iter().any(|choice| choice.namespace == namespace) {
        true => all.retain(|choice| choice.namespace == namespace),
        false => all.retain(|choice| observed.is_trusted(&choice.namespace)),
    }
    Ok(all.pop().filter(|_| all.is_empty()))
}

/// A host that watches only some namespaces is not meant to list them all.
fn are_namespaces_withheld(observed: &Observed) -> bool {
    observed.watched_namespaces().is_empty()
        && observed.availability(Namespace::KIND) != Availability::Available
}

/// Empty if it has none, or cannot be read.
fn wish_of_namespace(namespace: &str, observed: &Observed) -> Result<String, Halt> {
    const POINTER: &str = "/metadata/annotations/sidecar.jaegertracing.io~1inject";
    if observed.availability(Namespace::KIND) != Availability::Available {
        return Ok(String::new());
    }
    Ok(text(&live::field(observed, Namespace::KIND, namespace, POINTER)?).to_owned())
}

fn candidates(observed: &Observed) -> Result<Vec<Choice>, Halt> {
    let all = observed.everywhere().fields(DELETION).list_as(Jaeger::KIND, "")?;
    Ok(all.into_iter().filter_map(candidate).collect())
}

/// An instance that is being deleted is none.
fn candidate(jaeger: Value) -> Option<Choice> {
    let metadata = &jaeger["metadata"];
    metadata["deletionTimestamp"].is_null().then(|| Choice {
        namespace: text(&metadata["namespace"]).to_owned(),
        name: text(&metadata["name"]).to_owned(),
    })
}
