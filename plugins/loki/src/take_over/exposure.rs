//! Keeps a take-over from opening a way into a stack.
//!
//! The stock operator makes a Route only in the OpenShift modes, and has no policy for the clients of
//! a stack with no gateway. A stack that comes without either is annotated to stay so.

use pintle_sdk::k8s::api::core::v1::ConfigMap;
use pintle_sdk::k8s::api::networking::v1::NetworkPolicy;
use pintle_sdk::openshift::ROUTE;
use pintle_sdk::prelude::*;
use pintle_sdk::take_over;

use crate::api::{LokiStack, is_on};
use crate::component::Names;
use crate::network::CLIENT_POLICY;
use crate::settings::Gates;

const ANNOTATION: &str = "loki.grafana.com/unexposed";

/// Asks for the annotation, in a wave before the children that would no longer show the need for it.
pub fn is_unexposed(
    stack: &LokiStack,
    gates: &Gates,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<bool, Halt> {
    if let Some(value) = stack.annotation(ANNOTATION) {
        return Ok(value != "false");
    }
    let (names, spec) = (Names::new(stack), &stack.spec);
    let gains_route = gates.openshift.enabled
        && !spec.in_openshift_mode()
        && spec.tenants.as_ref().is_some_and(|tenants| !is_on(tenants.disable_ingress));
    let (kind, name) = match gates.has_gateway(spec) {
        true if gains_route => (ROUTE, names.stack.to_owned()),
        false if spec.has_policies() => (NetworkPolicy::KIND, names.of(CLIENT_POLICY)),
        _ => return Ok(false),
    };
    if !take_over::is_unadopted(ConfigMap::KIND, &names.of("config"), observed)?
        || observed.exists(kind, &name)
    {
        return Ok(false);
    }
    desired.amend(stack.reference(), json!({"metadata": {"annotations": {ANNOTATION: "true"}}}));
    desired.next_wave();
    let advice = format!("to get it, set the annotation {ANNOTATION} to false");
    desired.event("Unexposed", format!("it had no {} {name}, and gets none; {advice}", kind.kind));
    Ok(true)
}
