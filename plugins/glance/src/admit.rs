//! Admission: writes the defaults into the spec, and refuses what reconcile would not act on.
//!
//! Only Glance's section, the notifications bus and one label are ever changed.

use pintle_sdk::prelude::*;
use pintle_sdk::prune;

use crate::api::*;
use crate::defaults::{Defaulted, glance_name, shared_bus};
use crate::own_certificate;
use crate::peers::{Glance, OpenStackVersion};
use crate::validate::{self, TEMPLATE};

pub fn admit(
    review: &Review<Value>,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    let mut plane = read(&review.object)?;
    let creating = review.old.is_none();
    let old = review.old.as_ref().and_then(|old| read(old).ok());
    let old_template = old.and_then(|old| old.spec.glance?.template).unwrap_or_default();

    let mut object = review.object.clone();
    let label = &mut object["metadata"]["labels"]["core.openstack.org/openstackcontrolplane"];
    if label.is_null() {
        *label = json!("");
    }
    if given(&plane.spec.notifications_bus_instance).is_some() {
        object["spec"]["notificationsBus"] = prune::nulls(json!(shared_bus(&plane.spec)));
        object["spec"].as_object_mut().map(|spec| spec.remove("notificationsBusInstance"));
    }
    verdict.denials.extend(validate::shared(&plane));

    if let Some(mut section) = plane.spec.glance.take() {
        if section.unique_pod_names && given(&section.service_name).is_none() {
            section.service_name = Some(unique_name(&plane, &section, creating, observed)?);
        }
        let glance = Defaulted::new(&section);
        if section.enabled {
            let name = glance_name(&plane, &section, &[]);
            verdict.denials.extend(validate::glance(&plane, &glance, &name));
            for doubt in own_certificate::doubts(&plane.spec.tls, &glance) {
                verdict.warn(doubt);
            }
            check_history(&glance.template, (!creating).then_some(&old_template), verdict);
        }
        if section.enabled || section.template.is_some() {
            section.template = Some(glance.template);
            section.api_overrides = Some(glance.overrides);
        }
        object["spec"]["glance"] = prune::nulls(json!(section));
    }
    if creating {
        verdict.denials.extend(neighbours(&plane, observed)?);
    }
    if object != review.object {
        verdict.replace(object);
    }
    Ok(())
}

fn read(object: &Value) -> Result<OpenStackControlPlane, Halt> {
    pintle_sdk::decode_value(object).map_err(Halt::Invalid)
}

fn unique_name(
    plane: &OpenStackControlPlane,
    section: &Section,
    creating: bool,
    observed: &Observed,
) -> Result<String, Halt> {
    if !creating {
        return Ok(glance_name(plane, section, &observed.list::<Glance>("")?));
    }
    // An object that is being created has no UID yet.
    let digits: String = observed.random(5).iter().map(|byte| format!("{:x}", byte % 16)).collect();
    Ok(format!("glance-{digits}"))
}

/// Deprecations, and the rules for what an update may change. `old` is none on creation.
fn check_history(template: &Template, old: Option<&Template>, verdict: &mut Verdict) {
    if let Some(instance) = given(&template.notification_bus_instance) {
        let field = format!("{TEMPLATE}.notificationBusInstance");
        verdict.warn(format!("{field} is deprecated; use notificationsBus.cluster"));
        let cluster = template.notifications_bus.as_ref().map_or("", |bus| &bus.cluster);
        if old.is_some_and(|old| given(&old.notification_bus_instance) != Some(instance)) {
            verdict.deny(format!("{field}: it can only be removed; set notificationsBus.cluster"));
        } else if old.is_some() && !cluster.is_empty() && cluster != instance {
            verdict.deny(format!("{field}: it differs from notificationsBus.cluster; remove it"));
        }
    }
    let Some(old) = old else { return };
    for (name, api) in &template.apis {
        let field = format!("{TEMPLATE}.glanceAPIs.{name}.type");
        if let Some(was) = old.apis.get(name).map(|api| api.r#type).filter(|&was| was != api.r#type)
        {
            let was = was.name();
            verdict
                .deny(format!("{field}: it cannot change from {was}; add an API of another name"));
        }
        if api.r#type == Layout::Split {
            verdict.warn(format!("{field}: split is deprecated; use single for new APIs"));
        }
    }
}

/// A namespace holds one control plane, and the OpenStackVersion of that name.
fn neighbours(plane: &OpenStackControlPlane, observed: &Observed) -> Result<Vec<String>, Halt> {
    let mut faults = Vec::new();
    for (kind, fix) in [
        (OpenStackControlPlane::KIND, "use another namespace"),
        (OpenStackVersion::KIND, "give the control plane that name"),
    ] {
        for other in observed.fields(&["/metadata/name"]).list_as::<Value>(kind, "")? {
            let (kind, name) = (kind.kind, &other["metadata"]["name"]);
            if name != plane.name() {
                faults
                    .push(format!("metadata.name: the namespace already has {kind} {name}; {fix}"));
            }
        }
    }
    Ok(faults)
}
