//! A live parent's reconcile as a tree. It names objects and fields, and shows no value.

use pintle_cluster::cache::Fields;
use pintle_engine::{Decision, Evaluation, Read};
use pintle_model::contract::{Outcome, Reply};
use pintle_model::mask::Mask;
use pintle_model::plan::{Action, Step};
use pintle_sandbox::Availability;
use serde_json::Value;

use crate::live::{Call, Live};
use crate::object::{drop_marks, join, members};
use crate::part::Matcher;

impl Live<'_> {
    /// What the parent reads, owns, would write and waits for.
    pub fn explain(&self) -> String {
        let trees = self.calls.iter().map(|call| {
            let mut text = String::new();
            tree(self.plugin.name(), call).draw("", "", &mut text);
            text
        });
        trees.collect::<Vec<_>>().join("\n")
    }
}

#[derive(PartialEq)]
struct Node(String, Vec<Node>);

impl Node {
    fn leaf(text: impl Into<String>) -> Self {
        Self(text.into(), Vec::new())
    }

    /// Without repeats, as a plugin may read an object more than once.
    fn branch(title: &str, nodes: impl IntoIterator<Item = Self>) -> Self {
        let mut unique = Vec::new();
        for node in nodes {
            if !unique.contains(&node) {
                unique.push(node);
            }
        }
        Self(if unique.is_empty() { format!("{title} nothing") } else { title.into() }, unique)
    }

    fn draw(&self, first: &str, rest: &str, into: &mut String) {
        // Escaped, so that nobody's text can steer the terminal or pass for a line of the tree.
        let plain = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
        into.extend([first, &self.0.chars().map(plain).collect::<String>(), "\n"]);
        for (i, node) in self.1.iter().enumerate() {
            let (first, next) = if i + 1 == self.1.len() {
                ("└── ", "    ")
            } else {
                ("├── ", "│   ")
            };
            node.draw(&format!("{rest}{first}"), &format!("{rest}{next}"), into);
        }
    }
}

fn tree(plugin: &str, Call { controller, parent, evaluation }: &Call) -> Node {
    let Evaluation { read_set, logs, result, .. } = evaluation;
    let mask = &read_set.mask;
    let trust = read_set.trust.iter().map(|(namespace, is_trusted)| {
        Node::leaf(format!(
            "whether {namespace} is trusted: {}",
            if *is_trusted { "yes" } else { "no" }
        ))
    });
    let reads = read_set.reads.iter().map(|it| read(it, mask));
    let mut branches = vec![Node::branch("reads", reads.chain(trust))];
    let verdict = match result {
        Err(failure) => format!("failed: {failure}"),
        Ok(decision) => {
            let owned = decision.state.tied.iter().map(|(key, entry)| {
                let role =
                    if entry.owner() == Some(parent.owner_id) { "" } else { " (some fields)" };
                Node::leaf(format!("{}{role}", mask.name(key)))
            });
            let unlisted = decision.state.unsearched.iter();
            let unlisted = unlisted.map(|cause| Node::leaf(format!("perhaps more: {cause}")));
            branches.push(Node::branch("owns", owned.chain(unlisted)));
            branches.push(Node::branch("would write", writes(decision, mask)));
            branches.push(Node::branch("waits for", waits(decision, mask)));
            let events = decision
                .intent
                .events
                .iter()
                .map(|it| Node::leaf(format!("{}: {}", it.reason, it.message)));
            branches.extend(Some(Node::branch("reports", events)).filter(|it| !it.1.is_empty()));
            let gauges = decision.intent.gauges.iter();
            let gauges = gauges.map(|it| {
                Node::leaf(format!("{} [{}]: {}", it.name, it.labels.join(", "), it.value))
            });
            branches.extend(Some(Node::branch("measures", gauges)).filter(|it| !it.1.is_empty()));
            match &decision.outcome {
                Outcome::Complete => "complete".into(),
                Outcome::Paused if decision.intent.gives_up => "given up".into(),
                Outcome::Paused => "paused".into(),
                Outcome::Waiting(_) => "waiting".into(),
                Outcome::Failed(cause) => format!("failed: {cause}"),
                Outcome::Invalid(cause) => format!("invalid: {cause}"),
            }
        }
    };
    branches.extend(
        Some(Node::branch("logs", logs.iter().map(|(_, line)| Node::leaf(line))))
            .filter(|it| !it.1.is_empty()),
    );
    Node(format!("{} (plugin {plugin}, controller {controller}): {verdict}", parent.key), branches)
}

