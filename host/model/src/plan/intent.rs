//! A call's output, parsed, normalised and checked against what the plugin declares.
//!
//! Invariant: if any part is malformed or beyond the plugin's access, there is no intent at all.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};

use super::parent::Parent;
use crate::contract::{KindRef, ObjectRef, Policy, Write};
use crate::definition::Definition;
use crate::description::{Controller, Verb};
use crate::entry::OwnerReference;
use crate::grants::{self, RBAC};
use crate::json::{self, text};
use crate::key::{Key, Kind, group_of};
use crate::marks::{self, PREFIX};
use crate::spec::overrides;

/// What a plugin asks for one parent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intent {
    pub waves: Vec<Vec<Wish>>,
    /// Merge patches, in order.
    pub status: Vec<Value>,
    pub events: Vec<Notice>,
    /// In milliseconds.
    pub wake_after: Option<u64>,
    pub healthy: Option<bool>,
    /// The children whose deletion is routine: all of a kind, or those of one name.
    pub routine: BTreeSet<(Kind, Option<String>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wish {
    pub key: Key,
    pub want: Want,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Want {
    Child(Child),
    Keep,
    Remove,
    Contribute(Value),
    Amend(Value),
    /// The key is of an object in the other cluster.
    Send {
        secret: Key,
        entry: String,
        object: Value,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Child {
    /// With its owner references, and without the host's marks.
    pub object: Value,
    pub policy: Policy,
    pub controller: Option<OwnerReference>,
    /// Of the object, and whether it is retained.
    pub hash: [u8; 8],
}

/// An Event on a parent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notice {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

impl Notice {
    pub fn warning(reason: &str, message: String) -> Self {
        Self { warning: true, reason: reason.into(), message }
    }
}

/// Who is asking.
#[derive(Clone, Copy)]
pub struct Author<'a> {
    pub plugin: &'a Definition,
    pub controller: &'a Controller,
    pub parent: &'a Parent,
    /// The host's namespace, unless plugins may write there.
    pub protected: Option<&'a str>,
}

impl Intent {
    pub fn parse(author: Author, writes: Vec<Write>) -> anyhow::Result<Self> {
        let mut intent = Self::default();
        let mut wave = Vec::new();
        for write in writes {
            match write {
                Write::NextWave if wave.is_empty() => {}
                Write::NextWave => intent.waves.push(std::mem::take(&mut wave)),
                Write::Child(json, policy) => wave.push(author.child(&json, policy)?),
                Write::Keep(object) => wave.push(author.keep(&object)?),
                Write::Remove(object) => {
                    wave.push(Wish { key: author.target(Verb::Own, &object)?, want: Want::Remove })
                }
                Write::Contribute(json) => wave.push(author.contribution(&json)?),
                Write::Amend(object, patch) => {
                    let key = author.target(Verb::Amend, &object)?;
                    let patch =
                        parse_object(&patch).with_context(|| format!("the amendment of {key}"))?;
                    wave.push(Wish { key, want: Want::Amend(patch) });
                }
                Write::Send { secret, key, object } => {
                    wave.push(author.send(&secret, key, &object)?)
                }
                Write::Status(patch) => {
                    ensure!(!author.controller.guest, "a guest controller may not write status");
                    intent.status.push(parse_object(&patch).context("the status")?);
                }
                Write::Event { warning, reason, message } => {
                    intent.events.push(Notice { warning, reason, message })
                }
                Write::WakeAfter(delay) => {
                    intent.wake_after = Some(intent.wake_after.map_or(delay, |d| d.min(delay)))
                }
                Write::Healthy(healthy) => intent.healthy = Some(healthy),
                Write::Routine(KindRef { api_version, kind }, name) => {
                    let (parent, plugin) = (&author.parent.key, author.plugin);
                    let namespace = parent.name.namespace();
                    let kind = plugin.permit(Verb::Own, &api_version, &kind, namespace, parent)?;
                    intent.routine.insert((kind.clone(), name));
                }
            }
        }
        intent.waves.extend((!wave.is_empty()).then_some(wave));
        intent.check_whole(author)?;
        Ok(intent)
    }

    pub fn wishes(&self) -> impl Iterator<Item = &Wish> {
        self.waves.iter().flatten()
    }

    pub fn children(&self) -> impl Iterator<Item = (&Key, &Child)> {
        self.wishes().filter_map(|Wish { key, want }| {
            if let Want::Child(child) = want { Some((key, child)) } else { None }
        })
    }

    pub fn is_routine(&self, Key { kind, name }: &Key) -> bool {
        let names = [None, Some(name.name().to_owned())];
        names.into_iter().any(|name| self.routine.contains(&(kind.clone(), name)))
    }

    fn check_whole(&self, author: Author) -> anyhow::Result<()> {
        let mut written = BTreeSet::new();
        for Wish { key, want } in self.wishes() {
            let whole = matches!(want, Want::Child(_) | Want::Remove | Want::Contribute(_));
            ensure!(!whole || written.insert(key.identity()), "{key} is asked for twice");
        }
        for (key, child) in self.children() {
            let role = grants::check(&author.plugin.description.grants, key, &child.object)
                .with_context(|| key.to_string())?;
            if let Some((kind, name)) = role {
                let ours =
                    |role: &Key| role.kind.is(key.kind.group(), kind) && role.name.name() == name;
                let mut roles = self.children().map(|(role, _)| role).filter(|role| ours(role));
                let beside = roles.any(|role| {
                    role.kind.cluster_scoped || role.name.namespace() == key.name.namespace()
                });
                ensure!(
                    beside,
                    "{key} binds {kind} {name}, which is neither a child nor declared in a grant"
                );
            }
        }
        Ok(())
    }
}

impl Author<'_> {
    /// Whether a child would give a right beyond the parent's namespace, which is not trusted.
    pub fn oversteps(self, child: &Key) -> bool {
        let home = self.parent.key.name.namespace();
        child.kind.group() == RBAC
            && child.name.namespace() != home
            && !self.plugin.spec.trusted_namespaces.contains(home)
    }

    fn child(self, json: &[u8], policy: Policy) -> anyhow::Result<Wish> {
        let (key, mut object) = self.manifest(Verb::Own, json).context("a child")?;
        ensure!(key != self.parent.key, "a parent cannot be its own child");
        if overrides::apply(&self.plugin.spec.overrides, &key, &mut object)? {
            json::drop_members(&mut object, Value::is_null);
            normalise(&key, json::object(&mut object));
        }
        let retained = policy.retain;
        let mut references: Vec<Value> =
            json::items(&object["metadata"]["ownerReferences"]).cloned().collect();
        references.retain(|reference| reference["uid"] != self.parent.uid());
        match references.iter().find(|reference| reference["controller"] == true) {
            Some(other) => {
                let kind = text(&other["kind"]);
                let declared =
                    self.plugin.lets_control(&key.kind, group_of(text(&other["apiVersion"])), kind);
                ensure!(
                    declared,
                    "{key} names a {kind} as its controller, which the plugin does not declare"
                );
            }
            None if !retained && self.parent.can_own(&key) => {
                references.insert(0, self.parent.controller_reference())
            }
            None => {}
        }
        let controller = controller_of(&references);
        let collected =
            controller.as_ref().is_some_and(|controller| controller.uid == self.parent.uid());
        ensure!(
            !self.controller.guest || collected || retained,
            "{key} would outlive its parent, as a guest controller has no finalizer"
        );
        let metadata = json::member(json::object(&mut object), "metadata");
        metadata.remove("ownerReferences");
        if !references.is_empty() {
            metadata.insert("ownerReferences".into(), references.into());
        }
        let hash = marks::hash(&[serde_json::to_vec(&object)?, vec![retained.into()]]);
        Ok(Wish { key, want: Want::Child(Child { object, policy, controller, hash }) })
    }

    /// Either a child or a contribution may be kept.
    fn keep(self, object: &ObjectRef) -> anyhow::Result<Wish> {
        let locate = |verb| self.plugin.locate(verb, object, &self.parent.key);
        Ok(Wish { key: locate(Verb::Contribute).or_else(|_| locate(Verb::Own))?, want: Want::Keep })
    }

    fn contribution(self, json: &[u8]) -> anyhow::Result<Wish> {
        let (key, fields) = self.manifest(Verb::Contribute, json).context("a contribution")?;
        let metadata = &fields["metadata"];
        let controls = json::items(&metadata["ownerReferences"])
            .any(|reference| reference["controller"] == true);
        ensure!(!controls, "the contribution to {key} would set its controller");
        if key == self.parent.key {
            ensure!(
                metadata["finalizers"].is_null(),
                "a finalizer for the parent must be declared by its controller"
            );
        } else {
            ensure!(
                !self.controller.guest,
                "a guest controller may contribute to its parent only, and not to {key}"
            );
        }
        Ok(Wish { key, want: Want::Contribute(fields) })
    }

    fn send(self, secret: &str, entry: String, json: &[u8]) -> anyhow::Result<Wish> {
        let (key, object) = self.manifest(Verb::Send, json).context("an object to send")?;
        let namespace = self.parent.key.name.namespace();
        ensure!(
            !namespace.is_empty(),
            "a cluster-scoped parent has no Secret beside it to send with"
        );
        let secret = Kind::secret().key(namespace, secret);
        Ok(Wish { key, want: Want::Send { secret, entry, object } })
    }

    fn manifest(self, verb: Verb, json: &[u8]) -> anyhow::Result<(Key, Value)> {
        let mut object = parse_object(json)?;
        json::drop_members(&mut object, Value::is_null);
        let required = |field: &str| {
            let value =
                object.pointer(&format!("/{}", field.replace('.', "/"))).and_then(Value::as_str);
            value.map(String::from).with_context(|| format!("it has no {field}"))
        };
        let reference = ObjectRef {
            kind: KindRef { api_version: required("apiVersion")?, kind: required("kind")? },
            name: required("metadata.name")?,
            namespace: object["metadata"]["namespace"].as_str().map(String::from),
        };
        let key = self.target(verb, &reference)?;
        if let Some(mark) = marks::within(&object["metadata"]).first() {
            bail!("{key} sets {}, and all under {PREFIX} is the host's", mark.0);
        }
        normalise(&key, json::object(&mut object));
        Ok((key, object))
    }

    fn target(self, verb: Verb, object: &ObjectRef) -> anyhow::Result<Key> {
        let key = self.plugin.locate(verb, object, &self.parent.key)?;
        let (namespace, name) = (key.name.namespace(), key.name.name());
        for part in [name].into_iter().chain((!key.kind.cluster_scoped).then_some(namespace)) {
            let fits_a_path = !["", ".", ".."].contains(&part)
                && !part.contains(['/', '%'])
                && part.len() <= 1024;
            ensure!(
                fits_a_path,
                "{:?} is no name or namespace for a {}",
                json::shorten(part, 100),
                key.kind.kind
            );
        }
        let home = if key.kind.is("", "Namespace") { name } else { namespace };
        if verb != Verb::Send && self.protected == Some(home) {
            bail!(
                "{key} is in the host's own namespace; start the host with --allow-own-namespace to permit that"
            );
        }
        let own_crd = key.kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
            && name.ends_with(".pintle.dev");
        ensure!(!own_crd, "{key} is the host's");
        Ok(key)
    }
}

fn parse_object(json: &[u8]) -> anyhow::Result<Value> {
    let value: Value = serde_json::from_slice(json).context("it is not JSON")?;
    ensure!(value.is_object(), "it is not a JSON object");
    Ok(value)
}

/// Takes out what would make an apply move an object that is already as wanted.
fn normalise(key: &Key, object: &mut Map<String, Value>) {
    const SERVER_SET: [&str; 9] = [
        "namespace",
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
        "deletionGracePeriodSeconds",
        "managedFields",
        "selfLink",
    ];
    object.remove("status");
    let metadata = json::member(object, "metadata");
    metadata.retain(|name, value| !SERVER_SET.contains(&name.as_str()) && !json::is_blank(value));
    if !key.kind.cluster_scoped {
        metadata.insert("namespace".into(), key.name.namespace().into());
    }
    // The server keeps a key that is dropped from stringData, and removes one dropped from data.
    if let Some(plain) = key.is_secret().then(|| object.remove("stringData")).flatten() {
        let encode = |value: &Value| {
            value.as_str().map_or_else(|| value.clone(), |text| BASE64_STANDARD.encode(text).into())
        };
        json::member(object, "data")
            .extend(json::members(&plain).map(|(name, value)| (name.clone(), encode(value))));
    }
}

pub(crate) fn controller_of<'a>(
    references: impl IntoIterator<Item = &'a Value>,
) -> Option<OwnerReference> {
    let controller = references.into_iter().find(|reference| reference["controller"] == true)?;
    serde::Deserialize::deserialize(controller).ok()
}
