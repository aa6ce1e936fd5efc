//! What a plugin makes of some manifests, as manifests.

use std::collections::{BTreeMap, BTreeSet};

use pintle_manager::yaml::Document;
use serde_json::Value;

use crate::case::{Case, Serve, check_identity};
use crate::cluster::CRD;
use crate::harness::Harness;
use crate::host::{Disturbance, outcome};
use crate::kind::Kind;
use crate::memory::Memory;
use crate::name::Id;
use crate::object::{drop_marks, drop_server_set, take, text};
use crate::run::Run;

/// The cluster that [`Harness::render`] imagines.
pub struct Setting {
    /// Of the objects that name none.
    pub namespace: String,
    pub host_namespace: String,
    /// Declared kinds that it has, besides those of the input and the output.
    pub serve: Vec<String>,
    pub now: jiff::Timestamp,
    /// With none, that of the built-in kinds.
    pub server_version: Option<String>,
    /// With none, passwords and keys are as random as the host's.
    pub seed: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Rendered {
    /// In the order in which the host first wrote them.
    pub objects: Vec<Value>,
    /// What the plugin waits for or warns of, and which input was left out.
    pub notes: Vec<String>,
    /// Why `objects` is not what was asked for.
    pub problems: Vec<String>,
}

impl Harness {
    /// Runs the plugin over these objects until nothing more happens.
    pub fn render(&self, objects: Vec<Document>, setting: Setting) -> anyhow::Result<Rendered> {
        let Setting { namespace, host_namespace, serve, now, server_version, seed } = setting;
        let (mut case, mut rendered) = (
            Case { namespace, host_namespace, now, server_version, ..Case::default() },
            Rendered::default(),
        );
        case.given = self.relevant(objects, &mut rendered.notes)?;
        let given = self
            .subject
            .kinds
            .iter()
            .filter(|kind| case.given.iter().any(|it| it.value["kind"] == kind.name));
        let named = serve
            .iter()
            .map(|name| self.subject.declared(name))
            .collect::<anyhow::Result<Vec<_>>>()?;
        let crds = given.chain(named).filter_map(|kind| self.subject.crd_for(kind));
        case.serve = crds
            .filter(|crd| !self.subject.crds.contains(crd))
            .map(|crd| Serve::Crd(Value::clone(&crd)))
            .collect();

        self.in_memory(seed.unwrap_or_default(), async |cluster| {
            let mut run = Run::start(self, &case, cluster, seed, Disturbance::None).await?;
            run.host.journal().grants_effects = true;
            let mut provided = BTreeSet::new();
            loop {
                run.host.catch_up().await?;
                run.host.settle().await?;
                // Whoever applies the output has the kinds and namespaces that it needs.
                let lacking: Vec<Id> = run
                    .refusals()
                    .into_iter()
                    .map(|(id, _)| id)
                    .filter(|id| provided.insert(id.clone()))
                    .collect();
                if lacking.is_empty() {
                    break;
                }
                for id in lacking {
                    let kind = self.subject.declared(&format!("{}.{}", id.kind, id.group))?;
                    if let Some(crd) = self.subject.crd_for(kind).filter(|_| {
                        run.cluster
                            .kind(|it| it.name == kind.name && it.group() == kind.group())
                            .is_none()
                    }) {
                        run.cluster.serve(&crd).await?;
                    }
                    // If it cannot be made, the refusal stands and is reported.
                    run.cluster.ensure_namespace(&id.namespace).await.ok();
                }
            }
            report(&run, &mut rendered);
            rendered.objects = output(&run);
            Ok(rendered)
        })
    }