fn read(read: &Read, mask: &Mask) -> Node {
    let only = |fields: &Fields| match fields.pointers() {
        [] => String::new(),
        pointers => format!(", only {}", pointers.join(" ")),
    };
    match read {
        Read::Get { key, fields, found } => Node::leaf(format!(
            "{}{}{}",
            mask.name(key),
            only(fields),
            if *found { "" } else { ": absent" }
        )),
        Read::List { kind, namespace, selector, fields, found } => {
            let place =
                if namespace.is_empty() { String::new() } else { format!(" in {namespace}") };
            let filter = if selector.requirements().is_empty() {
                String::new()
            } else {
                format!(" with {}", mask.apply(&selector.to_string()))
            };
            let title = format!(
                "every {}{place}{filter}{}{}",
                kind.kind,
                only(fields),
                if found.is_empty() { ": none" } else { "" }
            );
            Node(title, found.iter().map(|key| Node::leaf(mask.name(key))).collect())
        }
        Read::Availability { kind, answer } => Node::leaf(match answer {
            Availability::Available => format!("whether {kind} is served: yes"),
            Availability::NotServed => format!("whether {kind} is served: no"),
            Availability::Forbidden => format!("whether {kind} is served: you may not list it"),
        }),
        Read::Allows { account, verb, object, answer } => Node::leaf(format!(
            "whether {account} may {verb} {object}: {}",
            if *answer { "yes" } else { "no" }
        )),
        Read::Fetch { request, reply } => {
            Node::leaf(mask.apply(&format!("{request}: {}", spell(reply))))
        }
        Read::ListRemote { secret, list, reply } => {
            Node::leaf(mask.apply(&format!("{list}, in the cluster of {secret}: {}", spell(reply))))
        }
        Read::Effect { key, .. } => {
            Node::leaf(mask.apply(&format!("how the effect {key} went: only the host knows")))
        }
        Read::ServerVersion(version) => Node::leaf(format!("the server's version: {version}")),
    }
}

fn spell(reply: &Reply) -> String {
    match reply {
        Reply::Pending => "no reply yet".into(),
        Reply::Answered { status, body } => format!("{status}, with {} bytes", body.len()),
        Reply::Failed(cause) | Reply::NotAllowed(cause) => cause.clone(),
    }
}

fn writes(Decision { plan, state, .. }: &Decision, mask: &Mask) -> Vec<Node> {
    let steps = plan.steps().filter_map(|Step { key, action, .. }| {
        let differing = |wanted: &Value| {
            let (mut wanted, live) =
                (wanted.clone(), state.objects.get(key).and_then(|live| live.object.as_ref()));
            drop_marks(&mut wanted);
            let found = Matcher { exact: false, defaulted: true }.compare(
                &wanted,
                live.unwrap_or(&Value::Null),
                &Value::Null,
            );
            found.into_iter().map(|it| Node::leaf(it.field)).collect()
        };
        let (verb, fields) = match action {
            Action::Unchanged(_) | Action::Await { .. } => return None,
            Action::Unknown(cause) => ("be unable to read", vec![Node::leaf(mask.apply(cause))]),
            Action::Refuse { message, .. } => ("be refused", vec![Node::leaf(mask.apply(message))]),
            Action::Create { .. } => ("create", Vec::new()),
            Action::Update(update) => ("update", differing(&update.object)),
            Action::Claim(_) => ("adopt", Vec::new()),
            Action::Disown(_) => ("disown", Vec::new()),
            Action::Contribute { fields, .. } => ("contribute to", differing(fields)),
            Action::Withdraw => ("withdraw from", Vec::new()),
            Action::Amend(patch) => ("amend", paths("", patch)),
            Action::Delete => ("delete", Vec::new()),
            Action::Evict => ("evict", Vec::new()),
            Action::Grow(size) => ("grow", vec![Node::leaf(format!("to {size}"))]),
            Action::Request(request) => {
                ("make, unless the host has,", vec![Node::leaf(mask.apply(&request.to_string()))])
            }
            Action::Send { .. } => ("send to another cluster, if it differs there,", Vec::new()),
        };
        Some(Node(format!("{verb} {}", mask.name(key)), fields))
    });
    let note = plan.note.as_ref().map(|patch| Node("the parent".into(), paths("", patch)));
    let status =
        plan.status.as_ref().map(|patch| Node("the parent's status".into(), paths("", patch)));
    let release = plan.release.as_ref().map(|_| Node::leaf("release the parent"));
    note.into_iter().chain(steps).chain(status).chain(release).collect()
}

fn waits(Decision { outcome, intent, plan, .. }: &Decision, mask: &Mask) -> Vec<Node> {
    let mut waits = Vec::new();
    if let Outcome::Waiting(what) = outcome {
        waits.push(Node::leaf(what));
    }
    let going = plan.steps().filter(|step| matches!(step.action, Action::Await { .. }));
    waits.extend(going.map(|step| match step.guard {
        Some(_) => Node::leaf(format!("{} to finish being deleted", mask.name(&step.key))),
        None => {
            Node::leaf(format!("the garbage collector, before it runs {}", mask.name(&step.key)))
        }
    }));
    let absent = plan
        .absent
        .iter()
        .map(|key| format!("{} to exist, as the plugin would change it", mask.name(key)));
    waits.extend(absent.map(Node::leaf));
    let timer = intent.wake_after.map(|delay| {
        jiff::SignedDuration::from_secs((delay.div_ceil(1000)).try_into().unwrap_or(i64::MAX))
    });
    waits.extend(timer.map(|delay| Node::leaf(format!("a timer, in {delay:#}"))));
    waits
}

/// The fields that a merge patch sets or removes.
fn paths(path: &str, patch: &Value) -> Vec<Node> {
    let below: Vec<Node> =
        members(patch).flat_map(|(key, member)| paths(&join(path, key), member)).collect();
    if below.is_empty() { vec![Node::leaf(path)] } else { below }
}
