//! What a revision needs that the old one did not: access, and CRDs.

use std::collections::BTreeSet;

use pintle_cluster::crds;
use pintle_engine::Plugin;
use pintle_model::description::{Description, Verb};
use pintle_model::grants::Grant;
use pintle_model::json::text;
use pintle_model::key::Kind;
use pintle_model::outside::Requests;
use pintle_model::schema;
use pintle_model::selector::Selector;
use serde_json::Value;

use super::Preflight;

pub(crate) fn more_access(old: &Plugin, new: &Plugin) -> Vec<String> {
    beyond(&old.description, &new.description)
}

fn beyond(old: &Description, new: &Description) -> Vec<String> {
    let same = |a: &Kind, b: &Kind| a.is(b.group(), &b.kind);
    let narrower = |new: &Selector, old: &Selector| {
        old.requirements().iter().all(|it| new.requirements().contains(it))
    };
    let mut more = BTreeSet::new();
    for controller in &new.controllers {
        let mut known = old.controllers.iter().filter(|old| same(&old.parent, &controller.parent));
        if !known.any(|old| {
            let keys = &controller.opt_in;
            let is_asked_as_before =
                !keys.is_empty() && keys.iter().all(|it| old.opt_in.contains(it));
            (controller.guest || !old.guest)
                && narrower(&controller.selector, &old.selector)
                && (old.opt_in.is_empty() || is_asked_as_before)
        }) {
            more.insert(format!("reconcile {}", controller.parent));
        }
    }
    for access in &new.access {
        let (kind, place) =
            (&access.kind, if access.any_namespace { " in any namespace" } else { "" });
        let known = || old.access.iter().filter(|old| same(&old.kind, kind));
        for &verb in &access.verbs {
            let mut allowed = known()
                .filter(|old| old.allows(verb) && (old.any_namespace || !access.any_namespace));
            if !allowed.any(|old| verb != Verb::Admit || narrower(&access.selector, &old.selector))
            {
                more.insert(format!("{verb} {kind}{place}"));
            }
        }
        let is_new =
            |owner: &&Kind| !known().flat_map(|old| &old.controlled_by).any(|old| same(old, owner));
        more.extend(
            access
                .controlled_by
                .iter()
                .filter(is_new)
                .map(|owner| format!("own {kind} that {owner} controls")),
        );
    }
    for Requests { to, read_paths, effects, .. } in &new.requests {
        let known = || old.requests.iter().filter(|old| old.to == *to);
        more.extend(known().next().is_none().then(|| format!("send requests to {to}")));
        more.extend(
            (*effects && !known().any(|it| it.effects)).then(|| format!("have effects on {to}")),
        );
        let paths =
            read_paths.iter().filter(|path| !known().any(|it| it.read_paths.contains(path)));
        more.extend(paths.map(|path| format!("poll {path} of {to} by POST")));
    }
    let converted =
        new.conversions.iter().filter(|it| old.converts(it.group(), &it.kind).is_none());
    more.extend(converted.map(|kind| format!("convert {kind}")));
    more.extend((old.gauges.is_empty() && !new.gauges.is_empty()).then(|| "export gauges".into()));
    more.extend(
        (!old.server_version && new.server_version).then(|| "ask the server's version".into()),
    );
    let granted: Vec<_> = old.grants.iter().flat_map(Grant::permissions).collect();
    let permissions = new.grants.iter().flat_map(Grant::permissions);
    more.extend(
        permissions
            .filter(|new| !granted.iter().any(|old| old.covers(new)))
            .map(|new| format!("grant {new}")),
    );
    let roles = new.grants.iter().filter_map(|grant| grant.cluster_role.as_ref());
    let roles =
        roles.filter(|role| !old.grants.iter().any(|old| old.cluster_role.as_ref() == Some(role)));
    more.extend(roles.map(|role| format!("bind the ClusterRole {role}")));
    more.into_iter().collect()
}

/// What stands between the new revision and its CRDs.
#[derive(Default)]
pub(super) struct CrdFindings {
    /// What is in its CRDs, and neither in the cluster's nor in the old revision's.
    pub unserved: Vec<String>,
    /// The stored values that would be dropped when the host installs them.
    pub pruned: Vec<String>,
}

