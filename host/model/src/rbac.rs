//! The permissions that the host needs to run a plugin, from what the plugin declares.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::description::{Access, Description, Verb};
use crate::grants::Grant;
use crate::key::Kind;

const READ: &[&str] = &["get", "list", "watch"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Need {
    pub scope: Scope,
    /// Pointers into the config, all of which must be switched on.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub when: BTreeSet<String>,
    pub rule: Rule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// In each namespace that is served.
    Namespace,
    /// Only a ClusterRole can give it.
    Cluster,
    /// As `Cluster`, for a host that installs CRDs.
    Crds,
}

/// A Kubernetes `PolicyRule`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "BTreeSet::is_empty")]
    pub non_resource_urls: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub api_groups: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub resources: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub resource_names: BTreeSet<String>,
    pub verbs: BTreeSet<String>,
}

/// `crds` are the names of those that the plugin ships.
pub fn needs(description: &Description, crds: &[String]) -> Vec<Need> {
    let Description { controllers, access, grants, requests, conversions, .. } = description;
    let owned = || access.iter().filter(|access| access.verbs.contains(&Verb::Own));
    let mut needs = Vec::new();
    for controller in controllers {
        let parent = &controller.parent;
        let mut own = vec![on(parent, "", READ)];
        if !controller.guest {
            own.extend([on(parent, "", &["patch"]), on(parent, "/status", &["patch"])]);
        }
        if access.iter().any(|it| it.allows(Verb::Own) || it.allows(Verb::Run)) {
            own.push(to_be_owner(parent));
        }
        // The Events of a cluster-scoped parent go to the namespace `default`.
        let events = Kind::namespaced("v1", "Event", "events");
        own.push(Need { scope: scope_of(parent), ..on(&events, "", &["get", "create", "patch"]) });
        needs.extend(own.into_iter().map(|need| need.only(&controller.when)));
    }
    for access in access {
        needs.extend(for_access(access).into_iter().map(|need| need.only(&access.when)));
    }
    for requests in requests {
        needs.extend(requests.to.kind().map(|kind| on(&kind, "", READ).only(&requests.when)));
    }
    needs.extend(conversions.iter().flat_map(for_conversion));
    if description.server_version {
        let rule =
            Rule { non_resource_urls: set(&["/version"]), verbs: set(&["get"]), ..Rule::default() };
        needs.push(Need { scope: Scope::Cluster, when: BTreeSet::new(), rule });
    }
    // The API server lets only those give a permission who have it, and as widely.
    for grant in grants {
        needs.extend(for_grant(grant, Scope::Namespace));
        let wide = owned().filter(|access| access.kind.group() == "rbac.authorization.k8s.io");
        for access in wide.filter(|access| access.kind.cluster_scoped) {
            needs.extend(for_grant(grant, Scope::Cluster).map(|need| need.only(&access.when)));
        }
    }
    if !crds.is_empty() {
        let mut need = on(&Kind::crd(), "", &["get", "create", "patch"]);
        need.rule.resource_names = set(crds);
        needs.push(Need { scope: Scope::Crds, ..need });
    }
    merged(needs)
}

fn for_access(access: &Access) -> Vec<Need> {
    let kind = &access.kind;
    let for_verb = |verb: &Verb| match verb {
        Verb::Read => vec![on(kind, "", READ)],
        Verb::Contribute | Verb::Amend => vec![on(kind, "", READ), on(kind, "", &["patch"])],
        Verb::Own => [on(kind, "", READ), on(kind, "", &["create", "patch", "delete"])]
            .into_iter()
            .chain(access.controlled_by.iter().map(to_be_owner))
            .collect(),
        Verb::Review => {
            let version = "authorization.k8s.io/v1";
            let reviews = Kind::cluster(version, "SubjectAccessReview", "subjectaccessreviews");
            vec![on(&reviews, "", &["create"])]
        }
        // The other cluster's credentials are in a Secret here.
        Verb::Send | Verb::ListRemote => vec![on(&Kind::secret(), "", READ)],
        Verb::Evict => vec![on(kind, "", READ), on(kind, "/eviction", &["create"])],
        Verb::Delete | Verb::Orphan => vec![on(kind, "", READ), on(kind, "", &["delete"])],
        Verb::Grow => vec![on(kind, "", READ), on(kind, "", &["patch"])],
        Verb::Run => vec![on(kind, "", READ), on(kind, "", &["create", "patch"])],
        Verb::Admit => Vec::new(),
    };
    access.verbs.iter().flat_map(for_verb).collect()
}

/// To point the CRD at the host, and to store every object anew, wherever it is.
fn for_conversion(kind: &Kind) -> [Need; 3] {
    let on_crd = |subresource, verbs| {
        let mut need = on(&Kind::crd(), subresource, verbs);
        need.rule.resource_names = set(&[kind.resource()]);
        need
    };
    let objects = Need { scope: Scope::Cluster, ..on(kind, "", &["list", "patch"]) };
    [on_crd("", &["get", "list", "watch", "patch"]), on_crd("/status", &["patch"]), objects]
}

