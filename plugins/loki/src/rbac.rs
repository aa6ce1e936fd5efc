//! The roles that a stack needs on OpenShift, and the grants that let the plugin write them.

use pintle_sdk::k8s::api::rbac::v1::ClusterRoleBinding;
use pintle_sdk::prelude::*;
use pintle_sdk::{Fault, trust};

use crate::component::{Component, Names};
use crate::openshift::MONITORING;
use crate::stack::Stack;
use crate::status::CHILD_REFUSED;

const RBAC: &str = "rbac.authorization.k8s.io";

/// The accounts that get a ClusterRole, and why one does not.
#[derive(Default)]
pub struct Authorizers {
    accounts: Vec<(&'static str, &'static [Rule])>,
    obstacle: Option<Fault>,
}

impl Authorizers {
    pub fn of(stack: &Stack, observed: &Observed) -> Result<Self, Halt> {
        let (names, mut all) = (stack.names, Self::default());
        for (runs, account, rules) in [
            (stack.gateway.is_some(), "gateway", REVIEW_USERS),
            (stack.ruler.is_some(), "ruler", SEND_ALERTS),
        ] {
            if runs && stack.spec.in_openshift_mode() {
                let obstacle = match observed.is_trusted(names.namespace) {
                    true => of_namesake(names, &names.of(&authorizer(account)), observed)?,
                    false => Some(untrusted(names.namespace)),
                };
                match obstacle {
                    Some(fault) => all.obstacle = Some(fault),
                    None => all.accounts.push((account, rules)),
                }
            }
        }
        Ok(all)
    }
}

/// Returns why a ClusterRole is left out, if one is.
pub fn children(stack: &Stack, authorizers: Authorizers, desired: &mut Desired) -> Option<Fault> {
    let names = stack.names;
    if stack.gateway.is_some() && stack.gates.openshift.enabled {
        bind(
            names,
            "Role",
            "metrics-discovery",
            FIND_TARGETS,
            (MONITORING, "prometheus-k8s"),
            desired,
        );
    }
    for (account, rules) in authorizers.accounts {
        let subject = (names.namespace, &*names.of(account));
        bind(names, "ClusterRole", &authorizer(account), rules, subject, desired);
    }
    authorizers.obstacle
}

fn untrusted(namespace: &str) -> Fault {
    let message = format!(
        "spec.tenants.mode: the gateway and the ruler need cluster-wide roles in an OpenShift mode, \
         and get none; use another mode, or {}",
        trust::advice(namespace)
    );
    Fault::new(trust::REASON, message)
}

fn authorizer(account: &str) -> String {
    format!("{account}-authorizer")
}

/// The stock operator's bindings have no owner, so with adoption on, the host would give one to the
/// first stack that asks. Once a binding has the host's marks, the host keeps others off it.
fn of_namesake(names: Names, name: &str, observed: &Observed) -> Result<Option<Fault>, Halt> {
    let read = |field| -> Result<Option<Value>, Halt> {
        observed.fields(&[field]).get_as(ClusterRoleBinding::KIND, name)
    };
    // Labels cost no request, so a binding of ours that the server cannot serve stops nothing.
    let Some(live) = read("/metadata/labels")? else { return Ok(None) };
    let mut labels = live["metadata"]["labels"].as_object().into_iter().flatten();
    if labels.any(|(key, _)| key.starts_with("pintle.dev/")) {
        return Ok(None);
    }
    let live = read("/subjects")?.unwrap_or_default();
    let other = live["subjects"][0]["namespace"].as_str().filter(|it| *it != names.namespace);
    Ok(other.map(|other| {
        let fix = "delete it if that stack is gone, or else rename this one";
        let message = format!("ClusterRoleBinding {name} serves a stack in {other}; {fix}");
        Fault::new(CHILD_REFUSED, message)
    }))
}

type Words = &'static [&'static str];

/// Both a rule of a role and the grant that lets the plugin write it.
enum Rule {
    Resources { group: Words, resources: Words, verbs: Words },
    Urls { urls: Words, verbs: Words },
}

const REVIEW_USERS: &[Rule] = &[
    Rule::Resources {
        group: &["authentication.k8s.io"],
        resources: &["tokenreviews"],
        verbs: &["create"],
    },
    Rule::Resources {
        group: &["authorization.k8s.io"],
        resources: &["subjectaccessreviews"],
        verbs: &["create"],
    },
];

const SEND_ALERTS: &[Rule] = &[
    Rule::Resources {
        group: &["monitoring.coreos.com"],
        resources: &["alertmanagers"],
        verbs: &["patch"],
    },
    Rule::Resources {
        group: &["monitoring.coreos.com"],
        resources: &["alertmanagers/api"],
        verbs: &["create"],
    },
    Rule::Urls { urls: &["/api/v2/alerts"], verbs: &["create"] },
];

const READ: Words = &["get", "list", "watch"];
const FIND_TARGETS: &[Rule] = &[
    Rule::Resources { group: &[""], resources: &["endpoints", "pods", "services"], verbs: READ },
    Rule::Resources { group: &["discovery.k8s.io"], resources: &["endpointslices"], verbs: READ },
];

pub fn grants() -> impl Iterator<Item = Grant> {
    let grant = |rule: &Rule| match *rule {
        Rule::Resources { group, resources, verbs } => Grant::new(verbs, group, resources),
        Rule::Urls { urls, verbs } => Grant::urls(verbs, urls),
    };
    let for_prometheus =
        FIND_TARGETS.iter().map(move |rule| grant(rule).when("/featureGates/openshift/enabled"));
    REVIEW_USERS.iter().chain(SEND_ALERTS).map(grant).chain(for_prometheus)
}

/// A role of this kind, and its binding to a ServiceAccount.
fn bind(
    names: Names,
    kind: &str,
    suffix: &str,
    rules: &[Rule],
    (namespace, account): (&str, &str),
    desired: &mut Desired,
) {
    let rule = |rule: &Rule| match rule {
        Rule::Resources { group, resources, verbs } => {
            json!({"apiGroups": group, "resources": resources, "verbs": verbs})
        }
        Rule::Urls { urls, verbs } => json!({"nonResourceURLs": urls, "verbs": verbs}),
    };
    let (api_version, name) = (format!("{RBAC}/v1"), names.of(suffix));
    let metadata = names.component(Component::Gateway).named(&name).build();
    let rules: Value = rules.iter().map(rule).collect();
    desired.child(
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}),
    );
    desired.child(json!({
        "apiVersion": api_version,
        "kind": format!("{kind}Binding"),
        "metadata": metadata,
        "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": account}],
    }));
}
