//! The stock operator's checks of a LokiStack, beyond what Loki needs.

use crate::api::{Address, Attribute, Mode, Otlp, Spec, items, number};
use crate::config::openshift_labels;
use crate::settings::Gates;

/// Empty unless the gate is on. The schemas have a reason of `Degraded` to themselves.
pub fn spec_faults(spec: &Spec, gates: &Gates) -> Vec<String> {
    let mut faults = Vec::new();
    if !gates.loki_stack_webhook {
        return faults;
    }
    if number(spec.replication_factor).is_some() && spec.replication.is_some() {
        faults.push(
            "spec.replicationFactor: cannot stand beside spec.replication; set replication.factor"
                .into(),
        );
    }
    if spec.ipv6()
        && spec.memberlist().and_then(|it| it.instance_addr_type) == Some(Address::Default)
    {
        faults.push("spec.hashRing.memberlist.instanceAddrType: enableIPv6 needs podIP".into());
    }
    match spec.mode() {
        None | Some(Mode::OpenshiftNetwork) => {}
        Some(Mode::OpenshiftLogging) => {
            faults.extend(dropped_labels(spec, |_| openshift_labels(spec)))
        }
        Some(_) => faults.extend(stream_label_faults(spec)),
    }
    faults
}

/// Choosing OTLP labels turns Loki's default ones off, and a stream needs at least one.
fn stream_label_faults(spec: &Spec) -> Vec<String> {
    let global = spec.global_limits().and_then(|scope| scope.otlp.as_ref());
    if global.is_none() && spec.tenant_limits().next().is_none() {
        return Vec::new();
    }
    let shared = global.map(|otlp| exact(otlp.stream_labels())).unwrap_or_default();
    let mut faults = Vec::new();
    for tenant in spec.tenants.iter().flat_map(|tenants| items(&tenants.authentication)) {
        let name = &tenant.tenant_name;
        let own = spec
            .tenant_limits()
            .find(|(tenant, _)| *tenant == name)
            .and_then(|(_, it)| it.otlp.as_ref());
        if shared.is_empty() && own.is_none_or(|otlp| exact(otlp.stream_labels()).is_empty()) {
            faults.push(format!(
                "spec.limits.tenants.{name}.otlp.streamLabels: name a resource attribute here, or in \
                 spec.limits.global.otlp.streamLabels"
            ));
        }
    }
    faults.extend(dropped_labels(spec, |otlp| {
        [exact(otlp.stream_labels()), shared.clone()].concat()
    }));
    faults
}

/// `labels` gives the stream labels that a block must not drop.
fn dropped_labels<'a>(spec: &'a Spec, labels: impl Fn(&'a Otlp) -> Vec<&'a str>) -> Vec<String> {
    let mut faults = Vec::new();
    for (path, scope) in spec.all_limits() {
        let Some(otlp) = &scope.otlp else { continue };
        let labels = labels(otlp);
        for name in exact(otlp.dropped(|it| &it.resource_attributes)) {
            if labels.contains(&name) {
                faults.push(format!(
                    "{path}.otlp.drop.resourceAttributes: {name:?} is a stream label; keep it"
                ));
            }
        }
    }
    faults
}

/// What a regular expression will match cannot be known here.
fn exact(attributes: &[Attribute]) -> Vec<&str> {
    attributes.iter().filter(|it| !it.is_regex()).map(|it| it.name.as_str()).collect()
}
