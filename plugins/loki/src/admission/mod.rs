//! What is refused at `kubectl apply`: the [`values`] that Loki could not load, and the stock
//! operator's further checks of each kind whose gate is on.
//!
//! A pass makes the same checks, since the host may serve no webhooks.

mod rules;
mod stack;

use pintle_sdk::Readiness;
use pintle_sdk::prelude::*;
pub use rules::{NAMESPACE_LABELS, rule_faults};
pub use stack::spec_faults;

use crate::api::{AlertingRule, Conditions, LokiStack, RecordingRule, RulerConfig, RulerSpec};
use crate::schemas::{Repeats, Schemas};
use crate::settings::{Gates, Settings};
use crate::timeouts::Timeouts;
use crate::{unused, values};

pub fn stack(
    review: &Review<LokiStack>,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    let gates = &observed.config::<Settings>()?.feature_gates;
    let (spec, old) = (&review.object.spec, review.old.as_ref());
    let edited = old.is_none_or(|old| json!(old.spec) != json!(spec));
    if edited || gates.loki_stack_webhook {
        // What a client sends as status is not stored, so it proves nothing.
        let stored = old.filter(|_| gates.loki_stack_webhook);
        let recorded = stored.map_or(&[][..], LokiStack::recorded_schemas);
        let repeats = if edited { Repeats::Count } else { Repeats::Pass };
        let schemas = Schemas::check(&spec.storage.schemas, recorded, repeats, observed.now());
        verdict.denials.extend(schemas.err());
    }
    verdict.denials.extend(spec_faults(spec, gates));
    if edited {
        verdict.denials.extend(Timeouts::of(spec).err().map(|fault| fault.message));
        verdict.denials.extend(values::stack_faults(spec, gates));
        verdict.warnings.extend(unused::of_stack(spec, gates));
    }
    Ok(())
}

/// An update that leaves the spec alone is not held to its values, so that an object which was
/// stored with a bad one can still be relabelled and released.
pub fn admit<T: Checked>(
    review: &Review<T>,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    let object = &review.object;
    if review.old.as_ref().is_none_or(|old| json!(old)["spec"] != json!(object)["spec"]) {
        verdict.denials.extend(object.value_faults());
        verdict.warnings.extend(object.unused());
    }
    verdict.denials.extend(object.gated_faults(&observed.config::<Settings>()?.feature_gates));
    Ok(())
}

/// Says on the object itself whether it is valid. Its author may not see the stack's Events.
pub fn recheck<T: Checked + Resource>(
    object: &T,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    let gated = object.gated_faults(&observed.config::<Settings>()?.feature_gates);
    // A halt would count as the plugin's failure, and let any author hold up its rollout.
    let fault = object.value_faults().into_iter().chain(gated).next();
    fault.iter().for_each(|fault| desired.warning("Invalid", fault));
    let (status, generation) = (object.status(), object.meta().generation);
    let mut conditions = status.and_then(|it| it.conditions.clone()).unwrap_or_default();
    fault.map_or(Readiness::Ready, Readiness::Failed).set(
        &mut conditions,
        generation,
        observed.now(),
    );
    let observed_generation = status.and_then(|it| it.observed_generation).and(generation);
    desired.status(Conditions { observed_generation, conditions: Some(conditions) });
    Ok(desired.complete())
}

/// A kind that is right or wrong by itself.
pub trait Checked: Serialize {
    fn status(&self) -> Option<&Conditions>;
    fn value_faults(&self) -> Vec<String>;
    fn gated_faults(&self, gates: &Gates) -> Vec<String>;

    fn unused(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Checked for AlertingRule {
    fn status(&self) -> Option<&Conditions> {
        self.status.as_ref()
    }

    fn value_faults(&self) -> Vec<String> {
        values::rule_faults(&self.spec)
    }

    fn gated_faults(&self, gates: &Gates) -> Vec<String> {
        rule_faults(&self.metadata, &self.spec, gates)
    }
}

impl Checked for RecordingRule {
    fn status(&self) -> Option<&Conditions> {
        self.status.as_ref()
    }

    fn value_faults(&self) -> Vec<String> {
        values::rule_faults(&self.spec)
    }

    fn gated_faults(&self, gates: &Gates) -> Vec<String> {
        rule_faults(&self.metadata, &self.spec, gates)
    }
}

impl Checked for RulerConfig {
    fn status(&self) -> Option<&Conditions> {
        self.status.as_ref()
    }

    fn value_faults(&self) -> Vec<String> {
        values::ruler_faults(&self.spec)
    }

    fn gated_faults(&self, gates: &Gates) -> Vec<String> {
        ruler_faults(&self.spec, gates)
    }

    fn unused(&self) -> Vec<String> {
        unused::of_ruler(&self.spec)
    }
}

/// Empty unless the gate is on.
pub fn ruler_faults(spec: &RulerSpec, gates: &Gates) -> Vec<String> {
    let checked = spec.alertmanagers().filter(|_| gates.ruler_config_webhook);
    let faults = checked.filter_map(|(path, alertmanager)| {
        let header = alertmanager.client.as_ref()?.header_auth.as_ref()?;
        (header.credentials.is_some() && header.credentials_file.is_some()).then(|| {
            format!("{path}.client.headerAuth: set credentials or credentialsFile, not both")
        })
    });
    faults.collect()
}
