//! One pass over a stack.
//!
//! Invariants: while a check fails, no child but a certificate is written, and none is deleted.
//! The status lists a schema before Loki's config does.

use pintle_sdk::prelude::*;
use pintle_sdk::{Fault, Outline};

use crate::api::LokiStack;
use crate::network::Egress;
use crate::settings::Settings;
use crate::stack::Stack;
use crate::{certificates, children, schema_record, schemas, status, take_over, unused};

pub fn managed(stack: &Outline, _: &Observed) -> Result<(), Halt> {
    match stack.spec_text("managementState").as_deref() {
        Some("Unmanaged") => Err(Halt::Paused),
        _ => Ok(()),
    }
}

pub fn stack(
    parent: &LokiStack,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    if let Some(delay) = schemas::next_change(&parent.spec.storage.schemas, observed.now()) {
        desired.wake_after(delay);
    }
    schema_record::back_up(parent, observed, desired);
    let settings: Settings = observed.config()?;
    let gates = &settings.feature_gates;
    match pass(parent, &settings, observed, desired) {
        Ok(Pass::Listed { without_roles, rules_left_out }) => {
            without_roles.iter().for_each(|fault| desired.warning(fault.reason, &fault.message));
            let fault = without_roles.or(status::refused(&observed.refusals()));
            status::report(parent, gates, fault, rules_left_out, observed, desired)?;
            Ok(desired.complete())
        }
        Ok(Pass::Waiting(what)) => Err(Halt::Waiting(what)),
        Err(fault) => {
            let halt = desired.stop(fault.reason, &fault.message);
            status::withdraw(desired);
            // The rule files stay as they are, and so does what they lack.
            let rules_left_out = status::rules_left_out(parent);
            status::report(parent, gates, Some(fault), rules_left_out, observed, desired)?;
            Err(halt)
        }
    }
}

/// In place of [`stack`] for a spec with a field that the plugin does not know.
pub fn unreadable(
    parent: &Value,
    fault: String,
    observed: &Observed,
    desired: &mut Desired,
) -> Halt {
    status::report_unreadable(parent, Fault::invalid(&fault), observed, desired);
    Halt::Invalid(fault)
}

enum Pass {
    /// Every child has been asked for, but for the cluster-wide roles that it cannot have.
    Listed {
        without_roles: Option<Fault>,
        rules_left_out: Option<String>,
    },
    Waiting(String),
}

fn pass(
    parent: &LokiStack,
    settings: &Settings,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Pass, Fault> {
    let mark = certificates::maintain(parent, settings, observed, desired)?;
    let mut stack = Stack::resolve(parent, settings, mark, observed)?;
    let egress = match Egress::of(&stack, observed) {
        Err(Halt::Waiting(cause)) => {
            desired.warning("StoragePortUnknown", &cause);
            return Ok(Pass::Waiting(cause));
        }
        known => known?,
    };
    if parent.recorded_schemas() != stack.schemas.periods {
        status::record_schemas(&stack, desired);
        return Ok(Pass::Waiting("the status does not list the schemas yet".into()));
    }
    stack.is_unexposed = take_over::is_unexposed(parent, stack.gates, observed, desired)?;
    let without_roles = children::ask_for(&stack, &egress, observed, desired)?;
    status::confirm(&stack, &egress, desired);
    warn_of_unused(&stack, desired);
    Ok(Pass::Listed {
        without_roles,
        rules_left_out: stack.ruler.as_ref().and_then(|ruler| ruler.left_out.summary()),
    })
}

fn warn_of_unused(stack: &Stack, desired: &mut Desired) {
    let own = unused::of_stack(stack.spec, stack.gates);
    if !own.is_empty() {
        desired.warning(unused::REASON, own.join(". "));
    }
    let settings = stack.ruler.iter().flat_map(|ruler| &ruler.settings);
    for fields in settings.map(unused::of_ruler).filter(|fields| !fields.is_empty()) {
        let message = format!("RulerConfig {}: {}", stack.names.stack, fields.join(". "));
        desired.warning(unused::REASON, message);
    }
}
