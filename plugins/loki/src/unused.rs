//! The fields that are set, but that the rest of the spec or the gates leave with nothing to do.

use crate::api::{Mode, NotificationQueue, Provider, RulerSpec, Spec, items, number};
use crate::component::Component::{Compactor, Gateway, Ruler};
use crate::settings::Gates;

pub const REASON: &str = "IneffectiveField";

/// Each starts with its field.
pub fn of_stack(spec: &Spec, gates: &Gates) -> Vec<String> {
    let compactors = spec.template(Compactor).and_then(|template| number(template.replicas));
    let takes_ca = matches!(spec.storage.secret.provider, Provider::S3 | Provider::Swift);
    let has_gateway = gates.has_gateway(spec);
    let mut fields = vec![
        (
            "template.compactor.replicas",
            compactors > Some(1),
            "two compactors would corrupt the index",
        ),
        (
            "template.gateway",
            spec.template(Gateway).is_some() && !has_gateway,
            "there is no gateway",
        ),
        ("template.ruler", spec.template(Ruler).is_some() && !spec.has_ruler(), "rules are off"),
        ("storage.tls", spec.storage.tls.is_some() && !takes_ca, "only S3 and Swift take a CA"),
        ("tenants", spec.tenants.is_some() && !has_gateway, "the lokiStackGateway gate is false"),
    ];
    if let Some(rules) = spec.rules.as_ref().filter(|rules| rules.enabled) {
        let is_idle = rules.namespace_selector.is_some() && rules.selector.is_none();
        fields.push(("rules.namespaceSelector", is_idle, "with no selector, no rule is loaded"));
    }
    if let Some(tenants) = spec.tenants.as_ref().filter(|_| has_gateway) {
        const OTHER_MODE: &str = "it is for another mode";
        const NO_TLS: &str = "the httpEncryption gate is off";
        let (mode, is_plain) = (tenants.mode, !gates.http_encryption);
        let (openshift, passthrough) = (tenants.openshift.as_ref(), tenants.passthrough.as_ref());
        let labels =
            openshift.is_some_and(|it| it.otlp.is_some()) && mode == Mode::OpenshiftNetwork;
        let both =
            items(&tenants.authentication).iter().any(|it| it.oidc.is_some() && it.mtls.is_some());
        let by_certificate = items(&tenants.authentication).iter().any(|it| it.mtls.is_some());
        fields.extend([
            ("tenants.authentication[].mTLS", by_certificate && is_plain, NO_TLS),
            ("tenants.openshift", openshift.is_some() && !mode.is_openshift(), OTHER_MODE),
            ("tenants.openshift.otlp", labels, OTHER_MODE),
            ("tenants.passthrough", passthrough.is_some() && mode != Mode::Passthrough, OTHER_MODE),
            (
                "tenants.passthrough.ca",
                passthrough.is_some_and(|it| it.ca.is_some()) && is_plain,
                NO_TLS,
            ),
            ("tenants.gateway.tls", tenants.tls().is_some() && is_plain, NO_TLS),
            ("tenants.authentication[].mTLS", both, "the tenant's oidc wins"),
        ]);
    }
    told("spec", fields).collect()
}

/// Each starts with its field.
pub fn of_ruler(spec: &RulerSpec) -> Vec<String> {
    const SHARED: &str = "Loki has one for all tenants";
    // A CRD fills in these defaults, so only another value was the author's.
    let usual = NotificationQueue::default();
    let mut unused = Vec::new();
    for (path, alertmanager) in spec.alertmanagers() {
        let is_v1 = alertmanager.enable_v2 == Some(false);
        let mut fields = vec![("enableV2", is_v1, "Loki speaks only version 2 of the API")];
        let is_override = path.starts_with("spec.overrides");
        if let Some(own) = alertmanager.notification_queue.as_ref().filter(|_| is_override) {
            let tolerates = own.for_outage_tolerance != usual.for_outage_tolerance;
            fields.extend([
                ("notificationQueue.capacity", own.capacity != usual.capacity, SHARED),
                ("notificationQueue.forOutageTolerance", tolerates, SHARED),
                (
                    "notificationQueue.forGracePeriod",
                    own.for_grace_period != usual.for_grace_period,
                    SHARED,
                ),
                ("notificationQueue.resendDelay", own.resend_delay != usual.resend_delay, SHARED),
            ]);
        }
        unused.extend(told(&path, fields));
    }
    let is_idle =
        spec.remote_write.as_ref().is_some_and(|it| it.enabled.is_none() && it.client.is_some());
    unused.extend(told(
        "spec",
        vec![("remoteWrite.client", is_idle, "remoteWrite.enabled is not true")],
    ));
    unused
}

/// Each row is a field, whether it is set in vain, and why it would be.
fn told(path: &str, fields: Vec<(&str, bool, &str)>) -> impl Iterator<Item = String> {
    let unused = fields.into_iter().filter(|(_, is_unused, _)| *is_unused);
    unused.map(move |(field, _, cause)| format!("{path}.{field}: has no effect, as {cause}"))
}
