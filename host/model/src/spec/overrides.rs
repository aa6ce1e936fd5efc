//! `spec.overrides`: an administrator's changes to the children that a plugin asks for.
//!
//! Invariant: no override changes what an object is, whose it is, or what it may do in the cluster.

mod merge;

use anyhow::{Context, bail, ensure};
use json_patch::{Patch, PatchOperation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::is_default;
use crate::grants::RBAC;
use crate::json;
use crate::key::{Key, Kind};
use crate::marks::{self, PREFIX};
use crate::selector::Selector;

/// What says which object it is, and whose.
const OWNERSHIP: [&str; 7] = [
    "/apiVersion",
    "/kind",
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/ownerReferences",
    "/metadata/finalizers",
    "/spec/selector",
];
/// Where a Pod, a workload and a CronJob have the spec of their Pods.
const POD_SPECS: [&str; 3] =
    ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];

/// Its parts are applied in the order in which they stand here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Override {
    /// The children to change. If absent, all but roles and their bindings.
    #[serde(skip_serializing_if = "is_default")]
    target: Target,
    /// Merged into each. Containers, variables, volumes, mounts and ports merge by their keys,
    /// tolerations are added, and any other list is replaced.
    #[serde(skip_serializing_if = "is_default")]
    patch: Map<String, Value>,
    /// The operations of a JSON patch.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<Map<String, Value>>")]
    json_patch: Patch,
    /// Gives the images of their containers other names, and keeps the tags and digests.
    #[serde(skip_serializing_if = "is_default")]
    images: Vec<Image>,
}

/// A child must meet all that is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Target {
    /// Such as Deployment.
    #[serde(skip_serializing_if = "is_default")]
    kind: String,
    /// A * in it stands for any text.
    #[serde(skip_serializing_if = "is_default")]
    name: String,
    /// A * in it stands for any text.
    #[serde(skip_serializing_if = "is_default")]
    namespace: String,
    /// A label selector, as kubectl takes it.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    selector: Selector,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Image {
    /// An image's name as the plugin writes it, or its first parts, such as the registry.
    name: String,
    /// What takes the place of that.
    new_name: String,
}

/// Applies each override whose target the child is, as the plugin made it. Returns whether any was.
pub(crate) fn apply(overrides: &[Override], key: &Key, child: &mut Value) -> anyhow::Result<bool> {
    let all = overrides.iter().enumerate();
    let chosen: Vec<_> = all.filter(|(_, it)| it.target.matches(key, child)).collect();
    for (index, one) in &chosen {
        one.apply(child).with_context(|| format!("spec.overrides[{index}] on {key}"))?;
    }
    Ok(!chosen.is_empty())
}

/// Checks all that can be known with no child at hand. `owned` are the kinds of the plugin's children.
pub fn check(overrides: &[Override], owned: &[&Kind]) -> anyhow::Result<()> {
    for (index, one) in overrides.iter().enumerate() {
        one.check(owned).with_context(|| format!("spec.overrides[{index}]"))?;
    }
    Ok(())
}

impl Override {
    fn apply(&self, child: &mut Value) -> anyhow::Result<()> {
        let before = guarded(child);
        merge::strategic(child, &self.patch);
        for operation in self.json_patch.iter() {
            make_room(child, operation);
            json_patch::patch(child, std::slice::from_ref(operation))
                .map_err(|error| anyhow::anyhow!("jsonPatch at {}: {}", error.path, error.kind))?;
        }
        for pod in POD_SPECS {
            for list in ["containers", "initContainers"] {
                let list =
                    child.pointer_mut(&format!("{pod}/{list}")).and_then(Value::as_array_mut);
                list.into_iter().flatten().for_each(|container| self.rename_image(container));
            }
        }
        let after = guarded(child);
        match before.iter().chain(&after).find(|it| !before.contains(it) || !after.contains(it)) {
            Some((field, _)) => bail!(forbidden(field)),
            None => Ok(()),
        }
    }