fn for_grant(grant: &Grant, scope: Scope) -> impl Iterator<Item = Need> {
    let resources = grant.api_groups.iter().flat_map(move |group| {
        grant.resources.iter().map(move |resource| {
            let (api_groups, resources) = (set(&[group]), set(&[resource]));
            let resource_names = set(&grant.resource_names);
            (scope, Rule { api_groups, resources, resource_names, ..Rule::default() })
        })
    });
    let urls = grant.non_resource_urls.iter();
    let urls = urls
        .map(|url| (Scope::Cluster, Rule { non_resource_urls: set(&[url]), ..Rule::default() }));
    resources.chain(urls).map(|(scope, rule)| {
        let rule = Rule { verbs: set(&grant.verbs), ..rule };
        Need { scope, when: BTreeSet::new(), rule }.only(&grant.when)
    })
}

/// OwnerReferencesPermissionEnforcement asks this of whoever sets `blockOwnerDeletion`.
fn to_be_owner(kind: &Kind) -> Need {
    on(kind, "/finalizers", &["update"])
}

fn on(kind: &Kind, subresource: &str, verbs: &[&str]) -> Need {
    let rule = Rule {
        api_groups: set(&[kind.group()]),
        resources: [format!("{}{subresource}", kind.plural)].into(),
        verbs: set(verbs),
        ..Rule::default()
    };
    Need { scope: scope_of(kind), when: BTreeSet::new(), rule }
}

fn scope_of(kind: &Kind) -> Scope {
    if kind.cluster_scoped { Scope::Cluster } else { Scope::Namespace }
}

impl Need {
    fn only(mut self, when: &Option<String>) -> Self {
        self.when.extend(when.clone());
        self
    }
}

/// The same permissions in fewer rules: first each resource's verbs, then resources with equal ones.
pub fn merged(needs: Vec<Need>) -> Vec<Need> {
    fn along(needs: Vec<Need>, list: fn(&mut Rule) -> &mut BTreeSet<String>) -> Vec<Need> {
        let mut groups = BTreeMap::<Need, BTreeSet<String>>::new();
        for mut need in needs {
            let words = std::mem::take(list(&mut need.rule));
            groups.entry(need).or_default().extend(words);
        }
        let rejoin = |(mut need, words): (Need, _)| {
            *list(&mut need.rule) = words;
            need
        };
        groups.into_iter().map(rejoin).collect()
    }
    along(along(needs, |rule| &mut rule.verbs), |rule| &mut rule.resources)
}

fn set(words: &[impl AsRef<str>]) -> BTreeSet<String> {
    words.iter().map(|word| word.as_ref().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// What these entries need beyond what a guest controller alone does.
    fn added(access: Value, grants: Value) -> Vec<String> {
        let lines = |access, grants| {
            let parent = json!({"apiVersion": "a.example/v1", "kind": "A", "plural": "as"});
            let controllers = json!([{"name": "a", "parent": parent, "guest": true}]);
            let description = json!({
                "name": "a", "version": "1", "controllers": controllers, "access": access, "grants": grants,
            });
            let words = |set: &BTreeSet<String>| Vec::from_iter(set.clone()).join(",");
            let line = |Need { scope, when, rule }: Need| {
                let [when, resources, verbs] = [&when, &rule.resources, &rule.verbs].map(words);
                format!("{scope:?} {resources} {verbs} {when}").trim_end().to_owned()
            };
            let needs = needs(&serde_json::from_value(description).unwrap(), &[]);
            needs.into_iter().map(line).collect::<Vec<_>>()
        };
        let anyway = lines(json!([]), json!([]));
        assert_eq!(anyway, ["Namespace events create,get,patch", "Namespace as get,list,watch"]);
        lines(access, grants).into_iter().filter(|line| !anyway.contains(line)).collect()
    }

    #[test]
    fn each_verb_needs_what_it_uses() {
        let kind = json!({"apiVersion": "b.example/v1", "kind": "B", "plural": "bs"});
        let own =
            ["Namespace as/finalizers update", "Namespace bs create,delete,get,list,patch,watch"];
        for (verb, expected) in [
            ("read", &["Namespace bs get,list,watch"][..]),
            ("contribute", &["Namespace bs get,list,patch,watch"]),
            ("amend", &["Namespace bs get,list,patch,watch"]),
            ("own", &own),
            ("admit", &[]),
            ("review", &["Cluster subjectaccessreviews create"]),
            ("send", &["Namespace secrets get,list,watch"]),
        ] {
            assert_eq!(
                added(json!([{"kind": kind, "verbs": [verb]}]), json!([])),
                expected,
                "{verb}"
            );
        }
    }

    #[test]
    fn a_grant_is_held_everywhere_only_where_it_can_be_bound_everywhere() {
        let grants =
            json!([{"apiGroups": ["c"], "resources": ["cs"], "verbs": ["use"], "when": "/a"}]);
        assert_eq!(added(json!([]), grants.clone()), ["Namespace cs use /a"]);
        let kind = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "plural": "clusterrolebindings",
            "clusterScoped": true,
        });
        let lines = added(json!([{"kind": kind, "verbs": ["own"], "when": "/b"}]), grants);
        assert!(lines.contains(&"Cluster cs use /a,/b".to_owned()), "{lines:?}");
    }
}
