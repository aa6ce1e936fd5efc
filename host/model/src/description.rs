//! What a plugin says of itself: `wit/describe.schema.json` as types.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::gauge::{self, Gauge};
use crate::grants::{Grant, RBAC};
use crate::json;
use crate::key::{Kind, is_dns_label};
use crate::marks::{self, PREFIX};
use crate::outside::Requests;
use crate::selector::Selector;

const MAX_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 256;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Description {
    pub name: String,
    pub version: String,
    pub controllers: Vec<Controller>,
    #[serde(default)]
    pub access: Vec<Access>,
    #[serde(default)]
    pub grants: Vec<Grant>,
    #[serde(default)]
    pub requests: Vec<Requests>,
    /// Each at the version that the plugin works with.
    #[serde(default)]
    pub conversions: Vec<Kind>,
    #[serde(default)]
    pub gauges: Vec<Gauge>,
    #[serde(default)]
    pub server_version: bool,
    #[serde(default)]
    pub former_managers: Vec<String>,
    pub former_operator: Option<FormerOperator>,
    pub config_schema: Option<Value>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Controller {
    pub name: Arc<str>,
    pub parent: Kind,
    #[serde(default)]
    pub guest: bool,
    #[serde(default)]
    pub partial: bool,
    #[serde(default)]
    pub selector: Selector,
    /// Keys of labels or annotations. If there are any, a parent or its Namespace must have one.
    #[serde(default, rename = "optIn")]
    pub opt_in: Vec<String>,
    pub finalizer: Option<String>,
    pub when: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Access {
    pub kind: Kind,
    pub verbs: BTreeSet<Verb>,
    #[serde(default)]
    pub any_namespace: bool,
    #[serde(default)]
    pub controlled_by: Vec<Kind>,
    #[serde(default)]
    pub selector: Selector,
    pub when: Option<String>,
}

/// The operator that `pintle take-over` looks for.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FormerOperator {
    pub name: String,
    /// The last part of its image's repository, under each name that it is published by.
    pub images: Vec<String>,
    /// Labels of its workload, to tell it from another with the same image.
    #[serde(default)]
    pub selector: Selector,
    /// It has other work, so it is never stopped.
    #[serde(default)]
    pub keeps_running: bool,
    /// It is needed for as long as there is an object of one of these kinds.
    #[serde(default)]
    pub other_kinds: Vec<Kind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Read,
    Own,
    Contribute,
    Amend,
    Admit,
    Review,
    Send,
    Evict,
    Delete,
    Orphan,
    Grow,
    Run,
    ListRemote,
}

/// What a component exports beside `reconciler`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Exports {
    pub admission: bool,
    pub conversion: bool,
    pub take_over: bool,
}

impl std::fmt::Display for Verb {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Controller {
    /// The watch that has its parents. Only a guest can do without those that have left its
    /// selector, as any other may still have to release them.
    pub fn watched_kind(&self) -> Kind {
        match self.guest && self.parent.can_narrow() {
            true => self.parent.narrowed(self.selector.clone()),
            false => self.parent.clone(),
        }
    }
}

impl Access {
    pub fn allows(&self, verb: Verb) -> bool {
        let reads =
            |it: &Verb| !matches!(it, Verb::Admit | Verb::Review | Verb::Send | Verb::ListRemote);
        self.verbs.contains(&verb) || (verb == Verb::Read && self.verbs.iter().any(reads))
    }

    fn reading(kind: Kind) -> Self {
        let (any_namespace, controlled_by, selector, when) = Default::default();
        Self { kind, verbs: [Verb::Read].into(), any_namespace, controlled_by, selector, when }
    }

