//! A plan, as the user reads it.

use pintle_manager::preflight::{Change, Field, Finding, Verb, Verdict};
use pintle_manager::yaml;
use pintle_model::json::{self, text};
use pintle_model::key::Key;
use pintle_model::spec::API_VERSION;
use serde_json::{Value, json};

use super::plan::Plan;
use super::webhooks;
use crate::diff;

/// How many of an object's fields are named.
const NAMED: usize = 3;

/// `with_values` shows each field's old and new value.
pub fn of(plan: &Plan, with_values: bool) -> Vec<String> {
    let Plan { former, operator, plugin, report, .. } = plan;
    let (name, version) = (plugin.name(), &plugin.description.version);
    let stop = match (former.keeps_running, operator.replicas()) {
        (true, _) => format!("Nothing: {} keeps running.", operator.key),
        (false, 0) => format!("Nothing: {} is stopped.", operator.key),
        (false, replicas) => format!("{}, by scaling it from {replicas} to 0", operator.key),
    };
    let manifest = json!({"apiVersion": API_VERSION, "kind": "Plugin", "metadata": {"name": name}, "spec": plan.spec()});
    let settings = if plan.has_started { "Keep this Plugin" } else { "Run this Plugin" };
    let sections = [
        ("Stop", vec![stop]),
        ("Remove these webhooks", plan.webhooks.iter().map(webhooks).collect()),
        (settings, yaml::to_string(&manifest).lines().map(String::from).collect()),
        ("Settings that do not carry over", plan.proposal.not_carried.clone()),
        ("Edit these parents", edits(plan)),
        ("Take over", report.parents.iter().flat_map(|it| parent(it, with_values)).collect()),
        ("In all", vec![totals(&report.parents)]),
        ("Notes", plan.notes.clone()),
        ("What stands in the way", plan.obstacles.clone()),
    ];
    let mut lines =
        vec![format!("The plugin {name} {version} is to replace {}.", former.name), String::new()];
    for (title, section) in sections.into_iter().filter(|(_, section)| !section.is_empty()) {
        lines.push(format!("{title}:"));
        lines.extend(section.into_iter().map(|line| format!("  {line}")));
        lines.push(String::new());
    }
    lines
}

fn webhooks(configuration: &Value) -> String {
    let names: Vec<_> =
        json::items(&configuration["webhooks"]).map(|it| text(&it["name"])).collect();
    format!("{}: {}", webhooks::key_of(configuration), names.join(", "))
}

fn edits(Plan { proposal, parents, .. }: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for edit in &proposal.edits {
        let (key, parent) = &parents[edit.parent];
        let metadata = &parent["metadata"];
        let new = edit
            .annotations
            .iter()
            .filter(|(name, value)| metadata["annotations"][name] != **value);
        lines.extend(new.map(|(name, value)| format!("{key}: annotate it {name}={value}")));
        let held = json::strings(&metadata["finalizers"])
            .filter(|it| edit.drop_finalizers.iter().any(|name| name == it));
        lines.extend(held.map(|name| format!("{key}: remove the finalizer {name}")));
    }
    lines
}

fn parent(finding: &Finding, with_values: bool) -> Vec<String> {
    let Finding { parent, verdict, cause, changes, left_behind, events, .. } = finding;
    let changes = changes.iter().filter(|change| change.action != Verb::Status);
    let (adopted, changed): (Vec<_>, Vec<_>) = changes.partition(|it| is_only_adopted(it));
    let mut lines = vec![match (verdict, cause) {
        (Verdict::Changed, Some(cause)) => format!("{parent}: {cause}"),
        (_, Some(cause)) => format!("{parent} is {}: {cause}", diff::word(verdict)),
        _ => parent.to_string(),
    }];
    lines.extend(
        (!adopted.is_empty()).then(|| format!("  adopt {} as they are", objects(adopted.len()))),
    );
    for change @ Change { action, object, restarts, fields, .. } in changed {
        let restarts = if *restarts { " (restarts its Pods)" } else { "" };
        let paths: Vec<_> = fields.iter().filter(|it| !is_mark(it)).map(|it| &*it.path).collect();
        let more =
            paths.len().checked_sub(NAMED).filter(|it| *it > 0).map(|it| format!(" and {it} more"));
        let paths = match *action == Verb::Update && !with_values {
            true => format!(
                ": {}{}",
                paths[..paths.len().min(NAMED)].join(", "),
                more.unwrap_or_default()
            ),
            false => String::new(),
        };
        lines.push(format!("  {} {object}{restarts}{paths}", diff::word(action)));
        let shown = change.fields.iter().filter(|it| with_values && !is_mark(it));
        lines.extend(shown.flat_map(diff::field));
    }
    lines.extend(left_behind.iter().map(|object| format!("  leave behind {object}")));
    lines.extend(events.iter().map(|event| format!("  {event}")));
    // Nothing but its status would change.
    if lines.len() == 1 && cause.is_none() { Vec::new() } else { lines }
}

fn totals(findings: &[Finding]) -> String {
    let changes = || findings.iter().flat_map(|finding| &finding.changes);
    let count = |verb: Verb| changes().filter(|change| change.action == verb).count();
    let adopted = changes().filter(|change| is_only_adopted(change)).count();
    let left: usize = findings.iter().map(|finding| finding.left_behind.len()).sum();
    format!(
        "{} adopted as they are, {} changed, {} created, {} deleted, {} recreated, {left} left behind; \
         workloads that restart: {}",
        objects(adopted),
        count(Verb::Update) - adopted,
        count(Verb::Create),
        count(Verb::Delete) + count(Verb::Evict),
        count(Verb::Recreate),
        changes().filter(|change| change.restarts).count(),
    )
}

fn is_only_adopted(change: &Change) -> bool {
    change.action == Verb::Update && !change.restarts && change.fields.iter().all(is_mark)
}

/// Whether it only says whose the object is.
fn is_mark(Field { path, old, new }: &Field) -> bool {
    let is_ours = |name: &str| name.contains("pintle.dev/");
    let is_new_map = old.is_null() && json::members(new).all(|(name, _)| is_ours(name));
    match path.strip_prefix("metadata.") {
        Some("labels" | "annotations") => is_new_map,
        Some(rest) => rest.starts_with("ownerReferences") || is_ours(rest),
        None => false,
    }
}

pub fn objects(count: usize) -> String {
    format!("{count} object{}", if count == 1 { "" } else { "s" })
}

pub fn names(keys: &[&Key]) -> String {
    keys.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
