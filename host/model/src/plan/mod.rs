//! Turns what a plugin wants, and what is live, into the writes that are needed. It does no I/O.
//!
//! Invariant: an object is deleted only if it is this parent's, and then only on a complete
//! result, an explicit `remove`, or teardown. A Pod goes only if it is named, by its UID.

mod author;
mod barrier;
mod child;
mod claims;
mod digest;
mod fields;
mod former;
mod give_up;
mod intent;
mod live;
mod manifest;
mod parent;
mod restore;
mod status;
mod step;
mod sweep;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use author::Author;
pub use barrier::Barrier;
pub use claims::Growth;
pub use digest::Digest;
pub use fields::{Drift, Share, blame, is_apply_by};
use intent::controller_of;
pub use intent::{Child, Intent, Notice, Want, Wish};
pub use live::{Live, LiveState};
pub use manifest::Manifest;
pub use parent::Parent;
pub use restore::without_heirs;
use serde_json::{Value, json};
pub use status::for_next_generation;
pub use step::{Action, Proofs, Step, Update, Verified};
pub use sweep::orphan_witnesses;
use sweep::{is_deletable, needs_teardown, sweep};

use crate::contract::Outcome;
use crate::entry::Entry;
use crate::json;
use crate::key::Key;
use crate::marks::{self, Note, hash_of};

/// The writes for one parent, in order. After one that fails, a [`Barrier`] says what may follow.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// A merge patch for the parent's finalizers and note.
    pub note: Option<Value>,
    pub waves: Vec<Vec<Step>>,
    /// Prunes and withdrawals, or the children to disown.
    pub sweep: Vec<Step>,
    /// A merge patch for the parent's status. This alone is written after a refusal too.
    pub status: Option<Value>,
    /// A merge patch that lets the parent go, at the end of its teardown or to another operator.
    pub release: Option<Value>,
    /// The targets of contributions and amendments that do not exist. Nothing waits for them.
    pub absent: BTreeSet<Key>,
    /// The former operator's children that the plugin does not want. Nothing is done to them.
    pub left_behind: Vec<Key>,
}

pub fn needs_body(Wish { key, want }: &Wish, entry: &Entry, proofs: &Proofs) -> bool {
    match want {
        Want::Child(child) => !child::is_known(child, entry, proofs.get(key)),
        Want::Contribute(_) | Want::Amend(_) | Want::Disrupt { .. } => true,
        Want::Remove => entry.owner().is_none(),
        Want::Keep | Want::Run(_) | Want::Send { .. } | Want::Grow(_) | Want::Effect(_) => false,
    }
}

impl Plan {
    pub fn new(
        author: Author,
        intent: &Intent,
        outcome: &Outcome,
        state: &LiveState,
        proofs: &Proofs,
    ) -> Self {
        let Author { plugin, parent, .. } = author;
        let (complete, leaving) = (matches!(outcome, Outcome::Complete), parent.entry.terminating);
        let mut plan = Self { status: status::patch(parent, intent), ..Self::default() };
        for wave in &intent.waves {
            let mut steps: Vec<Step> =
                wave.iter().filter_map(|wish| step(author, wish, wave, state, proofs)).collect();
            for Wish { key, want } in wave {
                if let Want::Grow(growth) = want {
                    steps.extend(claims::steps(author, key, growth, state));
                }
            }
            steps.sort_by_key(|step| !matches!(step.action, Action::Amend(_)));
            plan.waves.push(steps);
        }
        let edits =
            intent.wishes().filter(|it| matches!(it.want, Want::Contribute(_) | Want::Amend(_)));
        plan.absent = edits.map(|wish| &wish.key).filter(|key| state.lacks(key)).cloned().collect();
        if complete {
            plan.sweep = sweep(author, intent, state);
            plan.left_behind = former::left_behind(intent, state);
        }
        if intent.gives_up {
            (plan.sweep, plan.release) =
                (give_up::children(author, state), give_up::parent(author));
        } else if leaving && complete {
            plan.release = release(author);
        } else if !leaving && !author.controller.guest && !matches!(outcome, Outcome::Paused) {
            plan.note =
                note(author, intent, state, complete).patch(&parent.metadata, plugin.name());
        }
        plan
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.waves.iter().flatten().chain(&self.sweep)
    }

