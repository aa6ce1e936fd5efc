//! What a plugin declares that it will touch. The host enforces it and generates RBAC from it.

use serde::Serialize;

use crate::{Kind, Resource};

/// What a plugin may do to one kind. Entries for the same kind add up.
///
/// A controller reads its parents and writes their status with no entry. Contributing to them or
/// amending them needs one.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Access {
    pub(crate) kind: Kind,
    verbs: Vec<&'static str>,
    any_namespace: bool,
    controlled_by: Vec<Kind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selector: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    when: Option<&'static str>,
}

impl Access {
    pub fn to<T: Resource>() -> Self {
        Self::to_kind(T::kind())
    }

    pub fn to_kind(kind: Kind) -> Self {
        let (verbs, controlled_by) = (Vec::new(), Vec::new());
        Self { kind, verbs, any_namespace: false, controlled_by, selector: None, when: None }
    }

    pub fn read(self) -> Self {
        self.verb("read")
    }

    /// Have children of this kind, and read it.
    pub fn own(self) -> Self {
        self.verb("own")
    }

    /// Contribute fields to objects of this kind, and read it.
    pub fn contribute(self) -> Self {
        self.verb("contribute")
    }

    /// Amend objects of this kind, and read it.
    pub fn amend(self) -> Self {
        self.verb("amend")
    }

    /// Ask [`Observed::allows`](crate::Observed::allows) about objects of this kind.
    pub fn review(self) -> Self {
        self.verb("review")
    }

    /// Send objects of this kind to another cluster.
    pub fn send(self) -> Self {
        self.verb("send")
    }

    /// List objects of this kind in another cluster.
    pub fn list_remote(self) -> Self {
        self.verb("list-remote")
    }

    /// Evict the Pods of a parent's workloads, and read Pods.
    pub fn evict(self) -> Self {
        self.verb("evict")
    }

    /// Delete the Pods of a parent's workloads, and read Pods.
    pub fn delete(self) -> Self {
        self.verb("delete")
    }

    /// Recreate a StatefulSet around its Pods.
    pub fn orphan(self) -> Self {
        self.verb("orphan")
    }

    /// Grow the PersistentVolumeClaims of a parent's StatefulSets, and read that kind.
    pub fn grow(self) -> Self {
        self.verb("grow")
    }

    /// Run objects of this kind in teardown, and read it.
    pub fn run(self) -> Self {
        self.verb("run")
    }

    /// Lets a namespaced parent reach beyond its own namespace.
    pub fn any_namespace(self) -> Self {
        Self { any_namespace: true, ..self }
    }

    /// Lets a child name an object of this kind as its controller, in place of the parent.
    pub fn controlled_by(mut self, kind: Kind) -> Self {
        self.controlled_by.push(kind);
        self
    }

    /// Narrows admission to the objects that match a label selector.
    pub fn selector(self, selector: &'static str) -> Self {
        Self { selector: Some(selector), ..self }
    }

    /// The entry counts only if the config's value at this JSON pointer is set, and is not false
    /// or empty.
    pub fn when(self, pointer: &'static str) -> Self {
        Self { when: Some(pointer), ..self }
    }

    pub(crate) fn verb(mut self, verb: &'static str) -> Self {
        self.verbs.push(verb);
        self
    }
}

/// An RBAC rule that the Roles which a plugin writes or binds may hold. The host must have the
/// permission itself, so its own RBAC includes every grant.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Grant {
    api_groups: Words,
    resources: Words,
    resource_names: Words,
    #[serde(rename = "nonResourceURLs")]
    non_resource_urls: Words,
    verbs: Words,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster_role: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    when: Option<&'static str>,
}

type Words = &'static [&'static str];

impl Grant {
    pub fn new(verbs: Words, api_groups: Words, resources: Words) -> Self {
        Self { verbs, api_groups, resources, ..Self::default() }
    }

    pub fn urls(verbs: Words, non_resource_urls: Words) -> Self {
        Self { verbs, non_resource_urls, ..Self::default() }
    }

    pub fn names(self, resource_names: Words) -> Self {
        Self { resource_names, ..self }
    }

    /// Says that an existing ClusterRole holds this rule, which lets the plugin bind that role.
    pub fn of_cluster_role(self, name: &'static str) -> Self {
        Self { cluster_role: Some(name), ..self }
    }

    /// As [`Access::when`].
    pub fn when(self, pointer: &'static str) -> Self {
        Self { when: Some(pointer), ..self }
    }
}
