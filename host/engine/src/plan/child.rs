//! Decides what one wanted child needs.
//!
//! Invariant: an object that belongs to someone else is never written.

use pintle_sandbox::Policy;
use serde_json::{Value, json};

use super::fields::{Drift, Share, is_apply_by};
use super::intent::controller_of;
use super::{Action, Author, Child, Digest, Live, Update, Verified};
use crate::cache::{Entry, OwnerReference};
use crate::json::{self, text};
use crate::key::{Key, group_of};
use crate::marks::{self, APPLIED_ANNOTATION, OWNER_LABEL, RETAIN_LABEL};

pub(super) fn plan(
    author: Author,
    key: &Key,
    child: &Child,
    live: Option<&Live>,
    known: Option<&Verified>,
) -> Action {
    let unchanged_intent = known.filter(|known| known.intent == child.hash);
    let Some(Live { entry, object }) = live else {
        let repair = unchanged_intent.map(|_| Drift { field: "the object".into(), manager: None });
        return Action::Create { object: marked(author, key, child), repair };
    };
    let ours = entry.owner() == Some(author.parent.mark);
    if let Some(cause) = object.as_ref().and_then(|object| stranger(author, child, entry, object)) {
        return Action::Refuse { code: 409, message: cause };
    }
    if entry.terminating {
        return Action::Await;
    }
    let create_only = child.policy.contains(Policy::CREATE_ONLY);
    let update = || Update {
        object: marked(author, key, child),
        prepare: None,
        adopts: false,
        recreate: child.policy.contains(Policy::RECREATE),
        repair: None,
    };
    let Some(object) = object else {
        // Nothing has touched it since it was verified, or the body would be here.
        return match known {
            Some(known) if unchanged_intent.is_some() || create_only => Action::Unchanged(*known),
            _ => Action::Update(update()),
        };
    };

    let controller = controller_of(json::items(&object["metadata"]["ownerReferences"]));
    let adopts = child.controller.is_some()
        && controller.as_ref().map(|c| &c.uid) != child.controller.as_ref().map(|c| &c.uid);
    let manager = marks::signature(author.plugin.name());
    let verified = Verified::new(child.hash, entry, Digest::of(entry, &manager));
    if create_only {
        let retained = entry.label(RETAIN_LABEL).is_some() == child.policy.contains(Policy::RETAIN);
        return match ours && !adopts && retained {
            true => Action::Unchanged(verified),
            false => Action::Claim(claim(author, &marked(author, key, child), object)),
        };
    }
    if ours && !adopts && unchanged_intent.is_some_and(|known| known.held == verified.held) {
        return Action::Unchanged(verified);
    }
    let mut update = update();
    let Some(drift) = Share::new(object, &manager).drift(&update.object, false) else {
        return Action::Unchanged(verified);
    };
    update.repair = unchanged_intent.map(|_| drift);
    update.adopts = adopts;
    update.prepare = prepare(author, child, object, !ours, controller.filter(|_| adopts));
    Action::Update(update)
}

/// Whether the plan can do without the live body.
pub(super) fn is_known(child: &Child, entry: &Entry, known: Option<&Verified>) -> bool {
    let live = entry.ties.as_ref().and_then(|ties| ties.controller.as_ref());
    let same_owners = live == child.controller.as_ref()
        && entry.label(RETAIN_LABEL).is_some() == child.policy.contains(Policy::RETAIN);
    let lets_go =
        |known: &Verified| known.held.holds_replicas && child.object["spec"]["replicas"].is_null();
    same_owners && known.is_some_and(|known| known.substance == entry.substance && !lets_go(known))
}

/// Why the object is not this parent's to write, if it is not.
fn stranger(author: Author, child: &Child, entry: &Entry, object: &Value) -> Option<String> {
    let Author { plugin, parent, .. } = author;
    let ours = entry.owner() == Some(parent.mark);
    let references = json::items(&object["metadata"]["ownerReferences"]);
    let controller = controller_of(references.clone());
    if entry.owner().is_some() && !ours {
        let owner =
            controller.map_or("another parent".into(), |c| format!("{} {}", c.kind, c.name));
        return Some(format!("it is already a child of {owner}; rename one of the two parents"));
    }
    let Some(live) = controller else {
        let opted_in = child.policy.contains(Policy::ADOPT) || plugin.spec.adoption.unowned;
        let free = ours
            || opted_in
            || references.clone().any(|reference| reference["uid"] == parent.uid());
        return (!free).then(|| {
            "it exists and has no owner; delete it, or set spec.adoption.unowned in the Plugin"
                .into()
        });
    };
    let wanted = child.controller.as_ref();
    // A restore gives every object a new UID, and a declared controller may be replaced.
    let restored = parent.key.kind.is(group_of(&live.api_version), &live.kind)
        && live.name == parent.key.name.name();
    let replaced =
        wanted.is_some_and(|wanted| wanted.uid != parent.uid() && wanted.kind == live.kind);
    let free = live.uid == parent.uid()
        || wanted.is_some_and(|wanted| wanted.uid == live.uid)
        || (ours && (restored || replaced));
    (!free).then(|| {
        format!("it is controlled by {} {}; delete it, or rename the parent", live.kind, live.name)
    })
}