    /// The former manager that this plan would fight with.
    pub fn rival(&self) -> Option<&str> {
        self.steps().find_map(|step| match &step.action {
            Action::Update(update) => update.rival.as_deref(),
            _ => None,
        })
    }
}

fn step(
    author: Author,
    Wish { key, want }: &Wish,
    wave: &[Wish],
    state: &LiveState,
    proofs: &Proofs,
) -> Option<Step> {
    let live = state.objects.get(key).filter(|_| !matches!(want, Want::Send { .. }));
    let object = live.and_then(|live| live.object.as_ref());
    let action = match (want, state.barred.get(key)) {
        (Want::Keep | Want::Grow(_), _) => return None,
        (Want::Effect(request), _) => Action::Request(request.clone()),
        (Want::Child(_), _) if author.parent.entry.terminating => return None,
        (Want::Send { secret, entry, object }, _) => {
            Action::Send { secret: secret.clone(), entry: entry.clone(), object: object.clone() }
        }
        _ if state.unknown.contains_key(key) => Action::Unknown(state.unknown[key].clone()),
        (Want::Child(_), _) if author.oversteps(key) => overstep(author, key, live),
        (_, Some((code, message)))
            if *code != 404 || matches!(want, Want::Child(_) | Want::Run(_)) =>
        {
            Action::Refuse { code: *code, message: message.clone() }
        }
        (Want::Child(child), _) => child::plan(author, key, child, live, proofs.get(key)),
        (Want::Run(child), _) => child::run(author, key, child, live)?,
        (Want::Disrupt { uid, evicts }, _) => {
            let live = live.filter(|it| it.entry.uid() == uid && !it.entry.terminating)?;
            disruption(author, key, live, *evicts, state)
        }
        (Want::Remove, _) => {
            let entry = &live?.entry;
            // The former operator's child is the parent's too, though it has no label of ours yet.
            let controller = object.and_then(|object| {
                controller_of(json::items(&object["metadata"]["ownerReferences"]))
            });
            let inherited = !entry.terminating
                && entry.owner().is_none()
                && controller.is_some_and(|c| c.uid == author.parent.uid());
            (inherited || is_deletable(author, key, entry)).then_some(Action::Delete)?
        }
        (Want::Amend(patch), _) => amendment(object?, patch)?,
        (Want::Contribute(fields), _) => {
            let mut amended = object?.clone();
            for wish in wave.iter().filter(|wish| wish.key == *key) {
                if let Want::Amend(patch) = &wish.want {
                    json_patch::merge(&mut amended, patch);
                }
            }
            contribution(author, fields, &live?.entry, &amended, proofs.get(key))
        }
    };
    Some(Step { key: key.clone(), guard: live.map(|live| guard(&live.entry)), action })
}

fn disruption(author: Author, key: &Key, pod: &Live, evicts: bool, state: &LiveState) -> Action {
    let (plugin, parent) = (author.plugin, author.parent.owner_id);
    let workload = pod.object.as_ref().and_then(|pod| plugin.workload_of(key, pod));
    let is_controlled = pod.entry.owner() == Some(parent)
        || workload.is_some_and(|workload| {
            state.tied.iter().any(|(key, it)| *key == workload.key && workload.is_child(it, parent))
        });
    match (is_controlled, evicts) {
        (true, true) => Action::Evict,
        (true, false) => Action::Delete,
        _ => Action::Refuse { code: 403, message: "no child of this parent controls it".into() },
    }
}

/// A right that was given while the namespace was trusted is taken back.
fn overstep(author: Author, key: &Key, live: Option<&Live>) -> Action {
    if live.is_some_and(|live| is_deletable(author, key, &live.entry)) {
        return Action::Delete;
    }
    let (namespace, plugin) = (author.parent.key.name.namespace(), author.plugin.name());
    let message = format!(
        "it gives a right beyond the namespace {namespace}, which is not trusted; an administrator \
         can add that to spec.trustedNamespaces of the Plugin {plugin}"
    );
    Action::Refuse { code: 403, message }
}

