//! One pass over a control plane: check, wait for holds, then credential, endpoints and Glance.
//!
//! Invariant: the Glance is written only when everything that it names exists. Any wait leaves it
//! as it is, and prunes nothing.

use pintle_sdk::prelude::*;

use crate::api::OpenStackControlPlane;
use crate::children::Children;
use crate::config::Config;
use crate::defaults::{Defaulted, glance_name};
use crate::peers::{Glance, Route};
use crate::release::Release;
use crate::status::{Change, Report, State};
use crate::{credential, endpoints, inherit, own_certificate, validate};

/// What the parts of a pass have in common.
pub struct Context<'a> {
    pub plane: &'a OpenStackControlPlane,
    pub observed: Observed<'a>,
    pub config: Config,
    /// The Glance's name.
    pub name: &'a str,
    /// The Glance, if it exists and the control plane controls it.
    pub live: Option<&'a Glance>,
}

pub fn reconcile(
    plane: &OpenStackControlPlane,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    if let Some(section) = plane.spec.enabled_glance() {
        for doubt in own_certificate::doubts(&plane.spec.tls, &Defaulted::new(section)) {
            desired.warning("RouteTLS", &doubt);
        }
    }
    let mut report = Report::default();
    let outcome = converge(plane, observed, Children::new(observed, desired), &mut report);
    match (&outcome, &report.ready) {
        _ if plane.spec.enabled_glance().is_none() => report.ready = Change::Remove,
        (Err(Halt::Waiting(cause)), Change::Leave) => report.ready = State::waiting(cause).into(),
        (Err(halt), Change::Leave) => report.ready = State::error(halt).into(),
        _ => {}
    }
    if let Change::Set(state) = &report.ready {
        match state.is_true() {
            true => desired.healthy(true),
            false => desired.unhealthy(state.message()),
        }
    }
    report.write(plane.status.clone().unwrap_or_default(), observed, desired);
    outcome
}

/// Puts a spec that does not fit its type in the condition, as any other invalid one.
pub fn unreadable(
    plane: &Value,
    fault: String,
    observed: &Observed,
    desired: &mut Desired,
) -> Halt {
    let section = &plane["spec"]["glance"];
    let disabled = section.is_null() || section["enabled"] == false;
    let ready = if disabled { Change::Remove } else { State::error(&fault).into() };
    // A status that cannot be read cannot be rewritten without losing others' conditions.
    if let Ok(status) = Option::deserialize(&plane["status"]) {
        Report { ready, ..Report::default() }.write(status.unwrap_or_default(), observed, desired);
    }
    Halt::Invalid(fault)
}

fn converge(
    plane: &OpenStackControlPlane,
    observed: &Observed,
    mut children: Children,
    report: &mut Report,
) -> Result<Complete, Halt> {
    refuse(validate::shared(plane))?;
    let glances = observed.list::<Glance>("")?;
    let Some(section) = plane.spec.enabled_glance() else {
        Release::when_free(plane, observed)?;
        *report = Report::withdrawn();
        return children.complete(plane, &glances);
    };
    let name = &glance_name(plane, section, &glances);
    let glance = Defaulted::new(section);
    refuse(validate::glance(plane, &glance, name))?;
    let release = Release::when_free(plane, observed)?;
    let image = release.image()?;
    let live = live(plane, name, &glances)?;
    let context = Context { plane, observed: *observed, config: observed.config()?, name, live };

    let mut template = inherit::template(&context, glance.template);
    credential::attach(&context, section, &mut template, &mut children)?;
    endpoints::attach(&context, &glance.overrides, &mut template, &mut children, report)?;

    let mut object = json!({"metadata": {"annotations": release.annotations()}, "spec": template});
    object["spec"]["containerImage"] = json!(image);
    children.next_wave();
    children
        .write(Glance::KIND, name, object)
        .inspect_err(|cause| report.ready = State::error(cause).into())?;
    let refused = children.refused_updates();
    if let Some((_, cause)) = refused.iter().find(|(kind, _)| *kind == Route::KIND) {
        report.exposed = State::error(cause).into();
    }
    if let Some((_, cause)) = refused.first() {
        return Err(cause.clone());
    }
    report.mirror(plane.status.as_ref(), context.live, image);
    children.complete(plane, &glances)
}

fn refuse(faults: Vec<String>) -> Result<(), Halt> {
    if faults.is_empty() { Ok(()) } else { Err(Halt::Invalid(faults.join(". "))) }
}

/// Stops at another controller's Glance, so that its Services get no Routes from us either.
fn live<'a>(
    plane: &OpenStackControlPlane,
    name: &str,
    glances: &'a [Glance],
) -> Result<Option<&'a Glance>, Halt> {
    let Some(glance) = glances.iter().find(|glance| glance.name() == name) else { return Ok(None) };
    if plane.controls(&glance.metadata) {
        return Ok(Some(glance));
    }
    let mut owners = glance.metadata.owner_references.iter().flatten();
    match owners.find(|owner| owner.controller == Some(true)) {
        Some(owner) => Err(Halt::invalid(format!(
            "Glance {name} belongs to {} {}; delete it, or choose another name with \
             spec.glance.uniquePodNames and serviceName",
            owner.kind, owner.name
        ))),
        None => Ok(None),
    }
}