    /// Whether it lets the plugin set the fields of objects in this cluster, and so leave some there.
    pub fn writes(&self) -> bool {
        [Verb::Own, Verb::Contribute, Verb::Amend].iter().any(|verb| self.verbs.contains(verb))
    }
}

impl Description {
    /// Reads and checks what `describe` returned.
    pub fn parse(json: &[u8], exports: Exports) -> anyhow::Result<Self> {
        ensure!(json.len() <= MAX_BYTES, "it is larger than 1 MiB");
        let description: Self =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json))?;
        description.check(exports)?;
        Ok(description)
    }

    /// Whether objects of this kind are its parents, or it may own, contribute to or amend them.
    pub fn may_write(&self, kind: &Kind) -> bool {
        self.claims().any(|parent| parent == kind)
            || self.access.iter().any(|entry| entry.writes() && entry.kind == *kind)
    }

    /// The version that it works with, if it converts this kind.
    pub fn converts(&self, group: &str, kind: &str) -> Option<&Kind> {
        self.conversions.iter().find(|it| it.is(group, kind))
    }

    /// The kinds that it serves, which no other plugin then may.
    pub fn claims(&self) -> impl Iterator<Item = &Kind> {
        self.controllers
            .iter()
            .filter(|controller| !controller.guest)
            .map(|controller| &controller.parent)
    }

    /// A kind that it serves, and that is among these at any version.
    pub fn shared_claim<'a>(&self, others: impl IntoIterator<Item = &'a Kind>) -> Option<&Kind> {
        let shared = |other: &Kind| self.claims().find(|ours| ours.is(other.group(), &other.kind));
        others.into_iter().find_map(shared)
    }

    /// Leaves what the config switches on, and adds the reading of its own parents and of what it
    /// sends requests to.
    pub fn under(mut self, config: &Value) -> Self {
        let on = |when: &Option<String>| {
            when.as_ref().is_none_or(|p| config.pointer(p).is_some_and(|v| !json::is_blank(v)))
        };
        self.controllers.retain(|controller| on(&controller.when));
        self.access.retain(|access| on(&access.when));
        self.grants.retain(|grant| on(&grant.when));
        self.requests.retain(|requests| on(&requests.when));
        let parents = self.controllers.iter().map(|controller| controller.parent.clone());
        let peers = self.requests.iter().filter_map(|requests| requests.to.kind());
        self.access.extend(parents.chain(peers).map(Access::reading));
        self
    }

    fn check(&self, exports: Exports) -> anyhow::Result<()> {
        let entries = self.controllers.len() + self.access.len() + self.grants.len();
        let entries = entries + self.requests.len() + self.conversions.len();
        ensure!(
            entries <= MAX_ENTRIES,
            "it has more than {MAX_ENTRIES} controllers, access entries, grants, requests and conversions"
        );
        ensure!(!self.controllers.is_empty(), "it has no controller");
        for name in self.controllers.iter().map(|controller| &*controller.name).chain([&*self.name])
        {
            ensure!(
                is_dns_label(name) && name.len() <= 40,
                "the name {name:?} must be a DNS label of at most 40 characters"
            );
        }
        ensure!(
            !marks::ON_PARENTS.contains(&&*marks::signature(&self.name)),
            "the name {} is that of one of the host's annotations; choose another",
            self.name
        );
        for (i, controller) in self.controllers.iter().enumerate() {
            let Controller { name, parent, guest, opt_in, finalizer, .. } = controller;
            check_kind(parent, true)?;
            ensure!(*guest || opt_in.is_empty(), "controller {name} has optIn, so make it a guest");
            for other in &self.controllers[..i] {
                ensure!(other.name != *name, "two controllers are named {name}");
                let shared =
                    !guest && !other.guest && other.parent.is(parent.group(), &parent.kind);
                ensure!(
                    !shared,
                    "controllers {} and {name} both claim {parent}; make one a guest",
                    other.name
                );
            }
            if let Some(finalizer) = finalizer {
                ensure!(!guest, "controller {name} is a guest, and so can have no finalizer");
                ensure!(
                    !finalizer.starts_with(PREFIX),
                    "the finalizer {finalizer} is under the host's own {PREFIX}"
                );
            }
        }
        for access in &self.access {
            let Access { kind, verbs, .. } = access;
            let changes = access.writes() || verbs.contains(&Verb::Admit);
            check_kind(kind, changes || verbs.contains(&Verb::Run))?;
            verbs.iter().try_for_each(|verb| check_verb(*verb, kind))?;
            ensure!(
                exports.admission || !verbs.contains(&Verb::Admit),
                "it would admit {kind}, and does not export admission"
            );
            let edits = verbs.contains(&Verb::Contribute) || verbs.contains(&Verb::Amend);
            if edits && kind.group() == RBAC {
                bail!(
                    "it may own {kind} but not contribute to or amend it, as that would get around its grants"
                );
            }
        }
        for kind in &self.conversions {
            check_kind(kind, true)?;
            ensure!(exports.conversion, "it would convert {kind}, and does not export conversion");
            ensure!(
                self.may_write(kind),
                "it would convert {kind}, which is not its parent and which it may not own, contribute to or amend"
            );
        }
        if let Some(FormerOperator { name, other_kinds, .. }) = &self.former_operator {
            ensure!(exports.take_over, "it would replace {name}, and does not export take-over");
            other_kinds.iter().try_for_each(|kind| check_kind(kind, false))?;
        }
        gauge::check_declared(&self.gauges)?;
        self.check_admitted()?;
        self.grants.iter().try_for_each(Grant::check)
    }

    /// Admission can change any field, so it is only for kinds that the plugin could change anyway.
    fn check_admitted(&self) -> anyhow::Result<()> {
        for entry in self.access.iter().filter(|entry| entry.allows(Verb::Admit)) {
            let kind = &entry.kind;
            ensure!(
                self.may_write(kind),
                "it would admit {kind}, which is not its parent and which it may not own, contribute to or amend"
            );
            let guards = ["rbac.authorization.k8s.io", "admissionregistration.k8s.io"];
            ensure!(!guards.contains(&kind.group()), "no plugin may admit {kind}");
        }
        Ok(())
    }
}