fn contribution(
    author: Author,
    fields: &Value,
    entry: &Entry,
    live: &Value,
    known: Option<&Verified>,
) -> Action {
    let manager = author.parent.owner_id.manager(author.plugin.name());
    let share = Share::new(live, &manager);
    let verified = Verified::new(hash_of(fields), entry, Digest::of(entry, &manager));
    let known = known.filter(|known| known.intent == verified.intent);
    match share
        .drift(fields, true)
        .filter(|_| known.is_none_or(|known| known.held != verified.held))
    {
        Some(drift) => Action::Contribute { fields: fields.clone(), repair: known.map(|_| drift) },
        None => Action::Unchanged(verified),
    }
}

fn amendment(live: &Value, patch: &Value) -> Option<Action> {
    let mut amended = live.clone();
    json_patch::merge(&mut amended, patch);
    if amended == *live {
        return None;
    }
    let (old, new) = (&live["metadata"], &amended["metadata"]);
    let controller = |metadata: &Value| controller_of(json::items(&metadata["ownerReferences"]));
    let fixed = [
        "/apiVersion",
        "/kind",
        "/status",
        "/metadata/name",
        "/metadata/namespace",
        "/metadata/uid",
        "/metadata/managedFields",
    ];
    let fault = match fixed.iter().find(|field| live.pointer(field) != amended.pointer(field)) {
        Some(field) => field[1..].replace('/', "."),
        None if marks::within(old) != marks::within(new) => {
            format!("the host's marks under {}", marks::PREFIX)
        }
        None if controller(old) != controller(new) => "the controller reference".into(),
        None => return Some(Action::Amend(patch.clone())),
    };
    Some(Action::Refuse { code: 403, message: format!("an amendment may not change {fault}") })
}

/// What teardown would have to do once this plan is written.
fn note(author: Author, intent: &Intent, state: &LiveState, complete: bool) -> Note {
    let Author { plugin, controller, parent, .. } = author;
    let wished = intent.wishes().filter(|Wish { key, want }| match want {
        Want::Child(child) => {
            let collected = child.controller.as_ref().is_some_and(|c| c.uid == parent.uid());
            let is_refused = state.barred.contains_key(key) || author.oversteps(key);
            !collected && !child.policy.retain && !is_refused
        }
        Want::Contribute(_) => *key != parent.key && state.objects.contains_key(key),
        _ => false,
    });
    let tied = state.tied.iter().filter(|(key, entry)| {
        let contributed =
            entry.ties.iter().any(|ties| ties.contributors.contains(&parent.owner_id));
        (contributed && *key != parent.key) || needs_teardown(author, key, entry)
    });
    let keys = wished.map(|wish| &wish.key).chain(tied.map(|(key, _)| key));
    let mut search: BTreeSet<_> =
        keys.map(|key| (key.kind.clone(), key.name.namespace().to_owned())).collect();
    if !complete || state.unsearched.is_some() || !state.unknown.is_empty() {
        search.extend(Note::read(&parent.metadata, plugin.name()).search);
    }
    Note { finalizer: controller.finalizer.clone(), search }
}

fn release(Author { plugin, controller, parent, .. }: Author) -> Option<Value> {
    // The declared finalizer may be the former operator's, from before there was any note.
    let ours = [
        Some(marks::signature(plugin.name())),
        controller.finalizer.clone(),
        Note::read(&parent.metadata, plugin.name()).finalizer,
    ];
    let (released, kept): (Vec<_>, Vec<_>) = json::strings(&parent.metadata["finalizers"])
        .partition(|name| ours.iter().flatten().any(|our| our == name));
    (!released.is_empty()).then(|| json!({"metadata": {"finalizers": kept}}))
}

fn guard(entry: &Entry) -> (String, String) {
    (entry.uid().into(), entry.version().into())
}
