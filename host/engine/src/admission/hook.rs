//! Which objects a plugin is asked about, said once for the host and once for the API server.

use std::time::Duration;

use pintle_model::description::Verb;
use pintle_model::json;
use pintle_model::key::Kind;
use pintle_model::selector::{Requirement, Selector};
use serde_json::{Value, json};

use crate::options::Options;
use crate::plugin::Plugin;

const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";

/// The opposite of [`is_release`], for the API server, so that it holds while the host is down.
const UNLESS_RELEASE: &str = "!(oldObject != null && has(oldObject.metadata.deletionTimestamp) \
    && has(oldObject.metadata.finalizers) && (!has(object.metadata.finalizers) \
    || size(object.metadata.finalizers) < size(oldObject.metadata.finalizers)) \
    && size(object) == size(oldObject) \
    && object.all(key, key == 'metadata' || (key in oldObject && object[key] == oldObject[key])))";

/// One `admit` entry of a plugin's access.
pub struct Hook<'a> {
    pub kind: &'a Kind,
    /// Whether these are the plugin's own parents, which fail closed.
    pub own: bool,
    selectors: Vec<&'a Selector>,
    options: &'a Options,
}

impl<'a> Hook<'a> {
    pub fn all(plugin: &'a Plugin, options: &'a Options) -> impl Iterator<Item = Self> {
        let description = &plugin.description;
        // The config may have switched off what allowed an entry.
        let entries = plugin.access(Verb::Admit).filter(|entry| description.may_write(&entry.kind));
        entries.map(move |entry| {
            let own =
                description.controllers.iter().find(|it| !it.guest && it.parent == entry.kind);
            let selectors =
                [&entry.selector].into_iter().chain(own.map(|it| &it.selector)).collect();
            Self { kind: &entry.kind, own: own.is_some(), selectors, options }
        })
    }

    /// For one call, with its reads. An own parent may need an RSA key; other kinds are not the
    /// plugin's to hold up.
    pub fn deadline(&self) -> Duration {
        Duration::from_secs(if self.own { 24 } else { 4 })
    }

    /// Whether an AdmissionRequest is for this hook. The API server's word is not enough, as its
    /// configuration lags behind a swap.
    pub fn covers(&self, request: &Value) -> bool {
        let (object, old) = (&request["object"], &request["oldObject"]);
        let namespace = json::text(&request["namespace"]);
        let watched = &self.options.namespaces;
        let in_scope = self.kind.cluster_scoped
            || watched.is_empty()
            || watched.iter().any(|watched| watched == namespace);
        let selected = |object: &Value| {
            let label = |key: &str| object["metadata"]["labels"][key].as_str();
            object.is_object() && self.selectors.iter().all(|selector| selector.matches(label))
        };
        self.kind.is(json::text(&request["kind"]["group"]), json::text(&request["kind"]["kind"]))
            && request["kind"]["version"] == self.version()
            && in_scope
            && (self.own || namespace != self.options.host_namespace)
            && object.is_object()
            && (selected(object) || selected(old))
            && !is_release(object, old)
    }

    /// Its entry in a webhook configuration, but for the name and the address. Every default is
    /// spelled out, so that it reads back unchanged.
    pub fn webhook(&self) -> Value {
        let by_name =
            |negated, values| Requirement { key: NAMESPACE_LABEL.into(), negated, values };
        let Options { namespaces, host_namespace, .. } = self.options;
        let watched = (!namespaces.is_empty()).then(|| by_name(false, namespaces.clone()));
        let spared = (!self.own).then(|| by_name(true, vec![host_namespace.clone()]));
        json!({
            "admissionReviewVersions": ["v1"],
            "failurePolicy": if self.own { "Fail" } else { "Ignore" },
            "matchConditions": [{"name": "not-a-release", "expression": UNLESS_RELEASE}],
            "matchPolicy": "Equivalent",
            "namespaceSelector": label_selector(watched.iter().chain(&spared)),
            "objectSelector": label_selector(self.selectors.iter().flat_map(|it| it.requirements())),
            "rules": [{
                "apiGroups": [self.kind.group()],
                "apiVersions": [self.version()],
                "operations": ["CREATE", "UPDATE"],
                "resources": [self.kind.plural],
                "scope": "*",
            }],
            "sideEffects": "None",
            "timeoutSeconds": self.deadline().as_secs() + 1,
        })
    }

    fn version(&self) -> &str {
        self.kind.api_version.rsplit('/').next().unwrap_or_default()
    }
}

/// Whether an update takes a finalizer off an object that is being deleted, and changes nothing
/// outside its metadata.
fn is_release(object: &Value, old: &Value) -> bool {
    let finalizers = |object: &Value| json::items(&object["metadata"]["finalizers"]).count();
    let [content, old_content] =
        [object, old].map(|it| json::members(it).filter(|(key, _)| *key != "metadata"));
    old["metadata"]["deletionTimestamp"].is_string()
        && finalizers(object) < finalizers(old)
        && content.eq(old_content)
}

fn label_selector<'a>(requirements: impl Iterator<Item = &'a Requirement>) -> Value {
    let expression = |Requirement { key, negated, values }: &Requirement| match values.is_empty() {
        true => json!({"key": key, "operator": if *negated { "DoesNotExist" } else { "Exists" }}),
        false => {
            json!({"key": key, "operator": if *negated { "NotIn" } else { "In" }, "values": values})
        }
    };
    let expressions: Vec<_> = requirements.map(expression).collect();
    if expressions.is_empty() { json!({}) } else { json!({"matchExpressions": expressions}) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_finalizer_coming_off_is_a_release() {
        let old = json!({"metadata": {"deletionTimestamp": "t", "finalizers": ["a", "b"]}, "spec": {"x": 1}});
        for (patch, expected) in [
            (json!({"metadata": {"finalizers": ["a"]}}), true),
            (json!({"metadata": {"finalizers": null, "annotations": {"a": "b"}}}), true),
            (json!({"metadata": {"finalizers": null}, "spec": {"x": 2}}), false),
            (json!({"metadata": {"finalizers": null}, "spec": null}), false),
            (json!({"metadata": {"labels": {"a": "b"}}}), false),
        ] {
            let mut object = old.clone();
            json_patch::merge(&mut object, &patch);
            assert_eq!(is_release(&object, &old), expected, "{patch}");
        }
        assert!(!is_release(&json!({"metadata": {}}), &json!({"metadata": {"finalizers": ["a"]}})));
    }
}
