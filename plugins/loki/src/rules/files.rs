//! Makes a rule file of an AlertingRule or a RecordingRule.

use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;
use pintle_sdk::serde::de::DeserializeOwned;
use pintle_sdk::{decode, names, yaml};

use crate::api::{Mode, Rule, RuleFile};
use crate::settings::Gates;
use crate::stack::Stack;
use crate::syntax::duration;
use crate::{admission, values};

const CONFIG_MAP_BYTES: usize = 1 << 20;
const KEY_BYTES: usize = 253;

pub(super) struct File {
    /// The object that it is made of, as a message names it.
    pub source: String,
    pub tenant: String,
    pub name: String,
    pub text: String,
}

impl File {
    /// `spec` is the object's, as JSON. The error is why the ruler cannot be given it.
    pub fn of<R: Rule + DeserializeOwned>(
        source: String,
        metadata: &ObjectMeta,
        spec: &str,
        mode: Option<Mode>,
        gates: &Gates,
    ) -> Result<Self, String> {
        let spec: RuleFile<R> =
            decode(spec.as_bytes()).map_err(|fault| format!("spec: {fault}"))?;
        // The host may serve no webhooks, or the object may be older than they are.
        let mut faults = values::rule_faults(&spec);
        faults.extend(admission::rule_faults(metadata, &spec, gates));
        if let Some(fault) = faults.into_iter().next() {
            return Err(fault);
        }

        let [namespace, name, uid] = [&metadata.namespace, &metadata.name, &metadata.uid]
            .map(|it| it.as_deref().unwrap_or_default());
        let (tenant, mut groups) = (spec.tenant_id, spec.groups.unwrap_or_default());
        // These say whose an alert or a metric is, so they win over the author's.
        let mut imposed = vec![("tenantId", tenant.as_str())];
        if mode == Some(Mode::OpenshiftLogging) {
            imposed.push(("namespace", namespace));
            if tenant == "application" {
                imposed.extend(admission::NAMESPACE_LABELS.map(|label| (label, namespace)));
            }
        }
        for group in &mut groups {
            as_prometheus_reads(&mut group.interval);
            for rule in &mut group.rules {
                rule.pending_mut().into_iter().for_each(as_prometheus_reads);
                rule.labels_mut()
                    .extend(imposed.iter().map(|&(label, value)| (label.into(), value.into())));
            }
        }

        let text = yaml::print(&json!({"groups": groups}));
        if text.len() > CONFIG_MAP_BYTES {
            return Err(
                "spec.groups: too large for a ConfigMap; split them over several objects".into()
            );
        }
        let name = names::fit(&format!("{namespace}-{name}"), &format!("-{uid}.yaml"), KEY_BYTES);
        Ok(Self { source, tenant, name, text })
    }

    /// Whether the ruler is given it.
    pub fn is_served(&self, stack: &Stack) -> bool {
        stack.gateway.as_ref().is_none_or(|gateway| gateway.serves(&self.tenant))
    }

    /// Where the ruler finds it, within its folder of rules.
    pub fn path(&self) -> String {
        format!("{}/{}", self.tenant, self.name)
    }
}

fn as_prometheus_reads(text: &mut String) {
    if !duration::is_prometheus(text) {
        *text = duration::portable(text).unwrap_or_default();
    }
}
