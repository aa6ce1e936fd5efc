//! Prometheus' relabelling steps, for alerts and for remote write.

use super::Faults;
use crate::api::{Relabel, RelabelAction, items, text};
use crate::syntax::regex;

/// Loki refuses a step for samples that has a field too many or too few. For alerts it does not.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Alerts,
    Samples,
}

impl Faults {
    pub(super) fn relabelling(&mut self, path: &str, steps: &Option<Vec<Relabel>>, target: Target) {
        for (index, step) in items(steps).iter().enumerate() {
            let path = &format!("{path}.relabelConfigs[{index}]");
            self.check(path, "regex", regex::anchored(&step.regex));
            let is_named = step.source_labels.iter().all(|name| !name.is_empty());
            self.require(path, "sourceLabels", is_named, "a label has no name; remove it");
            let least = i64::from(step.action == RelabelAction::HashMod);
            let modulus = step.modulus.unwrap_or_default();
            self.require(path, "modulus", modulus >= least, "must be 1 or more");
            if target == Target::Samples {
                self.fields_of_action(path, step);
            }
        }
    }

    fn fields_of_action(&mut self, path: &str, step: &Relabel) {
        let has_target = text(&step.target_label).is_some();
        match step.action {
            RelabelAction::Replace | RelabelAction::HashMod => {
                self.require(path, "targetLabel", has_target, "this action needs it; set it");
            }
            RelabelAction::LabelDrop | RelabelAction::LabelKeep => {
                for (field, is_unset) in [
                    ("sourceLabels", step.source_labels.is_empty()),
                    ("targetLabel", !has_target),
                    ("modulus", step.modulus.unwrap_or_default() == 0),
                    ("separator", ["", ";"].contains(&step.separator.as_str())),
                    ("replacement", ["", "$1"].contains(&step.replacement.as_str())),
                ] {
                    let problem = "this action takes only a regex; leave the field empty";
                    self.require(path, field, is_unset, problem);
                }
            }
            RelabelAction::Drop | RelabelAction::Keep | RelabelAction::LabelMap => {}
        }
    }
}
