//! What the Glance takes from the control plane where its template is silent.

use pintle_sdk::k8s::api::core::v1::Secret;
use pintle_sdk::prelude::*;

use crate::api::{Template, TopologyRef, fill, given};
use crate::certificates::CA_BUNDLE;
use crate::defaults::{bus, shared_bus};
use crate::reconcile::Context;

pub fn template(context: &Context, mut template: Template) -> Template {
    let (plane, spec) = (context.plane, &context.plane.spec);
    fill(&mut template.secret, &spec.secret);
    fill(&mut template.database_instance, "openstack");
    fill(&mut template.storage.get_or_insert_default().storage_class, &spec.storage_class);

    // For these two an empty value opts out, and only an absent one inherits.
    let selector = template.node_selector.or_else(|| spec.node_selector.clone());
    template.node_selector = selector.filter(|selector| !selector.is_empty());
    let topology = template.topology_ref.or_else(|| {
        let name = spec.topology_ref.as_ref()?.name.clone();
        Some(TopologyRef { name, namespace: Some(plane.namespace().into()) })
    });
    template.topology_ref = topology.filter(|topology| given(&topology.name).is_some());

    for mounts in spec.extra_mounts.iter().flatten() {
        template.extra_mounts.get_or_insert_default().push(mounts.clone());
    }
    let deprecated = template.notification_bus_instance.take();
    template.notifications_bus =
        bus(&template.notifications_bus, &deprecated).or_else(|| shared_bus(spec));

    if let Some(bundle) = ca_bundle(context) {
        for api in template.apis.values_mut() {
            api.tls.get_or_insert_default().ca_bundle_secret_name = Some(bundle.into());
        }
    }
    template
}

fn ca_bundle<'a>(context: &Context<'a>) -> Option<&'a str> {
    let tls = context.plane.status.as_ref().and_then(|status| status.tls.as_ref());
    let named = tls.and_then(|tls| given(&tls.ca_bundle_secret_name));
    named.or_else(|| context.observed.exists(Secret::KIND, CA_BUNDLE).then_some(CA_BUNDLE))
}