/// The object as it is applied.
pub(super) fn marked(author: Author, key: &Key, child: &Child) -> Value {
    let mut object = child.object.clone();
    let metadata = json::member(json::object(&mut object), "metadata");
    json::member(metadata, "annotations")
        .insert(APPLIED_ANNOTATION.into(), pintle_sandbox::hex(&child.hash).into());
    let labels = json::member(metadata, "labels");
    labels.insert(OWNER_LABEL.into(), author.parent.mark.label(key).into());
    if child.policy.contains(Policy::RETAIN) {
        labels.insert(RETAIN_LABEL.into(), "true".into());
    }
    object
}

/// The merge patch that makes an object ours and leaves its content alone.
fn claim(author: Author, wanted: &Value, live: &Value) -> Value {
    let wanted = &wanted["metadata"];
    let is_controller = |reference: &&Value| reference["controller"] == true;
    let others = json::items(&live["metadata"]["ownerReferences"])
        .filter(|r| !is_controller(r) && r["uid"] != author.parent.uid());
    let references: Vec<_> =
        json::items(&wanted["ownerReferences"]).filter(is_controller).chain(others).collect();
    let labels = json!({OWNER_LABEL: wanted["labels"][OWNER_LABEL], RETAIN_LABEL: wanted["labels"][RETAIN_LABEL]});
    json!({"metadata": {"labels": labels, "ownerReferences": references}})
}

/// A merge patch for what an apply cannot do: take over the fields of former managers, so that
/// the unwanted ones go; let go of `replicas`, so that the count stays; and drop a dead controller.
fn prepare(
    author: Author,
    child: &Child,
    live: &Value,
    first_time: bool,
    outgoing: Option<OwnerReference>,
) -> Option<Value> {
    let manager = marks::signature(author.plugin.name());
    let entries = json::items(&live["metadata"]["managedFields"]);
    let is_former = |entry: &Value| {
        let named = author.plugin.former_managers().any(|name| entry["manager"] == **name);
        first_time && named && text(&entry["subresource"]).is_empty()
    };
    let (merged, mut kept): (Vec<&Value>, Vec<&Value>) =
        entries.partition(|e| is_apply_by(e, &manager) || is_former(e));
    let mut patch = json!({});

    if let Some(&first) = merged.first() {
        let mut ours = first.clone();
        (ours["manager"], ours["operation"]) = (manager.as_str().into(), "Apply".into());
        for entry in &merged {
            let mut fields = entry["fieldsV1"].clone();
            // Other operators go by the same name, and their finalizers are not ours to remove.
            if is_former(entry) {
                forget(&mut fields, "f:metadata", "f:finalizers");
                forget(&mut ours["fieldsV1"], "f:metadata", "f:finalizers");
            }
            json_patch::merge(&mut ours["fieldsV1"], &fields);
        }
        if child.object["spec"]["replicas"].is_null() {
            forget(&mut ours["fieldsV1"], "f:spec", "f:replicas");
        }
        if merged != [&ours] {
            kept.push(&ours);
            patch["metadata"]["managedFields"] = json!(kept);
        }
    }
    if let Some(outgoing) = outgoing {
        let references =
            json::items(&live["metadata"]["ownerReferences"]).filter(|r| r["uid"] != outgoing.uid);
        let incoming = json::items(&child.object["metadata"]["ownerReferences"])
            .filter(|r| r["controller"] == true);
        patch["metadata"]["ownerReferences"] = references.chain(incoming).cloned().collect();
    }
    (!json::is_blank(&patch)).then_some(patch)
}

fn forget(fields: &mut Value, map: &str, field: &str) {
    let Some(inner) = fields.get_mut(map).and_then(Value::as_object_mut) else { return };
    // Left empty, the entry would claim the whole map.
    if inner.remove(field).is_some() && inner.is_empty() {
        json::object(fields).remove(map);
    }
}
