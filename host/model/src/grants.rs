//! Holds the RBAC objects that a plugin writes to the rules that it declares.

use anyhow::{bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::json;
use crate::key::Key;

pub(crate) const RBAC: &str = "rbac.authorization.k8s.io";

/// A rule that the plugin may put in a role, or a ClusterRole that it may bind.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Grant {
    pub api_groups: Vec<String>,
    pub resources: Vec<String>,
    pub resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs")]
    pub non_resource_urls: Vec<String>,
    pub verbs: Vec<String>,
    pub cluster_role: Option<String>,
    pub when: Option<String>,
}

impl Grant {
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let words = self
            .verbs
            .iter()
            .chain(&self.api_groups)
            .chain(&self.resources)
            .chain(&self.non_resource_urls);
        for word in words {
            let unbounded =
                word.contains('*') || ["escalate", "bind", "impersonate"].contains(&word.as_str());
            ensure!(!unbounded, "a grant may not hold {word:?}");
        }
        Ok(())
    }

    /// Each single permission that it gives.
    pub fn permissions(&self) -> Vec<Permission<'_>> {
        let lists = [
            &self.verbs,
            &self.api_groups,
            &self.resources,
            &self.resource_names,
            &self.non_resource_urls,
        ];
        permissions(lists.map(|list| list.iter().map(String::as_str).collect()))
    }
}

/// A verb on a URL, or on a resource of a group, perhaps by one name only.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Permission<'a> {
    verb: &'a str,
    /// None for a URL.
    group: Option<&'a str>,
    resource: &'a str,
    name: Option<&'a str>,
}

impl Permission<'_> {
    pub fn covers(&self, other: &Permission) -> bool {
        (self.verb, self.group, self.resource) == (other.verb, other.group, other.resource)
            && self.name.is_none_or(|name| Some(name) == other.name)
    }
}

impl std::fmt::Display for Permission<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        self.group
            .filter(|group| !group.is_empty())
            .map_or(Ok(()), |group| write!(f, ".{group}"))?;
        self.name.map_or(Ok(()), |name| write!(f, " named {name}"))
    }
}

/// More than any real rule, and few enough to compare.
const MAX_PERMISSIONS: usize = 10_000;

fn permissions([verbs, groups, resources, names, urls]: [Vec<&str>; 5]) -> Vec<Permission<'_>> {
    let names: Vec<_> =
        if names.is_empty() { vec![None] } else { names.into_iter().map(Some).collect() };
    let resources = groups
        .iter()
        .flat_map(|&group| resources.iter().map(move |&resource| (Some(group), resource)));
    let targets = resources
        .flat_map(|(group, resource)| names.iter().map(move |&name| (group, resource, name)));
    let targets = targets.chain(urls.iter().map(|&url| (None, url, None)));
    let all = targets.flat_map(|(group, resource, name)| {
        verbs.iter().map(move |&verb| Permission { verb, group, resource, name })
    });
    all.take(MAX_PERMISSIONS + 1).collect()
}

/// Checks a child, of whatever kind. For a binding to a role that must be the same parent's, it
/// returns that role's kind and name.
pub(crate) fn check<'a>(
    grants: &[Grant],
    key: &Key,
    object: &'a Value,
) -> anyhow::Result<Option<(&'a str, &'a str)>> {
    if key.kind.group() != RBAC {
        return Ok(None);
    }
    ensure!(
        object["aggregationRule"].is_null(),
        "it has an aggregationRule, which no grant can cover"
    );
    let granted: Vec<_> = grants.iter().flat_map(Grant::permissions).collect();
    for rule in json::items(&object["rules"]) {
        let lists = ["verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs"];
        let wanted = permissions(lists.map(|list| json::strings(&rule[list]).collect()));
        ensure!(
            wanted.len() <= MAX_PERMISSIONS,
            "one of its rules holds more than {MAX_PERMISSIONS} permissions"
        );
        if let Some(beyond) =
            wanted.iter().find(|wanted| !granted.iter().any(|grant| grant.covers(wanted)))
        {
            bail!("it allows \"{beyond}\", which the plugin does not declare as a grant");
        }
    }
    let (kind, name) =
        (json::text(&object["roleRef"]["kind"]), json::text(&object["roleRef"]["name"]));
    let declared = kind == "ClusterRole"
        && grants.iter().any(|grant| grant.cluster_role.as_deref() == Some(name));
    Ok((key.kind.kind.ends_with("Binding") && !declared).then_some((kind, name)))
}
