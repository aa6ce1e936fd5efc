//! The defaults and the name of the Glance, shared by admission and reconcile.
//!
//! Applying the defaults twice changes nothing more, so reconcile need not know whether a webhook ran.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;

use crate::api::*;
use crate::peers::Glance;

const DAILY: &str = "1 0 * * *";
const PLACEHOLDER_BACKEND: &str = "[DEFAULT]\nenabled_backends=backend1:type1 # CHANGE_ME";
const ROUTER_TIMEOUT: &str = "haproxy.router.openshift.io/timeout";
/// A copy of the router's timeout. While the two agree, the value is ours to change.
const OUR_TIMEOUT: &str = "api.glance.openstack.org/timeout";

/// `spec.glance` with its defaults filled in.
pub struct Defaulted {
    pub template: Template,
    /// Only for APIs that exist.
    pub overrides: BTreeMap<String, ApiOverride>,
}

impl Defaulted {
    pub fn new(section: &Section) -> Self {
        let template = template(section.template.clone().unwrap_or_default());
        let mut overrides = section.api_overrides.clone().unwrap_or_default();
        overrides.retain(|api, _| template.apis.contains_key(api));
        for (name, api) in template.apis.iter().filter(|(_, api)| api.r#type != Layout::Edge) {
            let route = overrides.entry(name.clone()).or_default().route.get_or_insert_default();
            let annotations = &mut route.metadata.get_or_insert_default().annotations;
            route_timeout(annotations.get_or_insert_default(), api.api_timeout.unwrap_or_default());
        }
        Self { template, overrides }
    }
}

fn template(mut template: Template) -> Template {
    let timeout = fill_number(&mut template.api_timeout, 60);
    let purge = template.db_purge.get_or_insert_default();
    fill_number(&mut purge.age, 30);
    fill(&mut purge.schedule, DAILY);
    let storage = template.storage.get_or_insert_default();
    if given(&storage.storage_request).is_none() {
        storage.external = Some(true);
    }
    // The stock CRDs require these three, even if empty.
    template.secret.get_or_insert_default();
    template.database_instance.get_or_insert_default();
    template.image_cache.get_or_insert_default();

    if template.apis.is_empty() {
        template.apis.insert("default".into(), Api { replicas: Some(0), ..Api::default() });
        template.keystone_endpoint = None;
        fill(&mut template.custom_service_config, PLACEHOLDER_BACKEND);
    }
    let only_one = template.apis.len() == 1;
    for (name, api) in &mut template.apis {
        fill_number(&mut api.api_timeout, timeout);
        let cache = api.image_cache.get_or_insert_default();
        fill(&mut cache.cleaner_scheduler, "*/30 * * * *");
        fill(&mut cache.pruner_scheduler, DAILY);
        if only_one {
            fill(&mut template.keystone_endpoint, name);
        }
    }
    template
}

fn fill_number(number: &mut Option<i64>, default: i64) -> i64 {
    *number.insert(number.filter(|&number| number != 0).unwrap_or(default))
}

fn route_timeout(annotations: &mut Labels, seconds: i64) {
    let router = annotations.get(ROUTER_TIMEOUT);
    if router.is_some() && router != annotations.get(OUR_TIMEOUT) {
        annotations.remove(OUR_TIMEOUT);
    } else {
        annotations
            .extend([ROUTER_TIMEOUT, OUR_TIMEOUT].map(|key| (key.into(), format!("{seconds}s"))));
    }
}

/// The control plane's bus, with the deprecated field standing in for a missing cluster.
pub fn shared_bus(spec: &Spec) -> Option<Bus> {
    bus(&spec.notifications_bus, &spec.notifications_bus_instance)
}

pub fn bus(bus: &Option<Bus>, deprecated: &Option<String>) -> Option<Bus> {
    let mut bus = bus.clone().unwrap_or_default();
    if bus.cluster.is_empty() {
        bus.cluster = given(deprecated)?.into();
    }
    Some(bus)
}

/// The Glance's name. A unique one that nobody chose is that of the Glance which is running, so
/// that neither turning `uniquePodNames` on nor clearing `serviceName` replaces the service.
pub fn glance_name(plane: &OpenStackControlPlane, section: &Section, glances: &[Glance]) -> String {
    if !section.unique_pod_names {
        return "glance".into();
    }
    let ours = glances.iter().filter(|glance| plane.controls(&glance.metadata));
    let running = ours.max_by_key(|glance| {
        (glance.metadata.deletion_timestamp.is_none(), &glance.metadata.creation_timestamp)
    });
    given(&section.service_name).or(running.map(Glance::name)).map(String::from).unwrap_or_else(
        || {
            let uid = plane.metadata.uid.as_deref().unwrap_or_default();
            format!("glance-{uid:.5}")
        },
    )
}