pub(super) async fn check_crds(
    Preflight { engine, old, new, installs_crds, cannot_convert, .. }: &Preflight,
) -> anyhow::Result<CrdFindings> {
    let mut found = CrdFindings::default();
    let before = match old {
        Some(old) if old.component.digest() == new.component.digest() => return Ok(found),
        Some(old) if old.crd_hash().await? == new.crd_hash().await? => return Ok(found),
        Some(old) => old.crds().await?,
        None => Vec::new(),
    };
    let mut changed = new.crds().await?;
    changed.retain(|crd| !before.contains(crd));
    for crd in &changed {
        let live = crds::read(engine.api(), crd).await?;
        let stored = |crd| schema::storage(crd).map(|(version, _)| version);
        let converts = crds::converter(crd).is_some()
            && live.as_ref().is_some_and(|live| stored(live) != stored(crd));
        anyhow::ensure!(
            !(converts && *cannot_convert),
            "{} must be converted to a new version, so run the host with --webhook-listen",
            text(&crd["metadata"]["name"])
        );
        if *installs_crds && live.as_ref().is_none_or(crds::is_ours) {
            if let Some(live) = live.filter(|live| crds::is_replaced_by(live, crd)) {
                found.pruned.extend(crds::losses(engine.api(), &live, crd).await?);
            }
            continue;
        }
        let old = before.iter().find(|old| old["metadata"]["name"] == crd["metadata"]["name"]);
        let lived_without = old.map(|old| lacks(old, live.as_ref())).unwrap_or_default();
        found.unserved.extend(
            lacks(crd, live.as_ref()).into_iter().filter(|lack| !lived_without.contains(lack)),
        );
    }
    Ok(found)
}

fn lacks(wanted: &Value, live: Option<&Value>) -> Vec<String> {
    let name = text(&wanted["metadata"]["name"]);
    let Some(live) = live else { return vec![format!("the CRD {name}")] };
    let mut lacks = Vec::new();
    for (version, wanted) in schema::served(wanted) {
        match schema::served(live).find(|(other, _)| *other == version) {
            Some((_, live)) => lacks.extend(
                schema::lacking(wanted, live)
                    .iter()
                    .map(|field| format!("{name}/{version} {field}")),
            ),
            None => lacks.push(format!("{name}/{version}")),
        }
    }
    lacks
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_each_kind_of_wider_access() {
        let kind = |kind: &str| json!({"apiVersion": "v1", "kind": kind, "plural": "things"});
        let pods = |verbs: Value| json!({"verbs": verbs, "apiGroups": [""], "resources": ["pods"]});
        let old = json!({
            "name": "a", "version": "1",
            "controllers": [{"name": "a", "parent": kind("Pod"), "guest": true, "selector": "a=b", "optIn": ["x", "y"]}],
            "access": [{"kind": kind("Secret"), "verbs": ["own"]}],
            "grants": [pods(json!(["get"]))],
        });
        for (pointer, value, expected) in [
            ("/access/0/verbs", json!(["read"]), None),
            ("/access/0/verbs", json!(["own", "amend"]), Some("amend Secret (v1)")),
            ("/access/0/kind", kind("Node"), Some("own Node (v1)")),
            (
                "/access/0",
                json!({"kind": kind("Secret"), "verbs": ["read"], "anyNamespace": true}),
                Some("read Secret (v1) in any namespace"),
            ),
            ("/controllers/0/selector", json!("a=b,c=d"), None),
            ("/controllers/0/selector", json!("c=d"), Some("reconcile Pod (v1)")),
            ("/controllers/0/optIn", json!(["y"]), None),
            ("/controllers/0/optIn", json!(["y", "z"]), Some("reconcile Pod (v1)")),
            ("/controllers/0/optIn", json!([]), Some("reconcile Pod (v1)")),
            ("/controllers/0/guest", json!(false), Some("reconcile Pod (v1)")),
            ("/grants/0", pods(json!(["get", "list"])), Some("grant list pods")),
            ("/grants/0", json!({"clusterRole": "view"}), Some("bind the ClusterRole view")),
        ] {
            let mut new = old.clone();
            *new.pointer_mut(pointer).unwrap() = value;
            let [old, new] = [old.clone(), new].map(|it| serde_json::from_value(it).unwrap());
            assert_eq!(beyond(&old, &new), Vec::from_iter(expected), "{pointer}");
        }
    }

    #[test]
    fn finds_the_fields_that_would_be_pruned() {
        let crd = |version: &str, spec: Value| {
            let schema = json!({"openAPIV3Schema": {"properties": {"spec": spec}}});
            json!({"metadata": {"name": "a.b"}, "spec": {"versions": [{"name": version, "served": true, "schema": schema}]}})
        };
        let ports =
            |fields: Value| json!({"properties": {"ports": {"items": {"properties": fields}}}});
        let wanted = crd("v1", ports(json!({"name": {}, "tls": {}})));
        for (live, expected) in [
            (Some(wanted.clone()), None),
            (Some(crd("v1", json!({"x-kubernetes-preserve-unknown-fields": true}))), None),
            (Some(crd("v1", ports(json!({"name": {}})))), Some("a.b/v1 spec.ports[*].tls")),
            (Some(crd("v2", json!({}))), Some("a.b/v1")),
            (None, Some("the CRD a.b")),
        ] {
            assert_eq!(lacks(&wanted, live.as_ref()), Vec::from_iter(expected));
        }
    }
}
