//! One pass over a stack.
//!
//! Invariants: while a check fails, no child but a certificate is written, and none is deleted.
//! The status lists a schema before Loki's config does.

use pintle_sdk::prelude::*;

use crate::api::{LokiStack, ManagementState};
use crate::config::Files;
use crate::fault::Fault;
use crate::network::StoragePorts;
use crate::settings::Settings;
use crate::stack::Stack;
use crate::{certificates, monitoring, network, rbac, schemas, status, workloads};

pub fn stack(
    parent: &LokiStack,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    if parent.spec.management_state == ManagementState::Unmanaged {
        return Err(Halt::Paused);
    }
    if let Some(delay) = schemas::next_change(&parent.spec.storage.schemas, observed.now()) {
        desired.wake_after(delay);
    }
    // Asking is also what lets the host write status beside a refused child.
    let refusals = observed.refusals();
    match pass(parent, &observed.config()?, observed, desired) {
        Ok(Pass::Listed { clash }) => {
            status::report(parent, clash.or(status::refused(&refusals)), observed, desired)?;
            Ok(desired.complete())
        }
        Ok(Pass::Waiting(what)) => Err(Halt::Waiting(what)),
        Err(fault) => {
            desired.warning(fault.reason, &fault.message);
            status::withdraw(desired);
            status::report(parent, Some(fault.clone()), observed, desired)?;
            Err(Halt::Waiting(fault.message))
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
    if parent["spec"]["managementState"] == "Unmanaged" {
        return Halt::Paused;
    }
    status::report_unreadable(parent, Fault::invalid(&fault), observed, desired);
    Halt::Invalid(fault)
}

enum Pass {
    /// Every child has been asked for, but one whose name is another stack's.
    Listed {
        clash: Option<Fault>,
    },
    Waiting(String),
}

fn pass(
    parent: &LokiStack,
    settings: &Settings,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Pass, Fault> {
    let mark = certificates::maintain(parent, &settings.feature_gates, observed, desired)?;
    let stack = Stack::resolve(parent, settings, mark, observed)?;
    let ports = match network::storage_ports(&stack, observed)? {
        StoragePorts::Known(ports) => ports,
        StoragePorts::Unknown(cause) => {
            desired.warning("StoragePortUnknown", &cause);
            return Ok(Pass::Waiting(cause));
        }
    };
    if parent.recorded_schemas() != stack.schemas.periods {
        status::record_schemas(&stack, desired);
        return Ok(Pass::Waiting("the status does not list the schemas yet".into()));
    }
    children(&stack, &ports, observed, desired)?;
    status::confirm(&stack, &ports, desired);
    Ok(Pass::Listed { clash: rbac::children(&stack, observed, desired) })
}

fn children(
    stack: &Stack,
    storage_ports: &[i32],
    observed: &Observed,
    desired: &mut Desired,
) -> Result<(), Fault> {
    // All that can fail comes before the first child.
    let config = Files::of(stack);
    let loki = workloads::build(stack, &config.hash(), observed)?;
    let gateway = stack.gateway.as_ref().map(|it| it.build(stack, observed)).transpose()?;

    desired.child(config.into_config_map(stack.names));
    if let Some(gateway) = &gateway {
        gateway.files(desired);
    }
    // A Pod that started on the old files under the new hash would never be restarted.
    desired.next_wave();

    workloads::children(stack, loki, desired);
    if let Some(gateway) = gateway {
        gateway.children(stack, desired);
    }
    if let Some(ruler) = &stack.ruler {
        ruler.children(stack, desired);
    }
    monitoring::children(stack, desired);
    network::children(stack, storage_ports, desired);
    Ok(())
}