    /// Leaves out the objects of kinds that nobody here knows, and references to absent owners.
    fn relevant(
        &self,
        mut objects: Vec<Document>,
        notes: &mut Vec<String>,
    ) -> anyhow::Result<Vec<Document>> {
        objects.iter().try_for_each(check_identity)?;
        let crds = objects.iter().filter(|it| it.value["kind"] == CRD);
        let custom = crds.flat_map(|crd| Kind::of_crd(&crd.value)).map(|(kind, _)| kind);
        let known: BTreeSet<String> = Memory::built_in_kinds()
            .chain(custom)
            .chain(self.subject.kinds.clone())
            .map(|kind| kind.name)
            .collect();
        objects.retain(|object| {
            let kind = text(&object.value["kind"]);
            notes.extend((!known.contains(kind)).then(|| {
                format!("{}: left out, as the plugin reads no {kind}", object.locate(""))
            }));
            known.contains(kind)
        });
        let present: BTreeSet<_> =
            objects.iter().map(|it| Id::of(&it.value)).map(|id| (id.kind, id.name)).collect();
        for object in &mut objects {
            // The garbage collector would take the object before the plugin saw it.
            if let Some(Value::Array(owners)) =
                object.value.pointer_mut("/metadata/ownerReferences")
            {
                owners.retain(|it| {
                    present.contains(&(text(&it["kind"]).into(), text(&it["name"]).into()))
                });
            }
        }
        Ok(objects)
    }
}

fn report(run: &Run, rendered: &mut Rendered) {
    rendered.problems = run.offences(None);
    let (journal, home) = (run.host.journal(), &run.case.namespace);
    if journal.reports.is_empty() {
        let controllers = run.host.plugin.description.controllers.iter().filter(|it| !it.guest);
        let kinds: Vec<String> = controllers.map(|it| it.parent.to_string()).collect();
        rendered.problems.push(match kinds.is_empty() {
            true => "the input holds nothing that the plugin's controllers select".into(),
            false => format!("the input holds no parent; the plugin takes {}", kinds.join(", ")),
        });
    }
    for ((id, _), last) in &journal.reports {
        let (label, (word, message)) = (id.label(home), outcome(&last.report));
        let source = run.case.given.iter().rfind(|it| {
            let given = Id::of(&it.value);
            (&given.kind, &given.name) == (&id.kind, &id.name)
                && (given.namespace.is_empty() || given.namespace == id.namespace)
        });
        let field = message
            .split([' ', ':'])
            .find(|word| word.starts_with("spec") || word.starts_with("metadata."));
        let place =
            source.map(|it| it.locate(field.unwrap_or_default()) + ": ").unwrap_or_default();
        match word {
            "waiting" => rendered.notes.push(format!("{label} is waiting: {message}")),
            "paused" if !last.report.guest => rendered.notes.push(format!("{label} is paused")),
            "invalid" => rendered.problems.push(format!("{place}{label} is invalid: {message}")),
            "failed" if !rendered.problems.iter().any(|it| it.contains(&message)) => {
                rendered.problems.push(format!("{label} failed: {message}"))
            }
            _ => {}
        }
    }
    let warnings = journal.step.events.iter().filter(|it| {
        it["type"] == "Warning"
            && !matches!(text(&it["reason"]), "WriteRefused" | "ReconcileFailed")
    });
    for event in warnings {
        let message = text(&event["message"]);
        if !rendered.notes.iter().chain(&rendered.problems).any(|told| told.contains(message)) {
            let about = &event["involvedObject"];
            rendered.notes.push(format!(
                "{}/{} has a warning: {message}",
                text(&about["kind"]),
                text(&about["name"])
            ));
        }
    }
    let sent = journal.sent.iter().map(|(id, object)| match object["request"].as_str() {
        Some(request) if id.kind == "Effect" => {
            format!("the effect {} is not made: {request}", id.name)
        }
        _ => format!("{} goes to another cluster, and is not printed", id.label("")),
    });
    let removed = journal.step.effects.iter().filter(|id| id.kind == "Pod");
    let removed = removed.map(|id| format!("{} would be evicted or deleted", id.label(home)));
    let unanswered =
        journal.step.unanswered.iter().map(|it| format!("{it} is not sent, and counts as failed"));
    rendered.notes.extend(sent.chain(removed).chain(unanswered));
    drop(journal);
    rendered
        .notes
        .extend(run.samples().iter().map(|(name, value)| format!("the gauge {name} is {value}")));
}

/// Each child as it was last applied, and the whole of any other object that the plugin edited.
fn output(run: &Run) -> Vec<Value> {
    let parents = run.still().parents;
    let (journal, live) = (run.host.journal(), &run.host.objects);
    let writes = || journal.step.writes.iter();
    let mut children: BTreeMap<&Id, _> =
        writes().filter_map(|write| Some((&write.id, write.child.as_ref()?))).collect();
    let mut edited: BTreeSet<&Id> =
        journal.step.edited.iter().filter(|id| !parents.contains(id)).collect();
    let objects = writes().filter_map(|write| {
        let stored = live.get(&write.id)?;
        let mut object = match (children.remove(&write.id), edited.remove(&write.id)) {
            (Some(body), _) => serde_json::from_slice(body).ok()?,
            (None, true) => Value::clone(stored),
            (None, false) => return None,
        };
        drop_server_set(&mut object);
        drop_marks(&mut object);
        take(&mut object, "status");
        // Their UIDs are made up, and a real collector would delete the object for it.
        take(&mut object["metadata"], "ownerReferences");
        Some(object)
    });
    objects.collect()
}
