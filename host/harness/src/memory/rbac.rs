//! Answers a SubjectAccessReview from the Roles and bindings in the cluster.

use serde_json::Value;

use super::store::Store;
use crate::object::{items, text};

pub fn allows(store: &Store, review: &Value) -> bool {
    let asked = &review["resourceAttributes"];
    let namespace = text(&asked["namespace"]);
    let all = |plural: &str| store.all(&format!("{plural}.rbac.authorization.k8s.io"));
    let local = all("rolebindings").filter(|binding| binding["metadata"]["namespace"] == namespace);
    let bindings = local.chain(all("clusterrolebindings"));
    let mut roles = bindings.filter(|binding| binds(binding, review)).filter_map(|binding| {
        let wanted = &binding["roleRef"];
        let (plural, scope) =
            if wanted["kind"] == "Role" { ("roles", namespace) } else { ("clusterroles", "") };
        all(plural).find(|role| {
            role["metadata"]["name"] == wanted["name"]
                && text(&role["metadata"]["namespace"]) == scope
        })
    });
    roles.any(|role| items(&role["rules"]).iter().any(|rule| covers(rule, asked)))
}

fn binds(binding: &Value, review: &Value) -> bool {
    items(&binding["subjects"]).iter().any(|subject| match text(&subject["kind"]) {
        "ServiceAccount" => {
            let namespace = subject.get("namespace").unwrap_or(&binding["metadata"]["namespace"]);
            let (namespace, name) = (text(namespace), text(&subject["name"]));
            review["user"] == format!("system:serviceaccount:{namespace}:{name}")
        }
        "Group" => items(&review["groups"]).contains(&subject["name"]),
        _ => review["user"] == subject["name"],
    })
}

fn covers(rule: &Value, asked: &Value) -> bool {
    let lists = |list: &str, attribute: &str| {
        items(&rule[list]).iter().any(|entry| entry == "*" || entry == text(&asked[attribute]))
    };
    let names = items(&rule["resourceNames"]);
    lists("verbs", "verb")
        && lists("apiGroups", "group")
        && lists("resources", "resource")
        && (names.is_empty() || names.contains(&asked["name"]))
}