    fn rename_image(&self, container: &mut Value) {
        let image = json::text(&container["image"]);
        let renamed = self.images.iter().find_map(|Image { name, new_name }| {
            let rest = image.strip_prefix(name.trim_end_matches('/'))?;
            let is_whole = rest.is_empty() || rest.starts_with(['/', ':', '@']);
            is_whole.then(|| format!("{}{rest}", new_name.trim_end_matches('/')))
        });
        renamed.into_iter().for_each(|image| container["image"] = image.into());
    }

    fn check(&self, owned: &[&Kind]) -> anyhow::Result<()> {
        let Self { target: Target { kind, .. }, patch, json_patch, images } = self;
        ensure!(
            !(patch.is_empty() && json_patch.is_empty() && images.is_empty()),
            "give it a patch, a jsonPatch or images"
        );
        let (roles, others): (Vec<&Kind>, Vec<&Kind>) =
            owned.iter().partition(|it| it.group() == RBAC);
        ensure!(
            roles.iter().all(|role| role.kind != *kind),
            "target.kind: a {kind} gives access, so it cannot be overridden"
        );
        let others: std::collections::BTreeSet<&str> = others.iter().map(|it| &*it.kind).collect();
        ensure!(
            kind.is_empty() || others.contains(&**kind),
            "target.kind: the plugin has no {kind} among its children, only {}",
            Vec::from_iter(others).join(", ")
        );
        ensure!(
            images.iter().all(|it| !it.name.is_empty() && !it.new_name.is_empty()),
            "images: give each a name and a newName"
        );
        merge::check(patch).context("patch")?;
        if let Some((field, _)) = guarded(&Value::Object(patch.clone())).first() {
            bail!("patch: {}", forbidden(field));
        }
        let changes = json_patch.iter().filter(|it| !matches!(it, PatchOperation::Test(_)));
        for path in changes.map(|operation| operation.path().to_string() + "/") {
            if let Some(field) = guarded_fields().find(|it| path.starts_with(&format!("{it}/"))) {
                bail!("jsonPatch: {}", forbidden(&field));
            }
        }
        Ok(())
    }
}

impl Target {
    fn matches(&self, Key { kind, name }: &Key, child: &Value) -> bool {
        let fits = |pattern: &str, text: &str| pattern.is_empty() || is_match(pattern, text);
        kind.group() != RBAC
            && (self.kind.is_empty() || self.kind == kind.kind)
            && fits(&self.name, name.name())
            && fits(&self.namespace, name.namespace())
            && self.selector.matches(|label| child["metadata"]["labels"][label].as_str())
    }
}

fn is_match(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let after = |text, part| str::split_once(text, part).map(|(_, after)| after);
    between.and_then(|text| middle.split('*').try_fold(text, after)).is_some()
}

/// A child may lack the map or the list that its namesake has, and an `add` is to work on both.
fn make_room(child: &mut Value, operation: &PatchOperation) {
    let PatchOperation::Add(add) = operation else { return };
    let Some((holder, last)) = add.path.split_back() else { return };
    if holder.resolve(child).is_err() && holder.parent().is_some_and(|it| it.resolve(child).is_ok())
    {
        holder.assign(child, if last.is_next() { json!([]) } else { json!({}) }).ok();
    }
}

fn guarded_fields() -> impl Iterator<Item = String> {
    let accounts = |pod| ["serviceAccountName", "serviceAccount"].map(|it| format!("{pod}/{it}"));
    OWNERSHIP.into_iter().map(String::from).chain(POD_SPECS.into_iter().flat_map(accounts))
}

/// Those of the guarded fields and the host's marks that an object has, with their values.
fn guarded(object: &Value) -> Vec<(String, Value)> {
    let value = |field: String| object.pointer(&field).cloned().map(|value| (field, value));
    let marks = marks::within(&object["metadata"]).into_iter();
    let marks = marks.map(|(name, value)| (name.to_owned(), value.clone()));
    guarded_fields().filter_map(value).chain(marks).collect()
}

fn forbidden(field: &str) -> String {
    let field = match field.starts_with(PREFIX) {
        true => field.into(),
        false => field[1..].replace('/', "."),
    };
    format!("{field} decides ownership or access, so no override may change it")
}

#[cfg(test)]
mod tests;
