//! Grows the claims that a StatefulSet has made from its templates.
//!
//! Invariant: only a claim's size is written, and only upwards.

use anyhow::{Context, ensure};
use serde_json::Value;

use super::{Action, Author, LiveState, Step, Want, Wish, guard};
use crate::description::Verb;
use crate::json::{self, text};
use crate::key::Key;
use crate::quantity::nanos;
use crate::selector::Selector;

/// One claim template's part in `grow-claims`.
#[derive(Clone, Debug, PartialEq)]
pub struct Growth {
    pub set: Key,
    /// A StatefulSet puts the labels that it selects on its claims.
    pub selector: Selector,
    pub size: String,
}

impl Growth {
    /// What the planner looks at in a claim.
    pub const FIELDS: [&str; 2] = ["/spec/resources/requests/storage", "/status/phase"];
}

pub(super) fn wishes(author: Author, key: &Key, set: &Value) -> anyhow::Result<Vec<Wish>> {
    ensure!(key.kind.is("apps", "StatefulSet"), "{key} has no claims to grow");
    let (namespace, parent) = (key.name.namespace(), &author.parent.key);
    let kind =
        author.plugin.permit(Verb::Grow, "v1", "PersistentVolumeClaim", namespace, parent)?;
    let labels = json::members(&set["spec"]["selector"]["matchLabels"]);
    let labels: Vec<_> = labels.map(|(name, value)| format!("{name}={}", text(value))).collect();
    let selector: Selector = labels.join(",").parse().with_context(|| key.to_string())?;
    let wish = |template: &Value| {
        let name = text(&template["metadata"]["name"]);
        let size = size_of(template).filter(|size| nanos(size).is_some());
        let size =
            size.with_context(|| format!("the claim template {name} of {key} has no size"))?;
        Ok(Wish {
            key: kind.key(namespace, &format!("{name}-{}", key.name.name())),
            want: Want::Grow(Growth { set: key.clone(), selector: selector.clone(), size }),
        })
    };
    json::items(&set["spec"]["volumeClaimTemplates"]).map(wish).collect()
}

/// `stem` is the key of the wish.
pub(super) fn steps(author: Author, stem: &Key, growth: &Growth, state: &LiveState) -> Vec<Step> {
    let set = state.objects.get(&growth.set).map(|set| set.entry.owner());
    if set.map_or(!state.lacks(&growth.set), |owner| owner != Some(author.parent.owner_id)) {
        return Vec::new();
    }
    let unread = match (state.unknown.get(stem), state.barred.get(stem).cloned()) {
        (Some(cause), _) => Some(Action::Unknown(cause.clone())),
        (_, barred) => barred.map(|(code, message)| Action::Refuse { code, message }),
    };
    if let Some(action) = unread {
        return vec![Step { key: stem.clone(), guard: None, action }];
    }
    let is_of_template = |key: &Key| {
        let ordinal =
            key.name.name().rsplit_once('-').filter(|(rest, _)| *rest == stem.name.name());
        key.kind == stem.kind
            && key.name.namespace() == stem.name.namespace()
            && ordinal.is_some_and(|(_, ordinal)| ordinal.parse::<u32>().is_ok())
    };
    let claims = state.objects.iter().filter(|(key, _)| is_of_template(key));
    let small = claims.filter(|(_, live)| {
        live.object.as_ref().is_some_and(|claim| {
            // The server resizes only a bound claim, and its binding will wake the parent.
            claim["status"]["phase"] == "Bound"
                && !live.entry.terminating
                && growth.selector.matches(|label| live.entry.label(label))
                && size_of(claim).and_then(|it| nanos(&it)) < nanos(&growth.size)
        })
    });
    let action = || Action::Grow(growth.size.clone());
    small
        .map(|(key, it)| Step { key: key.clone(), guard: Some(guard(&it.entry)), action: action() })
        .collect()
}

fn size_of(claim: &Value) -> Option<String> {
    match claim.pointer(Growth::FIELDS[0])? {
        Value::String(text) => Some(text.clone()),
        number => Some(number.to_string()),
    }
}
