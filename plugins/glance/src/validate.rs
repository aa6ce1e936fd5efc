//! What makes a spec invalid. Admission refuses it, and reconcile changes nothing for it.

use pintle_sdk::duration;
use pintle_sdk::names::is_dns_label;
use pintle_sdk::prelude::*;

use crate::api::*;
use crate::defaults::Defaulted;
use crate::own_certificate;

pub const TEMPLATE: &str = "spec.glance.template";

/// The faults in what all services share, which count even if Glance is disabled.
pub fn shared(plane: &OpenStackControlPlane) -> Vec<String> {
    let mut faults = Vec::from_iter(topology("spec", &plane.spec.topology_ref, plane));
    if plane.spec.notifications_bus.as_ref().is_some_and(|bus| given(&bus.user).is_some()) {
        faults.push(
            "spec.notificationsBus.user: services cannot share a user; set it in each template"
                .into(),
        );
    }
    faults
}

/// The faults of an enabled Glance that is to be called `name`.
pub fn glance(plane: &OpenStackControlPlane, glance: &Defaulted, name: &str) -> Vec<String> {
    let (spec, template) = (&plane.spec, &glance.template);
    let mut faults = Vec::new();
    for (field, service) in
        [("galera", &spec.galera), ("memcached", &spec.memcached), ("keystone", &spec.keystone)]
    {
        if !service.as_ref().is_some_and(|service| service.enabled) {
            faults.push(format!(
                "spec.{field}.enabled: Glance needs it; enable it or disable Glance"
            ));
        }
    }
    if !is_dns_label(name) {
        faults.push(format!("spec.glance.serviceName: {name:?} {NO_LABEL}"));
    }
    faults.extend(lifetime("spec.tls.ingress", spec.tls.public()));
    faults.extend(lifetime("spec.tls.podLevel.internal", spec.tls.internal()));
    faults.extend(topology(TEMPLATE, &template.topology_ref, plane));
    faults.extend(keystone_endpoint(template));
    for (api_name, api) in &template.apis {
        let path = format!("{TEMPLATE}.glanceAPIs.{api_name}");
        faults.extend(api_name_fault(&path, api_name, api.r#type, name));
        faults.extend(topology(&path, &api.topology_ref, plane));
        faults.extend(backend(&path, api, template));
        faults.extend(api.r#override.iter().flat_map(|overrides| pod_overrides(&path, overrides)));
    }
    faults.extend(own_certificate::faults(glance));
    faults
}

fn lifetime(path: &str, issuing: Option<&Issuing>) -> Option<String> {
    let cert = issuing?.cert.as_ref()?;
    [("duration", &cert.duration), ("renewBefore", &cert.renew_before)].iter().find_map(
        |(field, text)| {
            duration::parse(given(text)?).err().map(|fault| format!("{path}.cert.{field}: {fault}"))
        },
    )
}

fn topology(
    path: &str,
    topology: &Option<TopologyRef>,
    plane: &OpenStackControlPlane,
) -> Option<String> {
    let other = given(&topology.as_ref()?.namespace).filter(|&other| other != plane.namespace())?;
    Some(format!(
        "{path}.topologyRef.namespace: {other:?} is not the control plane's; leave it out"
    ))
}

fn keystone_endpoint(template: &Template) -> Option<String> {
    let name = template.keystone_endpoint.as_deref().unwrap_or_default();
    let fault = match template.apis.get(name) {
        None => "is not in glanceAPIs",
        Some(api) if api.r#type == Layout::Edge => "is an edge API",
        Some(_) => return None,
    };
    Some(format!("{TEMPLATE}.keystoneEndpoint: {name:?} {fault}; name a split or single API"))
}

fn api_name_fault(path: &str, api: &str, layout: Layout, glance: &str) -> Option<String> {
    // The StatefulSet is GLANCE-API-TYPE, and its Pods' revision label adds 11 to at most 63.
    let limit = 50usize.saturating_sub(glance.len() + layout.name().len());
    if api.len() > limit {
        return Some(format!("{path}: the name is too long; use at most {limit} characters"));
    }
    (!is_dns_label(api)).then(|| format!("{path}: the name {NO_LABEL}"))
}

const NO_LABEL: &str = "is not a DNS label; use lower-case letters, digits and inner hyphens";

/// The two halves of a split API have separate volumes, so neither would see the other's images.
fn backend(path: &str, api: &Api, template: &Template) -> Option<String> {
    let configs = [&api.custom_service_config, &template.custom_service_config];
    let backends =
        configs.into_iter().flatten().map(|text| backends(text)).find(|all| !all.is_empty());
    let on_file = matches!(backends.as_deref(), None | Some(["file"]));
    (on_file && api.r#type == Layout::Split && api.replicas != Some(0)).then(|| {
        format!(
            "{path}: a split API cannot use the file backend; set another in the \
             enabled_backends of customServiceConfig, or use type single"
        )
    })
}

/// The types in the first `enabled_backends = name:type, …` line.
fn backends(config: &str) -> Vec<&str> {
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    let list =
        settings.find(|(key, _)| key.trim() == "enabled_backends").map_or("", |(_, list)| list);
    let entries = list.split(',').filter(|entry| !entry.trim().is_empty());
    entries.map(|entry| entry.split_once(':').map_or("", |(_, kind)| kind.trim())).collect()
}

fn pod_overrides(path: &str, overrides: &PodOverrides) -> Vec<String> {
    let endpoints = overrides.service.iter().flat_map(|services| services.keys());
    let mut faults: Vec<_> = endpoints
        .filter(|endpoint| !["public", "internal"].contains(&endpoint.as_str()))
        .map(|endpoint| format!("{path}.override.service.{endpoint}: use public or internal"))
        .collect();
    let Some(probes) = &overrides.probes else { return faults };
    for (field, probe) in [
        ("livenessProbes", &probes.liveness_probes),
        ("readinessProbes", &probes.readiness_probes),
        ("startupProbes", &probes.startup_probes),
    ] {
        let fault = probe.as_ref().and_then(probe_fault);
        faults.extend(fault.map(|fault| format!("{path}.override.probes.{field}.{fault}")));
    }
    faults
}

fn probe_fault(probe: &Probe) -> Option<&'static str> {
    if given(&probe.r#type) == Some("Exec") {
        let missing = probe.command.as_ref().is_none_or(Vec::is_empty);
        missing.then_some("command: an Exec probe needs one")
    } else {
        given(&probe.path).filter(|path| !path.starts_with('/')).and(Some("path: begin it with /"))
    }
}

#[cfg(test)]
mod tests {
    use super::backends;

    #[test]
    fn reads_the_first_live_backends_line() {
        for (config, types) in [
            ("", &[][..]),
            ("[DEFAULT]\nenabled_backends=a:rbd", &["rbd"]),
            ("  enabled_backends = a:file , b:swift\r\n", &["file", "swift"]),
            ("# enabled_backends = a:rbd", &[]),
            ("#enabled_backends = a:rbd\nenabled_backends = b:file", &["file"]),
            ("enabled_backends = a:s3\nenabled_backends = b:file", &["s3"]),
            ("enabled_backends_old = a:rbd", &[]),
            ("enabled_backends =", &[]),
            ("enabled_backends = file", &[""]),
        ] {
            assert_eq!(backends(config), types, "{config:?}");
        }
    }
}