fn check_verb(verb: Verb, kind: &Kind) -> anyhow::Result<()> {
    let fits = match verb {
        Verb::Evict | Verb::Delete => *kind == Kind::pod(),
        Verb::Orphan => kind.is("apps", "StatefulSet"),
        Verb::Grow => kind.is("", "PersistentVolumeClaim"),
        Verb::Run => kind.group() != RBAC,
        _ => true,
    };
    ensure!(fits, "the access `{verb}` does not go with {kind}");
    Ok(())
}

fn check_kind(kind: &Kind, writes: bool) -> anyhow::Result<()> {
    let version =
        kind.api_version.split_once('/').map_or(&*kind.api_version, |(_, version)| version);
    let named = (kind.group().is_empty() || kind.group().split('.').all(is_dns_label))
        && is_dns_label(version)
        && is_dns_label(&kind.plural)
        && is_dns_label(&kind.kind.to_ascii_lowercase());
    ensure!(
        named,
        "{:?} with the plural {:?} is not the name of a kind",
        kind.to_string(),
        kind.plural
    );
    ensure!(!writes || kind.group() != "pintle.dev", "no plugin may write or admit {kind}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn admits_only_what_it_may_write() {
        let kind = |group: &str| json!({"apiVersion": format!("{group}/v1"), "kind": "Thing", "plural": "things"});
        for (group, verbs, guest, allowed) in [
            ("parent", json!(["admit"]), false, true),
            ("parent", json!(["admit"]), true, false),
            ("other", json!(["admit", "read"]), false, false),
            ("other", json!(["admit", "contribute"]), false, true),
            ("rbac.authorization.k8s.io", json!(["admit", "own"]), false, false),
        ] {
            let description = json!({
                "name": "a",
                "version": "1",
                "controllers": [{"name": "a", "parent": kind("parent"), "guest": guest}],
                "access": [{"kind": kind(group), "verbs": verbs}],
            });
            let checked = Description::parse(
                description.to_string().as_bytes(),
                Exports { admission: true, ..Exports::default() },
            );
            assert_eq!(checked.is_ok(), allowed, "{group} {verbs} {guest}");
        }
    }
}
