//! Asks the server how it serves a kind. A plugin's word for that is not taken on trust.

use pintle_model::key::Kind;
use serde::Deserialize;

use crate::api::{Api, ApiError};

/// How the server serves a kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Discovered {
    Served {
        has_status: bool,
    },
    NotServed,
    /// It is there, and the host cannot work with it, for this reason.
    Unusable(String),
}

#[derive(Deserialize)]
struct Group {
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    kind: String,
    namespaced: bool,
    verbs: Option<Vec<String>>,
}

pub async fn discover(api: &Api, kind: &Kind) -> Result<Discovered, ApiError> {
    let Some(reply) = api.get(&kind.group_path()).await? else { return Ok(Discovered::NotServed) };
    let group: Group = serde_json::from_slice(&reply).map_err(ApiError::unanswered)?;
    Ok(find(&group.resources.unwrap_or_default(), kind))
}

fn find(resources: &[Resource], kind: &Kind) -> Discovered {
    let mut whole = resources.iter().filter(|resource| !resource.name.contains('/'));
    let Some(Resource { name, namespaced, verbs, .. }) = whole.find(|it| it.kind == kind.kind)
    else {
        return Discovered::NotServed;
    };
    if *name != kind.plural || *namespaced == kind.cluster_scoped {
        let scope = if *namespaced { "namespaced" } else { "cluster-scoped" };
        return Discovered::Unusable(format!(
            "it is {scope} with the plural {name}, which is not what the plugin declares"
        ));
    }
    let lacks = |verb: &&str| !verbs.iter().flatten().any(|offered| offered == verb);
    if let Some(verb) = ["watch", "list"].into_iter().find(lacks) {
        return Discovered::Unusable(format!(
            "the server has no `{verb}` verb for it, so no plugin can read or write it"
        ));
    }
    let is_status = |resource: &Resource| resource.name.strip_suffix("/status") == Some(name);
    Discovered::Served { has_status: resources.iter().any(is_status) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_kind_is_served_only_as_declared_and_with_a_watch() {
        let resource = |name, kind, verbs: &[&str]| json!({"name": name, "kind": kind, "namespaced": true, "verbs": verbs});
        let resources: Vec<Resource> = serde_json::from_value(json!([
            resource("sites/status", "Site", &["patch"]),
            resource("sites", "Site", &["list", "watch"]),
            resource("notes", "Note", &["list", "watch"]),
            resource("pods", "PodMetrics", &["get", "list"]),
        ]))
        .unwrap();
        let named = |kind, plural| Kind::namespaced("a.example/v1", kind, plural);
        for (kind, expected) in [
            (named("Site", "sites"), "has_status: true"),
            (named("Note", "notes"), "has_status: false"),
            (named("Other", "others"), "NotServed"),
            (named("Site", "sitez"), "with the plural sites"),
            (Kind::cluster("a.example/v1", "Site", "sites"), "it is namespaced"),
            (named("PodMetrics", "pods"), "no `watch` verb"),
        ] {
            let found = format!("{:?}", find(&resources, &kind));
            assert!(found.contains(expected), "{kind}: {found}");
        }
    }
}
