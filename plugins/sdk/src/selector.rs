//! Label selectors: as the text that [`Observed::list`](crate::Observed::list) takes, and as a test
//! of labels. Keys and values are checked, so a user's selector cannot say more than it seems to.

mod grammar;

use grammar::Requirement;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::PodTemplateSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use crate::build::{Pairs, StringMap, non_empty};
use crate::{Halt, Observed, Resource, SyntaxError, names};

/// The selector as kubectl takes it. An empty one gives empty text, which matches everything.
pub fn to_string(selector: &LabelSelector) -> Result<String, SyntaxError> {
    let mut terms = Vec::new();
    for (key, value) in selector.match_labels.iter().flatten() {
        check(key, std::slice::from_ref(value))?;
        terms.push(format!("{key}={value}"));
    }
    for LabelSelectorRequirement { key, operator, values } in expressions(selector) {
        let values = values.as_deref().unwrap_or_default();
        check(key, values)?;
        terms.push(match (operator.as_str(), values.is_empty()) {
            ("In", false) => format!("{key} in ({})", values.join(",")),
            ("NotIn", false) => format!("{key} notin ({})", values.join(",")),
            ("Exists", true) => key.clone(),
            ("DoesNotExist", true) => format!("!{key}"),
            _ => {
                let fix = "use In or NotIn with values, or Exists or DoesNotExist without";
                return Err(SyntaxError(format!("bad operator {operator:?} for {key}; {fix}")));
            }
        });
    }
    Ok(terms.join(","))
}

/// The text that selects objects with all of these labels, which must be valid.
pub fn from_labels(labels: impl Pairs) -> String {
    let terms = labels.into_map().into_iter().map(|(key, value)| format!("{key}={value}"));
    terms.collect::<Vec<_>>().join(",")
}

/// Whether labels, such as `&object.metadata.labels`, pass. An empty selector matches everything,
/// and an unknown operator nothing.
pub fn matches<'a>(selector: &LabelSelector, labels: impl Into<Option<&'a StringMap>>) -> bool {
    let labels = labels.into();
    let label = |key: &String| labels.and_then(|labels| labels.get(key));
    let holds = |LabelSelectorRequirement { key, operator, values }: &LabelSelectorRequirement| {
        let listed = values.iter().flatten().any(|value| label(key) == Some(value));
        match operator.as_str() {
            "In" => listed,
            "NotIn" => !listed,
            "Exists" => label(key).is_some(),
            "DoesNotExist" => label(key).is_none(),
            _ => false,
        }
    };
    selector.match_labels.iter().flatten().all(|(key, value)| label(key) == Some(value))
        && expressions(selector).iter().all(holds)
}

/// Reads a selector as kubectl takes it.
pub fn parse(text: &str) -> Result<LabelSelector, SyntaxError> {
    let requirements = grammar::parse(text)
        .map_err(|fault| SyntaxError(format!("{text:?} is not a label selector: {fault}")))?;
    let match_expressions =
        Some(requirements.into_iter().map(expression).collect::<Result<_, _>>()?);
    Ok(LabelSelector { match_expressions, match_labels: None })
}

fn expression(
    Requirement { key, negated, values }: Requirement,
) -> Result<LabelSelectorRequirement, SyntaxError> {
    check(&key, &values)?;
    let operator = match (values.is_empty(), negated) {
        (false, false) => "In",
        (false, true) => "NotIn",
        (true, false) => "Exists",
        (true, true) => "DoesNotExist",
    };
    Ok(LabelSelectorRequirement { key, operator: operator.into(), values: Some(values) })
}

fn expressions(selector: &LabelSelector) -> &[LabelSelectorRequirement] {
    selector.match_expressions.as_deref().unwrap_or_default()
}

fn check(key: &str, values: &[String]) -> Result<(), SyntaxError> {
    let fix = "use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
    if !names::is_label_key(key) {
        return Err(SyntaxError(format!("{key:?} is not a label's key; {fix}")));
    }
    match values.iter().find(|value| !names::is_label_value(value)) {
        Some(value) => Err(SyntaxError(format!("{value:?} is not a label's value; {fix}"))),
        None => Ok(()),
    }
}

/// A workload's selector can never change. So this gives it the labels that the live one of its
/// name selects by, if there is one, and puts them on its Pods.
pub fn keep_live<W: Selecting>(workload: &mut W, observed: &Observed) -> Result<(), Halt> {
    const LABELS: &str = "/spec/selector/matchLabels";
    let live: Option<serde_json::Value> =
        observed.fields(&[LABELS]).get_as(W::KIND, workload.name())?;
    let labels = live.as_ref().and_then(|live| live.pointer(LABELS)?.as_object());
    let labels = labels.into_iter().flatten().filter_map(|(key, it)| Some((key, it.as_str()?)));
    if let Some(labels) = non_empty(labels.into_map()) {
        let (selector, template) = workload.selection();
        let metadata = template.metadata.get_or_insert_default();
        metadata.labels.get_or_insert_default().append(&mut labels.clone());
        selector.match_labels = Some(labels);
    }
    Ok(())
}

/// A workload that selects its Pods.
pub trait Selecting: Resource {
    fn selection(&mut self) -> (&mut LabelSelector, &mut PodTemplateSpec);
}

macro_rules! selecting {
    ($($workload:ty),*) => {$(
        impl Selecting for $workload {
            fn selection(&mut self) -> (&mut LabelSelector, &mut PodTemplateSpec) {
                let spec = self.spec.get_or_insert_default();
                (&mut spec.selector, &mut spec.template)
            }
        }
    )*};
}

selecting!(DaemonSet, Deployment, StatefulSet);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::string_map;

    #[test]
    fn text_and_selector_agree() {
        let labels = string_map([("app", "web"), ("x.io/tier", "")]);
        for (text, expected) in [
            ("", true),
            ("app=web,x.io/tier", true),
            ("app == db", false),
            ("app in (db, web), !other", true),
            ("app notin (db,web)", false),
            ("other!=1,x.io/tier=", true),
            ("other", false),
        ] {
            let selector = parse(text).unwrap();
            assert_eq!(matches(&selector, &labels), expected, "{text}");
            assert_eq!(parse(&to_string(&selector).unwrap()), Ok(selector), "{text}");
        }
        assert!(parse("a in (b").is_err() && parse("a,,b").is_err());
    }

    #[test]
    fn a_value_cannot_add_a_term() {
        let match_labels = Some(string_map([("app", "web,tier=db")]));
        assert!(to_string(&LabelSelector { match_labels, match_expressions: None }).is_err());
    }
}
