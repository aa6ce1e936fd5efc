//! Which OTLP attributes become stream labels, and which are dropped.

use std::collections::BTreeSet;

use pintle_sdk::build::non_empty;
use pintle_sdk::prelude::*;

use crate::api::{Attribute, Mode, Otlp, Spec, is_on};

const OPENSHIFT_LABELS: [&str; 7] = [
    "k8s.namespace.name",
    "kubernetes.namespace_name",
    "log_source",
    "log_type",
    "openshift.cluster.uid",
    "openshift.log.source",
    "openshift.log.type",
];

const CONSOLE_LABELS: [&str; 12] = [
    "k8s.container.name",
    "k8s.cronjob.name",
    "k8s.daemonset.name",
    "k8s.deployment.name",
    "k8s.job.name",
    "k8s.node.name",
    "k8s.pod.name",
    "k8s.statefulset.name",
    "kubernetes.container_name",
    "kubernetes.host",
    "kubernetes.pod_name",
    "service.name",
];

/// The stream labels that the `openshift-logging` mode needs. Other modes need none.
pub fn openshift_labels(spec: &Spec) -> Vec<&'static str> {
    let Some(tenants) = spec.tenants.as_ref().filter(|it| it.mode == Mode::OpenshiftLogging) else {
        return Vec::new();
    };
    let otlp = tenants.openshift.as_ref().and_then(|openshift| openshift.otlp.as_ref());
    let console = otlp.is_some_and(|otlp| is_on(otlp.enable_console_labels));
    OPENSHIFT_LABELS.into_iter().chain(CONSOLE_LABELS.into_iter().filter(|_| console)).collect()
}

/// Once any labels are chosen, Loki's default ones go.
pub(super) fn distributor(spec: &Spec) -> Value {
    let chosen = spec.mode() == Some(Mode::OpenshiftLogging)
        || spec.all_limits().any(|(_, scope)| scope.otlp.is_some());
    chosen
        .then(|| json!({"otlp_config": {"default_resource_attributes_as_index_labels": []}}))
        .into()
}

pub(super) fn global(spec: &Spec) -> Value {
    Lists::global(spec).config()
}

/// In Loki a tenant's block replaces the global one, so it must repeat it.
pub(super) fn tenant(spec: &Spec, own: &Otlp) -> Value {
    let mut lists = Lists::global(spec);
    lists.add(own);
    lists.config()
}

#[derive(Default)]
struct Lists<'a> {
    labels: Attributes<'a>,
    dropped_of_resource: Attributes<'a>,
    dropped_of_scope: Attributes<'a>,
    dropped_of_log: Attributes<'a>,
}

impl<'a> Lists<'a> {
    fn global(spec: &'a Spec) -> Self {
        let mut lists = Self::default();
        lists.labels.names.extend(openshift_labels(spec));
        if let Some(otlp) = spec.global_limits().and_then(|scope| scope.otlp.as_ref()) {
            lists.add(otlp);
        }
        lists
    }

    fn add(&mut self, otlp: &'a Otlp) {
        self.labels.add(otlp.stream_labels());
        self.dropped_of_resource.add(otlp.dropped(|it| &it.resource_attributes));
        self.dropped_of_scope.add(otlp.dropped(|it| &it.scope_attributes));
        self.dropped_of_log.add(otlp.dropped(|it| &it.log_attributes));
    }

    fn config(&self) -> Value {
        // Loki takes the first entry that matches, so a drop wins.
        let resource =
            [self.dropped_of_resource.entries("drop"), self.labels.entries("index_label")];
        let resource =
            non_empty(resource.concat()).map(|entries| json!({"attributes_config": entries}));
        let scope = non_empty(self.dropped_of_scope.entries("drop"));
        let log = non_empty(self.dropped_of_log.entries("drop"));
        if resource.is_none() && scope.is_none() && log.is_none() {
            return Value::Null;
        }
        json!({"resource_attributes": resource, "scope_attributes": scope, "log_attributes": log})
    }
}

#[derive(Default)]
struct Attributes<'a> {
    names: BTreeSet<&'a str>,
    patterns: BTreeSet<&'a str>,
}

impl<'a> Attributes<'a> {
    fn add(&mut self, attributes: &'a [Attribute]) {
        for attribute in attributes {
            let set = if attribute.is_regex() { &mut self.patterns } else { &mut self.names };
            set.insert(&attribute.name);
        }
    }

    fn entries(&self, action: &str) -> Vec<Value> {
        let named =
            (!self.names.is_empty()).then(|| json!({"action": action, "attributes": self.names}));
        let matched = self.patterns.iter().map(|regex| json!({"action": action, "regex": regex}));
        named.into_iter().chain(matched).collect()
    }
}
