//! What is refused at `kubectl apply`. Creates and updates are checked alike.
//!
//! Where a kind's gate is on, a pass makes the same checks, since the host may serve no webhooks.

mod logql;
mod rules;

use pintle_sdk::prelude::*;
pub use rules::{NAMESPACE_LABELS, rule_faults};

use crate::api::{
    Address, AlertingRule, Attribute, LokiStack, Mode, Otlp, RecordingRule, RulerConfig, RulerSpec,
    Spec, items, number,
};
use crate::config::openshift_labels;
use crate::schemas::{Repeats, Schemas};
use crate::settings::{Gates, Settings};

pub fn stack(
    review: &Review<LokiStack>,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    let (spec, old) = (&review.object.spec, review.old.as_ref());
    // What a client sends as status is not stored, so it proves nothing.
    let recorded = old.map_or(&[][..], LokiStack::recorded_schemas);
    let edited = old.is_none_or(|old| json!(old.spec) != json!(spec));
    let repeats = if edited { Repeats::Count } else { Repeats::Pass };
    verdict
        .denials
        .extend(Schemas::check(&spec.storage.schemas, recorded, repeats, observed.now()).err());
    verdict.denials.extend(spec_faults(spec));
    Ok(())
}

pub fn admit<T: Checked>(
    review: &Review<T>,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    verdict.denials.extend(review.object.faults(&observed.config::<Settings>()?.feature_gates));
    Ok(())
}

/// Warns on an object that got past admission. Its author may not see the stack's Events.
pub fn recheck<T: Checked>(
    object: &T,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    match object.faults(&observed.config::<Settings>()?.feature_gates).into_iter().next() {
        Some(fault) => Err(Halt::Invalid(fault)),
        None => Ok(desired.complete()),
    }
}

/// A kind that is right or wrong by itself.
pub trait Checked {
    fn faults(&self, gates: &Gates) -> Vec<String>;
}

impl Checked for AlertingRule {
    fn faults(&self, gates: &Gates) -> Vec<String> {
        rule_faults(&self.metadata, &self.spec, gates)
    }
}

impl Checked for RecordingRule {
    fn faults(&self, gates: &Gates) -> Vec<String> {
        rule_faults(&self.metadata, &self.spec, gates)
    }
}

impl Checked for RulerConfig {
    fn faults(&self, _: &Gates) -> Vec<String> {
        ruler_faults(&self.spec)
    }
}

/// All but the schemas, which have a reason of `Degraded` to themselves.
pub fn spec_faults(spec: &Spec) -> Vec<String> {
    let mut faults = Vec::new();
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

pub fn ruler_faults(spec: &RulerSpec) -> Vec<String> {
    let overrides = spec.overrides.iter().flatten();
    let overrides =
        overrides.map(|(tenant, it)| (format!("spec.overrides.{tenant}"), &it.alertmanager));
    let all = [("spec".to_owned(), &spec.alertmanager)].into_iter().chain(overrides);
    all.filter_map(|(path, alertmanager)| {
        let header = alertmanager.as_ref()?.client.as_ref()?.header_auth.as_ref()?;
        (header.credentials.is_some() && header.credentials_file.is_some())
            .then(|| format!("{path}.alertmanager.client.headerAuth: set credentials or credentialsFile, not both"))
    })
    .collect()
}
