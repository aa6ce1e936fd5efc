//! Finds a stack's AlertingRules and RecordingRules, and makes a rule file of each.
//!
//! Invariant: anyone with a namespace can write these, so a bad one costs only its own file.

use std::collections::BTreeSet;

use pintle_sdk::k8s::api::core::v1::Namespace;
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;
use pintle_sdk::serde::de::DeserializeOwned;
use pintle_sdk::serde_json::value::RawValue;
use pintle_sdk::{decode, names, selector, yaml};

use crate::admission;
use crate::api::{
    Alert, AlertingRule, LokiStack, Mode, Record, RecordingRule, Rule, RuleFile, Rules,
};
use crate::fault::Fault;
use crate::settings::Gates;

const CONFIG_MAP_BYTES: usize = 1 << 20;
const KEY_BYTES: usize = 253;

pub(super) struct File {
    pub tenant: String,
    pub name: String,
    pub text: String,
}

#[derive(Default)]
pub(super) struct Selection {
    pub files: Vec<File>,
    pub rejected: Vec<String>,
}

pub(super) fn select(
    stack: &LokiStack,
    rules: &Rules,
    gates: &Gates,
    observed: &Observed,
) -> Result<Selection, Fault> {
    let printed = |field: &str, given| {
        selector::to_string(given)
            .map_err(|error| Fault::invalid(format!("spec.rules.{field}: {error}")))
    };
    let mut selection = Selection::default();
    let Some(labels) = &rules.selector else { return Ok(selection) };
    let mut search = Search {
        observed: observed.fields(&["/metadata/uid", "/metadata/annotations", "/spec"]),
        labels: printed("selector", labels)?,
        namespaces: [stack.namespace().to_owned()].into(),
        mode: stack.spec.mode(),
        gates,
    };
    if let Some(labels) = &rules.namespace_selector {
        let named = observed.fields(&["/metadata/name"]);
        let found: Vec<Head> =
            named.list_as(Namespace::kind(), &printed("namespaceSelector", labels)?)?;
        search.namespaces.extend(found.into_iter().filter_map(|namespace| namespace.metadata.name));
        search.observed = search.observed.everywhere();
    }
    search.run::<Alert>(AlertingRule::KIND, gates.alerting_rule_webhook, &mut selection)?;
    search.run::<Record>(RecordingRule::KIND, gates.recording_rule_webhook, &mut selection)?;
    Ok(selection)
}

/// An object whose spec is yet to be read.
#[derive(Deserialize)]
struct Head {
    metadata: ObjectMeta,
    spec: Option<Box<RawValue>>,
}

struct Search<'a> {
    observed: Observed<'a>,
    labels: String,
    namespaces: BTreeSet<String>,
    mode: Option<Mode>,
    gates: &'a Gates,
}

impl Search<'_> {
    /// `checked` holds the objects to admission's rules, which the host may not be serving.
    fn run<R: Rule + DeserializeOwned>(
        &self,
        kind: Kind,
        checked: bool,
        selection: &mut Selection,
    ) -> Result<(), Halt> {
        for Head { metadata, spec } in self.observed.list_as(kind, &self.labels)? {
            let namespace = metadata.namespace.as_deref().unwrap_or_default();
            let Some(spec) = spec.filter(|_| self.namespaces.contains(namespace)) else { continue };
            let spec = decode::<RuleFile<R>>(spec.get().as_bytes())
                .map_err(|fault| format!("spec: {fault}"));
            let admitted = spec.and_then(|spec| {
                let faults = if checked {
                    admission::rule_faults(&metadata, &spec, self.gates)
                } else {
                    Vec::new()
                };
                faults.into_iter().next().map_or(Ok(spec), Err)
            });
            match admitted.and_then(|spec| self.file(&metadata, spec)) {
                Ok(file) => selection.files.push(file),
                Err(cause) => {
                    let name = metadata.name.as_deref().unwrap_or_default();
                    selection.rejected.push(format!("{} {namespace}/{name}: {cause}", kind.kind));
                }
            }
        }
        Ok(())
    }

    fn file<R: Rule>(&self, metadata: &ObjectMeta, spec: RuleFile<R>) -> Result<File, String> {
        let [namespace, name, uid] = [&metadata.namespace, &metadata.name, &metadata.uid]
            .map(|it| it.as_deref().unwrap_or_default());
        let (tenant, mut groups) = (spec.tenant_id, spec.groups.unwrap_or_default());
        if ["", "."].contains(&tenant.as_str())
            || tenant.starts_with("..")
            || tenant.contains(['/', '\0'])
            || tenant.len() > 255
        {
            return Err(format!(
                "spec.tenantID: {tenant:?} cannot name a folder; give a tenant's name"
            ));
        }

        // These say whose an alert or a metric is, so they win over the author's.
        let mut imposed = vec![("tenantId", tenant.as_str())];
        if self.mode == Some(Mode::OpenshiftLogging) {
            imposed.push(("namespace", namespace));
            if tenant == "application" {
                imposed.extend(admission::NAMESPACE_LABELS.map(|label| (label, namespace)));
            }
        }
        for rule in groups.iter_mut().flat_map(|group| &mut group.rules) {
            rule.labels_mut()
                .extend(imposed.iter().map(|&(label, value)| (label.into(), value.into())));
        }

        let text = yaml::print(&json!({"groups": groups}));
        if text.len() > CONFIG_MAP_BYTES {
            return Err(
                "spec.groups: too large for a ConfigMap; split them over several objects".into()
            );
        }
        let name = names::fit(&format!("{namespace}-{name}"), &format!("-{uid}.yaml"), KEY_BYTES);
        Ok(File { tenant, name, text })
    }
}
