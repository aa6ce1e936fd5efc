//! The values of an AlertingRule or a RecordingRule. The ruler loads its files all or none, so one
//! that it cannot read would silence every tenant's alerts.

use std::collections::BTreeSet;

use super::Faults;
use crate::api::{Labels, Rule, RuleFile, items};
use crate::syntax::{self, is_label_name, logql, template};

pub fn rule_faults<R: Rule>(spec: &RuleFile<R>) -> Vec<String> {
    let (mut faults, mut names) = (Faults::default(), BTreeSet::new());
    faults.check("spec", "tenantID", syntax::tenant(&spec.tenant_id));
    for (index, group) in items(&spec.groups).iter().enumerate() {
        let path = &format!("spec.groups[{index}]");
        faults.require(path, "name", !group.name.is_empty(), "is empty; name the group");
        faults.require(
            path,
            "name",
            names.insert(&group.name),
            "an earlier group has it; rename one",
        );
        faults.duration(path, "interval", &group.interval);
        for (index, rule) in group.rules.iter().enumerate() {
            faults.rule(&format!("{path}.rules[{index}]"), rule);
        }
    }
    faults.0
}

impl Faults {
    fn rule(&mut self, path: &str, rule: &impl Rule) {
        self.check(path, "expr", logql::metric_query(rule.expr()));
        self.names(path, "labels", rule.labels());
        let is_free = !rule.labels().contains_key("__name__");
        self.require(path, "labels[__name__]", is_free, "is the metric's name; remove it");
        let Some(alert) = rule.as_alert() else {
            let problem = "is no metric's name; use letters, digits, _ and :, and no digit first";
            return self.require(
                path,
                "record",
                is_label_name(&rule.name().replace(':', "_")),
                problem,
            );
        };
        self.require(path, "alert", !rule.name().is_empty(), "is missing; name the alert");
        self.duration(path, "for", &alert.pending);
        self.names(path, "annotations", &alert.annotations);
        for (field, texts) in [("labels", &alert.labels), ("annotations", &alert.annotations)] {
            for (name, text) in texts {
                self.check(path, &format!("{field}[{name}]"), template::check(text));
            }
        }
    }

    fn names(&mut self, path: &str, field: &str, labels: &Labels) {
        for name in labels.keys() {
            let problem = "Loki takes no such name; use letters, digits and _, and no digit first";
            self.require(path, &format!("{field}[{name}]"), is_label_name(name), problem);
        }
    }
}
