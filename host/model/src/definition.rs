//! A plugin as the planner needs it: its description under its settings, with no component.

use anyhow::{bail, ensure};
use serde_json::{Value, json};

use crate::contract::ObjectRef;
use crate::description::{Access, Controller, Description, Verb};
use crate::grants::RBAC;
use crate::key::{Key, Kind};
use crate::marks;
use crate::spec::Spec;
use crate::workload::PodOwner;

pub struct Definition {
    /// Only what the config switches on.
    pub description: Description,
    pub spec: Spec,
    /// Names the component together with all in the spec that can change what is written.
    pub revision: String,
}

impl Definition {
    /// `digest` is the component's.
    pub fn new(digest: &str, description: Description, spec: Spec) -> Self {
        let config = Value::Object(spec.config.clone());
        let (remote, adoption) = (&spec.remote, &spec.adoption);
        let effect = json!([digest, config, remote.allow, adoption.unowned, adoption.managers]);
        let revision = spec.revision_from(hex::encode(marks::hash::<8>(&[effect.to_string()])));
        Self { description: description.under(&config), spec, revision }
    }

    /// The name that the component gives itself, whatever its file is called.
    pub fn name(&self) -> &str {
        &self.description.name
    }

    pub fn controller(&self, name: &str) -> Option<&Controller> {
        self.description.controllers.iter().find(|controller| *controller.name == *name)
    }

    /// Every kind that it may read.
    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.access(Verb::Read).map(|access| &access.kind)
    }

    /// Every kind that it may change objects of.
    pub fn written_kinds(&self) -> impl Iterator<Item = &Kind> {
        self.description.access.iter().filter(|access| access.writes()).map(|access| &access.kind)
    }

    /// Every kind in which it may leave a child or a contribution, to be found again.
    pub fn tied_kinds(&self) -> impl Iterator<Item = &Kind> {
        self.access(Verb::Own).chain(self.access(Verb::Contribute)).map(|access| &access.kind)
    }

    /// Whether a Namespace can opt in to this controller for all that it holds.
    pub fn heeds_namespaces(&self, controller: &Controller) -> bool {
        !controller.opt_in.is_empty() && self.kinds().any(|kind| kind.is("", "Namespace"))
    }

    pub fn access(&self, verb: Verb) -> impl Iterator<Item = &Access> + Clone {
        self.description.access.iter().filter(move |access| access.allows(verb))
    }

    /// Finds the declared kind, if the parent may do `verb` to it in `namespace`. The empty
    /// namespace stands for all.
    pub fn permit(
        &self,
        verb: Verb,
        api_version: &str,
        kind: &str,
        namespace: &str,
        parent: &Key,
    ) -> anyhow::Result<&Kind> {
        let mut entries = self
            .access(verb)
            .filter(|a| a.kind.kind == kind && a.kind.api_version == api_version)
            .peekable();
        ensure!(
            entries.peek().is_some(),
            "the plugin does not declare the access `{verb}` to {kind} ({api_version})"
        );
        let at_home = parent.kind.cluster_scoped
            || namespace == parent.name.namespace()
            || matches!(verb, Verb::Send | Verb::ListRemote);
        let Some(access) =
            entries.find(|access| at_home || access.kind.cluster_scoped || access.any_namespace)
        else {
            let place = if namespace.is_empty() {
                "every namespace".into()
            } else {
                format!("namespace {namespace}")
            };
            bail!(
                "the plugin declares `{verb}` for {kind} in its parent's namespace only, and not in {place}"
            );
        };
        Ok(&access.kind)
    }

    /// As [`Self::permit`], for one object. With no namespace it lies beside the parent.
    pub fn locate(&self, verb: Verb, object: &ObjectRef, parent: &Key) -> anyhow::Result<Key> {
        let namespace = object
            .namespace
            .as_deref()
            .filter(|n| !n.is_empty())
            .unwrap_or(parent.name.namespace());
        let kind =
            self.permit(verb, &object.kind.api_version, &object.kind.kind, namespace, parent)?;
        let name = object.name.replace('\0', "\u{fffd}");
        ensure!(
            kind.cluster_scoped || !namespace.is_empty(),
            "{} {name} needs a namespace",
            kind.kind
        );
        Ok(kind.key(&namespace.replace('\0', "\u{fffd}"), &name))
    }

    /// Whether an object of this group and kind may control a child of the kind `child`.
    pub fn lets_control(&self, child: &Kind, group: &str, kind: &str) -> bool {
        let entries = self.access(Verb::Own).filter(|access| access.kind == *child);
        entries
            .flat_map(|access| &access.controlled_by)
            .any(|controller| controller.is(group, kind))
    }

    /// The workload that controls a Pod, if that is of a kind which the plugin may own.
    pub fn workload_of(&self, key: &Key, pod: &Value) -> Option<PodOwner> {
        PodOwner::of(key, pod, self.access(Verb::Own).map(|access| &access.kind))
    }

    /// Whether `spec.trustedNamespaces` can make a difference to what it does.
    pub fn reaches_out(&self) -> bool {
        self.may_overstep() || self.description.access.iter().any(|it| it.any_namespace)
    }

    /// Whether it may own roles or bindings beyond a parent's namespace.
    pub fn may_overstep(&self) -> bool {
        let mut roles = self.access(Verb::Own).filter(|it| it.kind.group() == RBAC);
        roles.any(|it| it.any_namespace || it.kind.cluster_scoped)
    }

    pub fn is_former_manager(&self, manager: &str) -> bool {
        self.former_managers().any(|name| name == manager)
    }

    /// Whether all that a parent of this controller had from a former operator is for the plugin to adopt.
    pub fn inherits(&self, controller: &Controller) -> bool {
        !controller.guest && !controller.partial && self.former_managers().next().is_some()
    }

    fn former_managers(&self) -> impl Iterator<Item = &String> {
        self.description.former_managers.iter().chain(&self.spec.adoption.managers)
    }
}
